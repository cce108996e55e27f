//! Delivering a session's events elsewhere. The outbox is only a cursor: the log holds the events.

use std::fmt::Display;
use std::time::Duration;

use turnseal_core::{Address, Entry, SessionId};
use turnseal_log::Lock;

use super::Subscription;
use crate::{Error, Kv, Recorder, Result};

const CURSORS: &str = "/outbox";
/// After a crash, at most this many events are delivered again.
const UNCOMMITTED_MAX: u64 = 64;

/// How a failed delivery is tried again.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Retry {
    /// The tries in all.
    pub attempts: u32,
    /// The pause after the first, which doubles each time up to a minute.
    pub pause: Duration,
}

impl Default for Retry {
    fn default() -> Self {
        Self { attempts: 5, pause: Duration::from_millis(200) }
    }
}

/// One consumer's place in one session. It delivers in order and at least once, across restarts.
pub struct Outbox {
    recorder: Recorder,
    session: SessionId,
    cursors: Kv,
    key: String,
    /// The first event that has not been delivered.
    next: Address,
    _lock: Lock,
}

impl Recorder {
    /// The outbox of `consumer`, after waiting for any other holder of it.
    pub async fn outbox(&self, session: &SessionId, consumer: &str) -> Result<Outbox> {
        let (cursors, key) = (Kv::in_log(self, CURSORS), format!("{session}/{consumer}"));
        let lock = self.wait_for_lock(&format!("outbox/{key}"), || ()).await?;
        let next =
            cursors.get(&key).await?.map(|entry| entry.value()).transpose()?.unwrap_or_default();
        Ok(Outbox {
            recorder: self.exact(),
            session: session.clone(),
            cursors,
            key,
            next,
            _lock: lock,
        })
    }
}

impl Outbox {
    /// Delivers every event stored so far, and returns how many.
    ///
    /// An event that fails every try stops it with [`Error::Undelivered`], and comes first next time.
    pub async fn drain<E: Display>(
        &mut self,
        retry: Retry,
        mut deliver: impl AsyncFnMut(&Entry) -> Result<(), E>,
    ) -> Result<u64> {
        let (mut events, mut delivered) =
            (Subscription::new(&self.recorder, &self.session, self.next), 0);
        let mut drained = Ok(());
        while let Some(entry) = events.try_next().await? {
            if let Err(cause) =
                with_retry(retry, async || deliver(&entry).await.map_err(|e| e.to_string())).await
            {
                drained = Err(Error::Undelivered { seq: entry.address.seq, cause });
                break;
            }
            self.next = Address { index: entry.address.index.saturating_add(1), ..entry.address };
            delivered += 1;
            if delivered % UNCOMMITTED_MAX == 0 {
                self.cursors.put(&self.key, &self.next).await?;
            }
        }
        if delivered % UNCOMMITTED_MAX != 0 {
            self.cursors.put(&self.key, &self.next).await?;
        }
        drained.map(|()| delivered)
    }

    /// Waits until there is something to deliver.
    pub async fn ready(&self) -> Result<()> {
        Subscription::new(&self.recorder, &self.session, self.next).next().await.map(drop)
    }
}

async fn with_retry(
    retry: Retry,
    mut attempt: impl AsyncFnMut() -> Result<(), String>,
) -> Result<(), String> {
    let mut pause = retry.pause;
    for _ in 1..retry.attempts {
        if attempt().await.is_ok() {
            return Ok(());
        }
        tokio::time::sleep(pause).await;
        pause = pause.saturating_mul(2).min(Duration::from_secs(60));
    }
    attempt().await
}
