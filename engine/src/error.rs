//! The crate's error type.

use std::io;
use std::path::{Path, PathBuf};

use turnseal_core::SessionId;
use turnseal_core::json::{DEPTH_MAX, EVENT_NODES_MAX};
use turnseal_projections::InvalidCursor;

use crate::refusal::Refusal;

/// The result of a recorder's operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a recorder's operation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The store refused or failed.
    #[error(transparent)]
    Store(#[from] turnseal_log::Error),
    /// No session has this id or native id.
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
    /// The session has no such file, version, turn, blob or snapshot.
    #[error("session {session} has no {wanted}")]
    NoSuchSource {
        /// The session.
        session: SessionId,
        /// What was asked for.
        wanted: String,
    },
    /// A search pattern is empty, or is not a valid regular expression.
    #[error("the pattern is invalid: {0}")]
    InvalidPattern(String),
    /// A session already has this id.
    #[error("session {0} already exists")]
    Exists(SessionId),
    /// The session is closed, or was closed after this writer took its lock. Nothing was written.
    #[error("session {0} is closed")]
    Closed(SessionId),
    /// An append holds events after one that closes the session.
    #[error("no event can follow a session_closed")]
    AfterClose,
    /// The writer failed to store an earlier event, so it accepts no more.
    #[error("the writer has stopped: {0}")]
    Stopped(std::sync::Arc<Error>),
    /// This id names no pending request, or has named several.
    #[error(
        "no request `{0}` is pending: it is settled or expired, its turn is over, or its id was used twice and must be given as TURN:ID"
    )]
    NotPending(String),
    /// An outbox gave up on an event.
    #[error("event {seq} was not delivered: {cause}")]
    Undelivered {
        /// The event's sequence number.
        seq: turnseal_core::Seq,
        /// Why the last attempt failed.
        cause: String,
    },
    /// An external session could not be resumed. The text is the runner's error code.
    #[error("the session was not resumed: {0}")]
    NotResumed(String),
    /// An external session's transcript is not in the store.
    #[error("the transcript of session {0} is unavailable")]
    TranscriptUnavailable(SessionId),
    /// A transcript has unreadable lines, and there is no other history.
    #[error("the transcript of session {0} is incomplete")]
    TranscriptIncomplete(SessionId),
    /// A value is not JSON, or not of the type asked for.
    #[error("the value of `{key}` does not fit: {cause}")]
    BadValue {
        /// Its key.
        key: String,
        /// The JSON error.
        cause: serde_json::Error,
    },
    /// An environment's folders would collide or escape.
    #[error(transparent)]
    Layout(#[from] turnseal_core::environment::LayoutError),
    /// Git, a setup command or the sandbox itself failed.
    #[error("cannot {action}: {cause}")]
    Sandbox {
        /// What was tried.
        action: String,
        /// The exit status and the end of the output, or why the command did not start.
        cause: String,
    },
    /// Git could not describe a range of commits.
    #[error("cannot read the commits: {0}")]
    Git(String),
    /// A page was asked for with a bad cursor.
    #[error(transparent)]
    Cursor(#[from] InvalidCursor),
    /// The session came from another store, and only that one can add to it.
    #[error("session {0} came from another store, and cannot be changed here")]
    Foreign(SessionId),
    /// The session has a running writer.
    #[error("session {0} is running")]
    Running(SessionId),
    /// Signing needs [`Recorder::with_keys`](crate::Recorder::with_keys).
    #[error("no folder for keys was given")]
    NoKeys,
    /// The store has had a signing key, but the key is not in this folder.
    #[error("this store's private key is not in {}", .0.display())]
    KeyMissing(PathBuf),
    /// The store names this key as its own, and the key in the key folder is another.
    #[error("this store's key has been replaced with {0}")]
    OtherKey(String),
    /// The store has erasures that its key has neither signed nor accepted, so it signs nothing.
    #[error("the store's key has not signed {count} of its erasures; the first is of {first}")]
    Unsigned {
        /// How many such erasures there are.
        count: usize,
        /// A description of the first.
        first: String,
    },
    /// No erasure has this id.
    #[error("no erasure matches `{0}`")]
    NoSuchErasure(String),
    /// The store does not extend the last checkpoint that its key signed, so no new one is signed.
    #[error("this store does not extend the last checkpoint that its key signed: {0}")]
    Diverged(Box<turnseal_log::Damage>),
    /// The store in this folder has the same origin, and signed the last checkpoint. Only one of the
    /// two can go on signing.
    #[error("this store and {} are copies of each other, and that one signed last", .0.display())]
    Copied(PathBuf),
    /// A caller appended `source_opened` or `amended`, which only import and the store may write.
    #[error("source_opened and amended events cannot be appended")]
    ReservedEvent,
    /// An event is nested so deeply that it could not be read back.
    #[error("an event is nested {DEPTH_MAX} levels deep, or more")]
    TooDeep,
    /// An event has so many nodes that it could not be read back whole.
    #[error("an event may hold at most {EVENT_NODES_MAX} JSON keys and values")]
    TooDense,
    /// A file outside the store could not be read or written.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// The I/O error.
        cause: io::Error,
    },
    /// This store, as witness, refused another store's history and recorded the refusal.
    #[error(transparent)]
    Refused(Box<Refusal>),
    /// The store with this origin belongs to a token of another name.
    #[error(
        "store {0} belongs to a token of another name; an admin can change that with `turnseal origins --owner`"
    )]
    NotOwner(turnseal_core::Origin),
    /// No token has this id or name.
    #[error("no token has the id or name `{0}`")]
    NoSuchToken(String),
    /// A server could not be reached, or refused.
    #[error("{url}: {cause}")]
    Remote {
        /// The server's URL.
        url: String,
        /// The HTTP status, if it answered.
        status: Option<u16>,
        /// The server's message, or why the request failed.
        cause: String,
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
