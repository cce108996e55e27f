//! Amp's threads, as it kept them on disk until March 2026: `threads/T-<id>.json`, rewritten whole.

use serde::{Deserialize, Serialize};
use turnseal_core::{
    ChangeKind, Detail, FormatCode, ItemStatus, ItemUpdate, Outcome, Source, SourceRole,
    TitleOrigin,
};

use crate::calls::{self, Calls};
use crate::format::{Format, Home, Read, Sniffer};
use crate::framing::Framing;
use crate::identity::Identity;
use crate::json::Json;
use crate::sink::Sink;
use crate::text::uri_path;
use crate::{counts, models, toolbox};

const THREAD: FormatCode = FormatCode(52);

pub(crate) const FORMAT: Format = Format {
    home: Some(Home {
        folder: ".local/share/amp",
        moved_by: Some(("XDG_DATA_HOME", "amp")),
        session_folders: &["threads"],
    }),
    sniffer: |_| Some(Box::new(Clues::default())),
    is_private: |path, _| path.ends_with("amp/secrets.json"),
    recorded: counts::where_given,
    ..Format::new("amp", &[THREAD])
};

#[derive(Default)]
struct Clues {
    id: Option<String>,
    parent: Option<String>,
    has_messages: bool,
}

impl Sniffer for Clues {
    fn piece(&mut self, piece: Json, _: &[Format]) -> Option<Identity> {
        self.id = self
            .id
            .take()
            .or(piece.text("id").filter(|id| id.starts_with("T-")).map(str::to_owned));
        self.parent = self.parent.take().or(piece.text("mainThreadID").map(str::to_owned));
        self.has_messages |=
            piece.get("messages").items().any(|message| message.text("role").is_some());
        None
    }

    fn is_promising(&self) -> bool {
        self.id.is_some()
    }

    fn so_far(&self) -> Option<Identity> {
        let id = self.id.as_deref().filter(|_| self.has_messages)?;
        let parent = self
            .parent
            .as_deref()
            .filter(|parent| *parent != id)
            .map(|parent| FORMAT.session_id(parent));
        Some(Identity {
            parent,
            ..Identity::new(FORMAT.agent, id, THREAD, SourceRole::Snapshot, "thread")
        })
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reader {
    is_subagent: bool,
    thread: String,
    calls: Calls,
}

impl Read for Reader {
    fn new(_code: FormatCode, source: Option<&Source>) -> Self {
        let thread = source.and_then(|source| source.native_id.clone()).unwrap_or_default();
        Self {
            is_subagent: source.is_some_and(|source| source.parent.is_some()),
            thread,
            ..Self::default()
        }
    }

    fn framing(&self) -> Framing {
        Framing::Document
    }

    fn line(&mut self, piece: Json, sink: &mut Sink) {
        let tree = piece.get("env").get("initial").get("trees").items().next();
        sink.locate(tree.and_then(|tree| tree.text("uri")).and_then(uri_path).as_deref(), None);
        sink.title(piece.text("title"), TitleOrigin::Generated);
        for message in piece.get("messages").items() {
            sink.date(
                message
                    .get("meta")
                    .get("sentAt")
                    .time()
                    .or(message.get("usage").get("timestamp").time()),
            );
            let (role, content) = (message.text("role").unwrap_or(""), message.get("content"));
            if role == "user" && content.items().all(|block| block.kind() != "tool_result") {
                sink.prompt(content.joined_text(), self.is_subagent);
            }
            if !matches!(role, "user" | "assistant" | "info") {
                sink.unknown = Some(format!("message/{role}"));
            }
            content.items().for_each(|block| self.block(role, block, sink));
            self.spend(message, sink);
            if message.get("state").kind() == "cancelled" {
                sink.end_turn(Outcome::Cancelled, None);
            }
        }
    }
}

impl Reader {
    fn block(&mut self, role: &str, block: Json, sink: &mut Sink) {
        match block.kind() {
            "text" if role == "assistant" => {
                sink.speak(Detail::AssistantMessage, block.text("text"))
            }
            "thinking" => sink.speak(Detail::Reasoning, block.text("thinking")),
            "tool_use" => drop(self.calls.begin(
                block.text("id"),
                toolbox::call("", block.text("name").unwrap_or(""), block.get("input"), None),
                sink,
            )),
            "tool_result" => {
                let (run, mut update) = (block.get("run"), ending(block.get("run")));
                if let Some(call) = self.calls.answered(
                    block.text("toolUseID"),
                    update.output.as_deref().unwrap_or(""),
                    sink,
                ) {
                    let diff = run
                        .get("result")
                        .text("diff")
                        .map(|diff| diff.trim_end().trim_end_matches("```"));
                    update.changes =
                        call.edited_file.as_deref().zip(diff).and_then(|(file, diff)| {
                            toolbox::applied(file, ChangeKind::Update, diff)
                        });
                    call.update(update, sink);
                }
            }
            "summary" => sink.quote(Detail::Compaction, "", block.get("summary").text("summary")),
            "manual_bash_invocation" => sink.own_command(
                block.get("args").text("cmd").unwrap_or(""),
                &ending(block.get("toolRun")),
            ),
            "image" => sink.say(Detail::Notice, "attached image"),
            "text" | "redacted_thinking" => {}
            kind => sink.unknown = Some(format!("{role}/{kind}")),
        }
    }

    fn spend(&self, message: Json, sink: &mut Sink) {
        let (usage, model) = (message.get("usage"), message.get("usage").text("model"));
        let mut tokens = counts::cache_apart(
            ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"]
                .map(|key| usage.count(key)),
        );
        // For other providers' models, Amp calls all uncached input a cache write.
        if model.and_then(models::provider).is_some_and(|provider| provider != "anthropic") {
            tokens.input = tokens.input.saturating_add(std::mem::take(&mut tokens.cache_write));
        }
        if tokens.total() > 0 {
            // A fork's copy keeps the time.
            let response = format!(
                "amp/{}/{}",
                usage.text("timestamp").unwrap_or(&self.thread),
                message.count("messageId")
            );
            sink.usage(Some(response), model, tokens);
        }
    }
}

fn ending(run: Json) -> ItemUpdate {
    let result = run.get("result");
    let text = result
        .str()
        .or(result.text("output"))
        .or(result.text("content"))
        .or(run.get("error").text("message"))
        .or(run.text("reason"));
    let output =
        text.map(str::to_owned).or(result.exists().then(|| result.to_string())).unwrap_or_default();
    match run.text("status") {
        Some("done") => {
            calls::exited(result.get("exitCode").number(), ItemStatus::Completed, output)
        }
        Some("error") => calls::finished(true, output),
        Some("rejected-by-user") => calls::declined(Some("user"), output),
        Some("cancelled") => calls::ended(ItemStatus::Cancelled, output),
        _ => calls::ended(ItemStatus::Unknown, output),
    }
}
