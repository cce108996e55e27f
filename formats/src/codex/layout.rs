//! Which thread a rollout belongs to, and where Codex looks for it.
//!
//! ```text
//! sessions/YYYY/MM/DD/rollout-<time>-<thread>[_<rollout>].jsonl[.zst]
//! archived_sessions/rollout-…
//! session_index.jsonl
//! ```

use turnseal_core::{SessionId, SourceRole, path};

use super::{FORMAT, ROLLOUT};
use crate::format::Sniffer;
use crate::json::Json;
use crate::text::{is_uuid, jsonl_stem};
use crate::{Identity, Placing};

pub(super) fn session_id(thread: &str) -> SessionId {
    FORMAT.session_id(thread)
}

/// The key of a rollout. A revert starts another file of the same thread, which its header
/// identifies even if it is renamed.
fn key(header: Json) -> String {
    let base = header.get("history_base");
    if !base.exists() {
        return "rollout".to_owned();
    }
    let created =
        header.text("timestamp").and_then(|at| at.parse::<turnseal_core::Timestamp>().ok());
    format!(
        "rollout-{}-{}",
        base.count("end_ordinal_exclusive"),
        created.unwrap_or_default().millis()
    )
}

/// The prefix that keeps the turn ids of such a file apart from the thread's others.
pub(super) fn turn_prefix(header: Json) -> String {
    format!("{:06x}.", xxhash_rust::xxh3::xxh3_64(key(header).as_bytes()) >> 40)
}

fn identity(thread: &str, header: Json) -> Identity {
    let spawn = header.get("source").get("subagent");
    let parent = (header.text("parent_thread_id"))
        .or(spawn.get("thread_spawn").text("parent_thread_id"))
        .or(header.text("forked_from_id").or(header.text("session_id")).filter(|_| spawn.exists()));
    Identity {
        parent: parent.filter(|parent| *parent != thread).map(session_id),
        ..Identity::new(FORMAT.agent, thread, ROLLOUT, SourceRole::Transcript, &key(header))
    }
}

/// The thread, and any rollout id, in a file's name.
fn named_ids(file: &str) -> Option<(&str, Option<&str>)> {
    let ids = jsonl_stem(path::file_name(file))?.strip_prefix("rollout-")?;
    let (rest, rollout) = ids.split_once('_').map_or((ids, None), |(rest, id)| (rest, Some(id)));
    let thread = rest.get(rest.len().checked_sub(36)?..).filter(|id| is_uuid(id))?;
    Some((thread, rollout))
}

pub(super) fn sniffer(file: &str) -> Option<Box<dyn Sniffer>> {
    Some(Box::new(Clues { file: file.to_owned(), recognised: false }))
}

struct Clues {
    file: String,
    recognised: bool,
}

impl Sniffer for Clues {
    fn line(&mut self, line: Json) -> Option<Identity> {
        let (kind, payload) = super::open(line);
        let is_enveloped = line.get("payload").is_object();
        let is_bare_header = line.text("timestamp").is_some()
            && line.fields().any(|(key, _)| matches!(key, "instructions" | "git"));
        if kind == "session_meta"
            && (is_enveloped || is_bare_header || named_ids(&self.file).is_some())
        {
            return payload.text("id").map(|thread| identity(thread, payload));
        }
        self.recognised |=
            kind == "state" || (is_enveloped && matches!(kind, "response_item" | "event_msg"));
        self.so_far().filter(|identity| identity.native_id.is_some())
    }

    /// Identifies a file that has lost its header, so that its other lines are still imported.
    fn so_far(&self) -> Option<Identity> {
        self.recognised.then(|| match named_ids(&self.file) {
            Some((thread, None)) => identity(thread, Json::NOTHING),
            Some((thread, Some(rollout))) => {
                Identity { key: rollout.to_owned(), ..identity(thread, Json::NOTHING) }
            }
            None => Identity { native_id: None, ..identity(&self.file, Json::NOTHING) },
        })
    }
}

pub(super) fn place(placing: &Placing) -> Vec<String> {
    let Placing { source, native_id, started_at, .. } = placing;
    // Its lines of the index are no file of their own.
    if source.role == SourceRole::Metadata {
        return Vec::new();
    }
    let time = started_at.to_string().replace(':', "-");
    let name = match jsonl_stem(path::file_name(&source.path))
        .filter(|_| named_ids(&source.path).is_some())
    {
        Some(stem) => format!("{stem}.jsonl"),
        None => {
            let part = source.key.strip_prefix("rollout-").map(|part| format!("_{part}"));
            format!("rollout-{}-{native_id}{}.jsonl", &time[..19], part.unwrap_or_default())
        }
    };
    let parts: Vec<&str> = path::parts(&source.path).collect();
    let folders = match parts[..] {
        [.., "sessions", year, month, day, _] => vec!["sessions", year, month, day],
        [.., "archived_sessions", _] => vec!["archived_sessions"],
        _ => vec!["sessions", &time[..4], &time[5..7], &time[8..10]],
    };
    folders.into_iter().map(str::to_owned).chain([name]).collect()
}
