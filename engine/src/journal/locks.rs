//! Named locks between processes, and the test for whether a session has a running writer.

use std::time::Duration;

use turnseal_core::{Event, LogId, Seq, SessionId};
use turnseal_log::{Lock, Wait};

use super::logs::{Journal, POLL};
use super::pulse::{Monitor, Pulse};
use crate::Result;

/// The lock that imports, erasures and repairs take turns on.
pub(crate) const IMPORT_LOCK: &str = "import";
/// Held while a watcher follows agents' files.
pub(crate) const WATCH_LOCK: &str = "watch";
/// The lock of whoever stores hooks' payloads.
pub(crate) const INBOX_LOCK: &str = "inbox";

/// Long enough for a watcher to finish importing a line.
const BRIEFLY: Duration = Duration::from_millis(500);

/// A reader briefly takes a [`Presence`]'s lock to test it, so a writer tries several times.
const PRESENCE_TRIES: u32 = 8;

/// Marks a session as running until dropped. See [`Recorder::attend`](crate::Recorder::attend).
pub struct Presence {
    _lock: Lock,
}

impl Presence {
    /// Whether `events` leave a turn open, or `None` if none of them opens or ends a turn.
    pub fn is_needed_after(events: &[Event]) -> Option<bool> {
        events.iter().rev().find_map(|event| match event {
            Event::TurnEnded { .. } | Event::SessionClosed { .. } => Some(false),
            Event::TurnStarted { .. }
            | Event::TextDelta { .. }
            | Event::ReasoningDelta { .. }
            | Event::Item { .. } => Some(true),
            _ => None,
        })
    }
}

fn presence(session: &SessionId) -> String {
    format!("presence/{session}")
}

/// Who holds a lock, in words that complete "waiting for".
fn holder(name: &str) -> String {
    match name.split_once('/').unwrap_or((name, "")) {
        (IMPORT_LOCK, _) => "another import, erasure or repair".to_owned(),
        (INBOX_LOCK, _) => "another process that is storing hooks' payloads".to_owned(),
        ("views", _) => "another refresh of the SQL views".to_owned(),
        (job, "") => format!("another {job}"),
        (job, session) => format!("another {job} of session {session}"),
    }
}

impl Journal {
    /// Waits for a job's lock, and calls `waiting` each time that it finds the lock taken. It waits
    /// for a running holder however long that takes, and for a stopped one as long as the store's
    /// patience lasts.
    pub(crate) async fn wait_for_lock(&self, name: &str, waiting: impl Fn()) -> Result<Lock> {
        let mut wait = None::<(Wait, Monitor)>;
        loop {
            if let Some(lock) = self.store.try_lock(name).await? {
                return Ok(self.with_pulse(name, lock, wait.is_some()));
            }
            waiting();
            let (wait, monitor) = wait.get_or_insert_with(|| {
                (self.store.patience().wait_for(holder(name)), Monitor::of(name))
            });
            // If only one process can have the store, the holder runs whenever this does.
            if !self.store.promises().multi_process || monitor.has_beaten(&*self.store).await? {
                wait.progress();
            }
            let pause = wait.pause()?;
            tokio::time::sleep(pause).await;
        }
    }

    /// Takes a job's lock, unless it stays taken for more than a moment.
    pub(crate) async fn lock_if_idle(&self, name: &str) -> Result<Option<Lock>> {
        let lock = tokio::time::timeout(BRIEFLY, self.queue_for_lock(name)).await.ok();
        Ok(lock.transpose()?.map(|lock| self.with_pulse(name, lock, false)))
    }

    fn with_pulse(&self, name: &str, lock: Lock, is_wanted: bool) -> Lock {
        match self.store.promises().multi_process {
            true => Lock::new(lock.fence(), (Pulse::start(&self.store, name, is_wanted), lock)),
            false => lock,
        }
    }

    /// Waits without limit for a lock that its holder may keep while idle, such as a session's.
    pub(crate) async fn queue_for_lock(&self, name: &str) -> Result<Lock> {
        let mut pause = Duration::from_millis(1);
        loop {
            if let Some(lock) = self.store.try_lock(name).await? {
                return Ok(lock);
            }
            tokio::time::sleep(pause).await;
            pause = POLL.min(pause * 2);
        }
    }

    /// Waits until the session has no other running writer, and marks it as having one.
    pub(crate) async fn wait_to_attend(&self, session: &SessionId) -> Result<Presence> {
        Ok(Presence { _lock: self.queue_for_lock(&presence(session)).await? })
    }

    /// Marks the session as having a running writer, unless it has one already.
    pub(crate) async fn attend(&self, session: &SessionId) -> Result<Option<Presence>> {
        for _ in 0..PRESENCE_TRIES {
            if let Some(lock) = self.store.try_lock(&presence(session)).await? {
                return Ok(Some(Presence { _lock: lock }));
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Ok(None)
    }

    /// Shows the session as running, and keeps nobody from its lock. It is `None` if another does.
    pub(crate) async fn show_running(&self, session: &SessionId) -> Result<Option<Presence>> {
        Ok(self
            .store
            .try_lock(&format!("appender/{session}"))
            .await?
            .map(|lock| Presence { _lock: lock }))
    }

    /// Like [`Journal::has_no_writer`], and nobody [shows](Journal::show_running) it as running.
    pub(crate) async fn is_abandoned(&self, log: &LogId, size: Seq) -> Result<bool> {
        Ok(!self.store.is_locked(&format!("appender/{}", log.name)).await?
            && self.has_no_writer(log, size).await?)
    }

    /// Whether a log of `size` records has no running writer in this store. It is false if the log
    /// has grown since, as the writer may have ended its turn just before it left.
    pub(crate) async fn has_no_writer(&self, log: &LogId, size: Seq) -> Result<bool> {
        let own = log.name.parse().ok().filter(|_| log.origin == self.store.origin());
        let Some(session) = own else { return Ok(true) };
        Ok(!self.store.is_locked(&presence(&session)).await? && self.store.size(log).await? == size)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use turnseal_log::{Error as StoreError, IfAbsent, Store};

    use super::*;
    use crate::Error;

    async fn only_a_running_holder_is_waited_for(open: impl Fn() -> Arc<dyn Store>) {
        let (holder, waiter) = (Journal::new(open()), Journal::new(open()));
        let (patience, told) = (waiter.store.patience(), Arc::new(Mutex::new(Vec::new())));
        let listener = told.clone();
        patience.on_wait(move |what| listener.lock().unwrap().push(what.to_owned()));

        // A lock without a pulse is what a stopped process holds.
        let stopped = holder.store.try_lock("resume/a").await.unwrap().unwrap();
        patience.set_limit(Duration::from_millis(300));
        let refused = waiter.wait_for_lock("resume/a", || ()).await.err();
        let Some(Error::Store(StoreError::Busy { what })) = refused else { panic!("{refused:?}") };
        assert_eq!(what, "another resume of session a");
        drop(stopped);

        told.lock().unwrap().clear();
        patience.set_limit(Duration::from_secs(2));
        let running = holder.wait_for_lock(IMPORT_LOCK, || ()).await.unwrap();
        let work = async {
            tokio::time::sleep(Duration::from_secs(3)).await;
            drop(running);
        };
        tokio::join!(work, waiter.wait_for_lock(IMPORT_LOCK, || ())).1.unwrap();
        assert_eq!(*told.lock().unwrap(), ["another import, erasure or repair"]);
    }

    #[tokio::test]
    async fn a_job_waits_for_a_running_holder_and_not_for_a_stopped_one() {
        let folder = tempfile::tempdir().unwrap();
        let open = || turnseal_log::local(folder.path(), IfAbsent::Create).unwrap();
        only_a_running_holder_is_waited_for(open).await;
    }

    #[cfg(all(feature = "postgres", feature = "testkit"))]
    #[tokio::test]
    async fn so_it_does_in_a_database() {
        let Some(database) = turnseal_log::ScratchDatabase::new().unwrap() else { return };
        let open = || turnseal_log::postgres(&database.url(), IfAbsent::Create).unwrap();
        only_a_running_holder_is_waited_for(open).await;
    }
}
