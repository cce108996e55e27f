//! Destroys payloads in a log without changing its hashes, and makes the amendment that says so.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use turnseal_core::{Amendment, Contents, Fate, LogId, Record, Seq, Timestamp};

use crate::sealed::{Sealed, join, pieces};
use crate::{Error, Result, SigningKey, signature};

/// Who ordered an amendment, when and why, and the key that signs it.
#[derive(Clone)]
#[non_exhaustive]
pub struct SignOff {
    /// When.
    pub at: Timestamp,
    /// The person's name. It is not verified.
    pub by: String,
    /// Why.
    pub reason: Option<String>,
    /// The signer's description of what the records held.
    pub contents: Option<Contents>,
    /// The key that signs the amendment.
    pub key: Option<SigningKey>,
}

/// Which payloads of a log to destroy. An amendment's own payload is never destroyed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Destroy {
    /// These records, each with the masked text that replaces it.
    Masking(BTreeMap<Seq, Bytes>),
    /// Those before this record.
    Before(Seq),
    /// All of them.
    All,
}

impl Destroy {
    /// Returns the log's frames without the payloads, and the amendment that names them.
    pub(crate) fn apply(
        &self,
        log: &LogId,
        frames: &[Sealed],
        sign_off: &SignOff,
    ) -> Result<(Vec<Sealed>, Record)> {
        let (frames, amendment) = self.apply_unsigned(log, frames, sign_off)?;
        Ok((frames, sign_off.record(log, amendment)))
    }

    pub(crate) fn apply_unsigned(
        &self,
        log: &LogId,
        frames: &[Sealed],
        sign_off: &SignOff,
    ) -> Result<(Vec<Sealed>, Amendment)> {
        let (mut new, mut records, mut hashes) = (Vec::<Sealed>::new(), Vec::new(), Vec::new());
        for pieces in pieces(frames) {
            if pieces.iter().all(|piece| self.spares(piece.seqs())) {
                new.extend_from_slice(pieces);
                continue;
            }
            let (mut chunk, keys) = join(pieces)?;
            for seq in chunk.destroyable() {
                match self {
                    Self::Before(end) if seq >= *end => {}
                    Self::All | Self::Before(_) => drop(chunk.replace(seq, Bytes::new())?),
                    Self::Masking(masked) => {
                        if let Some(text) = masked.get(&seq).filter(|text| !text.is_empty()) {
                            hashes.push(chunk.replace(seq, text.clone())?.to_string());
                            extend(&mut records, seq);
                        }
                    }
                }
            }
            new.push(chunk.seal_after(keys, &new)?);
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
            Self::Before(end) => (Fate::Forgotten, std::iter::once(0..size.min(*end)).collect()),
            Self::Masking(_) => (Fate::Redacted, records),
        };
        Ok((new, sign_off.amendment(fate, records, hashes)))
    }

    fn spares(&self, seqs: Range<Seq>) -> bool {
        match self {
            Self::Masking(masked) => masked.range(seqs).next().is_none(),
            Self::Before(end) => seqs.start >= *end,
            Self::All => false,
        }
    }
}

impl SignOff {
    /// A sign-off without a reason or a key.
    pub fn new(at: Timestamp, by: impl Into<String>) -> Self {
        Self { at, by: by.into(), reason: None, contents: None, key: None }
    }

    pub(crate) fn amendment(
        &self,
        fate: Fate,
        records: Vec<Range<Seq>>,
        hashes: Vec<String>,
    ) -> Amendment {
        let (reason, contents) = (self.reason.clone(), self.contents.clone());
        Amendment { reason, hashes, contents, ..Amendment::new(fate, &self.by, records) }
    }

    /// Signs the amendment, unless a repair reconstructed it: a person must accept those.
    pub(crate) fn record(&self, log: &LogId, amendment: Amendment) -> Record {
        let key = self.key.as_ref().filter(|_| !amendment.is_reconstructed);
        signature::record(log, self.at, amendment, key)
    }
}

/// Adds `seq` to sorted ranges that all lie below it.
pub(crate) fn extend(ranges: &mut Vec<Range<Seq>>, seq: Seq) {
    match ranges.last_mut().filter(|last| last.end == seq) {
        Some(last) => last.end += 1,
        None => ranges.push(seq..seq + 1),
    }
}
