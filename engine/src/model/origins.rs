//! Sessions whose logs came from other stores.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use turnseal_core::{LogId, Seq, SessionId};
use turnseal_log::{AmendmentLog, amendment_log};

use super::Overview;
use crate::recorder::now;
use crate::{Recorder, Result};

/// How long another store's open turn shows as running after its last event.
const PRESENT_FOR: Duration = Duration::from_secs(600);

/// The id under which each session's log is known here. Where several stores have recorded one
/// session, only this store's log has the plain id, so that no store can take over another's. The
/// others have `@` and their origin after it.
pub(crate) fn name_sessions(
    recorder: &Recorder,
    mut logs: Vec<(LogId, Seq)>,
) -> BTreeMap<SessionId, (LogId, Seq)> {
    logs.sort_by_key(|(log, _)| log.origin != recorder.store.origin());
    let (mut named, mut names) = (BTreeMap::new(), HashSet::new());
    let shared = logs.iter().filter(|(log, _)| !names.insert(&log.name));
    let shared: HashSet<String> = shared.map(|(log, _)| log.name.clone()).collect();
    for (log, size) in logs {
        let Ok(mut id) = log.name.parse::<SessionId>() else { continue };
        if log.origin != recorder.store.origin()
            && (shared.contains(&log.name) || named.contains_key(&id))
        {
            let origin = log.origin.to_string();
            let derived = || SessionId::derive(&[&origin, &log.name]);
            let short = format!("{id}@{}", &origin[..SessionId::SHORT_CHARS]).parse().ok();
            id = short.filter(|id| !named.contains_key(id)).unwrap_or_else(derived);
        }
        named.insert(id, (log, size));
    }
    named
}

/// Points each session at the parent and the original that its own store recorded.
pub(super) fn qualify_relatives(
    logs: &BTreeMap<SessionId, (LogId, Seq)>,
    sessions: &mut BTreeMap<SessionId, (Seq, Overview)>,
) {
    let renamed = logs.iter().filter(|(id, (log, _))| id.as_str() != log.name);
    let renamed: HashMap<_, _> =
        renamed.map(|(id, (log, _))| ((log.origin, &*log.name), id)).collect();
    for ((log, _), (_, overview)) in logs.values().zip(sessions.values_mut()) {
        let facts = overview.tracks.iter_mut().map(|track| &mut track.facts);
        for relative in
            facts.flat_map(|facts| [&mut facts.parent, &mut facts.forked_from]).flatten()
        {
            if let Some(id) = renamed.get(&(log.origin, relative.as_str())).map(|id| (*id).clone())
            {
                *relative = id;
            }
        }
    }
}

impl Recorder {
    /// Whether a turn that is open at `size` records is to read as interrupted. Of another store's
    /// writer nothing is known but its last event.
    pub(crate) async fn seems_deserted(
        &self,
        log: &LogId,
        size: Seq,
        overview: &Overview,
    ) -> Result<bool> {
        if log.origin == self.store.origin() {
            return self.has_no_writer(log, size).await;
        }
        let last = overview.tracks.iter().filter_map(|track| track.facts.updated_at).max();
        Ok(last.is_none_or(|at| at.after(PRESENT_FOR) < now()))
    }

    /// The store that made `log`, unless that is this one.
    pub(crate) fn foreign_origin(&self, log: &LogId) -> Option<String> {
        (log.origin != self.store.origin()).then(|| log.origin.to_string())
    }

    /// What this store has to say about a log that is not its own.
    pub(crate) async fn amendment_log(&self, log: &LogId) -> Result<AmendmentLog> {
        let mut found = AmendmentLog::default();
        if log.origin != self.store.origin() {
            let mut records = self.records_of(&self.log(&amendment_log(log)));
            records.each(0..Seq::MAX, |seq, record| found.take(seq, record)).await?;
        }
        Ok(found)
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
