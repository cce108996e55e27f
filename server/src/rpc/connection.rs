//! One client's connection: what it holds, the order of its calls, and their waits.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::{OwnedMappedMutexGuard, OwnedMutexGuard, oneshot, watch};
use tokio::time::Instant;
use turnseal::{Outbox, Recorder};

use super::METHODS;
use super::error::{Error, Kind, Result};
use super::held::Held;
use super::presences::Presences;
use crate::hub::locked;
use crate::parsers::Parsers;

const CANCEL: &str = "$/cancelRequest";
/// The methods whose programs a cancellation kills.
const STOPPABLE: [&str; 2] = ["prepare", "tear_down"];
/// A connection of one call ends its waits after this, before the HTTP request would time out.
const ONE_CALL_WAIT: Duration = Duration::from_secs(100);

pub(crate) struct Connection {
    pub(super) recorder: Recorder,
    /// Whether its client may have programs run on this machine.
    pub(super) is_local: bool,
    pub(super) writers: Handles<Held>,
    pub(super) outboxes: Handles<Outbox>,
    pub(super) presences: Presences,
    pub(super) parsers: Parsers,
    /// For each writer, outbox and session, the end of the last call that is to precede the next.
    lanes: Mutex<HashMap<String, oneshot::Receiver<()>>>,
    /// The calls that wait, by id. Dropping a sender ends the wait.
    waits: Mutex<HashMap<String, watch::Sender<()>>>,
    is_closed: watch::Sender<bool>,
}

/// What a handler is given besides its parameters.
pub(super) struct Call {
    pub(super) connection: Arc<Connection>,
    /// When its wait ends, and what ends that early.
    wait: Option<(Instant, watch::Receiver<()>)>,
}

/// Things that a connection holds, by number.
pub(super) struct Handles<T> {
    name: &'static str,
    last: AtomicU64,
    held: Mutex<HashMap<u64, Arc<tokio::sync::Mutex<Option<T>>>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request<'a> {
    #[serde(rename = "jsonrpc")]
    _version: Version,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: String,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

#[derive(Deserialize, Serialize)]
enum Version {
    #[serde(rename = "2.0")]
    Two,
}

/// The parameters that decide when a call runs.
#[derive(Default, Deserialize)]
struct Routing<'a> {
    writer: Option<u64>,
    outbox: Option<u64>,
    session: Option<String>,
    #[serde(default)]
    wait_ms: u64,
    /// The call that a cancellation names.
    #[serde(borrow)]
    id: Option<&'a RawValue>,
}

#[derive(Serialize)]
struct Response<'a> {
    jsonrpc: Version,
    id: Option<&'a RawValue>,
    #[serde(flatten)]
    outcome: Outcome,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Result(Box<RawValue>),
    Error(Error),
}

pub(super) fn response(id: Option<&RawValue>, result: Result<Box<RawValue>>) -> String {
    let outcome = result.map_or_else(Outcome::Error, Outcome::Result);
    serde_json::to_string(&Response { jsonrpc: Version::Two, id, outcome }).unwrap_or_default()
}

impl Connection {
    pub(crate) fn new(recorder: &Recorder, is_local: bool) -> Arc<Self> {
        let (presences, parsers, lanes, waits, is_closed) = Default::default();
        let (writers, outboxes) = (Handles::new("writer"), Handles::new("outbox"));
        let recorder = recorder.exact().with_prefixes(false);
        Arc::new(Self {
            recorder,
            is_local,
            writers,
            outboxes,
            presences,
            parsers,
            lanes,
            waits,
            is_closed,
        })
    }

    /// Takes a call or a batch, and returns the work that gives its answer, if it has one. Its
    /// place among the other calls is settled before this returns.
    pub(crate) fn answer(
        self: &Arc<Self>,
        message: &[u8],
    ) -> impl Future<Output = Option<String>> + Send + use<> {
        let batch = serde_json::from_slice::<Vec<&RawValue>>(message)
            .ok()
            .filter(|calls| !calls.is_empty());
        let is_batch = batch.is_some();
        let calls = batch.map_or_else(
            || vec![message],
            |calls| calls.iter().map(|call| call.get().as_bytes()).collect(),
        );
        let calls = Vec::from_iter(calls.into_iter().map(|call| self.call(call)));
        async move {
            let mut answers = Vec::new();
            for call in calls {
                answers.extend(call.await);
            }
            if is_batch && !answers.is_empty() {
                Some(format!("[{}]", answers.join(",")))
            } else {
                answers.pop()
            }
        }
    }

    /// Answers the connection's only message, and ends it. If the future is dropped, waits are given
    /// up and the rest is finished.
    pub(crate) async fn answer_once(self: Arc<Self>, message: &[u8]) -> Option<String> {
        let (answer, (_alive, gone)) = (self.answer(message), oneshot::channel::<()>());
        let connection = self.clone();
        tokio::spawn(async move {
            let _ = tokio::time::timeout(ONE_CALL_WAIT, gone).await;
            connection.close();
        });
        let work = async move {
            let answer = answer.await;
            self.release().await;
            answer
        };
        tokio::spawn(work).await.ok()?
    }

    fn call(
        self: &Arc<Self>,
        message: &[u8],
    ) -> impl Future<Output = Option<String>> + Send + use<> {
        let started =
            serde_json::from_slice(message).map(|Request { id, method, params, .. }| {
                let params = params.map_or("{}", RawValue::get);
                let routing: Routing = serde_json::from_str(params).unwrap_or_default();
                if method == CANCEL {
                    routing
                        .id
                        .into_iter()
                        .for_each(|id| drop(locked(&self.waits).remove(id.get())));
                    return None;
                }
                let wait =
                    id.filter(|_| routing.wait_ms > 0 || STOPPABLE.contains(&&*method)).map(|id| {
                        let given_up =
                            locked(&self.waits).entry(id.get().to_owned()).or_default().subscribe();
                        (
                            Instant::now()
                                + Duration::from_millis(routing.wait_ms.min(u32::MAX.into())),
                            given_up,
                        )
                    });
                let (waits, call) = (
                    wait.is_some() && routing.wait_ms > 0,
                    Call { connection: self.clone(), wait },
                );
                Some((
                    id.map(ToOwned::to_owned),
                    waits,
                    self.line_up(&routing),
                    METHODS.start(&method, call, params),
                ))
            });
        let connection = self.clone();
        async move {
            let (id, waits, (before, mut turn), work) = match started {
                Ok(started) => started?,
                Err(cause) => return Some(response(None, Err(Error::no_call(&cause)))),
            };
            if let Some(before) = before {
                let _ = before.await;
            }
            turn.take_if(|_| waits);
            let result = async { work?.await }.await;
            let id = id?;
            locked(&connection.waits).remove(id.get());
            Some(response(Some(&id), result))
        }
    }

    /// The end of the call before this one, and what is to be dropped at the end of this one.
    fn line_up(
        &self,
        routing: &Routing,
    ) -> (Option<oneshot::Receiver<()>>, Option<oneshot::Sender<()>>) {
        let lane = match routing {
            Routing { writer: Some(number), .. } => format!("writer/{number}"),
            Routing { outbox: Some(number), .. } => format!("outbox/{number}"),
            Routing { session: Some(id), .. } => id.clone(),
            _ => "/".to_owned(),
        };
        let ((turn, end), mut lanes) = (oneshot::channel(), locked(&self.lanes));
        if lanes.len() == lanes.capacity() {
            lanes.retain(|_, end| end.try_recv() == Err(oneshot::error::TryRecvError::Empty));
        }
        (lanes.insert(lane, end), Some(turn))
    }

    /// Ends every wait, now and later.
    pub(super) fn close(&self) {
        self.is_closed.send_replace(true);
    }

    /// Frees the locks, once their events are durable. Nobody is left to hear of a failure.
    pub(super) async fn release(&self) {
        let numbers = Vec::from_iter(locked(&self.writers.held).keys().copied());
        for number in numbers {
            if let Ok(held) = self.writers.take(number).await {
                let _ = held.writer.unlock().await;
            }
        }
    }
}

impl Call {
    pub(super) fn recorder(&self) -> &Recorder {
        &self.connection.recorder
    }

    /// Gives `work` the call's time to wait, unless the client gives up first.
    pub(super) async fn wait<T>(
        &self,
        work: impl Future<Output = turnseal::Result<T>>,
    ) -> Result<Option<T>> {
        let Some((end, _)) = self.wait else { return Ok(None) };
        tokio::select! {
            done = tokio::time::timeout_at(end, work) => Ok(done.ok().transpose()?),
            () = self.given_up() => Ok(None),
        }
    }

    /// Completes once the client has cancelled the call, or gone.
    pub(super) async fn given_up(&self) {
        let mut is_closed = self.connection.is_closed.subscribe();
        let cancelled = async {
            match self.wait.clone() {
                Some((_, mut given_up)) => drop(given_up.changed().await),
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            () = cancelled => {}
            _ = is_closed.wait_for(|is_closed| *is_closed) => {}
        }
    }
}

impl<T> Handles<T> {
    fn new(name: &'static str) -> Self {
        Self { name, last: AtomicU64::new(0), held: Mutex::default() }
    }

    pub(super) fn add(&self, held: T) -> u64 {
        let number = self.last.fetch_add(1, Ordering::Relaxed) + 1;
        locked(&self.held).insert(number, Arc::new(Some(held).into()));
        number
    }

    pub(super) async fn get(&self, number: u64) -> Result<OwnedMappedMutexGuard<Option<T>, T>> {
        let held = locked(&self.held).get(&number).cloned().ok_or_else(|| self.unknown(number))?;
        OwnedMutexGuard::try_map(held.lock_owned().await, Option::as_mut)
            .map_err(|_| self.unknown(number))
    }

    pub(super) async fn take(&self, number: u64) -> Result<T> {
        let held = locked(&self.held).remove(&number).ok_or_else(|| self.unknown(number))?;
        held.lock().await.take().ok_or_else(|| self.unknown(number))
    }

    fn unknown(&self, number: u64) -> Error {
        Kind::Invalid.with(format_args!("this connection has no {} {number}", self.name))
    }
}
