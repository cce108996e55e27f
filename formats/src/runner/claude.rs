//! Decodes Claude Code's stream for a host, by passing the importer's events on to the host's turn.

use std::collections::HashMap;

use turnseal_core::{Detail, Event, Item, ItemUpdate, Tokens};

use crate::claude::stream::{Stream, session};
use crate::json::Json;
use crate::memory::Memory;
use crate::sink::{Numbering, Sink};
use crate::turn_state::TurnState;

pub(super) struct Claude {
    reader: Box<Stream>,
    numbering: Numbering,
    memory: Memory,
    session: Option<String>,
    /// The largest counts of each response, which is reported several times.
    responses: HashMap<String, Tokens>,
}

impl Claude {
    pub(super) fn new() -> Self {
        let (mut numbering, memory, session, responses): (Numbering, _, _, _) = Default::default();
        // The host has begun the turn.
        (numbering.turn, numbering.open) = (1, true);
        Self { reader: Box::new(Stream::new()), numbering, memory, session, responses }
    }

    pub(super) fn line(&mut self, line: Json, turn: &mut TurnState) {
        let is_restart = turn.is_between_turns && line.text("subtype") == Some("init");
        if let Some(id) =
            session(line).filter(|id| is_restart || self.session.as_deref() != Some(id))
        {
            turn.thread(self.session.insert(id.to_owned()));
        }
        let (events, unknown) = Sink::collect(&mut self.numbering, &mut self.memory, |sink| {
            self.reader.line(line, sink)
        });
        events.into_iter().for_each(|event| self.pass_on(event, turn));
        unknown.into_iter().for_each(|kind| turn.unknown_line(&kind, line));
    }

    fn pass_on(&mut self, mut event: Event, turn: &mut TurnState) {
        event.turn_mut().into_iter().for_each(|turn| *turn = None);
        // The reader and the turn each number the items that have no id.
        let apart = |id: String| if id.starts_with('_') { format!("_{id}") } else { id };
        match event {
            Event::TurnStarted { .. } => turn.is_between_turns = false,
            Event::TurnEnded { status, failure, .. } => {
                turn.end.failure = failure;
                turn.end(status);
            }
            Event::Item { item, .. } if item.detail == Detail::UserMessage => {}
            Event::Item { item, .. } if item.sidechain => {
                turn.emit(Item { id: apart(item.id), ..item }.into())
            }
            Event::Item { item, .. } => turn.put(Item { id: apart(item.id), ..item }),
            Event::ItemUpdated { update, .. } => {
                turn.emit(ItemUpdate { id: apart(update.id), ..update }.into())
            }
            Event::Usage { ref response, tokens, .. } => {
                let mut unnamed = Tokens::default();
                let known = response
                    .clone()
                    .map_or(&mut unnamed, |id| self.responses.entry(id).or_default());
                turn.end.usage = turn.end.usage.plus(tokens.minus(*known));
                *known = known.larger(tokens);
                turn.emit(event);
            }
            event if event.is_reserved() => {}
            event => turn.emit(event),
        }
    }
}
