//! What the benchmarks share.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

const PEER: &str = "agentsview==0.46.1";

/// The two programs that are compared.
#[derive(clap::Args)]
pub struct Tools {
    /// The turnseal binary
    #[arg(long, default_value = "target/release/turnseal")]
    turnseal: PathBuf,
    /// The agentsview binary [default: install it into a scratch folder]
    #[arg(long)]
    agentsview: Option<PathBuf>,
}

impl Tools {
    /// The paths of turnseal and of its peer, which is installed under `scratch` if need be.
    pub fn locate(&self, scratch: &Path) -> Result<[PathBuf; 2]> {
        let ours =
            self.turnseal.canonicalize().context("build turnseal first: cargo build --release")?;
        match &self.agentsview {
            Some(path) => Ok([ours, path.canonicalize()?]),
            None => Ok([ours, install_peer(&scratch.join("venv"))?]),
        }
    }
}

/// Every file below `folder`, with its size.
pub fn files(folder: &Path) -> impl Iterator<Item = (PathBuf, u64)> + use<> {
    let entries =
        WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    entries.filter_map(|entry| Some((entry.path().to_owned(), entry.metadata().ok()?.len())))
}

/// The wheel's own binary, not its Python launcher.
fn install_peer(venv: &Path) -> Result<PathBuf> {
    let made = Command::new("python3").args(["-m", "venv"]).arg(venv).status()?;
    let installed = Command::new(venv.join("bin/pip")).args(["install", "-q", PEER]).status()?;
    ensure!(made.success() && installed.success(), "cannot install {PEER}");
    let mut paths = files(venv).map(|(path, _)| path);
    paths
        .find(|path| path.ends_with("agentsview/bin/agentsview"))
        .context("the wheel has no binary")
}
