//! Rebuilds a damaged chunk from the file that it was imported from.
//!
//! A chunk's metadata has its own CRC, so it usually survives damage to the body. It holds what the
//! file cannot supply, and the chunk's frontier confirms the result.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use turnseal_core::{FormatCode, Record, RecordKind, Timestamp, TrackId};

use crate::Chunk;
use crate::chunk::ChunkMeta;

/// Reads a byte range of an imported file, split into records as an import splits it. The first
/// argument is the payload of the file's source record.
pub type Supplier = Arc<dyn Fn(&[u8], Range<u64>) -> Option<Vec<Bytes>> + Send + Sync>;

/// What is needed to rebuild an imported chunk, besides the bytes of its file.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Recipe {
    at_millis: i64,
    format: FormatCode,
    track: TrackId,
    /// The payload of its first record, if that opens the track.
    source: Option<Vec<u8>>,
    native_bytes: u64,
}

/// Each track's source record and length, in the chunks so far.
#[derive(Default)]
pub(crate) struct Tracks(HashMap<TrackId, (Vec<u8>, u64)>);

impl Recipe {
    pub(crate) fn of(records: &[Record]) -> Option<Self> {
        let first = records.first().filter(|first| !first.is_masked)?;
        let source = (first.kind == RecordKind::SOURCE).then(|| first.payload.to_vec());
        let lines = &records[usize::from(source.is_some())..];
        let is_line = |r: &Record| {
            (r.kind, r.at, r.track, r.is_masked)
                == (RecordKind::NATIVE, first.at, first.track, false)
        };
        let native_bytes = lines.iter().map(|line| line.payload.len() as u64).sum();
        lines.iter().all(is_line).then_some(Self {
            at_millis: first.at.millis(),
            format: first.format,
            track: first.track,
            source,
            native_bytes,
        })
    }
}

impl Tracks {
    pub(crate) fn pass(&mut self, chunk: &Chunk) {
        for record in &chunk.records {
            let (source, len) = self.0.entry(record.track).or_default();
            match record.kind {
                RecordKind::SOURCE => *source = record.payload.to_vec(),
                RecordKind::NATIVE => *len += record.payload.len() as u64,
                _ => {}
            }
        }
    }

    /// The chunk that `meta` describes, if the file still gives exactly that.
    pub(crate) fn remake(&self, meta: &ChunkMeta, supplier: &Supplier) -> Option<Chunk> {
        let Recipe { at_millis, format, track, source, native_bytes } = meta.recipe.as_ref()?;
        let (opened, start) = source
            .as_ref()
            .map(|own| (own, 0))
            .or_else(|| self.0.get(track).map(|(source, len)| (source, *len)))?;
        let line =
            |payload| Record::native(Timestamp::from_millis(*at_millis), *format, *track, payload);
        let opening =
            source.clone().map(|source| Record { kind: RecordKind::SOURCE, ..line(source.into()) });
        let lines =
            supplier(opened, start..start.checked_add(*native_bytes)?)?.into_iter().map(line);
        let chunk = Chunk {
            records: opening.into_iter().chain(lines).collect(),
            ..Chunk::empty(meta.opening.clone())
        };
        (meta.is_sound() && chunk.frontier() == meta.end).then_some(chunk)
    }
}
