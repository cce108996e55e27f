//! The sign of life by which a waiter tells a lock's working holder from a stopped one.
//!
//! The holder takes and frees a second lock in turn. That works on every store and on a full disk,
//! and ends when its process is stopped.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, UNIX_EPOCH};

use tokio::runtime::Handle;
use turnseal_log::{Lock, Store};

/// How long the second lock stays taken, and then free.
const BEAT: Duration = Duration::from_millis(250);
/// How often a waiter looks at it.
const LOOK: Duration = Duration::from_millis(100);

fn lock_name(held: &str) -> String {
    format!("pulse/{held}")
}

/// Beats until it is dropped.
pub(super) struct Pulse {
    _stop: Sender<()>,
}

impl Pulse {
    /// Starts beating for the lock `held`. Most holders are gone before the first beat, which comes
    /// at once only if `is_wanted`: a queue of brief holders is progress too.
    pub(super) fn start(store: &Arc<dyn Store>, held: &str, is_wanted: bool) -> Self {
        let (stop, stopped) = channel();
        let (store, name, runtime) = (Arc::downgrade(store), lock_name(held), Handle::current());
        // It has a thread, as the holder may keep its runtime busy. Without one, waiters give up.
        let _ = std::thread::Builder::new().spawn(move || {
            let (mut pause, mut taken) = (if is_wanted { Duration::ZERO } else { BEAT }, None);
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                // The clock sets the phase, so that it runs on from one holder to the next.
                let (now, beat) =
                    (UNIX_EPOCH.elapsed().unwrap_or_default().as_millis(), BEAT.as_millis());
                taken = match now / beat % 2 {
                    0 => None,
                    _ => taken.or_else(|| take(&runtime, &store, &name)),
                };
                pause = Duration::from_millis((beat - now % beat) as u64);
            }
        });
        Self { _stop: stop }
    }
}

fn take(runtime: &Handle, store: &Weak<dyn Store>, name: &str) -> Option<Lock> {
    runtime.block_on(store.upgrade()?.try_lock(name)).ok()?
}

/// A waiter's view of a [`Pulse`].
pub(super) struct Monitor {
    name: String,
    looked: Instant,
    was_taken: Option<bool>,
}

impl Monitor {
    pub(super) fn of(held: &str) -> Self {
        Self { name: lock_name(held), looked: Instant::now(), was_taken: None }
    }

    /// Whether there has been a beat since the last call.
    pub(super) async fn has_beaten(&mut self, store: &dyn Store) -> turnseal_log::Result<bool> {
        if self.looked.elapsed() < LOOK {
            return Ok(false);
        }
        let is_taken = store.is_locked(&self.name).await?;
        self.looked = Instant::now();
        Ok(self.was_taken.replace(is_taken) == Some(!is_taken))
    }
}
