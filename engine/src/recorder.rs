//! The handle on a store.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use turnseal_core::json::DEPTH_MAX;
use turnseal_core::{Event, LogId, Record, Seq, SessionId, Timestamp};
use turnseal_formats::FORMATS;
use turnseal_log::{Append, Changes, IfAbsent, Store};

use crate::host::Slots;
use crate::kv::Spaces;
use crate::model::name_sessions;
use crate::records::Records;
use crate::{Error, KeyFolder, Result, Rules};

/// The longest that an appended record stays out of the ledger.
const CONFIRM_AFTER: Duration = Duration::from_secs(60);

/// Records sessions into a store, and reads them back. Clones share the store.
#[derive(Clone)]
pub struct Recorder {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) shared: Arc<Shared>,
    pub(crate) keys: Option<KeyFolder>,
    /// The rules by which what is read is masked.
    pub(crate) masking: Option<Arc<Rules>>,
    pub(crate) takes_prefixes: bool,
}

/// What a recorder's clones hold in memory. All of it can be read again from the log.
#[derive(Default)]
pub(crate) struct Shared {
    pub(crate) slots: Slots,
    pub(crate) spaces: Spaces,
    /// Wakes whoever waits for an event.
    pub(crate) appended: tokio::sync::Notify,
    /// Set once the SQL views' schema is known to be in place.
    pub(crate) views: tokio::sync::OnceCell<()>,
    is_confirm_scheduled: AtomicBool,
}

impl Recorder {
    /// Opens the local store in `folder`, creating it if need be.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::new(turnseal_log::local(folder, IfAbsent::Create)?))
    }

    /// A recorder on any [store](crate::store).
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store, shared: Arc::default(), keys: None, masking: None, takes_prefixes: false }
    }

    /// This recorder with a place for its signing key, which checkpoints and bundles need. With it,
    /// redacted text is also kept out of later imports wherever it turns up.
    pub fn with_keys(self, keys: KeyFolder) -> Self {
        Self { keys: Some(keys), ..self }
    }

    /// This recorder for showing sessions to people. Its sessions, pages, lists, queries, exports,
    /// subscriptions and keys come with secrets masked: what `rules` find, and wherever a session
    /// repeats a secret of its parent, its subagents or its forks.
    ///
    /// The store is not changed. What runs, copies or restores a session still gets the exact text:
    /// writers, outboxes, [`Recorder::state`], [`Recorder::project`], forks, backups and restores.
    pub fn with_masking(self, rules: Rules) -> Self {
        Self { masking: Some(Arc::new(rules)), ..self }
    }

    /// A recorder on the same store that masks nothing.
    pub fn exact(&self) -> Self {
        Self { masking: None, ..self.clone() }
    }

    /// Whether a session can also be named by a unique prefix of its id or native id, as suits
    /// what a person types. By default it cannot, so that `user-1` never reaches `user-10`.
    pub fn with_prefixes(self, takes_prefixes: bool) -> Self {
        Self { takes_prefixes, ..self }
    }

    /// A recorder on a new store in memory, for tests.
    pub fn in_memory() -> Result<Self> {
        Ok(Self::new(turnseal_log::memory()?))
    }

    /// Appends all of the events to a session or none, creating the session if need be.
    ///
    /// It returns their sequence numbers once they are durable: in the local store, synced to disk.
    pub async fn append(&self, session: &SessionId, events: &[Event]) -> Result<Range<Seq>> {
        self.write(appending(session, events)?).await
    }

    /// Like [`Recorder::append`], but safe to retry: if the session has seen `key`, nothing is
    /// written, and the earlier sequence numbers are returned.
    pub async fn append_once(
        &self,
        session: &SessionId,
        key: &str,
        events: &[Event],
    ) -> Result<Range<Seq>> {
        self.append_if(session, events, None, Some(key)).await
    }

    /// Like [`Recorder::append_once`] if there is a `key`. With `expected`, it fails with a
    /// [conflict](crate::store::Error::Conflict) unless the first event gets that sequence number.
    pub async fn append_if(
        &self,
        session: &SessionId,
        events: &[Event],
        expected: Option<Seq>,
        key: Option<&str>,
    ) -> Result<Range<Seq>> {
        let mut append = appending(session, events)?;
        (append.expect, append.key) = (expected, key.map(str::to_owned));
        self.write(append).await
    }

    /// The sequence number that the session's next event would get now.
    pub async fn next_seq(&self, session: &SessionId) -> Result<Seq> {
        self.size(session.as_str()).await
    }

    /// News of every log that grows from now on, whichever process appends to it.
    pub async fn changes(&self) -> Result<Box<dyn Changes>> {
        Ok(self.store.changes().await?)
    }

    /// Where events for `id` belong: in the imported session with that native id, or else in `id`.
    ///
    /// [With prefixes](Recorder::with_prefixes) it also takes a session's short id, but no other
    /// prefix, as that may be a new id.
    pub async fn append_target(&self, id: SessionId) -> Result<SessionId> {
        let imported = FORMATS.iter().map(|format| format.session_id(id.as_str()));
        for candidate in [id.clone()].into_iter().chain(imported) {
            if self.size(candidate.as_str()).await? > 0 {
                return Ok(candidate);
            }
        }
        if self.takes_prefixes
            && id.as_str().len() == SessionId::SHORT_CHARS
            && id.as_str().bytes().all(|b| b.is_ascii_hexdigit())
        {
            let logs = self.store.list_logs().await?.logs;
            let mut known = logs.iter().filter_map(|(log, _)| log.name.parse::<SessionId>().ok());
            return Ok(known.find(|known| known.short() == id.as_str()).unwrap_or(id));
        }
        Ok(id)
    }

    /// Puts the head of every session appended to in the ledger, so that a file that is later cut
    /// short or removed does not pass for an interrupted write. That also happens within a minute
    /// of any append, and appends are durable without it.
    pub async fn close(self) -> Result<()> {
        Ok(self.store.confirm(Vec::new()).await?)
    }

    pub(crate) async fn write(&self, append: Append) -> Result<Range<Seq>> {
        let seqs = self.store.append(append).await.map_err(|error| match &error {
            turnseal_log::Error::Closed(name) => {
                name.parse().map_or_else(|_| error.into(), Error::Closed)
            }
            _ => error.into(),
        })?;
        self.shared.appended.notify_waiters();
        self.schedule_confirm();
        Ok(seqs)
    }

    fn schedule_confirm(&self) {
        if self.shared.is_confirm_scheduled.swap(true, Ordering::AcqRel) {
            return;
        }
        let (store, shared) = (Arc::downgrade(&self.store), Arc::downgrade(&self.shared));
        tokio::spawn(async move {
            tokio::time::sleep(CONFIRM_AFTER).await;
            if let Some((store, shared)) = store.upgrade().zip(shared.upgrade()) {
                shared.is_confirm_scheduled.store(false, Ordering::Release);
                // The heads stay owed after a failure, and `close` reports it.
                let _ = store.confirm(Vec::new()).await;
            }
        });
    }

    /// Puts the head of every sound log in the ledger, whoever wrote to it.
    pub(crate) async fn confirm_all(&self) -> Result<()> {
        Ok(self.store.confirm(self.store.list_logs().await?.unconfirmed).await?)
    }

    /// Appends only if the log has exactly `size` records. `None` means that another got in first.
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

    pub(crate) async fn require(&self, session: &SessionId) -> Result<()> {
        if self.size(session.as_str()).await? > 0 {
            Ok(())
        } else {
            Err(self.absence(session).await)
        }
    }

    /// Why this store has no log of its own for a session.
    pub(crate) async fn absence(&self, session: &SessionId) -> Error {
        match self.store.list_logs().await.map(|listed| name_sessions(self, listed.logs)) {
            Ok(named) if named.contains_key(session) => Error::Foreign(session.clone()),
            Ok(_) => Error::NoSuchSession(session.to_string()),
            Err(error) => error.into(),
        }
    }

    /// Removes the copies of payloads that have been destroyed, those in the views too.
    pub(crate) async fn scrub(&self, all_aside: bool) -> Result<turnseal_log::Scrubbed> {
        let scrubbed = self.store.scrub(all_aside).await?;
        if scrubbed.lingers {
            Box::pin(self.refresh_views()).await?;
        }
        Ok(scrubbed)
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

fn appending(session: &SessionId, events: &[Event]) -> Result<Append> {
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
    let could_be_deep =
        record.payload.iter().filter(|byte| b"[{".contains(byte)).count() >= DEPTH_MAX;
    if could_be_deep && serde_json::from_slice::<Event>(&record.payload).is_err() {
        return Err(Error::TooDeep);
    }
    Ok(record)
}
