//! Keeps a local server's token over a restart, so that open pages reconnect.

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

/// How long after its server has stopped a token is used again.
const KEPT_FOR: Duration = Duration::from_secs(600);
const RENEWAL: Duration = Duration::from_secs(60);

/// The file with the token of the server at one address. Without it, a page asks for the new token.
pub(crate) struct KeptToken(PathBuf);

impl KeptToken {
    pub(crate) fn of(store: &crate::store::Location, address: SocketAddr) -> Option<Self> {
        let name = turnseal::SessionId::derive(&[&store.name().ok()?, &address.to_string()]);
        Some(Self(
            dirs::runtime_dir()
                .or_else(dirs::cache_dir)?
                .join("turnseal-tokens")
                .join(name.as_str()),
        ))
    }

    pub(crate) fn read(&self) -> Option<String> {
        let age = self.0.metadata().ok()?.modified().ok()?.elapsed().ok()?;
        std::fs::read_to_string(&self.0).ok().filter(|_| age < KEPT_FOR)
    }

    /// Writes the token in `url`, and returns the task that keeps the file fresh.
    pub(crate) fn renew(self, url: &str) -> Option<impl Future<Output = ()> + use<>> {
        let token = url.split_once("?token=")?.1.to_owned();
        self.write(&token).ok()?;
        Some(async move {
            loop {
                tokio::time::sleep(RENEWAL).await;
                let _ = self.write(&token);
            }
        })
    }

    fn write(&self, token: &str) -> std::io::Result<()> {
        let folder = self.0.with_file_name("");
        turnseal_platform::create_private_dir(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(token.as_bytes())?;
        Ok(file.persist(&self.0).map(drop)?)
    }
}
