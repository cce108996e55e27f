//! Cline sessions, in its current layout and as the tasks of versions before 3. It rewrites every
//! file whole.

mod layout;
mod messages;
pub(crate) mod roo;
mod task;
mod task_usage;
mod tools;

use serde::{Deserialize, Serialize};
use turnseal_core::{FormatCode, Source, TitleOrigin};

use self::task::Task;
use crate::calls::Calls;
use crate::companions::Companion;
use crate::counts;
use crate::format::{Elsewhere, Format, Home, Read};
use crate::framing::Framing;
use crate::json::Json;
use crate::sink::Sink;

const MESSAGES: FormatCode = FormatCode(38);
const MANIFEST: FormatCode = FormatCode(39);
/// A manifest that is read for the folder of one of its subagents.
const PARENTS_MANIFEST: FormatCode = FormatCode(40);
const TASK: FormatCode = FormatCode(41);
const TASK_USAGE: FormatCode = FormatCode(42);
const ROO_TASK: FormatCode = FormatCode(43);
const ROO_USAGE: FormatCode = FormatCode(44);

/// The shortened context, which is kept only to be restored.
const COMPACTION: FormatCode = FormatCode(55);
const TASK_NAME: &str = "api_conversation_history.json";
const USAGE_NAME: &str = "ui_messages.json";
const TASK_FILES: &[&str] = &[TASK_NAME, USAGE_NAME];

pub(crate) const FORMAT: Format = Format {
    home: Some(Home {
        folder: ".cline",
        moved_by: Some(("CLINE_DIR", "")),
        session_folders: &["data/sessions", "data/tasks"],
    }),
    elsewhere: &[
        Elsewhere::Variable("CLINE_SESSION_DATA_DIR", ""),
        Elsewhere::Variable("CLINE_DATA_DIR", "sessions"),
        Elsewhere::Variable("CLINE_DATA_DIR", "tasks"),
        Elsewhere::Editors("globalStorage/saoudrizwan.claude-dev/tasks"),
        Elsewhere::Settings("Cursor/User/globalStorage/saoudrizwan.claude-dev/tasks"),
    ],
    sniffer: layout::sniffer,
    place: layout::place,
    project_file: layout::parents_manifest,
    companions: &[
        Companion::new(".messages.json", ".json", MANIFEST),
        Companion {
            key: |_, _| "compaction".to_owned(),
            ..Companion::new(".messages.json", ".compaction.json", COMPACTION)
        },
        Companion::new(TASK_NAME, USAGE_NAME, TASK_USAGE),
    ],
    crowded_folders: &[
        (".cline/data/tasks/*", TASK_FILES),
        ("saoudrizwan.claude-dev/tasks/*", TASK_FILES),
    ],
    is_private: |path, _| {
        path.ends_with("data/secrets.json") || path.ends_with("data/settings/providers.json")
    },
    recorded: counts::where_given,
    ..Format::new("cline", &[MESSAGES, MANIFEST, PARENTS_MANIFEST, TASK, TASK_USAGE, COMPACTION])
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reader {
    code: FormatCode,
    is_subagent: bool,
    calls: Calls,
    task: Task,
}

impl Read for Reader {
    fn new(code: FormatCode, source: Option<&Source>) -> Self {
        Self {
            code,
            is_subagent: source.is_some_and(|source| source.parent.is_some()),
            ..Self::default()
        }
    }

    fn framing(&self) -> Framing {
        Framing::Document
    }

    fn line(&mut self, piece: Json, sink: &mut Sink) {
        let items = piece.get("items").items();
        match self.code {
            MESSAGES => {
                piece.get("messages").items().for_each(|message| self.message(message, sink))
            }
            TASK | ROO_TASK => items.for_each(|message| self.task.message(message, sink)),
            TASK_USAGE | ROO_USAGE => {
                items.for_each(|shown| task_usage::report(shown, self.code == ROO_USAGE, sink))
            }
            PARENTS_MANIFEST => sink.locate(piece.text("cwd"), None),
            COMPACTION => {}
            _ => manifest(piece, sink),
        }
    }
}

fn manifest(piece: Json, sink: &mut Sink) {
    let about = piece.get("metadata");
    sink.locate(piece.text("cwd"), about.get("git").text("branch"));
    sink.title(about.text("title"), TitleOrigin::Generated);
    let origin =
        about.get("fork").text("forkedFromSessionId").or(about.text("restoredFromSessionId"));
    sink.forked_from(origin.map(|id| FORMAT.session_id(id)));
}
