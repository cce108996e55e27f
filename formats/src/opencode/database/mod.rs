//! OpenCode's two databases: `opencode.db`, and the `storage/` tree of versions before 1.2.

mod changes;
mod layout;
mod rows;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(feature = "sqlite")]
mod tables;
mod tree;

use std::any::Any;
use std::io;
use std::path::Path;

use turnseal_core::Timestamp;

use self::changes::{Comparison, Latest, line_of, stamp_of};
pub(super) use self::layout::is_private;
use self::rows::Rows;
pub use self::rows::{Change, Row};
use super::{AGENT, DATABASE, TREE, kilo};
use crate::database::{Changes, Header, OpenDatabase, Schema, Shape, Stamp, Stored};
use crate::json::{Json, Parser};

pub(super) const IN_SQLITE: Schema = Schema {
    agent: AGENT,
    code: DATABASE,
    key: "database",
    shape: Shape::Sqlite { owner: "OpenCode", has_usual_name: layout::has_database_name },
    open: |path| open_sqlite(path, false),
    new_index: || Box::new(Latest::default()),
    deletion: |session| Row::Session.removal(session),
};

pub(super) const IN_TREE: Schema = Schema {
    code: TREE,
    key: "storage",
    shape: Shape::Folder {
        is_root: |root| layout::is_tree(root) && !layout::is_kilos(root),
        root_of: |file| layout::tree_around(file).filter(|(root, _)| !layout::is_kilos(root)),
    },
    open: |root| {
        Ok(Some(Box::new(Opened {
            rows: tree::Tree::open(root)?,
            is_kilos: layout::is_kilos(root),
        })))
    },
    ..IN_SQLITE
};

pub(super) const KILOS_IN_SQLITE: Schema = Schema {
    agent: kilo::AGENT,
    code: kilo::DATABASE,
    shape: Shape::Sqlite { owner: "Kilo Code", has_usual_name: layout::has_kilos_name },
    open: |path| open_sqlite(path, true),
    ..IN_SQLITE
};

pub(super) const KILOS_IN_TREE: Schema = Schema {
    agent: kilo::AGENT,
    code: kilo::TREE,
    shape: Shape::Folder {
        is_root: |root| layout::is_kilos(root) && layout::is_tree(root),
        root_of: layout::tree_around,
    },
    ..IN_TREE
};

#[cfg(feature = "sqlite")]
fn open_sqlite(path: &Path, is_kilos: bool) -> io::Result<Option<Box<dyn OpenDatabase>>> {
    match sqlite::Database::open(path)? {
        Some(rows) if rows.is_kilos(path)? == is_kilos => {
            Ok(Some(Box::new(Opened { rows, is_kilos })))
        }
        _ => Ok(None),
    }
}

#[cfg(not(feature = "sqlite"))]
fn open_sqlite(_: &Path, _: bool) -> io::Result<Option<Box<dyn OpenDatabase>>> {
    Ok(None)
}

struct Opened<R> {
    rows: R,
    is_kilos: bool,
}

impl<R: Rows> OpenDatabase for Opened<R> {
    fn sessions(&self) -> io::Result<Vec<(String, Stamp)>> {
        self.rows.sessions()
    }

    fn stamp(&self, session: &str) -> io::Result<(Stamp, usize)> {
        self.rows.list(session).map(|rows| (stamp_of(&rows), rows.len()))
    }

    fn header(&self, session: &str) -> io::Result<Header> {
        let fault = |cause: String| {
            io::Error::other(format!("{}: {cause}", self.rows.place(session, &Row::Session)))
        };
        let line = line_of(session, &Row::Session, self.rows.read(session, &Row::Session))
            .map_err(fault)?;
        let read = |event: Json| {
            let info = event.get("properties").get("info");
            let updated_at =
                info.get("time").get("updated").time().unwrap_or(Timestamp::from_millis(0));
            info.text("id").map(|_| {
                (
                    info.text("parentID").map(str::to_owned),
                    updated_at,
                    kilo::is_own(info) && !self.is_kilos,
                )
            })
        };
        match Parser::default().object(&line, read).ok().flatten() {
            Some((parent, updated_at, false)) => Ok(Header { parent, updated_at, line }),
            Some(_) => Err(io::Error::other(format!(
                "session {session} is Kilo Code's; import it from a folder named `kilo`"
            ))),
            None => Err(fault("it names no session".to_owned())),
        }
    }

    fn changes(&self, session: &str, header: &Header, stored: &Stored) -> io::Result<Changes> {
        let latest =
            (stored.index as &dyn Any).downcast_ref().ok_or(io::ErrorKind::InvalidInput)?;
        Comparison { rows: &self.rows, session, stored, latest }.changes(&header.line)
    }

    fn is_consistent(&self) -> bool {
        self.rows.is_consistent()
    }

    fn unread_tables(&self) -> Vec<String> {
        self.rows.unread_tables()
    }
}
