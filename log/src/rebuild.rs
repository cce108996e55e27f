//! Rebuilds a damaged chunk from the file that it was imported from.
//!
//! A chunk's metadata has its own CRC, so it usually survives damage to the body. It holds what the
//! file cannot supply, and the chunk's frontier confirms the result.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use turnseal_core::{Record, RecordKind, Timestamp, TrackId};

use crate::Chunk;
use crate::sealed::{ChunkMeta, ImportInfo};

/// Reads a byte range of an imported file, split into records as an import splits it. The first
/// argument is the payload of the file's source record.
pub type SourceReader = Arc<dyn Fn(&[u8], Range<u64>) -> Option<Vec<Bytes>> + Send + Sync>;

/// Each track's source record and length, in the chunks so far.
#[derive(Default)]
pub(crate) struct Tracks(HashMap<TrackId, (Vec<u8>, u64)>);

impl Tracks {
    pub(crate) fn pass(&mut self, chunk: &Chunk) {
        for record in &chunk.records {
            let (source, len) = self.0.entry(record.track).or_default();
            match record.kind {
                RecordKind::SOURCE => *source = record.payload.to_vec(),
                _ => *len += record.file_bytes(),
            }
        }
    }

    /// The chunk that `meta` describes, if the file still gives exactly that.
    pub(crate) fn rebuild(&self, meta: &ChunkMeta, read_source: &SourceReader) -> Option<Chunk> {
        let ImportInfo { at_millis, format, track, source, native_bytes } =
            meta.import_info.as_ref()?;
        let (opened, start) = source
            .as_ref()
            .map(|own| (own, 0))
            .or_else(|| self.0.get(track).map(|(source, len)| (source, *len)))?;
        let line =
            |payload| Record::native(Timestamp::from_millis(*at_millis), *format, *track, payload);
        let opening =
            source.clone().map(|source| Record { kind: RecordKind::SOURCE, ..line(source.into()) });
        let lines =
            read_source(opened, start..start.checked_add(*native_bytes)?)?.into_iter().map(line);
        let chunk = Chunk {
            records: opening.into_iter().chain(lines).collect(),
            ..Chunk::empty(meta.opening.clone())
        };
        (meta.is_sound() && chunk.frontier() == meta.end).then_some(chunk)
    }
}
