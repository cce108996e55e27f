//! Storing the start of a turn. It runs as a task, so that a caller who gives up cannot lose a prompt.

use std::sync::Arc;

use turnseal_core::{Event, Outcome};
use turnseal_projections::{Lifecycle, RouteChange, TurnStatus};

use super::pipe::Pipe;
use super::snapshots::WorkingTree;
use crate::Result;

/// A turn that has begun.
#[derive(Clone)]
pub(super) struct Begun {
    pub(super) id: String,
    pub(super) prompt: String,
    pub(super) route_change: Option<RouteChange>,
    /// The requests whose replies an earlier host has been given, and may have acted on.
    pub(super) given: Vec<String>,
}

/// A turn from the queue that the host has not seen. If it is dropped, it waits for another host.
pub(super) struct Unclaimed {
    pipe: Arc<Pipe>,
    turn: Option<Begun>,
}

impl Begun {
    pub(super) fn latest(session: &Lifecycle) -> Option<Self> {
        let (id, prompt) =
            (session.latest()?.id.clone(), session.prompt().unwrap_or("").to_owned());
        Some(Self { id, prompt, route_change: None, given: Vec::new() })
    }

    pub(super) fn has_given(&self, request: &str) -> bool {
        self.given
            .iter()
            .any(|given| given == request || *given == format!("{}:{request}", self.id))
    }
}

impl Unclaimed {
    pub(super) fn claim(mut self) -> Option<Begun> {
        self.turn.take()
    }
}

impl Drop for Unclaimed {
    fn drop(&mut self) {
        if let Some(turn) =
            self.turn.take().filter(|_| tokio::runtime::Handle::try_current().is_ok())
        {
            // After a failure the turn reads as interrupted, as after a crash.
            let _ = self.pipe.push([Event::TurnWaiting { turn: Some(turn.id), request: None }]);
        }
    }
}

/// The events that end a turn that was left open. One that no host has seen is queued again.
pub(super) fn interruption(session: &Lifecycle) -> Vec<Event> {
    let Some(turn) = session.active().map(|head| head.id.clone()) else { return Vec::new() };
    let ended = |status| Event::TurnEnded { turn: Some(turn), status, failure: None };
    match waits_for_host(session) {
        true => vec![
            ended(Outcome::Cancelled),
            Event::TurnQueued { turn: None, prompt: session.prompt().map(str::to_owned) },
        ],
        false => vec![ended(Outcome::Interrupted)],
    }
}

pub(super) fn is_waiting(session: &Lifecycle) -> bool {
    session.active().is_some_and(|head| head.status == TurnStatus::Waiting)
}

fn waits_for_host(session: &Lifecycle) -> bool {
    session.waits() == [None]
}

/// The event that begins the next turn, if one is due. Steering that came too late is first.
pub(super) fn next_start(session: &Lifecycle) -> Option<Event> {
    if waits_for_host(session) {
        return Some(Event::TurnResumed {
            turn: Some(session.latest()?.id.clone()),
            request: None,
        });
    }
    let steering = session.steering().map(|(id, text)| (id, Some(text.to_owned())));
    let (id, prompt) = steering.chain(session.queued().map(|(id, _)| (id, None))).next()?;
    Some(Event::TurnStarted { turn: Some(id.to_owned()), prompt })
}

pub(super) async fn begin_next(pipe: Arc<Pipe>, tree: Option<WorkingTree>) -> Result<Unclaimed> {
    let turn = begin(&pipe, tree, next_start).await?;
    Ok(Unclaimed { pipe, turn })
}

/// Begins the turn that `start` gives. The held route is applied in the same append, so that a crash
/// cannot lose it.
pub(super) async fn begin(
    pipe: &Arc<Pipe>,
    tree: Option<WorkingTree>,
    start: impl Fn(&Lifecycle) -> Option<Event>,
) -> Result<Option<Begun>> {
    let mut snapshot = None;
    if let Some(tree) = tree {
        if pipe.read(&start).await?.is_none() {
            return Ok(None);
        }
        snapshot = Some(Event::Snapshot(tree.snapshot().await?));
    }
    let mut change = None;
    let decide = |session: &Lifecycle| {
        let start = start(session);
        change = start.as_ref().map(|_| session.route_change());
        let before = match start {
            None => return Vec::new(),
            Some(Event::TurnStarted { .. }) => interruption(session),
            Some(_) => Vec::new(),
        };
        let route = change.clone().flatten().map(|change| Event::Route(change.route));
        before.into_iter().chain(route).chain(start).chain(snapshot.clone()).collect()
    };
    let latest = pipe.commit(decide, Begun::latest).await?;
    Ok(change.zip(latest).map(|(route_change, turn)| Begun { route_change, ..turn }))
}
