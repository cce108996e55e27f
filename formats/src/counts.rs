//! Token counts of agents that do not record all of them.

use turnseal_core::{RecordedTokens, Tokens};

/// The tier of a response of which only the output is on record. No table has a price for it.
pub(crate) const INPUT_UNKNOWN: &str = "input unknown";
/// The tier of a response whose input may have come from the cache.
pub(crate) const CACHE_UNKNOWN: &str = "cache unknown";

/// Every request has some input and some output, so none at all means that it was not recorded.
pub(crate) fn where_given(tokens: Tokens) -> RecordedTokens {
    let given = |count| (tokens.total() > tokens.output).then_some(count);
    RecordedTokens {
        input: given(tokens.input),
        output: (tokens.total() > 0).then_some(tokens.output),
        cache_read: given(tokens.cache_read),
        cache_write: given(tokens.cache_write),
    }
}

/// The same, for an agent that counts cache writes as input.
pub(crate) fn without_cache_writes(tokens: Tokens) -> RecordedTokens {
    RecordedTokens {
        cache_write: Some(tokens.cache_write).filter(|count| *count > 0),
        ..where_given(tokens)
    }
}

/// The tokens of a response whose input count includes both counts of the cache.
pub(crate) fn cache_included([input, output, cache_read, cache_write]: [u64; 4]) -> Tokens {
    Tokens {
        input: input.saturating_sub(cache_read).saturating_sub(cache_write),
        output,
        cache_read,
        cache_write,
    }
}

/// The tokens of a response whose counts do not overlap.
pub(crate) fn cache_apart([input, output, cache_read, cache_write]: [u64; 4]) -> Tokens {
    Tokens { input, output, cache_read, cache_write }
}
