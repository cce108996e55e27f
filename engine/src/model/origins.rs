//! Sessions whose logs came from other stores.

use std::collections::BTreeMap;

use turnseal_core::{LogId, Seq, SessionId};
use turnseal_log::companion;

use crate::records::Records;
use crate::{Recorder, Result};

/// The id under which each session's log is known here. Where several stores have recorded one
/// session, this store's log has the plain id, and the others have `@` and their origin after it.
pub(crate) fn name_sessions(
    recorder: &Recorder,
    mut logs: Vec<(LogId, Seq)>,
) -> BTreeMap<SessionId, (LogId, Seq)> {
    logs.sort_by_key(|(log, _)| log.origin != recorder.store.origin());
    let mut named = BTreeMap::new();
    for (log, size) in logs {
        let Ok(mut id) = log.name.parse::<SessionId>() else { continue };
        if named.contains_key(&id) {
            let origin = log.origin.to_string();
            let derived = || SessionId::derive(&[&origin, &log.name]);
            let short = format!("{id}@{}", &origin[..SessionId::SHORT_CHARS]).parse().ok();
            id = short.filter(|id| !named.contains_key(id)).unwrap_or_else(derived);
        }
        named.insert(id, (log, size));
    }
    named
}

impl Recorder {
    /// The store that made `log`, unless that is this one.
    pub(crate) fn foreign_origin(&self, log: &LogId) -> Option<String> {
        (log.origin != self.store.origin()).then(|| log.origin.to_string())
    }

    /// What this store has amended in a log that is not its own.
    pub(crate) fn companion_of(&self, log: &LogId) -> Option<Records> {
        (log.origin != self.store.origin()).then(|| self.records_of(&self.log(&companion(log))))
    }

    /// Whether a turn that is open at `size` records will stay so.
    pub(crate) async fn has_no_writer(&self, log: &LogId, size: Seq) -> Result<bool> {
        match log.name.parse() {
            Ok(session) if log.origin == self.store.origin() => {
                self.is_deserted(&session, size).await
            }
            _ => Ok(true),
        }
    }
}
