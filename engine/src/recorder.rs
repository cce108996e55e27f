//! The handle on a store.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use turnseal_core::json::DEPTH_MAX;
use turnseal_core::{Event, LogId, Record, Seq, SessionId, Timestamp};
use turnseal_formats::FORMATS;
use turnseal_log::{Append, IfAbsent, Store};

use crate::records::Records;
use crate::{Error, Result};

/// Records sessions into a store, and reads them back. Clones share the store.
#[derive(Clone)]
pub struct Recorder {
    pub(crate) store: Arc<dyn Store>,
}

impl Recorder {
    /// Opens the local store in `folder`, creating it if need be.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::new(turnseal_log::local(folder, IfAbsent::Create)?))
    }

    /// A recorder on any [store](crate::store).
    pub fn new(store: Arc<dyn Store>) -> Self {
        Self { store }
    }

    /// Appends all of the events to a session or none, creating the session if need be.
    ///
    /// It returns their sequence numbers once they are durable: in the local store, synced to disk.
    pub async fn append(&self, session: &SessionId, events: &[Event]) -> Result<Range<Seq>> {
        let at = now();
        let records = events.iter().map(|event| storable(at, event)).collect::<Result<_>>()?;
        Ok(self.store.append(Append::new(session.as_str(), records)).await?)
    }

    /// The imported session whose native or short id is `id`, or else `id` itself.
    ///
    /// This is where events for `id` belong. It takes no other prefix, as that may be a new id.
    pub async fn append_target(&self, id: SessionId) -> Result<SessionId> {
        let imported = FORMATS.iter().map(|format| format.session_id(id.as_str()));
        for candidate in [id.clone()].into_iter().chain(imported) {
            if self.store.size(&self.log(&candidate)).await? > 0 {
                return Ok(candidate);
            }
        }
        if id.as_str().len() == SessionId::SHORT_CHARS
            && id.as_str().bytes().all(|b| b.is_ascii_hexdigit())
        {
            let logs = self.store.catalogue().await?.logs;
            let mut known = logs.iter().filter_map(|(log, _)| log.name.parse::<SessionId>().ok());
            return Ok(known.find(|known| known.short() == id.as_str()).unwrap_or(id));
        }
        Ok(id)
    }

    /// Records the head of every session appended to, so that a file that is later cut short or
    /// removed does not pass for an interrupted write. Appends are durable without it.
    pub async fn close(self) -> Result<()> {
        Ok(self.store.confirm(Vec::new()).await?)
    }

    pub(crate) fn log(&self, session: &SessionId) -> LogId {
        LogId { origin: self.store.origin(), name: session.to_string() }
    }

    pub(crate) fn records(&self, session: &SessionId) -> Records {
        Records::new(self.store.clone(), self.log(session))
    }
}

pub(crate) fn now() -> Timestamp {
    SystemTime::now().into()
}

fn storable(at: Timestamp, event: &Event) -> Result<Record> {
    if matches!(event, Event::SourceOpened(_)) {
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
