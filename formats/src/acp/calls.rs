//! Follows tool calls. Each update replaces only the fields that it carries.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use turnseal_core::{Actor, ChangeKind, Detail, FileChange, Item, ItemStatus, ItemUpdate};

use super::diffs::Change;
use super::output::Output;
use crate::codex::{patch, shell};
use crate::json::Json;
use crate::memory::Key;
use crate::sink::{self, Sink};
use crate::text::signed_lines;

/// Calls that never end must not make every snapshot larger.
const OPEN_CALLS_MAX: usize = 64;
const FILES_MAX: usize = 1000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Calls(VecDeque<Call>);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Call {
    id: String,
    kind: String,
    name: Option<String>,
    title: String,
    /// Its input, as JSON.
    input: Option<String>,
    command: Option<String>,
    cwd: Option<String>,
    /// Each path with its diff, and whether it is new.
    files: Vec<(String, Option<String>, bool)>,
    /// What its diffs say, where they name their operations.
    changes: Vec<Change>,
    is_refused: bool,
    /// Whether it has a terminal, and how that exited.
    has_terminal: bool,
    exit: Option<(ItemStatus, Option<i32>)>,
    /// Whether another item shows its terminal's command.
    is_shown_apart: bool,
    /// The text of its content's chunks.
    output: Output,
}

/// The content of an update, or the one part of a chunk.
pub(super) fn parts(update: Json<'_>) -> impl Iterator<Item = Json<'_>> {
    let content = update.get("content");
    content.items().chain(Some(content).filter(|part| part.is_object()))
}

/// Whether some item shows this terminal's command already.
pub(super) fn is_shown(terminal: &str, sink: &mut Sink) -> bool {
    sink.memory.recall(Key::new("terminal", terminal)).is_some()
}

fn key(id: &str) -> Key {
    Key::new("call", id)
}

impl Calls {
    pub(super) fn has_open_command(&self) -> bool {
        self.0.iter().any(|call| call.kind == "execute")
    }

    pub(super) fn update(&mut self, update: Json, is_cancelling: bool, sink: &mut Sink) {
        let id = update.text("toolCallId").unwrap_or("call");
        let is_start = update.text("sessionUpdate") == Some("tool_call");
        let mut call = match (self.take(id), sink.memory.recall(key(id))) {
            (Some(call), _) => call,
            // Some agents number their calls anew in each turn.
            (None, Some(turn)) if !is_start || turn == sink.numbering.turn => {
                return sink.update(turn, late_news(update, id, is_cancelling));
            }
            (None, _) => Call::new(id),
        };
        let mut output = std::mem::take(&mut call.output);
        let before = call.clone();
        call.take_in(update);
        for terminal in parts(update).filter_map(|part| part.text("terminalId")) {
            let is_first = !std::mem::replace(&mut call.has_terminal, true);
            call.is_shown_apart |= is_first && is_shown(terminal, sink);
        }
        // Emitting the item again clears its output, which must then be sent again.
        let is_put = call != before || before == Call::new(id);
        if is_put {
            call.put(sink);
        }
        let mut news = news(update, &call, is_cancelling);
        if let Some(text) = update.get("content").get("content").text("text") {
            output.push(text.as_bytes(), (sink.numbering.turn, id), sink);
        } else if news.output.is_some() {
            output = Output::default();
        } else if is_put || news.status.is_some() {
            output.news();
            news.output = Some(output.text()).filter(|text| !text.is_empty());
        }
        call.output = output;
        if news.status == Some(ItemStatus::Completed) && call.kind == "execute" {
            call.put_side_effects(sink);
        }
        if news.status.is_none() {
            self.keep(call);
        }
        if news.status.is_some() || news.output.is_some() {
            sink.events.push(news.into());
        }
    }

    /// The open command that a terminal which runs `command` is most likely for.
    pub(super) fn awaiting(&self, command: &str) -> Option<String> {
        let free = || self.0.iter().filter(|call| call.kind == "execute" && !call.has_terminal);
        let same =
            free().find(|call| call.command.as_deref().is_some_and(|own| command.contains(own)));
        same.or_else(|| free().find(|call| call.command.is_none())).map(|call| call.id.clone())
    }

    /// Gives an open call its terminal's command, and returns whether there is such a call.
    pub(super) fn runs(
        &mut self,
        id: &str,
        command: &str,
        cwd: Option<&str>,
        sink: &mut Sink,
    ) -> bool {
        let Some(call) = self.0.iter_mut().find(|call| call.id == id) else { return false };
        call.run(command, cwd);
        call.has_terminal = true;
        call.put(sink);
        true
    }

    pub(super) fn exited(&mut self, id: &str, exit: (ItemStatus, Option<i32>)) {
        self.0.iter_mut().filter(|call| call.id == id).for_each(|call| call.exit = Some(exit));
    }

    /// Emits the output of the calls that have not ended.
    pub(super) fn flush(&mut self, sink: &mut Sink) {
        for call in &mut self.0 {
            if let output @ Some(_) = call.output.news() {
                sink.events.push(
                    ItemUpdate { id: call.id.clone(), output, ..ItemUpdate::default() }.into(),
                );
            }
        }
    }

    /// Takes in the call of a request for permission, and returns what it would do.
    pub(super) fn propose(&mut self, proposal: Json, sink: &mut Sink) -> Option<String> {
        let id = proposal.text("toolCallId")?;
        let Some(mut call) =
            self.take(id).or_else(|| sink.memory.recall(key(id)).is_none().then(|| Call::new(id)))
        else {
            return proposal.text("title").map(str::to_owned);
        };
        // A proposal can spell the input of a known call differently.
        let input = call.input.clone().filter(|input| input != "{}");
        call.take_in(proposal);
        call.input = input.or(call.input);
        if let Some(command) = proposal.text("command") {
            call.run(command, proposal.text("cwd"));
        }
        call.put(sink);
        let text = call.described().1;
        self.keep(call);
        Some(text)
    }

    pub(super) fn refuse(&mut self, id: &str, sink: &mut Sink) {
        if let Some(call) = self.0.iter_mut().find(|call| call.id == id) {
            call.is_refused = true;
            sink.events.push(ItemUpdate::ended(id, ItemStatus::Declined).into());
        }
    }

    fn take(&mut self, id: &str) -> Option<Call> {
        self.0.remove(self.0.iter().position(|call| call.id == id)?)
    }

    fn keep(&mut self, call: Call) {
        if self.0.len() == OPEN_CALLS_MAX {
            self.0.pop_front();
        }
        self.0.push_back(call);
    }
}

impl Call {
    fn new(id: &str) -> Self {
        Self { id: id.to_owned(), ..Self::default() }
    }

    fn run(&mut self, command: &str, cwd: Option<&str>) {
        (self.kind, self.command) = ("execute".to_owned(), Some(command.to_owned()));
        self.cwd = cwd.map(str::to_owned).or(self.cwd.take());
    }

    fn take_in(&mut self, update: Json) {
        let input = update.get("rawInput");
        update.text("kind").into_iter().for_each(|kind| self.kind = kind.to_owned());
        update.text("title").into_iter().for_each(|title| self.title = title.to_owned());
        self.name = update.text("name").map(str::to_owned).or(self.name.take());
        self.input = input.to_input().map(|input| input.to_string()).or(self.input.take());
        // A terminal's command is more exact than the call's input.
        let asked = shell::script(input.get("command"));
        let asked = asked.filter(|_| !self.has_terminal || self.command.is_none());
        self.command = asked.or(self.command.take());
        let changes: Vec<_> = parts(update).flat_map(Change::all).take(FILES_MAX).collect();
        if !changes.is_empty() && !update.get("content").is_object() {
            self.changes.clear();
        }
        self.changes.extend(changes);
        self.changes.truncate(FILES_MAX);
        self.cwd =
            input.text("workdir").or(input.text("cwd")).map(str::to_owned).or(self.cwd.take());
        let diffs = parts(update).filter(|part| part.kind() == "diff");
        for part in update.get("locations").items().chain(diffs) {
            let Some(path) = part.text("path") else { continue };
            let at =
                self.files.iter().position(|(known, ..)| known == path).unwrap_or(self.files.len());
            if at == self.files.len() && at < FILES_MAX {
                self.files.push((path.to_owned(), None, false));
            }
            if let Some((file, new)) = self.files.get_mut(at).zip(part.get("newText").str()) {
                let old = part.text("oldText").unwrap_or("");
                (file.1, file.2) = (Some(diff(old, new)), old.is_empty());
            }
        }
        if let Some((file, content)) = self.files.first_mut().zip(input.text("content")) {
            file.1.get_or_insert_with(|| signed_lines('+', content));
        }
        let exists = update.get("rawOutput").get("metadata").get("exists");
        if let Some(file) = self.files.first_mut().filter(|_| exists.exists()) {
            file.2 = exists.to_value() == false;
        }
    }

    fn described(&self) -> (Detail, String) {
        let change = |(path, diff, is_new): &(String, Option<String>, bool)| FileChange {
            path: path.clone(),
            change: match (&*self.kind, is_new) {
                ("delete", _) => ChangeKind::Delete,
                (_, true) => ChangeKind::Add,
                _ => ChangeKind::Update,
            },
            moved_to: None,
            diff: diff.clone(),
        };
        // An agent that sends no input shows the command as the title.
        let shown = self.title.split(" [current working directory ").next();
        let command = self.command.as_deref().or(shown.filter(|_| self.input.is_none()));
        match (&*self.kind, command, &self.files[..]) {
            ("execute", Some(command), _) if !self.is_shown_apart => {
                (Detail::command(Actor::Agent, self.cwd.clone()), command.to_owned())
            }
            (kind, ..) if kind != "execute" && !self.changes.is_empty() => self.changed(),
            ("move", _, [from, to]) => {
                let changes = vec![FileChange { moved_to: Some(to.0.clone()), ..change(from) }];
                (Detail::FileChange { changes }, from.0.clone())
            }
            ("edit" | "delete" | "move", _, files @ [_, ..]) => {
                let paths: Vec<&str> = files.iter().map(|(path, ..)| path.as_str()).collect();
                (
                    Detail::FileChange { changes: files.iter().map(change).collect() },
                    paths.join(", "),
                )
            }
            _ => (Detail::ToolCall, self.title.clone()),
        }
    }

    fn changed(&self) -> (Detail, String) {
        patch::described(self.changes.iter().map(Change::file_change).collect())
    }

    /// The files that a command is said to have changed.
    fn put_side_effects(&self, sink: &mut Sink) {
        if !self.changes.is_empty() {
            let (detail, text) = self.changed();
            let item = sink.item(detail, text);
            sink.put(Item { parent: Some(self.id.clone()), ..item });
        }
    }

    fn put(&self, sink: &mut Sink) {
        let (detail, text) = self.described();
        let tool =
            self.name.as_deref().unwrap_or(if self.kind.is_empty() { "other" } else { &self.kind });
        let input = self.input.as_ref().and_then(|input| serde_json::from_str(input).ok());
        let status = if self.is_refused { ItemStatus::Declined } else { ItemStatus::InProgress };
        let turn = sink.some_turn();
        sink.memory.remember(key(&self.id), turn);
        sink.put(Item { input, status, ..sink::call(&self.id, tool, detail, text) });
    }
}

/// The update for a call that has ended and is no longer remembered.
fn late_news(update: Json, id: &str, is_cancelling: bool) -> ItemUpdate {
    let changes: Vec<_> =
        parts(update).flat_map(Change::all).map(|one| one.file_change()).collect();
    let changes = Some(changes).filter(|all| !all.is_empty() && !update.get("content").is_object());
    ItemUpdate { changes, ..news(update, &Call::new(id), is_cancelling) }
}

/// The update for a call's status and output. Agents also report `completed` for a command that
/// failed, or that a cancel killed.
fn news(update: Json, call: &Call, is_cancelling: bool) -> ItemUpdate {
    let raw = update.get("rawOutput");
    let codes = [raw.get("metadata").get("exit"), raw.get("exit_code"), raw.get("exitCode")];
    let exit_code =
        codes.into_iter().find_map(Json::number).or(call.exit.and_then(|(_, code)| code));
    let status = match (update.text("status"), exit_code) {
        (Some("completed"), None) if call.exit == Some((ItemStatus::Cancelled, None)) => {
            Some(ItemStatus::Cancelled)
        }
        (Some("completed"), Some(0)) => Some(ItemStatus::Completed),
        (Some("completed" | "failed"), Some(_)) => Some(ItemStatus::Failed),
        (Some("completed"), None) if is_cancelling && call.kind == "execute" => {
            Some(ItemStatus::Cancelled)
        }
        (Some("completed"), None) => Some(ItemStatus::Completed),
        (Some("failed"), None) if call.is_refused => Some(ItemStatus::Declined),
        (Some("failed"), None) if !is_cancelling => Some(ItemStatus::Failed),
        (Some("failed" | "cancelled"), _) => Some(ItemStatus::Cancelled),
        _ => None,
    };
    let texts = update.get("content").items().filter_map(|part| part.get("content").text("text"));
    // Before the call runs, its content only describes it.
    let output = Some(texts.collect::<Vec<_>>().join("\n"))
        .filter(|text| !text.is_empty() && update.text("status") != Some("pending"))
        .or_else(|| raw.str().or(raw.text("output")).map(str::to_owned));
    ItemUpdate { id: call.id.clone(), status, exit_code, output, ..ItemUpdate::default() }
}

/// The lines between what both texts begin and end with.
fn diff(old: &str, new: &str) -> String {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let start = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let ends = old[start..].iter().rev().zip(new[start..].iter().rev());
    let end = ends.take_while(|(old, new)| old == new).count();
    let [old, new] = [old, new].map(|lines| lines[start..lines.len() - end].concat());
    signed_lines('-', &old) + &signed_lines('+', &new)
}
