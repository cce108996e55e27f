//! Tool calls, the requests for permission to make them, and their results.

use turnseal_core::{Actor, ChangeKind, Detail, Item, ItemStatus, ItemUpdate, Outcome};

use super::Reader;
use crate::json::Json;
use crate::memory::Key;
use crate::sink::{PERMISSION_MODE, Sink};
use crate::text::{leading_number, number_after};
use crate::{calls, toolbox};

impl Reader {
    /// A call is told in the reply, and again as it starts.
    pub(super) fn call(&mut self, name: Option<&str>, call: Json, sink: &mut Sink) {
        let (id, arguments) = (call.text("toolCallId"), call.get("arguments"));
        if id.and_then(|id| self.calls.find(id)).is_none() {
            let item = toolbox::call("", name.unwrap_or(""), arguments, self.cwd.as_deref());
            let creates = name == Some("create") || arguments.text("command") == Some("create");
            self.calls.begin(id, if creates { toolbox::creating(item) } else { item }, sink);
        }
    }

    pub(super) fn own_command(&mut self, call: Json, sink: &mut Sink) {
        let item = Item::new(
            "",
            Detail::command(Actor::User, self.cwd.clone()),
            call.get("arguments").text("command").unwrap_or(""),
        );
        sink.start_turn(None);
        self.calls.begin(
            call.text("toolCallId"),
            Item { status: ItemStatus::InProgress, ..item },
            sink,
        );
    }

    pub(super) fn request(&self, data: Json, sink: &mut Sink) {
        let about = data.get("permissionRequest");
        let text = ["fullCommandText", "fileName", "toolName", "url", "intention", "kind"]
            .into_iter()
            .find_map(|key| about.text(key));
        let parent = about
            .text("toolCallId")
            .and_then(|id| self.calls.find(id))
            .map(|call| call.item.clone());
        let id = data.text("requestId").unwrap_or("request");
        sink.setting(PERMISSION_MODE, data.text("permissionMode"));
        sink.memory.is_new(Key::new("request", id));
        sink.put(Item { parent, ..Item::approval(id, text.unwrap_or(""), None) });
    }

    pub(super) fn decision(&self, data: Json, sink: &mut Sink) {
        let kind = data.get("result").text("kind").unwrap_or("");
        let by = match data.text("decisionSource") {
            Some("human_response") => Some("user"),
            None if kind == "denied-interactively-by-user" => Some("user"),
            source => source,
        };
        let update = match kind {
            "cancelled" => calls::ended(ItemStatus::Cancelled, ""),
            kind => calls::decided(kind.starts_with("approved"), by),
        };
        match data
            .text("requestId")
            .filter(|id| sink.memory.recall(Key::new("request", id)).is_some())
        {
            Some(id) => sink.events.push(ItemUpdate { id: id.to_owned(), ..update }.into()),
            None => data
                .text("toolCallId")
                .and_then(|id| self.calls.find(id))
                .into_iter()
                .for_each(|call| call.update(update.clone(), sink)),
        }
    }

    pub(super) fn result(&mut self, data: Json, sink: &mut Sink) {
        let (result, error) = (data.get("result"), data.get("error"));
        let output = result.text("content").or(error.text("message")).unwrap_or("");
        let Some(call) = self.calls.answered(data.text("toolCallId"), output, sink) else { return };
        let status = if data.flag("success") { ItemStatus::Completed } else { ItemStatus::Failed };
        let (printed, trailer) =
            output.trim_end().rsplit_once('\n').unwrap_or(("", output.trim_end()));
        self.later_ending(trailer, sink);
        let trailer = Some(trailer)
            .filter(|line| call.is_command && line.starts_with('<') && line.ends_with('>'));
        let code = data
            .get("shellExecution")
            .get("exitCode")
            .number()
            .or_else(|| number_after(trailer?, "with exit code "));
        let shell =
            trailer.filter(|_| code.is_none()).and_then(|line| line.split_once("shellId: "));
        let update = match error.text("code") {
            Some("denied" | "rejected") => calls::ended(ItemStatus::Declined, output),
            _ if shell.is_some() => calls::ended(ItemStatus::Unknown, output),
            _ if call.is_command => {
                calls::exited(code, status, trailer.and(code).map_or(output, |_| printed))
            }
            _ => calls::ended(status, output),
        };
        let diff = call
            .edited_file
            .as_deref()
            .zip(result.text("detailedContent"))
            .filter(|_| call.tool == "edit");
        let changes = diff.and_then(|(file, diff)| {
            toolbox::applied(
                file,
                ChangeKind::Update,
                &without_blank_end(diff).unwrap_or_else(|| diff.to_owned()),
            )
        });
        call.update(ItemUpdate { changes, ..update }, sink);
        if data.flag("isUserRequested") {
            sink.end_turn(Outcome::Completed, None);
        }
        if let Some((_, rest)) = shell {
            self.calls.wait(&shell_id(rest.split([' ', '>']).next().unwrap_or("")), call);
        }
    }

    /// The last line of what was read from a shell may tell how its command has ended.
    fn later_ending(&mut self, line: &str, sink: &mut Sink) {
        let ending = line
            .strip_prefix("<command with id: ")
            .and_then(|rest| rest.split_once(" exited with exit code "));
        if let Some((shell, code)) = ending
            && let Some(call) = self.calls.take(&shell_id(shell))
        {
            call.update(calls::exited(leading_number(code), ItemStatus::Unknown, ""), sink);
        }
    }

    /// It may tell how a command in the background has ended.
    pub(super) fn notification(&mut self, data: Json, sink: &mut Sink) {
        let about = data.get("kind");
        if let Some(call) = about.text("shellId").and_then(|id| self.calls.take(&shell_id(id))) {
            call.update(
                calls::exited(about.get("exitCode").number(), ItemStatus::Unknown, ""),
                sink,
            );
        }
        sink.quote(Detail::Notice, about.kind(), data.text("content"));
    }
}

fn shell_id(id: &str) -> String {
    format!("shell/{id}")
}

/// Copilot takes a file's last line feed to begin another line, which no patch could find.
fn without_blank_end(diff: &str) -> Option<String> {
    let (before, last) =
        diff.strip_suffix(" \n").filter(|rest| rest.ends_with('\n'))?.rsplit_once("\n@@ ")?;
    let (ranges, lines) = last.split_once(" @@")?;
    let shorter = |range: &str| {
        let (start, count) = range.split_once(',')?;
        Some(format!("{start},{}", leading_number(count).filter(|count| *count > 1)? - 1))
    };
    let (old, new) = ranges.split_once(' ')?;
    Some(format!("{before}\n@@ {} {} @@{lines}", shorter(old)?, shorter(new)?))
}
