//! What a store's key has put on record: that it is the key, and which amendments it accepts.
//!
//! The statements lie in the log `/keys`, where checkpoints cover them, and beside the key, where
//! those who can only write to the store cannot remove them.

use serde::{Deserialize, Serialize};
use turnseal_core::{Event, Record, Seq, Timestamp};
use turnseal_log::{Append, SigningKey, VerifyingKey};

use crate::recorder::storable;
use crate::{Recorder, Result};

const LOG: &str = "/keys";
const PURPOSE: &str = "key statement";

/// What a statement says.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Claims {
    pub(super) at: Timestamp,
    /// Who asked for it, unless it came with the key's first use.
    pub(super) by: Option<String>,
    pub(super) reason: Option<String>,
    /// The store's earlier keys, whose checkpoints still count.
    pub(super) replaces: Vec<String>,
    /// The ids of amendments that count as signed by this key.
    pub(super) accepts: Vec<String>,
    /// The ids of amendments that were made when the store could not sign them.
    pub(super) inherits: Vec<String>,
}

/// Claims, and the key whose signature on them has been checked.
#[derive(Clone)]
pub(super) struct Statement {
    pub(super) key: VerifyingKey,
    pub(super) claims: Claims,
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
    pub(super) fn sign(claims: Claims, key: &SigningKey) -> Self {
        let (text, public) =
            (serde_json::to_string(&claims).unwrap_or_default(), key.verifying_key());
        let signature = key.sign(PURPOSE, text.as_bytes());
        let stored = Stored { key: public.to_string(), claims: text, signature };
        Self { key: public, claims, stored }
    }

    pub(super) fn parse(json: &str) -> Option<Self> {
        Self::checked(serde_json::from_str(json).ok()?)
    }

    pub(super) fn to_json(&self) -> String {
        serde_json::to_string(&self.stored).unwrap_or_default()
    }

    fn of(record: &Record) -> Option<Self> {
        let Ok(Event::Custom { data, .. }) = serde_json::from_slice(&record.payload) else {
            return None;
        };
        Self::checked(serde_json::from_value(data).ok()?)
    }

    fn checked(stored: Stored) -> Option<Self> {
        let key: VerifyingKey = stored.key.parse().ok()?;
        key.verifies(PURPOSE, stored.claims.as_bytes(), &stored.signature).then_some(())?;
        Some(Self { key, claims: serde_json::from_str(&stored.claims).ok()?, stored })
    }
}

/// A store's statements, oldest first.
pub(super) struct Statements {
    /// Those in its log. The last names its key.
    pub(super) on_record: Vec<Statement>,
    /// Those in the folder of keys.
    pub(super) beside_key: Vec<Statement>,
    /// The size of that log, lost records included.
    pub(super) size: Seq,
}

impl Statements {
    pub(super) async fn read(recorder: &Recorder) -> Result<Self> {
        let (size, mut on_record) = (recorder.size(LOG).await?, Vec::new());
        let take = |_, record: &Record| on_record.extend(Statement::of(record));
        recorder.records_of(&recorder.log(LOG)).each(0..size, take).await?;
        let beside_key = recorder.key_folder().map(|keys| keys.statements(recorder.store.origin()));
        Ok(Self { on_record, beside_key: beside_key.transpose()?.unwrap_or_default(), size })
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Statement> {
        self.on_record.iter().chain(&self.beside_key)
    }

    /// The key that the store names.
    pub(super) fn key(&self) -> Option<&VerifyingKey> {
        self.on_record.last().map(|last| &last.key)
    }

    /// What `key` has claimed.
    pub(super) fn of<'a>(&'a self, key: &'a VerifyingKey) -> impl Iterator<Item = &'a Claims> {
        self.all().filter(move |one| one.key == *key).map(|one| &one.claims)
    }

    /// The key that the store names, if it is not `key`. A backup from before `key` was made names
    /// one that `key` has replaced, and that does not count.
    pub(super) fn rival_of(&self, key: &VerifyingKey) -> Option<&VerifyingKey> {
        let is_backup = |named: &VerifyingKey| {
            self.on_record.iter().all(|one| one.key != *key)
                && self.of(key).any(|claims| claims.replaces.contains(&named.to_string()))
        };
        self.key().filter(|named| *named != key && !is_backup(named))
    }

    /// Adds one, unless another has been added since these were read. Returns whether it did.
    pub(super) async fn add(&self, recorder: &Recorder, statement: &Statement) -> Result<bool> {
        if let Some(keys) = recorder.key_folder() {
            keys.keep_statement(recorder.store.origin(), statement)?;
        }
        let data = serde_json::to_value(&statement.stored).unwrap_or_default();
        let event = Event::Custom { name: "key_statement".to_owned(), data };
        let append = Append::new(LOG, vec![storable(statement.claims.at, &event)?]);
        Ok(recorder.write_at(self.size, append).await?.is_some())
    }
}
