//! Pages the rows of a result by offset and limit.

use serde::Deserialize;

/// Which rows of a result to return.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Window {
    /// How many rows to skip.
    pub offset: Option<usize>,
    /// The most rows to give, by default 100.
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = 10_000)))]
    pub limit: Option<usize>,
    /// Whether to start from the other end.
    #[serde(default)]
    pub reverse: bool,
}

impl Window {
    /// How many of the first rows it needs, or `None` if it needs them all.
    pub fn reach(&self) -> Option<usize> {
        (!self.reverse).then(|| self.end())
    }

    /// The rows that lie in the window.
    pub fn cut<T>(&self, mut rows: Vec<T>) -> Vec<T> {
        if self.reverse {
            rows.reverse();
        }
        rows.truncate(self.end());
        rows.split_off(self.offset.unwrap_or(0).min(rows.len()))
    }

    fn end(&self) -> usize {
        self.offset.unwrap_or(0).saturating_add(self.limit.unwrap_or(100))
    }
}
