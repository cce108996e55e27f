//! Tool calls and their results. Some providers give several calls one id, so a result belongs
//! to the latest call that waits under its id.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use turnseal_core::{ChangeKind, Detail, Item, ItemStatus, ItemUpdate};

use crate::json::Json;
use crate::memory::Key;
use crate::sink::{Sink, TurnNumber};
use crate::text::leading_number;
use crate::toolbox;

/// Calls that never get a result must not make every snapshot larger.
const WAITING_CALLS_MAX: usize = 256;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Tools {
    waiting: VecDeque<Waiting>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Waiting {
    call: Key,
    turn: TurnNumber,
    item: String,
    is_command: bool,
    edited_file: Option<String>,
}

impl Tools {
    pub(super) fn call(&mut self, block: Json, will_run: bool, cwd: Option<&str>, sink: &mut Sink) {
        let (id, name) = (toolbox::unused_id(block.text("id"), sink), block.text("name"));
        let item = toolbox::call(&id, name.unwrap_or(""), block.get("arguments"), cwd);
        if self.waiting.len() == WAITING_CALLS_MAX {
            self.waiting.pop_front();
        }
        self.waiting.push_back(Waiting {
            call: Key::new("call", block.text("id").unwrap_or("")),
            turn: sink.some_turn(),
            item: id,
            is_command: matches!(item.detail, Detail::Command { .. }),
            edited_file: matches!(item.detail, Detail::FileChange { .. })
                .then(|| item.text.clone()),
        });
        sink.put(if will_run { item } else { Item { status: ItemStatus::Cancelled, ..item } });
    }

    pub(super) fn result(&mut self, message: Json, cwd: Option<&str>, sink: &mut Sink) {
        let key = Key::new("call", message.text("toolCallId").unwrap_or(""));
        let (output, has_failed) = (message.get("content").joined_text(), message.flag("isError"));
        let place = self.waiting.iter().rposition(|waiting| waiting.call == key);
        let Some(call) = place.and_then(|at| self.waiting.remove(at)) else {
            let item = sink.item(Detail::Notice, "the result of a call that is not in this file");
            return sink.put(Item { output: Some(output), ..item });
        };
        let (status, exit_code) = match (call.is_command, has_failed) {
            (true, _) => command_ending(&output, has_failed),
            (false, true) => (ItemStatus::Failed, None),
            (false, false) => (ItemStatus::Completed, None),
        };
        let patch = call.edited_file.as_deref().zip(message.get("details").text("patch"));
        let changes =
            patch.and_then(|(file, diff)| toolbox::applied(file, ChangeKind::Update, diff));
        for nested in message.get("nestedCalls").get("calls").items() {
            nested_call(nested, &call, cwd, sink);
        }
        let ended = ItemUpdate::ended(call.item, status);
        sink.update(call.turn, ItemUpdate { output: Some(output), exit_code, changes, ..ended });
    }
}

/// A call that one tool made through another.
fn nested_call(nested: Json, outer: &Waiting, cwd: Option<&str>, sink: &mut Sink) {
    let item = toolbox::call("", nested.text("name").unwrap_or(""), nested.get("arguments"), cwd);
    let status = match nested.text("status") {
        Some("ok") => ItemStatus::Completed,
        Some("error") => ItemStatus::Failed,
        _ => ItemStatus::Unknown,
    };
    let (id, parent) = (toolbox::unused_id(None, sink), Some(outer.item.clone()));
    let output = nested.text("error").map(str::to_owned);
    sink.put_in(outer.turn, Item { id, status, output, parent, ..item });
}

/// The last line of a failure tells how the command ended.
pub(crate) fn command_ending(output: &str, has_failed: bool) -> (ItemStatus, Option<i32>) {
    let last = output.lines().next_back().unwrap_or("");
    match last.strip_prefix("Command exited with code ") {
        _ if !has_failed => toolbox::exited(0),
        None if last == "Command aborted" => (ItemStatus::Cancelled, None),
        code => (ItemStatus::Failed, code.and_then(leading_number)),
    }
}
