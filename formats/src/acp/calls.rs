//! Tool calls, of which each update replaces only the fields that it carries.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use turnseal_core::{Actor, ChangeKind, Detail, FileChange, Item, ItemStatus, ItemUpdate};

use crate::codex::shell;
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
    is_refused: bool,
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
                return sink.update(turn, news(update, &Call::new(id), is_cancelling));
            }
            (None, _) => Call::new(id),
        };
        let before = call.clone();
        call.take_in(update);
        if call != before || before == Call::new(id) {
            call.put(sink);
        }
        let news = news(update, &call, is_cancelling);
        if news.status.is_none() {
            self.keep(call);
        }
        if news.status.is_some() || news.output.is_some() {
            sink.events.push(news.into());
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

    fn take_in(&mut self, update: Json) {
        let input = update.get("rawInput");
        update.text("kind").into_iter().for_each(|kind| self.kind = kind.to_owned());
        update.text("title").into_iter().for_each(|title| self.title = title.to_owned());
        self.name = update.text("name").map(str::to_owned).or(self.name.take());
        self.input = input.to_input().map(|input| input.to_string()).or(self.input.take());
        self.command = shell::script(input.get("command")).or(self.command.take());
        self.cwd =
            input.text("workdir").or(input.text("cwd")).map(str::to_owned).or(self.cwd.take());
        let parts = update.get("content").items().filter(|part| part.kind() == "diff");
        let parts = parts.flat_map(|part| [part].into_iter().chain(part.get("changes").items()));
        for part in update.get("locations").items().chain(parts) {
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
            ("execute", Some(command), _) => {
                (Detail::command(Actor::Agent, self.cwd.clone()), command.to_owned())
            }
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

/// `completed` is also said of a command that failed, or that a cancel killed.
fn news(update: Json, call: &Call, is_cancelling: bool) -> ItemUpdate {
    let raw = update.get("rawOutput");
    let codes = [raw.get("metadata").get("exit"), raw.get("exit_code"), raw.get("exitCode")];
    let exit_code = codes.into_iter().find_map(Json::number);
    let status = match (update.text("status"), exit_code) {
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
