//! Which session a file belongs to, and where Gemini CLI looks for it.
//!
//! ```text
//! tmp/<project>/chats/session-<minute>-<start of id>.jsonl    or .json, in earlier versions
//! tmp/<project>/chats/<parent id>/<id>.jsonl                  a subagent
//! tmp/<project>/.project_root                                 the project's path
//! ```

use sha2::{Digest, Sha256};
use turnseal_core::{SourceRole, path};

use super::{DOCUMENT, FORMAT, LOG, PROJECT_ROOT};
use crate::format::{Format, ReadStart, Sniffer};
use crate::json::Json;
use crate::text::{is_uuid, jsonl_stem, start_of, uncompressed_name};
use crate::{Identity, Placing};

/// A document says that it is a subagent's only after its messages, so its key tells the reader.
pub(super) const SUBAGENT_DOCUMENT_KEY: &str = "subagent-document";

/// The session that a line names, if it is a header.
pub(super) fn header_id(line: Json<'_>) -> Option<&str> {
    line.text("projectHash").and(line.text("sessionId"))
}

/// The session in whose folder a subagent's file lies.
fn parent_id(file: &str) -> Option<&str> {
    let mut above = path::parts(file).rev().skip(1);
    above.next().filter(|folder| is_uuid(folder) || above.next() == Some("chats"))
}

/// The file with the project's path, if the chat bears that path's hash.
pub(super) fn project_root(
    file: &str,
    chat: &Identity,
    read: ReadStart,
) -> Option<(String, Identity)> {
    let mut folders = file.rmatch_indices(['/', '\\']).take(2).map(|(at, _)| &file[..at]);
    let root = format!("{}.project_root", folders.find_map(|folder| folder.strip_suffix("chats"))?);
    let hash = hex::encode(Sha256::digest(read(&root)?.trim_ascii()));
    memchr::memmem::find(&read(file)?, hash.as_bytes())?;
    let (role, key) = (SourceRole::Metadata, "project-root".to_owned());
    Some((root, Identity { format: PROJECT_ROOT, role, key, ..chat.clone() }))
}

pub(super) fn place(placing: &Placing) -> Vec<String> {
    // Gemini CLI makes that file itself, and the folder's name may be another project's by now.
    if placing.format == PROJECT_ROOT {
        return Vec::new();
    }
    let (file, id) = (&placing.source.path, placing.native_id);
    let parts: Vec<&str> = path::parts(file).collect();
    let project = match parts[..] {
        [.., "tmp", project, "chats", _] | [.., "tmp", project, "chats", _, _] => project.into(),
        _ => project_folder(placing.cwd.unwrap_or("")),
    };
    let mut place = vec!["tmp".to_owned(), project, "chats".to_owned()];
    let ending = if placing.format == DOCUMENT { ".json" } else { ".jsonl" };
    let name = uncompressed_name(path::file_name(file));
    match parent_id(file).filter(|_| placing.source.parent.is_some()) {
        Some(parent) => place.extend([parent.to_owned(), format!("{id}{ending}")]),
        None if name.starts_with("session-") && name.ends_with(ending) => place.push(name.into()),
        None => {
            let minute = start_of(&placing.started_at.to_string(), 16).replace(':', "-");
            place.push(format!("session-{minute}-{}{ending}", start_of(id, 8)));
        }
    }
    place
}

/// The name that Gemini CLI gives a project unless another has taken it.
fn project_folder(cwd: &str) -> String {
    let name = path::file_name(cwd).to_lowercase();
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug = words.collect::<Vec<_>>().join("-");
    if slug.is_empty() { "project".to_owned() } else { slug }
}

pub(super) fn sniffer(file: &str) -> Option<Box<dyn Sniffer>> {
    Some(Box::new(Clues { file: file.to_owned(), ..Clues::default() }))
}

#[derive(Default)]
struct Clues {
    file: String,
    session_id: Option<String>,
    has_hash: bool,
    has_start: bool,
    has_messages: bool,
    is_subagent: bool,
    /// Whether a line has held a whole document. If more lines follow, that was a log's header.
    is_on_one_line: bool,
}

impl Clues {
    fn note(&mut self, fields: Json) {
        self.session_id = self.session_id.take().or(fields.text("sessionId").map(str::to_owned));
        self.has_hash |= fields.text("projectHash").is_some();
        self.has_start |= fields.get("startTime").exists();
        self.is_subagent |= fields.text("kind") == Some("subagent");
        let is_message = |message: Json| message.text("id").and(message.text("type")).is_some();
        self.has_messages |= fields.get("messages").items().any(is_message);
    }

    fn identity(&self, is_document: bool) -> Option<Identity> {
        let id = self.session_id.as_deref()?;
        let (format, role, key) = match (is_document, self.is_subagent) {
            (false, _) => (LOG, SourceRole::Transcript, "transcript"),
            (true, false) => (DOCUMENT, SourceRole::Snapshot, "document"),
            (true, true) => (DOCUMENT, SourceRole::Snapshot, SUBAGENT_DOCUMENT_KEY),
        };
        let parent = parent_id(&self.file).filter(|parent| self.is_subagent && *parent != id);
        let parent = parent.map(|parent| FORMAT.session_id(parent));
        Some(Identity { parent, ..Identity::new(FORMAT.agent, id, format, role, key) })
    }
}

impl Sniffer for Clues {
    fn line(&mut self, line: Json) -> Option<Identity> {
        if self.is_on_one_line {
            return self.identity(false);
        }
        let id = header_id(line).filter(|_| line.get("startTime").exists())?;
        self.session_id = Some(id.to_owned());
        self.note(line);
        self.is_on_one_line = line.get("messages").exists();
        self.identity(false).filter(|_| !self.is_on_one_line)
    }

    fn piece(&mut self, piece: Json, _: &[Format]) -> Option<Identity> {
        self.note(piece);
        None
    }

    fn is_promising(&self) -> bool {
        self.has_messages
    }

    fn so_far(&self) -> Option<Identity> {
        // Without a message, only its name tells a document from a header that is half written.
        let is_empty_document = self.has_start && jsonl_stem(&self.file).is_none();
        let is_document = self.is_on_one_line || self.has_messages || is_empty_document;
        (self.has_hash && is_document).then(|| self.identity(true))?
    }
}
