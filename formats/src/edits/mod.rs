//! Describes each change to a file exactly enough for `diff` and `blame` to replay it.
//!
//! An item's diff is made for reading, and some agents change its white space. A call's arguments
//! are exact, but do not say where in the file they apply. A [`Step`] has both.

mod hunks;
mod shell;

use serde_json::Value;
use turnseal_core::{ChangeKind, Detail, FileChange, Item};

pub use self::hunks::{Hunk, Sign};
pub use self::shell::shell_steps;
use crate::format::Format;
use crate::json::{Json, Parser};
use crate::toolbox::{CONTENT, EDITS, NEW, OLD};

/// What one call did to one file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Step {
    /// The file, as the agent names it.
    pub path: String,
    /// Its new path, if it also moves.
    pub moved_to: Option<String>,
    /// Whether it was there before, where recorded.
    pub existed: Option<bool>,
    /// All that it held before, where recorded.
    pub before: Option<String>,
    /// What the call asked for.
    pub request: Request,
    /// The recorded diff.
    pub hunks: Vec<Hunk>,
    /// Whether the file may have got other text than is recorded, as when a shell expands it.
    pub is_inexact: bool,
}

impl Step {
    /// The removal of a file whose content is not recorded.
    pub fn deletion() -> Self {
        Self { request: Request::Delete, ..Self::default() }
    }
}

/// What a call asks to have done to a file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Request {
    /// Apply the hunks, if there are any.
    #[default]
    Patch,
    /// Replace the content with this text.
    Write(String),
    /// Append this text.
    Append(String),
    /// Make these replacements.
    Replace(Vec<Replacement>),
    /// Delete the file.
    Delete,
}

/// Text to put in the place of other text. Either can start and end within a line.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Replacement {
    /// The text to find.
    pub old: String,
    /// The text to put in its place.
    pub new: String,
    /// Whether every occurrence is meant.
    pub is_global: bool,
}

/// The steps of an edit, or of a command with here-documents, whatever its status.
pub fn steps(item: &Item) -> Vec<Step> {
    match &item.detail {
        Detail::FileChange { changes } => {
            let call = Some(item).filter(|_| changes.len() == 1);
            changes.iter().map(|change| step(change, call)).collect()
        }
        Detail::Command { cwd, .. } => shell_steps(&item.text, cwd.as_deref().unwrap_or("")),
        _ => Vec::new(),
    }
}

fn step(change: &FileChange, call: Option<&Item>) -> Step {
    let input = call.and_then(|call| call.input.as_ref()).unwrap_or(&Value::Null);
    let hunks = hunks::parse(change.diff.as_deref().unwrap_or(""));
    let whole = |without| hunks.iter().flat_map(|hunk| hunk.side(without)).collect::<String>();
    let edits = std::iter::once(input)
        .chain(EDITS.iter().filter_map(|key| input[key].as_array()).flatten());
    let replacements: Vec<_> = edits.filter_map(replacement).collect();
    let request = match (
        change.change,
        CONTENT.iter().find_map(|key| input[key].as_str()),
        &replacements[..],
    ) {
        (ChangeKind::Delete, ..) => Request::Delete,
        (_, Some(content), _) if input["mode"] == "append" => Request::Append(content.to_owned()),
        (_, Some(content), _) => Request::Write(content.to_owned()),
        (_, _, [only]) if only.old.is_empty() => Request::Write(only.new.clone()),
        (ChangeKind::Add, ..) if change.diff.is_some() => Request::Write(whole(Sign::Removed)),
        (_, _, []) => Request::Patch,
        _ => Request::Replace(replacements),
    };
    let is_placed = hunks.first().is_some_and(|hunk| hunk.start.is_some());
    let existed = match (&request, change.change) {
        (_, ChangeKind::Add) => Some(false),
        (Request::Write(_), _) if is_placed => Some(hunks[0].side(Sign::Added).next().is_some()),
        (Request::Write(_), _) => call.and_then(|call| overwrote(call.output.as_deref()?)),
        _ => Some(true),
    };
    let before = (request == Request::Delete && change.diff.is_some()).then(|| whole(Sign::Added));
    let is_echo = !is_placed && request != Request::Patch;
    Step {
        path: change.path.clone(),
        moved_to: change.moved_to.clone(),
        existed,
        before,
        request,
        hunks: if is_echo { Vec::new() } else { hunks },
        // A notebook's cell is recorded as source, and stored as JSON.
        is_inexact: ["notebook_path", "cellId"].iter().any(|key| input.get(key).is_some()),
    }
}

fn replacement(edit: &Value) -> Option<Replacement> {
    let text = |keys: &[&str]| keys.iter().find_map(|key| edit[key].as_str()).map(str::to_owned);
    Some(Replacement {
        old: text(&OLD)?,
        new: text(&NEW)?,
        is_global: ["replace_all", "replaceAll", "allow_multiple", "AllowMultiple", "change_all"]
            .iter()
            .any(|k| edit[k] == true)
            || edit["expected_replacements"].as_u64() > Some(1),
    })
}

/// Whether a tool's answer says that the file it wrote was there already.
fn overwrote(output: &str) -> Option<bool> {
    let starts = |words: [&str; 2]| words.iter().any(|words| output.starts_with(words));
    if starts(["File created", "Successfully created"]) {
        return Some(false);
    }
    starts(["The file ", "Successfully overwrote"]).then_some(true)
}

/// Whether this agent takes the common indentation off the lines of its diffs.
pub fn dedents(agent: &str) -> bool {
    Format::of(agent).is_some_and(|format| format.dedents_diffs)
}

/// What `path` held before the call with the id `call`, if the record with its result says.
///
/// Events leave this out, as it is a copy of the whole file for every edit.
pub fn original(record: &[u8], call: &str, path: &str) -> Option<String> {
    let read = |record: Json| {
        let results =
            ["toolUseResult", "tool_use_result", "tool_response"].map(|key| record.get(key));
        let text = match results.into_iter().find(|result| result.text("filePath") == Some(path)) {
            Some(result) => ["originalFile", "originalFileContents"]
                .iter()
                .find_map(|key| result.get(key).str()),
            None => within(record, call),
        };
        text.map(str::to_owned)
    };
    Parser::default().object(record, read).ok()?
}

fn within<'a>(value: Json<'a>, call: &str) -> Option<&'a str> {
    if value.text("id").or(value.text("callId")) == Some(call) {
        value.get("resultDisplay").get("originalContent").str()
    } else if value.text("callID") == Some(call) {
        value.get("state").get("metadata").get("filediff").get("before").str()
    } else {
        let mut inner = value.fields().map(|(_, inner)| inner).chain(value.items());
        inner.find_map(|inner| within(inner, call))
    }
}
