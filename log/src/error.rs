//! The errors of a store, and descriptions of damage.

use std::ops::Range;
use std::{fmt, io};

use turnseal_core::{LogId, Seq};

/// The result of a store operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a store operation failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The log is not at the size that the append expected. Nothing was written.
    #[error("log {name} is at record {actual}, not {expected}")]
    Conflict {
        /// The log.
        name: String,
        /// The sequence number that the append named.
        expected: Seq,
        /// The one that it would have got.
        actual: Seq,
    },
    /// The log ends in a tombstone. Nothing was written.
    #[error("session {0} is closed")]
    Closed(String),
    /// The append named a lock that has been released. Nothing was written.
    #[error("the lock {0} is no longer held")]
    Fenced(String),
    /// Another writer held what was needed, and made no progress within the store's
    /// [`Patience`](crate::Patience). Trying again is safe.
    #[error("gave up waiting for {what}")]
    Busy {
        /// What was waited for.
        what: String,
    },
    /// A record, an append or a log's name is over its limit. Nothing was written.
    #[error("{what} number {size}, over the limit of {limit}")]
    TooLarge {
        /// What was counted.
        what: &'static str,
        /// The count.
        size: usize,
        /// The limit.
        limit: usize,
    },
    /// Stored bytes are not what was written.
    #[error("{0}")]
    Damaged(Box<Damage>),
    /// Another copy of a log does not agree with the store's as far as both go. Nothing was written.
    #[error("{}: the store holds another history of it", .0.name)]
    Forked(LogId),
    /// A later version of turnseal wrote this. It was left untouched.
    #[error("{place} was written by a newer turnseal (format {version}); upgrade to read it")]
    Newer {
        /// The file.
        place: String,
        /// The version that it names.
        version: u8,
    },
    /// There is no store here, and none was to be created.
    #[error("there is no store at {0}")]
    Absent(String),
    /// The folder holds something else that a new store would clash with.
    #[error("{place} cannot become a store: {cause}")]
    Occupied {
        /// The folder.
        place: String,
        /// What is in the way.
        cause: String,
    },
    /// The store is no longer where it was opened. It works again once it is back.
    #[error("the store at {place} was {cause} while it was open")]
    Moved {
        /// The folder or database.
        place: String,
        /// What became of it.
        cause: &'static str,
    },
    /// A key, a checkpoint or a bundle is malformed, or cannot be used here.
    #[error("{0}")]
    Invalid(String),
    /// The operating system or sled refused.
    #[error("cannot {action} {place}: {cause}")]
    Io {
        /// What was tried.
        action: &'static str,
        /// On what.
        place: String,
        /// The refusal.
        cause: io::Error,
    },
}

impl Error {
    pub(crate) fn io(action: &'static str, place: impl fmt::Display, cause: io::Error) -> Self {
        let cause = match cause.downcast::<Self>() {
            Ok(own) => return own,
            Err(cause) => cause,
        };
        match cause.kind() {
            io::ErrorKind::InvalidData => {
                Damage::new(Nature::Accident, format!("{place}: {cause}")).into()
            }
            _ => Self::Io { action, place: place.to_string(), cause },
        }
    }
}

/// A place where the stored bytes differ from what was written.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Damage {
    /// The log, if it can be told.
    pub log: Option<LogId>,
    /// The records affected, if they can be told.
    pub records: Option<Range<Seq>>,
    /// The file and byte offset, if the fault lies in one place.
    pub place: Option<(String, u64)>,
    /// What is wrong.
    pub cause: String,
    /// What the evidence points to.
    pub nature: Nature,
}

/// The likely cause of some [`Damage`]. A forger can imitate an accident.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Nature {
    /// A CRC fails, as after a fault of the disk or a careless edit.
    Accident,
    /// Whole frames or files are gone, which an accident or a person can cause.
    Missing,
    /// The CRCs hold and a hash or signature does not, so a program made these bytes.
    Rewrite,
    /// Records were redacted or forgotten, and the log says so.
    Erasure,
}

impl Damage {
    pub(crate) fn new(nature: Nature, cause: impl Into<String>) -> Self {
        Self { log: None, records: None, place: None, cause: cause.into(), nature }
    }

    pub(crate) fn at(file: String, fault: Fault) -> Self {
        Self { place: Some((file, fault.offset)), ..Self::new(fault.nature, fault.cause) }
    }

    pub(crate) fn of(log: &LogId, records: Range<Seq>, nature: Nature, cause: &str) -> Self {
        Self { log: Some(log.clone()), records: Some(records), ..Self::new(nature, cause) }
    }

    /// The loss of these records.
    pub fn missing(log: &LogId, records: Range<Seq>) -> Self {
        Self::of(log, records, Nature::Missing, "they were acknowledged, and are missing")
    }
}

impl From<Damage> for Error {
    fn from(damage: Damage) -> Self {
        Self::Damaged(Box::new(damage))
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(log) = &self.log {
            write!(f, "{}: ", log.name)?;
        }
        if let Some(Range { start, end }) = self.records {
            write!(f, "records {start} to {}: ", end.saturating_sub(1))?;
        }
        f.write_str(&self.cause)?;
        match &self.place {
            Some((file, offset)) => write!(f, " ({file}, byte {offset})"),
            None => Ok(()),
        }
    }
}

/// A place in a file where no valid frame begins.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fault {
    pub(crate) offset: u64,
    pub(crate) cause: &'static str,
    pub(crate) nature: Nature,
}

impl Fault {
    pub(crate) fn missing(offset: u64, cause: &'static str) -> Self {
        Self { offset, cause, nature: Nature::Missing }
    }

    /// A valid frame in the wrong place.
    pub(crate) fn misplaced(offset: u64) -> Self {
        Self { offset, cause: "a frame does not follow the one before it", nature: Nature::Rewrite }
    }

    pub(crate) fn undecodable(offset: u64) -> Self {
        Self { offset, cause: "a chunk does not decode", nature: Nature::Rewrite }
    }

    pub(crate) fn accident(offset: u64, cause: &'static str) -> Self {
        Self { offset, cause, nature: Nature::Accident }
    }
}
