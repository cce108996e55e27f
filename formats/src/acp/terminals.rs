//! Follows the terminals of version 2, which report a command's line, folder, output and exit
//! separately from its call.

use std::collections::VecDeque;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde::{Deserialize, Serialize};
use turnseal_core::{Actor, Detail, Item, ItemStatus, ItemUpdate};

use super::calls::{Calls, is_shown};
use super::output::Output;
use crate::json::Json;
use crate::memory::Key;
use crate::sink::{Sink, TurnNumber};
use crate::toolbox;

const TERMINALS_MAX: usize = 32;
/// Output can trail an exit, but seldom by much.
const EXITED_MAX: usize = 2;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Terminals(VecDeque<Terminal>);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Terminal {
    id: String,
    /// The item that shows it: a call, or else one of its own.
    item: Option<(TurnNumber, String)>,
    command: Option<String>,
    cwd: Option<String>,
    output: Output,
    exit: Option<(ItemStatus, Option<i32>)>,
}

impl Terminals {
    /// Takes a call's reference to a terminal. The call's item then shows that terminal, unless
    /// another does.
    pub(super) fn link(&mut self, id: &str, call: &str, sink: &mut Sink) {
        let is_taken = |one: &Terminal| one.item.as_ref().is_some_and(|(_, item)| item == call);
        if !self.0.iter().any(is_taken) && !is_shown(id, sink) {
            let mut terminal = self.take(id);
            terminal.item.get_or_insert((sink.some_turn(), call.to_owned()));
            self.keep(terminal, sink);
        }
    }

    /// A `terminal_update` or a `terminal_output_chunk`.
    pub(super) fn update(&mut self, update: Json, calls: &mut Calls, sink: &mut Sink) {
        let mut terminal = self.take(update.text("terminalId").unwrap_or(""));
        let before = (terminal.command.clone(), terminal.cwd.clone());
        terminal.command = update.text("command").map(str::to_owned).or(terminal.command);
        terminal.cwd = update.text("cwd").map(str::to_owned).or(terminal.cwd);
        // A call can name its terminal late, or never.
        let adopted = || calls.awaiting(terminal.command.as_deref()?);
        let own = || format!("terminal/{}", terminal.id);
        let is_new = terminal.item.is_none();
        let (turn, item) = (terminal.item.clone())
            .unwrap_or_else(|| (sink.some_turn(), adopted().unwrap_or_else(own)));
        terminal.item = Some((turn, item.clone()));
        if before != (terminal.command.clone(), terminal.cwd.clone()) {
            terminal.show(turn, &item, calls, sink);
        } else if is_new && !is_shown(&terminal.id, sink) {
            let status = ItemStatus::InProgress;
            sink.put(Item { status, ..Item::new(&item, Detail::Notice, "terminal") });
        }
        if let Some(data) = update.get("output").get("data").str() {
            terminal.output.replace(decoded(data));
        }
        if let Some(data) = update.text("data") {
            terminal.output.push(&decoded(data), (turn, &item), sink);
        }
        let exit = update.get("exitStatus");
        if exit.exists() {
            terminal.exit = Some(match exit.get("exitCode").number() {
                Some(code) => toolbox::exited(code),
                None if exit.get("signal").exists() => (ItemStatus::Cancelled, None),
                None => (ItemStatus::Unknown, None),
            });
        }
        if let Some(exit) = terminal.exit {
            calls.exited(&item, exit);
            terminal.tell(sink);
        }
        self.keep(terminal, sink);
    }

    /// Emits the output of the terminals that have not exited.
    pub(super) fn flush(&mut self, sink: &mut Sink) {
        self.0.iter_mut().filter(|one| one.exit.is_none()).for_each(|one| one.tell(sink));
    }

    fn take(&mut self, id: &str) -> Terminal {
        let known = self.0.iter().position(|one| one.id == id).and_then(|at| self.0.remove(at));
        known.unwrap_or_else(|| Terminal { id: id.to_owned(), ..Terminal::default() })
    }

    fn keep(&mut self, terminal: Terminal, sink: &mut Sink) {
        self.0.push_back(terminal);
        let exited = self.0.iter().enumerate().rev().filter(|(_, one)| one.exit.is_some());
        let stale = exited.map(|(at, _)| at).nth(EXITED_MAX);
        let stale = stale.or((self.0.len() > TERMINALS_MAX).then_some(0));
        if let Some(mut stale) = stale.and_then(|at| self.0.remove(at)) {
            stale.exit = None;
            stale.tell(sink);
        }
    }
}

impl Terminal {
    fn show(&mut self, turn: TurnNumber, item: &str, calls: &mut Calls, sink: &mut Sink) {
        let Some(command) = &self.command else { return };
        sink.memory.is_new(Key::new("terminal", &self.id));
        if turn != sink.numbering.turn || !calls.runs(item, command, self.cwd.as_deref(), sink) {
            let found = Item::new(item, Detail::command(Actor::Agent, self.cwd.clone()), command);
            let output = Some(self.output.text()).filter(|text| !text.is_empty());
            sink.put_in(turn, Item { status: ItemStatus::InProgress, output, ..found });
        }
    }

    fn tell(&mut self, sink: &mut Sink) {
        let (output, (status, exit_code)) = (self.output.news(), self.exit.unzip());
        if let Some((turn, id)) = self.item.clone().filter(|_| output.is_some() || status.is_some())
        {
            let exit_code = exit_code.flatten();
            sink.update(
                turn,
                ItemUpdate { id, status, exit_code, output, ..ItemUpdate::default() },
            );
        }
    }
}

/// Decodes base64. Anything else, such as a masked piece, is kept as it is.
fn decoded(data: &str) -> Vec<u8> {
    STANDARD_NO_PAD.decode(data.trim_end_matches('=')).unwrap_or_else(|_| data.into())
}
