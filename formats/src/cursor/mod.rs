//! Cursor's sessions: the agent's transcripts, and the chats in the editor's database.
//!
//! ```text
//! projects/<cwd, with dashes>/agent-transcripts/<id>/<id>.jsonl, and subagents/<child>.jsonl
//! <settings>/Cursor/User/globalStorage/state.vscdb
//! ```

mod bubbles;
#[cfg(feature = "sqlite")]
mod database;
mod transcript;

use serde::{Deserialize, Serialize};
use turnseal_core::{FormatCode, RecordedTokens, Source};

use self::bubbles::Bubbles;
use self::transcript::Transcript;
use crate::counts;
use crate::database::{Schema, Shape, opener};
use crate::format::{Elsewhere, Format, Home, Read};
use crate::json::Json;
use crate::sink::Sink;

const AGENT: &str = "cursor";
const DATABASE: FormatCode = FormatCode(48);
const TRANSCRIPT: FormatCode = FormatCode(49);

pub(crate) const FORMAT: Format = Format {
    home: Some(Home {
        folder: ".cursor",
        moved_by: Some(("CURSOR_DATA_DIR", "")),
        session_folders: &["projects"],
    }),
    elsewhere: &[Elsewhere::Settings("Cursor/User/globalStorage/state.vscdb")],
    aliases: &["cursor-agent", "cursor-cli"],
    sniffer: transcript::sniffer,
    databases: &[Schema::of_lines(
        AGENT,
        DATABASE,
        Shape::Sqlite {
            owner: "Cursor",
            has_usual_name: |path| path.ends_with("Cursor/User/globalStorage/state.vscdb"),
        },
        opener!(database::Database),
    )],
    crowded_folders: &[(".cursor/projects/*", &["agent-transcripts"])],
    recorded: |tokens| RecordedTokens {
        cache_read: None,
        cache_write: None,
        ..counts::where_given(tokens)
    },
    worktree_home: Some(("/.cursor/worktrees/", 0)),
    ..Format::new(AGENT, &[DATABASE, TRANSCRIPT])
};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Reader {
    Database(Bubbles),
    Transcript(Transcript),
}

impl Read for Reader {
    fn new(code: FormatCode, source: Option<&Source>) -> Self {
        let is_subagent = source.is_some_and(|source| source.parent.is_some());
        match code {
            DATABASE => Self::Database(Bubbles::new(is_subagent)),
            _ => Self::Transcript(Transcript::new(
                source.map_or("", |source| &source.path),
                is_subagent,
            )),
        }
    }

    fn line(&mut self, line: Json, sink: &mut Sink) {
        match self {
            Self::Database(bubbles) => bubbles.line(line, sink),
            Self::Transcript(transcript) => transcript.line(line, sink),
        }
    }
}
