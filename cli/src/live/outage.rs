//! How a command that keeps running gets through a fault that can pass, such as a full disk.

use std::io::ErrorKind;
use std::time::Duration;

use turnseal::Error;
use turnseal::store::Error as StoreError;

use crate::output::{note, warning};

/// The pause before the next attempt.
pub(crate) const RETRY: Duration = Duration::from_secs(1);

/// Reports a run of failures once, and then its end.
#[derive(Default)]
pub(crate) struct Outage {
    is_on: bool,
}

impl Outage {
    /// Takes an attempt's result. A fault that can pass gives `None`, and any other stays an error.
    pub(crate) fn ride<T>(&mut self, attempt: turnseal::Result<T>) -> turnseal::Result<Option<T>> {
        match (&attempt, self.is_on) {
            (Err(error), _) if !can_pass(error) => return attempt.map(Some),
            (Err(error), false) => warning!("turnseal cannot record, and keeps trying: {error}"),
            (Ok(_), true) => note!("turnseal is recording again"),
            _ => {}
        }
        self.is_on = attempt.is_err();
        Ok(attempt.ok())
    }

    pub(crate) fn is_on(&self) -> bool {
        self.is_on
    }
}

fn can_pass(error: &Error) -> bool {
    match error {
        Error::Store(StoreError::Busy { .. } | StoreError::Fenced(_)) => true,
        Error::Store(StoreError::Io { cause, .. }) => {
            !matches!(cause.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
        }
        Error::File { cause, .. } => {
            matches!(cause.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
        }
        _ => false,
    }
}
