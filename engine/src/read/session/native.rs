//! Reading back the bytes of an imported file, and comparing them with a file on disk.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;

use bytes::Bytes;
use turnseal_core::{Fate, Record, RecordKind, Seq, TrackId, path};
use turnseal_formats::Format;
use turnseal_log::Damage;
use turnseal_secrets::stands_for;

use super::Session;
use crate::journal::Records;
use crate::read::model::Extent;
use crate::{Error, Result};

/// One version of a file, byte for byte, a chunk at a time.
pub struct NativeBytes {
    records: Records,
    track: TrackId,
    runs: VecDeque<Range<Seq>>,
    masked: u64,
    may_be_cut: bool,
    follows_forgetting: bool,
}

/// How a file compares with the stored bytes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Comparison {
    /// The file begins with all the stored bytes, and has been read that far.
    Covers,
    /// The file is a proper prefix of the stored bytes.
    Shorter,
    Differs,
}

impl Session {
    /// The bytes of one file in view. `source` is its number, path or name; `None` takes the latest
    /// file of the preferred channel. For a recording, they are what the agent wrote.
    pub fn native(&self, source: Option<&str>) -> Result<NativeBytes> {
        let extents = self
            .view
            .iter()
            .filter(|at| !self.overview.is_superseded(**at) || self.view.len() == 1);
        let extents = extents.map(|at| &self.overview.tracks[*at].extent).rev();
        let found = extents.filter(|extent| match (&extent.source, source) {
            (Some(file), None) => file.role.is_conversation(),
            (Some(file), Some(wanted)) => {
                [&extent.id.source.to_string(), &file.path, &file.key, path::file_name(&file.path)]
                    .contains(&wanted)
            }
            (None, _) => false,
        });
        let found = found.min_by_key(|extent| Format::precedence(extent.format));
        let wanted = source
            .map_or_else(|| "imported transcript".to_owned(), |name| format!("source `{name}`"));
        let extent =
            found.ok_or_else(|| Error::NoSuchSource { session: self.id().clone(), wanted })?;
        Ok(self.native_of(extent))
    }

    pub(crate) fn native_of(&self, extent: &Extent) -> NativeBytes {
        let mut bytes = NativeBytes::new(self.records(), extent);
        bytes.may_be_cut =
            self.overview.amendments.iter().any(|amended| amended.may_have_cut(extent));
        bytes.follows_forgetting = extent.is_conversation() && self.overview.has(Fate::Forgotten);
        // The index of a damaged log cannot tell which track the lost records belonged to.
        if self.overview.damaged {
            bytes.runs = std::iter::once(extent.seqs().start..self.summary.records).collect();
        }
        bytes
    }
}

impl NativeBytes {
    pub(crate) fn new(records: Records, extent: &Extent) -> Self {
        let runs = extent.runs.clone().into();
        Self {
            records: records.expanded(),
            track: extent.id,
            runs,
            masked: extent.masked,
            may_be_cut: false,
            follows_forgetting: false,
        }
    }

    /// How many of the file's records hold masked text. If any do, it differs from the original.
    pub fn masked_records(&self) -> u64 {
        self.masked
    }

    /// Whether a repair has recorded lost records that may have been this file's.
    pub fn may_be_incomplete(&self) -> bool {
        self.may_be_cut
    }

    /// Whether the session was forgotten and then resumed, so that the file lacks its start.
    pub fn lacks_forgotten_start(&self) -> bool {
        self.follows_forgetting
    }

    /// The next pieces of the file, or `None` at its end. It fails rather than skip damage.
    pub async fn next(&mut self) -> Result<Option<Vec<Bytes>>> {
        let records = self.next_records().await?;
        self.records.ensure_whole()?;
        Ok(records.map(|records| records.into_iter().map(|record| record.payload).collect()))
    }

    pub(crate) async fn next_records(&mut self) -> Result<Option<Vec<Record>>> {
        while let Some(run) = self.runs.front_mut() {
            if let Some(stretch) = self.records.next(run).await? {
                let mut own = Vec::new();
                for (seq, record) in stretch.iter().filter(|(_, record)| record.track == self.track)
                {
                    match record.kind {
                        RecordKind::NATIVE => own.push(record.clone()),
                        RecordKind::COPY => {
                            let lost =
                                record.copied().map_or(seq..seq + 1, |copied| copied.records);
                            self.records.lost.push(Damage::missing(self.records.log(), lost));
                        }
                        _ => {}
                    }
                }
                return Ok(Some(own));
            }
            self.runs.pop_front();
        }
        Ok(None)
    }

    /// Compares `file` with the stored bytes. It blocks. The inner error is from reading `file`.
    pub(crate) async fn compare(mut self, file: &mut impl Read) -> Result<io::Result<Comparison>> {
        let mut found = Vec::new();
        while let Some(records) = self.next_records().await? {
            self.records.ensure_whole()?;
            let len: usize = records.iter().map(|record| record.payload.len()).sum();
            found.clear();
            if let Err(error) = file.take(len as u64).read_to_end(&mut found) {
                return Ok(Err(error));
            }
            let mut rest = &found[..];
            for record in records {
                let Some((piece, after)) = rest.split_at_checked(record.payload.len()) else {
                    let is_start =
                        is_record_of(&record, &[rest, &record.payload[rest.len()..]].concat());
                    return Ok(Ok(if is_start {
                        Comparison::Shorter
                    } else {
                        Comparison::Differs
                    }));
                };
                if !is_record_of(&record, piece) {
                    return Ok(Ok(Comparison::Differs));
                }
                rest = after;
            }
        }
        self.records.ensure_whole().map(|()| Ok(Comparison::Covers))
    }
}

/// Whether `record` holds these bytes, apart from what has been masked in it.
pub(crate) fn is_record_of(record: &Record, bytes: &[u8]) -> bool {
    record.payload == bytes || record.is_masked && stands_for(&record.payload, bytes)
}
