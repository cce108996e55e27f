//! Running a program without a network or a real home, and what that cost.

use std::fs;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use tempfile::TempDir;

use crate::{Running, files};

/// A scratch home with a copy of some sessions.
pub struct Scratch {
    folder: TempDir,
    /// The size of the sessions.
    pub source_bytes: u64,
}

/// What one run took.
#[derive(Clone, Copy)]
pub struct Cost {
    /// Wall seconds.
    pub wall: f64,
    /// CPU seconds.
    pub cpu: f64,
    /// Peak megabytes.
    pub memory: f64,
}

impl Scratch {
    /// Copies the sessions of Claude Code and Codex from the home `from`.
    pub fn with_sessions(from: &Path) -> Result<Self> {
        let mut new = Self { folder: tempfile::tempdir()?, source_bytes: 0 };
        for folder in [".claude/projects", ".codex/sessions"] {
            for (file, bytes) in files(&from.join(folder)) {
                let copy = new.path("home").join(file.strip_prefix(from)?);
                fs::create_dir_all(copy.parent().unwrap_or(&copy))?;
                fs::copy(&file, &copy)?;
                // Otherwise the first tool to sync would pay for writing the copy.
                fs::File::open(&copy)?.sync_all()?;
                new.source_bytes += bytes;
            }
        }
        ensure!(new.source_bytes > 0, "{} holds no sessions", from.display());
        Ok(new)
    }

    /// Makes up so many megabytes of sessions.
    pub fn generated(megabytes: u64) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        crate::generate(&folder.path().join("home"), megabytes)?;
        Ok(Self { source_bytes: files(folder.path()).map(|(_, bytes)| bytes).sum(), folder })
    }

    /// The megabytes in a place of the scratch folder.
    pub fn megabytes(&self, name: &str) -> f64 {
        files(&self.path(name)).map(|(_, bytes)| bytes).sum::<u64>() as f64 / 1e6
    }

    /// A place in the scratch folder. The stores are `turnseal` and `agentsview`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A command in the scratch home, with a cleared environment.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(self.path("home")).env("HOME", self.path("home"));
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("TZ", "UTC");
        command.env("TURNSEAL_STORE", self.path("turnseal"));
        command.env("AGENTSVIEW_DATA_DIR", self.path("agentsview"));
        command
    }

    /// Starts agentsview's server on port 8080, and waits until it is at rest.
    pub fn serve_agentsview(&self, agentsview: &Path) -> Result<Running> {
        let mut command = self.command(agentsview);
        command.args(["serve", "--no-browser"]).stdout(Stdio::null()).stderr(Stdio::null());
        let mut server = Running(command.spawn()?);
        while TcpStream::connect("127.0.0.1:8080").is_err() {
            ensure!(server.0.try_wait()?.is_none(), "agentsview's server has stopped");
            sleep(Duration::from_millis(100));
        }
        // It goes on with work of its own for a while.
        sleep(Duration::from_secs(15));
        Ok(server)
    }

    /// Runs `program` with arguments that have spaces between.
    pub fn measure(&self, program: &Path, args: &str, has_daemon: bool) -> Result<Cost> {
        self.measure_words(program, &Vec::from_iter(args.split(' ')), has_daemon)
    }

    /// Runs a line for the shell.
    pub fn measure_line(&self, line: &str) -> Result<Cost> {
        self.measure_words(Path::new("sh"), &["-c", line], false)
    }

    fn measure_words(&self, program: &Path, args: &[&str], has_daemon: bool) -> Result<Cost> {
        let mut command = self.command("time");
        command.args(["-f", "%U %S %M"]).arg(program).args(args).stdout(Stdio::null());
        command.envs((!has_daemon).then_some(("AGENTSVIEW_NO_DAEMON", "1")));
        let started = Instant::now();
        let output = command.output()?;
        let (wall, report) =
            (started.elapsed().as_secs_f64(), String::from_utf8_lossy(&output.stderr));
        let last = report.lines().last().unwrap_or("");
        match last.split(' ').filter_map(|word| word.parse().ok()).collect::<Vec<f64>>()[..] {
            [user, system, kibibytes] if output.status.success() => {
                Ok(Cost { wall, cpu: user + system, memory: kibibytes * 1024.0 / 1e6 })
            }
            _ => bail!("{} {args:?} failed: {report}", program.display()),
        }
    }
}

impl Cost {
    /// The median of each figure.
    pub fn median(runs: &[Self]) -> Self {
        let median = |figure: fn(&Self) -> f64| {
            let mut values: Vec<f64> = runs.iter().map(figure).collect();
            values.sort_by(f64::total_cmp);
            values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
        };
        Self { wall: median(|c| c.wall), cpu: median(|c| c.cpu), memory: median(|c| c.memory) }
    }
}
