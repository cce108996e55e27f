//! The session lock, which admits one writer at a time.
//!
//! Within a process, waiters are served in order of arrival. Between processes, a waiter holds a
//! second lock, the turnstile, so that a holder who unlocks and locks again cannot overtake it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use turnseal_core::SessionId;

use super::Host;
use super::pipe::Held;
use super::slots::Slot;
use super::writer::Writer;
use crate::{Result, boxed};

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

#[boxed]
pub(crate) async fn lock(host: &Host, session: &SessionId) -> Result<Writer> {
    let slot = host.slots.get(session);
    slot.waiters.fetch_add(1, Ordering::Relaxed);
    let waiting = Waiting(slot.clone());
    let local = slot.lock.clone().lock_owned().await;
    let turnstile = host.journal.queue_for_lock(&turnstile(session)).await?;
    let lock = host.journal.queue_for_lock(&writer(session)).await?;
    let presence = host.journal.wait_to_attend(session).await?;
    drop((turnstile, waiting));
    let held = Held { _presence: presence, lock, _local: local };
    Writer::open(&host.journal, session, slot, held).await
}

#[boxed]
pub(crate) async fn try_lock(host: &Host, session: &SessionId) -> Result<Option<Writer>> {
    let slot = host.slots.get(session);
    let Ok(local) = slot.lock.clone().try_lock_owned() else { return Ok(None) };
    let Some(turnstile) = host.journal.store.try_lock(&turnstile(session)).await? else {
        return Ok(None);
    };
    let Some(lock) = host.journal.store.try_lock(&writer(session)).await? else { return Ok(None) };
    let Some(presence) = host.journal.attend(session).await? else { return Ok(None) };
    drop(turnstile);
    let held = Held { _presence: presence, lock, _local: local };
    Writer::open(&host.journal, session, slot, held).await.map(Some)
}

#[boxed]
pub(crate) async fn is_contended(host: &Host, session: &SessionId) -> Result<bool> {
    let waiters = host.slots.get(session).waiters.load(Ordering::Relaxed);
    Ok(waiters > 0 || host.journal.store.is_locked(&turnstile(session)).await?)
}
