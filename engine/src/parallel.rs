//! Running jobs that both compute and await the store, each worker on a thread of its own.
//!
//! Work that only computes goes to rayon. These jobs cannot: a rayon thread that waits runs another
//! job, and tokio refuses to block twice on one thread. On tokio's own blocking threads, enough of
//! them would starve the reads that they wait for.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use tokio::runtime::Handle;
use tokio::sync::mpsc;

use crate::{Error, Result};

/// Bounds memory, as each worker holds a few chunks.
const WORKERS_MAX: usize = 12;

/// The results of jobs, as they finish. Dropping it lets the workers stop after their current job.
pub(crate) struct Results<T> {
    receiver: mpsc::Receiver<T>,
    left: usize,
}

/// Starts the jobs in order. There are more workers than cores, as some wait for a sync.
pub(crate) fn parallel<J, T>(
    jobs: Vec<J>,
    work: impl AsyncFn(J) -> T + Send + Sync + 'static,
) -> Results<T>
where
    J: Send + 'static,
    T: Send + 'static,
{
    let (left, workers) = (jobs.len(), (cores() * 2).min(WORKERS_MAX));
    let (sender, receiver) = mpsc::channel(workers);
    let shared = Arc::new((Mutex::new(jobs.into_iter()), work));
    for _ in 0..workers.min(left) {
        let (shared, sender, runtime) = (shared.clone(), sender.clone(), Handle::current());
        // A thread that cannot start leaves its share to the others.
        let _ = std::thread::Builder::new().spawn(move || {
            let (jobs, work) = &*shared;
            let next = || locked(jobs).next();
            while let Some(job) = next() {
                if sender.blocking_send(runtime.block_on(work(job))).is_err() {
                    break;
                }
            }
            // What `work` holds, such as a lock, is gone before the last result is seen to be the last.
            drop(shared);
        });
    }
    Results { receiver, left }
}

/// How many threads can work at once, within the bound on workers.
pub(crate) fn cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(|| {
        std::thread::available_parallelism().map_or(1, usize::from).min(WORKERS_MAX)
    })
}

impl<T> Results<T> {
    pub(crate) async fn next(&mut self) -> Result<Option<T>> {
        let result = self.receiver.recv().await;
        match (&result, self.left) {
            (None, 1..) => return Err(Error::Worker),
            (_, left) => self.left = left.saturating_sub(1),
        }
        Ok(result)
    }
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
