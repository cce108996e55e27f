//! What all requests share.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use turnseal::store::Changes;
use turnseal::{Presence, Recorder, Session, SessionId};

use crate::Settings;
use crate::failure::{Code, Result};
use crate::hub::Hub;

/// Bounds memory. Further questions wait their turn.
const WORKERS_MAX: usize = 8;
const OPENED_MAX: usize = 8;
/// A session can change without its log, as when its writer dies.
const OPENED_FOR: Duration = Duration::from_secs(10);
/// Each holds a file lock.
const PRESENCES_MAX: usize = 128;
/// How long an open turn shows as running after its last append.
const PRESENT_FOR: Duration = Duration::from_secs(600);

pub(crate) struct App {
    pub(crate) recorder: Recorder,
    pub(crate) settings: Settings,
    pub(crate) hub: Hub,
    /// Whether it is offered to this machine alone, and so may read that machine's files.
    pub(crate) is_local: bool,
    workers: Arc<Semaphore>,
    opened: Mutex<VecDeque<(Instant, Arc<Session>)>>,
    presences: Mutex<HashMap<SessionId, (Instant, Presence)>>,
}

impl App {
    pub(crate) fn new(recorder: Recorder, settings: Settings, is_local: bool) -> Self {
        let (workers, (opened, presences)) =
            (Semaphore::new(WORKERS_MAX).into(), Default::default());
        Self { recorder, settings, hub: Hub::new(), is_local, workers, opened, presences }
    }

    /// The work between requests. It never ends.
    pub(crate) async fn keep_up(&self, changes: Box<dyn Changes>) {
        let expire = async {
            loop {
                tokio::time::sleep(OPENED_FOR).await;
                locked(&self.opened).retain(|(since, _)| since.elapsed() < OPENED_FOR);
                locked(&self.presences).retain(|_, (since, _)| since.elapsed() < PRESENT_FOR);
            }
        };
        tokio::join!(self.hub.relay(changes), expire);
    }

    /// Runs a question on a thread of its own, as decoding would hold up the streams.
    pub(crate) async fn work<T: Send + 'static>(
        self: Arc<Self>,
        work: impl AsyncFnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (seat, runtime) = (self.workers.clone().acquire_owned().await, Handle::current());
        let job = tokio::task::spawn_blocking(move || {
            let _seat = seat;
            runtime.block_on(work(&self))
        });
        job.await.map_err(|cause| Code::Failed.with(cause))?
    }

    /// The latest state of a session. Paging through one costs a single opening.
    pub(crate) async fn session(&self, query: &str) -> Result<Arc<Session>> {
        let is_it = |(since, session): &&(Instant, Arc<Session>)| {
            session.summary().id.as_str() == query && since.elapsed() < OPENED_FOR
        };
        let known = locked(&self.opened).iter().find(is_it).map(|(_, session)| session.clone());
        match known {
            Some(session) if session.is_current().await? => Ok(session),
            _ => self.reopen(query).await,
        }
    }

    pub(crate) async fn reopen(&self, query: &str) -> Result<Arc<Session>> {
        let session = Arc::new(self.recorder.session(query).await?);
        let mut opened = locked(&self.opened);
        opened.retain(|(_, other)| other.summary().id != session.summary().id);
        opened.push_front((Instant::now(), session.clone()));
        opened.truncate(OPENED_MAX);
        Ok(session)
    }

    /// Shows the session as running, from now for [`PRESENT_FOR`]. It says whether that is new.
    pub(crate) async fn attend(&self, session: &SessionId) -> Result<bool> {
        if self.renew(session) || locked(&self.presences).len() >= PRESENCES_MAX {
            return Ok(false);
        }
        let Some(presence) = self.recorder.attend(session).await? else { return Ok(false) };
        locked(&self.presences).insert(session.clone(), (Instant::now(), presence));
        Ok(true)
    }

    pub(crate) fn renew(&self, session: &SessionId) -> bool {
        locked(&self.presences).get_mut(session).map(|(since, _)| *since = Instant::now()).is_some()
    }

    pub(crate) fn leave(&self, session: &SessionId) {
        locked(&self.presences).remove(session);
    }
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
