//! Which session a file belongs to.
//!
//! ```text
//! workspaceStorage/<hash>/chatSessions/<id>.jsonl or .json, with ../workspace.json
//! workspaceStorage/<hash>/GitHub.copilot-chat/transcripts/<id>.jsonl   in Copilot CLI's format
//! globalStorage/emptyWindowChatSessions/<id>.jsonl or .json
//! ```

use std::path::Path;

use turnseal_core::{SourceRole, path};

use super::{DOCUMENT, FORMAT, LOG, WORKSPACE};
use crate::format::{Format, ReadStart, Sniffer};
use crate::identity::Identity;
use crate::json::Json;
use crate::text::last_parts;

pub(super) const EXTENSION: &str = "GitHub.copilot-chat";

/// Whether `path` is the extension's transcript of a chat that lies beside it, and says more.
pub(super) fn is_repeated(path: &Path) -> bool {
    let extension = path.ancestors().nth(2).filter(|folder| folder.ends_with(EXTENSION));
    extension.zip(path.file_name()).is_some_and(|(extension, name)| {
        let chat = extension.with_file_name("chatSessions").join(name);
        chat.exists() || chat.with_extension("json").exists()
    })
}

pub(super) fn workspace(file: &str, chat: &Identity, _: ReadStart) -> Option<(String, Identity)> {
    let ["chatSessions", _] = last_parts(file)? else { return None };
    let (role, key) = (SourceRole::Metadata, "workspace".to_owned());
    Some((
        path::resolve(file, "../../workspace.json"),
        Identity { format: WORKSPACE, role, key, ..chat.clone() },
    ))
}

pub(super) fn sniffer(file: &str) -> Option<Box<dyn Sniffer>> {
    let stem = path::file_name(file).split('.').next().unwrap_or("").to_owned();
    Some(Box::new(Clues { stem, ..Clues::default() }))
}

#[derive(Default)]
struct Clues {
    stem: String,
    session_id: Option<String>,
    is_log: bool,
    has_requests: bool,
}

fn has_request(list: Json) -> bool {
    list.items().any(|request| {
        request.get("message").exists()
            && (request.get("requestId").exists() || request.get("response").exists())
    })
}

impl Sniffer for Clues {
    fn line(&mut self, line: Json) -> Option<Identity> {
        let chat = line.get("v");
        if line.get("kind").number() == Some(0) && chat.get("requests").exists() {
            (self.is_log, self.session_id) = (true, chat.text("sessionId").map(str::to_owned));
        }
        self.has_requests |=
            self.is_log && (has_request(chat.get("requests")) || has_request(chat));
        self.so_far().filter(|_| self.is_log)
    }

    fn piece(&mut self, piece: Json, _: &[Format]) -> Option<Identity> {
        self.session_id = self.session_id.take().or(piece.text("sessionId").map(str::to_owned));
        self.has_requests |= has_request(piece.get("requests"));
        self.so_far().filter(|_| self.session_id.is_some())
    }

    fn is_promising(&self) -> bool {
        self.is_log || self.has_requests
    }

    fn is_unused(&self) -> bool {
        self.is_log
    }

    /// VS Code also rewrites the log, as one line, when it has grown long.
    fn so_far(&self) -> Option<Identity> {
        let (format, key) = if self.is_log { (LOG, "log") } else { (DOCUMENT, "document") };
        let id = self.session_id.as_deref().unwrap_or(&self.stem);
        self.has_requests
            .then(|| Identity::new(FORMAT.agent, id, format, SourceRole::Snapshot, key))
    }
}
