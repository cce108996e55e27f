//! Requests to change what a log holds without changing what it hashes to.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use turnseal_core::{Amendment, Event, Fate, LogId, Record, RecordKind, Seq, Timestamp};

use crate::sealed::{Sealed, join, pieces};
use crate::{Error, Result};

/// What the name of every [`companion`] begins with.
pub(crate) const COMPANIONS: &str = "/amendments/";

/// Who amends a log, when and why.
#[derive(Clone, Debug)]
pub struct Warrant {
    /// When.
    pub at: Timestamp,
    /// Who, by their own account.
    pub by: String,
    /// Why.
    pub reason: Option<String>,
}

/// Which payloads of a log to destroy. Amendments are never among them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Destroy {
    /// These, each with the text to stand in for it.
    Masking(BTreeMap<Seq, Bytes>),
    /// All of them.
    All,
}

/// The name of the log that takes the amendments to `log` in a store that is not its origin, and
/// that therefore cannot extend it.
pub fn companion(log: &LogId) -> String {
    format!("{COMPANIONS}{}/{}", log.origin, log.name)
}

impl Destroy {
    /// All of a log's frames with the payloads gone, and the amendment that says so.
    pub(crate) fn apply(
        &self,
        log: &LogId,
        frames: &[Sealed],
        warrant: &Warrant,
    ) -> Result<(Vec<Sealed>, Record)> {
        let (mut new, mut records, mut hashes) = (Vec::<Sealed>::new(), Vec::new(), Vec::new());
        for pieces in pieces(frames) {
            if pieces.iter().all(|piece| self.spares(piece.seqs())) {
                new.extend_from_slice(pieces);
                continue;
            }
            let (mut chunk, keys) = join(pieces)?;
            let is_fit =
                |record: &Record| record.kind != RecordKind::AMENDMENT && !record.is_erased();
            let fit = chunk.records_from(0).filter(|(_, record)| is_fit(record));
            for seq in fit.map(|(seq, _)| seq).collect::<Vec<_>>() {
                match self {
                    Self::All => drop(chunk.replace(seq, Bytes::new())?),
                    Self::Masking(masked) => {
                        if let Some(text) = masked.get(&seq).filter(|text| !text.is_empty()) {
                            hashes.push(chunk.replace(seq, text.clone())?.to_string());
                            extend(&mut records, seq);
                        }
                    }
                }
            }
            new.push(chunk.seal(keys, new.last().is_some_and(|last| last.meta.is_closed))?);
        }
        let size = frames.last().map_or(0, |last| last.seqs().end);
        let unfit = match self {
            Self::Masking(masked) if hashes.len() < masked.len() => {
                masked.keys().copied().find(|seq| !records.iter().any(|run| run.contains(seq)))
            }
            _ => (size == 0).then_some(0),
        };
        if let Some(seq) = unfit {
            let name = &log.name;
            return Err(Error::Invalid(format!(
                "{name} has no record {seq} that can be destroyed"
            )));
        }
        let (fate, records) = match self {
            Self::All => (Fate::Forgotten, std::iter::once(0..size).collect()),
            Self::Masking(_) => (Fate::Redacted, records),
        };
        Ok((new, warrant.record(warrant.amendment(fate, records, hashes))))
    }

    fn spares(&self, seqs: Range<Seq>) -> bool {
        matches!(self, Self::Masking(masked) if masked.range(seqs).next().is_none())
    }
}

impl Warrant {
    pub(crate) fn amendment(
        &self,
        fate: Fate,
        records: Vec<Range<Seq>>,
        hashes: Vec<String>,
    ) -> Amendment {
        let (by, reason) = (self.by.clone(), self.reason.clone());
        Amendment { fate, by, reason, is_reconstructed: false, records, hashes }
    }

    pub(crate) fn record(&self, amendment: Amendment) -> Record {
        Record::event(self.at, &Event::Amended(amendment))
    }
}

/// Adds a number to ranges of smaller ones.
pub(crate) fn extend(ranges: &mut Vec<Range<Seq>>, seq: Seq) {
    match ranges.last_mut().filter(|last| last.end == seq) {
        Some(last) => last.end += 1,
        None => ranges.push(seq..seq + 1),
    }
}
