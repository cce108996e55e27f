//! A record as it is stored, and the pictures in it.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use turnseal::read::TrackId;
use turnseal::store::Record;
use turnseal::{JsonText, Seq, Timestamp};

/// No SVG, which can hold scripts and remote addresses.
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const TYPE_KEYS: [&str; 3] = ["media_type", "mimeType", "mime_type"];
const TEXT_BYTES_MAX: usize = 4 << 20;

/// One record of a log.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Record")]
pub(crate) struct RawRecord {
    seq: Seq,
    /// When it was appended.
    at: Timestamp,
    #[serde(flatten)]
    track: TrackId,
    /// The size of its payload.
    bytes: usize,
    /// Whether text in it has been masked.
    masked: bool,
    /// Up to 4 MiB of its payload, with U+FFFD for what is not UTF-8.
    text: String,
    /// The pictures in it, as `data:` URLs.
    images: Vec<String>,
}

impl RawRecord {
    pub(crate) fn new(seq: Seq, record: &Record) -> Self {
        let (Record { at, track, payload, is_masked, .. }, images) = (record, images(record));
        let text = String::from_utf8_lossy(&payload[..payload.len().min(TEXT_BYTES_MAX)]).into();
        Self { seq, at: *at, track: *track, bytes: payload.len(), masked: *is_masked, text, images }
    }
}

/// The pictures in a record, each once. Agents write them as `data:` URLs, or as a `data` field
/// beside a media type.
pub(crate) fn images(record: &Record) -> Vec<String> {
    let mut found = Vec::new();
    if memchr::memmem::find(&record.payload, b"image/").is_some()
        && let Ok(value) = JsonText::new(&record.payload).and_then(JsonText::to_value)
    {
        collect(&value, &mut found);
    }
    found
}

fn collect(value: &Value, found: &mut Vec<String>) {
    let parts = match value {
        Value::String(url) => url.strip_prefix("data:").and_then(|url| url.split_once(";base64,")),
        Value::Array(values) => return values.iter().for_each(|value| collect(value, found)),
        Value::Object(fields) => {
            fields.values().for_each(|value| collect(value, found));
            TYPE_KEYS.iter().find_map(|key| value[key].as_str()).zip(value["data"].as_str())
        }
        _ => None,
    };
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
    let url = parts
        .filter(|(kind, data)| {
            IMAGE_TYPES.contains(kind) && !data.is_empty() && data.bytes().all(is_base64)
        })
        .map(|(kind, data)| format!("data:{kind};base64,{data}"));
    found.extend(url.filter(|url| !found.contains(url)));
}
