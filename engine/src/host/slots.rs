//! The in-memory state of each session that this process runs or controls.

use std::collections::HashMap;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};

use turnseal_core::{Seq, SessionId};
use turnseal_projections::{Contents, Lifecycle};

use crate::Result;
use crate::journal::{Journal, LIFECYCLE, Projector};
use crate::parallel::locked;
use crate::read::PagedOutline;

const IDLE_SLOTS_MAX: usize = 1024;

/// A [`Slot`] for each session that was used lately.
#[derive(Default)]
pub(crate) struct Slots(Mutex<HashMap<SessionId, Arc<Slot>>>);

/// One session's lock within this process, and its cached projections.
pub(super) struct Slot {
    /// tokio's mutex serves waiters in order of arrival, and passes over one that is cancelled.
    pub(super) lock: Arc<tokio::sync::Mutex<()>>,
    pub(super) waiters: AtomicUsize,
    pub(super) lifecycle: tokio::sync::Mutex<Projector<Lifecycle>>,
    pub(super) contents: tokio::sync::Mutex<Projector<Contents>>,
    pub(super) outline: tokio::sync::Mutex<Option<PagedOutline>>,
}

impl Slot {
    /// Calls `read` with the session's current contents.
    pub(super) async fn contents<T>(
        &self,
        journal: &Journal,
        read: impl FnOnce(&Contents) -> T,
    ) -> Result<(T, Seq)> {
        let mut contents = self.contents.lock().await;
        Ok((read(contents.catch_up(journal).await?), contents.size))
    }
}

impl Slots {
    pub(super) fn get(&self, session: &SessionId) -> Arc<Slot> {
        let mut slots = locked(&self.0);
        if slots.len() >= IDLE_SLOTS_MAX && !slots.contains_key(session) {
            slots.retain(|_, slot| Arc::strong_count(slot) > 1);
        }
        let new = || {
            let lifecycle = Projector::new(session.as_str(), LIFECYCLE).into();
            let (contents, outline) =
                (Projector::new(session.as_str(), "contents").into(), None.into());
            Arc::new(Slot {
                lock: Arc::default(),
                waiters: AtomicUsize::new(0),
                lifecycle,
                contents,
                outline,
            })
        };
        slots.entry(session.clone()).or_insert_with(new).clone()
    }

    /// Forgets a session, unless it is in use.
    pub(super) fn forget(&self, session: &SessionId) {
        let mut slots = locked(&self.0);
        if slots.get(session).is_some_and(|slot| Arc::strong_count(slot) == 1) {
            slots.remove(session);
        }
    }
}
