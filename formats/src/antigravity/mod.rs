//! Antigravity's transcripts: one step on each line, not always in order. A call has no id, and
//! its result is the step after it.
//!
//! ```text
//! brain/<id>/.system_generated/logs/transcript_full.jsonl, or the shortened transcript.jsonl
//! ```

mod tools;

use std::path::Path;

use serde::{Deserialize, Serialize};
use turnseal_core::{Detail, FormatCode, Source, SourceRole};

use self::tools::Tools;
use crate::counts;
use crate::format::{Elsewhere, Format, Home, Read, Repeat, Sniffer, by_line};
use crate::identity::Identity;
use crate::json::Json;
use crate::sink::Sink;
use crate::text::last_parts;

const FULL: FormatCode = FormatCode(50);
const SHORTENED: FormatCode = FormatCode(51);

const FULL_NAME: &str = "transcript_full.jsonl";
const SHORTENED_NAME: &str = "transcript.jsonl";

pub(crate) const FORMAT: Format = Format {
    home: Some(Home { folder: ".gemini/antigravity", moved_by: None, session_folders: &["brain"] }),
    elsewhere: &[Elsewhere::Home(".gemini/antigravity-cli/brain")],
    aliases: &["antigravity-cli", "agy"],
    sniffer,
    crowded_folders: &[
        ("antigravity/brain/*", &[".system_generated"]),
        ("antigravity-cli/brain/*", &[".system_generated"]),
        (".system_generated", &["logs"]),
        (".system_generated/logs", &[FULL_NAME, SHORTENED_NAME]),
    ],
    is_private: |path, is_named| !is_named && is_repeated(path),
    recorded: counts::without_cache_writes,
    repeats: |line, _| (line.kind() == "CHECKPOINT").then_some(Repeat::Wholly),
    ..Format::new("antigravity", &[FULL, SHORTENED])
};

fn is_repeated(path: &Path) -> bool {
    path.ends_with(SHORTENED_NAME) && path.with_file_name(FULL_NAME).exists()
}

fn sniffer(file: &str) -> Option<Box<dyn Sniffer>> {
    let folder = last_parts(file)
        .filter(|[_, own, _, _]| *own == ".system_generated")
        .map(|[id, _, _, _]| id.to_owned());
    let (format, key) = if file.ends_with(SHORTENED_NAME) {
        (SHORTENED, "shortened")
    } else {
        (FULL, "transcript")
    };
    by_line(move |line| {
        let began = line
            .text("created_at")
            .filter(|_| line.get("step_index").exists() && line.get("source").exists())?;
        let identity = Identity::new(
            FORMAT.agent,
            folder.as_deref().unwrap_or(began),
            format,
            SourceRole::Transcript,
            key,
        );
        Some(Identity { native_id: folder.clone(), ..identity })
    })
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reader {
    is_shortened: bool,
    /// What tells this session's responses from another's.
    session: String,
    tools: Tools,
}

impl Read for Reader {
    fn new(code: FormatCode, source: Option<&Source>) -> Self {
        let session = source.and_then(|source| source.native_id.clone()).unwrap_or_default();
        Self { is_shortened: code == SHORTENED, session, ..Self::default() }
    }

    fn line(&mut self, line: Json, sink: &mut Sink) {
        if self.is_shortened {
            "short.".clone_into(&mut sink.numbering.prefix);
        }
        let (step, content) = (line.count("step_index"), line.text("content").unwrap_or(""));
        sink.date(line.get("created_at").time());
        match line.kind() {
            "USER_INPUT" => {
                let typed = content
                    .split_once("<USER_REQUEST>")
                    .and_then(|(_, rest)| rest.rsplit_once("</USER_REQUEST>"));
                sink.start_turn(Some(typed.map_or(content, |(typed, _)| typed).trim().to_owned()));
            }
            "PLANNER_RESPONSE" => {
                sink.open_turn();
                sink.speak(Detail::Reasoning, line.text("thinking"));
                sink.speak(Detail::AssistantMessage, Some(content));
                self.tools.call(step, line.get("tool_calls"), self.is_shortened, sink);
                let tokens = counts::cache_apart(
                    ["input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens"]
                        .map(|key| line.count(key)),
                );
                if tokens.total() > 0 {
                    let response = format!(
                        "antigravity/{}/{step}/{}",
                        self.session,
                        line.text("created_at").unwrap_or("")
                    );
                    sink.usage(Some(response), line.text("model"), tokens);
                }
            }
            // The first only opens the conversation.
            "CHECKPOINT" if content.contains("{{ CHECKPOINT 0 }}") => {}
            "CHECKPOINT" => sink.quote(Detail::Compaction, "", Some(content)),
            "CONVERSATION_HISTORY" | "EPHEMERAL_MESSAGE" | "KNOWLEDGE_ARTIFACTS" => {}
            "SYSTEM_MESSAGE" => self.tools.notification(content, sink),
            "ERROR_MESSAGE" => self.tools.error(step, line.text("error").unwrap_or(content), sink),
            _ if line.text("source") == Some("MODEL") => self.tools.result(step, line, sink),
            kind => sink.unknown = Some(kind.to_owned()),
        }
    }
}
