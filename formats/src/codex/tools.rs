//! Tool calls, their outputs, and the events that say what really ran.
//!
//! A call's `status` says nothing of success. Where an event reports a command or a patch, it
//! outranks the text of the output.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use turnseal_core::{Actor, Detail, Item, ItemStatus, ItemUpdate, path};

use super::processes::Processes;
use super::programs::Programs;
use super::shell::{self, Output};
use super::{patch, served};
use crate::json::{Json, embedded};
use crate::memory::Key;
use crate::sink::{self, Sink};
use crate::text::{element, gist, start_of};

pub(super) const CALLS: [&str; 6] = [
    "function_call",
    "custom_tool_call",
    "local_shell_call",
    "web_search_call",
    "tool_search_call",
    "image_generation_call",
];
const SHELLS: [&str; 5] =
    ["shell", "container.exec", "shell_command", "exec_command", "local_shell"];
const PATCH_APPLIED: &str = "Success. Updated the following files";
const POLLS_MAX: usize = 64;
/// The start of the id of a call that a program makes.
const NESTED: &str = "exec-";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Tools {
    pub(super) cwd: String,
    pub(super) programs: Programs,
    processes: Processes,
    /// The `write_stdin` calls that have not returned, each with its process.
    polls: VecDeque<(String, i32)>,
}

/// The facts about a call that are kept in the sink's memory.
#[derive(Clone, Copy, PartialEq)]
enum Fact {
    /// Its turn.
    Called,
    IsCommand,
    IsPatch,
    /// An event has said how it ended.
    Settled,
    /// It typed a command into a running one.
    IsTyped,
}

impl Fact {
    fn key(self, id: &str) -> Key {
        Key::new("call", [self as u8]).and(id)
    }

    fn holds(self, id: &str, sink: &mut Sink) -> bool {
        sink.memory.recall(self.key(id)).is_some()
    }
}

impl Tools {
    pub(super) fn call(&mut self, call: Json, sink: &mut Sink) {
        let turn = sink.some_turn();
        let id = match call.text("call_id").or(call.text("id")) {
            Some(id) => id.to_owned(),
            None => sink.item(Detail::ToolCall, "").id,
        };
        if call.text("call_id").or(call.text("id")).is_some()
            && sink.memory.remember(Fact::Called.key(&id), turn).is_some()
        {
            return;
        }
        let name = call.text("name").unwrap_or_else(|| call.kind().trim_end_matches("_call"));
        let server = call.text("namespace").filter(|space| space.starts_with("mcp__"));
        let served = server.map(|server| served::mcp_name(server, name));
        let name = served.as_deref().unwrap_or(name);
        let arguments =
            Some(call.get("arguments")).filter(|a| a.exists()).unwrap_or(call.get("action"));
        let describe = |arguments: Json| {
            let input = arguments.to_input();
            let raw = || call.text("input").or(call.text("arguments")).map(Into::into);
            let (detail, text) = self.describe(name, call.text("input"), arguments);
            let (process, keys) = (arguments.get("session_id").number(), arguments.text("chars"));
            let item = Item { input: input.or_else(raw), ..sink::call(&id, name, detail, text) };
            (item, process, keys.map(str::to_owned))
        };
        let (mut item, process, keys) = match arguments.str() {
            Some(text) => embedded(text, describe),
            None => describe(arguments),
        };
        match (&item.detail, name) {
            (Detail::Command { cwd, .. }, _) => {
                sink.memory.is_new(Fact::IsCommand.key(&id));
                self.processes.start(turn, &id, &item.text, cwd.as_deref());
            }
            (Detail::FileChange { .. }, _) => drop(sink.memory.is_new(Fact::IsPatch.key(&id))),
            (_, "exec") => {
                sink.put(item);
                let text = call.text("input").unwrap_or("");
                return self.programs.start(&id, text, &mut self.processes, sink);
            }
            (_, "write_stdin") => {
                self.programs.is_new_typing(keys.as_deref().unwrap_or(""), sink);
                if let Some(typed) = keys.and_then(|keys| self.processes.type_in(process, &keys)) {
                    (item.detail, item.text) = typed;
                    sink.memory.is_new(Fact::IsTyped.key(&id));
                }
                self.polls.truncate(POLLS_MAX);
                process
                    .into_iter()
                    .for_each(|process| self.polls.push_front((id.clone(), process)));
            }
            // The provider runs these, and no output follows.
            (_, "web_search" | "image_generation") => item.status = reported_status(call),
            _ => {}
        }
        sink.put(item);
    }

    /// Takes an event that reports typed text, unless a call or a program has reported it already.
    pub(super) fn interaction(&mut self, event: Json, keys: Option<&str>, sink: &mut Sink) {
        if let Some(keys) = keys.filter(|keys| self.programs.is_new_typing(keys, sink)) {
            self.programs.typed(event.get("process_id").number(), keys, &mut self.processes, sink);
        }
    }

    /// The end of a call that a server answered. Only this says whether it failed.
    pub(super) fn served(&mut self, item: Item, sink: &mut Sink) {
        let is_new = sink.memory.is_new(Fact::Settled.key(&item.id));
        match sink.memory.recall(Fact::Called.key(&item.id)) {
            Some(turn) => {
                let ended = ItemUpdate::ended(item.id, item.status);
                sink.update(turn, ItemUpdate { output: item.output, ..ended });
            }
            None if item.id.is_empty() => {
                let id = sink.item(Detail::ToolCall, "").id;
                sink.put(Item { id, parent: self.programs.last.clone(), ..item });
            }
            None if is_new => sink.put(Item { parent: self.programs.last.clone(), ..item }),
            None => {}
        }
    }

    /// Adds a call if a program made it. Any other call has an item already.
    pub(super) fn nested(&mut self, item: Item, sink: &mut Sink) {
        if item.id.starts_with(NESTED) {
            self.served(item, sink);
        }
    }

    fn describe(&self, name: &str, input: Option<&str>, arguments: Json) -> (Detail, String) {
        let folder = arguments.text("workdir").or(arguments.text("working_directory"));
        let folder = path::resolve(&self.cwd, folder.unwrap_or(""));
        let command =
            arguments.text("cmd").map_or(arguments.get("command"), |_| arguments.get("cmd"));
        match (name, shell::script(command).filter(|_| SHELLS.contains(&name))) {
            ("apply_patch", _) => patch::described(patch::asked(
                input.or(arguments.text("input")).unwrap_or(""),
                &folder,
            )),
            ("update_plan", _) => (
                sink::plan(arguments.get("plan"), "step"),
                arguments.get("explanation").joined_text(),
            ),
            (_, Some(script)) => {
                let mut argv = command.items().filter_map(Json::str);
                if argv.next().is_some_and(patch::is_program) {
                    patch::described(patch::asked(argv.last().unwrap_or(""), &folder))
                } else if let Some((inner, text)) = patch::here_document(&script) {
                    patch::described(patch::asked(&text, &path::resolve(&folder, inner)))
                } else {
                    (Detail::command(Actor::Agent, Some(folder).filter(|f| !f.is_empty())), script)
                }
            }
            _ => (
                Detail::ToolCall,
                input.map_or_else(|| gist(arguments), |text| start_of(text, 400).to_owned()),
            ),
        }
    }

    pub(super) fn output(&mut self, item: Json, sink: &mut Sink) {
        let id = item.text("call_id").unwrap_or("");
        let Some(turn) = sink.memory.recall(Fact::Called.key(id)) else { return };
        let returned = item.get("output");
        let text =
            if returned.is_object() { returned.get("content") } else { returned }.joined_text();
        let is_applied = Fact::IsPatch.holds(id, sink).then(|| text.contains(PATCH_APPLIED));
        let Output { text, exit_code, process } = Output::new(text);
        let mut update = ItemUpdate { id: id.to_owned(), exit_code, ..ItemUpdate::default() };
        if sink.memory.is_new(Fact::Settled.key(id)) {
            let (is_command, is_typed) =
                (Fact::IsCommand.holds(id, sink), Fact::IsTyped.holds(id, sink));
            update.status = match process {
                Some(_) if is_command => None,
                // A shell that lives on does not say how a line ended.
                Some(_) if is_typed => Some(ItemStatus::Unknown),
                _ => Some(output_status(&text, exit_code, is_applied, is_command || is_typed)),
            };
        }
        self.processes.returned(id, process);
        // A program that throws can have run commands before.
        let has_run = update.status != Some(ItemStatus::Failed)
            || text.starts_with("Script failed") && !text.contains("SyntaxError");
        sink.update(turn, ItemUpdate { output: Some(text), ..update });
        self.polled(id, exit_code, sink);
        self.programs.returned(id, has_run, sink);
    }

    /// A poll that sees its process exit gives the command that started it its status.
    fn polled(&mut self, id: &str, exit_code: Option<i32>, sink: &mut Sink) {
        if let Some(at) = self.polls.iter().position(|(poll, _)| poll == id)
            && let Some((_, process)) = self.polls.remove(at)
            && let Some(code) = exit_code
            && let Some((turn, id)) = self.processes.exited(process)
        {
            let status = if code == 0 { ItemStatus::Completed } else { ItemStatus::Failed };
            sink.update(turn, ItemUpdate { exit_code, ..ItemUpdate::ended(id, status) });
        }
    }

    /// An `exec_command_end` event or a `CommandExecution` item.
    pub(super) fn command_ended(&mut self, event: Json, sink: &mut Sink) {
        // The user message that follows reports the user's own command in every layout.
        if event.text("source") == Some("user_shell") {
            return;
        }
        if event.text("source") == Some("unified_exec_interaction") {
            return self.interaction(event, event.text("interaction_input"), sink);
        }
        let id = event.text("call_id").or(event.text("id")).unwrap_or("");
        let exit_code = event.get("exit_code").number();
        let status = match (reported_status(event), exit_code) {
            (ItemStatus::Completed, Some(code)) if code != 0 => ItemStatus::Failed,
            (status, _) => status,
        };
        let update = ItemUpdate {
            exit_code: exit_code.filter(|_| status != ItemStatus::Declined),
            output: event.text("aggregated_output").map(str::to_owned),
            ..ItemUpdate::ended(id, status)
        };
        if let Some(turn) = sink.memory.recall(Fact::Called.key(id)) {
            if Fact::IsCommand.holds(id, sink) {
                sink.memory.is_new(Fact::Settled.key(id));
                sink.update(turn, update);
            }
        } else if event.kind() == "CommandExecution" && sink.memory.is_new(Fact::Settled.key(id)) {
            self.programs
                .reported(&Vec::from_iter(event.get("command").items().filter_map(Json::str)));
            let detail = Detail::command(Actor::Agent, event.text("cwd").map(shell::folder));
            let mut item =
                Item::new(id, detail, shell::script(event.get("command")).unwrap_or_default());
            item.amend(&update);
            sink.put(Item { parent: self.programs.last.clone(), ..item });
        }
    }

    /// A `patch_apply_end` event or a `FileChange` item.
    pub(super) fn patch_ended(&mut self, event: Json, sink: &mut Sink) {
        let id = event.text("id").or(event.text("call_id")).unwrap_or("");
        let changes = patch::applied(event.get("changes"), &self.cwd);
        let status = match (event.flag("success"), reported_status(event)) {
            (true, _) => ItemStatus::Completed,
            (false, ItemStatus::Completed) if event.kind() != "FileChange" => ItemStatus::Failed,
            (false, status) => status,
        };
        let turn = sink.memory.recall(Fact::Called.key(id));
        if let Some(turn) = turn.filter(|_| Fact::IsPatch.holds(id, sink)) {
            sink.memory.is_new(Fact::Settled.key(id));
            return sink.update(
                turn,
                ItemUpdate { changes: Some(changes), ..ItemUpdate::ended(id, status) },
            );
        }
        // It happened within a program or a script.
        let key = changes.iter().fold(Key::new("patch", id), |key, change| key.and(&change.path));
        if id.is_empty() || sink.memory.is_new(key) {
            let (detail, text) = patch::described(changes);
            let parent = turn.map(|_| id.to_owned()).or(self.programs.last.clone());
            let item = Item { status, parent, ..sink.item(detail, text) };
            sink.put(item);
        }
    }

    /// Reads the user's own `!command` from a user message, if it is one.
    pub(super) fn user_command(&mut self, text: &str, sink: &mut Sink) -> bool {
        let inside = text.strip_prefix("<user_shell_command>\n<command>\n");
        let Some((command, rest)) = inside.and_then(|inside| inside.split_once("\n</command>"))
        else {
            return false;
        };
        let Output { text, exit_code, .. } =
            Output::new(element(rest, "result").unwrap_or("").to_owned());
        let status = output_status("", exit_code, None, false);
        let cwd = Some(self.cwd.clone()).filter(|cwd| !cwd.is_empty());
        sink.open_turn();
        let item = sink.item(Detail::Command { by: Actor::User, cwd, exit_code }, command);
        sink.put(Item { status, output: Some(text), ..item });
        true
    }
}

fn reported_status(event: Json) -> ItemStatus {
    match event.text("status") {
        Some("completed") | None => ItemStatus::Completed,
        Some("declined") => ItemStatus::Declined,
        Some("failed") => ItemStatus::Failed,
        Some(_) => ItemStatus::Unknown,
    }
}

/// `is_applied` is given for a patch.
fn output_status(
    text: &str,
    exit_code: Option<i32>,
    is_applied: Option<bool>,
    is_command: bool,
) -> ItemStatus {
    let first_line = start_of(text.lines().next().unwrap_or(""), 400);
    let says_failed = ["Script failed", "failed ", "execution error", "unsupported call"];
    match (is_applied, exit_code) {
        (Some(true), _) | (None, Some(0)) => ItemStatus::Completed,
        (_, Some(_)) => ItemStatus::Failed,
        _ if first_line.contains("rejected by user") => ItemStatus::Declined,
        _ if first_line.starts_with("aborted") => ItemStatus::Cancelled,
        (Some(false), _) => ItemStatus::Failed,
        _ if says_failed.iter().any(|start| first_line.starts_with(start)) => ItemStatus::Failed,
        _ if is_command && first_line.contains(" failed: ") => ItemStatus::Failed,
        _ => ItemStatus::Completed,
    }
}
