//! The state that a host needs to continue a session. It keeps only the latest and the queued
//! turns.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use turnseal_core::{Entry, Event, Item, Route, Tokens};

use crate::router::Router;
use crate::{EnvironmentState, Projection, Turn, TurnBody, TurnHead, TurnStatus, digest};

/// A session's generation, route, queue, latest turn and environment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lifecycle {
    generation: u64,
    closed: bool,
    route: Route,
    held_route: Option<Route>,
    runners: BTreeMap<String, Value>,
    environment: EnvironmentState,
    router: Router,
    queue: Vec<(TurnHead, TurnBody)>,
    latest: Option<(TurnHead, TurnBody)>,
    /// The number of items in the turns before the latest.
    boundary: u64,
    /// The last usage report, and how many items of the session preceded it.
    reading: Option<(u64, Tokens)>,
    /// The messages that no turn has taken, each with the id that it gets there.
    steering: Vec<(String, String)>,
    /// For each request's id, alone and within its turn, a digest of the one request that it has
    /// named, or `None` once it has named another.
    requests: HashMap<u64, Option<u64>>,
}

/// How a held route differs from the session's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct RouteChange {
    /// The route from now on. What the held one leaves out or empty stays as it was.
    pub route: Route,
    /// Whether the provider changes.
    pub provider_changed: bool,
    /// Whether the model does.
    pub model_changed: bool,
}

/// How a session's items divide around its latest turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ResumePoint {
    /// The items before that turn.
    pub committed_items: u64,
    /// The items in it.
    pub turn_items: u64,
    /// The last usage reported within it, and how many of its items preceded the report.
    pub reading: Option<(u64, Tokens)>,
}

impl ResumePoint {
    /// Divides `items` at `boundary`, or returns `None` if that lies beyond them. `reading` is a
    /// usage report and the number of items before it; it counts only if it lies within the turn.
    pub fn new(items: u64, boundary: u64, reading: Option<(u64, Tokens)>) -> Option<Self> {
        let within = reading.filter(|(anchor, _)| (boundary..=items).contains(anchor));
        let reading = within.map(|(anchor, tokens)| (anchor - boundary, tokens));
        Some(Self { committed_items: boundary, turn_items: items.checked_sub(boundary)?, reading })
    }
}

impl Lifecycle {
    /// Rises each time the session is closed.
    pub fn generation(&self) -> u64 {
        self.generation
    }

    /// Whether the session is closed.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// Where its requests go.
    pub fn route(&self) -> &Route {
        &self.route
    }

    /// The route that waits for the next turn.
    pub fn held_route(&self) -> Option<&Route> {
        self.held_route.as_ref()
    }

    /// What applying the held route would change.
    pub fn route_change(&self) -> Option<RouteChange> {
        let (held, old) = (self.held_route.as_ref()?, &self.route);
        let pick = |new: &Option<String>, old: &Option<String>| {
            new.clone().filter(|new| !new.is_empty()).or(old.clone())
        };
        let route = Route {
            provider: pick(&held.provider, &old.provider),
            model: pick(&held.model, &old.model),
            effort: pick(&held.effort, &old.effort),
        };
        Some(RouteChange {
            provider_changed: route.provider != old.provider,
            model_changed: route.model != old.model,
            route,
        })
    }

    /// What a runner last stored.
    pub fn runner_state(&self, runner: &str) -> Option<&Value> {
        self.runners.get(runner)
    }

    /// What each runner last stored.
    pub fn runner_states(&self) -> &BTreeMap<String, Value> {
        &self.runners
    }

    /// The messages that no turn has taken, oldest first: each one's id and text.
    pub fn steering(&self) -> impl Iterator<Item = (&str, &str)> {
        self.steering.iter().map(|(id, text)| (id.as_str(), text.as_str()))
    }

    /// Its environment.
    pub fn environment(&self) -> &EnvironmentState {
        &self.environment
    }

    /// The turns that wait, oldest first: each one's id and prompt.
    pub fn queued(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        self.queue.iter().map(|(head, body)| (head.id.as_str(), body.prompt()))
    }

    /// The turn that started last.
    pub fn latest(&self) -> Option<&TurnHead> {
        self.latest.as_ref().map(|(head, _)| head)
    }

    /// That turn, unless it has ended or the session is closed.
    pub fn active(&self) -> Option<&TurnHead> {
        self.latest().filter(|head| !head.status.has_ended() && !self.closed)
    }

    /// That turn's prompt.
    pub fn prompt(&self) -> Option<&str> {
        self.latest.as_ref()?.1.prompt()
    }

    /// An item of that turn.
    pub fn item(&self, id: &str) -> Option<&Item> {
        self.latest.as_ref()?.1.item(id)
    }

    /// The request of that turn which `name` stands for: `TURN:ID`, or `ID` alone. A name that has
    /// stood for two requests stands for none, so that a late reply cannot reach the second.
    pub fn request(&self, name: &str) -> Option<&Item> {
        let turn = &self.latest()?.id;
        let within = name.strip_prefix(turn.as_str()).and_then(|rest| rest.strip_prefix(':'));
        let (scope, id) = within.map_or(("", name), |id| (turn, id));
        self.requests.get(&digest(scope, id))?.as_ref()?;
        self.item(id).filter(|item| item.is_request())
    }

    /// What that turn waits for, if it can do so without a host: requests, or with `None` a host.
    pub fn waits(&self) -> &[Option<String>] {
        self.active()
            .filter(|head| head.status == TurnStatus::Waiting)
            .map_or(&[], |head| &head.waits)
    }

    /// That turn with its items. If its writer `is_gone`, a running one is given as interrupted.
    pub fn turn(&self, is_gone: bool) -> Option<Turn> {
        let (mut head, body) = self.latest.clone()?;
        if is_gone {
            head.interrupt();
        }
        Some(body.into_turn(&head))
    }

    /// That turn, if it was interrupted and not undone: the context to resume with.
    pub fn interrupted(&self) -> Option<(Turn, ResumePoint)> {
        let (head, body) = self
            .latest
            .as_ref()
            .filter(|(head, _)| head.status == TurnStatus::Interrupted && !head.undone)?;
        Some((
            body.clone().into_turn(head),
            ResumePoint::new(self.items(), self.boundary, self.reading)?,
        ))
    }

    fn items(&self) -> u64 {
        self.boundary + self.latest.as_ref().map_or(0, |(_, body)| body.item_count() as u64)
    }

    fn note_request(&mut self, turn: Option<&str>, request: &Item) {
        let turn = turn.or(self.router.current()).unwrap_or("");
        let asked = digest(turn, &serde_json::json!([request.text, request.input]).to_string());
        for scope in ["", turn] {
            self.requests
                .entry(digest(scope, &request.id))
                .or_insert(Some(asked))
                .take_if(|known| *known != asked);
        }
    }

    fn turn_event(&mut self, entry: &Entry) {
        let Some(id) = self.router.route(entry) else { return };
        if let Some((head, body)) = self.latest.as_mut().filter(|(head, _)| head.id == id) {
            head.apply(entry);
            return body.apply(entry);
        }
        let (id, position) = (id.to_owned(), self.queue.iter().position(|(head, _)| head.id == id));
        let is_new = matches!(entry.event, Event::TurnQueued { .. } | Event::TurnStarted { .. });
        // Any other unknown turn is an older one, unless the session has had none.
        let (mut head, mut body) = match position {
            Some(position) => self.queue.remove(position),
            None if is_new || (self.latest.is_none() && self.router.current() == Some(&id)) => {
                (TurnHead::new(id, entry), TurnBody::default())
            }
            None => return,
        };
        head.apply(entry);
        body.apply(entry);
        if head.started.is_some() {
            (self.boundary, self.reading) = (self.items(), None);
            self.latest = Some((head, body));
        } else if !head.status.has_ended() {
            self.queue.insert(position.unwrap_or(self.queue.len()), (head, body));
        }
    }
}

impl Projection for Lifecycle {
    fn apply(&mut self, entry: &Entry) {
        self.turn_event(entry);
        self.environment.apply(entry);
        match &entry.event {
            Event::Usage { tokens, .. } => self.reading = Some((self.items(), *tokens)),
            Event::Steering { text } => {
                self.steering.push((format!("steering-{}", entry.address.seq), text.clone()))
            }
            Event::Item { turn, item } if item.is_request() => {
                self.note_request(turn.as_deref(), item)
            }
            Event::Item { item: Item { id, .. }, .. }
            | Event::TurnStarted { turn: Some(id), .. } => {
                self.steering.retain(|(own, _)| own != id)
            }
            Event::Route(route) => (self.route, self.held_route) = (route.clone(), None),
            Event::RouteHeld { route } if !self.closed => self.held_route.clone_from(route),
            Event::RunnerState { runner, state } => {
                drop(self.runners.insert(runner.clone(), state.clone()))
            }
            Event::SessionClosed { generation } if !self.closed => {
                (self.closed, self.generation) =
                    (true, self.generation.saturating_add(1).max(*generation));
                self.queue.clear();
                self.steering.clear();
                self.latest.iter_mut().for_each(|(head, _)| head.cancel(entry.at));
            }
            Event::SessionReopened => self.closed = false,
            Event::TurnsUndone { .. } => {
                self.latest.iter_mut().for_each(|(head, _)| head.undone = true)
            }
            _ => {}
        }
    }
}
