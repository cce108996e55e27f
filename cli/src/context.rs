//! What every command is given, and the exit status that it returns.

use anyhow::Result;

use crate::output::{ClosedPipe, Output};
use crate::store::Location;

pub(crate) struct Context {
    pub(crate) store: Location,
    pub(crate) json: bool,
    /// Whether `--no-mask` was given. `store` is already set to mask or not.
    pub(crate) no_mask: bool,
    pub(crate) out: Output,
    /// The count of the files that are not imported, if it has begun.
    pub(crate) unimported: Option<std::thread::JoinHandle<u64>>,
}

/// The exit status.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Status {
    Success = 0,
    Finding = 1,
    Failure = 2,
}

/// The status of a check whose result was `printed`. A closed pipe does not change it.
pub(crate) fn verdict(printed: Result<()>, has_passed: bool) -> Result<Status> {
    match printed {
        Err(error) if !error.is::<ClosedPipe>() => Err(error),
        _ => Ok(if has_passed { Status::Success } else { Status::Finding }),
    }
}
