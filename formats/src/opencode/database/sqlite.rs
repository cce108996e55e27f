//! Reads the rows of `opencode.db`, in the tables of versions 1 and 2.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rusqlite::types::ValueRef;
use serde_json::{Map, Value};

use super::layout;
use super::rows::{Row, Rows};
use super::tables::{READ, Tables};
use crate::database::sqlite::{Sqlite, bytes, text};
use crate::database::stamp::{Stamp, digest, stamp_at};
use crate::opencode::kilo;

const JSON_COLUMNS: [&str; 6] =
    ["fork_boundary", "metadata", "model", "permission", "revert", "summary_diffs"];
/// Columns with these prefixes are members of one object in the server's events.
const GROUPS: [&str; 4] = ["share", "summary", "time", "tokens"];

pub(super) struct Database {
    sqlite: Sqlite,
    tables: Tables,
}

impl Database {
    /// `None` if the database is not OpenCode's.
    pub(super) fn open(path: &Path) -> io::Result<Option<Self>> {
        let sqlite = Sqlite::open(path, &READ)?;
        let tables = Tables::new(sqlite.tables()?);
        Ok((!tables.sessions.is_empty()).then_some(Self { sqlite, tables }))
    }

    /// Whether the database is Kilo Code's, whose early versions have no table of their own.
    pub(super) fn is_kilos(&self, path: &Path) -> io::Result<bool> {
        let path = path.canonicalize()?;
        let sql = "SELECT 1 FROM session WHERE CAST(version AS INTEGER) >= ? LIMIT 1";
        let has_version = || {
            self.sqlite
                .query(sql, [kilo::SINCE], |_| Ok(()))
                .is_ok_and(|rows: Vec<()>| !rows.is_empty())
        };
        Ok(self.tables.has_kilos
            || layout::has_kilos_name(&path)
            || layout::is_kilos(&path)
            || has_version())
    }

    /// The table with a session's latest row. After an upgrade, either version can have written it.
    fn table_of(&self, session: &str) -> io::Result<&'static str> {
        let mut found = Vec::<(i64, &str)>::new();
        for table in &self.tables.sessions {
            let sql = format!("SELECT time_updated FROM {table} WHERE id = ?");
            found.append(
                &mut self
                    .sqlite
                    .query(&sql, [session], |row| Ok((row.get(0).unwrap_or(0), *table)))?,
            );
        }
        let latest = found.into_iter().max().map(|(_, table)| table);
        Ok(latest.or(self.tables.sessions.first().copied()).unwrap_or("session"))
    }

    fn parted_rows(&self, session: &str) -> io::Result<Vec<(Row, Stamp)>> {
        let sql = "SELECT time_updated, octet_length(data), id FROM message WHERE session_id = ?";
        let mut rows: Vec<_> = self
            .sqlite
            .query(sql, [session], |row| Ok((Row::Message(text(row, 2)), row_stamp(row))))?;
        let sql = "SELECT time_updated, octet_length(data), message_id, id FROM part WHERE session_id = ?";
        let part =
            |row: &rusqlite::Row| Ok((Row::Part(text(row, 2), text(row, 3)), row_stamp(row)));
        rows.append(&mut self.sqlite.query(sql, [session], part)?);
        Ok(rows)
    }

    /// Version 2's messages, without the copies that an upgrade has made of those in `parted`.
    fn whole_rows(&self, session: &str, parted: &[(Row, Stamp)]) -> io::Result<Vec<(Row, Stamp)>> {
        // Late releases of version 1 can mirror their own messages there, under other ids.
        let sql = "SELECT 1 FROM session_v2 WHERE id = ?";
        let is_own = parted.is_empty()
            || self.tables.sessions.contains(&"session_v2")
                && !self.sqlite.query::<_, Vec<()>>(sql, [session], |_| Ok(()))?.is_empty();
        if !is_own {
            return Ok(Vec::new());
        }
        let sql = match self.tables.has_contents {
            true => {
                "SELECT max(m.time_updated, coalesce(max(p.time_updated), 0)),
                        octet_length(m.data) + coalesce(sum(octet_length(p.data)), 0), m.id
                 FROM session_message m LEFT JOIN session_part p ON p.message_id = m.id
                 WHERE m.session_id = ? GROUP BY m.seq, m.id"
            }
            false => {
                "SELECT time_updated, octet_length(data), id FROM session_message WHERE session_id = ?"
            }
        };
        let rows: Vec<_> =
            self.sqlite.query(sql, [session], |row| Ok((text(row, 2), row_stamp(row))))?;
        let copied: HashSet<&Row> = parted.iter().map(|(row, _)| row).collect();
        let new = rows.into_iter().filter(|(id, _)| !copied.contains(&Row::Message(id.clone())));
        Ok(new.map(|(id, stamp)| (Row::Whole(id), stamp)).collect())
    }

    /// A message's content lies in `session_part` if it has rows there.
    fn whole_json(&self, id: &str) -> io::Result<Vec<Vec<u8>>> {
        let data = match self.tables.has_contents {
            true => {
                "CASE WHEN EXISTS (SELECT 1 FROM session_part WHERE message_id = ?1)
                 THEN json_set(data, '$.content', json((
                     SELECT json_group_array(json(data) ORDER BY ordinal)
                     FROM session_part WHERE message_id = ?1)))
                 ELSE data END"
            }
            false => "data",
        };
        let sql = format!("SELECT {data}, type, seq FROM session_message WHERE id = ?1");
        self.sqlite.query(&sql, [id], |row| {
            Ok(with_columns(bytes(row, 0), text(row, 1), row.get(2).unwrap_or(0)))
        })
    }
}

/// The stamp of a row whose first two columns are the time of its last update and its length.
fn row_stamp(row: &rusqlite::Row) -> Stamp {
    let updated = Duration::from_millis(row.get::<_, i64>(0).ok()?.try_into().ok()?);
    stamp_at(SystemTime::UNIX_EPOCH.checked_add(updated)?, row.get::<_, i64>(1).ok()?)
}

/// `data` with its row's type and number, and otherwise byte for byte.
fn with_columns(data: Vec<u8>, kind: String, seq: i64) -> Vec<u8> {
    let Some(members) = data.trim_ascii_start().strip_prefix(b"{") else { return data };
    let comma = if members.trim_ascii_start().starts_with(b"}") { "" } else { "," };
    [format!(r#"{{"type":{},"seq":{seq}{comma}"#, Value::from(kind)).as_bytes(), members].concat()
}

/// A session's row as the server would send it, whatever columns its version has.
fn session_json(row: &rusqlite::Row) -> rusqlite::Result<Vec<u8>> {
    let mut info = Map::new();
    for (at, column) in row.as_ref().column_names().enumerate() {
        let value = match row.get_ref(at)? {
            ValueRef::Null => continue,
            ValueRef::Integer(number) => number.into(),
            ValueRef::Real(number) => number.into(),
            _ if JSON_COLUMNS.contains(&column) => {
                turnseal_core::json::value(&bytes(row, at)).unwrap_or_else(|_| text(row, at).into())
            }
            _ => text(row, at).into(),
        };
        match column.split_once('_') {
            Some((group, member)) if GROUPS.contains(&group) => {
                if let Value::Object(group) = info.entry(group).or_insert(Map::new().into()) {
                    group.insert(member.to_owned(), value);
                }
            }
            Some((other, "id")) => drop(info.insert(format!("{other}ID"), value)),
            _ => drop(info.insert(column.to_owned(), value)),
        }
    }
    Ok(Value::Object(info).to_string().into_bytes())
}

impl Rows for Database {
    fn sessions(&self) -> io::Result<Vec<(String, Stamp)>> {
        let select = |table: &&str| {
            let events = match self.tables.has_events {
                true => "(SELECT seq FROM event_sequence WHERE aggregate_id = own.id)",
                false => "NULL",
            };
            format!("SELECT id, title, time_updated, {events} AS events FROM {table} AS own")
        };
        let all = Vec::from_iter(self.tables.sessions.iter().map(select)).join(" UNION ALL ");
        let sql = format!(
            "SELECT id, group_concat(title), max(time_updated), max(events) FROM ({all})
             GROUP BY id ORDER BY 3 DESC"
        );
        self.sqlite.query(&sql, [], |row| {
            let counts = [2, 3].map(|column| row.get::<_, i64>(column).ok());
            Ok((text(row, 0), Some(digest((bytes(row, 1), counts)))))
        })
    }

    fn list(&self, session: &str) -> io::Result<Vec<(Row, Stamp)>> {
        let own = (Row::Session, Some(digest(self.read(session, &Row::Session)?)));
        let Tables { has_parted, has_whole, .. } = self.tables;
        let parted = if has_parted { self.parted_rows(session)? } else { Vec::new() };
        let whole = if has_whole { self.whole_rows(session, &parted)? } else { Vec::new() };
        Ok([own].into_iter().chain(parted).chain(whole).collect())
    }

    fn read(&self, session: &str, row: &Row) -> io::Result<Vec<u8>> {
        let data = |row: &rusqlite::Row| Ok(bytes(row, 0));
        let mut found: Vec<_> = match row {
            Row::Session => {
                let sql = format!("SELECT * FROM {} WHERE id = ?", self.table_of(session)?);
                self.sqlite.query(&sql, [session], session_json)
            }
            Row::Whole(id) => self.whole_json(id),
            Row::Message(id) => {
                self.sqlite.query("SELECT data FROM message WHERE id = ?", [id], data)
            }
            Row::Part(_, id) => self.sqlite.query("SELECT data FROM part WHERE id = ?", [id], data),
        }?;
        Ok(found.pop().unwrap_or_default())
    }

    fn place(&self, session: &str, row: &Row) -> String {
        match row {
            Row::Session => format!(
                "row {session} of the table `{}`",
                self.table_of(session).unwrap_or("session")
            ),
            Row::Whole(id) => format!("row {id} of the table `session_message`"),
            Row::Message(id) => format!("row {id} of the table `message`"),
            Row::Part(_, id) => format!("row {id} of the table `part`"),
        }
    }

    fn removed(&self, session: &str) -> io::Result<Vec<Row>> {
        // A type ends in a full stop and its version. Ranges let the index find them.
        let sql = |kind| {
            format!(
                "SELECT data ->> '$.messageID', data ->> '$.partID' FROM event
                 WHERE aggregate_id = ?1 AND type >= '{kind}' AND type < '{kind}/' AND json_valid(data)"
            )
        };
        let sql = [sql("message.removed"), sql("message.part.removed")].join(" UNION ");
        let row = |row: &rusqlite::Row| match (text(row, 0), text(row, 1)) {
            (message, part) if part.is_empty() => Ok(Row::Message(message)),
            (message, part) => Ok(Row::Part(message, part)),
        };
        if self.tables.has_events {
            self.sqlite.query(&sql, [session], row)
        } else {
            Ok(Vec::new())
        }
    }

    /// The `event` table has every version of a row, and a running command has very many, so only
    /// the last is read.
    fn last_versions(&self, session: &str, rows: &HashSet<Row>) -> io::Result<Vec<(Row, Vec<u8>)>> {
        let sql = "SELECT coalesce(data ->> '$.part.messageID', data ->> '$.info.id'),
                          data ->> '$.part.id', max(seq)
                   FROM event
                   WHERE aggregate_id = ? AND type GLOB 'message.*updated*' AND json_valid(data)
                   GROUP BY 1, 2";
        let last: Vec<(String, String, i64)> = self
            .sqlite
            .query(sql, [session], |row| Ok((text(row, 0), text(row, 1), row.get(2)?)))?;
        let sql = "SELECT coalesce(data -> '$.part', data -> '$.info') FROM event
                   WHERE aggregate_id = ? AND seq = ?";
        let mut versions = Vec::new();
        for (message, part, seq) in last {
            let whole = Row::Message(message.clone());
            let row = if part.is_empty() { whole.clone() } else { Row::Part(message, part) };
            if rows.contains(&whole) || rows.contains(&row) {
                let read = |found: &rusqlite::Row| Ok((row.clone(), bytes(found, 0)));
                versions.append(&mut self.sqlite.query(sql, (session, seq), read)?);
            }
        }
        Ok(versions)
    }

    fn is_consistent(&self) -> bool {
        self.sqlite.is_consistent()
    }

    fn unread_tables(&self) -> Vec<String> {
        self.tables.unknown.iter().filter(|table| !self.sqlite.is_empty(table)).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unknown_tables_with_rows_are_unread_and_credentials_cannot_be_read() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("opencode.db");
        let schema = r#"CREATE TABLE session_v2 (id, directory);
            CREATE TABLE session_message (id, seq, data);
            CREATE TABLE credential AS SELECT 'key';
            CREATE TABLE novel_empty (a);
            CREATE TABLE "novel ""one""" AS SELECT 1;
            CREATE TABLE part AS SELECT 'of another layout';"#;
        rusqlite::Connection::open(&path).unwrap().execute_batch(schema).unwrap();
        let database = Database::open(&path).unwrap().unwrap();
        assert_eq!(database.unread_tables(), [r#"novel "one""#, "part"]);
        let read = database.sqlite.query::<_, ()>("SELECT * FROM credential", [], |_| Ok(()));
        assert!(read.unwrap_err().to_string().contains("prohibited"));
    }
}
