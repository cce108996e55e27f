//! Token counts.

use serde::{Deserialize, Serialize};

/// Tokens of one response or of many. The four counts do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
#[serde(default)]
pub struct Tokens {
    /// Input that was neither read from the cache nor written to it.
    pub input: u64,
    /// Output, reasoning included.
    pub output: u64,
    /// Input read from the cache.
    pub cache_read: u64,
    /// Input written to the cache.
    pub cache_write: u64,
}

impl Tokens {
    /// The sum of each count.
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    /// The larger of each count: how two reports of one response combine.
    #[must_use]
    pub fn larger(self, other: Self) -> Self {
        self.combine(other, u64::max)
    }

    /// The growth of this running total since `baseline`. A lower total has restarted from zero.
    #[must_use]
    pub fn since(self, baseline: Self) -> Self {
        if self.larger(baseline) == self { self.minus(baseline) } else { self }
    }

    /// What each count has beyond `other`'s.
    #[must_use]
    pub fn minus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }

    /// All four counts together.
    pub fn total(self) -> u64 {
        [self.output, self.cache_read, self.cache_write]
            .into_iter()
            .fold(self.input, u64::saturating_add)
    }

    fn combine(self, other: Self, each: fn(u64, u64) -> u64) -> Self {
        Self {
            input: each(self.input, other.input),
            output: each(self.output, other.output),
            cache_read: each(self.cache_read, other.cache_read),
            cache_write: each(self.cache_write, other.cache_write),
        }
    }
}

impl std::iter::Sum for Tokens {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), Self::plus)
    }
}

/// Token counts as far as an agent has recorded them. One that it has not is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RecordedTokens {
    /// Input that was neither read from the cache nor written to it.
    pub input: Option<u64>,
    /// Output, reasoning included.
    pub output: Option<u64>,
    /// Input read from the cache.
    pub cache_read: Option<u64>,
    /// Input written to the cache.
    pub cache_write: Option<u64>,
}

impl RecordedTokens {
    /// Input, output, cache reads and cache writes.
    pub fn counts(self) -> [Option<u64>; 4] {
        [self.input, self.output, self.cache_read, self.cache_write]
    }

    /// The sum of each count that either has.
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        let sum =
            |one: Option<u64>, other| one.into_iter().chain(other).reduce(u64::saturating_add);
        Self {
            input: sum(self.input, other.input),
            output: sum(self.output, other.output),
            cache_read: sum(self.cache_read, other.cache_read),
            cache_write: sum(self.cache_write, other.cache_write),
        }
    }
}

impl From<Tokens> for RecordedTokens {
    fn from(Tokens { input, output, cache_read, cache_write }: Tokens) -> Self {
        Self {
            input: Some(input),
            output: Some(output),
            cache_read: Some(cache_read),
            cache_write: Some(cache_write),
        }
    }
}
