//! The session lock, and the sign that a session's writer lives.
//!
//! Within a process, waiters are served in order of arrival. Between processes, whoever waits holds
//! a turnstile, so that a holder who unlocks and locks again cannot overtake them.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::OwnedMutexGuard;
use turnseal_core::{Event, Seq, SessionId};
use turnseal_log::Lock;

use super::{POLL, Slot, Writer};
use crate::{Recorder, Result};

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

/// The fields are released in this order, so that the next holder finds them all free.
pub(super) struct Held {
    _presence: Presence,
    pub(super) lock: Lock,
    _local: OwnedMutexGuard<()>,
}

/// Counts a waiter until it has the lock or is cancelled.
struct Waiting(Arc<Slot>);

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.waiters.fetch_sub(1, Ordering::Relaxed);
    }
}

fn turnstile(session: &SessionId) -> String {
    format!("turnstile/{session}")
}

fn writer(session: &SessionId) -> String {
    format!("writer/{session}")
}

fn presence(session: &SessionId) -> String {
    format!("presence/{session}")
}

impl Recorder {
    /// Waits for the session's lock, which holds across processes and is freed if its holder dies.
    ///
    /// A session that does not exist comes to be with its first event. A turn that its writer left
    /// open is recorded as interrupted. Dropping the future gives up the place in the queue.
    pub async fn lock(&self, session: &SessionId) -> Result<Writer> {
        let slot = self.shared.slots.get(session);
        slot.waiters.fetch_add(1, Ordering::Relaxed);
        let waiting = Waiting(slot.clone());
        let local = slot.lock.clone().lock_owned().await;
        let turnstile = self.wait_for_lock(&turnstile(session), || ()).await?;
        let lock = self.wait_for_lock(&writer(session), || ()).await?;
        let presence = Presence { _lock: self.wait_for_lock(&presence(session), || ()).await? };
        drop((turnstile, waiting));
        let held = Held { _presence: presence, lock, _local: local };
        Writer::open(&self.exact(), session, slot, held).await
    }

    /// Takes the session's lock if nobody holds or awaits it, this caller included.
    pub async fn try_lock(&self, session: &SessionId) -> Result<Option<Writer>> {
        let slot = self.shared.slots.get(session);
        let Ok(local) = slot.lock.clone().try_lock_owned() else { return Ok(None) };
        let Some(turnstile) = self.store.try_lock(&turnstile(session)).await? else {
            return Ok(None);
        };
        let Some(lock) = self.store.try_lock(&writer(session)).await? else { return Ok(None) };
        let Some(presence) = self.attend(session).await? else { return Ok(None) };
        drop(turnstile);
        let held = Held { _presence: presence, lock, _local: local };
        Writer::open(&self.exact(), session, slot, held).await.map(Some)
    }

    /// Whether someone is waiting for the session's lock.
    pub async fn is_contended(&self, session: &SessionId) -> Result<bool> {
        let waiters = self.shared.slots.get(session).waiters.load(Ordering::Relaxed);
        Ok(waiters > 0 || self.store.is_locked(&turnstile(session)).await?)
    }

    /// Marks the session as having a live writer, unless it has one already.
    ///
    /// A [`Writer`] does this itself. Do it when you run a turn with [`Recorder::append`] alone, or
    /// the open turn reads as interrupted. Meanwhile, nobody gets the session's lock.
    pub async fn attend(&self, session: &SessionId) -> Result<Option<Presence>> {
        for _ in 0..PRESENCE_TRIES {
            if let Some(lock) = self.store.try_lock(&presence(session)).await? {
                return Ok(Some(Presence { _lock: lock }));
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Ok(None)
    }

    /// Whether a turn that was open at `size` records has no live writer. One who has left since
    /// may have ended it first.
    pub(crate) async fn is_deserted(&self, session: &SessionId, size: Seq) -> Result<bool> {
        Ok(!self.store.is_locked(&presence(session)).await?
            && self.size(session.as_str()).await? == size)
    }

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
}
