//! Factory Droid sessions. The transcript has Anthropic's blocks and no tokens; the settings beside
//! it have one running total.
//!
//! ```text
//! sessions/<cwd, with dashes>/<id>.jsonl, with <id>.settings.json
//! ```

mod messages;

use serde::{Deserialize, Serialize};
use turnseal_core::{
    Detail, Failure, FormatCode, Outcome, Source, SourceRole, TitleOrigin, Tokens, path,
};

use crate::calls::Calls;
use crate::companions::{Companion, ReadStart};
use crate::counts;
use crate::format::{Format, Home, Placing, Read, Repeat, Sniffer, by_line};
use crate::framing::Framing;
use crate::identity::Identity;
use crate::json::{Json, Parser};
use crate::lines::Encoding;
use crate::sink::{PERMISSION_MODE, Sink};
use crate::text::is_uuid;

const TRANSCRIPT: FormatCode = FormatCode(34);
const SETTINGS: FormatCode = FormatCode(35);

pub(crate) const FORMAT: Format = Format {
    home: Some(Home {
        folder: ".factory",
        moved_by: Some(("FACTORY_HOME_OVERRIDE", ".factory")),
        session_folders: &["sessions"],
    }),
    aliases: &["factory", "factory-droid", "factory droid"],
    sniffer,
    place,
    companions: &[Companion {
        key: settings_key,
        ..Companion::new(".jsonl", ".settings.json", SETTINGS)
    }],
    // On Windows, a reader makes Droid's renames of its locks fail.
    is_private: |path, is_named| {
        !is_named
            && path.file_name().is_some_and(|name| name.to_string_lossy().contains(".json.lock"))
    },
    recorded: counts::where_given,
    repeats: |line, _| (line.kind() == "compaction_state").then_some(Repeat::Wholly),
    program_tool: Some("Script"),
    ..Format::new("droid", &[TRANSCRIPT, SETTINGS])
};

const SETTINGS_KEY: &str = "settings/";
const COMPACTIONS_MAX: usize = 64;

fn sniffer(_path: &str) -> Option<Box<dyn Sniffer>> {
    by_line(|line| {
        let is_header = line.kind() == "session_start"
            && ["title", "owner", "cwd"].iter().any(|key| line.get(key).exists());
        let id = line.text("id").filter(|_| is_header)?;
        let parent = line
            .text("callingSessionId")
            .filter(|parent| *parent != id)
            .map(|parent| FORMAT.session_id(parent));
        // Droid rewrites the header as it names the session.
        Some(Identity {
            parent,
            ..Identity::new(FORMAT.agent, id, TRANSCRIPT, SourceRole::Snapshot, "transcript")
        })
    })
}

/// A compaction by hand begins a new session, whose total goes on from its parent's. So the key of
/// the settings names the session in which the total began.
fn settings_key(transcript: &str, read: ReadStart) -> String {
    let header = |file: &str| {
        let start = read(file)?;
        let encoding = Encoding::of(&start);
        let own = |line: Json| {
            let compacted = line
                .text("parent")
                .filter(|id| is_uuid(id) && !line.get("forkedAtMessageId").exists());
            (line.text("id").unwrap_or("").to_owned(), compacted.map(str::to_owned))
        };
        Parser::default()
            .object(
                &encoding.text(&start[..encoding.line_end(&start, 0).unwrap_or(start.len())]),
                own,
            )
            .ok()
    };
    let (mut first, mut parent) = header(transcript).unwrap_or_default();
    for _ in 0..COMPACTIONS_MAX {
        let Some(id) = parent else { break };
        parent = header(&path::resolve(transcript, &format!("../{id}.jsonl")))
            .and_then(|(_, parent)| parent);
        first = id;
    }
    format!("{SETTINGS_KEY}{first}")
}

/// The person's own model is `custom:NAME-N`, where the name is the model's unless they chose another.
fn model_name(id: &str) -> &str {
    let numbered = id.strip_prefix("custom:").and_then(|alias| alias.rsplit_once('-'));
    numbered.filter(|(_, number)| number.parse::<u16>().is_ok()).map_or(id, |(name, _)| name)
}

fn place(placing: &Placing) -> Vec<String> {
    let project = match crate::text::last_parts(&placing.source.path) {
        Some(["sessions", project, _]) => project.to_owned(),
        _ => placing.cwd.unwrap_or("/").replace(['/', '\\'], "-").replace(':', ""),
    };
    let ending = if placing.format == SETTINGS { "settings.json" } else { "jsonl" };
    vec!["sessions".to_owned(), project, format!("{}.{ending}", placing.native_id)]
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reader {
    /// Set for the settings.
    total: Option<Total>,
    is_subagent: bool,
    is_fork: bool,
    cwd: Option<String>,
    calls: Calls,
    /// What the person was last shown of an error.
    error: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Total {
    response: String,
    model: Option<String>,
    tokens: Tokens,
}

impl Read for Reader {
    fn new(code: FormatCode, source: Option<&Source>) -> Self {
        // The key lacks an id if the header could not be read.
        let first = source.and_then(|source| {
            source
                .key
                .strip_prefix(SETTINGS_KEY)
                .filter(|id| !id.is_empty())
                .or(source.native_id.as_deref())
        });
        let total = (code == SETTINGS).then(|| Total {
            response: format!("droid/{}", first.unwrap_or("")),
            ..Total::default()
        });
        Self {
            total,
            is_subagent: source.is_some_and(|source| source.parent.is_some()),
            ..Self::default()
        }
    }

    fn framing(&self) -> Framing {
        if self.total.is_some() { Framing::Document } else { Framing::Lines }
    }

    fn line(&mut self, line: Json, sink: &mut Sink) {
        if let Some(total) = &mut self.total {
            let keys = ["inputTokens", "outputTokens", "cacheReadTokens", "cacheCreationTokens"];
            total.tokens = total
                .tokens
                .larger(counts::cache_apart(keys.map(|key| line.get("tokenUsage").count(key))));
            total.model =
                line.text("model").map(model_name).map(str::to_owned).or(total.model.take());
            return sink.setting(PERMISSION_MODE, line.text("autonomyMode"));
        }
        match line.kind() {
            "session_start" => self.header(line, sink),
            "message" => self.message(line, sink),
            "agent_turn_outcome" => self.outcome(line.text("reason").unwrap_or(""), sink),
            "compaction_state"
                if line.text("summaryKind").is_none_or(|kind| kind == "llm_summary") =>
            {
                sink.quote(Detail::Compaction, "", line.text("summaryText"))
            }
            "compaction_state" | "todo_state" => {}
            kind => sink.unknown = Some(kind.to_owned()),
        }
    }

    fn finish(&mut self, sink: &mut Sink) {
        if let Some(total) = self.total.take().filter(|total| total.tokens.total() > 0) {
            sink.usage(Some(total.response), total.model.as_deref(), total.tokens);
        }
    }
}

impl Reader {
    fn header(&mut self, line: Json, sink: &mut Sink) {
        (self.cwd, self.is_fork) =
            (line.text("cwd").map(str::to_owned), line.get("parent").exists());
        sink.locate(line.text("cwd"), None);
        sink.forked_from(line.text("parent").map(|parent| FORMAT.session_id(parent)));
        let title = [line.text("sessionTitle"), line.text("title")]
            .into_iter()
            .flatten()
            .find(|title| *title != "New Session");
        sink.title(
            title,
            if line.flag("isSessionTitleManuallySet") {
                TitleOrigin::User
            } else {
                TitleOrigin::Generated
            },
        );
    }

    fn outcome(&mut self, reason: &str, sink: &mut Sink) {
        match (reason, self.error.take()) {
            ("completed" | "spec_handoff", _) => sink.end_turn(Outcome::Completed, None),
            ("cancelled" | "permission_rejected", _) => sink.end_turn(Outcome::Cancelled, None),
            ("process_exit", _) => sink.end_turn(Outcome::Interrupted, None),
            (_, Some(shown)) => sink.end_turn(Outcome::Failed, Some(Failure::from_text(&shown))),
            (reason, None) => sink.fail_turn(&reason.replace('_', " ")),
        }
    }
}
