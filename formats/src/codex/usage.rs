//! Counts tokens, once for each response.
//!
//! Running totals restart on a resume, are inherited by a fork and are zeroed by an overflow, so
//! they serve only to recognise a repeated `token_count`. What counts is each request's own figure.

use serde::{Deserialize, Serialize};
use turnseal_core::{Route, Tokens};

use crate::json::Json;
use crate::memory::Key;
use crate::sink::Sink;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Meter {
    has_counted: bool,
    has_answered: bool,
    /// The tier of service that the thread's settings ask for. No response names its own.
    tier: Option<String>,
}

impl Meter {
    /// `own` is the thread and its route, or `None` for a copied line, which is noted but not charged.
    pub(super) fn line(
        &mut self,
        kind: &str,
        payload: Json,
        own: Option<(&String, &Route)>,
        sink: &mut Sink,
    ) {
        let spent = match (kind, payload.kind()) {
            ("response_item", item) => {
                let is_output = item == "reasoning" || super::tools::CALLS.contains(&item);
                self.has_answered |=
                    own.is_some() && (is_output || payload.text("role") == Some("assistant"));
                None
            }
            ("event_msg", "thread_settings_applied") => {
                self.tier = payload.get("thread_settings").text("service_tier").map(str::to_owned);
                None
            }
            ("token_usage_record", _) => self.record(payload, sink),
            ("event_msg", "token_count") => self.count(payload.get("info"), sink),
            _ => None,
        };
        if let Some(((id, tokens), (thread, route))) = spent.zip(own) {
            let model = payload.text("model").or(route.model.as_deref());
            // Only a provider's response id means the same in another thread.
            let id = id.map(|id| {
                if kind == "event_msg" {
                    format!("{thread}/{}{id}", sink.numbering.prefix)
                } else {
                    id
                }
            });
            sink.usage(id, model, tokens);
            sink.bill(self.tier.as_deref(), None);
        }
    }

    /// Newer versions write one for every response, server-side compaction included.
    fn record(&mut self, record: Json, sink: &mut Sink) -> Option<(Option<String>, Tokens)> {
        let (id, tokens) = (record.text("response_id"), tokens(record.get("usage")));
        self.has_counted = true;
        let is_new = id.is_none_or(|id| sink.memory.is_new(Key::new("record", id)));
        sink.memory.is_new(Key::new("recorded", spelled(tokens)));
        is_new.then(|| (id.map(str::to_owned), tokens))
    }

    fn count(&mut self, info: Json, sink: &mut Sink) -> Option<(Option<String>, Tokens)> {
        info.fields().next()?;
        let [total, last] =
            ["total_token_usage", "last_token_usage"].map(|key| tokens(info.get(key)));
        let is_inherited =
            !std::mem::replace(&mut self.has_counted, true) && !self.has_answered && total != last;
        let is_new = sink.memory.is_new(Key::new("total", spelled(total)));
        let is_recorded = sink.memory.recall(Key::new("recorded", spelled(last))).is_some();
        (is_new && !is_recorded && !is_inherited && last.total() > 0)
            .then(|| (Some(spelled(total)), last))
    }
}

fn spelled(Tokens { input, output, cache_read, cache_write }: Tokens) -> String {
    format!("{input}-{output}-{cache_read}-{cache_write}")
}

/// `total_tokens` can be an estimate, and is never used.
pub(crate) fn tokens(usage: Json) -> Tokens {
    split(
        ["input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens"]
            .map(|key| usage.count(key)),
    )
}

/// Codex's input includes both cache counts.
pub(crate) fn split([input, cache_read, cache_write, output]: [u64; 4]) -> Tokens {
    Tokens {
        input: input.saturating_sub(cache_read).saturating_sub(cache_write),
        output,
        cache_read,
        cache_write,
    }
}
