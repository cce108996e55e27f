//! Reads the token counts of a step or of a whole trajectory.

use turnseal_core::Tokens;

use crate::json::Json;
use crate::opencode;

/// What producers call input that was written to the cache, besides `cache_write_tokens`.
const CACHE_WRITES: [&str; 2] = ["cache_creation_input_tokens", "cache_write_input_tokens"];

/// The standard counts hold all input and all output. Harbor's converter for OpenCode departs from
/// that: it leaves out what it puts in `cache_write_tokens` and `reasoning_tokens`.
pub(super) fn of_step(metrics: Json, agent: &str) -> Option<Tokens> {
    let extra = metrics.get("extra");
    let written = CACHE_WRITES.iter().map(|key| extra.count(key)).max().unwrap_or(0);
    let (also_written, reasoning) =
        (extra.count("cache_write_tokens"), extra.count("reasoning_tokens"));
    if opencode::FORMAT.is_called(agent) {
        let beside = Tokens { cache_write: also_written, output: reasoning, ..Tokens::default() };
        Some(split(metrics, "", written)?.plus(beside))
    } else {
        split(metrics, "", written.max(also_written))
    }
}

pub(super) fn totals(final_metrics: Json) -> Option<Tokens> {
    split(final_metrics, "total_", 0)
}

fn split(metrics: Json, prefix: &str, cache_write: u64) -> Option<Tokens> {
    let [prompt, completion, cached] = ["prompt", "completion", "cached"]
        .map(|name| metrics.get(&format!("{prefix}{name}_tokens")).number::<u64>());
    prompt.or(completion)?;
    let cache_read = cached.unwrap_or(0);
    let input = prompt.unwrap_or(0).saturating_sub(cache_read).saturating_sub(cache_write);
    Some(Tokens { input, output: completion.unwrap_or(0), cache_read, cache_write })
}
