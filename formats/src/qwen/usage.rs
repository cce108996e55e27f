//! Tokens. Most requests are both on a reply and in a line of telemetry, some only in one of them.

use serde::{Deserialize, Serialize};

use crate::counts;
use crate::json::Json;
use crate::memory::Key;
use crate::sink::Sink;

const UNMATCHED_MAX: usize = 16;
/// The start of the names of the background agents that get no file of their own.
const FILELESS: &str = "managed-";

/// The requests that one kind of line has reported and the other has not: whether that was
/// telemetry, the size of the prompt, and the response's id.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Meter(Vec<(bool, u64, String)>);

impl Meter {
    pub(super) fn reply(&mut self, line: Json, sink: &mut Sink) {
        let keys = [
            "promptTokenCount",
            "cachedContentTokenCount",
            "candidatesTokenCount",
            "totalTokenCount",
        ];
        sink.model(line.text("model"));
        self.report(
            false,
            line,
            line.text("model"),
            keys.map(|key| line.get("usageMetadata").count(key)),
            sink,
        );
    }

    pub(super) fn telemetry(&mut self, line: Json, event: Json, sink: &mut Sink) {
        let keys = [
            "input_token_count",
            "cached_content_token_count",
            "output_token_count",
            "total_token_count",
        ];
        if event.text("subagent_name").is_none_or(|name| name.starts_with(FILELESS)) {
            self.report(true, line, event.text("model"), keys.map(|key| event.count(key)), sink);
        }
    }

    fn report(
        &mut self,
        is_telemetry: bool,
        line: Json,
        model: Option<&str>,
        [prompt, cached, answer, total]: [u64; 4],
        sink: &mut Sink,
    ) {
        let own = format!("qwen/{}", line.text("uuid").unwrap_or(""));
        if prompt.max(answer) == 0 || !sink.memory.is_new(Key::new("usage", &own)) {
            return;
        }
        let twin = self.0.iter().rposition(|known| (known.0, known.1) == (!is_telemetry, prompt));
        let response = twin.map(|at| self.0.remove(at).2).unwrap_or_else(|| {
            self.0.drain(..self.0.len().saturating_sub(UNMATCHED_MAX));
            self.0.push((is_telemetry, prompt, own.clone()));
            own
        });
        // Only some providers count thoughts as part of the answer, and the total has them always.
        let output = answer.max(total.saturating_sub(prompt));
        sink.usage(Some(response), model, counts::cache_included([prompt, output, cached, 0]));
    }
}
