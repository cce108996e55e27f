//! The programs that are compared, and a network namespace to run them in.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::files;

const AGENTSVIEW: &str = "agentsview==0.46.1";
const CCUSAGE: &str = "ccusage@20.0.24";
const CLAUDE_REPLAY: &str = "claude-replay@0.9.0";
/// Set for the run within the namespace.
const ISOLATED: &str = "TURNSEAL_BENCH_ISOLATED";

/// Where the programs are.
#[derive(clap::Args)]
pub struct Tools {
    /// The turnseal binary
    #[arg(long, default_value = "target/release/turnseal")]
    turnseal: PathBuf,
    /// The folder that peers are installed into, unless they are there already
    #[arg(long, default_value = "target/peers")]
    peers: PathBuf,
}

impl Tools {
    /// The binary under test.
    pub fn turnseal(&self) -> Result<PathBuf> {
        self.turnseal.canonicalize().context("build turnseal first: cargo build --release")
    }

    /// The wheel's own binary, not its Python launcher.
    pub fn agentsview(&self) -> Result<PathBuf> {
        let venv = self.peers.join("venv");
        installed(&venv, "agentsview/bin/agentsview", || {
            run(Command::new("python3").args(["-m", "venv"]).arg(&venv))?;
            run(Command::new(venv.join("bin/pip")).args(["install", "-q", AGENTSVIEW]))
        })
    }

    /// The package's script.
    pub fn claude_replay(&self) -> Result<PathBuf> {
        installed(&self.peers.join("node_modules/claude-replay"), "bin/claude-replay.mjs", || {
            run(Command::new("npm").args(["install", CLAUDE_REPLAY, "--prefix"]).arg(&self.peers))
        })
    }

    /// The package's own binary, not its Node launcher.
    pub fn ccusage(&self) -> Result<PathBuf> {
        let binary = installed(&self.peers.join("node_modules/@ccusage"), "bin/ccusage", || {
            run(Command::new("npm").args(["install", CCUSAGE, "--prefix"]).arg(&self.peers))
        })?;
        // The package leaves this to the launcher.
        run(Command::new("chmod").arg("+x").arg(&binary)).map(|()| binary)
    }
}

fn installed(folder: &Path, end: &str, install: impl Fn() -> Result<()>) -> Result<PathBuf> {
    let find = || files(folder).map(|(path, _)| path).find(|path| path.ends_with(end));
    if find().is_none() {
        install()?;
    }
    Ok(find().with_context(|| format!("{} has no {end}", folder.display()))?.canonicalize()?)
}

fn run(command: &mut Command) -> Result<()> {
    ensure!(command.status()?.success(), "{command:?} failed");
    Ok(())
}

/// Starts this program again with nothing but loopback for a network, and runs `work` there.
pub fn isolated(work: impl FnOnce() -> Result<()>) -> Result<()> {
    if std::env::var_os(ISOLATED).is_some() {
        return run(Command::new("ip").args(["link", "set", "lo", "up"])).and_then(|()| work());
    }
    let mut again = Command::new("unshare");
    again.args(["--net", "--map-root-user"]).arg(std::env::current_exe()?);
    run(again.args(std::env::args_os().skip(1)).env(ISOLATED, "1"))
}
