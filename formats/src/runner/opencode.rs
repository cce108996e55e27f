//! Decodes OpenCode's streams for a host, by passing the importer's events on to the host's turn.

use std::collections::HashSet;

use turnseal_core::{Detail, Event, Outcome};

use crate::format::Read;
use crate::json::Json;
use crate::memory::Memory;
use crate::opencode::{Pulse, Reader, session_of};
use crate::sink::{Numbering, Sink};
use crate::turn_state::{Said, TurnState};

pub(super) struct OpenCode {
    /// The session to follow on a server; `run` writes only one.
    served: Option<String>,
    reader: Box<Reader>,
    numbering: Numbering,
    memory: Memory,
    /// The responses whose tokens are counted, since the server repeats them.
    counted: HashSet<String>,
    /// Whether work has begun since the client was last idle, which it can report twice.
    is_busy: bool,
    /// Whether the model's last step was final. `opencode run` has no other sign of a turn's end.
    pub(super) has_stopped: bool,
}

impl OpenCode {
    pub(super) fn new(served: Option<String>) -> Self {
        let reader = Box::new(Reader::hosted(served.is_some()));
        let (numbering, memory, counted) = Default::default();
        Self {
            is_busy: served.is_none(),
            served,
            reader,
            numbering,
            memory,
            counted,
            has_stopped: false,
        }
    }

    pub(super) fn is_served(&self) -> bool {
        self.served.is_some()
    }

    pub(super) fn line(&mut self, line: Json, turn: &mut TurnState) {
        if self.served.as_deref().zip(session_of(line)).is_some_and(|(own, named)| own != named) {
            return;
        }
        let (events, unknown) = Sink::collect(&mut self.numbering, &mut self.memory, |sink| {
            self.reader.line(line, sink)
        });
        self.has_stopped = !self.is_served() && self.reader.has_stopped();
        let pulse = self.reader.take_pulse();
        if matches!(pulse, Some(Pulse::Busy)) {
            (self.is_busy, turn.is_between_turns) = (true, false);
        }
        if turn.is_between_turns {
            return;
        }
        self.pass_on(events, turn);
        unknown.into_iter().for_each(|kind| turn.unknown_line(&kind, line));
        match pulse {
            Some(Pulse::Idle { outcome, error }) if std::mem::take(&mut self.is_busy) => {
                match outcome {
                    Outcome::Failed => turn.fail(error.as_deref().unwrap_or("no detail")),
                    outcome => turn.end(outcome),
                }
            }
            _ => match self.reader.held_error() {
                Some(error) => turn.may_fail(error),
                None => turn.end.failure = None,
            },
        }
    }

    /// Leaves out prompts and the starts and ends of turns, which the host records itself.
    fn pass_on(&mut self, events: Vec<Event>, turn: &mut TurnState) {
        let mut is_left_out = false;
        for event in events {
            match event {
                Event::SessionInfo(info) if !self.is_served() => {
                    turn.said.extend(info.native_id.map(Said::Thread))
                }
                Event::Route(route) => turn.model = route.model,
                Event::Item { item, .. } => match item.detail {
                    Detail::UserMessage | Detail::AgentMessage | Detail::Notice | Detail::Error => {
                    }
                    // The reader counts such items afresh in each of its own turns.
                    Detail::Warning => turn.say(Detail::Warning, item.text),
                    _ => turn.put(item),
                },
                Event::ItemUpdated { update, .. } => turn.emit(update.into()),
                Event::TextDelta { text, .. } => turn.emit(Event::text(text)),
                Event::ReasoningDelta { text, .. } => {
                    turn.emit(Event::ReasoningDelta { turn: None, text })
                }
                Event::Usage { response, tokens, .. } => {
                    is_left_out = response.clone().is_some_and(|id| !self.counted.insert(id));
                    is_left_out |= tokens.total() == 0;
                    if !is_left_out {
                        turn.spend(response, tokens);
                    }
                }
                Event::Billing { response, tier, cost, .. } if !is_left_out => {
                    turn.emit(Event::Billing { turn: None, response, tier, cost })
                }
                _ => {}
            }
        }
    }
}
