//! Running jobs that both compute and wait for the store, on tokio's threads for blocking work.
//!
//! Work that only computes goes to rayon. These jobs await, which would stall rayon's threads.

use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use tokio::runtime::Handle;
use tokio::task::JoinSet;

use crate::{Error, Result};

/// Bounds memory, as each running job holds a few chunks.
const JOBS_MAX: usize = 12;

/// How many threads can work at once, within the bound on jobs.
pub(crate) static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from).min(JOBS_MAX));

/// The results of jobs, as they finish. Once it is dropped, no further job starts.
pub(crate) struct Results<T> {
    waiting: Box<dyn Iterator<Item = Box<dyn FnOnce() -> T + Send>> + Send>,
    running: JoinSet<T>,
}

/// Runs the jobs in order, more at a time than there are cores, as some wait for a sync.
pub(crate) fn parallel<J: Send + 'static, T: Send + 'static>(
    jobs: Vec<J>,
    work: impl AsyncFn(J) -> T + Send + Sync + 'static,
) -> Results<T> {
    let works = std::iter::repeat_n(Arc::new(work), jobs.len());
    let waiting = jobs.into_iter().zip(works).map(|(job, work)| {
        Box::new(move || Handle::current().block_on(work(job))) as Box<dyn FnOnce() -> T + Send>
    });
    Results { waiting: Box::new(waiting), running: JoinSet::new() }
}

impl<T: Send + 'static> Results<T> {
    pub(crate) async fn next(&mut self) -> Result<Option<T>> {
        let free = (*CORES * 2).min(JOBS_MAX) - self.running.len();
        for job in self.waiting.by_ref().take(free) {
            self.running.spawn_blocking(job);
        }
        self.running.join_next().await.transpose().map_err(|_| Error::Worker)
    }
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
