//! Reads `call-started` lines.
//!
//! A tool can start before its `assistant` line is written, and Claude Code can die in between. So
//! the call gets a provisional item, which that line replaces. A quick tool can even precede its
//! prompt's line.

use serde::{Deserialize, Serialize};
use turnseal_core::{Actor, Detail, Item, ItemStatus};

use super::line_key;
use super::tools::{self, Tools};
use crate::json::Json;
use crate::memory::Key;
use crate::sink::Sink;

/// Calls whose prompt never comes must not make every snapshot larger.
const EARLY_CALLS_MAX: usize = 32;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Started {
    /// The calls that wait for their prompt's line, each with that line's key.
    early: Vec<(Key, Call)>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Call {
    id: String,
    text: String,
    is_command: bool,
}

impl Started {
    pub(super) fn line(&mut self, line: Json, sink: &mut Sink) {
        let Some(id) = line.text("toolUseId") else { return };
        let (name, input) = (line.text("name").unwrap_or("a tool"), line.get("input"));
        let command = tools::command(name, input);
        let started = || format!("started {}", tools::subject(name, input));
        let text = command.map_or_else(started, str::to_owned);
        let call = Call { id: id.to_owned(), text, is_command: command.is_some() };
        self.early.retain(|(_, call)| !Tools::is_known(&call.id, sink));
        match line.text("promptUuid").map(line_key) {
            Some(prompt)
                if sink.memory.recall(prompt).is_none() && self.early.len() < EARLY_CALLS_MAX =>
            {
                self.early.push((prompt, call))
            }
            _ => call.show(sink),
        }
    }

    /// Shows the calls that have waited for this line.
    pub(super) fn reached(&mut self, line: Key, sink: &mut Sink) {
        let due = self.early.extract_if(.., |(prompt, _)| *prompt == line);
        due.for_each(|(_, call)| call.show(sink));
    }

    pub(super) fn finish(&mut self, sink: &mut Sink) {
        self.early.drain(..).for_each(|(_, call)| call.show(sink));
    }
}

impl Call {
    fn show(self, sink: &mut Sink) {
        if !Tools::is_known(&self.id, sink) {
            let detail =
                if self.is_command { Detail::command(Actor::Agent, None) } else { Detail::Notice };
            sink.open_turn();
            sink.put(Item {
                status: ItemStatus::InProgress,
                ..Item::new(self.id, detail, self.text)
            });
        }
    }
}
