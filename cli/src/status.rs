//! The exit status of a command.

use anyhow::Result;

use crate::output::ClosedPipe;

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
