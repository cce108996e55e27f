//! Session records, read tolerantly.

use serde::Serialize;
use serde_json::Value;

/// What bdk keeps about a session. It serialises to bdk's own field names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SessionRecord {
    /// Never empty.
    pub session_id: String,
    /// The channel that it came by.
    pub channel_id: String,
    /// Its mode.
    pub mode: String,
    /// Absent, null or a string, which bdk keeps apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub continuation_key: Option<Option<String>>,
    /// Its title.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// Its turns.
    pub turn_count: u64,
    /// As written; not parsed.
    pub created_at: String,
    /// As written; not parsed.
    pub updated_at: String,
    /// Only in a [summary](SessionRecord::summary), and only where a live engine said so.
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
