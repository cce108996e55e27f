//! The server's state: the recorder, the worker threads, and the sessions that it keeps open.

use std::collections::{HashMap, VecDeque};
use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot, watch};
use turnseal::store::Changes;
use turnseal::{Presence, Recorder, Session, SessionId, View};

use crate::caller::Caller;
use crate::failure::{Code, Failure, Result};
use crate::health::Health;
use crate::hub::{Hub, locked};
use crate::metrics::Metrics;
use crate::parsers::Parsers;
use crate::settings::Settings;
use crate::unsent::Unsent;

/// How many reads run at once, which bounds memory. Further ones wait.
const WORKERS_MAX: usize = 8;
/// Exports last as long as their clients take, so they queue apart from other reads.
const EXPORTS_MAX: usize = 16;
/// It leaves requests a fifth of the connections.
const STREAMS_MAX: usize = 512;
const DELIVERIES_MAX: usize = 32;
const OPENED_MAX: usize = 8;
/// How long an opened session is reused. It can change without its log, as when its writer dies.
const OPENED_FOR: Duration = Duration::from_secs(10);
/// How many sessions appends can keep showing as running. Each holds a file lock.
pub(crate) const PRESENCES_MAX: usize = 128;
/// How long an open turn shows as running after its last append.
pub(crate) const PRESENT_FOR: Duration = Duration::from_secs(600);
/// How far the SQL views may lag, besides the time that refreshing them takes.
const REFRESH_PAUSE: Duration = Duration::from_secs(1);
/// How long a stream may outlive its token.
const RECHECK_PAUSE: Duration = Duration::from_secs(5);

/// The server as one request sees it: with secrets masked, or not.
#[derive(Clone)]
pub(crate) struct App {
    pub(crate) recorder: Recorder,
    pub(crate) is_masked: bool,
    /// The request's `mask` parameter.
    pub(crate) mask_asked: Option<bool>,
    state: Arc<ServerState>,
}

impl Deref for App {
    type Target = ServerState;

    fn deref(&self) -> &ServerState {
        &self.state
    }
}

impl FromRequestParts<()> for App {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, (): &()) -> Result<Self> {
        parts.extensions.get().cloned().ok_or_else(|| Code::Failed.with("no guard saw the request"))
    }
}

/// The part of an [`App`] that is the same for all requests.
pub(crate) struct ServerState {
    pub(crate) settings: Settings,
    pub(crate) hub: Hub,
    /// Whether it is offered to this machine alone, and so may read that machine's files.
    pub(crate) is_local: bool,
    pub(crate) metrics: Metrics,
    /// The pushes that are being received, which bounds memory.
    pub(crate) deliveries: Semaphore,
    pub(crate) large_deliveries: Semaphore,
    pub(crate) exports: Arc<Semaphore>,
    pub(crate) streams: Arc<Semaphore>,
    pub(crate) unsent: Unsent,
    pub(crate) parsers: Parsers,
    pub(crate) health: Health,
    pub(crate) is_stopping: watch::Sender<bool>,
    workers: Arc<Semaphore>,
    opened: Mutex<VecDeque<Opened>>,
    presences: Mutex<HashMap<SessionId, (Instant, Presence)>>,
}

struct Opened {
    at: Instant,
    generation: Option<u32>,
    /// If it is masked, the hub's count of news when it was opened. A secret that is found later in
    /// any other session must be masked in this one too.
    masked_after: Option<u64>,
    session: Arc<Session>,
}

impl Opened {
    fn is(&self, id: &str, generation: Option<u32>, is_masked: bool) -> bool {
        self.session.summary().id.as_str() == id
            && self.generation == generation
            && self.masked_after.is_some() == is_masked
    }
}

impl App {
    pub(crate) fn new(recorder: Recorder, settings: Settings, is_local: bool) -> Self {
        let (workers, (opened, presences)) =
            (Semaphore::new(WORKERS_MAX).into(), Default::default());
        let state = ServerState {
            settings,
            hub: Hub::new(),
            is_local,
            metrics: Metrics::new(),
            deliveries: Semaphore::new(DELIVERIES_MAX),
            large_deliveries: Semaphore::new(1),
            exports: Semaphore::new(EXPORTS_MAX).into(),
            streams: Semaphore::new(STREAMS_MAX).into(),
            unsent: Unsent::new(),
            parsers: Parsers::default(),
            health: Health::default(),
            is_stopping: watch::Sender::new(false),
            workers,
            opened,
            presences,
        };
        let recorder = recorder.exact().with_prefixes(false);
        Self { recorder, is_masked: false, mask_asked: None, state: Arc::new(state) }
    }

    /// The server as a request that reads sees it, given its `mask` parameter.
    pub(crate) fn reading(&self, mask: Option<bool>) -> Self {
        let (is_masked, mut recorder) =
            (mask.unwrap_or(self.settings.masks), self.recorder.exact());
        if is_masked {
            recorder = recorder.with_masking(self.settings.secrets.clone());
        }
        Self { recorder, is_masked, mask_asked: mask, state: self.state.clone() }
    }

    pub(crate) fn unimported_files(&self) -> u64 {
        self.settings.sources.as_ref().map_or(0, turnseal::ingest::Sources::unimported_files)
    }

    fn masked_after(&self) -> Option<u64> {
        self.is_masked.then(|| self.hub.news_count())
    }

    /// Relays changes, expires caches and refreshes the SQL views. It never ends.
    pub(crate) async fn keep_up(self, changes: Box<dyn Changes>) {
        let expire = async {
            loop {
                tokio::time::sleep(OPENED_FOR).await;
                locked(&self.opened).retain(|opened| opened.at.elapsed() < OPENED_FOR);
                locked(&self.presences).retain(|_, (since, _)| since.elapsed() < PRESENT_FOR);
            }
        };
        tokio::join!(self.hub.relay(changes), expire, self.refresh_views());
    }

    async fn refresh_views(&self) {
        let mut has_failed = false;
        while self.recorder.team().has_views() {
            let recorder = self.recorder.clone();
            let refreshed = self.work(async move { recorder.team().refresh_views().await }).await;
            match refreshed.and_then(|refreshed| Ok(refreshed?)) {
                Ok(sessions) => {
                    self.metrics.refreshed.inc_by(sessions);
                    has_failed = false;
                }
                Err(failure) => {
                    self.metrics.refresh_failures.inc();
                    if !std::mem::replace(&mut has_failed, true) {
                        tracing::error!(error = failure.message, "cannot refresh the views");
                    }
                }
            }
            tokio::time::sleep(REFRESH_PAUSE).await;
        }
    }

    pub(crate) async fn stopping(&self) {
        let _ = self.is_stopping.subscribe().wait_for(|is_stopping| *is_stopping).await;
    }

    /// Waits until the server stops, or the caller's token is revoked.
    pub(crate) async fn end_of_streams(self, caller: Caller) {
        let revoked = async {
            let Some(secret) = &caller.secret else { return std::future::pending().await };
            while !matches!(self.recorder.team().authenticate(secret).await, Ok(None)) {
                tokio::time::sleep(RECHECK_PAUSE).await;
            }
        };
        tokio::select! {
            () = self.stopping() => {}
            () = revoked => {}
        }
    }

    /// Runs `work` on a thread of its own, as decoding would hold up the streams. The work is
    /// cancelled if this future is dropped.
    pub(crate) async fn work<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<T> {
        Self::work_among(&self.workers, work).await
    }

    /// Like [`App::work`], with one of `seats`.
    pub(crate) async fn work_among<T: Send + 'static>(
        seats: &Arc<Semaphore>,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<T> {
        let (seat, runtime) = (seats.clone().acquire_owned().await, Handle::current());
        let (mut sender, answer) = oneshot::channel();
        tokio::task::spawn_blocking(move || {
            let _seat = seat;
            runtime.block_on(async {
                tokio::select! {
                    answer = work => drop(sender.send(answer)),
                    () = sender.closed() => {}
                }
            });
        });
        answer.await.map_err(|_| Code::Failed.with("a worker thread failed"))
    }

    /// Opens a session, or one version of it. A recent opening is reused, so paging opens it once.
    pub(crate) async fn session(
        &self,
        query: &str,
        generation: Option<u32>,
    ) -> Result<Arc<Session>> {
        let is_it = |opened: &&Opened| {
            opened.is(query, generation, self.is_masked)
                && opened.masked_after == self.masked_after()
                && opened.at.elapsed() < OPENED_FOR
        };
        let known = locked(&self.opened).iter().find(is_it).map(|opened| opened.session.clone());
        match known {
            Some(session) if session.is_current().await? => Ok(session),
            _ => self.reopen(query, generation).await,
        }
    }

    pub(crate) async fn reopen(
        &self,
        query: &str,
        generation: Option<u32>,
    ) -> Result<Arc<Session>> {
        let mut view = View::default();
        view.generation = generation;
        let masked_after = self.masked_after();
        let session = Arc::new(self.recorder.session_in(query, view).await?);
        let mut opened = locked(&self.opened);
        opened.retain(|other| !other.is(session.summary().id.as_str(), generation, self.is_masked));
        opened.push_front(Opened {
            at: Instant::now(),
            generation,
            masked_after,
            session: session.clone(),
        });
        opened.truncate(OPENED_MAX);
        Ok(session)
    }

    pub(crate) fn close_sessions(&self) {
        locked(&self.opened).clear();
    }

    /// Shows the session as running for [`PRESENT_FOR`]. Returns true if it was not running before.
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

/// Whether a batch may settle a request of a turn that it has not begun. Its sender shows as running
/// only afterwards, or it would bring a dead turn back to life for that reply.
pub(crate) fn may_reply(events: &[turnseal::Event]) -> bool {
    use turnseal::Event::{Item, ItemUpdated, TurnStarted};
    let mut earlier = events.iter().take_while(|event| !matches!(event, TurnStarted { .. }));
    earlier.any(|event| {
        matches!(event, ItemUpdated { .. })
            || matches!(event, Item { item, .. } if item.is_request())
    })
}
