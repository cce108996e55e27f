//! Tolerant access to one line of JSON.
//!
//! The formats have no schema, and any field can be absent, null or of another type. A [`Json`]
//! answers every question, with nothing where the value is not of the kind asked for.

use std::fmt;

use serde_json::Value;
use simd_json::{Buffers, Node, StaticNode};
use turnseal_core::json::{
    self, DEPTH_MAX, JsonText, NODES_MAX, REST_KEY, replace_lone_surrogates,
};
use turnseal_core::{Dollars, Timestamp};

use crate::dense::{self, Skeleton};
use crate::malformed::within_limits;

/// Buffers that grew beyond this are not kept for the next line.
const KEPT_BYTES_MAX: usize = 1 << 20;
/// A call's input is nested in an event, and that in a row or a snapshot, which must still parse.
const INPUT_DEPTH_MAX: usize = DEPTH_MAX - 16;

/// Reusable buffers for parsing.
pub(crate) struct Parser {
    copy: Vec<u8>,
    buffers: Buffers,
}

/// The buffers hold nothing between calls.
impl Clone for Parser {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Default for Parser {
    fn default() -> Self {
        Self { copy: Vec::new(), buffers: Buffers::with_max_depth(0, DEPTH_MAX) }
    }
}

impl Parser {
    /// Passes the object in `text` to `read`, or says why there is none. A valid value that exceeds
    /// the parser's limits reads as a string of its text. For too many values, see [`dense`].
    pub(crate) fn object<T>(
        &mut self,
        text: &[u8],
        read: impl FnOnce(Json) -> T,
    ) -> Result<T, String> {
        let mut skeleton = None;
        if json::has_more_nodes(text, json::line_nodes_max(text.len())) {
            skeleton = Some(Skeleton::of(JsonText::new(text).map_err(|_| explain(text))?));
        }
        let mut read = Some(read);
        let mut parse = |text: &[u8]| {
            self.copy.clear();
            self.copy.extend_from_slice(text);
            replace_lone_surrogates(&mut self.copy);
            let mut tape =
                simd_json::to_tape_with_buffers(&mut self.copy, &mut self.buffers).ok()?;
            if let Some(skeleton) = &skeleton {
                skeleton.fill(&mut tape.0);
            }
            let read = read.take().filter(|_| Json(&tape.0).is_object());
            Some(read.map(|read| read(Json(&tape.0))).ok_or_else(|| "not a JSON object".to_owned()))
        };
        let parsed = skeleton.as_ref().map_or(text, |skeleton| skeleton.json.as_bytes());
        let result = parse(parsed).or_else(|| parse(&within_limits(parsed)?));
        let result = result.unwrap_or_else(|| Err(explain(text)));
        if text.len() > KEPT_BYTES_MAX {
            *self = Self::default();
        }
        result
    }
}

/// Reads JSON that is held in a string; `read` gets nothing if it is not an object.
pub(crate) fn embedded<T>(text: &str, read: impl Fn(Json) -> T) -> T {
    let parsed = text
        .trim_start()
        .starts_with('{')
        .then(|| Parser::default().object(text.as_bytes(), &read));
    parsed.and_then(Result::ok).unwrap_or_else(|| read(Json::NOTHING))
}

/// The fast parser's errors are not fit to show, so a slower one names the cause.
fn explain(text: &[u8]) -> String {
    match serde_json::from_slice::<serde::de::IgnoredAny>(text) {
        Err(error) if error.is_eof() => "the JSON is cut short".to_owned(),
        Err(error) => error.to_string().replace(" at line 1 column ", " at column "),
        Ok(_) if std::str::from_utf8(text).is_err() => "not valid UTF-8".to_owned(),
        Ok(_) => "the parser cannot read it".to_owned(),
    }
}

/// A JSON value, or nothing.
#[derive(Clone, Copy)]
pub(crate) struct Json<'a>(&'a [Node<'a>]);

impl<'a> Json<'a> {
    pub(crate) const NOTHING: Self = Self(&[]);

    pub(crate) fn get(self, key: &str) -> Self {
        let found = self.read_fields().find(|(name, _)| *name == key);
        if found.is_none() {
            dense::note_missing(self.0, Some(key));
        }
        found.map_or(Self::NOTHING, |(_, value)| value)
    }

    /// The string under `key`, unless it is empty.
    pub(crate) fn text(self, key: &str) -> Option<&'a str> {
        self.get(key).str().filter(|text| !text.is_empty())
    }

    /// The string under `type`.
    pub(crate) fn kind(self) -> &'a str {
        self.text("type").unwrap_or("")
    }

    pub(crate) fn flag(self, key: &str) -> bool {
        matches!(self.get(key).0.first(), Some(Node::Static(StaticNode::Bool(true))))
    }

    /// The count under `key`, or 0.
    pub(crate) fn count(self, key: &str) -> u64 {
        self.get(key).number().unwrap_or(0)
    }

    pub(crate) fn str(self) -> Option<&'a str> {
        match self.0.first()? {
            Node::String(text) => Some(text),
            _ => None,
        }
    }

    /// The value, if it is a whole number, bare or quoted, that fits `T`.
    pub(crate) fn number<T: TryFrom<i128>>(self) -> Option<T> {
        let whole = match self.0.first()? {
            Node::Static(StaticNode::U64(number)) => i128::from(*number),
            Node::Static(StaticNode::I64(number)) => i128::from(*number),
            Node::Static(StaticNode::F64(number)) if number.fract() == 0.0 => *number as i128,
            Node::String(digits) => digits.parse().ok()?,
            _ => return None,
        };
        whole.try_into().ok()
    }

    /// The value, if it is a cost. Agents write 0 for a model that they have no price for.
    pub(crate) fn dollars(self) -> Option<Dollars> {
        let number =
            matches!(self.0.first()?, Node::Static(_)).then(|| self.to_value().as_f64())??;
        Dollars::try_from(number).ok().filter(|cost| *cost > Dollars::default())
    }

    /// The value, if it is a time in RFC 3339 or in Unix milliseconds.
    pub(crate) fn time(self) -> Option<Timestamp> {
        self.str().and_then(|text| text.parse().ok()).or(self.number().map(Timestamp::from_millis))
    }

    /// Whether there is a value other than null.
    pub(crate) fn exists(self) -> bool {
        !matches!(self.0.first(), None | Some(Node::Static(StaticNode::Null)))
    }

    pub(crate) fn is_object(self) -> bool {
        matches!(self.0.first(), Some(Node::Object { .. }))
            || dense::text(self.0).is_some_and(|text| text.starts_with('{'))
    }

    pub(crate) fn items(self) -> impl Iterator<Item = Self> + Clone {
        let is_text = dense::text(self.0).inspect(|text| dense::note_items(text)).is_some();
        self.children(!is_text && matches!(self.0.first(), Some(Node::Array { .. })))
    }

    pub(crate) fn fields(self) -> impl Iterator<Item = (&'a str, Self)> {
        dense::note_missing(self.0, None);
        self.read_fields()
    }

    fn read_fields(self) -> impl Iterator<Item = (&'a str, Self)> {
        let mut children = self.children(matches!(self.0.first(), Some(Node::Object { .. })));
        std::iter::from_fn(move || Some((children.next()?.str()?, children.next()?)))
    }

    /// A string as it is, or the text of each part of a list, joined by line feeds.
    pub(crate) fn joined_text(self) -> String {
        let parts = || self.items().filter_map(|part| part.text("text")).collect::<Vec<_>>();
        self.str().or(dense::text(self.0)).map_or_else(|| parts().join("\n"), str::to_owned)
    }

    /// The value as an item's input, in a form that survives being stored: null is none, and a
    /// value that is too deep becomes its JSON text.
    pub(crate) fn to_input(self) -> Option<Value> {
        self.exists().then(|| match self.depth() > INPUT_DEPTH_MAX {
            // The other fields stay readable, as one may name a file that an audit must see.
            true if self.fields().any(|(_, value)| value.depth() < INPUT_DEPTH_MAX) => {
                let kept = |value: Self| match value.depth() < INPUT_DEPTH_MAX {
                    true => value.to_input().unwrap_or_default(),
                    false => value.to_string().into(),
                };
                self.fields().map(|(key, value)| (key, kept(value))).collect()
            }
            true => self.to_string().into(),
            false => {
                let input = self.to_value();
                if self.has_fields_hidden_in(&input) {
                    dense::note_hidden();
                }
                input
            }
        })
    }

    /// Whether `thinned` has a field of this object only as text, or a field's list of strings,
    /// such as paths.
    fn has_fields_hidden_in(self, thinned: &Value) -> bool {
        let Some(fields) = thinned.as_object() else { return self.is_object() };
        let is_strings = |text: &str| {
            text.strip_prefix('[').is_some_and(|items| items.trim_start().starts_with('"'))
        };
        let is_hidden = |(key, value): (&str, Self)| {
            dense::text(value.0).is_some_and(|text| text.starts_with('"'))
                || matches!(value.0.first(), Some(Node::Array { .. }))
                    && fields.get(key).and_then(Value::as_str).is_some_and(is_strings)
        };
        self.0.len() > NODES_MAX && fields.contains_key(REST_KEY)
            || self.read_fields().any(is_hidden)
    }

    /// The value, with its largest parts as text if it has more than [`NODES_MAX`] nodes.
    pub(crate) fn to_value(self) -> Value {
        if self.0.len() > NODES_MAX {
            let text = self.to_string();
            return json::value(text.as_bytes()).unwrap_or_else(|_| text.into());
        }
        match dense::text(self.0) {
            Some(fields) if fields.starts_with('"') => return ["{", fields, "}"].concat().into(),
            Some(text) => return text.into(),
            None => {}
        }
        match self.0.first() {
            Some(Node::String(text)) => (*text).into(),
            Some(Node::Array { .. }) => self.items().map(Self::to_value).collect(),
            Some(Node::Object { .. }) => {
                self.read_fields().map(|(k, v)| (k, v.to_value())).collect()
            }
            Some(Node::Static(StaticNode::Bool(flag))) => (*flag).into(),
            Some(Node::Static(StaticNode::U64(number))) => (*number).into(),
            Some(Node::Static(StaticNode::I64(number))) => (*number).into(),
            Some(Node::Static(StaticNode::F64(number))) => (*number).into(),
            Some(Node::Static(StaticNode::Null)) | None => Value::Null,
        }
    }

    fn depth(self) -> usize {
        let is_nested = matches!(self.0.first(), Some(Node::Array { .. } | Node::Object { .. }));
        usize::from(is_nested) + self.children(is_nested).map(Self::depth).max().unwrap_or(0)
    }

    fn children(self, wanted: bool) -> impl Iterator<Item = Self> + Clone {
        let mut rest = self.0.get(1..).filter(|_| wanted).unwrap_or(&[]);
        std::iter::from_fn(move || {
            let nodes = match rest.first()? {
                Node::Array { count, .. } | Node::Object { count, .. } => count + 1,
                _ => 1,
            };
            let (child, after) = rest.split_at_checked(nodes)?;
            rest = after;
            Some(Self(child))
        })
    }
}

/// The value's JSON, with every node.
impl fmt::Display for Json<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comma = |at: usize| if at == 0 { "" } else { "," };
        match (dense::text(self.0), self.0.first()) {
            (Some(text), _) => f.write_str(text),
            (_, Some(Node::Array { .. })) => {
                f.write_str("[")?;
                for (at, item) in self.items().enumerate() {
                    write!(f, "{}{item}", comma(at))?;
                }
                f.write_str("]")
            }
            (_, Some(Node::Object { .. })) => {
                f.write_str("{")?;
                for (at, (key, value)) in self.read_fields().enumerate() {
                    match dense::text(value.0).filter(|text| text.starts_with('"')) {
                        Some(fields) => write!(f, "{}{fields}", comma(at))?,
                        None => write!(f, "{}{}:{value}", comma(at), Value::from(key))?,
                    }
                }
                f.write_str("}")
            }
            _ => write!(f, "{}", self.to_value()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Value, String> {
        Parser::default().object(text.as_bytes(), |json| json.to_value())
    }

    #[test]
    fn half_a_surrogate_pair_reads_as_a_replacement_character() {
        let parsed = parse(r#"{"a":"x\ud83d","b":"\uDE00\ud83d\ude00\ud83d\u0041","c":"\\ud83d"}"#);
        let expected =
            serde_json::json!({"a": "x\u{fffd}", "b": "\u{fffd}😀\u{fffd}A", "c": "\\ud83d"});
        assert_eq!(parsed, Ok(expected));
    }

    #[test]
    fn nesting_past_the_limit_is_read_as_text() {
        let nested =
            |levels: usize| format!("{}1{}", r#"{"a":"#.repeat(levels), "}".repeat(levels));
        assert!(parse(&nested(DEPTH_MAX)).is_ok());
        for levels in [DEPTH_MAX + 1, 100_000] {
            let parsed = parse(&nested(levels)).unwrap();
            let inner = (0..DEPTH_MAX).fold(&parsed, |value, _| &value["a"]);
            assert!(*inner == nested(levels - DEPTH_MAX));
        }
    }

    #[test]
    fn dense_data_stays_text_and_a_reader_that_looks_into_it_is_noted() {
        let numbers = format!("[{}0]", "0,".repeat(json::LINE_NODES));
        let keys = (0..json::LINE_NODES / 2).map(|key| format!(r#""k{key}":0,"#));
        let (blocks, keys) = (numbers.replace("[0", r#"[{"a":1}"#), String::from_iter(keys));
        let line = format!(r#"{{"n":{numbers},"b":{blocks},"o":{{{keys}"z":1e999}},"t":"x"}}"#);
        let read = |line: Json| {
            assert_eq!((line.text("t"), line.get("o").text("z")), (Some("x"), Some("1e999")));
            assert!(line.get("n").to_value() == numbers && line.get("b").joined_text() == blocks);
            let object: Value = serde_json::from_str(&line.get("o").to_string()).unwrap();
            assert_eq!(object.as_object().unwrap().len(), json::LINE_NODES / 2 + 1);
            assert!(!line.get("o").get("absent").exists() && line.get("n").items().count() == 0);
            assert!(!dense::take_note());
            assert!(!line.get("o").get("k999").exists() && dense::take_note());
            assert!(line.get("b").items().count() == 0 && dense::take_note());
        };
        Parser::default().object(line.as_bytes(), read).unwrap();
        assert_eq!(parse(&line[..line.len() - 1]).unwrap_err(), "the JSON is cut short");
    }

    #[test]
    fn an_input_is_noted_if_a_field_or_a_list_of_strings_is_left_as_text() {
        let is_noted = |fields: String| {
            let line = format!(r#"{{"input":{{{fields}"z":0}}}}"#);
            Parser::default().object(line.as_bytes(), |line| line.get("input").to_input()).unwrap();
            dense::take_note()
        };
        for nodes in [NODES_MAX, json::LINE_NODES] {
            assert!(is_noted(String::from_iter(
                (0..nodes / 2).map(|key| format!(r#""k{key}":0,"#))
            )));
            assert!(is_noted(format!(r#""paths":[{}"b"],"#, r#""a","#.repeat(nodes))));
            assert!(!is_noted(format!(r#""rows":[{}0],"#, "0,".repeat(nodes))));
        }
        assert!(!is_noted(r#""…":"[\"a\"]","#.to_owned()));
    }

    #[test]
    fn no_number_costs_its_line() {
        let long = "9".repeat(400);
        let (fraction, exponent) = (format!("0.{long}"), format!("1e{long}"));
        for number in ["1e999", "-1.5E+999", "1e-999", "0e99999999999", &long, &fraction, &exponent]
        {
            let parsed =
                parse(&format!(r#"{{"n":[{number}],"s":"1e999 é\ud83d","t":true,"f":1.5}}"#))
                    .unwrap();
            assert!(parsed["n"][0] == number || parsed["n"][0].is_number(), "{parsed}");
            assert_eq!((&parsed["s"], &parsed["f"]), (&"1e999 é\u{fffd}".into(), &1.5.into()));
        }
        assert!(parse(r#"{"n":1e}"#).is_err());
    }

    #[test]
    fn a_bad_line_gets_its_cause() {
        assert_eq!(parse(r#"{"a":"b"#).unwrap_err(), "the JSON is cut short");
        assert_eq!(parse("[1]").unwrap_err(), "not a JSON object");
        assert_eq!(parse(r#"{"a":1}{"b":2}"#).unwrap_err(), "trailing characters at column 8");
    }
}
