//! Named locks between processes, and the test for whether a session has a running writer.

use std::time::Duration;

use turnseal_core::{Event, LogId, Seq, SessionId};
use turnseal_log::Lock;

use super::logs::{Journal, POLL};
use crate::Result;

/// The lock that imports, erasures, repairs and bundles take turns on.
pub(crate) const IMPORT_LOCK: &str = "import";

/// A reader that looks for a [`Presence`] holds its lock for an instant.
const PRESENCE_TRIES: u32 = 8;

/// Makes a session show as running for as long as it is kept. See [`Recorder::attend`].
pub struct Presence {
    _lock: Lock,
}

impl Presence {
    /// Whether `events` leave a turn open, or `None` if they say nothing of that.
    pub fn is_needed_after(events: &[Event]) -> Option<bool> {
        events.iter().rev().find_map(|event| match event {
            Event::TurnEnded { .. } | Event::SessionClosed { .. } => Some(false),
            Event::TurnStarted { .. }
            | Event::TextDelta { .. }
            | Event::ReasoningDelta { .. }
            | Event::Item { .. } => Some(true),
            _ => None,
        })
    }
}

fn presence(session: &SessionId) -> String {
    format!("presence/{session}")
}

impl Journal {
    /// `waiting` is called each time that the lock is found taken.
    pub(crate) async fn wait_for_lock(&self, name: &str, waiting: impl Fn()) -> Result<Lock> {
        let mut pause = Duration::from_millis(1);
        loop {
            if let Some(lock) = self.store.try_lock(name).await? {
                return Ok(lock);
            }
            waiting();
            tokio::time::sleep(pause).await;
            pause = POLL.min(pause * 2);
        }
    }

    /// Waits long enough for a watcher to take in a line, and too briefly for anyone to mind.
    pub(crate) async fn lock_if_idle(&self, name: &str) -> Result<Option<turnseal_log::Lock>> {
        let wait = std::time::Duration::from_millis(500);
        tokio::time::timeout(wait, self.wait_for_lock(name, || ())).await.ok().transpose()
    }

    /// Waits until the session has no other running writer, and marks it as having one.
    pub(crate) async fn wait_to_attend(&self, session: &SessionId) -> Result<Presence> {
        Ok(Presence { _lock: self.wait_for_lock(&presence(session), || ()).await? })
    }

    /// Marks the session as having a running writer, unless it has one already.
    pub(crate) async fn attend(&self, session: &SessionId) -> Result<Option<Presence>> {
        for _ in 0..PRESENCE_TRIES {
            if let Some(lock) = self.store.try_lock(&presence(session)).await? {
                return Ok(Some(Presence { _lock: lock }));
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Ok(None)
    }

    /// Whether a turn that is open at `size` records has no running writer here. A writer that has
    /// left since may have ended the turn first, so the log must not have grown.
    pub(crate) async fn has_no_writer(&self, log: &LogId, size: Seq) -> Result<bool> {
        let own = log.name.parse().ok().filter(|_| log.origin == self.store.origin());
        let Some(session) = own else { return Ok(true) };
        Ok(!self.store.is_locked(&presence(&session)).await? && self.store.size(log).await? == size)
    }
}
