//! Parses new events strictly.
//!
//! Stored events are read tolerantly, so that a later version may add fields. In new input an
//! unknown field is an error, since a misspelt one would be acknowledged and then lost.

use serde::Deserialize;
use serde_json::Value;

use crate::Event;
use crate::json::{EVENT_NODES_MAX, JsonText, has_more_nodes};

/// Why text is not an event.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidEvent {
    /// It is not JSON, or not of an event's shape.
    #[error("{0}")]
    Shape(String),
    /// It has a field that its type does not.
    #[error("unknown field `{0}`")]
    UnknownField(String),
    /// It has too many nodes to be read back whole.
    #[error("an event may hold at most {EVENT_NODES_MAX} JSON keys and values")]
    TooDense,
}

impl Event {
    /// The JSON Schema of an event.
    #[cfg(feature = "schema")]
    pub fn schema() -> Value {
        schemars::schema_for!(Self).to_value()
    }

    /// Parses one event from JSON, refusing any field that would be dropped.
    ///
    /// It also takes the JSON of an [`Entry`](crate::Entry), without its place and time.
    pub fn parse(json: &str) -> Result<Self, InvalidEvent> {
        let shape = |error: serde_json::Error| {
            InvalidEvent::Shape(error.to_string().replace(" at line 1 column ", " at column "))
        };
        if has_more_nodes(json.as_bytes(), EVENT_NODES_MAX) {
            return Err(
                JsonText::new(json.as_bytes()).map_or_else(shape, |_| InvalidEvent::TooDense)
            );
        }
        let mut json = json.as_bytes().to_vec();
        crate::json::replace_lone_surrogates(&mut json);
        let mut given: Value = serde_json::from_slice(&json).map_err(shape)?;
        drop(json);
        if given.get("type").is_none()
            && let Some(event) = given.get_mut("event")
        {
            given = event.take();
        }
        if !given.is_object() {
            return Err(InvalidEvent::Shape("an event is one JSON object".into()));
        }
        let event = Self::deserialize(&given).map_err(shape)?;
        match &event {
            Self::Message { json, .. } => drop(
                JsonText::new(json.as_bytes())
                    .map_err(|cause| InvalidEvent::Shape(format!("`json` is not JSON: {cause}")))?,
            ),
            Self::Blob(blob) if blob.is_masked() => {
                return Err(InvalidEvent::Shape("`digest` is not that of `content`".into()));
            }
            _ => {}
        }
        match dropped(&given, &serde_json::to_value(&event).map_err(shape)?) {
            Some(field) => Err(InvalidEvent::UnknownField(field.to_owned())),
            None => Ok(event),
        }
    }
}

/// The first field of `given` that is missing from `kept`, other than a null or a false.
fn dropped<'a>(given: &'a Value, kept: &Value) -> Option<&'a str> {
    match (given, kept) {
        (Value::Object(given), Value::Object(kept)) => {
            given.iter().find_map(|(key, value)| match (kept.get(key), value) {
                (Some(kept), _) => dropped(value, kept),
                (None, Value::Null | Value::Bool(false)) => None,
                (None, _) => Some(key.as_str()),
            })
        }
        (Value::Array(given), Value::Array(kept)) => {
            given.iter().zip(kept).find_map(|(given, kept)| dropped(given, kept))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(json: &str) -> String {
        Event::parse(json).unwrap_err().to_string()
    }

    #[test]
    fn a_misspelt_field_is_named() {
        assert_eq!(refusal(r#"{"type":"turn_started","promt":"x"}"#), "unknown field `promt`");
        let nested = r#"{"type":"item","id":"1","kind":"file_change",
            "changes":[{"path":"a","change":"add","patch":"+x"}]}"#;
        assert_eq!(refusal(nested), "unknown field `patch`");
    }

    #[test]
    fn other_shapes_are_refused_with_their_cause() {
        assert_eq!(refusal(r#"{"type":"text_delta"}"#), "missing field `text`");
        assert_eq!(refusal(r#"["text_delta",null,"x"]"#), "an event is one JSON object");
        assert!(refusal(&"[".repeat(100_000)).starts_with("recursion limit exceeded"));
    }

    #[test]
    fn exported_rows_and_half_characters_are_taken() {
        let row = r#"{"seq":4,"event":{"type":"text_delta","text":"a\ud83d"}}"#;
        assert_eq!(Event::parse(row).unwrap(), Event::text("a\u{fffd}"));
    }

    #[test]
    fn a_null_branch_differs_from_an_absent_one() {
        let branch = |json| match Event::parse(json).unwrap() {
            Event::EnvironmentPatched { branch, .. } => branch,
            other => panic!("{other:?}"),
        };
        assert_eq!(
            branch(r#"{"type":"environment_patched","slug":"a","branch":null}"#),
            Some(None)
        );
        assert_eq!(branch(r#"{"type":"environment_patched","slug":"a"}"#), None);
    }
}
