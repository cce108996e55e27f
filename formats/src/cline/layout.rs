//! Which session a file belongs to, and where Cline looks for it.
//!
//! ```text
//! data/sessions/<id>/<id>.messages.json, with the manifest <id>.json
//! data/sessions/<id>/<agent>.messages.json            a subagent
//! data/tasks/<id>/api_conversation_history.json, with ui_messages.json
//! ```

use turnseal_core::{SourceRole, path};

use super::{
    COMPACTION, FORMAT, MANIFEST, MESSAGES, PARENTS_MANIFEST, ROO_TASK, TASK, TASK_NAME, roo,
};
use crate::format::{Format, Placing, ReadStart, Sniffer};
use crate::identity::Identity;
use crate::json::Json;
use crate::text::last_parts;

pub(super) fn sniffer(file: &str) -> Option<Box<dyn Sniffer>> {
    let task = last_parts(file).filter(|[_, name]| *name == TASK_NAME).map(|[id, _]| {
        let relative = roo::EXTENSIONS.iter().find(|(folder, _)| file.contains(folder));
        let (agent, code) = relative.map_or((FORMAT.agent, TASK), |(_, agent)| (agent, ROO_TASK));
        Identity::new(agent, id, code, SourceRole::Snapshot, "task")
    });
    Some(Box::new(Clues { task, ..Clues::default() }))
}

#[derive(Default)]
struct Clues {
    /// The identity that the file's name suggests.
    task: Option<Identity>,
    session_id: Option<String>,
    parent: Option<String>,
    is_lead: bool,
    is_own: bool,
}

impl Sniffer for Clues {
    fn piece(&mut self, piece: Json, _: &[Format]) -> Option<Identity> {
        if piece.get("items").items().any(|message| message.text("role").is_some()) {
            return self.task.take();
        }
        self.session_id = self.session_id.take().or(piece.text("sessionId").map(str::to_owned));
        self.parent =
            self.parent.take().or(piece.get("origin").text("parentThreadId").map(str::to_owned));
        self.is_lead |= piece.text("agent") == Some("lead");
        self.is_own |= matches!(piece.text("agent"), Some("lead" | "subagent" | "teammate"));
        self.so_far().filter(|_| self.is_lead || self.parent.is_some())
    }

    fn is_promising(&self) -> bool {
        self.task.is_some() || self.is_own
    }

    fn so_far(&self) -> Option<Identity> {
        let id = self.session_id.as_deref().filter(|_| self.is_own)?;
        let parent = self.parent.as_deref().or(id.split_once("__").map(|(root, _)| root));
        let parent = parent
            .filter(|parent| !self.is_lead && *parent != id)
            .map(|parent| FORMAT.session_id(parent));
        Some(Identity {
            parent,
            ..Identity::new(FORMAT.agent, id, MESSAGES, SourceRole::Snapshot, "messages")
        })
    }
}

/// The session in whose folder the files of this one lie.
fn root(native_id: &str) -> &str {
    native_id.split_once("__").map_or(native_id, |(root, _)| root)
}

/// A subagent has no manifest of its own to name its folder.
pub(super) fn parents_manifest(
    file: &str,
    own: &Identity,
    _: ReadStart,
) -> Option<(String, Identity)> {
    let [folder, _] = last_parts(file).filter(|_| own.parent.is_some())?;
    let manifest = (folder == root(own.native_id.as_deref()?))
        .then(|| path::resolve(file, &format!("../{folder}.json")))?;
    let (role, key) = (SourceRole::Metadata, "parent-manifest".to_owned());
    Some((manifest, Identity { format: PARENTS_MANIFEST, role, key, ..own.clone() }))
}

pub(super) fn place(placing: &Placing) -> Vec<String> {
    let (id, name) = (placing.native_id, path::file_name(&placing.source.path).to_owned());
    let (folder, name) = match placing.format {
        PARENTS_MANIFEST => return Vec::new(),
        MESSAGES if placing.source.parent.is_some() => ("sessions", name),
        MESSAGES => ("sessions", format!("{id}.messages.json")),
        MANIFEST => ("sessions", format!("{id}.json")),
        COMPACTION => ("sessions", name),
        _ => ("tasks", name),
    };
    vec!["data".to_owned(), folder.to_owned(), root(id).to_owned(), name]
}
