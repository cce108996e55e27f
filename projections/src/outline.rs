//! The turns of a session without their content: status, times, and where their events lie.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use turnseal_core::{Address, Detail, Entry, Event, Failure, Outcome, Timestamp};

use crate::Projection;
use crate::router::Router;

/// How far a turn got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TurnStatus {
    /// It has not started.
    Queued,
    /// It has started and not ended.
    Running,
    /// It has been asked to stop.
    Cancelling,
    /// It ran to its end.
    Completed,
    /// An error stopped it.
    Failed,
    /// Someone stopped it.
    Cancelled,
    /// Its record stops before the model had answered.
    Interrupted,
    /// It waits for a decision, an answer or a host, and needs no running host meanwhile.
    Waiting,
}

impl TurnStatus {
    /// Whether the turn has started, and needs a running host.
    pub fn is_running(self) -> bool {
        matches!(self, Self::Running | Self::Cancelling)
    }

    /// Whether the turn is over.
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running | Self::Cancelling | Self::Waiting)
    }
}

impl From<Outcome> for TurnStatus {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Completed => Self::Completed,
            Outcome::Failed => Self::Failed,
            Outcome::Cancelled => Self::Cancelled,
            Outcome::Interrupted => Self::Interrupted,
        }
    }
}

/// One turn of an [`Outline`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TurnHead {
    /// Unique within the session.
    pub id: String,
    /// How far it got.
    pub status: TurnStatus,
    /// Whether a rewind took it out of the conversation.
    pub undone: bool,
    /// Why it failed.
    pub failure: Option<Failure>,
    /// Its first event.
    pub first: Address,
    /// The event that started it, and that event's time.
    pub started: Option<(Address, Timestamp)>,
    /// When it ended.
    pub ended_at: Option<Timestamp>,
    /// The stretches of the track that hold its events, and no others.
    pub runs: Vec<RangeInclusive<Address>>,
    last_at: Timestamp,
    awaits_reply: bool,
    has_output: bool,
    has_oddity: bool,
    /// The requests that it waits for.
    pub(crate) waits: Vec<Option<String>>,
}

impl TurnHead {
    /// Ends a running turn whose record has stopped, with the status that its last events suggest.
    pub fn settle(&mut self) {
        let status = match self.status {
            TurnStatus::Cancelling => TurnStatus::Cancelled,
            TurnStatus::Running if self.awaits_reply => TurnStatus::Interrupted,
            TurnStatus::Running => TurnStatus::Completed,
            TurnStatus::Waiting => TurnStatus::Interrupted,
            _ => return,
        };
        (self.status, self.ended_at) = (status, Some(self.last_at));
    }

    /// Whether it has started and not ended.
    pub fn is_running(&self) -> bool {
        self.status.is_running()
    }

    /// Ends a running turn whose writer has gone.
    pub fn interrupt(&mut self) {
        if self.is_running() {
            self.status = TurnStatus::Interrupted;
        }
    }

    /// Ends a turn that has not ended, because its session is closed.
    pub(crate) fn cancel(&mut self, at: Timestamp) {
        if !self.status.has_ended() {
            (self.status, self.ended_at) = (TurnStatus::Cancelled, Some(at));
        }
    }

    /// Whether it failed or was interrupted, holds an error or something unknown, or completed
    /// without a word or a call.
    pub fn is_troubled(&self) -> bool {
        let is_mute = self.status == TurnStatus::Completed && self.awaits_reply && !self.has_output;
        self.has_oddity
            || is_mute
            || matches!(self.status, TurnStatus::Failed | TurnStatus::Interrupted)
    }

    pub(crate) fn new(id: String, entry: &Entry) -> Self {
        Self {
            id,
            status: TurnStatus::Queued,
            undone: false,
            failure: None,
            first: entry.address,
            started: None,
            ended_at: None,
            runs: Vec::new(),
            last_at: entry.at,
            awaits_reply: false,
            has_output: false,
            has_oddity: false,
            waits: Vec::new(),
        }
    }

    fn wait(&mut self, request: &Option<String>, is_waiting: bool) {
        self.waits.retain(|other| other != request);
        self.waits.extend(is_waiting.then(|| request.clone()));
        if matches!(self.status, TurnStatus::Running | TurnStatus::Waiting) {
            self.status =
                if self.waits.is_empty() { TurnStatus::Running } else { TurnStatus::Waiting };
        }
    }

    pub(crate) fn apply(&mut self, entry: &Entry) {
        if let Event::Item { item, .. } = &entry.event {
            self.has_output |= item.is_tool_call();
            self.has_oddity |= matches!(item.detail, Detail::Error | Detail::Unknown);
        }
        if self.status.has_ended() {
            return;
        }
        self.last_at = entry.at;
        let awaits_reply = match &entry.event {
            Event::TurnEnded { status, failure, .. } => {
                (self.status, self.ended_at) = ((*status).into(), Some(entry.at));
                return self.failure.clone_from(failure);
            }
            Event::TurnCancelling { .. } => return self.status = TurnStatus::Cancelling,
            Event::TurnWaiting { request, .. } => return self.wait(request, true),
            Event::TurnResumed { request, .. } => return self.wait(request, false),
            Event::TurnQueued { prompt, .. } => return self.awaits_reply |= prompt.is_some(),
            Event::TurnStarted { prompt, .. } => prompt.is_some() || self.awaits_reply,
            Event::TextDelta { .. } => false,
            Event::ReasoningDelta { .. } => true,
            Event::Item { item, .. } => match item.detail {
                _ if item.sidechain => self.awaits_reply,
                Detail::AssistantMessage => false,
                Detail::UserMessage | Detail::AgentMessage | Detail::Reasoning => true,
                _ => item.is_tool_call() || self.awaits_reply,
            },
            _ => return,
        };
        self.awaits_reply = awaits_reply;
        self.started.get_or_insert((entry.address, entry.at));
        if self.status == TurnStatus::Queued {
            self.status = TurnStatus::Running;
        }
    }
}

/// The index from turns to events, with which a page can be read without the rest of the session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    router: Router,
    turns: Vec<TurnHead>,
    positions: HashMap<String, usize>,
    /// The turn of the event before, if it had one.
    previous: Option<usize>,
    /// How many turns there were when the session was last closed.
    closed: usize,
    /// Stretches of turns known to be undone, so that repeated rewinds do not revisit them.
    undone: Vec<std::ops::Range<usize>>,
    /// Whether a queued turn has started after one that came later.
    is_reordered: bool,
}

impl Outline {
    /// The turns, in order of their first events.
    pub fn heads(&self) -> &[TurnHead] {
        &self.turns
    }

    /// Applies an event, and returns the position of its turn.
    pub fn place(&mut self, entry: &Entry) -> Option<usize> {
        let was_current = match &entry.event {
            Event::TurnStarted { .. } => {
                self.router.current().and_then(|id| self.positions.get(id)).copied()
            }
            Event::TurnsUndone { from } => {
                self.undo_from(from);
                None
            }
            Event::SessionClosed { .. } => {
                self.turns.iter_mut().skip(self.closed).for_each(|turn| turn.cancel(entry.at));
                self.closed = self.turns.len();
                None
            }
            _ => None,
        };
        let previous = self.previous.take();
        let id = self.router.route(entry)?;
        let position = match self.positions.get(id) {
            Some(position) => *position,
            None if opens_turn(&entry.event) => {
                self.positions.insert(id.to_owned(), self.turns.len());
                self.turns.push(TurnHead::new(id.to_owned(), entry));
                self.turns.len() - 1
            }
            None => return None,
        };
        if let Some(other) = was_current.filter(|other| *other != position) {
            self.turns.get_mut(other)?.settle();
        }
        let (turn, later) = self.turns.get_mut(position..)?.split_first_mut()?;
        let had_started = turn.started.is_some();
        turn.apply(entry);
        if !had_started && turn.started.is_some() {
            self.is_reordered |= later.iter().any(|other| other.started.is_some());
            // A rewind does not take out a turn that was still queued.
            if std::mem::take(&mut turn.undone) {
                self.undone.clear();
            }
        }
        match turn.runs.last_mut().filter(|_| previous == Some(position)) {
            Some(run) => *run = *run.start()..=entry.address,
            None => turn.runs.push(entry.address..=entry.address),
        }
        self.previous = Some(position);
        self.previous
    }

    /// The id of a turn that `entry` refers to or opens, unless the outline has that turn.
    pub fn unknown_turn(&self, entry: &Entry) -> Option<String> {
        let mut router = self.router.clone();
        let id = match &entry.event {
            Event::TurnsUndone { from } => from.as_str(),
            _ => router.route(entry)?,
        };
        (!self.positions.contains_key(id)).then(|| id.to_owned())
    }

    /// Whether `entry` can change turns from before the one that it names.
    pub fn reaches_back(&self, entry: &Entry) -> bool {
        self.is_reordered && matches!(entry.event, Event::TurnsUndone { .. })
    }

    /// How many of its first turns can change only by an event that refers to them, or by a close.
    pub fn settled_turns(&self) -> usize {
        let current = self.router.current().and_then(|id| self.positions.get(id)).copied();
        current.into_iter().chain(self.previous).fold(self.turns.len(), usize::min)
    }

    /// Removes the first `count` of its [settled](Outline::settled_turns) turns. They must be put
    /// back before an event that could change them. It also drops what only spares it work, so that
    /// outlines of the same events are equal afterwards.
    pub fn take_first(&mut self, count: usize) -> Vec<TurnHead> {
        let count = count.min(self.settled_turns());
        self.positions.retain(|_, at| at.checked_sub(count).map(|moved| *at = moved).is_some());
        self.previous = self.previous.map(|at| at - count);
        (self.closed, self.undone) = (0, Vec::new());
        let kept = self.turns.split_off(count);
        std::mem::replace(&mut self.turns, kept)
    }

    /// Puts back the turns that were [taken](Outline::take_first) last.
    pub fn put_first(&mut self, heads: Vec<TurnHead>) {
        self.positions.values_mut().chain(&mut self.previous).for_each(|at| *at += heads.len());
        self.positions.extend(heads.iter().enumerate().map(|(at, head)| (head.id.clone(), at)));
        (self.closed, self.undone) = (0, Vec::new());
        self.turns.splice(0..0, heads);
    }

    fn undo_from(&mut self, id: &str) {
        let Some(mut first) = self.positions.get(id).copied() else { return };
        if let Some((start, _)) =
            self.turns.get(first).and_then(|turn| turn.started).filter(|_| self.is_reordered)
        {
            let later = self
                .turns
                .iter_mut()
                .filter(|turn| turn.started.is_some_and(|(own, _)| own >= start));
            return later.for_each(|turn| turn.undone = true);
        }
        let mut end = self.turns.len();
        while let Some(known) = self.undone.pop_if(|known| known.end >= first) {
            self.turns.iter_mut().take(end).skip(known.end).for_each(|turn| turn.undone = true);
            (first, end) = (first.min(known.start), known.start);
        }
        self.turns.iter_mut().take(end).skip(first).for_each(|turn| turn.undone = true);
        self.undone.push(first..self.turns.len());
    }
}

fn opens_turn(event: &Event) -> bool {
    !matches!(
        event,
        Event::TurnCancelling { .. }
            | Event::TurnWaiting { .. }
            | Event::TurnResumed { .. }
            | Event::ItemUpdated { .. }
            | Event::Usage { .. }
            | Event::Billing { .. }
            | Event::UsageTotal { .. }
    )
}

impl Projection for Outline {
    fn apply(&mut self, entry: &Entry) {
        self.place(entry);
    }
}
