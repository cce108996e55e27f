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

use turnseal_core::Timestamp;

use self::changes::{Comparison, Latest, line_of, stamp_of};
pub(super) use self::layout::is_private;
use self::rows::Rows;
pub use self::rows::{Change, Row};
use super::{AGENT, DATABASE, KILO_REFUSAL, TREE, is_kilos};
use crate::database::{Changes, Header, OpenDatabase, Schema, Shape, Stamp, Stored};
use crate::json::{Json, Parser};

pub(super) const IN_SQLITE: Schema = Schema {
    agent: AGENT,
    code: DATABASE,
    key: "database",
    shape: Shape::Sqlite { owner: "OpenCode", has_usual_name: layout::has_database_name },
    #[cfg(feature = "sqlite")]
    open: |path| Ok(sqlite::Database::open(path)?.map(|rows| Box::new(Opened(rows)) as _)),
    #[cfg(not(feature = "sqlite"))]
    open: |_| Ok(None),
    new_index: || Box::new(Latest::default()),
    deletion: |session| Row::Session.removal(session),
};

pub(super) const IN_TREE: Schema = Schema {
    code: TREE,
    key: "storage",
    shape: Shape::Folder { is_root: layout::is_tree, root_of: layout::tree_around },
    open: |root| Ok(Some(Box::new(Opened(tree::Tree::open(root)?)))),
    ..IN_SQLITE
};

struct Opened<R>(R);

impl<R: Rows> OpenDatabase for Opened<R> {
    fn sessions(&self) -> io::Result<Vec<(String, Stamp)>> {
        self.0.sessions()
    }

    fn stamp(&self, session: &str) -> io::Result<(Stamp, usize)> {
        self.0.list(session).map(|rows| (stamp_of(&rows), rows.len()))
    }

    fn header(&self, session: &str) -> io::Result<Header> {
        let fault = |cause: String| {
            io::Error::other(format!("{}: {cause}", self.0.place(session, &Row::Session)))
        };
        let line =
            line_of(session, &Row::Session, self.0.read(session, &Row::Session)).map_err(fault)?;
        let read = |event: Json| {
            let info = event.get("properties").get("info");
            let updated_at =
                info.get("time").get("updated").time().unwrap_or(Timestamp::from_millis(0));
            info.text("id")
                .map(|_| (info.text("parentID").map(str::to_owned), updated_at, is_kilos(info)))
        };
        match Parser::default().object(&line, read).ok().flatten() {
            Some((parent, updated_at, false)) => Ok(Header { parent, updated_at, line }),
            Some(_) => Err(io::Error::other(format!("session {session}: {KILO_REFUSAL}"))),
            None => Err(fault("it names no session".to_owned())),
        }
    }

    fn changes(&self, session: &str, header: &Header, stored: &Stored) -> io::Result<Changes> {
        let latest =
            (stored.index as &dyn Any).downcast_ref().ok_or(io::ErrorKind::InvalidInput)?;
        Comparison { rows: &self.0, session, stored, latest }.changes(&header.line)
    }

    fn is_consistent(&self) -> bool {
        self.0.is_consistent()
    }

    fn unread_tables(&self) -> Vec<String> {
        self.0.unread_tables()
    }
}
