//! Delivering a session's events elsewhere. The outbox stores only a position in the log.

use std::fmt::Display;
use std::time::Duration;

use turnseal_core::{Address, Entry, LogId, SessionId};
use turnseal_log::Lock;

use crate::integrity::Subscription;
use crate::journal::{Journal, KeyLog};
use crate::{Error, Result, boxed};

const CURSORS: &str = "/outbox";
/// After a crash, at most this many events are delivered again.
const UNCOMMITTED_MAX: u64 = 64;

/// How a failed delivery is tried again.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Retry {
    /// The number of tries, including the first.
    pub attempts: u32,
    /// The pause after the first try, which doubles each time up to a minute.
    pub pause: Duration,
}

impl Default for Retry {
    fn default() -> Self {
        Self { attempts: 5, pause: Duration::from_millis(200) }
    }
}

/// One consumer's place in one session. It delivers in order and at least once, across restarts.
pub struct Outbox {
    log: LogId,
    cursors: KeyLog,
    key: String,
    /// The first event that has not been delivered.
    next: Address,
    _lock: Lock,
}

#[boxed]
pub(crate) async fn outbox(
    journal: &Journal,
    session: &SessionId,
    consumer: &str,
) -> Result<Outbox> {
    let lock = journal.queue_for_lock(&lock_name(session, consumer)).await?;
    open(journal, session, consumer, lock).await
}

#[boxed]
pub(crate) async fn try_outbox(
    journal: &Journal,
    session: &SessionId,
    consumer: &str,
) -> Result<Option<Outbox>> {
    let Some(lock) = journal.store.try_lock(&lock_name(session, consumer)).await? else {
        return Ok(None);
    };
    open(journal, session, consumer, lock).await.map(Some)
}

fn lock_name(session: &SessionId, consumer: &str) -> String {
    format!("outbox/{session}/{consumer}")
}

async fn open(
    journal: &Journal,
    session: &SessionId,
    consumer: &str,
    lock: Lock,
) -> Result<Outbox> {
    let (cursors, key) = (KeyLog::new(journal, CURSORS), format!("{session}/{consumer}"));
    let next = cursors.get(&key).await?.map(|entry| entry.value()).transpose()?.unwrap_or_default();
    Ok(Outbox { log: journal.log(session.as_str()), cursors, key, next, _lock: lock })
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
        let (mut events, mut delivered, mut drained) = (self.undelivered(), 0, Ok(()));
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

    /// The events that have not been delivered, for a host that delivers them itself.
    pub fn undelivered(&self) -> Subscription {
        Subscription::exact(&self.cursors.journal, self.log.clone(), self.next)
    }

    /// Notes durably that the events up to and including the one at `last` have been delivered.
    pub async fn acknowledge(&mut self, last: Address) -> Result<()> {
        let next = self.next.max(Address { index: last.index.saturating_add(1), ..last });
        self.cursors.put(&self.key, &next).await?;
        self.next = next;
        Ok(())
    }

    /// Waits until there is something to deliver.
    pub async fn ready(&self) -> Result<()> {
        self.undelivered().next().await.map(drop)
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
