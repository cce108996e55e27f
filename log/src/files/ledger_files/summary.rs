//! The file `ledger-summary`: a cache of each log's size in the ledger, as of one page.
//!
//! It begins with that page's offset, its end and its frame header, whose CRC of the metadata ties
//! the summary to this ledger. Rows follow in order of stem, so that one can be found without
//! reading the rest. Each row's CRC also covers the beginning, the number of rows and its own
//! place, so a summary that is damaged or has just been replaced gives no answer.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::ops::Range;

use crate::disk::{File, Stat};
use crate::error::Fault;
use crate::files::stem::Stem;
use crate::frame::HEADER_BYTES;
use crate::{Damage, Nature, Result};

const START_BYTES: u64 = 8 + 8 + HEADER_BYTES;
const ROW_BYTES: u64 = 16 + 8 + 4;

pub(super) struct Summary {
    file: File,
    /// The ledger's first file, up to the end of the last page that is summed up.
    pub(super) covered: Stat,
    rows: u64,
    /// It has been fed what every row's CRC begins with.
    crc: crc32fast::Hasher,
}

fn shared_crc(start: &[u8], rows: u64) -> crc32fast::Hasher {
    let mut crc = crc32fast::Hasher::new();
    crc.update(start);
    crc.update(&rows.to_le_bytes());
    crc
}

fn row_crc(shared: &crc32fast::Hasher, place: u64, row: &[u8]) -> [u8; 4] {
    let mut crc = shared.clone();
    crc.update(&place.to_le_bytes());
    crc.update(row);
    crc.finalize().to_le_bytes()
}

impl Summary {
    /// How much of the ledger may follow the summary.
    pub(super) const LAG_BYTES_MAX: u64 = 32 << 10;

    /// The summary in `file`, if it can be read and belongs to `ledger`.
    pub(super) fn open(file: &File, ledger: &File) -> Option<Self> {
        let rows = file.len().ok()?.checked_sub(START_BYTES)? / ROW_BYTES;
        let start = file.read(0, START_BYTES).ok()?;
        let (offset, rest) = start.split_first_chunk()?;
        let (end, header) = rest.split_first_chunk()?;
        let (offset, end) = (u64::from_le_bytes(*offset), u64::from_le_bytes(*end));
        let stat = ledger.stat().ok().filter(|stat| offset < end && end <= stat.len)?;
        (ledger.read(offset, HEADER_BYTES).ok()? == header).then_some(())?;
        let (covered, crc) = (Stat { len: end, ..stat }, shared_crc(&start, rows));
        let summary = Self { file: file.clone(), covered, rows, crc };
        summary.row(0).map(|_| summary)
    }

    /// Replaces `file` with a summary of `ledger`, whose last page lies at `last_page`.
    pub(super) fn write(
        file: &File,
        ledger: &File,
        last_page: Range<u64>,
        sizes: HashMap<Stem, u64>,
    ) -> Result<()> {
        let mut bytes = [last_page.start, last_page.end].map(u64::to_le_bytes).concat();
        bytes.extend(ledger.read(last_page.start, HEADER_BYTES)?);
        let mut sizes: Vec<_> = sizes.into_iter().collect();
        sizes.sort_unstable();
        let shared = shared_crc(&bytes, sizes.len() as u64);
        for (place, (stem, size)) in (0..).zip(sizes) {
            let row = [&stem.0[..], &size.to_le_bytes()].concat();
            bytes.extend(&row);
            bytes.extend(row_crc(&shared, place, &row));
        }
        file.replace(|new| new.write(&bytes))
    }

    /// A log's size, which is 0 if it has no row.
    pub(super) fn search(&self, stem: Stem) -> Option<u64> {
        let (mut low, mut high) = (0, self.rows);
        while low < high {
            let middle = low.midpoint(high);
            let (found, size) = self.row(middle)?;
            match found.cmp(&stem) {
                Ordering::Less => low = middle + 1,
                Ordering::Equal => return Some(size),
                Ordering::Greater => high = middle,
            }
        }
        Some(0)
    }

    pub(super) fn rows(&self) -> Option<Vec<(Stem, u64)>> {
        let len = self.rows * ROW_BYTES;
        let bytes = self.file.read(START_BYTES, len).ok().filter(|got| got.len() as u64 == len)?;
        let rows = (0..).zip(bytes.chunks(ROW_BYTES as usize));
        rows.map(|(place, row)| self.parse(place, row)).collect()
    }

    pub(super) fn forged(&self) -> Damage {
        let cause = "the ledger's summary lists other heads";
        Damage::at(self.file.place(), Fault { offset: 0, cause, nature: Nature::Rewrite })
    }

    fn row(&self, place: u64) -> Option<(Stem, u64)> {
        self.parse(place, &self.file.read(START_BYTES + place * ROW_BYTES, ROW_BYTES).ok()?)
    }

    fn parse(&self, place: u64, bytes: &[u8]) -> Option<(Stem, u64)> {
        let (row, crc) = bytes.split_last_chunk()?;
        let (stem, size) = row.split_first_chunk()?;
        let size = u64::from_le_bytes(size.try_into().ok()?);
        (*crc == row_crc(&self.crc, place, row)).then_some((Stem(*stem), size))
    }
}
