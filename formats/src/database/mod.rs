//! The interface to an agent's database: a SQLite file, or a folder of files, whose rows the agent
//! updates in place.
//!
//! A database cannot be copied into a log as a transcript can. Instead each session gets a *row
//! track*, with a line for every version of a row that an import has seen, and for every removal.
//! An agent's module supplies a [`Schema`] and an [`OpenDatabase`], and decides what those lines are.

#[cfg(feature = "sqlite")]
pub(crate) mod lines;
#[cfg(feature = "sqlite")]
pub(crate) mod sqlite;
pub(crate) mod stamp;

use std::any::Any;
use std::collections::HashSet;
use std::io;
use std::path::Path;

use turnseal_core::{FormatCode, SessionId, SourceRole, Timestamp};

pub use self::stamp::{Stamp, file_stamp, wal_of};
use crate::identity::Identity;

/// One kind of database that an agent keeps.
pub struct Schema {
    pub(crate) agent: &'static str,
    /// The decoder of its row tracks.
    pub code: FormatCode,
    /// The [`Identity::key`] of its row tracks.
    pub(crate) key: &'static str,
    pub(crate) shape: Shape,
    /// Gives `None` for a database of another schema, and fails with
    /// [`io::ErrorKind::Unsupported`] for one that an unsupported agent wrote.
    pub(crate) open: fn(&Path) -> Opening,
    /// Makes the index of an empty row track.
    pub new_index: fn() -> Box<dyn RowIndex>,
    /// Makes the line which says that the session with this native id was deleted.
    pub deletion: fn(&str) -> Vec<u8>,
}

type Opening = io::Result<Option<Box<dyn OpenDatabase>>>;

/// How a database lies on disk.
pub(crate) enum Shape {
    Sqlite {
        /// The agent's name in messages.
        owner: &'static str,
        /// Whether a file is named as the agent names its databases.
        has_usual_name: fn(&Path) -> bool,
    },
    Folder {
        is_root: fn(&Path) -> bool,
        /// Given a session's own file, finds the root above it and the session's native id.
        root_of: fn(&Path) -> Option<(&Path, &str)>,
    },
}

/// The index of a row track that is compared by its lines alone.
struct NoIndex;

impl RowIndex for NoIndex {
    fn add(&mut self, _: &[u8]) {}
}

/// The type of the line which says that a session was deleted.
pub(crate) const DELETED: &str = "session.deleted";

/// The `open` of a [`Schema::of_lines`], for a type that is `lines::Lines`.
macro_rules! opener {
    ($($database:ident)::+) => {{
        #[cfg(feature = "sqlite")]
        let open = crate::database::lines::open::<$($database)::+>;
        #[cfg(not(feature = "sqlite"))]
        let open = |_: &std::path::Path| Ok(None);
        open
    }};
}
pub(crate) use opener;

impl Schema {
    /// A SQLite database in which a session can be listed as lines, each of which is stored once.
    pub(crate) const fn of_lines(
        agent: &'static str,
        code: FormatCode,
        shape: Shape,
        open: fn(&Path) -> Opening,
    ) -> Self {
        let deletion = |id: &str| {
            format!("{}\n", serde_json::json!({"type": DELETED, "session": id})).into_bytes()
        };
        Self {
            agent,
            code,
            key: "database",
            shape,
            open,
            new_index: || Box::new(NoIndex),
            deletion,
        }
    }

    /// The identity of a session's row track, from its own native id and its parent's.
    pub fn identity(&self, native_id: &str, parent: Option<&str>) -> Identity {
        let own = Identity::new(self.agent, native_id, self.code, SourceRole::Transcript, self.key);
        Identity { parent: parent.map(|parent| self.session_id(parent)), ..own }
    }

    /// The session that the agent knows as `native_id`.
    pub fn session_id(&self, native_id: &str) -> SessionId {
        SessionId::derive(&[self.agent, native_id])
    }
}

/// A database, opened for one import. The methods block, and name sessions by their native ids.
pub trait OpenDatabase: Send + Sync {
    /// Every session, the latest first, with a stamp that changes at least once in each turn.
    fn sessions(&self) -> io::Result<Vec<(String, Stamp)>>;

    /// A stamp of all of a session's rows, and their number. It does not read their content.
    fn stamp(&self, session: &str) -> io::Result<(Stamp, usize)>;

    /// Reads the row that describes a session.
    fn header(&self, session: &str) -> io::Result<Header>;

    /// Finds the lines that a session's row track lacks.
    fn changes(&self, session: &str, header: &Header, stored: &Stored) -> io::Result<Changes>;

    /// Whether no writer has interfered with what was read so far.
    fn is_consistent(&self) -> bool {
        true
    }

    /// The tables that hold rows and that the agent's module does not know.
    fn unread_tables(&self) -> Vec<String> {
        Vec::new()
    }
}

/// The row that describes a session.
pub struct Header {
    /// The native id of the session that started this one as a subagent.
    pub parent: Option<String>,
    /// When the agent last updated the session.
    pub updated_at: Timestamp,
    pub(crate) line: Vec<u8>,
}

/// What an agent's module remembers of a row track, in order to compare it with the database.
pub trait RowIndex: Any + Send + Sync {
    /// Takes the track's next line.
    fn add(&mut self, line: &[u8]);
}

/// What a session's row track holds already.
pub struct Stored<'a> {
    /// The result of [`Schema::new_index`], after it has been given every line.
    pub index: &'a dyn RowIndex,
    /// Whether the track has this line, as it is or masked.
    pub holds: &'a dyn Fn(&[u8]) -> bool,
    /// All [`Changes::checked`] so far.
    pub checked: &'a HashSet<u64>,
    /// Whether the track began with this database, and not with a copy at another path.
    pub is_home: bool,
    /// If the session was forgotten, the time up to which its messages must be left out.
    pub forgotten_until: Option<Timestamp>,
}

/// How a session in the database differs from its row track.
#[derive(Default)]
pub struct Changes {
    /// The lines to append, in the order of the conversation.
    pub lines: Vec<Vec<u8>>,
    /// Digests of the row versions that need not be read again once those lines are stored.
    pub checked: Vec<u64>,
    /// The [`OpenDatabase::stamp`] of the rows that were compared.
    pub stamp: Stamp,
    /// The place and the cause for each row that cannot be read.
    pub faults: Vec<String>,
    /// Whether the model is still working on the session.
    pub is_open: bool,
}
