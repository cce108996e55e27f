//! The steps of the user, the agent and the system.

use turnseal_core::{Detail, Item, Outcome, Timestamp};

use super::{Reader, metrics, model_of, own};
use crate::gemini::workspace;
use crate::json::Json;
use crate::sink::Sink;
use crate::text::start_of;

const NOTICE_BYTES_MAX: usize = 200;

/// ISO 8601 allows a time without an offset, which is taken as UTC.
pub(super) fn time(step: Json) -> Option<Timestamp> {
    step.get("timestamp").time().or_else(|| format!("{}Z", step.text("timestamp")?).parse().ok())
}

impl Reader {
    pub(super) fn step(&mut self, step: Json, sink: &mut Sink) {
        sink.date(time(step));
        let (text, extra) = (step.get("message").joined_text(), step.get("extra"));
        self.work_in(extra.text("cwd").or(workspace::folders(&text).next()), sink);
        let is_compaction = extra.get("context_management").kind() == "compaction"
            || extra.text("pi_event_type") == Some("compaction");
        if let Some(item) = own::item(step) {
            return self.own_step(step, Item { text, ..item }, sink);
        }
        match step.text("source").unwrap_or("") {
            "agent" | "system" if is_compaction => {
                let item = Item { output: Some(text), ..sink.item(Detail::Compaction, "") };
                self.put(step, item, sink);
            }
            "user" => self.user(step, text, sink),
            "agent" => self.reply(step, &text, sink),
            "system" => self.notice(step, text.trim(), sink),
            source => return sink.unknown = Some(format!("step/{source}")),
        }
        self.calls(step, sink);
        if step.text("source") == Some("agent") {
            self.report_usage(step, sink);
        }
        match extra.text("stop_reason").filter(|_| !self.is_sidechain(step)) {
            Some("aborted") => sink.end_turn(Outcome::Cancelled, None),
            Some("error") => {
                sink.fail_turn(extra.text("error_message").unwrap_or("the request failed"));
            }
            _ => {}
        }
    }

    /// Converters also write an agent's own context, and blanks left by tool results, as user
    /// steps.
    fn user(&self, step: Json, text: String, sink: &mut Sink) {
        let kinds = step.get("message").items().map(Json::kind);
        let media: Vec<_> = kinds.filter(|kind| matches!(*kind, "image" | "audio")).collect();
        if workspace::is_context(&text) || text.trim().is_empty() && media.is_empty() {
            return;
        }
        if self.is_sidechain(step) {
            self.say(step, Detail::AgentMessage, &text, sink);
        } else {
            sink.start_turn(Some(text));
        }
        for kind in media {
            self.say(step, Detail::Notice, &format!("attached {kind}"), sink);
        }
    }

    fn reply(&self, step: Json, text: &str, sink: &mut Sink) {
        sink.open_turn();
        self.say(step, Detail::Reasoning, step.text("reasoning_content").unwrap_or(""), sink);
        self.say(step, Detail::AssistantMessage, text, sink);
    }

    fn report_usage(&mut self, step: Json, sink: &mut Sink) {
        let model = model_of(step).or(self.default_model.clone());
        self.lacks_model |= model.is_none();
        match metrics::of_step(step.get("metrics"), &self.agent) {
            Some(tokens) => {
                sink.usage(None, model.as_deref(), tokens);
                (self.has_metrics, self.last_model) = (true, model);
            }
            None => self.route(model, sink),
        }
    }

    /// Such text can be a whole system prompt, so all but its start goes in the item's output.
    pub(super) fn notice(&self, step: Json, text: &str, sink: &mut Sink) {
        if let Some(first) = text.lines().next().map(|line| start_of(line, NOTICE_BYTES_MAX)) {
            let output = (first != text).then(|| text.to_owned());
            let item = Item { output, ..sink.item(Detail::Notice, first) };
            self.put(step, item, sink);
        }
    }

    fn say(&self, step: Json, detail: Detail, text: &str, sink: &mut Sink) {
        if !text.trim().is_empty() {
            let item = sink.item(detail, text);
            self.put(step, item, sink);
        }
    }

    pub(super) fn put(&self, step: Json, item: Item, sink: &mut Sink) {
        sink.put(Item { sidechain: self.is_sidechain(step), ..item });
    }

    pub(super) fn is_sidechain(&self, step: Json) -> bool {
        self.is_embedded || step.get("extra").flag("is_sidechain")
    }
}
