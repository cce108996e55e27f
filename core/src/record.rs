//! Records: the entries of a log.

use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::json::{EVENT_NODES_MAX, has_more_nodes};
use crate::{Amendment, Event, Seq, Source, Timestamp};

/// The largest payload of one record.
pub const RECORD_BYTES_MAX: usize = 128 << 20;
/// The text that a mask begins with, if it is long enough. The rest of a mask is stars.
pub const MASK_LABEL: &[u8] = b"[redacted]";

/// How to read a record's payload. A reader keeps kinds that it does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordKind(pub u8);

impl RecordKind {
    /// One [`Event`] as JSON.
    pub const EVENT: Self = Self(1);
    /// A [`Source`] as JSON. It opens a track of native records.
    pub const SOURCE: Self = Self(2);
    /// Bytes of an agent's own file, exactly as found: usually one line.
    pub const NATIVE: Self = Self(3);
    /// The event that closes a session. Until another event follows it, appends are refused.
    pub const TOMBSTONE: Self = Self(4);
    /// The event that holds an [`Amendment`].
    pub const AMENDMENT: Self = Self(5);
    /// A line of a recording that is not the agent's output, as `{"from", "message"}`: what the
    /// client sent, or an event from the recorder.
    pub const ASIDE: Self = Self(6);
    /// A [`Copied`] as JSON, in place of native bytes that the file's previous version has too.
    pub const COPY: Self = Self(7);
}

/// Names the decoder of a native record. Codes are stored, so one is never reused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FormatCode(pub u16);

impl FormatCode {
    /// No decoder: typed events, and files that are kept but not read.
    pub const NONE: Self = Self(0);
}

/// Names a track: the records of a log that come from one version of one file.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TrackId {
    /// The file, numbered from 1 within its log.
    pub source: u32,
    /// The version of that file, from 1. It rises when the file shrinks or is rewritten.
    pub generation: u32,
}

impl TrackId {
    /// The track of typed events, which come from no file.
    pub const TYPED: Self = Self { source: 0, generation: 0 };
    /// The track of hook payloads. Imported sources are numbered from 1, below it. A recording
    /// takes no lock, so its source is this one plus 1 plus the number of its first record.
    pub const HOOKS: Self = Self { source: 1_000_000, generation: 1 };

    /// The generation that this one may copy from. Every 256th is stored whole, which bounds the
    /// work of reading one, and how many a lost record can affect.
    pub fn base(self) -> Option<Self> {
        (self.generation % 256 != 1)
            .then_some(Self { generation: self.generation.checked_sub(1)?, ..self })
    }
}

/// Bytes of a file that are not stored again, because its previous generation has them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Copied {
    /// Where that generation's records lie in the log.
    pub records: Range<Seq>,
    /// Where the bytes lie in that generation.
    pub bytes: Range<u64>,
}

/// One entry of a log. Its sequence number is its position.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// When it was appended. A native record's own time lies in its payload.
    pub at: Timestamp,
    /// How to read the payload.
    pub kind: RecordKind,
    /// The decoder of its track.
    pub format: FormatCode,
    /// The track that it belongs to.
    pub track: TrackId,
    /// At most [`RECORD_BYTES_MAX`] bytes.
    pub payload: Bytes,
    /// Whether text in the payload was masked, before it was stored or since.
    pub is_masked: bool,
}

impl Record {
    /// The record of a typed event.
    pub fn event(at: Timestamp, event: &Event) -> Self {
        let kind = match event {
            Event::SessionClosed { .. } => RecordKind::TOMBSTONE,
            Event::Amended(_) => RecordKind::AMENDMENT,
            _ => RecordKind::EVENT,
        };
        Self { kind, ..Self::native(at, FormatCode::NONE, TrackId::TYPED, json(event)) }
    }

    /// The record that opens `track`.
    pub fn source(at: Timestamp, format: FormatCode, track: TrackId, source: &Source) -> Self {
        Self { kind: RecordKind::SOURCE, ..Self::native(at, format, track, json(source)) }
    }

    /// The record of bytes from an agent's file.
    pub fn native(at: Timestamp, format: FormatCode, track: TrackId, payload: Bytes) -> Self {
        Self { at, kind: RecordKind::NATIVE, format, track, payload, is_masked: false }
    }

    /// A record of this one's track that stands for the `copied` bytes.
    pub fn copy(&self, copied: &Copied) -> Self {
        Self { kind: RecordKind::COPY, payload: json(copied), is_masked: false, ..*self }
    }

    /// The bytes that it stands for, if it is a well-formed copy record.
    pub fn copied(&self) -> Option<Copied> {
        let payload = Some(&self.payload).filter(|_| self.kind == RecordKind::COPY)?;
        serde_json::from_slice(payload).ok().filter(|copied| json(copied) == payload)
    }

    /// How many bytes of a file it holds or stands for.
    pub fn file_bytes(&self) -> u64 {
        match self.copied() {
            Some(Copied { bytes, .. }) => {
                bytes.end.saturating_sub(bytes.start).min(RECORD_BYTES_MAX as u64)
            }
            None if self.kind == RecordKind::NATIVE => self.payload.len() as u64,
            None => 0,
        }
    }

    /// This record with masked text for its payload.
    pub fn masked(&self, payload: Bytes) -> Self {
        Self { payload, is_masked: true, ..*self }
    }

    /// The typed event that it holds. If that [is too dense](Self::is_too_dense), the largest arrays
    /// and objects in its `input`, `data` or `state` become strings of their text.
    pub fn to_event(&self) -> serde_json::Result<Event> {
        match self.is_too_dense() {
            true => serde_json::from_value(crate::json::thinned_event(&self.payload)?),
            false => serde_json::from_slice(&self.payload),
        }
    }

    /// Whether it is an event of more than [`EVENT_NODES_MAX`] nodes, which is not read whole.
    pub fn is_too_dense(&self) -> bool {
        // An amendment lists every record that it changed, and none may be left out.
        matches!(self.kind, RecordKind::EVENT | RecordKind::TOMBSTONE)
            && has_more_nodes(&self.payload, EVENT_NODES_MAX)
    }

    /// Whether its payload was erased, with nothing in its place.
    pub fn is_erased(&self) -> bool {
        self.is_masked && self.payload.is_empty()
    }
}

impl Amendment {
    /// The amendment that `record` holds, if it is one.
    pub fn of(record: &Record) -> Option<Self> {
        let payload = Some(&record.payload).filter(|_| record.kind == RecordKind::AMENDMENT)?;
        match serde_json::from_slice(payload) {
            Ok(Event::Amended(amendment)) => Some(amendment),
            _ => None,
        }
    }
}

/// Cannot fail for this crate's types: their maps have string keys, and a `Vec` takes any write.
fn json(value: &impl Serialize) -> Bytes {
    serde_json::to_vec(value).unwrap_or_default().into()
}
