//! Tool calls, the decisions on them, their results, and the person's own commands.

use turnseal_core::{Actor, Detail, Item, ItemStatus, Outcome};

use super::Reader;
use crate::json::Json;
use crate::memory::Key;
use crate::sink::Sink;
use crate::text::{element, number_after};
use crate::{calls, toolbox};

/// The id that the person's own command waits under.
const OWN: &str = "own command";
const NOT_RUN: &str = "was not run because";
const INTERRUPTIONS: [&str; 3] =
    ["Interrupted by user", "Aborted before command started", "The user manually interrupted"];

impl Reader {
    pub(super) fn call(&mut self, event: Json, sink: &mut Sink) {
        let id = event.text("toolCallId");
        sink.open_turn();
        self.calls.begin(
            id,
            toolbox::call(
                "",
                event.text("name").unwrap_or(""),
                event.get("args"),
                self.cwd.as_deref(),
            ),
            sink,
        );
        let decision = id.and_then(|id| sink.memory.recall(decision_key(id)));
        if let Some((call, decision)) = id.and_then(|id| self.calls.find(id)).zip(decision) {
            call.update(calls::decided(decision == 1, Some("user")), sink);
        }
    }

    /// A decision can come before its call is recorded.
    pub(super) fn decision(&self, line: Json, sink: &mut Sink) {
        let (id, decision) =
            (line.text("toolCallId").unwrap_or(""), line.get("result").text("decision"));
        let is_approved = decision == Some("approved");
        match self.calls.find(id) {
            _ if decision == Some("cancelled") => {}
            Some(call) => call.update(calls::decided(is_approved, Some("user")), sink),
            None => drop(sink.memory.remember(decision_key(id), is_approved.into())),
        }
    }

    pub(super) fn result(&mut self, event: Json, sink: &mut Sink) {
        let result = event.get("result");
        let (output, has_failed) = (result.get("output").joined_text(), result.flag("isError"));
        let Some(call) = self.calls.answered(event.text("toolCallId"), &output, sink) else {
            return;
        };
        let opening = output.lines().next().unwrap_or("");
        let task = opening
            .strip_prefix("task_id: ")
            .filter(|_| call.is_command && output.contains("\nstatus: running"));
        let update = match (call.is_command, has_failed) {
            _ if task.is_some() => calls::ended(ItemStatus::Unknown, &output),
            (true, false) => calls::exited(Some(0), ItemStatus::Completed, &output),
            (_, true) if opening.contains(NOT_RUN) => calls::ended(ItemStatus::Declined, &output),
            (_, true) if INTERRUPTIONS.iter().any(|words| output.contains(words)) => {
                calls::ended(ItemStatus::Cancelled, &output)
            }
            (true, true) => calls::exited(
                number_after(&output, "Command failed with exit code: "),
                ItemStatus::Failed,
                &output,
            ),
            (false, _) => calls::finished(has_failed, &output),
        };
        call.update(update, sink);
        task.into_iter().for_each(|task| self.calls.wait(task, call.clone()));
    }

    pub(super) fn task_ended(&mut self, line: Json, sink: &mut Sink) {
        let task = line.get("info");
        if let Some(call) = task.text("taskId").and_then(|id| self.calls.take(id)) {
            call.update(
                calls::exited(
                    task.get("exitCode").number(),
                    ItemStatus::Unknown,
                    line.text("outputTail").unwrap_or(""),
                ),
                sink,
            );
        }
    }

    /// The person's own command is a message with its input, and then one with its output.
    pub(super) fn own_command(&mut self, message: Json, sink: &mut Sink) {
        let origin = message.get("origin");
        if origin.text("kind") != Some("shell_command") {
            return;
        }
        let text = message.get("content").joined_text();
        let part = |tag| {
            element(&text, tag)
                .unwrap_or("")
                .trim_matches('\n')
                .replace("&lt;", "<")
                .replace("&gt;", ">")
                .replace("&quot;", "\"")
                .replace("&amp;", "&")
        };
        if origin.text("phase") == Some("input") {
            sink.start_turn(None);
            let item = Item {
                status: ItemStatus::InProgress,
                ..sink.item(Detail::command(Actor::User, self.cwd.clone()), part("bash-input"))
            };
            self.calls.wait(OWN, calls::Waiting::new(&item, sink));
            sink.put(item);
        } else if let Some(call) = self.calls.take(OWN) {
            call.update(
                calls::finished(origin.flag("isError"), part("bash-stdout") + &part("bash-stderr")),
                sink,
            );
            sink.end_turn(Outcome::Completed, None);
        }
    }
}

fn decision_key(call: &str) -> Key {
    Key::new("decision", call)
}
