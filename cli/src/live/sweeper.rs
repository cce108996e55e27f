//! Runs each full import of `watch` in a child process, so that its memory is freed afterwards.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Stdio;

use tokio::io::AsyncWriteExt;
use turnseal::ImportReport;
use turnseal::live::Importer;

/// The command line of `turnseal sweep`.
pub(crate) struct Sweeper {
    pub(crate) program: PathBuf,
    pub(crate) words: Vec<OsString>,
    /// Passed in the environment, as it may hold a password.
    pub(crate) store: OsString,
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
