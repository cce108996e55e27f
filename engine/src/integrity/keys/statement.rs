//! A signed statement by a store's key: that it is the key, and which amendments it accepts.

use serde::{Deserialize, Serialize};
use turnseal_core::{Record, Timestamp};
use turnseal_log::{SigningKey, VerifyingKey};

use crate::Result;
use crate::journal::{value_in, value_record};

const PURPOSE: &str = "key statement";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Claims {
    pub(crate) at: Timestamp,
    /// Who asked for the statement. `None` for the one made on the key's first use.
    pub(crate) by: Option<String>,
    pub(crate) reason: Option<String>,
    /// The store's earlier keys, whose checkpoints still count.
    pub(crate) replaces: Vec<String>,
    /// The ids of amendments that count as signed by this key.
    pub(crate) accepts: Vec<String>,
    /// The ids of amendments that were made when the store could not sign them.
    pub(crate) inherits: Vec<String>,
}

/// Claims, and the key whose signature on them has been checked.
#[derive(Clone)]
pub(crate) struct Statement {
    pub(crate) key: VerifyingKey,
    pub(crate) claims: Claims,
    stored: Stored,
}

#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    key: String,
    /// As JSON text, so that the signed bytes stay as they are.
    claims: String,
    signature: String,
}

impl Statement {
    pub(crate) fn sign(claims: Claims, key: &SigningKey) -> Self {
        let (text, public) =
            (serde_json::to_string(&claims).unwrap_or_default(), key.verifying_key());
        let signature = key.sign(PURPOSE, text.as_bytes());
        let stored = Stored { key: public.to_string(), claims: text, signature };
        Self { key: public, claims, stored }
    }

    pub(crate) fn parse(json: &str) -> Option<Self> {
        Self::checked(serde_json::from_str(json).ok()?)
    }

    pub(crate) fn to_json(&self) -> String {
        serde_json::to_string(&self.stored).unwrap_or_default()
    }

    pub(super) fn of(record: &Record) -> Option<Self> {
        Self::checked(value_in(record)?)
    }

    pub(super) fn to_record(&self) -> Result<Record> {
        value_record(self.claims.at, "key_statement", &self.stored)
    }

    fn checked(stored: Stored) -> Option<Self> {
        let key: VerifyingKey = stored.key.parse().ok()?;
        key.verifies(PURPOSE, stored.claims.as_bytes(), &stored.signature).then_some(())?;
        Some(Self { key, claims: serde_json::from_str(&stored.claims).ok()?, stored })
    }
}
