//! Listens for changes to the store, and wakes the streams that follow it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use tokio::sync::{broadcast, watch};
use turnseal::store::Changes;
use turnseal::{Seq, SessionId};

/// A follower of the whole store who falls further behind than this is told to start over.
const BACKLOG_MAX: usize = 4096;
/// News is gathered for this long, so that a busy writer does not wake every follower for each event.
const GATHER: Duration = Duration::from_millis(10);

/// A session has grown.
#[derive(Clone, Serialize, JsonSchema)]
pub(crate) struct Change {
    session: SessionId,
    /// The records that its log now has.
    records: Seq,
}

pub(crate) struct Hub {
    all: broadcast::Sender<Change>,
    bells: Mutex<HashMap<String, watch::Sender<()>>>,
    news_count: AtomicU64,
}

impl Hub {
    pub(crate) fn new() -> Self {
        Self {
            all: broadcast::Sender::new(BACKLOG_MAX),
            bells: Mutex::default(),
            news_count: AtomicU64::new(0),
        }
    }

    /// A counter that rises whenever any session may have grown.
    pub(crate) fn news_count(&self) -> u64 {
        self.news_count.load(Ordering::Acquire)
    }

    pub(crate) fn count_news(&self) {
        self.news_count.fetch_add(1, Ordering::AcqRel);
    }

    pub(crate) fn changes(&self) -> broadcast::Receiver<Change> {
        self.all.subscribe()
    }

    /// A channel that is notified whenever the session may have grown.
    pub(crate) fn bell(&self, session: &SessionId) -> watch::Receiver<()> {
        let mut bells = locked(&self.bells);
        bells.retain(|_, bell| !bell.is_closed());
        bells.entry(bell_name(session).to_owned()).or_default().subscribe()
    }

    pub(crate) async fn relay(&self, mut changes: Box<dyn Changes>) {
        loop {
            changes.wait().await;
            self.count_news();
            match changes.take().await {
                Ok(grown) => {
                    let named = |(log, records): (turnseal::store::LogId, _)| {
                        Some(Change { session: log.name.parse().ok()?, records })
                    };
                    grown.into_iter().filter_map(named).for_each(|change| self.tell(change));
                }
                // The news is lost, so every follower looks for itself.
                Err(_) => locked(&self.bells).values().for_each(|bell| bell.send_replace(())),
            }
            tokio::time::sleep(GATHER).await;
        }
    }

    fn tell(&self, change: Change) {
        locked(&self.bells)
            .get(bell_name(&change.session))
            .into_iter()
            .for_each(|bell| bell.send_replace(()));
        // It fails only if nobody listens.
        let _ = self.all.send(change);
    }
}

/// A change names no origin, so the copies of a session from several stores share a bell.
fn bell_name(session: &SessionId) -> &str {
    session.as_str().split('@').next().unwrap_or_default()
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
