//! Unfolds JSON for searching: it undoes escapes, and notes the place and the role of every string.
//!
//! It accepts any bytes, so a truncated line is searched like a whole one. The key lists below come
//! from the agents' formats: they name the fields that decoders need, which masking must spare.

use std::ops::Range;

/// Keys whose values a decoder needs. They are never masked if they are plain words or times.
const FIXED: [&str; 18] = [
    "type",
    "subtype",
    "kind",
    "role",
    "status",
    "change",
    "by",
    "origin",
    "decision",
    "outcome",
    "class",
    "agent",
    "source",
    "sessionUpdate",
    "startTime",
    "timestamp",
    "modified_at",
    "expires_at",
];
/// Keys whose values tie records together or name a tool. So do all that end in an id.
const NAMES: [&str; 18] = [
    "turn",
    "tool",
    "name",
    "model",
    "parent",
    "response",
    "from",
    "session",
    "stop_reason",
    "version",
    "schema_version",
    "method",
    "function_name",
    "model_name",
    "toolName",
    "stopReason",
    "projectHash",
    "$rewindTo",
];
/// Keys that hold free-form JSON, whose keys a tool or a host chooses.
const FREE: [&str; 9] = [
    "input",
    "arguments",
    "args",
    "rawInput",
    "output",
    "result",
    "data",
    "state",
    "toolUseResult",
];

/// How a field may be masked.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Text,
    /// An id, the name of a tool, or a key that a tool chose: masked only where something is found in it.
    Name,
    /// A number in a record's own JSON, which can be masked only whole, as a string.
    Number,
    /// Never masked.
    Fixed,
}

pub(crate) struct Field {
    pub(crate) text: Range<usize>,
    pub(crate) key: Range<usize>,
    pub(crate) role: Role,
    pub(crate) is_free: bool,
}

#[derive(Default)]
pub(crate) struct Unfolded {
    pub(crate) text: Vec<u8>,
    /// Those that were asked for. A field can be twenty times the size of its text.
    pub(crate) fields: Vec<Field>,
    /// Whether every string ends, with nothing but JSON's own tokens between them.
    pub(crate) is_json: bool,
}

/// Keys that lie deeper than this are not told from their parents'.
const OPEN_MAX: usize = 4096;

/// The level of text that came out of a JSON string.
pub(crate) const WITHIN_TEXT: Level = Level { depth: 1, is_free: true };

/// How deeply some JSON is nested in other JSON.
#[derive(Clone, Copy, Default)]
pub(crate) struct Level {
    /// The number of JSON strings around it.
    pub(crate) depth: usize,
    pub(crate) is_free: bool,
}

impl Unfolded {
    /// In a record's own JSON, quotes become line feeds, so that `.`, `^` and `$` stay within one
    /// field. JSON within a string keeps its quotes, and its numbers are fields too.
    ///
    /// `keep` gets the text so far with each field, and says whether to list that field.
    pub(crate) fn new(
        raw: &[u8],
        level: Level,
        mut keep: impl FnMut(&mut [u8], &Field) -> bool,
    ) -> Self {
        let text = Vec::with_capacity(raw.len() + 1);
        let (mut this, mut deeper) = (Self { text, is_json: true, ..Self::default() }, 0_usize);
        let quote = if level.depth == 0 { b'\n' } else { b'"' };
        let (mut at, mut key, mut open) = (0, 0..0, Vec::<(Range<usize>, bool)>::new());
        while let Some(byte) = raw.get(at) {
            let is_free = open.last().map_or(level.is_free, |(_, is_free)| *is_free);
            let start = this.text.len();
            if *byte == b'"' {
                this.text.push(quote);
                at = this.string(raw, at + 1);
                let text = start + 1..this.text.len();
                this.is_json &= at < raw.len();
                this.text.push(quote);
                at += 1;
                let is_key =
                    raw.get(at..).is_some_and(|rest| rest.trim_ascii_start().starts_with(b":"));
                let is_free = is_free || !is_key && is_in(&FREE, &this.text[key.clone()]);
                let role = role(&this.text[key.clone()], &this.text[text.clone()], is_key, is_free);
                if is_key {
                    key = text.clone();
                }
                let field = Field { text, key: key.clone(), role, is_free };
                if keep(&mut this.text, &field) {
                    this.fields.push(field);
                }
                continue;
            }
            if b":, ".contains(byte) {
                this.text.push(*byte);
                at += 1;
                continue;
            }
            let word =
                raw[at..].iter().take_while(|byte| !b"\"{}[]:, \t\r\n".contains(byte)).count();
            let token = &raw[at..at + word.max(1)];
            let is_number = word > 0 && token.iter().all(|byte| b"0123456789+-.eE".contains(byte));
            this.text.extend_from_slice(token);
            match token {
                b"{" | b"[" if open.len() == OPEN_MAX => deeper += 1,
                b"}" | b"]" if deeper > 0 => deeper -= 1,
                b"{" | b"[" => {
                    open.push((key.clone(), is_free || is_in(&FREE, &this.text[key.clone()])))
                }
                b"}" | b"]" => key = open.pop().map_or(0..0, |(key, _)| key),
                b"true" | b"false" | b"null" | b"\xEF\xBB\xBF" => {}
                _ if is_number && (level.depth > 0 || is_free && word >= 4) => {
                    let role = if level.depth > 0 { Role::Name } else { Role::Number };
                    let field =
                        Field { text: start..start + word, key: key.clone(), role, is_free };
                    if keep(&mut this.text, &field) {
                        this.fields.push(field);
                    }
                }
                _ => this.is_json &= word == 0 || is_number,
            }
            at += token.len();
        }
        this
    }

    /// Takes in a string's content, and returns the place of its closing quote or the end.
    fn string(&mut self, raw: &[u8], mut at: usize) -> usize {
        loop {
            let stop =
                memchr::memchr2(b'"', b'\\', &raw[at..]).map_or(raw.len(), |found| at + found);
            self.text.extend_from_slice(&raw[at..stop]);
            if raw.get(stop) != Some(&b'\\') {
                return stop;
            }
            let (c, len) = escape(&raw[stop..]);
            self.text.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
            at = stop + len;
        }
    }
}

/// The character that `raw` begins with, and the length of its escape.
pub(crate) fn escape(raw: &[u8]) -> (char, usize) {
    let unit = |at: usize| {
        let digits = raw.get(at..at + 6)?.strip_prefix(b"\\u")?;
        digits
            .iter()
            .try_fold(0, |unit, digit| Some(unit << 4 | char::from(*digit).to_digit(16)? as u16))
    };
    if let Some(first) = unit(0) {
        let c = char::decode_utf16([first].into_iter().chain(unit(6))).next().and_then(Result::ok);
        return c.map_or((char::REPLACEMENT_CHARACTER, 6), |c| (c, 6 * c.len_utf16()));
    }
    match raw.get(1) {
        Some(b'n') => ('\n', 2),
        Some(b'r') => ('\r', 2),
        Some(b't') => ('\t', 2),
        Some(b'b') => ('\u{8}', 2),
        Some(b'f') => ('\u{c}', 2),
        Some(byte @ (b'"' | b'\\' | b'/')) => (char::from(*byte), 2),
        _ => ('\\', 1),
    }
}

fn is_in(list: &[&str], key: &[u8]) -> bool {
    list.iter().any(|known| known.as_bytes() == key)
}

fn role(key: &[u8], text: &[u8], is_key: bool, is_free: bool) -> Role {
    let is_of = |max: usize, allowed: &[u8]| {
        text.len() <= max
            && text.iter().all(|byte| byte.is_ascii_lowercase() || allowed.contains(byte))
    };
    if is_key {
        let word = text.strip_prefix(b"$").unwrap_or(text);
        let is_word = word.len() <= 32
            && word.first().is_some_and(u8::is_ascii_lowercase)
            && word.iter().all(|b| b.is_ascii_alphabetic() || *b == b'_');
        return match (is_word, is_free && text != b"type" && text != b"text") {
            (false, _) => Role::Text,
            (true, true) => Role::Name,
            (true, false) => Role::Fixed,
        };
    }
    let is_time = text.first().is_some_and(u8::is_ascii_digit) && is_of(35, b"0123456789-+:.TZ");
    let is_id = [&b"id"[..], b"uuid"].contains(&key)
        || [&b"_id"[..], b"Id", b"ID", b"Uuid", b"UUID"].iter().any(|end| key.ends_with(end));
    if (key == b"type" || !is_free && is_in(&FIXED, key)) && (is_of(28, b"_-") || is_time) {
        Role::Fixed
    } else if !is_free
        && (is_id || is_in(&NAMES, key) || is_in(&FIXED, key))
        && text.len() <= 128
        && !text.contains(&b' ')
    {
        Role::Name
    } else {
        Role::Text
    }
}
