//! OpenClaw, which keeps pi's entries as rows of a database, and once kept them in pi's files.
//!
//! ```text
//! agents/<agent>/agent/openclaw-agent.sqlite
//! agents/<agent>/sessions/<id>.jsonl, and archives named <id>.jsonl.<reason>.<time>
//! ```

#[cfg(feature = "sqlite")]
mod database;

use std::path::Path;

use turnseal_core::FormatCode;

pub(crate) use super::Reader;
use crate::counts;
use crate::database::{Schema, Shape, opener};
use crate::format::{Elsewhere, Format, Home};

pub(super) const AGENT: &str = "openclaw";
const DATABASE: FormatCode = FormatCode(28);
pub(super) const FILE: FormatCode = FormatCode(29);

const DATABASE_NAME: &str = "openclaw-agent.sqlite";

pub(crate) const FORMAT: Format = Format {
    home: Some(Home {
        folder: ".openclaw",
        moved_by: Some(("OPENCLAW_STATE_DIR", "")),
        session_folders: &["agents"],
    }),
    elsewhere: &[
        Elsewhere::Variable("OPENCLAW_HOME", ".openclaw/agents"),
        Elsewhere::Home(".clawdbot/agents"),
        Elsewhere::Home(".moltbot/agents"),
    ],
    databases: &[Schema::of_lines(
        AGENT,
        DATABASE,
        Shape::Sqlite { owner: "OpenClaw", has_usual_name: |path| path.ends_with(DATABASE_NAME) },
        opener!(database::Database),
    )],
    crowded_folders: &[
        (".openclaw/agents/*", &["agent", "sessions"]),
        (".openclaw/agents/*/agent", &[DATABASE_NAME]),
    ],
    is_private: |path, is_named| !is_named && is_no_session(path),
    recorded: counts::where_given,
    program_tool: Some("tool_call"),
    ..Format::new(AGENT, &[DATABASE, FILE])
};

/// Traces, copies and cold archives lie among the sessions' files.
fn is_no_session(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or("");
    let is_other = name == "cold"
        || [".trajectory", ".checkpoint.", ".bak", ".migrated"]
            .iter()
            .any(|part| name.contains(part));
    is_other
        && path.parent().is_some_and(|folder| folder.ends_with("sessions"))
        && path.ancestors().nth(3).is_some_and(|folder| folder.ends_with("agents"))
}
