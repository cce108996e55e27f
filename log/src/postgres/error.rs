//! Turns the driver's errors, and the server's silence, into the store's errors.

use std::io::{self, ErrorKind};
use std::time::Duration;

use tokio_postgres::error::SqlState;

use crate::Error;

/// A database error. [`Error::at`] fills in the place.
pub(super) fn failure(kind: ErrorKind, cause: impl Into<String>) -> Error {
    Error::Io { action: "use", place: String::new(), cause: io::Error::new(kind, cause.into()) }
}

/// It is not [`Error::Busy`], as the server may still carry out what it was sent.
pub(super) fn silent(limit: Duration) -> Error {
    failure(ErrorKind::TimedOut, format!("the server did not answer for {} s", limit.as_secs()))
}

fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

impl Error {
    pub(super) fn at(mut self, database: &str) -> Self {
        if let Self::Io { place, .. } = &mut self
            && place.is_empty()
        {
            database.clone_into(place);
        }
        self
    }
}

#[doc(hidden)]
impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        match error.code() {
            Some(&SqlState::LOCK_NOT_AVAILABLE | &SqlState::T_R_DEADLOCK_DETECTED) => {
                Self::Busy { what: "a lock in the database".to_owned() }
            }
            Some(&SqlState::DISK_FULL) => failure(ErrorKind::StorageFull, describe(&error)),
            _ => failure(ErrorKind::Other, describe(&error)),
        }
    }
}
