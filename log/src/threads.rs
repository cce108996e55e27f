//! Helpers for shared state and for blocking work.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{Error, Result};

/// Locks a mutex and ignores poisoning: a panic leaves no state in this crate half changed.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|cause| Err(Error::io("use", "the store", cause.into())))
}
