//! The whole imports of `turnseal watch`, each in a process of its own.

use std::ffi::OsString;
use std::io::Read;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::Result;
use tokio::io::AsyncWriteExt;
use turnseal::live::Importer;
use turnseal::store::IfAbsent;
use turnseal::{ImportOptions, ImportReport};

use super::{Context, Status};
use crate::config::MaskArgs;

/// This program, and the arguments that make it [`run`].
pub(super) struct Sweeper {
    pub(super) program: PathBuf,
    pub(super) words: Vec<OsString>,
    /// It may hold a password, and so is no argument.
    pub(super) store: OsString,
}

#[async_trait::async_trait]
impl Importer for Sweeper {
    async fn import(&self, paths: &[PathBuf]) -> Option<ImportReport> {
        let mut command = tokio::process::Command::new(&self.program);
        command.args(&self.words).env("TURNSEAL_STORE", &self.store);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.kill_on_drop(true).spawn().ok()?;
        let names: Vec<&[u8]> =
            paths.iter().map(|path| path.as_os_str().as_encoded_bytes()).collect();
        child.stdin.take()?.write_all(&names.join(&0)).await.ok()?;
        serde_json::from_slice(&child.wait_with_output().await.ok()?.stdout).ok()
    }
}

/// Imports the paths on standard input, which NULs separate, and prints the report.
pub(super) async fn run(mask: MaskArgs, context: &mut Context) -> Result<Status> {
    let (mut names, mut options) = (Vec::new(), ImportOptions::default());
    std::io::stdin().read_to_end(&mut names)?;
    let paths: Vec<PathBuf> =
        names.split(|byte| *byte == 0).map(turnseal_platform::path_of).collect();
    (options.mask, options.is_sweep) = (mask.rules()?, true);
    let report = context
        .store
        .open(IfAbsent::Fail)?
        .import_with(&paths, options, Default::default())
        .await?;
    context.out.json_lines([report]).map(|()| Status::Success)
}
