//! Named locks between processes, and the test for whether a session has a running writer.

use std::time::Duration;

use turnseal_core::{Event, LogId, Seq, SessionId};
use turnseal_log::Lock;

use super::logs::{Journal, POLL};
use crate::Result;

/// The lock that imports, erasures, repairs and bundles take turns on.
pub(crate) const IMPORT_LOCK: &str = "import";

/// A reader briefly takes a [`Presence`]'s lock to test it, so a writer tries several times.
const PRESENCE_TRIES: u32 = 8;

/// Marks a session as running until dropped. See [`Recorder::attend`](crate::Recorder::attend).
pub struct Presence {
    _lock: Lock,
}

impl Presence {
    /// Whether `events` leave a turn open, or `None` if none of them opens or ends a turn.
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
    /// Waits for a lock, and calls `waiting` each time that it finds the lock taken.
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

    /// Waits briefly for a lock: long enough for a watcher to finish importing a line.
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

    /// Whether a log of `size` records has no running writer in this store. It is false if the log
    /// has grown since, as the writer may have ended its turn just before it left.
    pub(crate) async fn has_no_writer(&self, log: &LogId, size: Seq) -> Result<bool> {
        let own = log.name.parse().ok().filter(|_| log.origin == self.store.origin());
        let Some(session) = own else { return Ok(true) };
        Ok(!self.store.is_locked(&presence(&session)).await? && self.store.size(log).await? == size)
    }
}
