//! Kimi Code sessions: each agent appends its events to a wire file. Most are told several times,
//! and are read from one type of line alone.

mod layout;
mod tools;

use serde::{Deserialize, Serialize};
use turnseal_core::{Detail, FormatCode, Outcome, Source, TitleOrigin};

use crate::calls::Calls;
use crate::companions::Companion;
use crate::counts;
use crate::format::{Format, Home, Read, Repeat};
use crate::framing::Framing;
use crate::json::Json;
use crate::sink::{PERMISSION_MODE, Sink, TurnNumber};

const WIRE: FormatCode = FormatCode(36);
const STATE: FormatCode = FormatCode(37);

pub(crate) const FORMAT: Format = Format {
    home: Some(Home {
        folder: ".kimi-code",
        moved_by: Some(("KIMI_CODE_HOME", "")),
        session_folders: &["sessions"],
    }),
    aliases: &["kimi-code", "kimi code"],
    sniffer: layout::sniffer,
    place: layout::place,
    companions: &[Companion::new("agents/main/wire.jsonl", "state.json", STATE)],
    crowded_folders: &[(".kimi-code/sessions/*/*", &["agents", "state.json"])],
    is_private: |path, is_named| !is_named && is_beside_wire(path),
    recorded: counts::where_given,
    repeats: |line, _| (line.kind() == "context.apply_compaction").then_some(Repeat::Wholly),
    ..Format::new("kimi", &[WIRE, STATE])
};

/// The types that hold only the client's own state, or repeat another line. Those that end in a
/// full stop stand for all that begin so.
#[rustfmt::skip]
const BOOKKEEPING: &[&str] = &[
    "agent.", "context.undone", "context.update_token_count", "cron.", "file_history.",
    "full_compaction.", "goal.", "human.", "interaction.", "interruptionReminder.", "llm.tools_snapshot",
    "mcp.", "micro_compaction.", "plan.", "plan_mode.", "plugin.", "prompt.", "runtime.", "subagent.",
    "swarm_mode.", "task.started", "task.waitDelivered", "token_counting.", "tools.", "tower_mode.",
    "turn.cancel", "turn.step.",
];
/// So many of the last prompts can be undone.
const PROMPTS_MAX: usize = 256;

/// An agent's folder also holds its blobs and its tasks' output.
fn is_beside_wire(path: &std::path::Path) -> bool {
    let is_in_agent = || path.ancestors().nth(2).is_some_and(|folder| folder.ends_with("agents"));
    !path.ends_with("wire.jsonl") && is_in_agent() && path.with_file_name("wire.jsonl").exists()
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reader {
    is_state: bool,
    cwd: Option<String>,
    /// The model of the last request. Its usage names only the person's alias for it.
    model: Option<String>,
    calls: Calls,
    /// The turns that the person began and that are not undone.
    prompts: Vec<TurnNumber>,
}

impl Read for Reader {
    fn new(code: FormatCode, _source: Option<&Source>) -> Self {
        Self { is_state: code == STATE, ..Self::default() }
    }

    fn framing(&self) -> Framing {
        if self.is_state { Framing::Document } else { Framing::Lines }
    }

    fn line(&mut self, line: Json, sink: &mut Sink) {
        if self.is_state {
            sink.locate(line.text("cwd").or(line.text("workDir")), None);
            sink.forked_from(line.text("forkedFrom").map(|id| FORMAT.session_id(id)));
            sink.title(line.text("customTitle"), TitleOrigin::User);
            return sink.title(line.text("title"), TitleOrigin::Generated);
        }
        sink.date(line.get("time").time().or(line.get("created_at").time()));
        match line.kind() {
            "profile.bind" | "config.update" => {
                let cwd = line.get("environmentDisclosure").text("cwd").or(line.text("cwd"));
                self.cwd = cwd.map(str::to_owned).or(self.cwd.take());
                sink.locate(cwd, None);
            }
            "permission.set_mode" => sink.setting(PERMISSION_MODE, line.text("mode")),
            "permission.record_approval_result" => self.decision(line, sink),
            "turn.prompt" | "turn.steer" => self.input(line, sink),
            "turn.ended" => match line.text("reason") {
                Some("completed") => sink.end_turn(Outcome::Completed, None),
                Some("cancelled") => sink.end_turn(Outcome::Cancelled, None),
                reason => {
                    sink.fail_turn(line.get("error").text("message").or(reason).unwrap_or("failed"))
                }
            },
            "context.append_message" => self.own_command(line.get("message"), sink),
            "context.append_loop_event" => self.step(line.get("event"), sink),
            "context.apply_compaction" => {
                let summary = line.text("summary").or(line.text("contextSummary"));
                sink.quote(Detail::Compaction, "", summary);
            }
            "context.clear" => sink.say(Detail::Notice, "the context was cleared"),
            "context.undo" => {
                let kept =
                    self.prompts.len().saturating_sub(line.get("count").number().unwrap_or(1));
                self.prompts.drain(kept..).take(1).for_each(|first| sink.undo_from(first));
                sink.numbering.open = false;
            }
            "task.terminated" => self.task_ended(line, sink),
            "llm.request" => {
                self.model = line.text("model").map(str::to_owned);
                sink.model(line.text("model"));
            }
            "usage.record" => {
                // It has no id, and a fork's copy has the same time and counts.
                let counts = ["inputOther", "output", "inputCacheRead", "inputCacheCreation"]
                    .map(|key| line.get("usage").count(key));
                let response = format!(
                    "kimi/{}/{}/{counts:?}",
                    line.text("agentId").unwrap_or(""),
                    line.count("time")
                );
                sink.usage(
                    Some(response).filter(|_| line.get("time").exists()),
                    self.model.as_deref().or(line.text("model")),
                    counts::cache_apart(counts),
                );
            }
            "metadata" | "forked" => {}
            kind if BOOKKEEPING
                .iter()
                .any(|known| kind == *known || known.ends_with('.') && kind.starts_with(known)) => {
            }
            kind => sink.unknown = Some(kind.to_owned()),
        }
    }
}

impl Reader {
    fn input(&mut self, line: Json, sink: &mut Sink) {
        let origin = line.get("origin");
        // The texts of the skills that a prompt has activated come before it.
        let parts = line.get("input").items().skip(origin.get("skillActivations").items().count());
        let mut text =
            Vec::from_iter(parts.clone().filter_map(|part| part.text("text"))).join("\n");
        let is_slash = origin.text("trigger") == Some("user-slash");
        if is_slash {
            let [name, arguments] = [["skillName", "commandName"], ["skillArgs", "commandArgs"]]
                .map(|keys| keys.into_iter().find_map(|key| origin.text(key)).unwrap_or(""));
            format!("/{name} {arguments}").trim_end().clone_into(&mut text);
        }
        let is_steering = line.kind() == "turn.steer" && sink.numbering.open;
        match origin.text("kind").filter(|kind| *kind != "user" && !is_slash) {
            None if is_steering => sink.say(Detail::UserMessage, text),
            None => {
                sink.start_turn(Some(text));
                self.prompts.drain(..self.prompts.len().saturating_sub(PROMPTS_MAX));
                self.prompts.push(sink.numbering.turn);
            }
            Some(_) if origin.text("name") == Some("subagent") => sink.prompt(text, true),
            Some(kind) => {
                sink.open_turn();
                sink.quote(Detail::Notice, kind, Some(&text));
            }
        }
        for kind in parts.filter_map(|part| part.kind().strip_suffix("_url")) {
            sink.say(Detail::Notice, format!("attached {kind}"));
        }
    }

    fn step(&mut self, event: Json, sink: &mut Sink) {
        match event.kind() {
            "content.part" => {
                sink.speak(Detail::Reasoning, event.get("part").text("think"));
                sink.speak(Detail::AssistantMessage, event.get("part").text("text"));
            }
            "tool.call" => self.call(event, sink),
            "tool.result" => self.result(event, sink),
            "step.begin" | "step.end" => {}
            kind => sink.unknown = Some(format!("context.append_loop_event/{kind}")),
        }
    }
}
