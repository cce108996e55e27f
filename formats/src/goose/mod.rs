//! Goose's sessions, which are rows of `sessions/sessions.db`.

#[cfg(feature = "sqlite")]
mod database;

use serde::{Deserialize, Serialize};
use turnseal_core::{Detail, FormatCode, ItemStatus, Source, TitleOrigin, Tokens};

use crate::calls::{self, Calls};
use crate::database::{DELETED, Schema, Shape, opener};
use crate::format::{Elsewhere, Format, Home, Read};
use crate::json::{Json, embedded};
use crate::memory::Key;
use crate::sink::{PERMISSION_MODE, Sink};
use crate::text::number_after;
use crate::{counts, toolbox};

const AGENT: &str = "goose";
const DATABASE: FormatCode = FormatCode(53);

const DECLINED: &str = "The user has declined to run this tool";

pub(crate) const FORMAT: Format = Format {
    home: Some(Home {
        folder: if cfg!(windows) {
            "AppData/Roaming/Block/goose/data"
        } else {
            ".local/share/goose"
        },
        moved_by: if cfg!(windows) { None } else { Some(("XDG_DATA_HOME", "goose")) },
        session_folders: &["sessions/sessions.db"],
    }),
    elsewhere: &[Elsewhere::Variable("GOOSE_PATH_ROOT", "data/sessions/sessions.db")],
    databases: &[Schema::of_lines(
        AGENT,
        DATABASE,
        Shape::Sqlite {
            owner: "Goose",
            has_usual_name: |path| path.ends_with("sessions/sessions.db"),
        },
        opener!(database::Database),
    )],
    recorded: counts::where_given,
    ..Format::new(AGENT, &[DATABASE])
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reader {
    is_subagent: bool,
    session: String,
    cwd: Option<String>,
    model: Option<String>,
    /// The session's total, which counts only if no request is on record.
    total: Tokens,
    has_requests: bool,
    calls: Calls,
}

fn tokens(row: Json, prefix: &str) -> Tokens {
    counts::cache_included(
        ["input", "output", "cache_read", "cache_write"]
            .map(|name| row.count(&format!("{prefix}{name}_tokens"))),
    )
}

impl Read for Reader {
    fn new(_code: FormatCode, source: Option<&Source>) -> Self {
        let session = source.and_then(|source| source.native_id.clone()).unwrap_or_default();
        Self {
            is_subagent: source.is_some_and(|source| source.parent.is_some()),
            session,
            ..Self::default()
        }
    }

    fn line(&mut self, line: Json, sink: &mut Sink) {
        match line.kind() {
            "session" => {
                self.cwd = line.text("cwd").map(str::to_owned);
                self.model = embedded(line.text("model_config_json").unwrap_or(""), |model| {
                    model.text("model_name").map(str::to_owned)
                });
                self.total = tokens(line, "accumulated_");
                sink.locate(line.text("cwd"), None);
                sink.setting(PERMISSION_MODE, line.text("goose_mode"));
                let origin = if line.count("user_set_name") == 1 {
                    TitleOrigin::User
                } else {
                    TitleOrigin::Generated
                };
                sink.title(line.text("title").or(line.text("description")), origin);
            }
            // Goose writes all rows anew when it changes a conversation.
            "message" | "compaction"
                if !sink.memory.is_new(
                    Key::new("message", line.get("content").to_string())
                        .and(line.text("timestamp").unwrap_or(""))
                        .and(line.text("id").unwrap_or("")),
                ) => {}
            "message" => self.message(line, sink),
            "compaction" => {
                sink.quote(Detail::Compaction, "", Some(&line.get("content").joined_text()))
            }
            "request" => {
                self.has_requests = true;
                sink.usage(
                    Some(format!("goose/{}/{}", self.session, line.count("id"))),
                    line.text("model"),
                    tokens(line, ""),
                );
                sink.bill(None, line.get("cost").dollars());
            }
            DELETED => sink.say(Detail::Notice, "the session was deleted"),
            kind => sink.unknown = Some(kind.to_owned()),
        }
    }

    fn finish(&mut self, sink: &mut Sink) {
        if !self.has_requests && self.total.total() > 0 {
            sink.usage(Some(format!("goose/{}", self.session)), self.model.as_deref(), self.total);
        }
    }
}

impl Reader {
    fn message(&mut self, line: Json, sink: &mut Sink) {
        let (content, is_reply) = (line.get("content"), line.text("role") == Some("assistant"));
        if !is_reply
            && content.items().any(|block| block.kind() == "text")
            && !line.flag("is_hidden")
        {
            sink.prompt(content.joined_text(), self.is_subagent);
        }
        sink.model(self.model.as_deref().filter(|_| is_reply));
        for block in content.items() {
            match block.kind() {
                "text" if is_reply && !line.flag("is_hidden") => {
                    sink.speak(Detail::AssistantMessage, block.text("text"))
                }
                "thinking" | "reasoning" => {
                    sink.speak(Detail::Reasoning, block.text("thinking").or(block.text("text")))
                }
                "toolRequest" => {
                    let call = block.get("toolCall").get("value");
                    let name = call.text("name").unwrap_or("").trim_start_matches("developer__");
                    self.calls.begin(
                        block.text("id"),
                        toolbox::call("", name, call.get("arguments"), self.cwd.as_deref()),
                        sink,
                    );
                }
                "toolResponse" => self.result(block, sink),
                "error" => sink.fail_turn(block.text("message").unwrap_or("the request failed")),
                "systemNotification" => sink.say(Detail::Notice, block.text("msg").unwrap_or("")),
                kind @ ("image" | "document") => {
                    sink.say(Detail::Notice, format!("attached {kind}"))
                }
                "text"
                | "redactedThinking"
                | "conversationCompacted"
                | "actionRequired"
                | "toolConfirmationRequest" => {}
                kind => sink.unknown = Some(format!("message/{kind}")),
            }
        }
    }

    fn result(&mut self, block: Json, sink: &mut Sink) {
        let (wrapper, result) = (block.get("toolResult"), block.get("toolResult").get("value"));
        // Output can be there twice, for the model and for the person.
        let is_for_model = |item: &Json| {
            item.get("annotations").get("audience").items().all(|one| one.str() != Some("user"))
                || item.get("annotations").get("audience").items().count() > 1
        };
        let texts = result
            .items()
            .chain(result.get("content").items())
            .filter(is_for_model)
            .filter_map(|item| item.text("text"));
        let output = Vec::from_iter(texts.chain(wrapper.text("error"))).join("\n");
        let Some(call) = self.calls.answered(block.text("id"), &output, sink) else { return };
        let status = if wrapper.text("status") == Some("error") || result.flag("isError") {
            ItemStatus::Failed
        } else {
            ItemStatus::Completed
        };
        let told = || number_after(output.lines().next_back()?, "Command exited with code ");
        let code = result
            .get("structuredContent")
            .get("exit_code")
            .number()
            .or_else(told)
            .filter(|_| call.is_command);
        call.update(
            if output.starts_with(DECLINED) {
                calls::declined(Some("user"), output)
            } else {
                calls::exited(code, status, output)
            },
            sink,
        );
    }
}
