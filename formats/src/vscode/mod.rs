//! VS Code's chats: one object with a list of requests, or a log of changes to that object.

mod calls;
mod layout;
mod log;
mod request;

use serde::{Deserialize, Serialize};
use turnseal_core::{FormatCode, Source, TitleOrigin};

use self::log::Log;
use crate::counts;
use crate::format::{Elsewhere, Format, Home, Read, in_settings};
use crate::framing::Framing;
use crate::json::Json;
use crate::sink::Sink;
use crate::text::uri_path;

const LOG: FormatCode = FormatCode(45);
const DOCUMENT: FormatCode = FormatCode(46);
const WORKSPACE: FormatCode = FormatCode(47);

pub(crate) const FORMAT: Format = Format {
    home: Some(Home {
        folder: in_settings!("Code/User"),
        moved_by: Some(("VSCODE_APPDATA", "Code/User")),
        session_folders: &["workspaceStorage", "globalStorage/emptyWindowChatSessions"],
    }),
    elsewhere: &[
        Elsewhere::Editors("workspaceStorage"),
        Elsewhere::Editors("globalStorage/emptyWindowChatSessions"),
    ],
    aliases: &["vs code", "visual studio code"],
    sniffer: layout::sniffer,
    project_file: layout::workspace,
    crowded_folders: &[
        ("User/workspaceStorage/*", &["chatSessions", "workspace.json", layout::EXTENSION]),
        (layout::EXTENSION, &["transcripts"]),
    ],
    is_private: |path, is_named| !is_named && layout::is_repeated(path),
    recorded: counts::where_given,
    ..Format::new("vscode", &[LOG, DOCUMENT, WORKSPACE])
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reader {
    code: FormatCode,
    log: Log,
}

impl Read for Reader {
    fn new(code: FormatCode, _source: Option<&Source>) -> Self {
        Self { code, ..Self::default() }
    }

    fn framing(&self) -> Framing {
        if self.code == LOG { Framing::Lines } else { Framing::Document }
    }

    fn line(&mut self, line: Json, sink: &mut Sink) {
        match self.code {
            WORKSPACE => sink.locate(line.text("folder").and_then(uri_path).as_deref(), None),
            DOCUMENT => {
                line.fields().for_each(|(key, value)| member(key, value, sink));
                line.get("requests").items().for_each(|one| request::read(one, sink));
            }
            _ => self.log.change(line, sink),
        }
    }

    fn held_bytes(&self) -> usize {
        self.log.held_bytes()
    }

    fn finish(&mut self, sink: &mut Sink) {
        self.log.flush(sink);
    }
}

/// A member of the chat other than its requests.
fn member(key: &str, value: Json, sink: &mut Sink) {
    match key {
        "customTitle" => sink.title(value.str(), TitleOrigin::Generated),
        "workingDirectory" => sink.locate(value.str().and_then(uri_path).as_deref(), None),
        _ => {}
    }
}
