//! Stores a new version of a snapshot file as what it adds to the previous one.
//!
//! Only whole lines, and whole objects in a document's arrays, are copied. So what is stored of each
//! version is JSON by itself, and no secret is parted from the key that reveals it.

use std::collections::HashMap;
use std::ops::Range;

use turnseal_core::json::string_end;
use turnseal_core::{Copied, Record, RecordKind, Seq, SourceRole};

use super::job::Job;
use crate::journal::Journal;
use crate::read::{Extent, NativeBytes};
use crate::{Error, Result};

/// So much of each version is compared. The rest is stored as it is.
pub(super) const COMPARED_BYTES_MAX: usize = 96 << 20;
/// A shorter copy saves less than its record costs.
const COPY_BYTES_MIN: usize = 1 << 10;
/// So many arrays deep, elements are compared.
const LEVELS: u8 = 3;
/// The first format whose readers know copy records.
const FORMAT: u8 = 3;

/// The version that a new one copies from.
pub(super) struct Base {
    records: Range<Seq>,
    bytes: Vec<u8>,
}

impl Base {
    /// The base for the new track `next`, if it may have one and that is whole.
    pub(super) async fn of(journal: &Journal, job: &Job, next: &Extent) -> Result<Option<Self>> {
        let is_snapshot = next.source.as_ref().is_some_and(|source| {
            matches!(source.role, SourceRole::Snapshot | SourceRole::Metadata)
        });
        let id = next.id.base().filter(|_| is_snapshot && next.runs.is_empty());
        let is_whole = |extent: &&Extent| {
            extent.runs.len() == 1
                && !extent.is_headless()
                && !job.layout.amendments.iter().any(|one| one.may_have_cut(extent))
        };
        let extent = job.layout.extents.iter().find(|extent| Some(extent.id) == id);
        let Some(extent) = extent.filter(is_whole) else { return Ok(None) };
        if journal.store.format().await? < FORMAT {
            return Ok(None);
        }
        let mut stored = NativeBytes::new(journal.records(&job.session), extent);
        let mut bytes = Vec::new();
        loop {
            match stored.next().await {
                Ok(Some(pieces)) if bytes.len() < COMPARED_BYTES_MAX => {
                    pieces.iter().for_each(|piece| bytes.extend_from_slice(piece))
                }
                Ok(Some(_)) | Err(Error::Store(turnseal_log::Error::Damaged(_))) => {
                    return Ok(None);
                }
                Ok(None) => return Ok(Some(Self { records: extent.seqs(), bytes })),
                Err(error) => return Err(error),
            }
        }
    }

    /// The first records of the new version, with copy records in place of what the base has.
    pub(super) fn shorten(&self, records: Vec<Record>) -> Vec<Record> {
        let is_native = |record: &&Record| record.kind == RecordKind::NATIVE;
        let bytes =
            Vec::from_iter(records.iter().filter(is_native).map(|r| &r.payload[..])).concat();
        let mut shared = self.shared_with(&bytes).into_iter().peekable();
        let (mut shortened, mut start, mut done) = (Vec::new(), 0, 0);
        for record in records {
            if record.kind != RecordKind::NATIVE {
                shortened.push(record);
                continue;
            }
            let end = start + record.payload.len();
            while done < end {
                if let Some((span, from)) = shared.next_if(|(span, _)| span.start == done) {
                    let bytes = from as u64..(from + span.len()) as u64;
                    shortened.push(record.copy(&Copied { records: self.records.clone(), bytes }));
                    done = span.end;
                } else {
                    let until = shared.peek().map_or(end, |(span, _)| span.start.min(end));
                    let payload = record.payload.slice(done - start..until - start);
                    shortened.push(Record { payload, ..record });
                    done = until;
                }
            }
            start = end;
        }
        shortened
    }

    /// The spans of `new` that the base has in the same order, each with its offset there.
    fn shared_with(&self, new: &[u8]) -> Vec<(Range<usize>, usize)> {
        let mut offsets = HashMap::<&[u8], Vec<usize>>::new();
        for span in elements(&self.bytes) {
            offsets.entry(&self.bytes[span.clone()]).or_default().push(span.start);
        }
        let (mut shared, mut passed) = (Vec::<(Range<usize>, usize)>::new(), 0);
        for span in elements(new) {
            let known = offsets.get(&new[span.clone()]).map_or(&[][..], Vec::as_slice);
            let Some(&from) = known.get(known.partition_point(|at| *at < passed)) else { continue };
            match shared.last_mut().filter(|(last, _)| last.end == span.start && from == passed) {
                Some((last, _)) => last.end = span.end,
                None => shared.push((span.clone(), from)),
            }
            passed = from + span.len();
        }
        shared.retain(|(span, _)| (COPY_BYTES_MIN..=COMPARED_BYTES_MAX).contains(&span.len()));
        shared
    }
}

/// The pieces of a file that may be copied. If it is JSON lines, its first can hold a whole document.
fn elements(file: &[u8]) -> Vec<Range<usize>> {
    let mut lines = file.split_inclusive(|byte| *byte == b'\n');
    let Some(first) = lines.next().filter(|line| matches!(line.trim_ascii(), [b'{', .., b'}']))
    else {
        return list_elements(file, LEVELS);
    };
    let (mut spans, mut end) = (list_elements(first, LEVELS), first.len());
    for line in lines {
        end += line.len();
        spans.extend(line.ends_with(b"\n").then_some(end - line.len()..end));
    }
    spans
}

/// The objects in a JSON text's outermost arrays that a comma follows, each with that comma. In an
/// indented text they are whole lines. An array's last element is the one that grows, so the same goes
/// for the arrays within it, down to this many `levels`.
fn list_elements(json: &[u8], levels: u8) -> Vec<Range<usize>> {
    const ELEMENT_BYTES_MIN: usize = 16;
    let past_line_end = |at: usize| {
        let ends = [&b"\n"[..], b"\r\n"];
        at + ends.iter().find(|end| json[at..].starts_with(end)).map_or(0, |end| end.len())
    };
    // The depth counts from the outermost array, and is 0 outside one.
    let (mut spans, mut depth, mut start, mut at) = (Vec::new(), 0_u64, 0, 0);
    while let Some(&byte) = json.get(at) {
        at += if byte == b'"' { string_end(&json[at..]) } else { 1 };
        match (byte, depth) {
            (b'[', 0) => (depth, start) = (1, past_line_end(at)),
            (b'[' | b'{', 1..) => depth += 1,
            (b']', 1) if levels > 1 => {
                let inner = list_elements(&json[start..at], levels - 1);
                spans.extend(inner.into_iter().map(|span| start + span.start..start + span.end));
                depth = 0;
            }
            (b']' | b'}', 1..) => depth -= 1,
            (b',', 1) => {
                let span = std::mem::replace(&mut start, past_line_end(at))..start;
                let is_object = json[span.clone()].trim_ascii_start().starts_with(b"{");
                spans.extend((is_object && span.len() >= ELEMENT_BYTES_MIN).then_some(span));
            }
            _ => {}
        }
    }
    spans
}
