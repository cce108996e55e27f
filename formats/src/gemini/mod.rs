//! Gemini CLI chats: a log of operations on a list of messages, or that list as one document.
//!
//! Gemini CLI applies the operations, and so loses the messages that they remove. Here a message
//! counts from its first appearance, and a removal only marks turns as undone.

mod history;
mod layout;
mod messages;
pub(crate) mod tools;
pub(crate) mod workspace;

use serde::{Deserialize, Serialize};
use turnseal_core::json::JsonText;
use turnseal_core::{Event, FormatCode, SessionInfo, Source, Timestamp, TitleOrigin};

use self::history::History;
use self::workspace::Workspace;
use crate::format::{Elsewhere, Format, Home, Read, Repeat};
use crate::framing::Framing;
use crate::json::{Json, embedded};
use crate::sink::Sink;
use crate::unsupported::Lookalikes;

const LOG: FormatCode = FormatCode(10);
const DOCUMENT: FormatCode = FormatCode(11);
const PROJECT_ROOT: FormatCode = FormatCode(14);

pub(crate) const FORMAT: Format = Format {
    home: Some(Home {
        folder: ".gemini",
        moved_by: Some(("GEMINI_CLI_HOME", ".gemini")),
        session_folders: &["tmp"],
    }),
    // Where it writes from within the sandbox of macOS.
    elsewhere: &[
        Elsewhere::Home(".cache/.gemini/tmp"),
        Elsewhere::Variable("GEMINI_CLI_HOME", ".cache/.gemini/tmp"),
    ],
    aliases: &["gemini-cli", "gemini cli", "gemini_cli"],
    lookalikes: Lookalikes { folders: &[(".qwen", "qwen-code")], writer: |_| None },
    sniffer: layout::sniffer,
    project_file: layout::project_root,
    place: layout::place,
    repeats,
    ..Format::new("gemini", &[LOG, DOCUMENT, PROJECT_ROOT])
};

/// Gemini CLI sets the whole list of messages when it resumes, and patches old ones.
fn repeats(line: Json, until: i64) -> Option<Repeat> {
    if !line.get("$set").is_object() {
        return line.get("$patch").is_object().then_some(Repeat::Wholly);
    }
    let is_new =
        |message: Json| message.get("timestamp").time().is_some_and(|at| at.millis() > until);
    // As text, since the list or a message may be too dense to parse whole.
    let messages = line.get("$set").get("messages").to_string();
    let messages = JsonText::new(messages.as_bytes()).ok().and_then(JsonText::items);
    let messages = messages.into_iter().flatten().map(JsonText::as_str);
    let new = Vec::from_iter(messages.filter(|message| embedded(message, is_new)));
    Some(match new.is_empty() {
        true => Repeat::Wholly,
        false => Repeat::Partly(format!(r#"{{"$set":{{"messages":[{}]}}}}"#, new.join(","))),
    })
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reader {
    is_document: bool,
    is_project_root: bool,
    is_subagent: bool,
    session_id: Option<String>,
    started_at: Option<Timestamp>,
    workspace: Workspace,
    history: History,
    /// Whether the last message was the model's reply. The file does not mark a turn's end.
    is_answered: bool,
    /// Whether the last call to end was stopped by the user.
    was_stopped: bool,
}

impl Read for Reader {
    fn new(code: FormatCode, source: Option<&Source>) -> Self {
        Self {
            is_document: code == DOCUMENT,
            is_project_root: code == PROJECT_ROOT,
            is_subagent: source.is_some_and(|source| source.key == layout::SUBAGENT_DOCUMENT_KEY),
            session_id: source.and_then(|source| source.native_id.clone()),
            ..Self::default()
        }
    }

    fn framing(&self) -> Framing {
        if self.is_project_root {
            Framing::Text
        } else if self.is_document {
            Framing::Document
        } else {
            Framing::Lines
        }
    }

    fn line(&mut self, line: Json, sink: &mut Sink) {
        let (set, patch) = (line.get("$set"), line.get("$patch"));
        if self.is_project_root {
            self.workspace.listed(line.text("text").into_iter(), sink);
        } else if self.is_document && line.fields().count() > 1 {
            sink.unknown = Some("a second document".to_owned());
        } else if self.is_document || layout::header_id(line).is_some() {
            self.metadata(line, sink);
        } else if let Some(id) = line.get("$rewindTo").str() {
            self.history.rewind(id, sink);
        } else if patch.is_object() {
            // Its other parts restate or shorten, for the model, what earlier lines have said.
            self.history.remove(patch.get("removeIds"), sink);
            self.history.is_compacting = false;
        } else if set.is_object() {
            let messages = set.get("messages");
            if messages.exists() && !messages.items().any(|m| messages::compacts(m, sink)) {
                self.history.keep_only(messages, sink);
            }
            self.metadata(set, sink);
            self.history.is_compacting = false;
        } else if line.get("id").exists() || line.get("type").exists() {
            self.message(line, sink);
        } else {
            sink.unknown = Some(line.fields().next().map_or("", |(key, _)| key).to_owned());
        }
    }

    /// A document can give its start after its messages, so that counts only if it has none.
    fn finish(&mut self, sink: &mut Sink) {
        self.begin(sink);
    }
}

impl Reader {
    /// Dates the session by its stated start, unless something has a time already.
    fn begin(&self, sink: &mut Sink) {
        if self.started_at.is_some() && sink.at().is_none() {
            sink.date(self.started_at);
            let agent = Some(FORMAT.agent.to_owned());
            sink.events.push(Event::SessionInfo(SessionInfo { agent, ..SessionInfo::default() }));
        }
    }

    /// A header, a `$set`, or one member of a document.
    fn metadata(&mut self, fields: Json, sink: &mut Sink) {
        self.session_id = self.session_id.take().or(fields.text("sessionId").map(str::to_owned));
        self.is_subagent |= fields.text("kind") == Some("subagent");
        self.started_at = self.started_at.or(fields.get("startTime").time());
        if !self.is_document {
            self.begin(sink);
        }
        if let Some(hash) = fields.text("projectHash") {
            self.workspace.expect(hash, sink);
        }
        self.workspace.listed(fields.get("directories").items().filter_map(Json::str), sink);
        // A subagent's summary is its result.
        sink.title(fields.text("summary").filter(|_| !self.is_subagent), TitleOrigin::Generated);
        for message in fields.get("messages").items() {
            self.message(message, sink);
        }
    }
}
