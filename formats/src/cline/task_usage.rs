//! Reads a task's tokens from the list of what the person was shown.

use crate::counts;
use crate::json::{Json, embedded};
use crate::sink::Sink;

/// From this time, in Unix milliseconds, Roo Code's input includes the cache for every provider.
const ROO_INCLUDES_CACHE_SINCE: u64 = 1_761_868_800_000;

pub(super) fn report(shown: Json, is_roos: bool, sink: &mut Sink) {
    let (at, about) = (shown.count("ts"), shown.get("modelInfo"));
    // `deleted_api_reqs` repeats requests that an earlier version of the file has, if it was imported.
    if !matches!(shown.text("say"), Some("api_req_started" | "subagent_usage")) {
        return;
    }
    let (tokens, cost) = embedded(shown.text("text").unwrap_or(""), |request| {
        let counts @ [input, _, read, written] =
            ["tokensIn", "tokensOut", "cacheReads", "cacheWrites"].map(|key| request.count(key));
        let provider = about.text("providerId").or(request.text("apiProtocol"));
        let includes_cache = (provider == Some("openai")
            || is_roos && at >= ROO_INCLUDES_CACHE_SINCE)
            && input >= read.saturating_add(written);
        (
            if includes_cache {
                counts::cache_included(counts)
            } else {
                counts::cache_apart(counts)
            },
            request.get("cost").dollars(),
        )
    });
    if tokens.total() > 0 {
        sink.date(shown.get("ts").time());
        sink.usage(Some(format!("cline/{at}")), about.text("modelId"), tokens);
        sink.bill(None, cost);
    }
}
