//! Reads the costs that Claude Code itself reports.

use turnseal_core::{Event, Tokens};

use crate::json::Json;
use crate::sink::Sink;

/// The running totals of a `cost-state` line, or of a stream's `result`.
pub(super) fn totals(line: Json, sink: &mut Sink) {
    // Claude Code prices a model that it does not know as if it were another.
    if line.flag("hasUnknownModelCost") {
        return;
    }
    for (model, total) in line.get("modelUsage").fields() {
        let cost = total.get("costUSD").dollars();
        let Some(cost) = cost.filter(|_| total.text("costBasis") != Some("unknown")) else {
            continue;
        };
        let tokens = Tokens {
            input: total.count("inputTokens"),
            output: total.count("outputTokens"),
            cache_read: total.count("cacheReadInputTokens"),
            cache_write: total.count("cacheCreationInputTokens"),
        };
        // Responses name their model without the size of its context.
        let model = model.strip_suffix("[1m]").unwrap_or(model).to_owned();
        sink.events.push(Event::CostTotal { model, tokens, cost });
    }
}
