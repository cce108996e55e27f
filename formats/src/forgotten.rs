//! Finds the part of a file that was written after its session was forgotten, so that an import can
//! take only that.
//!
//! The store may keep nothing that reveals the forgotten text, so an *entry* (a line, or a message
//! of a document) is recognised by its position and its time. If the file still begins as it did,
//! the entries after that beginning are new. If it has been rewritten, only entries with a later
//! time are.

use std::borrow::Cow;
use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use turnseal_core::json::{self, JsonText};
use turnseal_core::{SourceRole, Timestamp};
use xxhash_rust::xxh3::Xxh3;

use crate::Encoding;
use crate::dense;
use crate::format::Repeat;
use crate::header::{bare_header, is_header, time_of};
use crate::json::{Json, Parser};
use crate::registry::FORMATS;

/// The members of a document that hold its conversation.
const LISTS: [&str; 3] = ["messages", "steps", "requests"];

/// A shorter id may be a counter.
const UNIQUE_ID_BYTES_MIN: usize = 8;

/// How far a file had been read. It says nothing about the file's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bookmark {
    /// How many whole entries it had.
    entries: usize,
    /// A hash of their types, ids and times.
    digest: Option<u64>,
    /// Whether the start of another line followed them.
    is_torn: bool,
}

struct Entry<'a> {
    text: Cow<'a, [u8]>,
    label: Label,
    is_header: bool,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Label {
    kind: String,
    id: String,
    millis: Option<i64>,
}

/// A file, cut into entries.
struct Contents<'a> {
    entries: Vec<Entry<'a>>,
    is_torn: bool,
    /// For a document: its members, and its list's key.
    document: Option<(Value, &'static str)>,
}

impl Bookmark {
    /// The end of `file`, and the latest time in it.
    pub fn at_end_of(file: &[u8], role: SourceRole) -> (Option<Self>, Option<Timestamp>) {
        let Some(Contents { entries, is_torn, .. }) = Contents::of(file, role) else {
            return (None, None);
        };
        let bookmark = Self { entries: entries.len(), digest: Some(digest(&entries)), is_torn };
        (Some(bookmark), latest(&entries).map(Timestamp::from_millis))
    }

    /// The place after this many lines, of which nothing else is known.
    pub fn after_lines(lines: usize) -> Self {
        Self { entries: lines, digest: None, is_torn: false }
    }

    /// Whether it was taken from the file itself, rather than from a count of lines.
    pub fn is_exact(&self) -> bool {
        self.digest.is_some()
    }

    /// Whether `entries` may begin as they did.
    fn fits(&self, entries: &[Entry], until: i64) -> bool {
        entries.get(..self.entries).is_some_and(|start| match self.digest {
            Some(known) => known == digest(start),
            None => latest(start) <= Some(until),
        })
    }
}

/// Digests of the ids and times of a file's entries. They let an import recognise a copy of a
/// forgotten session, such as a fork, without knowing its text.
pub fn landmarks(file: &[u8], role: SourceRole) -> Vec<u64> {
    let entries = Contents::of(file, role).map(|contents| contents.entries).unwrap_or_default();
    let is_own = |entry: &&Entry| !entry.is_header && entry.label.id.len() >= UNIQUE_ID_BYTES_MIN;
    let dated = entries.iter().filter(is_own).filter(|entry| entry.label.millis.is_some());
    dated.map(|entry| digest(std::slice::from_ref(entry))).collect()
}

/// The part of `file` after the `bookmarks` of forgotten files, whose last entry was at `until` or
/// before. The result is a file of the same format, or empty, or `None` if it cannot be told what is
/// new.
pub fn new_part(
    file: &[u8],
    role: SourceRole,
    bookmarks: &[Bookmark],
    until: Timestamp,
) -> Option<Vec<u8>> {
    let (Contents { entries, document, .. }, until) = (Contents::of(file, role)?, until.millis());
    let fitting = bookmarks.iter().filter(|bookmark| bookmark.fits(&entries, until));
    let new: Vec<&Entry> = match fitting.max_by_key(|bookmark| bookmark.entries) {
        Some(bookmark) => after(&entries, bookmark),
        None => entries.iter().filter(|entry| entry.label.millis > Some(until)).collect(),
    };
    let new = new.into_iter().filter(|entry| !entry.is_header);
    dense::take_note();
    let new: Vec<_> = new.filter_map(|entry| without_history(&entry.text, until)).collect();
    if dense::take_note() {
        return None;
    }
    if new.is_empty() {
        return Some(Vec::new());
    }
    if let Some((members, list)) = document {
        let mut document = bare_header(members);
        // The entries go in as text, which parsing might change.
        document[list] = Value::Array(Vec::new());
        let (document, entries) = (format!("{document:#}"), new.join(&b",\n    "[..]));
        let start = document.strip_suffix("]\n}")?.as_bytes();
        return Some([start, b"\n    ", &entries, b"\n  ]\n}\n"].concat());
    }
    let header = entries.iter().find(|entry| entry.is_header);
    let header = header.and_then(|header| members_of(&header.text));
    let header = header.map(|header| bare_header(header).to_string().into_bytes().into());
    let mut lines = header.into_iter().chain(new).collect::<Vec<Cow<[u8]>>>().join(&b'\n');
    lines.push(b'\n');
    Some(lines)
}

/// The members of a header or a document, from which a bare header is made.
fn members_of(text: &[u8]) -> Option<Value> {
    let mut text = text.to_vec();
    json::replace_lone_surrogates(&mut text);
    json::value(&text).ok()
}

/// `line` without what it repeats of the time up to `until`, or `None` if it holds nothing else.
fn without_history(line: &[u8], until: i64) -> Option<Cow<'_, [u8]>> {
    let repeat = |json: Json| FORMATS.iter().find_map(|format| (format.repeats)(json, until));
    match Parser::default().object(line, repeat) {
        Ok(Some(Repeat::Wholly)) => None,
        Ok(Some(Repeat::Partly(rest))) => Some(rest.into_bytes().into()),
        _ => Some(line.into()),
    }
}

/// The entries after a bookmark, without old ones that the agent has written again.
fn after<'e, 'a>(entries: &'e [Entry<'a>], bookmark: &Bookmark) -> Vec<&'e Entry<'a>> {
    let (old, rest) =
        entries.split_at(entries.len().min(bookmark.entries + usize::from(bookmark.is_torn)));
    let dated = || old.iter().filter(|entry| entry.label.millis.is_some());
    let texts: HashSet<_> = dated().map(|entry| &entry.text).collect();
    let labels: HashSet<_> = dated().map(|e| &e.label).filter(|l| !l.id.is_empty()).collect();
    // Where only a count is known, a rewrite may have moved old lines past it.
    let floor = latest(old).filter(|_| bookmark.digest.is_none());
    let is_old = |entry: &Entry| {
        texts.contains(&entry.text)
            || labels.contains(&entry.label)
            || entry.label.millis.is_some() && entry.label.millis < floor
    };
    rest.iter().filter(|entry| !is_old(entry)).collect()
}

fn latest(entries: &[Entry]) -> Option<i64> {
    entries.iter().filter_map(|entry| entry.label.millis).max()
}

fn digest(entries: &[Entry]) -> u64 {
    let mut hasher = Xxh3::new();
    for Label { kind, id, millis } in entries.iter().map(|entry| &entry.label) {
        hasher.update(format!("{kind}\0{id}\0{}\0", millis.unwrap_or_default()).as_bytes());
    }
    hasher.digest()
}

impl<'a> Contents<'a> {
    fn of(file: &'a [u8], role: SourceRole) -> Option<Self> {
        let (encoding, mut parser) = (Encoding::of(file), Parser::default());
        let first = encoding.text(&file[..encoding.line_end(file, 0).unwrap_or(file.len())]);
        let is_document = |line: Json| LISTS.iter().any(|list| line.get(list).exists());
        if role == SourceRole::Snapshot && parser.object(&first, is_document).unwrap_or(true) {
            let text = encoding.text(file);
            let whole = JsonText::new(&text).ok()?;
            let items = |list| whole.fields()?.filter(|(key, _)| key == list).last()?.1.items();
            let (list, items) = LISTS.into_iter().find_map(|list| Some((list, items(list)?)))?;
            let entry =
                |item: JsonText| Entry::of(item.as_str().as_bytes().to_vec().into(), &mut parser);
            let entries = items.map(entry).collect();
            let members = members_of(&text)?;
            return Some(Self { entries, is_torn: false, document: Some((members, list)) });
        }
        let (mut entries, mut rest) = (Vec::new(), file);
        while let Some(length) = encoding.line_end(rest, 0) {
            let line = encoding.text(&rest[..length]);
            if !line.is_empty() {
                entries.push(Entry::of(line, &mut parser));
            }
            rest = &rest[length..];
        }
        let last = encoding.text(rest);
        let is_torn = !last.is_empty() && parser.object(&last, |_| ()).is_err();
        if !last.is_empty() && !is_torn {
            entries.push(Entry::of(last, &mut parser));
        }
        Some(Self { entries, is_torn, document: None })
    }
}

impl<'a> Entry<'a> {
    fn of(text: Cow<'a, [u8]>, parser: &mut Parser) -> Self {
        let read = |entry: Json| {
            let id = entry.text("uuid").or(entry.text("id")).or(entry.get("info").text("id"));
            let label = Label {
                kind: entry.kind().to_owned(),
                id: id.unwrap_or_default().to_owned(),
                millis: time_of(entry).map(|at| at.millis()),
            };
            (label, is_header(entry))
        };
        let (label, is_header) = parser.object(&text, read).unwrap_or_default();
        Self { text, label, is_header }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_messages_are_kept_as_they_are_however_dense() {
        let message = |year: u32, content: &str| {
            format!(r#"{{"timestamp":"{year}-01-01T00:00:00Z","content":{content}}}"#)
        };
        let new_in = |file: String, role| {
            let until = "2025-06-01T00:00:00Z".parse().unwrap();
            String::from_utf8(new_part(file.as_bytes(), role, &[], until).unwrap()).unwrap()
        };
        let (old, torn) = (message(2025, r#""gone""#), message(2026, r#""half \ud83d""#));
        for nodes in [1, json::NODES_MAX, json::LINE_NODES] {
            let new = message(2026, &format!("[{}0]", "0,".repeat(nodes)));
            let document = format!(r#"{{"sessionId":"s","messages":[{old},{torn},{new}]}}"#);
            let kept = format!(
                "{{\n  \"sessionId\": \"s\",\n  \"messages\": [\n    {torn},\n    {new}\n  ]\n}}\n"
            );
            assert!(new_in(document, SourceRole::Snapshot) == kept);

            let set = |list: &str| format!("{{\"$set\":{{\"messages\":[{list}]}}}}\n");
            let file = set(&format!("{}{old},{new}", "0,".repeat(nodes)));
            let (start, until) =
                ([Bookmark::after_lines(0)], "2025-06-01T00:00:00Z".parse().unwrap());
            let kept = new_part(file.as_bytes(), SourceRole::Transcript, &start, until);
            assert!(kept == Some(set(&new).into_bytes()));
        }
    }
}
