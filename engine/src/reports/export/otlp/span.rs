//! One span, in OTLP's JSON encoding.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use turnseal_core::Timestamp;

use super::key;

const KIND_INTERNAL: u8 = 1;
const KIND_CLIENT: u8 = 3;
const STATUS_ERROR: u8 = 2;

pub(super) struct Span {
    pub(super) operation: &'static str,
    pub(super) subject: Option<String>,
    /// Unique within its trace. The span's id is derived from it.
    pub(super) identity: String,
    pub(super) parent: Option<String>,
    pub(super) times: (Timestamp, Timestamp),
    pub(super) error: Option<String>,
    /// An object, whose null members are left out.
    pub(super) attributes: Value,
}

impl Span {
    pub(super) fn encode(mut self, trace: &str, session: &str) -> Value {
        let span_id = |identity: &str| id(&[trace, identity], 8);
        self.attributes[key::OPERATION] = json!(self.operation);
        self.attributes[key::CONVERSATION] = json!(session);
        self.attributes[key::ERROR] = json!(self.error);
        let subject = self.subject.map(|subject| format!(" {subject}")).unwrap_or_default();
        let mut written = json!({
            "traceId": trace,
            "spanId": span_id(&self.identity),
            "name": format!("{}{subject}", self.operation),
            "kind": if self.operation == "chat" { KIND_CLIENT } else { KIND_INTERNAL },
            "startTimeUnixNano": nanos(self.times.0),
            "endTimeUnixNano": nanos(self.times.1.max(self.times.0)),
            "attributes": attributes(self.attributes),
        });
        if let Some(parent) = self.parent {
            written["parentSpanId"] = json!(span_id(&parent));
        }
        if self.error.is_some() {
            written["status"] = json!({"code": STATUS_ERROR});
        }
        written
    }
}

/// Hex digits that depend on `parts` alone.
pub(super) fn id(parts: &[&str], bytes: usize) -> String {
    hex::encode(&Sha256::digest(json!(parts).to_string())[..bytes])
}

fn nanos(at: Timestamp) -> String {
    u64::try_from(at.millis()).unwrap_or(0).saturating_mul(1_000_000).to_string()
}

pub(super) fn attributes(object: Value) -> Value {
    let Value::Object(members) = object else { return json!([]) };
    let attribute = |(key, value): (String, Value)| {
        let value = match value {
            Value::String(text) => json!({"stringValue": text}),
            Value::Bool(flag) => json!({"boolValue": flag}),
            Value::Number(n) => json!({"intValue": n.as_i64().unwrap_or(i64::MAX).to_string()}),
            _ => return None,
        };
        Some(json!({"key": key, "value": value}))
    };
    members.into_iter().filter_map(attribute).collect()
}
