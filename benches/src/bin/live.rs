//! Measures `hook` beside an empty process, and `watch` with `tail` beside agentsview's server.
//!
//! It writes a home of its own, and runs all in a cleared environment without a network. It needs
//! Linux, `unshare`, `ip`, and Python to install the peer.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use serde_json::json;
use turnseal_benches::{Running, Tools, isolated};

const HOOK_RUNS: usize = 1000;
const PROJECTS: usize = 200;
const PEER_PORT: &str = "8080";
/// The unit of a process's CPU time in `/proc`, on every architecture.
const TICKS_PER_SECOND: f64 = 100.0;

#[derive(Parser)]
struct Args {
    #[command(flatten)]
    tools: Tools,
    /// The session files to watch
    #[arg(long, default_value_t = 10_000)]
    files: usize,
    /// How many seconds idleness is measured for
    #[arg(long, default_value_t = 120)]
    idle: u64,
    /// Leave the peer out
    #[arg(long)]
    alone: bool,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let (ours, peer) = (args.tools.turnseal()?, args.tools.agentsview()?);
    isolated(|| compare(&args, &ours, &peer))
}

fn compare(args: &Args, ours: &Path, peer: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let home = Home { folder: scratch.path().to_owned(), files: args.files };
    home.fill()?;
    let idle = Duration::from_secs(args.idle);
    let ours_figures = home.follow(ours, idle)?;
    let [hook, empty] = home.hook(ours)?;
    println!(
        "A hook takes {hook:.2} ms, {:.1} times the {empty:.2} ms of an empty process.\n",
        hook / empty
    );
    let peer_figures = if args.alone { [f64::NAN; 4] } else { home.serve(peer, idle)? };
    println!("| Figure | turnseal | agentsview | Ratio |\n| --- | --- | --- | --- |");
    let names =
        ["Delay, median ms", "Delay, 95th percentile ms", "Idle, % of a core", "Idle, resident MB"];
    for ((name, ours), peer) in names.iter().zip(ours_figures).zip(peer_figures) {
        println!("| {name} | {ours:.2} | {peer:.2} | 1/{:.1} |", peer / ours);
    }
    Ok(())
}

struct Home {
    folder: PathBuf,
    files: usize,
}

fn session_id(number: usize) -> String {
    format!("00000000-0000-4000-8000-{number:012}")
}

fn line(session: usize, role: &str, text: &str) -> String {
    let message = json!({"role": role, "content": [{"type": "text", "text": text}]});
    let uuid = format!("{session}-{}", text.split(' ').next().unwrap_or(""));
    let at = turnseal::Timestamp::from(std::time::SystemTime::now());
    let line = json!({"type": role, "sessionId": session_id(session), "uuid": uuid, "cwd": "/app", "timestamp": at, "message": message});
    format!("{line}\n")
}

impl Home {
    fn file(&self, session: usize) -> PathBuf {
        let name =
            format!(".claude/projects/-app-{}/{}.jsonl", session % PROJECTS, session_id(session));
        self.folder.join(name)
    }

    fn fill(&self) -> Result<()> {
        for session in 0..self.files {
            let said = |n: usize| {
                line(session, ["user", "assistant"][n % 2], &format!("{n} {}", "words ".repeat(60)))
            };
            fs::create_dir_all(self.file(session).parent().context("no folder")?)?;
            fs::write(self.file(session), (0..10).map(said).collect::<String>())?;
        }
        Ok(Command::new("sync").status().map(drop)?)
    }

    fn command(&self, program: &Path, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).env_clear().env("HOME", &self.folder).env("PATH", "/usr/bin:/bin");
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    /// The median milliseconds of a hook and of an empty process, taken in turn.
    fn hook(&self, turnseal: &Path) -> Result<[f64; 2]> {
        let (file, input) = (self.folder.join("payload"), json!({"command": "cargo test"}));
        let payload = json!({"session_id": session_id(0), "hook_event_name": "PreToolUse", "cwd": "/app", "tool_name": "Bash", "tool_input": input});
        fs::write(&file, payload.to_string())?;
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..HOOK_RUNS {
            for (times, program) in times.iter_mut().zip([turnseal, Path::new("/bin/true")]) {
                let mut command = self.command(program, &["hook"]);
                command.stdin(File::open(&file)?);
                let started = Instant::now();
                ensure!(command.status()?.success(), "{} failed", program.display());
                times.push(started.elapsed());
            }
        }
        Ok(times.map(|times| percentiles(times)[0]))
    }

    fn follow(&self, turnseal: &Path, idle: Duration) -> Result<[f64; 4]> {
        let start = |arguments: &[&str], output| -> Result<Running> {
            let mut child =
                self.command(turnseal, arguments).stdout(output).stderr(Stdio::piped()).spawn()?;
            // Each says on its first line that it is ready.
            BufReader::new(child.stderr.as_mut().context("no pipe")?)
                .read_line(&mut String::new())?;
            Ok(Running(child))
        };
        let watch = start(&["watch"], Stdio::null())?;
        let [cpu, memory] = rest(&watch, idle)?;
        let mut tail = start(&["tail", "--json"], Stdio::piped())?;
        let mut lines = BufReader::new(tail.0.stdout.take().context("no pipe")?).lines();
        let [median, high] = self.delays(400, |_, mark| {
            lines
                .find(|line| line.as_ref().is_ok_and(|line| line.contains(mark)))
                .context("tail ended")
                .map(drop)
        })?;
        Ok([median, high, cpu, memory])
    }

    fn serve(&self, agentsview: &Path, idle: Duration) -> Result<[f64; 4]> {
        ensure!(
            self.command(agentsview, &["sync"])
                .env("AGENTSVIEW_NO_DAEMON", "1")
                .status()?
                .success(),
            "sync failed"
        );
        let arguments = ["serve", "--no-browser", "--no-update-check", "--port", PEER_PORT];
        let server = Running(self.command(agentsview, &arguments).spawn()?);
        let shows = |session: usize, mark: &str| {
            let started = Instant::now();
            while !messages(session).is_ok_and(|text| text.contains(mark)) {
                ensure!(
                    started.elapsed() < Duration::from_secs(300),
                    "agentsview never showed `{mark}`"
                );
                sleep(Duration::from_millis(20));
            }
            Ok(())
        };
        shows(0, "words")?;
        sleep(Duration::from_secs(30));
        let [cpu, memory] = rest(&server, idle)?;
        let [median, high] = self.delays(20, shows)?;
        Ok([median, high, cpu, memory])
    }

    /// The median and 95th percentile of the time from an append until it is seen. Each goes to a
    /// file that has not changed before.
    fn delays(
        &self,
        count: usize,
        mut see: impl FnMut(usize, &str) -> Result<()>,
    ) -> Result<[f64; 2]> {
        let mut times = Vec::new();
        for number in 0..count {
            let (session, mark) =
                ((count + number * 7919) % self.files, format!("mark{count}x{number}z"));
            sleep(Duration::from_millis(100));
            let (mut file, started) =
                (File::options().append(true).open(self.file(session))?, Instant::now());
            file.write_all(line(session, "user", &mark).as_bytes())?;
            see(session, &mark)?;
            times.push(started.elapsed());
        }
        Ok(percentiles(times))
    }
}

fn messages(session: usize) -> Result<String> {
    let (address, mut answer) = (format!("127.0.0.1:{PEER_PORT}"), String::new());
    let mut connection = TcpStream::connect(&address)?;
    write!(
        connection,
        "GET /api/v1/sessions/{}/messages HTTP/1.0\r\nHost: {address}\r\n\r\n",
        session_id(session)
    )?;
    Ok(connection.read_to_string(&mut answer).map(|_| answer)?)
}

fn percentiles(mut times: Vec<Duration>) -> [f64; 2] {
    times.sort();
    [50, 95].map(|percent| times[(times.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1e3)
}

/// The percentage of a core that an idle process uses, and its resident megabytes at the end.
fn rest(process: &Running, idle: Duration) -> Result<[f64; 2]> {
    let read = |name: &str| fs::read_to_string(format!("/proc/{}/{name}", process.0.id()));
    let ticks = || -> Result<f64> {
        let stat = read("stat")?;
        let fields = stat.rsplit_once(") ").context("no fields")?.1.split(' ');
        Ok(fields.skip(11).take(4).filter_map(|field| field.parse::<f64>().ok()).sum())
    };
    let before = ticks()?;
    sleep(idle);
    let cpu = (ticks()? - before) / TICKS_PER_SECOND / idle.as_secs_f64() * 100.0;
    let status = read("status")?;
    let resident =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB"));
    Ok([cpu, resident.context("no VmRSS")?.parse::<f64>()? * 1024.0 / 1e6])
}
