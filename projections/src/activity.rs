//! Collects a track's actions: its commands, file edits and other tool calls.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use turnseal_core::{
    Actor, ChangeKind, Decision, Detail, Entry, Event, FileChange, Item, ItemStatus, ItemUpdate,
    Seq, Timestamp, path,
};

use crate::router::Router;
use crate::{Projection, digest};

/// The fields that all actions share: where one lies in its session, and how it ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Action {
    /// Its turn.
    pub turn: String,
    /// Its item's id within that turn.
    pub item: String,
    /// The record in which it first appears.
    pub seq: Seq,
    /// When it was asked for.
    pub at: Timestamp,
    /// How it ended.
    pub status: ItemStatus,
    /// Whether it is the work of a subagent.
    pub sidechain: bool,
    /// When it ended, where recorded.
    pub ended_at: Option<Timestamp>,
    /// The decision to allow it or not, where recorded.
    pub permission: Option<Permission>,
}

/// The decision on a call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Permission {
    /// What was decided.
    pub decision: Decision,
    /// By whom or what, such as `user`, `client` or `settings`.
    pub by: Option<String>,
    /// When, if the call waited for it.
    pub at: Option<Timestamp>,
}

/// A shell command, whether or not it was allowed to run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CommandRun {
    /// Where it lies.
    pub action: Action,
    /// Who asked for it.
    pub by: Actor,
    /// The command line.
    pub command: String,
    /// The folder that it ran in.
    pub cwd: Option<String>,
    /// Its exit status, where recorded.
    pub exit_code: Option<i32>,
    /// The shell that the call asked for, or else its tool, which may be named after one.
    pub shell: Option<String>,
}

/// A call of an editing tool. Its files changed only if it is completed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Edit {
    /// Where it lies.
    pub action: Action,
    /// Its files. A move gives two.
    pub files: Vec<FileTouch>,
}

/// One path in an [`Edit`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileTouch {
    /// The path, as the agent names it.
    pub path: String,
    /// The path made absolute against the session's working directory.
    pub abs_path: String,
    /// What happened there.
    pub change: Touch,
}

/// What happened at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Touch {
    /// A file was created.
    Add,
    /// A file's content changed.
    Update,
    /// A file was removed.
    Delete,
    /// A file moved away.
    MoveFrom,
    /// A file moved here.
    MoveTo,
}

/// Something besides commands and edits that an audit judges.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Occurrence {
    /// Where it lies. Only a call has a turn.
    pub action: Action,
    /// What it is.
    pub what: Occurred,
}

/// The kind of an [`Occurrence`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Occurred {
    /// A call of a tool that is neither a shell nor an editor.
    Call {
        /// The tool.
        tool: String,
        /// The start of its most telling argument.
        gist: String,
        /// The files that it reads, as it names them.
        reads: Vec<String>,
    },
    /// A setting for permissions, as `name=value`.
    Setting(String),
    /// The start of the agent's process, with its arguments.
    Launch(Vec<String>),
}

/// What an [`Activity`] has found, each list in order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Actions {
    /// The shell commands.
    pub commands: Vec<CommandRun>,
    /// The calls of editing tools.
    pub edits: Vec<Edit>,
    /// The rest.
    pub others: Vec<Occurrence>,
}

const GIST_CHARS_MAX: usize = 200;

/// The commands, edits and other calls of a track.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    commands: Vec<CommandRun>,
    edits: Vec<Edit>,
    others: Vec<Occurrence>,
    router: Router,
    cwd: String,
    command_positions: HashMap<u64, usize>,
    edit_positions: HashMap<u64, usize>,
    other_positions: HashMap<u64, usize>,
    /// The call that each request for permission is about.
    requests: HashMap<u64, u64>,
    permissions: HashMap<u64, Permission>,
}

impl Activity {
    /// All that it has found.
    pub fn into_actions(mut self) -> Actions {
        let runs = self.commands.iter_mut().map(|run| &mut run.action);
        for action in runs.chain(self.edits.iter_mut().map(|edit| &mut edit.action)) {
            action.permission = self.permissions.remove(&digest(&action.turn, &action.item));
        }
        Actions { commands: self.commands, edits: self.edits, others: self.others }
    }

    /// Records an occurrence that is no item. Its time serves as its id, which a fork's copy
    /// shares.
    fn note(&mut self, what: Occurred, entry: &Entry) {
        let action = Action::new(String::new(), entry.at.millis().to_string(), entry);
        self.others.push(Occurrence { action, what });
    }

    fn put(&mut self, turn: String, item: &Item, entry: &Entry) {
        let key = digest(&turn, &item.id);
        let (at, status, sidechain) = (entry.at, item.status, item.sidechain);
        let action = Action { status, sidechain, ..Action::new(turn, item.id.clone(), entry) };
        let again = |first: &Action| Action {
            status,
            ended_at: first.ended_at.or((!status.is_open()).then_some(at)),
            ..first.clone()
        };
        match &item.detail {
            Detail::Command { by, cwd, exit_code } => {
                let (command, cwd) = (item.text.clone(), cwd.clone());
                let asked = item.input.as_ref().and_then(|input| input.get("shell")?.as_str());
                let shell = asked.or(item.tool.as_deref()).map(str::to_owned);
                let run =
                    CommandRun { action, by: *by, command, cwd, exit_code: *exit_code, shell };
                match slot(&mut self.commands, &mut self.command_positions, key) {
                    Some(known) => *known = CommandRun { action: again(&known.action), ..run },
                    None => self.commands.push(run),
                }
            }
            Detail::Approval { decision, decided_by, .. } => {
                if let Some(call) = item.parent.as_ref().map(|call| digest(&action.turn, call)) {
                    self.requests.insert(key, call);
                    self.decide(key, *decision, decided_by, at);
                }
            }
            Detail::FileChange { changes } => {
                let files = touches(changes, &self.cwd);
                match slot(&mut self.edits, &mut self.edit_positions, key) {
                    Some(known) => *known = Edit { action: again(&known.action), files },
                    None => self.edits.push(Edit { action, files }),
                }
            }
            Detail::ToolCall => {
                let what = call(item);
                match slot(&mut self.others, &mut self.other_positions, key) {
                    Some(known) => *known = Occurrence { action: again(&known.action), what },
                    None => self.others.push(Occurrence { action, what }),
                }
            }
            _ => {}
        }
    }

    /// Records the first decision on a call. `key` is that of a request, or of the call itself.
    fn decide(&mut self, key: u64, decision: Option<Decision>, by: &Option<String>, at: Timestamp) {
        let call = self.requests.get(&key).copied();
        if let Some(decision) = decision {
            let permission = Permission { decision, by: by.clone(), at: call.map(|_| at) };
            self.permissions.entry(call.unwrap_or(key)).or_insert(permission);
        }
    }

    fn amend(&mut self, key: u64, update: &ItemUpdate, at: Timestamp) {
        self.decide(key, update.decision, &update.decided_by, at);
        let ended_at = update.status.filter(|status| !status.is_open()).map(|_| at);
        if let Some(run) =
            self.command_positions.get(&key).and_then(|at| self.commands.get_mut(*at))
        {
            run.action.status = update.status.unwrap_or(run.action.status);
            run.action.ended_at = run.action.ended_at.or(ended_at);
            run.exit_code = update.exit_code.or(run.exit_code);
        }
        if let Some(call) = self.other_positions.get(&key).and_then(|at| self.others.get_mut(*at)) {
            call.action.status = update.status.unwrap_or(call.action.status);
        }
        if let Some(edit) = self.edit_positions.get(&key).and_then(|at| self.edits.get_mut(*at)) {
            edit.action.status = update.status.unwrap_or(edit.action.status);
            if let Some(changes) = &update.changes {
                edit.files = touches(changes, &self.cwd);
            }
        }
    }
}

impl Action {
    fn new(turn: String, item: String, entry: &Entry) -> Self {
        let (seq, at, status) = (entry.address.seq, entry.at, ItemStatus::Completed);
        Self { turn, item, seq, at, status, sidechain: false, ended_at: None, permission: None }
    }
}

/// Describes a tool call. A tool that only lists a folder does not count as reading its files.
fn call(item: &Item) -> Occurred {
    const READERS: [&str; 5] = ["read", "grep", "view", "search", "open"];
    const KEYS: [&str; 14] = [
        "AbsolutePath",
        "SearchPath",
        "target_file",
        "targetFile",
        "files",
        "file_path",
        "filePath",
        "path",
        "absolute_path",
        "notebook_path",
        "dir_path",
        "paths",
        "glob",
        "include",
    ];
    let tool = item.tool.clone().unwrap_or_default();
    let name = tool.to_ascii_lowercase();
    let input = item.input.as_ref().filter(|_| READERS.iter().any(|word| name.contains(word)));
    let named = KEYS.iter().filter_map(|key| input?.get(key));
    let named = named.flat_map(|one| one.as_array().map_or(std::slice::from_ref(one), |all| all));
    let reads: Vec<_> = named
        .filter_map(|one| one.get("path").unwrap_or(one).as_str().map(str::to_owned))
        .collect();
    let gist = match item.text.char_indices().nth(GIST_CHARS_MAX) {
        _ if !reads.is_empty() => "",
        Some((end, _)) => crate::whole_words(&item.text[..end]),
        None => &item.text,
    };
    Occurred::Call { tool, gist: gist.to_owned(), reads }
}

/// The row under `key`; or `None`, with `key` now naming the row that is pushed next.
fn slot<'a, T>(
    rows: &'a mut [T],
    positions: &mut HashMap<u64, usize>,
    key: u64,
) -> Option<&'a mut T> {
    let position = *positions.entry(key).or_insert(rows.len());
    rows.get_mut(position)
}

fn touches(changes: &[FileChange], cwd: &str) -> Vec<FileTouch> {
    let touch = |file: &str, change| FileTouch {
        path: file.to_owned(),
        abs_path: path::expand(cwd, file),
        change,
    };
    let each = |file: &FileChange| match (&file.moved_to, file.change) {
        (Some(to), _) => vec![touch(&file.path, Touch::MoveFrom), touch(to, Touch::MoveTo)],
        (None, ChangeKind::Add) => vec![touch(&file.path, Touch::Add)],
        (None, ChangeKind::Update) => vec![touch(&file.path, Touch::Update)],
        (None, ChangeKind::Delete) => vec![touch(&file.path, Touch::Delete)],
    };
    changes.iter().flat_map(each).collect()
}

impl Projection for Activity {
    fn apply(&mut self, entry: &Entry) {
        match (&entry.event, self.router.route(entry)) {
            (Event::SessionInfo(info), _) => {
                self.cwd = info.cwd.clone().unwrap_or(std::mem::take(&mut self.cwd))
            }
            (Event::RunStarted(run), _) => {
                if self.cwd.is_empty() {
                    self.cwd = run.cwd.clone().unwrap_or_default();
                }
                self.note(Occurred::Launch(run.command.clone()), entry);
            }
            (Event::Setting { name, value }, _) => {
                self.note(Occurred::Setting(format!("{name}={value}")), entry);
            }
            (Event::Item { item, .. }, Some(turn)) => {
                let turn = turn.to_owned();
                self.put(turn, item, entry);
            }
            (Event::ItemUpdated { update, .. }, Some(turn)) => {
                let key = digest(turn, &update.id);
                self.amend(key, update, entry.at);
            }
            _ => {}
        }
    }
}
