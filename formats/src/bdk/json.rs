//! JSON as `JSON.stringify` writes it.

use serde_json::Value;

/// `value` without spaces, with numbers as JavaScript's doubles, and with keys that are array
/// indexes first and ascending.
pub fn compact_json(value: &Value) -> String {
    match value {
        Value::Number(number) => {
            ryu_js::Buffer::new().format(number.as_f64().unwrap_or(0.0)).to_owned()
        }
        Value::Array(items) => {
            format!("[{}]", items.iter().map(compact_json).collect::<Vec<_>>().join(","))
        }
        Value::Object(fields) => {
            let index =
                |key: &str| key.parse::<u32>().ok().filter(|index| index.to_string() == key);
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(key, _)| index(key).unwrap_or(u32::MAX));
            let field = |(key, value): (&String, _)| {
                format!("{}:{}", Value::from(key.as_str()), compact_json(value))
            };
            format!("{{{}}}", fields.into_iter().map(field).collect::<Vec<_>>().join(","))
        }
        other => other.to_string(),
    }
}
