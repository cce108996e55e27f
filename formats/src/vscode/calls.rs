//! Tool calls. A response's parts show them in order, and the rounds in its result have their
//! arguments and output, under other names and at times under other ids.

use std::collections::{HashMap, HashSet};

use turnseal_core::{Actor, ChangeKind, Detail, FileChange, Item, ItemStatus, ItemUpdate};

use crate::codex::patch;
use crate::json::Json;
use crate::sink::{self, Sink};
use crate::text::local_path;
use crate::{calls, toolbox};

const SHELL: &str = "run_in_terminal";
const EDITED: &str = "successfully edited";

/// The path of a serialised URI.
pub(super) fn file_of(uri: Json) -> Option<String> {
    uri.text("path").map(local_path)
}

/// A call and a URI spell a Windows path differently.
fn file_key(file: &str) -> String {
    if file.starts_with('/') { file.to_owned() } else { file.replace('\\', "/").to_lowercase() }
}

fn is_call(part: Json) -> bool {
    part.text("kind").is_some_and(|kind| kind.starts_with("toolInvocation"))
}

/// The calls in a result's rounds.
pub(super) struct Rounds<'a> {
    /// Those that no part has claimed.
    calls: Vec<Option<Json<'a>>>,
    places: HashMap<&'a str, usize>,
    results: HashMap<&'a str, Json<'a>>,
    /// Whether no part has a round's id, so that they are paired in order.
    is_by_order: bool,
    /// The files that calls have changed, as [`file_key`] spells them, and whether they deleted them.
    edited: HashSet<(String, bool)>,
}

impl<'a> Rounds<'a> {
    pub(super) fn of(about: Json<'a>, parts: &[Json]) -> Self {
        let calls = Vec::from_iter(
            about.get("toolCallRounds").items().flat_map(|round| round.get("toolCalls").items()),
        );
        let places = HashMap::from_iter(
            calls.iter().enumerate().filter_map(|(place, call)| Some((own_id(*call)?, place))),
        );
        let is_by_order = !parts
            .iter()
            .filter_map(|part| part.text("toolCallId"))
            .any(|id| places.contains_key(id));
        let results = about.get("toolCallResults").fields().collect();
        Self {
            calls: calls.into_iter().map(Some).collect(),
            places,
            results,
            is_by_order,
            edited: HashSet::new(),
        }
    }

    fn claim(&mut self, part: Json, tool: &str) -> Option<Json<'a>> {
        let is_alike = |call: &Option<Json>| {
            call.is_some_and(|call| (call.text("name") == Some(SHELL)) == (tool == SHELL))
        };
        let place = match self.is_by_order {
            true if part.get("subAgentInvocationId").exists() => None,
            true => self.calls.iter().position(is_alike),
            false => self.places.get(part.text("toolCallId")?).copied(),
        };
        self.calls.get_mut(place?)?.take()
    }

    /// The item of a round's call, and its output if it has one.
    fn item(&self, call: Json) -> (Item, Option<String>) {
        let name = call.text("name").unwrap_or("");
        let item = toolbox::call_in_text(name, call.text("arguments").unwrap_or(""), None);
        let output = call
            .text("id")
            .and_then(|id| self.results.get(id))
            .map(|result| leaves(result.get("content")));
        (if name == "create_file" { toolbox::creating(item) } else { item }, output)
    }

    pub(super) fn call(&mut self, part: Json, later: &[Json], sink: &mut Sink) {
        let (tool, data) = (part.text("toolId").unwrap_or(""), part.get("toolSpecificData"));
        if tool.ends_with("_internal") {
            return;
        }
        let shown = part.get("invocationMessage");
        let (mut item, output) =
            self.claim(part, tool).map(|call| self.item(call)).unwrap_or_else(|| {
                let text = shown.str().or(shown.text("value")).unwrap_or("");
                (sink::call("", tool.trim_start_matches("copilot_"), Detail::ToolCall, text), None)
            });
        let typed = ["userEdited", "toolEdited", "original"]
            .into_iter()
            .find_map(|key| data.get("commandLine").text(key));
        if let Some(command) =
            typed.or(data.text("command")).filter(|_| data.text("kind") == Some("terminal"))
        {
            (item.detail, item.text) = (
                Detail::command(Actor::Agent, file_of(data.get("cwd"))),
                command.trim_start().to_owned(),
            );
        }
        let confirmed = part.get("isConfirmed");
        let by = match confirmed.get("type").number::<u8>() {
            Some(2 | 3) => Some("settings"),
            Some(0 | 4 | 5) => Some("user"),
            _ => None,
        };
        let is_refused = matches!(confirmed.get("type").number::<u8>(), Some(0 | 5))
            || confirmed.to_string() == "false";
        let is_applied = later
            .iter()
            .take_while(|part| !is_call(**part))
            .any(|part| part.text("kind").is_some_and(|kind| kind.ends_with("EditGroup")));
        let ending = match &item.detail {
            _ if is_refused => calls::declined(by, output.unwrap_or_default()),
            Detail::Command { .. } => {
                let printed = data.get("terminalCommandOutput").text("text").map(str::to_owned);
                calls::exited(
                    data.get("terminalCommandState").get("exitCode").number(),
                    ItemStatus::Unknown,
                    printed.or(output).unwrap_or_default(),
                )
            }
            Detail::FileChange { .. } => edit_ending(is_applied, output),
            _ if !confirmed.exists() => {
                calls::ended(ItemStatus::Unknown, output.unwrap_or_default())
            }
            _ => calls::finished(
                part.get("resultDetails").flag("isError"),
                output.unwrap_or_default(),
            ),
        };
        let ItemUpdate { decision, decided_by, .. } = calls::decided(!is_refused, by);
        let ending =
            if by.is_some() { ItemUpdate { decision, decided_by, ..ending } } else { ending };
        item.parent = part.text("subAgentInvocationId").map(str::to_owned);
        item.sidechain = item.parent.is_some();
        self.put(part.text("toolCallId"), item, ending, sink);
    }

    fn put(&mut self, id: Option<&str>, item: Item, ending: ItemUpdate, sink: &mut Sink) {
        if let (Detail::FileChange { changes }, Some(ItemStatus::Completed)) =
            (&item.detail, ending.status)
        {
            self.edited.extend(
                changes.iter().map(|one| (file_key(&one.path), one.change == ChangeKind::Delete)),
            );
        }
        let id = id.map_or_else(|| toolbox::unused_id(None, sink), str::to_owned);
        sink.put(Item { id: id.clone(), ..item });
        sink.events.push(ItemUpdate { id, ..ending }.into());
    }

    /// Changes to files, unless a call has accounted for them. Their ranges give no diff.
    pub(super) fn edit(&mut self, part: Json, sink: &mut Sink) {
        let edited = file_of(part.get("uri")).map(|path| (path, ChangeKind::Update, None));
        let moved = part.get("edits").items().filter_map(|edit| {
            match ["oldResource", "newResource"].map(|key| file_of(edit.get(key))) {
                [None, new] => Some((new?, ChangeKind::Add, None)),
                [Some(old), None] => Some((old, ChangeKind::Delete, None)),
                [Some(old), new] => Some((old, ChangeKind::Update, new)),
            }
        });
        let changes = edited.into_iter().chain(moved).filter(|(path, change, _)| {
            self.edited.insert((file_key(path), *change == ChangeKind::Delete))
        });
        let changes = Vec::from_iter(changes.map(|(path, change, moved_to)| FileChange {
            path,
            change,
            moved_to,
            diff: None,
        }));
        if !changes.is_empty() {
            let (detail, text) = patch::described(changes);
            sink.say(detail, text);
        }
    }

    /// Adds the calls that no part shows.
    pub(super) fn finish(mut self, sink: &mut Sink) {
        for call in std::mem::take(&mut self.calls).into_iter().flatten() {
            let (item, output) = self.item(call);
            let ending = match item.detail {
                Detail::FileChange { .. } => edit_ending(false, output),
                _ => calls::ended(ItemStatus::Unknown, output.unwrap_or_default()),
            };
            self.put(own_id(call), item, ending, sink);
        }
    }
}

/// A round's id for a call, without what the extension adds to it.
fn own_id(call: Json<'_>) -> Option<&str> {
    call.text("id")?.split("__vscode").next()
}

fn edit_ending(is_applied: bool, output: Option<String>) -> ItemUpdate {
    match output {
        None if !is_applied => calls::ended(ItemStatus::Unknown, ""),
        output => calls::finished(
            !is_applied && !output.as_ref().is_some_and(|text| text.contains(EDITED)),
            output.unwrap_or_default(),
        ),
    }
}

/// A result can be a tree, with its text in the leaves.
fn leaves(value: Json) -> String {
    let inner = ["value", "node", "children"]
        .map(|key| value.get(key))
        .into_iter()
        .filter(|inner| inner.exists());
    value
        .str()
        .or(value.text("text"))
        .map_or_else(|| inner.chain(value.items()).map(leaves).collect(), str::to_owned)
}
