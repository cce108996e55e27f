//! Tool calls and their results.
//!
//! A result appears in its call's record and again in a `user` message. The record says more, but a
//! call that was refused may never get one.

use turnseal_core::{ChangeKind, ItemStatus, ItemUpdate, Outcome};

use super::Reader;
use super::messages::parts;
use crate::json::Json;
use crate::memory::Key;
use crate::sink::{Sink, TurnNumber};
use crate::text::{leading_number, start_of};
use crate::toolbox;

pub(crate) const SHELL: &str = "run_shell_command";
const REFUSALS: [&str; 4] =
    ["was canceled by the user", "User denied", "did not allow", "denied by policy"];
/// The lines that Gemini CLI puts after a command's output.
const TRAILERS: [&str; 4] =
    ["Exit Code: ", "Signal: ", "Background PIDs: ", "Process Group PGID: "];

fn call_key(id: &str) -> Key {
    Key::new("call", id)
}

fn result_key(id: &str) -> Key {
    Key::new("result", id)
}

impl Reader {
    pub(super) fn calls(&mut self, calls: Json, turn: TurnNumber, sink: &mut Sink) {
        let mut ids = Vec::new();
        for call in calls.items() {
            self.workspace.used(call, sink);
            let id = call.text("id").map_or_else(|| toolbox::unused_id(None, sink), str::to_owned);
            if sink.memory.remember(call_key(&id), turn).is_none() {
                let (name, cwd) = (call.text("name").unwrap_or(""), self.workspace.cwd());
                sink.put_in(turn, toolbox::call(&id, name, call.get("args"), cwd));
                self.is_answered = false;
            }
            ids.push(id);
        }
        for (call, id) in calls.items().zip(ids) {
            self.result(&id, call, sink);
        }
    }

    fn result(&mut self, id: &str, call: Json, sink: &mut Sink) {
        let status = match call.text("status") {
            Some("success") => ItemStatus::Completed,
            Some("error") => ItemStatus::Failed,
            Some("cancelled") => ItemStatus::Cancelled,
            _ => return,
        };
        if !sink.memory.is_new(result_key(id)) {
            return;
        }
        sink.date(call.get("timestamp").time());
        // The results of calls that ran together can all stand on each of them.
        let answers = parts(call.get("result")).map(|part| part.get("functionResponse"));
        let own = answers.clone().find(|answer| answer.text("id") == Some(id));
        let answer = own.or(answers.clone().find(|answer| answer.exists()));
        let (name, display) = (call.text("name").unwrap_or(""), call.get("resultDisplay"));
        let output = answer.and_then(output).or(display.str()).or(call.get("result").str());
        let mut update = ended(id, name, status, output);
        if let Some((file, diff)) = toolbox::file_of(call.get("args")).zip(display.text("fileDiff"))
        {
            let is_new = display.flag("isNewFile") || diff.contains("\n@@ -0,0 ");
            let change = if is_new { ChangeKind::Add } else { ChangeKind::Update };
            update.changes = toolbox::applied(file, change, diff);
        }
        self.end_call(update, sink);
        if name == "complete_task" && status == ItemStatus::Completed {
            sink.end_turn(Outcome::Completed, None);
        }
    }

    /// A `functionResponse` in a `user` message.
    pub(super) fn answer(&mut self, answer: Json, sink: &mut Sink) {
        let Some(id) = answer.text("id") else { return };
        if sink.memory.recall(result_key(id)).is_none()
            && sink.memory.is_new(Key::new("answer", id))
        {
            let has_failed = answer.get("response").get("error").exists();
            let status = if has_failed { ItemStatus::Failed } else { ItemStatus::Completed };
            let name = answer.text("name").unwrap_or("");
            self.end_call(ended(id, name, status, output(answer)), sink);
        }
    }

    fn end_call(&mut self, update: ItemUpdate, sink: &mut Sink) {
        if let Some(turn) = sink.memory.recall(call_key(&update.id)) {
            self.was_stopped =
                matches!(update.status, Some(ItemStatus::Cancelled | ItemStatus::Declined));
            sink.update(turn, update);
        }
    }
}

fn output(answer: Json<'_>) -> Option<&str> {
    ["output", "error"].into_iter().find_map(|key| answer.get("response").get(key).str())
}

/// The update that ends a call with the reported `status`. For a command, success only means that
/// it ran.
pub(crate) fn ended(id: &str, tool: &str, status: ItemStatus, output: Option<&str>) -> ItemUpdate {
    let output = output.map(|text| {
        let inside = text.strip_prefix("<untrusted_context>\n");
        inside.and_then(|text| text.strip_suffix("\n</untrusted_context>")).unwrap_or(text)
    });
    let opening = start_of(output.and_then(|text| text.lines().next()).unwrap_or(""), 1000);
    let is_refusal = REFUSALS.iter().any(|words| opening.contains(words));
    let update = |(status, exit_code), output: Option<&str>| ItemUpdate {
        output: output.map(str::to_owned),
        exit_code,
        ..ItemUpdate::ended(id, status)
    };
    match output.filter(|_| tool == SHELL).and_then(report) {
        Some((ending, text)) if status == ItemStatus::Completed => update(ending, Some(text)),
        Some(((_, code), text)) => update((status, code.filter(|code| *code != 0)), Some(text)),
        None if status != ItemStatus::Completed && is_refusal => {
            update((ItemStatus::Declined, None), output)
        }
        None if tool == SHELL && opening.starts_with("Command was ") => {
            update((ItemStatus::Cancelled, None), output)
        }
        None => update((status, None), output),
    }
}

/// How a command ended and what it printed, from Gemini CLI's report of one that ran to its end.
///
/// Early versions open with `Command:` and write every trailer, with `(none)` for no value.
fn report(text: &str) -> Option<((ItemStatus, Option<i32>), &str)> {
    let early = || Some(text.strip_prefix("Command: ")?.split_once("\nOutput: ")?.1);
    let mut output = text.strip_prefix("Output: ").or_else(early)?;
    let mut values = [None; TRAILERS.len()];
    for (label, value) in TRAILERS.iter().zip(&mut values).rev() {
        let last = output.rsplit_once('\n');
        if let Some((rest, given)) = last.and_then(|(r, line)| Some((r, line.strip_prefix(label)?)))
        {
            (output, *value) = (rest, leading_number(given));
        }
    }
    let ending = match values {
        [None | Some(0), Some(1..), ..] => (ItemStatus::Failed, None),
        [code, ..] => toolbox::exited(code.unwrap_or(0)),
    };
    let output = output.strip_suffix("\nError: (none)").unwrap_or(output);
    Some((ending, if output == "(empty)" { "" } else { output }))
}
