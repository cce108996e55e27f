//! Tool calls, the decisions on them, and their results.

use turnseal_core::{ChangeKind, ItemStatus, ItemUpdate};

use super::Reader;
use crate::json::Json;
use crate::sink::Sink;
use crate::{calls, gemini, toolbox};

const DECLINED: &str = "but that permission was declined";
const CANCELLED: &str = "[Operation Cancelled]";
const IN_BACKGROUND: &str = "Background shell started";

impl Reader {
    pub(super) fn call(&mut self, call: Json, sink: &mut Sink) {
        let arguments = call.get("args");
        let (name, arguments) = match (call.text("name"), arguments.text("name")) {
            (Some("tool_call"), Some(wrapped)) => (wrapped, arguments.get("arguments")),
            (Some(name), _) => (name, arguments),
            (None, _) => return,
        };
        self.calls.begin(
            call.text("id"),
            toolbox::call("", name, arguments, self.cwd.as_deref()),
            sink,
        );
    }

    pub(super) fn decision(&self, event: Json, sink: &mut Sink) {
        if let Some(call) = event.text("call_id").and_then(|id| self.calls.find(id))
            && let Some(decision @ ("accept" | "modify" | "reject")) = event.text("decision")
        {
            call.update(calls::decided(decision != "reject", Some("user")), sink);
        }
    }

    pub(super) fn results(&mut self, line: Json, sink: &mut Sink) {
        let answers =
            line.get("message").get("parts").items().map(|part| part.get("functionResponse"));
        for answer in answers.filter(|answer| answer.exists()) {
            let (response, result) = (answer.get("response"), line.get("toolCallResult"));
            let output = ["output", "error"]
                .into_iter()
                .find_map(|key| response.get(key).str())
                .unwrap_or("");
            let Some(call) =
                self.calls.answered(answer.text("id").or(result.text("callId")), output, sink)
            else {
                continue;
            };
            let (display, opening) =
                (result.get("resultDisplay"), output.lines().next().unwrap_or(""));
            let status = match result.text("status") {
                Some("cancelled") => ItemStatus::Cancelled,
                _ if opening.starts_with(CANCELLED) => ItemStatus::Cancelled,
                Some("error") => ItemStatus::Failed,
                _ if response.get("error").exists() => ItemStatus::Failed,
                _ if call.is_command && opening.starts_with(IN_BACKGROUND) => ItemStatus::Unknown,
                _ => ItemStatus::Completed,
            };
            let update = match display.kind() {
                "shell_result" => calls::exited(
                    display.get("exitCode").number(),
                    status,
                    display.text("output").unwrap_or(""),
                ),
                _ if status != ItemStatus::Completed && opening.contains(DECLINED) => {
                    calls::declined(Some("settings"), output)
                }
                _ => gemini::tools::ended("", &call.tool, status, Some(output)),
            };
            // A diff that was too long is only a preview.
            let diff = call
                .edited_file
                .as_deref()
                .zip(display.text("fileDiff"))
                .filter(|_| !display.flag("truncatedForSession"));
            let changes = diff.and_then(|(file, diff)| {
                toolbox::applied(
                    file,
                    if diff.contains("\n@@ -0,0 ") { ChangeKind::Add } else { ChangeKind::Update },
                    diff,
                )
            });
            call.update(ItemUpdate { changes, ..update }, sink);
        }
    }
}
