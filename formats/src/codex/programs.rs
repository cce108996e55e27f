//! Records the commands of code-mode programs that appear only in the program's text.
//!
//! No layout records what a program types. The turns layout records none of its commands, and the
//! paginated one only those that end before Codex does.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use turnseal_core::{Actor, Detail, Item, ItemStatus};

use super::literals;
use super::processes::Processes;
use crate::memory::Key;
use crate::sink::{Sink, TurnNumber};

const AWAITED_MAX: usize = 32;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Programs {
    /// Whether the file records the commands that programs run.
    pub(super) records_commands: bool,
    /// The call of the last program.
    pub(super) last: Option<String>,
    /// The literal commands in programs that no item has reported yet.
    awaited: VecDeque<Spelled>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Spelled {
    turn: TurnNumber,
    program: String,
    /// Its place among the program's commands.
    place: usize,
    command: String,
}

impl Programs {
    pub(super) fn start(&mut self, id: &str, text: &str, running: &mut Processes, sink: &mut Sink) {
        let turn = sink.some_turn();
        self.last = Some(id.to_owned());
        let stale = self.awaited.len().saturating_sub(AWAITED_MAX);
        self.awaited.drain(..stale).for_each(|one| one.put(sink));
        let spelled = |(place, command)| Spelled { turn, program: id.to_owned(), place, command };
        self.awaited.extend(literals::commands(text).into_iter().enumerate().map(spelled));
        for typing in literals::typings(text) {
            match typing.keys {
                Some(keys) => self.typed(typing.process, &keys, running, sink),
                // As a call of an unknown tool, it counts against an audit's coverage.
                None => {
                    let mut item = sink.item(Detail::ToolCall, "text that the program computes");
                    (item.tool, item.parent) = (Some("typing".to_owned()), Some(id.to_owned()));
                    sink.put(item);
                }
            }
        }
    }

    /// A program has returned. One that was refused, or did not parse, has run nothing.
    pub(super) fn returned(&mut self, id: &str, has_run: bool, sink: &mut Sink) {
        if !has_run || !self.records_commands {
            let (own, others): (VecDeque<_>, _) =
                std::mem::take(&mut self.awaited).into_iter().partition(|one| one.program == id);
            own.into_iter().filter(|_| has_run).for_each(|one| one.put(sink));
            self.awaited = others;
        }
    }

    /// An item has reported a command, which on Windows is wrapped in its shell's arguments.
    pub(super) fn reported(&mut self, argv: &[&str]) {
        self.records_commands = true;
        let is_it = |one: &Spelled| argv.last().is_some_and(|last| last.ends_with(&one.command));
        let same = self.awaited.iter().rposition(|one| argv.last() == Some(&&*one.command));
        if let Some(at) = same.or_else(|| self.awaited.iter().rposition(is_it)) {
            self.awaited.remove(at);
        }
    }

    pub(super) fn finish(&mut self, sink: &mut Sink) {
        self.awaited.drain(..).for_each(|one| one.put(sink));
    }

    pub(super) fn typed(
        &self,
        process: Option<i32>,
        keys: &str,
        running: &mut Processes,
        sink: &mut Sink,
    ) {
        self.is_new_typing(keys, sink);
        if let Some((detail, text)) = running.type_in(process, keys) {
            let item = sink.item(detail, text);
            sink.put(Item { status: ItemStatus::Unknown, parent: self.last.clone(), ..item });
        }
    }

    /// Notes that these keys were typed, which an event may tell again.
    pub(super) fn is_new_typing(&self, keys: &str, sink: &mut Sink) -> bool {
        sink.memory.is_new(Key::new("typed", self.last.as_deref().unwrap_or("")).and(keys))
    }
}

impl Spelled {
    fn put(self, sink: &mut Sink) {
        let id = format!("{}/{}", self.program, self.place);
        let item = Item::new(id, Detail::command(Actor::Agent, None), self.command);
        let parent = Some(self.program);
        sink.put_in(self.turn, Item { status: ItemStatus::Unknown, parent, ..item });
    }
}
