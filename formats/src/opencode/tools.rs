//! Turns a tool call and its result, in the shape of any version, into items.

use turnseal_core::{Actor, ChangeKind, Detail, FileChange, Item, ItemStatus};

use crate::codex::patch::{asked, described};
use crate::json::Json;
use crate::sink::{self, call};
use crate::text::gist;
use crate::toolbox::{asked_diff, changes};

/// In version 1 and in `run`, only these words tell a refusal or an abort from any other error.
const REJECTED: &str = "The user rejected permission";
const DECLINED: &str = "The user declined this tool call";
const DENIED: &str = "The user has specified a rule which prevents";
const DISMISSED: &str = "The user dismissed this question";
const ABORTED: [&str; 2] = ["Tool execution aborted", "Tool execution interrupted"];
const COMMAND_ABORTED: &str = "User aborted the command";
/// The only sign in version 2 that a written file existed before.
const OVERWRITTEN: &str = "Wrote file successfully:";

/// A call as it stands.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub(super) id: &'a str,
    pub(super) name: &'a str,
    pub(super) status: &'a str,
    pub(super) input: Json<'a>,
    /// Text, or a list of texts and files.
    pub(super) output: Json<'a>,
    /// Text, or an object with a `type` and a `message`.
    pub(super) error: Json<'a>,
    pub(super) metadata: Json<'a>,
}

impl<'a> Call<'a> {
    /// `state` holds the input and the result.
    pub(super) fn new(id: Option<&'a str>, name: Option<&'a str>, state: Json<'a>) -> Self {
        let content = Some(state.get("content")).filter(|content| content.exists());
        Self {
            id: id.unwrap_or("call"),
            name: name.unwrap_or("tool"),
            status: state.text("status").unwrap_or(""),
            input: state.get("input"),
            output: content.unwrap_or(state.get("output")),
            error: state.get("error"),
            metadata: state.get("metadata"),
        }
    }

    /// A `tool` part. Version 2's `run` names the part apart, and wraps the metadata.
    pub(super) fn of_part(part: Json<'a>) -> Self {
        let call = Self::new(part.text("callID"), part.text("tool"), part.get("state"));
        match part.text("id").filter(|_| part.get("partID").exists()) {
            Some(id) => Self { id, metadata: call.metadata.get("metadata"), ..call },
            None => call,
        }
    }

    pub(super) fn item(self) -> Item {
        let output = self.output();
        let (detail, text) = self.describe(output.as_deref().unwrap_or(""));
        Item {
            status: self.status(output.as_deref().unwrap_or("")),
            input: self.input.to_input(),
            output,
            ..call(self.id, self.name, detail, text)
        }
    }

    /// The items of the calls that this one's program has made, which is how MCP tools are called.
    pub(super) fn inner(self) -> Vec<Item> {
        let made = self.metadata.get("toolCalls").items();
        made.map(|made| Call::new(None, made.text("tool"), made).item()).collect()
    }

    /// Whether the model is not asked again after this call. With feedback on a refusal, it is.
    pub(super) fn ends_turn(self) -> bool {
        let error = self.error_text().unwrap_or("");
        error == DECLINED
            || error.contains(DISMISSED)
            || error.contains(REJECTED) && !error.contains("feedback")
    }

    fn is_shell(self) -> bool {
        matches!(self.name, "bash" | "shell" | "background_process")
    }

    fn error_text(self) -> Option<&'a str> {
        self.error.str().or(self.error.text("message"))
    }

    /// A command's output is the first text. OpenCode's remarks on it follow.
    fn output(self) -> Option<String> {
        let first = self.output.items().next().filter(|_| self.is_shell());
        let output = first
            .map_or_else(|| self.output.joined_text(), |first| first.get("text").joined_text());
        let error = self.error_text().filter(|error| !error.is_empty());
        match error {
            _ if output.is_empty() => error.map(str::to_owned),
            Some(error) => Some(format!("{output}\n{error}")),
            None => Some(output),
        }
    }

    fn describe(self, output: &str) -> (Detail, String) {
        let Self { name, input, metadata, .. } = self;
        let path = input.text("filePath").or(input.text("path"));
        match (name, input.get("command").str(), path) {
            (_, Some(command), _) if self.is_shell() => {
                let cwd = input.text("workdir").map(str::to_owned);
                let exit_code = metadata.get("exit").number();
                (Detail::Command { by: Actor::Agent, cwd, exit_code }, command.to_owned())
            }
            ("write" | "edit" | "multiedit", _, Some(path)) => {
                let existed = metadata.flag("exists") || output.starts_with(OVERWRITTEN);
                let is_new = name == "write" && !existed;
                let change = if is_new { ChangeKind::Add } else { ChangeKind::Update };
                let listed = || metadata.get("files").items().find_map(diff_of);
                let diff = hunks(metadata.text("diff")).or_else(listed);
                let asked = || asked_diff(input, &["oldString"], &["newString", "content"]);
                let changes = changes(path, change, diff.unwrap_or_else(asked));
                (Detail::FileChange { changes }, path.to_owned())
            }
            ("apply_patch" | "patch", ..) => match self.patched() {
                files if files.is_empty() => (Detail::ToolCall, gist(input)),
                files => described(files),
            },
            ("todowrite" | "todo", ..) => {
                (sink::plan(input.get("todos"), "content"), String::new())
            }
            _ => {
                let question = input.get("questions").items().find_map(|one| one.text("question"));
                let subject = input.text("filePath").or(path.filter(|_| name == "read"));
                (Detail::ToolCall, subject.or(question).map_or_else(|| gist(input), str::to_owned))
            }
        }
    }

    /// Version 2 lists a moved file under one name, so the other comes from the patch itself.
    fn patched(self) -> Vec<FileChange> {
        let mut files: Vec<_> = self.metadata.get("files").items().filter_map(patched).collect();
        for asked in asked(self.input.text("patchText").unwrap_or(""), "") {
            let Some(to) = asked.moved_to else { continue };
            let is_it = |file: &&mut FileChange| {
                file.moved_to.is_none() && (file.path == to || file.path == asked.path)
            };
            if let Some(file) = files.iter_mut().find(is_it) {
                (file.path, file.moved_to) = (asked.path, Some(to));
            }
        }
        files
    }

    /// A command that failed, timed out or was aborted is `completed` all the same, and so is a
    /// program that threw. The user's own commands have no `exit`.
    fn status(self, output: &str) -> ItemStatus {
        let (metadata, is_shell) = (self.metadata, self.is_shell());
        let exit = metadata.fields().find(|(key, _)| *key == "exit").filter(|_| is_shell);
        let is_cut_short = || {
            metadata.flag("timeout")
                || metadata.get("signal").exists()
                || output.contains(COMMAND_ABORTED)
        };
        match (self.status, exit.map(|(_, code)| code.number::<i64>())) {
            ("completed", None) if is_shell && is_cut_short() => ItemStatus::Cancelled,
            ("completed", None) if metadata.flag("error") => ItemStatus::Failed,
            ("completed", None | Some(Some(0))) => ItemStatus::Completed,
            ("completed", Some(None)) => ItemStatus::Cancelled,
            ("completed", _) => ItemStatus::Failed,
            ("error", _) => self.failure(),
            ("pending" | "streaming" | "running", _) => ItemStatus::InProgress,
            _ => ItemStatus::Unknown,
        }
    }

    fn failure(self) -> ItemStatus {
        let (kind, error) = (self.error.kind(), self.error_text().unwrap_or(""));
        // A rule's denial names the action, where the system's would name a file.
        let action = error.strip_prefix("Permission denied: ");
        if kind == "permission.rejected"
            || action.is_some_and(|action| action.chars().all(|c| c.is_alphabetic() || c == '_'))
            || [REJECTED, DECLINED, DENIED, DISMISSED].iter().any(|words| error.contains(words))
        {
            ItemStatus::Declined
        } else if kind == "aborted" || ABORTED.contains(&error) {
            ItemStatus::Cancelled
        } else {
            ItemStatus::Failed
        }
    }
}

fn patched(file: Json) -> Option<FileChange> {
    let change = match file.text("type").or(file.text("status")) {
        Some("add" | "added") => ChangeKind::Add,
        Some("delete" | "deleted") => ChangeKind::Delete,
        _ => ChangeKind::Update,
    };
    Some(FileChange {
        path: file.text("filePath").or(file.text("file"))?.to_owned(),
        change,
        moved_to: file.text("movePath").map(str::to_owned),
        diff: diff_of(file),
    })
}

/// A listed file's diff, unless OpenCode has kept only its start.
fn diff_of(file: Json) -> Option<String> {
    hunks(file.text("patch").or(file.text("diff")).filter(|_| !file.flag("more")))
}

/// A unified diff without its header.
fn hunks(diff: Option<&str>) -> Option<String> {
    diff?.split_once("\n@@").map(|(_, rest)| format!("@@{rest}"))
}
