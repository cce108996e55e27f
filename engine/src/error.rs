//! What can go wrong.

use std::io;
use std::path::{Path, PathBuf};

use turnseal_core::SessionId;
use turnseal_core::json::DEPTH_MAX;
use turnseal_projections::InvalidCursor;

/// The result of a recorder's operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a recorder's operation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The store refused or failed.
    #[error(transparent)]
    Store(#[from] turnseal_log::Error),
    /// No id or native id is or begins with this.
    #[error("no session matches `{0}`")]
    NoSuchSession(String),
    /// Several sessions match.
    #[error("`{query}` matches {} sessions", matches.len())]
    Ambiguous {
        /// What was asked for.
        query: String,
        /// The sessions that it matches.
        matches: Vec<SessionId>,
    },
    /// The session has no such file, or no such version of it.
    #[error("session {session} has no {wanted}")]
    NoSuchSource {
        /// The session.
        session: SessionId,
        /// What was asked for.
        wanted: String,
    },
    /// A page was asked for with a bad cursor.
    #[error(transparent)]
    Cursor(#[from] InvalidCursor),
    /// Only import can say where records came from.
    #[error("a source_opened event cannot be appended")]
    ReservedEvent,
    /// The event could be stored, but never read.
    #[error("an event is nested {DEPTH_MAX} levels deep, or more")]
    TooDeep,
    /// A file outside the store could not be read or written.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// The refusal.
        cause: io::Error,
    },
    /// A worker thread could not be started, or died.
    #[error("a worker thread failed")]
    Worker,
}

impl Error {
    pub(crate) fn file(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause }
    }
}
