//! Encoding cached values as rows of the store's tables.
//!
//! Each row is stamped with the version of the code that made it and the state that it describes. A
//! row with another stamp, or one that does not decode, is a cache miss.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use bincode::Options;
use serde::Serialize;
use serde::de::DeserializeOwned;
use turnseal_core::LogId;
use turnseal_log::{Row, Tables};
use zstd::bulk::{Compressor, Decompressor};

use super::logs::Journal;
use crate::Result;
use crate::parallel::locked;

/// Raise this with any change to what a decoder or projection yields, or to a cached type.
pub(crate) const REVISION: u32 = 18;
const ROW_BYTES_MAX: u64 = 1 << 30;
/// Smaller rows are not compressed, which keeps a long list quick.
const PLAIN_BYTES_MAX: usize = 2048;
/// For more rows than this, a local table is read whole.
const LOOKUPS_MAX: usize = 16;

// Making a zstd context queries the CPU, which in a virtual machine costs more than a row does.
thread_local! {
    static COMPRESSOR: RefCell<Option<Compressor<'static>>> = Compressor::new(3).ok().into();
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

pub(crate) fn key(log: &LogId) -> Vec<u8> {
    [&log.origin.0, log.name.as_bytes()].concat()
}

/// The table with a name that is made at run time. Each name stays in memory for good.
pub(super) fn table(name: String) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = locked(&NAMES);
    let name = names.get(name.as_str()).copied().unwrap_or_else(|| name.leak());
    names.insert(name);
    name
}

pub(crate) async fn read_rows(
    journal: &Journal,
    tables: &dyn Tables,
    table: &'static str,
    keys: Vec<Vec<u8>>,
) -> Result<Vec<Option<Vec<u8>>>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    } else if keys.len() <= LOOKUPS_MAX || journal.store.sql().is_some() {
        return Ok(tables.get_many(table, keys).await?);
    }
    let mut all: HashMap<_, _> = tables.scan(table).await?.into_iter().collect();
    Ok(keys.iter().map(|key| all.remove(key)).collect())
}

pub(crate) fn codec() -> impl Options {
    bincode::DefaultOptions::new().with_limit(ROW_BYTES_MAX)
}

pub(crate) fn code_stamp() -> [u8; 4] {
    let version =
        xxhash_rust::xxh3::xxh3_64_with_seed(env!("CARGO_PKG_VERSION").as_bytes(), REVISION.into());
    (version as u32).to_le_bytes()
}

pub(crate) fn digest(value: &impl Serialize) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&codec().serialize(value).unwrap_or_default())
}

/// Encodes `value` as a row. A value that is too large to cache gives a row that deletes the key.
pub(crate) fn row(table: &'static str, key: &[u8], stamp: u64, value: &impl Serialize) -> Row {
    let encode = || {
        let plain = codec().serialize(value).ok()?;
        let packed =
            || COMPRESSOR.with_borrow_mut(|compressor| compressor.as_mut()?.compress(&plain).ok());
        // Filters and digests hardly shrink, and are quicker to read as they are.
        let packed = (plain.len() > PLAIN_BYTES_MAX)
            .then(packed)
            .flatten()
            .filter(|packed| packed.len() < plain.len() / 8 * 7);
        let (compress, body) = (packed.is_some(), packed.unwrap_or(plain));
        Some([&code_stamp()[..], &stamp.to_le_bytes(), &[compress.into()], &body].concat())
    };
    Row { table, key: key.to_vec(), value: encode() }
}

/// Decodes a row, if this version of the code made it and `is_wanted` accepts its stamp.
pub(crate) fn decode<T: DeserializeOwned>(
    bytes: &[u8],
    is_wanted: impl Fn(u64) -> bool,
) -> Option<T> {
    codec().deserialize(&plain(bytes, is_wanted)?).ok()
}

/// Like [`decode`], but returns the serialised value.
pub(crate) fn content(bytes: &[u8], is_wanted: impl Fn(u64) -> bool) -> Option<Vec<u8>> {
    plain(bytes, is_wanted).map(Cow::into_owned)
}

fn plain(bytes: &[u8], is_wanted: impl Fn(u64) -> bool) -> Option<Cow<'_, [u8]>> {
    let (stamp, rest) = bytes.strip_prefix(&code_stamp())?.split_first_chunk()?;
    match rest.split_first().filter(|_| is_wanted(u64::from_le_bytes(*stamp)))? {
        (0, plain) => Some(plain.into()),
        (_, body) => {
            let len = zstd::zstd_safe::get_frame_content_size(body)
                .ok()?
                .filter(|n| *n <= ROW_BYTES_MAX)?;
            DECOMPRESSOR
                .with_borrow_mut(|decompressor| decompressor.decompress(body, len as usize).ok())
                .map(Cow::Owned)
        }
    }
}

/// Collects rows into batches, which bounds both memory and the number of table writes.
#[derive(Default)]
pub(crate) struct RowBuffer {
    rows: Vec<Row>,
    bytes: usize,
}

impl RowBuffer {
    const BYTES_MAX: usize = 4 << 20;

    /// Adds rows, and returns the batch once it is full.
    pub(crate) fn push(&mut self, rows: Vec<Row>) -> Option<Vec<Row>> {
        self.bytes += rows.iter().flat_map(|row| &row.value).map(Vec::len).sum::<usize>();
        self.rows.extend(rows);
        (self.bytes > Self::BYTES_MAX).then(|| self.take())
    }

    pub(crate) fn take(&mut self) -> Vec<Row> {
        std::mem::take(self).rows
    }
}
