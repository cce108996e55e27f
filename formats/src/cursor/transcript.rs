//! Reads a transcript: prompts, replies and calls, with no ids, results, models or tokens.

use serde::{Deserialize, Serialize};
use turnseal_core::{Detail, Item, ItemStatus, Outcome, SourceRole, Timestamp, path};

use super::{AGENT, FORMAT, TRANSCRIPT};
use crate::format::{Sniffer, by_line};
use crate::identity::Identity;
use crate::json::Json;
use crate::sink::Sink;
use crate::text::{element, is_uuid, last_parts};
use crate::toolbox;

const FOLDER: &str = "agent-transcripts";
/// It stands for reasoning that is not shown.
const HIDDEN: &str = "[REDACTED]";
const PATH_BYTES_MAX: usize = 1024;

/// Other programs write such lines too, so the file's place or a prompt's tag must be Cursor's.
pub(super) fn sniffer(file: &str) -> Option<Box<dyn Sniffer>> {
    let id = path::file_name(file).split('.').next()?.to_owned();
    let is_likely = is_uuid(&id) || path::parts(file).any(|part| part == FOLDER);
    let parent = last_parts(file)
        .filter(|[_, folder, _]| *folder == "subagents")
        .map(|[parent, ..]| FORMAT.session_id(parent));
    by_line(move |line| {
        let content = line.get("message").get("content");
        let is_message = line.text("role").is_some()
            && content.exists()
            && !["type", "id", "uuid", "sessionId"].iter().any(|key| line.get(key).exists());
        let is_end = line.kind() == "turn_ended" && line.get("status").exists();
        let is_own = is_likely && (is_message || is_end)
            || is_message && content.joined_text().contains("<user_query>");
        is_own.then(|| Identity {
            parent: parent.clone(),
            ..Identity::new(AGENT, &id, TRANSCRIPT, SourceRole::Transcript, "transcript")
        })
    })
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Transcript {
    /// The name of the project's folder, until a path in a call has been found to fit it.
    project: Option<String>,
    is_subagent: bool,
}

impl Transcript {
    pub(super) fn new(file: &str, is_subagent: bool) -> Self {
        let project = path::parts(file).rev().skip_while(|part| *part != FOLDER).nth(1);
        Self { project: project.map(slug), is_subagent }
    }

    pub(super) fn line(&mut self, line: Json, sink: &mut Sink) {
        let content = line.get("message").get("content");
        match line.text("role").unwrap_or(line.kind()) {
            "user" => {
                let text = content.joined_text();
                let typed = text
                    .split_once("<user_query>")
                    .and_then(|(_, rest)| rest.rsplit_once("</user_query>"));
                sink.date(element(&text, "timestamp").and_then(time));
                sink.prompt(
                    typed.map_or(&*text, |(typed, _)| typed).trim().to_owned(),
                    self.is_subagent,
                );
            }
            "assistant" => {
                sink.speak(Detail::AssistantMessage, content.str());
                content.items().for_each(|block| self.block(block, sink));
            }
            "turn_ended" => match line.text("status") {
                Some("aborted") => sink.end_turn(Outcome::Cancelled, None),
                Some("error") if sink.numbering.open => {
                    sink.fail_turn(line.text("error").unwrap_or("the turn failed"))
                }
                _ => sink.end_turn(Outcome::Completed, None),
            },
            kind => sink.unknown = Some(kind.to_owned()),
        }
    }

    fn block(&mut self, block: Json, sink: &mut Sink) {
        match block.kind() {
            "text" => sink.speak(
                Detail::AssistantMessage,
                block.text("text").map(|text| text.trim_end().trim_end_matches(HIDDEN).trim_end()),
            ),
            "thinking" => sink.speak(Detail::Reasoning, block.text("thinking")),
            "tool_use" => {
                let (name, input) = (block.text("name").unwrap_or(""), block.get("input"));
                let item = match (
                    input.text("server").or(input.text("namespace")),
                    input.text("toolName"),
                ) {
                    (Some("cursor"), Some(tool)) => {
                        toolbox::call("", tool, input.get("arguments"), None)
                    }
                    (Some(server), Some(tool)) => toolbox::call(
                        "",
                        &format!("mcp__{server}__{tool}"),
                        input.get("arguments"),
                        None,
                    ),
                    _ => toolbox::call("", name, input, None),
                };
                ["path", "working_directory", "target_directory"]
                    .into_iter()
                    .filter_map(|key| input.text(key))
                    .for_each(|path| self.locate(path, sink));
                sink.open_turn();
                let id = toolbox::unused_id(block.text("id"), sink);
                sink.put(Item { id, status: ItemStatus::Unknown, ..item });
            }
            kind => sink.unknown = Some(format!("assistant/{kind}")),
        }
    }

    /// The working directory is the folder above `path` after which the project is named.
    fn locate(&mut self, path: &str, sink: &mut Sink) {
        let Some(project) = self.project.as_ref().filter(|_| path.len() <= PATH_BYTES_MAX) else {
            return;
        };
        let above = path.match_indices(['/', '\\']).map(|(at, _)| &path[..at]);
        if let Some(cwd) = above.chain([path]).find(|folder| slug(folder) == *project) {
            sink.locate(Some(cwd), None);
            self.project = None;
        }
    }
}

fn slug(path: &str) -> String {
    path.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

/// Reads `Monday, Sep 14, 2026, 11:35 AM (UTC-7)`.
fn time(text: &str) -> Option<Timestamp> {
    let (local, zone) = text
        .split_once(", ")?
        .1
        .replace('\u{202f}', " ")
        .split_once(" (UTC")
        .map(|(local, zone)| (local.to_owned(), zone.trim_end_matches(')').to_owned()))?;
    let local = jiff::civil::DateTime::strptime("%b %d, %Y, %I:%M %p", local).ok()?;
    let (hours, minutes) = zone.split_once(':').unwrap_or((&zone, "0"));
    let (hours, minutes): (i8, u8) =
        (if hours.is_empty() { 0 } else { hours.parse().ok()? }, minutes.parse().ok()?);
    let ahead =
        i32::from(hours) * 3600 + i32::from(minutes) * if zone.starts_with('-') { -60 } else { 60 };
    Some(Timestamp::from_millis(
        jiff::tz::Offset::from_seconds(ahead).ok()?.to_timestamp(local).ok()?.as_millisecond(),
    ))
}
