//! Reads `assistant` lines. Each usually holds one block of a response, and repeats that response's
//! usage.

use turnseal_core::{Detail, Item, Tokens};

use super::Transcript;
use crate::json::Json;
use crate::memory::Key;
use crate::sink::Sink;

impl Transcript {
    pub(super) fn assistant(&mut self, line: Json, sink: &mut Sink) {
        let message = line.get("message");
        let content = message.get("content");
        let synthetic = message.text("model") == Some("<synthetic>");
        if let Some(text) = content.str() {
            self.text(line, Detail::AssistantMessage, text, synthetic, sink);
        }
        for block in content.items() {
            match block.kind() {
                "text" => {
                    let text = block.text("text").unwrap_or("");
                    self.text(line, Detail::AssistantMessage, text, synthetic, sink);
                }
                "thinking" => {
                    let text = block.text("thinking").unwrap_or("");
                    self.text(line, Detail::Reasoning, text, false, sink);
                }
                "redacted_thinking" | "fallback" | "container_upload" => {}
                "tool_use" | "server_tool_use" | "mcp_tool_use" => self.call(line, block, sink),
                _ if block.text("tool_use_id").is_some() => self.tools.result(line, block, sink),
                kind => sink.unknown = Some(format!("assistant/{kind}")),
            }
        }
        if !synthetic {
            report_usage(line, message, sink);
        }
    }

    /// The model has answered, so a turn is open and the prompts that left the queue were
    /// delivered.
    fn resume(&mut self, line: Json, sink: &mut Sink) {
        if !self.is_inline(line) {
            sink.open_turn();
            for text in self.queue.take_removed().into_iter().filter(|_| !self.is_subagent) {
                sink.say(Detail::UserMessage, text);
            }
        }
    }

    fn text(&mut self, line: Json, detail: Detail, text: &str, synthetic: bool, sink: &mut Sink) {
        let key = line.text("uuid").map(|uuid| Key::new("block", uuid).and(text));
        if text.trim().is_empty() || key.is_some_and(|key| !sink.memory.is_new(key)) {
            return;
        }
        let is_error = line.flag("isApiErrorMessage")
            || self.is_stream && synthetic && line.get("error").exists();
        match (is_error, self.is_inline(line)) {
            (true, false) => return sink.fail_turn(text),
            (true, true) => return self.say(line, Detail::Error, text, sink),
            _ if synthetic => return self.say(line, Detail::Notice, text, sink),
            (false, false) => self.answered = detail == Detail::AssistantMessage,
            (false, true) => {}
        }
        self.resume(line, sink);
        let begun = self
            .streamed
            .iter()
            .position(|(is_reasoning, _)| *is_reasoning == (detail == Detail::Reasoning));
        match begun.filter(|_| !self.is_inline(line)) {
            Some(at) => sink.put(Item::new(self.streamed.remove(at).1, detail, text)),
            None => self.say(line, detail, text, sink),
        }
    }

    fn call(&mut self, line: Json, block: Json, sink: &mut Sink) {
        let id = block.text("id").unwrap_or("call");
        if !super::Tools::is_known(id, sink) {
            self.resume(line, sink);
            self.answered &= self.is_inline(line);
            let name = block.text("name").unwrap_or("");
            let item = self.tools.call(id, name, block.get("input"), line.text("cwd"), sink);
            sink.put(Item { sidechain: self.is_inline(line), ..item });
        }
    }
}

/// Early lines of a response can hold a partial count, so each new figure is reported.
fn report_usage(line: Json, message: Json, sink: &mut Sink) {
    let (id, usage) = (message.text("id").or(line.text("uuid")), message.get("usage"));
    let counts = tokens(usage);
    let figures =
        [counts.input, counts.output, counts.cache_read, counts.cache_write].map(u64::to_le_bytes);
    let key = |id| {
        Key::new("usage", id).and(figures.as_flattened()).and(usage.text("speed").unwrap_or(""))
    };
    if id.is_none_or(|id| sink.memory.is_new(key(id))) {
        report(id.map(str::to_owned), message.text("model"), usage, sink);
        // Early versions wrote each response's cost.
        sink.bill(usage.text("speed"), line.get("costUSD").dollars());
    }
    // `iterations` restates the totals, except for an advisor's own requests.
    let advice = usage.get("iterations").items().filter(|step| step.kind() == "advisor_message");
    for (index, step) in advice.enumerate() {
        let id = id.map(|id| format!("{id}/advisor/{index}"));
        spend(id, step.text("model"), step, sink);
    }
}

pub(super) fn spend(response: Option<String>, model: Option<&str>, usage: Json, sink: &mut Sink) {
    report(response, model, usage, sink);
    sink.bill(usage.text("speed"), None);
}

fn report(response: Option<String>, model: Option<&str>, usage: Json, sink: &mut Sink) {
    let for_an_hour = usage.get("cache_creation").count("ephemeral_1h_input_tokens");
    sink.usage_with_1h(
        response,
        model,
        tokens(usage),
        Some(for_an_hour).filter(|count| *count > 0),
    );
}

pub(super) fn tokens(usage: Json) -> Tokens {
    Tokens {
        input: usage.count("input_tokens"),
        output: usage.count("output_tokens"),
        cache_read: usage.count("cache_read_input_tokens"),
        // The split in `cache_creation` can be all zeros.
        cache_write: usage.count("cache_creation_input_tokens"),
    }
}
