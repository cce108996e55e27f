//! SQLite databases in which a session can be listed as JSON lines. Its row track gets each line that
//! it does not hold yet, so a row that changes is stored again.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;

use serde_json::Value;
use turnseal_core::{RECORD_BYTES_MAX, Timestamp};

use super::sqlite::Sqlite;
use super::{Changes, Header, OpenDatabase, Opening, Stamp, Stored};
use crate::header::{bare_header, time_of};
use crate::json::{Json, Parser};

/// A row's JSON, or the place and the cause of a fault.
pub(crate) type Line = Result<Vec<u8>, String>;

/// One agent's database. The methods are those of [`OpenDatabase`].
pub(crate) trait Lines: Sized + Send + Sync + 'static {
    /// The only tables whose values may be read.
    const TABLES: &[&str];

    /// `None` if the `CREATE` statements of its `tables` show that it is not the agent's.
    fn recognise(tables: &BTreeMap<String, String>) -> Option<Self>;

    fn sessions(&self, sqlite: &Sqlite) -> io::Result<Vec<(String, Stamp)>>;

    fn stamp(&self, sqlite: &Sqlite, session: &str) -> io::Result<(Stamp, usize)>;

    fn header(&self, sqlite: &Sqlite, session: &str) -> io::Result<Header>;

    /// The rows that follow the header, in the order of the conversation.
    fn lines(&self, sqlite: &Sqlite, session: &str) -> io::Result<Vec<Line>>;
}

struct Opened<L>(L, Sqlite);

pub(crate) fn open<L: Lines>(path: &Path) -> Opening {
    let sqlite = Sqlite::open(path, L::TABLES)?;
    Ok(L::recognise(&sqlite.tables()?).map(|lines| Box::new(Opened(lines, sqlite)) as _))
}

impl<L: Lines> OpenDatabase for Opened<L> {
    fn sessions(&self) -> io::Result<Vec<(String, Stamp)>> {
        self.0.sessions(&self.1)
    }

    fn stamp(&self, session: &str) -> io::Result<(Stamp, usize)> {
        self.0.stamp(&self.1, session)
    }

    fn header(&self, session: &str) -> io::Result<Header> {
        self.0.header(&self.1, session)
    }

    fn changes(&self, session: &str, header: &Header, stored: &Stored) -> io::Result<Changes> {
        let (mut changes, mut parser) =
            (Changes { stamp: self.stamp(session)?.0, ..Changes::default() }, Parser::default());
        let mut has_rows = false;
        for line in self.0.lines(&self.1, session)? {
            match line.and_then(as_line) {
                Ok(line)
                    if stored
                        .forgotten_until
                        .is_some_and(|until| !is_new(&mut parser, &line, until)) => {}
                Ok(line) => {
                    has_rows = true;
                    changes.lines.extend(Some(line).filter(|line| !(stored.holds)(line)));
                }
                Err(cause) => changes.faults.push(format!("session {session}: {cause}")),
            }
        }
        let own = match stored.forgotten_until {
            Some(_) => turnseal_core::json::value(&header.line)
                .map(|own| bare_header(own).to_string().into_bytes())
                .ok(),
            None => Some(header.line.clone()),
        };
        let own =
            own.and_then(|own| as_line(own).ok()).filter(|own| has_rows && !(stored.holds)(own));
        changes.lines.splice(..0, own);
        Ok(changes)
    }

    fn is_consistent(&self) -> bool {
        self.1.is_consistent()
    }
}

/// Whether a line came after `until`, and sums up nothing from before.
fn is_new(parser: &mut Parser, line: &[u8], until: Timestamp) -> bool {
    let is_new = |line: Json| {
        time_of(line) > Some(until)
            && !matches!(line.kind(), "session" | "compaction" | "branch_summary")
    };
    parser.object(line, is_new).unwrap_or(false)
}

/// JSON has line breaks only between its tokens.
fn as_line(mut json: Vec<u8>) -> Line {
    json.retain(|byte| !matches!(byte, b'\n' | b'\r'));
    json.push(b'\n');
    if json.len() > RECORD_BYTES_MAX { Err(too_long()) } else { Ok(json) }
}

fn too_long() -> String {
    format!("a row is longer than the limit of {} MiB", RECORD_BYTES_MAX >> 20)
}

/// A line of the `fields` and one more, whose JSON is carried over as text.
pub(crate) fn line_with(fields: &Value, key: &str, json: &[u8]) -> Line {
    serde_json::from_slice::<serde::de::IgnoredAny>(json)
        .map_err(|cause| format!("a row is not JSON: {cause}"))?;
    let fields = fields.to_string();
    Ok([
        fields.strip_suffix('}').unwrap_or(&fields).as_bytes(),
        format!(r#","{key}":"#).as_bytes(),
        json,
        b"}",
    ]
    .concat())
}

pub(crate) fn decompressed(zstd: &[u8]) -> Line {
    let mut plain = Vec::new();
    let read = zstd::Decoder::new(zstd)
        .and_then(|packed| packed.take(RECORD_BYTES_MAX as u64 + 1).read_to_end(&mut plain));
    match read.map_err(|cause| format!("a row cannot be decompressed: {cause}"))? {
        ..=RECORD_BYTES_MAX => Ok(plain),
        _ => Err(too_long()),
    }
}

/// The only row of a session's own.
pub(crate) fn only<T>(rows: Vec<T>, session: &str) -> io::Result<T> {
    rows.into_iter().next().ok_or_else(|| io::Error::other(format!("session {session} has no row")))
}

/// A row's columns by their names, without those that are null or not `wanted`.
pub(crate) fn columns(row: &rusqlite::Row, wanted: &[&str]) -> serde_json::Map<String, Value> {
    use rusqlite::types::ValueRef;
    let value = |name: &str| match row.get_ref(name).ok()? {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.into()),
        ValueRef::Real(number) => Some(number.into()),
        ValueRef::Text(text) | ValueRef::Blob(text) => Some(String::from_utf8_lossy(text).into()),
    };
    wanted.iter().filter_map(|name| Some(((*name).to_owned(), value(name)?))).collect()
}
