//! Requests to change what a log holds without changing what it hashes to.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use turnseal_core::{Amendment, Event, Fate, LogId, Record, Seq, Timestamp};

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
pub enum Destroy {
    /// These, each with the text to stand in for it.
    Masking(BTreeMap<Seq, Bytes>),
    /// All of them.
    All,
}

/// The name of the log that takes the amendments to `log` in a store that is not its origin, and
/// that therefore cannot extend it.
pub fn companion(log: &LogId) -> String {
    format!("/amendments/{}/{}", log.origin, log.name)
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
