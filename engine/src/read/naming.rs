//! Giving each log a session id, even where several stores have recorded the same session.

use std::collections::{BTreeMap, HashMap, HashSet};

use turnseal_core::{LogId, Seq, SessionId};

use super::model::Overview;
use crate::journal::Journal;
use crate::{Error, Result};

/// The session id of each log. Where several stores have recorded one session, only this store's
/// log has the plain id, so that no store can take over another's. The others are `ID@ORIGIN`.
pub(crate) fn name_sessions(
    journal: &Journal,
    mut logs: Vec<(LogId, Seq)>,
) -> BTreeMap<SessionId, (LogId, Seq)> {
    logs.sort_by_key(|(log, _)| log.origin != journal.store.origin());
    let (mut named, mut names) = (BTreeMap::new(), HashSet::new());
    let shared = logs.iter().filter(|(log, _)| !names.insert(&log.name));
    let shared: HashSet<String> = shared.map(|(log, _)| log.name.clone()).collect();
    for (log, size) in logs {
        let Ok(mut id) = log.name.parse::<SessionId>() else { continue };
        if log.origin != journal.store.origin()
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

/// Points each session's `parent` and `forked_from` at the sessions of its own origin.
pub(crate) fn qualify_relatives(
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

pub(crate) async fn require(journal: &Journal, session: &SessionId) -> Result<()> {
    if journal.size(session.as_str()).await? > 0 {
        Ok(())
    } else {
        Err(absence(journal, session).await)
    }
}

/// The error for a session that has no log of this store's: it is foreign, or it does not exist.
pub(crate) async fn absence(journal: &Journal, session: &SessionId) -> Error {
    match journal.store.list_logs().await.map(|listed| name_sessions(journal, listed.logs)) {
        Ok(named) if named.contains_key(session) => Error::Foreign(session.clone()),
        Ok(_) => Error::NoSuchSession(session.to_string()),
        Err(error) => error.into(),
    }
}
