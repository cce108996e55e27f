//! Read models as rows of the store's tables.
//!
//! A row is stamped with the code that made it and the state that it describes. With any other
//! stamp, or if it does not decode, it is a miss.

use std::cell::RefCell;
use std::collections::HashMap;

use bincode::Options;
use serde::Serialize;
use serde::de::DeserializeOwned;
use turnseal_core::{LogId, Seq};
use turnseal_log::{Row, Tables};
use zstd::bulk::{Compressor, Decompressor};

use super::{ActivityIndex, Model, Overview, SearchIndex, SharedFacts, TurnIndex};
use crate::{Recorder, Result};

/// Raise this with any change to what a decoder or projection yields, or to a cached type.
pub(crate) const REVISION: u32 = 11;
const ROW_BYTES_MAX: u64 = 1 << 30;
/// Smaller rows are not compressed, which keeps a long list quick.
const PLAIN_BYTES_MAX: usize = 1024;
/// For more rows than this, a local table is read whole.
const LOOKUPS_MAX: usize = 16;

// Making a context asks the processor for its features, which in a virtual machine takes longer than a row does.
thread_local! {
    static PACKER: RefCell<Option<Compressor<'static>>> = Compressor::new(3).ok().into();
    static UNPACKER: RefCell<Decompressor<'static>> = RefCell::default();
}

/// One of the parts in which a [`Model`] is cached, keyed by log and stamped with its size.
pub(crate) trait Part: Serialize + DeserializeOwned + Send + 'static {
    const TABLE: &'static str;
    const MASKED_TABLE: &'static str;
    fn of(model: Model) -> Self;
}

macro_rules! parts {
    ($($field:ident: $part:ty),*) => {
        $(impl Part for $part {
            const TABLE: &'static str = stringify!($field);
            const MASKED_TABLE: &'static str = concat!("masked-", stringify!($field));
            fn of(model: Model) -> Self {
                model.$field
            }
        })*

        impl Model {
            /// The rows that cache this model of a log of `size` records.
            pub(crate) fn rows(&self, log: &LogId, size: Seq) -> Vec<Row> {
                let key = &key(log);
                vec![$(row(<$part>::TABLE, key, size, &self.$field)),*]
            }

            /// The rows that cache this model of a log's masked records.
            pub(super) fn masked_rows(&self, log: &LogId, stamp: u64) -> Vec<Row> {
                let key = &key(log);
                vec![$(row(<$part>::MASKED_TABLE, key, stamp, &self.$field)),*]
            }
        }
    };
}

parts!(turns: TurnIndex, activity: ActivityIndex, shared: SharedFacts, search: SearchIndex, overview: Overview);

/// The key of a log's rows.
pub(crate) fn key(log: &LogId) -> Vec<u8> {
    [&log.origin.0, log.name.as_bytes()].concat()
}

/// The row under each of `keys`.
pub(crate) async fn read_rows(
    recorder: &Recorder,
    tables: &dyn Tables,
    table: &'static str,
    keys: Vec<Vec<u8>>,
) -> Result<Vec<Option<Vec<u8>>>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    } else if keys.len() <= LOOKUPS_MAX || recorder.has_views() {
        return Ok(tables.get_many(table, keys).await?);
    }
    let mut all: HashMap<_, _> = tables.scan(table).await?.into_iter().collect();
    Ok(keys.iter().map(|key| all.remove(key)).collect())
}

fn codec() -> impl Options {
    bincode::DefaultOptions::new().with_limit(ROW_BYTES_MAX)
}

fn code_stamp() -> [u8; 4] {
    let version =
        xxhash_rust::xxh3::xxh3_64_with_seed(env!("CARGO_PKG_VERSION").as_bytes(), REVISION.into());
    (version as u32).to_le_bytes()
}

pub(crate) fn digest(value: &impl Serialize) -> u64 {
    xxhash_rust::xxh3::xxh3_64(&codec().serialize(value).unwrap_or_default())
}

/// The row for `value`. One that is too large to cache deletes the key.
pub(crate) fn row(table: &'static str, key: &[u8], stamp: u64, value: &impl Serialize) -> Row {
    let encode = || {
        let plain = codec().serialize(value).ok()?;
        let compress = plain.len() > PLAIN_BYTES_MAX;
        let body = if compress {
            PACKER.with_borrow_mut(|packer| packer.as_mut()?.compress(&plain).ok())?
        } else {
            plain
        };
        Some([&code_stamp()[..], &stamp.to_le_bytes(), &[compress.into()], &body].concat())
    };
    Row { table, key: key.to_vec(), value: encode() }
}

/// The value of a row, if this code made it and `is_wanted` takes its stamp.
pub(crate) fn decode<T: DeserializeOwned>(
    bytes: &[u8],
    is_wanted: impl Fn(u64) -> bool,
) -> Option<T> {
    codec().deserialize(&content(bytes, is_wanted)?).ok()
}

/// Like [`decode`], but the value as encoded.
pub(crate) fn content(bytes: &[u8], is_wanted: impl Fn(u64) -> bool) -> Option<Vec<u8>> {
    let (stamp, rest) = bytes.strip_prefix(&code_stamp())?.split_first_chunk()?;
    match rest.split_first().filter(|_| is_wanted(u64::from_le_bytes(*stamp)))? {
        (0, plain) => Some(plain.to_vec()),
        (_, body) => {
            let len = zstd::zstd_safe::get_frame_content_size(body)
                .ok()?
                .filter(|n| *n <= ROW_BYTES_MAX)?;
            UNPACKER.with_borrow_mut(|unpacker| unpacker.decompress(body, len as usize).ok())
        }
    }
}
