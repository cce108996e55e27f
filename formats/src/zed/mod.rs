//! The threads of Zed's agent. Each is one row of `threads/threads.db`, and its messages have no
//! time, model or tokens of their own.

#[cfg(feature = "sqlite")]
mod database;

use serde::{Deserialize, Serialize};
use turnseal_core::{
    ChangeKind, Detail, FormatCode, Item, ItemStatus, ItemUpdate, Source, TitleOrigin,
};

use crate::database::{DELETED, Schema, Shape, opener};
use crate::format::{Elsewhere, Format, Home, Read};
use crate::json::Json;
use crate::memory::Key;
use crate::sink::{Sink, TurnNumber};
use crate::text::leading_number;
use crate::{calls, counts, toolbox};

const AGENT: &str = "zed";
const DATABASE: FormatCode = FormatCode(54);

const DENIED: &str = "Permission to run tool denied";
const FAILED: &str = "\" failed with exit code ";

pub(crate) const FORMAT: Format = Format {
    home: Some(Home {
        folder: if cfg!(windows) {
            "AppData/Local/Zed"
        } else if cfg!(target_os = "macos") {
            "Library/Application Support/Zed"
        } else {
            ".local/share/zed"
        },
        moved_by: if cfg!(any(windows, target_os = "macos")) {
            None
        } else {
            Some(("XDG_DATA_HOME", "zed"))
        },
        session_folders: &["threads/threads.db"],
    }),
    elsewhere: &[Elsewhere::Home(".var/app/dev.zed.Zed/data/zed/threads/threads.db")],
    databases: &[Schema::of_lines(
        AGENT,
        DATABASE,
        Shape::Sqlite { owner: "Zed", has_usual_name: |path| path.ends_with("threads/threads.db") },
        opener!(database::Database),
    )],
    recorded: counts::where_given,
    ..Format::new(AGENT, &[DATABASE])
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reader {
    is_subagent: bool,
    cwd: Option<String>,
}

impl Read for Reader {
    fn new(_code: FormatCode, source: Option<&Source>) -> Self {
        Self { is_subagent: source.is_some_and(|source| source.parent.is_some()), cwd: None }
    }

    fn line(&mut self, line: Json, sink: &mut Sink) {
        match line.kind() {
            "session" => {
                self.cwd = line.text("cwd").map(str::to_owned);
                sink.locate(line.text("cwd"), line.text("branch"));
                sink.title(line.text("title"), TitleOrigin::Generated);
                sink.model(line.text("model"));
                let keys = [
                    "input_tokens",
                    "output_tokens",
                    "cache_read_input_tokens",
                    "cache_creation_input_tokens",
                ];
                let tokens = counts::cache_apart(keys.map(|key| line.get("usage").count(key)));
                if tokens.total() > 0 {
                    sink.usage(
                        line.text("id").map(|id| format!("zed/{id}")),
                        line.text("model"),
                        tokens,
                    );
                }
            }
            "message" => self.message(
                line.text("prompt").unwrap_or(""),
                line.count("place"),
                line.get("message"),
                sink,
            ),
            DELETED => sink.say(Detail::Notice, "the session was deleted"),
            kind => sink.unknown = Some(kind.to_owned()),
        }
    }
}

/// A result's content is a list of texts, one, or a string.
fn text_of(content: Json) -> String {
    let blocks =
        content.items().chain([content]).filter_map(|block| block.str().or(block.text("Text")));
    Vec::from_iter(blocks).join("\n")
}

impl Reader {
    /// A message comes again when it has grown. `prompt` is the id of the one that began its turn.
    fn message(&self, prompt: &str, place: u64, message: Json, sink: &mut Sink) {
        let (key, (kind, inner)) =
            (Key::new("prompt", prompt), message.fields().next().unwrap_or(("Resume", message)));
        if kind == "User" && sink.memory.recall(key).is_none() {
            sink.prompt(text_of(inner.get("content")), self.is_subagent);
        }
        let current = sink.some_turn();
        let turn = sink.memory.remember(key, current).unwrap_or(current);
        match kind {
            "Agent" => {
                for (number, block) in inner.get("content").items().enumerate() {
                    let said = [
                        (Detail::AssistantMessage, block.text("Text")),
                        (Detail::Reasoning, block.get("Thinking").text("text")),
                    ];
                    for (detail, text) in
                        said.into_iter().filter_map(|(detail, text)| Some((detail, text?)))
                    {
                        sink.put_in(turn, Item::new(format!("{place}.{number}"), detail, text));
                    }
                    self.call(turn, block.get("ToolUse"), inner.get("tool_results"), sink);
                }
            }
            "Compaction" => sink.put_in(
                turn,
                Item {
                    output: inner.text("Summary").map(str::to_owned),
                    ..Item::new(place.to_string(), Detail::Compaction, "")
                },
            ),
            "User" | "Resume" => {}
            _ => sink.unknown = Some("a message of a thread before version 0.3".to_owned()),
        }
    }

    fn call(&self, turn: TurnNumber, call: Json, results: Json, sink: &mut Sink) {
        let Some((id, name)) = call.text("id").zip(call.text("name")) else { return };
        let input = Some(call.get("input"))
            .filter(|input| input.kind() != "json")
            .unwrap_or(call.get("input").get("value"));
        let (item, result) = (toolbox::call(id, name, input, self.cwd.as_deref()), results.get(id));
        let output = text_of(result.get("content"));
        let code = output
            .strip_prefix("Command \"")
            .and_then(|rest| leading_number(rest.split_once(FAILED)?.1));
        let mut ending = match &item.detail {
            _ if !result.exists() => calls::ended(ItemStatus::InProgress, ""),
            _ if output.starts_with(DENIED) => calls::declined(Some("user"), output),
            Detail::Command { .. } if code.is_some() => {
                calls::exited(code, ItemStatus::Failed, output)
            }
            _ => calls::finished(
                result.flag("is_error") || result.get("output").get("error").exists(),
                output,
            ),
        };
        if let (Detail::FileChange { .. }, Some(diff)) =
            (&item.detail, result.get("output").text("diff"))
        {
            ending.changes =
                toolbox::applied(&self.within_project(&item.text), ChangeKind::Update, diff);
        }
        sink.put_in(turn, item);
        sink.update(turn, ItemUpdate { id: id.to_owned(), ..ending });
    }

    /// A tool's relative path begins with the name of the project's folder.
    fn within_project(&self, file: &str) -> String {
        let project = self.cwd.as_deref().map(turnseal_core::path::file_name);
        project
            .and_then(|project| turnseal_core::path::below(project, file))
            .unwrap_or(file)
            .to_owned()
    }
}
