//! The rule for waiting: say so after a second, and give up on a holder that makes no progress.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::threads::locked;
use crate::{Error, Result};

const ANNOUNCE_AFTER: Duration = Duration::from_secs(1);
const PAUSE_MIN: Duration = Duration::from_micros(100);
const PAUSE_MAX: Duration = Duration::from_millis(25);

type Listener = Arc<dyn Fn(&str) + Send + Sync>;

/// How long a store waits for another writer, and whom it tells. Clones share their settings.
#[derive(Clone, Default)]
pub struct Patience(Arc<Mutex<Settings>>);

#[derive(Default)]
struct Settings {
    limit: Option<Duration>,
    listener: Option<Listener>,
}

impl Patience {
    /// The limit until another is set.
    pub const LIMIT: Duration = Duration::from_secs(30);

    /// How long a wait may last without progress before it fails with [`Error::Busy`].
    pub fn limit(&self) -> Duration {
        locked(&self.0).limit.unwrap_or(Self::LIMIT)
    }

    /// Changes the limit for later waits.
    pub fn set_limit(&self, limit: Duration) {
        locked(&self.0).limit = Some(limit);
    }

    /// Has `listener` called once for each wait that lasts a second, with what is waited for.
    pub fn on_wait(&self, listener: impl Fn(&str) + Send + Sync + 'static) {
        locked(&self.0).listener = Some(Arc::new(listener));
    }

    /// Begins a wait. `what` completes "waiting for", as in "another writer of session demo".
    pub fn wait_for(&self, what: impl Into<String>) -> Wait {
        let (now, listener) = (Instant::now(), locked(&self.0).listener.clone());
        Wait { what: what.into(), limit: self.limit(), listener, began: now, progressed: now }
    }

    /// A separate one that gives up after `limit` at the latest.
    pub(crate) fn at_most(&self, limit: Duration) -> Self {
        let (limit, listener) = (self.limit().min(limit), locked(&self.0).listener.clone());
        Self(Arc::new(Mutex::new(Settings { limit: Some(limit), listener })))
    }

    /// Repeats `attempt` until it gives a value. Any change in `state` counts as progress.
    pub(crate) fn until<T, S: PartialEq>(
        &self,
        what: impl fmt::Display,
        state: impl Fn() -> S,
        mut attempt: impl FnMut() -> Result<Option<T>>,
    ) -> Result<T> {
        if let Some(done) = attempt()? {
            return Ok(done);
        }
        let (mut wait, mut last) = (self.wait_for(what.to_string()), state());
        loop {
            std::thread::sleep(wait.pause()?);
            if let Some(done) = attempt()? {
                return Ok(done);
            }
            if std::mem::replace(&mut last, state()) != last {
                wait.progress();
            }
        }
    }
}

/// One wait. Try, and after each failure sleep for as long as [`Wait::pause`] says.
pub struct Wait {
    what: String,
    limit: Duration,
    /// `None` once it has been told.
    listener: Option<Listener>,
    began: Instant,
    progressed: Instant,
}

impl Wait {
    /// Notes that the holder has got further, so that the limit counts from now.
    pub fn progress(&mut self) {
        self.progressed = Instant::now();
    }

    /// How long to sleep before the next try. It announces the wait when that is due, and fails
    /// with [`Error::Busy`] at the limit.
    pub fn pause(&mut self) -> Result<Duration> {
        if self.progressed.elapsed() >= self.limit {
            return Err(Error::Busy { what: self.what.clone() });
        }
        let waited = self.began.elapsed();
        if let Some(listener) = self.listener.take_if(|_| waited >= ANNOUNCE_AFTER) {
            listener(&self.what);
        }
        Ok((waited / 8).clamp(PAUSE_MIN, PAUSE_MAX))
    }
}
