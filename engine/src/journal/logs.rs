//! Appending to a store's logs, and opening them for reading.

use std::any::Any;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, SystemTime};

use tokio::sync::Notify;
use turnseal_core::json::DEPTH_MAX;
use turnseal_core::{Event, LogId, Person, Record, RecordKind, Seq, SessionId, Timestamp};
use turnseal_log::{Append, Store};

use super::records::Records;
use crate::parallel::locked;
use crate::{Error, Result};

/// The longest that an appended record stays out of the ledger.
const CONFIRM_AFTER: Duration = Duration::from_secs(60);
/// How soon another process's append or unlock is noticed.
pub(super) const POLL: Duration = Duration::from_millis(15);

/// Looked up at its first use, which most processes never come to.
pub(crate) type LazyPerson = LazyLock<Person, Box<dyn FnOnce() -> Person + Send>>;

/// A store's logs, as one process uses them. Clones share their state.
#[derive(Clone)]
pub(crate) struct Journal {
    pub(crate) store: Arc<dyn Store>,
    /// Who the sources and turns that it writes are captured by.
    pub(crate) person: Option<Arc<LazyPerson>>,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    appended: Notify,
    is_confirm_scheduled: AtomicBool,
    by_log: Mutex<HashMap<&'static str, Arc<dyn Any + Send + Sync>>>,
}

impl Journal {
    pub(crate) fn new(store: Arc<dyn Store>) -> Self {
        Self { store, person: None, state: Arc::default() }
    }

    pub(crate) async fn append(&self, session: &SessionId, events: &[Event]) -> Result<Range<Seq>> {
        self.write(appending(session, events)?).await
    }

    /// The in-memory state of one of the store's internal logs, made on first use.
    pub(super) fn shared_state<T: Any + Send + Sync>(
        &self,
        log: &'static str,
        new: impl Fn() -> T,
    ) -> Arc<T> {
        let known =
            locked(&self.state.by_log).entry(log).or_insert_with(|| Arc::new(new())).clone();
        known.downcast().unwrap_or_else(|_| Arc::new(new()))
    }

    /// Wakes the tasks of this process that wait for an append.
    pub(crate) fn notify(&self) {
        self.state.appended.notify_waiters();
    }

    /// Completes once this process has appended, or another may have. Call it before looking at the
    /// log and await it afterwards, so that no append falls between the look and the wait.
    pub(crate) fn news(&self) -> impl Future<Output = ()> {
        let appended = self.state.appended.notified();
        async { tokio::time::timeout(POLL, appended).await.unwrap_or(()) }
    }

    /// The record that opens a track, with who captures it.
    pub(crate) fn captured(&self, mut opening: Record) -> Record {
        self.person.iter().for_each(|person| opening.set_captured_by(person));
        opening
    }

    pub(crate) async fn write(&self, mut append: Append) -> Result<Range<Seq>> {
        if let Some(person) = &self.person {
            let events =
                append.records.iter_mut().filter(|record| record.kind == RecordKind::EVENT);
            events
                .filter(|record| record.is_opening())
                .for_each(|start| start.set_captured_by(person));
        }
        let seqs = self.store.append(append).await.map_err(|error| match &error {
            turnseal_log::Error::Closed(name) => {
                name.parse().map_or_else(|_| error.into(), Error::Closed)
            }
            _ => error.into(),
        })?;
        self.notify();
        self.schedule_confirm();
        Ok(seqs)
    }

    fn schedule_confirm(&self) {
        if self.state.is_confirm_scheduled.swap(true, Ordering::AcqRel) {
            return;
        }
        let (store, state) = (Arc::downgrade(&self.store), Arc::downgrade(&self.state));
        tokio::spawn(async move {
            tokio::time::sleep(CONFIRM_AFTER).await;
            if let Some((store, state)) = store.upgrade().zip(state.upgrade()) {
                state.is_confirm_scheduled.store(false, Ordering::Release);
                // After a failure the heads stay unconfirmed, and `close` reports the error.
                let _ = store.confirm(Vec::new()).await;
            }
        });
    }

    /// Puts the head of every sound log in the ledger, whoever wrote to it.
    pub(crate) async fn confirm_all(&self) -> Result<()> {
        Ok(self.store.confirm(self.store.list_logs().await?.unconfirmed).await?)
    }

    /// Appends only if the log has exactly `size` records, and otherwise returns `None`.
    pub(crate) async fn write_at(
        &self,
        size: Seq,
        mut append: Append,
    ) -> Result<Option<Range<Seq>>> {
        append.expect = Some(size);
        match self.write(append).await {
            Err(Error::Store(turnseal_log::Error::Conflict { .. })) => Ok(None),
            written => written.map(Some),
        }
    }

    pub(crate) async fn size(&self, log: &str) -> Result<Seq> {
        Ok(self.store.size(&self.log(log)).await?)
    }

    pub(crate) fn log(&self, name: &str) -> LogId {
        LogId { origin: self.store.origin(), name: name.to_owned() }
    }

    pub(crate) fn records(&self, session: &SessionId) -> Records {
        self.records_of(&self.log(session.as_str()))
    }

    pub(crate) fn records_of(&self, log: &LogId) -> Records {
        Records::new(self.store.clone(), log.clone())
    }
}

pub(crate) fn now() -> Timestamp {
    SystemTime::now().into()
}

pub(crate) fn appending(session: &SessionId, events: &[Event]) -> Result<Append> {
    // Nothing may follow a tombstone, in its own append or a later one.
    if events.iter().rev().skip(1).any(|event| matches!(event, Event::SessionClosed { .. })) {
        return Err(Error::AfterClose);
    }
    let at = now();
    let records = events.iter().map(|event| storable(at, event)).collect::<Result<_>>()?;
    let mut append = Append::new(session.as_str(), records);
    append.past_tombstone = events.first() == Some(&Event::SessionReopened);
    Ok(append)
}

pub(crate) fn storable(at: Timestamp, event: &Event) -> Result<Record> {
    if event.is_reserved() {
        return Err(Error::ReservedEvent);
    }
    let record = Record::event(at, event);
    if record.is_too_dense() {
        return Err(Error::TooDense);
    }
    unless_too_deep(record)
}

pub(super) fn unless_too_deep(record: Record) -> Result<Record> {
    let could_be_deep =
        record.payload.iter().filter(|byte| b"[{".contains(byte)).count() >= DEPTH_MAX;
    if could_be_deep && serde_json::from_slice::<Event>(&record.payload).is_err() {
        return Err(Error::TooDeep);
    }
    Ok(record)
}
