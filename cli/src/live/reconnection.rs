//! Keeps a local server's reconnection key over a restart, so that open pages reconnect.

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

/// How long after its server has stopped a key is used again.
const KEPT_FOR: Duration = Duration::from_secs(600);
const RENEWAL: Duration = Duration::from_secs(60);

/// The file with the key of the server at one address. Without it, a page asks for the new token.
pub(crate) struct KeptKey(PathBuf);

impl KeptKey {
    pub(crate) fn of(store: &crate::store::Location, address: SocketAddr) -> Option<Self> {
        let name = turnseal::SessionId::derive(&[&store.name().ok()?, &address.to_string()]);
        Some(Self(
            turnseal_platform::folders::runtime_dir()
                .or_else(turnseal_platform::folders::cache_dir)?
                .join("turnseal-servers")
                .join(name.as_str()),
        ))
    }

    pub(crate) fn read(&self) -> Option<String> {
        let age = self.0.metadata().ok()?.modified().ok()?.elapsed().ok()?;
        std::fs::read_to_string(&self.0).ok().filter(|_| age < KEPT_FOR)
    }

    /// Writes the key, and returns the task that keeps the file fresh.
    pub(crate) fn renew(self, key: &str) -> Option<impl Future<Output = ()> + use<>> {
        let key = key.to_owned();
        self.write(&key).ok()?;
        Some(async move {
            loop {
                tokio::time::sleep(RENEWAL).await;
                let _ = self.write(&key);
            }
        })
    }

    fn write(&self, key: &str) -> std::io::Result<()> {
        let folder = self.0.with_file_name("");
        turnseal_platform::create_private_dir(&folder)?;
        let mut file = turnseal_platform::private_draft_in(&folder)?;
        file.write_all(key.as_bytes())?;
        turnseal_platform::replace(file, &self.0).map(drop)
    }
}
