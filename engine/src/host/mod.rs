//! Running sessions: locks, turns, control from outside, and consumers.
//!
//! One [`Writer`] at a time runs a session's turns, and appends on the condition that it has seen
//! every record. Anyone may queue, cancel, decide or close without the lock, by appending an event.

mod control;
mod external;
mod fork;
mod history;
mod lock;
mod outbox;
mod page;
mod pipe;
mod runner;
mod subscription;
mod turn;
mod writer;

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::futures::Notified;
use turnseal_core::SessionId;
use turnseal_projections::{Lifecycle, Pager};

pub use self::external::{Activity, Delivery, ResumeFailure, ResumeState, Runner, Runners};
pub use self::history::{History, HistoryCursor, HistorySource, OfficialPage};
pub use self::lock::Presence;
pub use self::outbox::{Outbox, Retry};
pub use self::runner::{CodexRequest, Run, read_rollout};
pub use self::subscription::Subscription;
pub use self::turn::ActiveTurn;
pub use self::writer::Writer;
use crate::parallel::locked;
use crate::tracked::Projector;

/// The name of the [`Lifecycle`] snapshots.
pub(crate) const LIFECYCLE: &str = "lifecycle";
/// How soon another process's append or unlock is noticed.
const POLL: Duration = Duration::from_millis(15);
const IDLE_SLOTS_MAX: usize = 1024;

/// What this process keeps in memory about the sessions that it has used.
#[derive(Default)]
pub(crate) struct Slots(Mutex<HashMap<SessionId, Arc<Slot>>>);

pub(crate) struct Slot {
    /// tokio's mutex serves waiters in order of arrival, and passes over one that is cancelled.
    lock: Arc<tokio::sync::Mutex<()>>,
    waiters: AtomicUsize,
    lifecycle: tokio::sync::Mutex<Projector<Lifecycle>>,
    pager: tokio::sync::Mutex<Projector<Pager>>,
}

impl Slots {
    fn get(&self, session: &SessionId) -> Arc<Slot> {
        let mut slots = locked(&self.0);
        if slots.len() >= IDLE_SLOTS_MAX && !slots.contains_key(session) {
            slots.retain(|_, slot| Arc::strong_count(slot) > 1);
        }
        let new = || {
            let lifecycle = Projector::new(session.as_str(), LIFECYCLE).into();
            let pager = Projector::new(session.as_str(), "pager").into();
            Arc::new(Slot { lock: Arc::default(), waiters: AtomicUsize::new(0), lifecycle, pager })
        };
        slots.entry(session.clone()).or_insert_with(new).clone()
    }

    /// Forgets a session, unless it is in use.
    fn forget(&self, session: &SessionId) {
        let mut slots = locked(&self.0);
        if slots.get(session).is_some_and(|slot| Arc::strong_count(slot) == 1) {
            slots.remove(session);
        }
    }
}

/// Waits until this process has appended, or another may have. Take `appended` before looking at the
/// log, so that no append falls between the look and the wait.
async fn news(appended: Notified<'_>) {
    let _ = tokio::time::timeout(POLL, appended).await;
}
