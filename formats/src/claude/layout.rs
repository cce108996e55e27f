//! Which session a file belongs to, and where Claude Code looks for it.
//!
//! ```text
//! projects/<dir>/<session>.jsonl
//! projects/<dir>/agent-<id>.jsonl                          a subagent, in 2.0
//! projects/<dir>/<session>/subagents/…/agent-<id>.jsonl    a subagent, with its .meta.json
//! projects/<dir>/<session>/…                               side files
//! ```

use turnseal_core::{FormatCode, SessionId, SourceRole, path};

use super::vocabulary::is_bookkeeping;
use super::{FORMAT, METADATA, TRANSCRIPT};
use crate::format::Sniffer;
use crate::json::Json;
use crate::text::{is_uuid, jsonl_stem, uncompressed_name};
use crate::{Identity, Placing};

/// How much of a project's name Claude Code keeps.
const PROJECT_CHARS_MAX: usize = 200;

pub(super) fn session_id(native_id: &str) -> SessionId {
    FORMAT.session_id(native_id)
}

fn main(native_id: &str) -> Identity {
    Identity::new(FORMAT.agent, native_id, TRANSCRIPT, SourceRole::Transcript, "transcript")
}

/// A subagent's id is too short to be unique without its parent's.
fn subagent(parent: &str, name: &str) -> Identity {
    let session = SessionId::derive(&[FORMAT.agent, parent, name]);
    Identity { session, parent: Some(session_id(parent)), ..main(name) }
}

/// Where, among the parts of a path, the folder of a session's side files lies.
fn session_folder(parts: &[&str]) -> Option<usize> {
    let folders = 0..parts.len().saturating_sub(1);
    let by_place = |at: &usize| *at >= 2 && parts[at - 2] == "projects" && is_uuid(parts[*at]);
    let by_content =
        |at: &usize| at + 2 < parts.len() && matches!(parts[at + 1], "subagents" | "tool-results");
    folders.clone().rfind(by_place).or_else(|| folders.clone().rfind(by_content))
}

pub(super) fn side_file(file: &str) -> Option<Identity> {
    let parts: Vec<&str> = path::parts(file).collect();
    let at = session_folder(&parts)?;
    let (owner, name) = (parts[at], path::file_name(file));
    if let Some(agent) = name.strip_suffix(".meta.json").filter(|name| name.starts_with("agent-")) {
        let (role, key) = (SourceRole::Metadata, "metadata".to_owned());
        return Some(Identity { format: METADATA, role, key, ..subagent(owner, agent) });
    }
    let is_transcript =
        jsonl_stem(name).is_some_and(|stem| stem.starts_with("agent-") || is_uuid(stem));
    let (role, key) = (SourceRole::Side, parts[at + 1..].join("/"));
    (!is_transcript).then(|| Identity { format: FormatCode::NONE, role, key, ..main(owner) })
}

pub(super) fn sidecars(file: &str) -> Vec<String> {
    match jsonl_stem(file).map(|stem| (stem, path::file_name(stem))) {
        Some((stem, name))
            if name.starts_with("agent-") && side_file(&format!("{stem}.meta.json")).is_some() =>
        {
            vec![format!("{stem}.meta.json")]
        }
        Some((stem, name)) if is_uuid(name) => vec![stem.to_owned()],
        Some((stem, _)) => vec![format!("{stem}/subagents"), format!("{stem}/tool-results")],
        None => Vec::new(),
    }
}

pub(super) fn place(placing: &Placing) -> Vec<String> {
    let parts: Vec<&str> = path::parts(&placing.source.path).collect();
    let is_main = placing.source.role == SourceRole::Transcript && placing.source.parent.is_none();
    let start =
        session_folder(&parts).filter(|_| !is_main).unwrap_or(parts.len().saturating_sub(1));
    let project = match &parts[..start] {
        [.., "projects", project] => (*project).to_owned(),
        _ => project_folder(placing.cwd.unwrap_or("/")),
    };
    let mut place = vec!["projects".to_owned(), project];
    place.extend(parts[start..].iter().map(|part| (*part).to_owned()));
    if let Some(name) = place.last_mut().filter(|_| placing.source.role == SourceRole::Transcript) {
        *name = format!("{}.jsonl", placing.native_id);
    }
    place
}

/// Claude Code writes a dash for each UTF-16 unit that is not an ASCII letter or digit. It ends a
/// name that it has to shorten with a hash of the whole path.
pub(super) fn project_folder(cwd: &str) -> String {
    let plain = |unit: u16| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric);
    let name: String = cwd.encode_utf16().map(|unit| plain(unit).map_or('-', char::from)).collect();
    if name.len() <= PROJECT_CHARS_MAX {
        return name;
    }
    let step = |hash: i32, unit: u16| hash.wrapping_mul(31).wrapping_add(unit.into());
    let hash = cwd.encode_utf16().fold(0, step).unsigned_abs();
    format!("{}-{}", &name[..PROJECT_CHARS_MAX], base_36(hash))
}

fn base_36(number: u32) -> String {
    let mut digits = if number < 36 { String::new() } else { base_36(number / 36) };
    digits.extend(char::from_digit(number % 36, 36));
    digits
}

pub(super) fn sniffer(file: &str) -> Option<Box<dyn Sniffer>> {
    let parts: Vec<&str> = path::parts(file).collect();
    let name = uncompressed_name(path::file_name(file));
    Some(Box::new(Clues {
        file: file.to_owned(),
        stem: name.rsplit_once('.').map_or(name, |(stem, _)| stem).to_owned(),
        folder: session_folder(&parts).map(|at| parts[at].to_owned()).filter(|name| is_uuid(name)),
        ..Clues::default()
    }))
}

#[derive(Default)]
struct Clues {
    file: String,
    stem: String,
    /// The session in whose folder the file lies.
    folder: Option<String>,
    recognised: bool,
    last_session_id: Option<String>,
    agent_id: Option<String>,
    /// Whether every message so far is a sidechain; `None` before the first.
    all_sidechain: Option<bool>,
}

impl Sniffer for Clues {
    fn line(&mut self, line: Json) -> Option<Identity> {
        if crate::qwen::is_own(line) {
            return None;
        }
        let (kind, session) = (line.kind(), line.text("sessionId"));
        let is_message = matches!(kind, "user" | "assistant");
        // Any log can have a `type` and a `sessionId`, so a type must come with its own fields.
        let has = |key| line.get(key).exists();
        self.recognised |= match kind {
            "summary" => has("leafUuid"),
            "file-history-snapshot" => has("snapshot") || has("messageId"),
            "queue-operation" => has("operation"),
            "user" | "assistant" => has("message") && (session.is_some() || has("isSidechain")),
            "system" | "attachment" | "progress" => has("uuid") && session.is_some(),
            "" => false,
            _ if session == Some(&self.stem) => true,
            _ => session.is_some_and(is_uuid) && (kind == "cost-state" || is_bookkeeping(kind)),
        };
        if !self.recognised {
            return None;
        }
        self.last_session_id = session.map(str::to_owned).or(self.last_session_id.take());
        self.agent_id = self.agent_id.take().or(line.text("agentId").map(str::to_owned));
        if is_message {
            self.all_sidechain =
                Some(self.all_sidechain != Some(false) && line.flag("isSidechain"));
        }
        // Claude Code names a file after its session. A fork's copied lines can keep the old id.
        if self.is_named_as_subagent() {
            self.so_far().filter(|identity| identity.parent.is_some())
        } else {
            (is_uuid(&self.stem) || session == Some(&self.stem)).then(|| main(&self.stem))
        }
    }

    fn so_far(&self) -> Option<Identity> {
        if !self.recognised {
            return None;
        }
        let parent = self.folder.as_ref().or(self.last_session_id.as_ref());
        Some(match (parent, &self.last_session_id) {
            (Some(parent), _) if self.is_named_as_subagent() => subagent(parent, &self.stem),
            (Some(parent), _) if self.all_sidechain == Some(true) => {
                subagent(parent, &format!("agent-{}", self.agent_id.as_ref().unwrap_or(&self.stem)))
            }
            (_, Some(id)) => main(id),
            // Only summaries or snapshots, in a file that has been renamed.
            (_, None) => Identity { native_id: None, ..main(&self.file) },
        })
    }
}

impl Clues {
    fn is_named_as_subagent(&self) -> bool {
        self.stem.starts_with("agent-") && self.all_sidechain != Some(false)
    }
}
