//! Working out the bytes that a copy record stands for.
//!
//! A version of a file is a list of stored bytes and of copies from the version before it. So it is
//! built forwards from the last whole version, as a list of pieces that share those bytes.

use std::collections::HashMap;
use std::ops::Range;

use bytes::Bytes;
use turnseal_core::{Copied, RECORD_BYTES_MAX, Record, RecordKind, Seq, TrackId};

/// Where a version's records lie.
pub(super) type Place = (TrackId, Range<Seq>);

#[derive(Clone)]
pub(super) struct Piece {
    bytes: Bytes,
    is_masked: bool,
}

enum Part {
    Stored { bytes: Vec<u8>, is_masked: bool },
    Copy(Copied),
}

/// The records of one version, with consecutive bytes joined.
#[derive(Default)]
pub(super) struct Parts(Vec<Part>);

/// What a reader remembers between copy records.
#[derive(Default)]
pub(super) struct Copies {
    /// The version that was built last.
    built: Option<(Place, Vec<Piece>)>,
    /// Each track's last copy record, and whether the rest can be expanded.
    last: HashMap<TrackId, Last>,
    /// The last copy record of any track.
    previous: Seq,
}

struct Last {
    seq: Seq,
    /// The version that it names, unless that cannot be built.
    base: Option<Place>,
    /// Where its bytes end there.
    end: u64,
}

/// The version that a copy record at `seq` of `track` names.
pub(super) fn place(track: TrackId, seq: Seq, copied: &Copied) -> Option<Place> {
    Some((track.base().filter(|_| copied.records.end <= seq)?, copied.records.clone()))
}

impl Parts {
    /// Returns `None` for a record whose bytes cannot be known.
    pub(super) fn push(&mut self, record: &Record) -> Option<()> {
        match (record.kind, self.0.last_mut()) {
            _ if record.is_erased() => return None,
            (RecordKind::COPY, _) => self.0.push(Part::Copy(record.copied()?)),
            (RecordKind::NATIVE, Some(Part::Stored { bytes, is_masked }))
                if *is_masked == record.is_masked =>
            {
                bytes.extend_from_slice(&record.payload);
            }
            (RecordKind::NATIVE, _) => {
                let (bytes, is_masked) = (record.payload.to_vec(), record.is_masked);
                self.0.push(Part::Stored { bytes, is_masked });
            }
            _ => {}
        }
        Some(())
    }

    pub(super) fn first_copy(&self) -> Option<&Copied> {
        self.0.iter().find_map(|part| match part {
            Part::Copy(copied) => Some(copied),
            Part::Stored { .. } => None,
        })
    }

    fn onto(self, base: &[Piece]) -> Option<Vec<Piece>> {
        let (mut pieces, mut base) = (Vec::new(), Cutter { rest: base, offset: 0, end: 0 });
        for part in self.0 {
            match part {
                Part::Stored { bytes, is_masked } => {
                    pieces.push(Piece { bytes: bytes.into(), is_masked })
                }
                Part::Copy(copied) => base.cut(copied.bytes, &mut pieces)?,
            }
        }
        Some(pieces)
    }
}

/// Cuts spans out of a version, from its start to its end.
struct Cutter<'a> {
    rest: &'a [Piece],
    /// Where `rest` begins, and where the last span ended.
    offset: u64,
    end: u64,
}

impl Cutter<'_> {
    fn cut(&mut self, mut span: Range<u64>, out: &mut Vec<Piece>) -> Option<()> {
        (self.end <= span.start && !span.is_empty()).then(|| self.end = span.end)?;
        while !span.is_empty() {
            let (piece, rest) = self.rest.split_first()?;
            let end = self.offset + piece.bytes.len() as u64;
            if span.start >= end {
                (self.rest, self.offset) = (rest, end);
                continue;
            }
            let [from, to] = [span.start, span.end.min(end)].map(|at| (at - self.offset) as usize);
            out.push(Piece { bytes: piece.bytes.slice(from..to), ..*piece });
            span.start = span.end.min(end);
        }
        Some(())
    }
}

impl Copies {
    pub(super) fn has(&self, place: &Place) -> bool {
        self.built.as_ref().is_some_and(|(built, _)| built == place)
    }

    /// The version that a copy record names, if the record is such as an import writes: a track's
    /// copies lie together, name one version, and go forwards through it. So a version is built once,
    /// and is no larger than what is stored.
    pub(super) fn admit(&mut self, seq: Seq, track: TrackId, copied: &Copied) -> Option<Place> {
        let (base, previous) =
            (place(track, seq, copied), std::mem::replace(&mut self.previous, seq));
        let follows = |last: &Last| {
            last.base == base
                && last.end <= copied.bytes.start
                && !(last.seq + 1..seq).contains(&previous)
        };
        let is_fit = self.last.get(&track).is_none_or(|last| last.seq >= seq || follows(last));
        // It stays without a base unless it is expanded.
        self.last.insert(track, Last { seq, base: None, end: copied.bytes.end });
        base.filter(|_| is_fit)
    }

    /// Builds the version at `place`. `chain` holds it and those before it, newest first, back to
    /// a whole one or to the one after the version that was built last.
    pub(super) fn build(&mut self, place: Place, chain: Vec<Parts>) -> Option<()> {
        let base = self.built.take().map(|(_, pieces)| pieces).unwrap_or_default();
        let pieces = chain.into_iter().try_rfold(base, |base, parts| parts.onto(&base))?;
        self.built = Some((place, pieces));
        Some(())
    }

    /// The native record that a copy record stands for, once its base has been built.
    pub(super) fn expand(&mut self, record: &Record, bytes: Range<u64>) -> Option<Record> {
        (bytes.end.checked_sub(bytes.start)? <= RECORD_BYTES_MAX as u64).then_some(())?;
        let (mut pieces, (base, rest)) = (Vec::new(), self.built.as_ref()?);
        Cutter { rest, offset: 0, end: 0 }.cut(bytes, &mut pieces)?;
        self.last.get_mut(&record.track)?.base = Some(base.clone());
        let payload = Vec::from_iter(pieces.iter().map(|piece| &piece.bytes[..])).concat().into();
        let is_masked = pieces.iter().any(|piece| piece.is_masked);
        Some(Record { kind: RecordKind::NATIVE, payload, is_masked, ..*record })
    }
}
