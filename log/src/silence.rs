//! The rule for waiting, applied to a server: it is given up on when it is silent, not when it is slow.

use std::pin::pin;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::Patience;
use crate::threads::locked;

const TICK: Duration = Duration::from_millis(100);
const ANNOUNCE_AFTER: Duration = Duration::from_secs(1);
/// A limit of zero means not to wait for other writers. An answer still takes time.
const LIMIT_MIN: Duration = Duration::from_secs(3);

/// The waits for one server. They announce an outage once, however many it holds up.
pub struct Silence {
    patience: Patience,
    what: String,
    is_announced: AtomicBool,
    /// When a wait last gave up, unless the server has answered since.
    gave_up: Mutex<Option<Instant>>,
}

impl Silence {
    /// `what` names the server, and completes "waiting for".
    pub fn new(patience: Patience, what: String) -> Self {
        Self { patience, what, is_announced: AtomicBool::new(false), gave_up: Mutex::default() }
    }

    /// The patience that it was made with.
    pub fn patience(&self) -> &Patience {
        &self.patience
    }

    /// How long the server may be silent. That is short just after a wait has given up, so that a
    /// command's remaining steps do not each wait for the whole limit.
    pub fn limit(&self) -> Duration {
        let limit = self.patience.limit().max(LIMIT_MIN);
        if locked(&self.gave_up).is_some_and(|at| at.elapsed() < limit) { LIMIT_MIN } else { limit }
    }

    /// Awaits `answer`. Returns `None` once the count of `signs` of life has stood still for `limit`.
    pub async fn outwait<T, E>(
        &self,
        limit: Duration,
        signs: impl Fn() -> u64,
        answer: impl Future<Output = Result<T, E>>,
    ) -> Option<Result<T, E>> {
        let (mut answer, mut seen, mut wait) = (pin!(answer), signs(), None);
        // Counted in ticks, so that the time for which this process was itself stopped is left out.
        let mut silent = Duration::ZERO;
        while silent < limit {
            if let Ok(answer) = tokio::time::timeout(TICK, &mut answer).await {
                if answer.is_ok() {
                    self.is_announced.store(false, Ordering::Relaxed);
                    *locked(&self.gave_up) = None;
                }
                return Some(answer);
            }
            let before = std::mem::replace(&mut seen, signs());
            silent = if seen == before { silent + TICK } else { Duration::ZERO };
            let wait = wait.get_or_insert_with(|| self.patience.wait_for(&self.what));
            if silent > ANNOUNCE_AFTER && !self.is_announced.swap(true, Ordering::Relaxed) {
                wait.progress();
                // This announces it. The limit is kept here.
                let _ = wait.pause();
            }
        }
        *locked(&self.gave_up) = Some(Instant::now());
        None
    }
}
