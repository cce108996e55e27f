//! The sessions among a bdk store's keys.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use serde_json::Value;

use super::keys::{Family, KeyScheme, log_id};

/// What bdk keeps about a session. It serialises to bdk's own field names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SessionRecord {
    /// Never empty.
    pub session_id: String,
    /// bdk's id for where its messages come from.
    pub channel_id: String,
    /// Its mode.
    pub mode: String,
    /// Absent, null or a string, which bdk keeps apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub continuation_key: Option<Option<String>>,
    /// Its title.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// How many turns it has.
    pub turn_count: u64,
    /// As written; not parsed.
    pub created_at: String,
    /// As written; not parsed.
    pub updated_at: String,
    /// Whether a turn is running. A store does not say, so only a [summary](Self::summary) has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running: Option<bool>,
}

impl SessionRecord {
    /// The record in `value`, if it is one. Unknown fields, and a title of another type, are ignored.
    pub fn read(value: &Value) -> Option<Self> {
        let text = |key: &str| Some(value.get(key)?.as_str()?.to_owned());
        let continuation_key = match value.get("continuationKey") {
            None => None,
            Some(Value::Null) => Some(None),
            Some(_) => Some(Some(text("continuationKey")?)),
        };
        let count = value
            .get("turnCount")?
            .as_f64()
            .filter(|count| *count >= 0.0 && count.fract() == 0.0)?;
        Some(Self {
            session_id: text("sessionId").filter(|id| !id.is_empty())?,
            channel_id: text("channelId")?,
            mode: text("mode")?,
            continuation_key,
            title: text("title"),
            turn_count: count as u64,
            created_at: text("createdAt")?,
            updated_at: text("updatedAt")?,
            running: None,
        })
    }

    /// The record without its continuation key.
    #[must_use]
    pub fn summary(&self, running: Option<bool>) -> Self {
        Self { continuation_key: None, running, ..self.clone() }
    }
}

/// A session in a bdk store. It serialises to its record's summary and its keys.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StoredSession {
    /// Its record.
    #[serde(flatten, serialize_with = "as_summary")]
    pub record: SessionRecord,
    /// The keys that hold its record, runs, start log, continuation and events, where they exist.
    pub keys: Vec<String>,
}

fn as_summary<S: Serializer>(record: &SessionRecord, serializer: S) -> Result<S::Ok, S::Error> {
    record.summary(None).serialize(serializer)
}

/// The sessions among `entries`, which map keys to JSON text. A malformed record is passed over.
pub fn sessions(entries: &BTreeMap<String, String>) -> Vec<StoredSession> {
    let session = |(key, json): (&String, &String)| {
        let (scheme, id) = KeyScheme::of_session_key(key)?;
        let record = SessionRecord::read(&turnseal_core::json::value(json.as_bytes()).ok()?)?;
        let (log, token) = (log_id(id, "", ""), record.continuation_key.clone().flatten());
        let families = [
            Some(Family::SessionRuns(id)),
            log.as_deref().map(Family::Log),
            token.as_deref().map(|token| Family::Continuation(&record.channel_id, token)),
        ];
        let mut keys = vec![key.clone()];
        keys.extend(families.into_iter().filter_map(|family| scheme.key(family?).ok()));
        keys.retain(|key| entries.contains_key(key));
        if let Ok(prefix) = scheme.prefix(Family::SessionEvents(id, 0)) {
            let following = entries.range(prefix.clone()..).map(|(key, _)| key);
            keys.extend(following.take_while(|key| key.starts_with(&prefix)).cloned());
        }
        Some(StoredSession { record, keys })
    };
    entries.iter().filter_map(session).collect()
}
