//! Reads only the end of the ledger, so that the cost does not grow with its history.

use turnseal_core::Origin;

use super::{LedgerFiles, TRAILER_BYTES};
use crate::ledger::Page;
use crate::{Ledger, Result};

/// How much to read first. A smaller ledger is read, and so checked, whole.
const WINDOW_BYTES: u64 = 32 << 10;
/// A page ends in its last entry's random salt and the trailer, which tell it from any other.
const ENDING_BYTES: u64 = 16 + TRAILER_BYTES;

/// Where the first whole frame in `bytes` begins, going back by the frames' trailers.
fn first_frame(mut bytes: &[u8]) -> usize {
    while let Some(len) = bytes.last_chunk().map(|trailer| u32::from_le_bytes(*trailer) as usize)
        && (1..=bytes.len()).contains(&len)
    {
        bytes = &bytes[..bytes.len() - len];
    }
    bytes.len()
}

impl LedgerFiles {
    /// [`LedgerFiles::durable`], but for some of the entries before `first`.
    pub(in crate::files) fn durable_from(&self, origin: Origin, first: u64) -> Result<Ledger> {
        let (view, mut window) = (self.view()?, WINDOW_BYTES);
        let end = view.end(0);
        while first > 0 && view.is_even() && window < end {
            let skipped = first_frame(&self.files[0].read(end - window, window)?) as u64;
            let Some(pages) = self.sound_pages(end - window + skipped, end)? else { break };
            if pages.first().is_some_and(|page| page.start.size() <= first) {
                return Ledger::ending_in(origin, pages).map_or_else(|| self.durable(origin), Ok);
            }
            window = window.saturating_mul(4);
        }
        self.durable(origin)
    }

    /// The pages after `bookmark`, if that is one of this ledger's; and the bookmark after them.
    pub(in crate::files) fn pages_since(
        &self,
        bookmark: &[u8],
    ) -> Result<(Option<Vec<Page>>, Vec<u8>)> {
        let view = self.view()?;
        let end = view.end(0).min(view.end(1));
        let start = bookmark.first_chunk().map(|bytes| u64::from_le_bytes(*bytes));
        let pages = match start {
            Some(start) if start <= end && self.bookmark(start)? == bookmark => {
                self.sound_pages(start, end)?
            }
            _ => None,
        };
        Ok((pages, self.bookmark(end)?))
    }

    fn bookmark(&self, end: u64) -> Result<Vec<u8>> {
        let len = ENDING_BYTES.min(end);
        Ok([&end.to_le_bytes()[..], &self.files[0].read(end - len, len)?].concat())
    }
}
