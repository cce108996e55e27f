//! Checks whether the store can be written, without waiting for anything that requests use.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, oneshot};
use turnseal::Recorder;

const TIME_MAX: Duration = Duration::from_secs(3);

/// The last check's start and verdict. One check runs at a time, and answers all who asked before it.
#[derive(Default)]
pub(crate) struct Health(Arc<Mutex<Option<(Instant, bool)>>>);

impl Health {
    /// The cause of a failure is logged.
    pub(crate) async fn is_good(&self, recorder: &Recorder) -> bool {
        let verdict = tokio::time::timeout(TIME_MAX, self.verdict(recorder.clone())).await;
        verdict.ok().flatten().unwrap_or_else(|| {
            tracing::error!("the store does not answer");
            false
        })
    }

    async fn verdict(&self, recorder: Recorder) -> Option<bool> {
        let asked = Instant::now();
        let mut last = self.0.clone().lock_owned().await;
        if let Some((_, is_good)) = last.filter(|(began, _)| *began > asked) {
            return Some(is_good);
        }
        let (sender, verdict) = oneshot::channel();
        // A runtime of its own, as requests that wait for a lock can take all of the server's threads.
        let check = move || {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_time().build().ok()?;
            let began = Instant::now();
            let checked = runtime.block_on(recorder.team().check_writable());
            if let Err(error) = &checked {
                tracing::error!(%error, "the store cannot be written");
            }
            *last = Some((began, checked.is_ok()));
            sender.send(checked.is_ok()).ok()
        };
        std::thread::Builder::new().spawn(check).ok()?;
        verdict.await.ok()
    }
}
