//! Which turn a message belongs to, and how that turn ends.
//!
//! A stored message says how it ended before its parts are read, and the model may go on after any
//! message. So an ending is held until the next turn, an idle server or the end of the track.

use serde::{Deserialize, Serialize};
use turnseal_core::{Detail, Event, Failure, Item, Outcome, Timestamp};

use super::error_text;
use super::messages::Trait;
use crate::json::Json;
use crate::memory::Key;
use crate::sink::{Sink, TurnNumber};
use crate::text::start_of;

const ERROR_BYTES_MAX: usize = 4000;
const SHORTENED_TURNS_MAX: usize = 64;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Turns {
    /// How many turns wait behind the current one.
    queued: TurnNumber,
    /// The model's latest message, and whether it is still being written.
    latest: Option<(Key, bool)>,
    ending: Option<Ending>,
    /// The message at which a revert is staged, and whether it keeps that message's turn. The user
    /// can still take such a revert back.
    staged: Option<(Key, bool)>,
    /// The first turn whose prompt has been removed since a turn last began.
    removed_from: Option<TurnNumber>,
    /// The first of the undone turns that end the conversation.
    undone_from: Option<TurnNumber>,
    /// Turns that have lost a message or a part, and that may yet prove to be undone.
    shortened: Vec<TurnNumber>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Ending {
    turn: TurnNumber,
    at: Option<Timestamp>,
    /// `None` if the model was to go on.
    outcome: Option<Outcome>,
    error: Option<String>,
}

fn turn_key(message: &str) -> Key {
    Key::new("turn", message)
}

fn opens_turn(message: &str, sink: &mut Sink) -> bool {
    Trait::User.is_of(message, sink) || Trait::Opener.is_of(message, sink)
}

/// Adds an item to any turn.
pub(super) fn put(turn: TurnNumber, item: Item, sink: &mut Sink) {
    sink.events.push(Event::Item { turn: sink.unless_current(turn), item });
}

impl Turns {
    pub(super) fn known(message: &str, sink: &mut Sink) -> Option<TurnNumber> {
        sink.memory.recall(turn_key(message))
    }

    /// The turn of one of the model's messages. One that no line has announced is in the open turn.
    pub(super) fn of(&mut self, message: &str, sink: &mut Sink) -> TurnNumber {
        Self::known(message, sink).unwrap_or_else(|| {
            self.start_queued(TurnNumber::MAX, sink);
            sink.open_turn();
            if !message.is_empty() {
                sink.memory.remember(turn_key(message), sink.numbering.turn);
            }
            sink.numbering.turn
        })
    }

    /// Makes the turn of one of the user's messages. It waits if the model is still writing.
    pub(super) fn begin(
        &mut self,
        message: &str,
        prompt: Option<String>,
        sink: &mut Sink,
    ) -> TurnNumber {
        self.note_shortened(sink);
        (self.removed_from, self.undone_from) = (None, None);
        if sink.numbering.open && self.latest.is_some_and(|(_, is_open)| is_open) {
            self.queued = self.queued.saturating_add(1);
            let turn = Some(sink.turn_id(self.last(sink)));
            sink.events.push(Event::TurnQueued { turn, prompt });
        } else {
            self.start_queued(TurnNumber::MAX, sink);
            self.end(Some(Outcome::Completed), sink);
            sink.start_turn(prompt);
        }
        sink.memory.remember(turn_key(message), self.last(sink));
        self.last(sink)
    }

    /// Makes a turn that no prompt has asked for.
    pub(super) fn begin_unasked(&mut self, message: &str, sink: &mut Sink) -> TurnNumber {
        Trait::Opener.give(message, sink);
        self.begin(message, None, sink)
    }

    /// The turn of a command or a compaction: the one that is at work, or else one of its own.
    pub(super) fn interpose(&mut self, message: &str, sink: &mut Sink) -> TurnNumber {
        let goes_on = self.ending.as_ref().is_none_or(|ending| ending.outcome.is_none());
        if Self::known(message, sink).is_some() || sink.numbering.open && goes_on {
            return self.of(message, sink);
        }
        let (turn, at) = (self.begin_unasked(message, sink), sink.at());
        self.ending = Some(Ending { turn, at, outcome: Some(Outcome::Completed), error: None });
        turn
    }

    /// Takes a new message of the model's, which answers `parent`.
    pub(super) fn answer(&mut self, message: &str, parent: Option<&str>, sink: &mut Sink) {
        let turn = match parent.map(|parent| (parent, Self::known(parent, sink))) {
            Some((_, Some(turn))) => turn,
            Some((parent, None)) if Trait::User.is_of(parent, sink) => {
                self.begin(parent, None, sink)
            }
            Some((parent, None)) => self.of(parent, sink),
            None => self.last(sink).max(sink.some_turn()),
        };
        self.start_queued(turn, sink);
        sink.memory.remember(turn_key(message), turn);
        if turn == sink.numbering.turn {
            self.latest = Some((turn_key(message), true));
            if let Some(error) = self.ending.take().and_then(|ending| ending.error) {
                sink.say(Detail::Warning, error);
            }
        }
    }

    /// Takes any version of one of the model's messages, with the time of its end.
    pub(super) fn progress(
        &mut self,
        message: &str,
        info: Json,
        at: Option<Timestamp>,
        sink: &mut Sink,
    ) {
        let error = info.get("error");
        let is_latest = self.latest.is_some_and(|(key, _)| key == turn_key(message));
        if !is_latest || at.is_none() && !error.exists() {
            return;
        }
        self.latest = Some((turn_key(message), false));
        let turn = self.of(message, sink);
        if error.exists() {
            self.stop(turn, error, at);
        } else if self.ending.is_none() {
            let outcome = is_final(info.text("finish")).then_some(Outcome::Completed);
            self.ending = Some(Ending { turn, at, outcome, error: None });
        }
    }

    /// Takes an error or an abort, which ends the turn unless the model goes on.
    pub(super) fn stop(&mut self, turn: TurnNumber, error: Json, at: Option<Timestamp>) {
        let is_abort =
            error.text("name") == Some("MessageAbortedError") || error.kind() == "aborted";
        let outcome = Some(if is_abort { Outcome::Cancelled } else { Outcome::Failed });
        let error = (!is_abort).then(|| start_of(&error_text(error), ERROR_BYTES_MAX).to_owned());
        self.ending = Some(Ending { turn, at, outcome, error });
    }

    /// Takes a refusal of permission, after which the model is not asked again.
    pub(super) fn refuse(&mut self, turn: TurnNumber) {
        if let Some(ending) = self.ending.as_mut().filter(|ending| ending.turn == turn) {
            ending.outcome.get_or_insert(Outcome::Completed);
        }
    }

    /// Takes the outcome that version 2 reports for a turn, which overrules that of its requests.
    pub(super) fn conclude(&mut self, outcome: &str, error: Json, sink: &mut Sink) {
        self.start_queued(TurnNumber::MAX, sink);
        let at = sink.at();
        self.latest = None;
        let held = self.ending.take().and_then(|ending| ending.error);
        let (outcome, error) = match outcome {
            "failed" if error.exists() => return self.stop(sink.some_turn(), error, at),
            "failed" => (Outcome::Failed, held.or(Some("no detail".to_owned()))),
            "interrupted" => (Outcome::Cancelled, None),
            _ => (Outcome::Completed, None),
        };
        let turn = if error.is_some() { sink.some_turn() } else { sink.numbering.turn };
        self.ending = Some(Ending { turn, at, outcome: Some(outcome), error });
    }

    /// How the turn would end if OpenCode stopped work now.
    pub(super) fn held(&self) -> (Outcome, Option<&str>) {
        let ending = self.ending.as_ref();
        let outcome = ending.and_then(|ending| ending.outcome).unwrap_or(Outcome::Completed);
        (outcome, ending.and_then(|ending| ending.error.as_deref()))
    }

    /// Ends the turn, as OpenCode has stopped work.
    pub(super) fn rest(&mut self, sink: &mut Sink) {
        self.end(Some(Outcome::Completed), sink);
    }

    pub(super) fn stage_revert(&mut self, revert: Json) {
        let keeps_turn = revert.text("partID").is_some();
        self.staged = revert.text("messageID").map(|message| (turn_key(message), keeps_turn));
    }

    /// Takes the removal of this message and of all after it.
    pub(super) fn commit_revert(&mut self, message: Option<&str>, sink: &mut Sink) {
        self.staged = None;
        if let Some((message, turn)) = message.and_then(|id| Some((id, Self::known(id, sink)?))) {
            let from = turn.saturating_add((!opens_turn(message, sink)).into());
            if from <= sink.numbering.turn {
                self.undo_from(from, sink);
            }
        }
    }

    /// Takes the removal of a message, or of a part of it. Removals that reach the last turn are a revert.
    pub(super) fn remove(&mut self, message: Option<&str>, is_whole: bool, sink: &mut Sink) {
        let Some((message, turn)) = message.and_then(|id| Some((id, Self::known(id, sink)?)))
        else {
            return;
        };
        let standing = self.undone_from.map_or(self.last(sink), |from| from.saturating_sub(1));
        if turn > standing {
            return;
        }
        if self.shortened.len() < SHORTENED_TURNS_MAX && !self.shortened.contains(&turn) {
            self.shortened.push(turn);
        }
        if is_whole && opens_turn(message, sink) {
            let from = self.removed_from.map_or(turn, |from| from.min(turn));
            self.removed_from = Some(from);
            if turn == standing {
                self.undo_from(from, sink);
            }
        }
    }

    pub(super) fn finish(&mut self, sink: &mut Sink) {
        self.start_queued(TurnNumber::MAX, sink);
        self.end(None, sink);
        if let Some((key, keeps_turn)) = self.staged
            && let Some(turn) = sink.memory.recall(key)
            && let from = turn.saturating_add(keeps_turn.into())
            && from <= sink.numbering.turn
        {
            self.undo_from(from, sink);
        }
        self.note_shortened(sink);
    }

    fn last(&self, sink: &Sink) -> TurnNumber {
        sink.numbering.turn.saturating_add(self.queued)
    }

    fn undo_from(&mut self, from: TurnNumber, sink: &mut Sink) {
        sink.undo_from(from);
        self.shortened.retain(|turn| *turn < from);
        (self.removed_from, self.undone_from) = (None, Some(from));
    }

    fn note_shortened(&mut self, sink: &mut Sink) {
        for turn in std::mem::take(&mut self.shortened) {
            let text = "OpenCode has since removed some or all of this turn";
            put(turn, Item::new("removed", Detail::Notice, text), sink);
        }
    }

    fn start_queued(&mut self, through: TurnNumber, sink: &mut Sink) {
        while self.queued > 0 && sink.numbering.turn < through {
            self.end(Some(Outcome::Completed), sink);
            sink.start_turn(None);
            (self.queued, self.latest) = (self.queued - 1, None);
        }
    }

    /// Emits the held ending. A turn whose model was to go on ends as `otherwise`.
    fn end(&mut self, otherwise: Option<Outcome>, sink: &mut Sink) {
        let Some(Ending { turn, at, outcome, error }) = self.ending.take() else { return };
        let now = sink.at();
        sink.date(at);
        if let Some(error) = &error {
            put(turn, Item::new("error", Detail::Error, error), sink);
        }
        if let Some(outcome) = outcome.or(otherwise).filter(|_| turn == sink.numbering.turn) {
            sink.end_turn(outcome, error.as_deref().map(Failure::from_text));
        }
        sink.date(now);
    }
}

/// Whether the model is not asked again after a request that ended for this reason.
pub(super) fn is_final(reason: Option<&str>) -> bool {
    !matches!(reason, Some("tool-calls" | "unknown"))
}
