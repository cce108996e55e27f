//! Tool calls and their results.

use turnseal_core::{ChangeKind, Item, ItemStatus, ItemUpdate};

use super::Reader;
use crate::calls::{self, Waiting};
use crate::json::Json;
use crate::sink::Sink;
use crate::text::leading_number;
use crate::toolbox;

impl Reader {
    pub(super) fn call(&mut self, block: Json, will_run: bool, sink: &mut Sink) {
        let item = toolbox::call(
            "",
            block.text("name").unwrap_or(""),
            block.get("arguments"),
            self.cwd.as_deref(),
        );
        let item = if will_run { item } else { Item { status: ItemStatus::Cancelled, ..item } };
        self.calls.begin(block.text("id"), item, sink);
    }

    pub(super) fn result(&mut self, message: Json, sink: &mut Sink) {
        let output = message.get("content").joined_text();
        let Some(call) = self.calls.answered(message.text("toolCallId"), &output, sink) else {
            return;
        };
        for nested in message.get("nestedCalls").get("calls").items() {
            nested_call(nested, &call, self.cwd.as_deref(), sink);
        }
        call.update(self.ending(&call, message, message.flag("isError")), sink);
        self.follow_process(call, message.get("details"), sink);
    }

    /// OpenClaw's `process` tells how a command has ended that `exec` left running.
    fn follow_process(&mut self, call: Waiting, details: Json, sink: &mut Sink) {
        let Some(id) = details.text("sessionId").map(|id| format!("process/{id}")) else { return };
        match details.get("exitCode").number() {
            None if call.is_command => self.calls.wait(&id, call),
            None => {}
            code => {
                let ending = calls::exited(
                    code,
                    ItemStatus::Unknown,
                    details.text("aggregated").unwrap_or(""),
                );
                self.calls
                    .take(&id)
                    .into_iter()
                    .for_each(|command| command.update(ending.clone(), sink));
            }
        }
    }

    /// A call that one of OpenClaw's tools made through another, with its result.
    pub(super) fn inner_call(&mut self, details: Json, sink: &mut Sink) {
        let parent = self
            .calls
            .find(details.text("parentToolCallId").unwrap_or(""))
            .map(|outer| outer.item.clone());
        let item = toolbox::call(
            "",
            details.text("toolName").unwrap_or(""),
            details.get("input"),
            self.cwd.as_deref(),
        );
        let mut item =
            Item { id: toolbox::unused_id(details.text("toolCallId"), sink), parent, ..item };
        item.amend(&self.ending(
            &Waiting::new(&item, sink),
            details.get("result"),
            details.flag("isError"),
        ));
        sink.put(item);
    }

    fn ending(&self, call: &Waiting, result: Json, has_failed: bool) -> ItemUpdate {
        let (output, details) = (result.get("content").joined_text(), result.get("details"));
        let (status, exit_code) = match (call.is_command, has_failed) {
            (true, _) if self.is_openclaws => exec_ending(&output, details, has_failed),
            (true, _) => command_ending(&output, has_failed),
            (false, true) => (ItemStatus::Failed, None),
            (false, false) => (ItemStatus::Completed, None),
        };
        let patch = call.edited_file.as_deref().zip(details.text("patch"));
        let change = if details.flag("created") { ChangeKind::Add } else { ChangeKind::Update };
        let changes = patch.and_then(|(file, diff)| toolbox::applied(file, change, diff));
        ItemUpdate { output: Some(output), exit_code, changes, ..calls::ended(status, "") }
    }
}

/// OpenClaw's `exec` is no error when its command fails.
fn exec_ending(output: &str, details: Json, has_failed: bool) -> (ItemStatus, Option<i32>) {
    match (details.get("exitCode").number(), details.text("status")) {
        (Some(code), _) => toolbox::exited(code),
        _ if output.starts_with("Exec denied") => (ItemStatus::Declined, None),
        (_, Some("approval-unavailable")) => (ItemStatus::Declined, None),
        (_, Some("failed")) => (ItemStatus::Failed, None),
        _ if has_failed => (ItemStatus::Failed, None),
        _ => (ItemStatus::Unknown, None),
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
