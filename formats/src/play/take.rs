//! Reduces one turn's events to a *take*: a list of cues, in which each text and each call occurs
//! once.

use std::cmp::Ordering;
use std::collections::HashMap;

use turnseal_core::{
    Actor, Detail, Entry, Event, Failure, Item, ItemStatus, ItemUpdate, Outcome, Timestamp, Tokens,
};

use super::calls;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Voice {
    Reply,
    Thought,
}

/// A call is named by its position in [`Take::calls`], and a step by its own in [`Take::steps`].
#[derive(Debug, PartialEq)]
pub(super) enum Beat {
    Prompt(String),
    /// A response of the model begins.
    Step(usize),
    Text(Voice, String),
    TextEnd,
    Call(usize),
    Ask(usize),
    Result(usize),
    Compaction {
        is_manual: bool,
    },
    Warning(String),
}

#[derive(Debug)]
pub(super) struct Cue {
    pub(super) beat: Beat,
    pub(super) at: Timestamp,
    /// The recorded time since the cue before, less any wait for a user's decision.
    pub(super) wait_millis: i64,
    pub(super) place: Ordering,
}

/// One recorded turn, made ready to play.
#[derive(Debug, Default)]
pub struct Take {
    pub(super) cues: Vec<Cue>,
    /// Each call in its final state, since its arguments can be recorded after its start.
    pub(super) calls: Vec<Item>,
    /// The tokens of each response.
    pub(super) steps: Vec<Tokens>,
    pub(super) model: Option<String>,
    pub(super) outcome: Outcome,
    pub(super) failure: Option<Failure>,
    now: Timestamp,
    place: Option<Ordering>,
    /// Recorded times can run backwards, so waits count from the latest so far.
    latest: Option<Timestamp>,
    positions: HashMap<String, usize>,
    /// The text that has been cued of each item.
    said: HashMap<String, String>,
    /// For each voice, the unfinished item that its deltas belong to.
    unfinished: [Option<String>; 2],
    /// The text that is streaming.
    run: Option<(Voice, String)>,
    is_in_step: bool,
    /// The step of each response, and the tokens counted for it.
    responses: HashMap<String, (usize, Tokens)>,
}

impl Take {
    /// Takes in the turn's next event. `place` says whether it lies before the part of the session
    /// that is to be played, within it, or after it.
    pub fn push(&mut self, entry: Entry, place: Ordering) {
        (self.now, self.place) = (entry.at, Some(place));
        match entry.event {
            Event::TurnQueued { prompt: Some(text), .. } => self.prompt("prompt", text),
            Event::TurnStarted { prompt, .. } => {
                // Time in the queue is no part of the turn.
                self.latest = Some(entry.at);
                match (prompt, self.cues.first_mut()) {
                    (None, Some(queued)) => queued.place = place,
                    (prompt, _) => prompt.into_iter().for_each(|text| self.prompt("prompt", text)),
                }
            }
            // A turn can fail before it has said anything, and is played all the same.
            Event::TurnEnded { status: Outcome::Failed, .. } => self.cue(Beat::TextEnd),
            Event::TextDelta { text, .. } => self.delta(Voice::Reply, text),
            Event::ReasoningDelta { text, .. } => self.delta(Voice::Thought, text),
            Event::Item { item, .. } if !item.sidechain => self.item(item),
            Event::ItemUpdated { update, .. } => self.update(&update),
            Event::Usage { response, model, tokens, .. } => {
                self.model = self.model.take().or(model);
                self.spend(response, tokens);
            }
            _ => {}
        }
    }

    /// Says how the turn ended, and ties each approval to the call that it is about.
    pub(super) fn end(&mut self, outcome: Outcome, failure: Option<Failure>) {
        // The ending says the failure, which is recorded as an item too.
        let message = failure.as_ref().map_or("", |failure| failure.message.trim());
        let repeats = |text: &str| !text.is_empty() && message.starts_with(text.trim());
        self.cues.retain(|cue| !matches!(&cue.beat, Beat::Warning(text) if repeats(text)));
        (self.outcome, self.failure) = (outcome, failure);

        let mut has_ended = vec![false; self.calls.len()];
        let mut is_tied = has_ended.clone();
        let (calls, positions) = (&self.calls, &self.positions);
        self.cues.retain_mut(|cue| match &mut cue.beat {
            Beat::Result(call) => {
                has_ended[*call] = true;
                !is_tied[*call]
            }
            Beat::Ask(asked) => {
                let approval = &calls[*asked];
                let is_subject = |at: &usize| {
                    let call = &calls[*at];
                    let is_named = !call.text.is_empty() && approval.text.contains(&call.text);
                    is_named && !has_ended[*at] && !call.is_request()
                };
                let parent = approval.parent.as_ref().and_then(|id| positions.get(id)).copied();
                let subject = parent.or_else(|| (0..calls.len()).find(is_subject));
                if let Some(call) = subject.filter(|call| call != asked && !has_ended[*call]) {
                    is_tied[std::mem::replace(asked, call)] = true;
                }
                true
            }
            _ => true,
        });
    }

    fn cue(&mut self, beat: Beat) {
        if !matches!(beat, Beat::Text(..) | Beat::TextEnd) {
            self.end_text();
        }
        let wait_millis = self.latest.map_or(0, |at| self.now.millis().saturating_sub(at.millis()));
        self.latest = self.latest.max(Some(self.now));
        let place = self.place.unwrap_or(Ordering::Equal);
        self.cues.push(Cue { beat, at: self.now, wait_millis: wait_millis.max(0), place });
    }

    /// The model speaks again once it has been given a result.
    fn step(&mut self) {
        if !std::mem::replace(&mut self.is_in_step, true) {
            self.cue(Beat::Step(self.steps.len()));
            self.steps.push(Tokens::default());
        }
    }

    fn spend(&mut self, response: Option<String>, tokens: Tokens) {
        if self.steps.is_empty() {
            self.step();
        }
        let mut unnamed = (self.steps.len() - 1, Tokens::default());
        let (step, counted) = match response {
            Some(id) => self.responses.entry(id).or_insert(unnamed),
            None => &mut unnamed,
        };
        let before = std::mem::replace(counted, counted.larger(tokens));
        self.steps[*step] = self.steps[*step].plus(counted.since(before));
    }

    fn is_new(&mut self, id: &str) -> bool {
        self.said.insert(id.to_owned(), String::new()).is_none()
    }

    fn prompt(&mut self, id: &str, text: String) {
        if self.is_new(id) {
            self.cue(Beat::Prompt(text));
        }
    }

    fn delta(&mut self, voice: Voice, piece: String) {
        if let Some(id) = &self.unfinished[voice as usize] {
            self.said.entry(id.clone()).or_default().push_str(&piece);
        }
        self.text(voice, piece);
    }

    fn text(&mut self, voice: Voice, piece: String) {
        if piece.is_empty() {
            return;
        }
        if self.run.as_ref().is_some_and(|(streaming, _)| *streaming != voice) {
            self.end_text();
        }
        self.step();
        self.run.get_or_insert((voice, String::new())).1.push_str(&piece);
        self.cue(Beat::Text(voice, piece));
    }

    fn end_text(&mut self) {
        if self.run.take().is_some() {
            self.cue(Beat::TextEnd);
        }
    }

    /// Adds a cue for the part of a message's text that has none yet.
    fn message(&mut self, voice: Voice, item: Item) {
        let is_unfinished = self.unfinished[voice as usize].as_ref() == Some(&item.id);
        let has_streamed = self.unfinished[voice as usize].is_none()
            && self.run.as_ref().is_some_and(|run| run.0 == voice && run.1 == item.text);
        let said = self.said.get(&item.id).map(String::as_str);
        let rest = match said {
            Some(said) => item.text.strip_prefix(said).unwrap_or(""),
            None if has_streamed => "",
            None => &item.text,
        };
        if said.is_some() && rest.is_empty() && !is_unfinished {
            return;
        }
        let (rest, is_first) = (rest.to_owned(), said.is_none());
        if is_first || !rest.is_empty() {
            self.said.insert(item.id.clone(), item.text);
        }
        if !is_unfinished && !has_streamed {
            self.end_text();
        }
        self.text(voice, rest);
        self.unfinished[voice as usize] = item.status.is_open().then_some(item.id);
        if !item.status.is_open() {
            self.end_message(voice);
        }
    }

    fn end_message(&mut self, voice: Voice) {
        if self.run.as_ref().is_some_and(|(streaming, _)| *streaming == voice) {
            self.end_text();
        }
    }

    fn item(&mut self, item: Item) {
        match item.detail {
            Detail::AssistantMessage => self.message(Voice::Reply, item),
            Detail::Reasoning => self.message(Voice::Thought, item),
            Detail::UserMessage | Detail::AgentMessage => self.prompt(&item.id, item.text),
            Detail::Compaction if self.is_new(&item.id) => {
                self.cue(Beat::Compaction { is_manual: item.text == "manual" })
            }
            Detail::Warning | Detail::Error if self.is_new(&item.id) => {
                self.cue(Beat::Warning(item.text))
            }
            Detail::Command { by: Actor::Agent, .. }
            | Detail::ToolCall
            | Detail::FileChange { .. }
            | Detail::Plan { .. }
            | Detail::Approval { .. }
            | Detail::InputRequest { .. } => self.call(item),
            _ => self.end_text(),
        }
    }

    fn call(&mut self, mut item: Item) {
        let is_plan = calls::steps(&item).is_some();
        // A plan can stay open all turn, and each new state of it is a call of its own.
        if is_plan && item.status.is_open() {
            item.status = ItemStatus::Completed;
        }
        let known = self.positions.get(&item.id).copied();
        if let Some(at) = known.filter(|at| !is_plan || self.calls[*at].detail == item.detail) {
            return self.replace(at, item);
        }
        let at = self.calls.len();
        self.positions.insert(item.id.clone(), at);
        if matches!(item.detail, Detail::Approval { .. }) {
            self.cue(Beat::Ask(at));
        } else {
            self.step();
            self.cue(Beat::Call(at));
        }
        self.calls
            .push(Item { status: ItemStatus::InProgress, ..Item::new("", Detail::ToolCall, "") });
        self.replace(at, item);
    }

    fn update(&mut self, update: &ItemUpdate) {
        if let Some(at) = self.positions.get(&update.id).copied() {
            let mut item = self.calls[at].clone();
            item.amend(update);
            return self.replace(at, item);
        }
        for voice in [Voice::Reply, Voice::Thought] {
            let ends = |id: &mut String| {
                *id == update.id && update.status.is_some_and(|status| !status.is_open())
            };
            if self.unfinished[voice as usize].take_if(ends).is_some() {
                self.end_message(voice);
            }
        }
    }

    fn replace(&mut self, at: usize, item: Item) {
        let has_ended = self.calls[at].status.is_open() && !item.status.is_open();
        if has_ended && matches!(item.detail, Detail::Approval { .. }) {
            // The host takes its own time to decide.
            self.latest = self.latest.max(Some(self.now));
        } else if has_ended {
            self.is_in_step = false;
        }
        self.calls[at] = item;
        if has_ended {
            self.cue(Beat::Result(at));
        }
    }
}
