//! Amendments: the records that say which other records were redacted, forgotten, masked or lost.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Seq, Timestamp};

/// Accounts for records whose payloads are no longer as they were appended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
pub struct Amendment {
    /// What became of them.
    pub fate: Fate,
    /// Who did it, by their own account.
    pub by: String,
    /// Why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Whether a repair found the records so, with no amendment left to say who had done it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_reconstructed: bool,
    /// The records, in order.
    pub records: Vec<Range<Seq>>,
    /// In hex: for each redacted record the salted hash of its masked text, or for each lost range
    /// the log's root before it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hashes: Vec<String>,
    /// What the records held, if that was noted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contents: Option<Contents>,
    /// The signer's public key, a space, and the signature in base64. It is the last field, and
    /// covers the JSON before it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
}

/// A description of what was masked or erased, written by whoever did it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
#[serde(default)]
pub struct Contents {
    /// For masks in transit: the record that each secret begins in, and the rule that found it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<(Seq, String)>,
    /// The records in which more was masked than the built-in rules find.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_secrets: Vec<Range<Seq>>,
    /// How many commands, calls and approvals can no longer be read from them at all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actions: Option<u64>,
    /// For a session that was forgotten for its age: when anything last happened in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_since: Option<Timestamp>,
}

/// What became of the records that an [`Amendment`] names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fate {
    /// Masked text stands in for them.
    Redacted,
    /// They were erased on request.
    Forgotten,
    /// Damage destroyed them, and a repair closed the gap.
    Lost,
    /// They hold secrets, so their store sent masked text in their place. It still has them.
    MaskedInTransit,
    /// More than the built-in rules find was masked in them before they were stored.
    MaskedOnImport,
}

impl Amendment {
    /// An unsigned amendment that gives no reason.
    pub fn new(fate: Fate, by: impl Into<String>, records: Vec<Range<Seq>>) -> Self {
        Self {
            fate,
            by: by.into(),
            reason: None,
            is_reconstructed: false,
            records,
            hashes: Vec::new(),
            contents: None,
            signature: None,
        }
    }

    /// How many records it names.
    pub fn count(&self) -> u64 {
        let lengths = self.records.iter().map(|range| range.end.saturating_sub(range.start));
        lengths.fold(0, u64::saturating_add)
    }
}
