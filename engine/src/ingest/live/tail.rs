//! Follows the new events of every session in a store.

use std::collections::{HashMap, VecDeque};

use turnseal_core::{LogId, Seq, SessionId};
use turnseal_log::Changes;

use crate::integrity::{Integrity, Subscription};
use crate::journal::TrackEntry;
use crate::read::open;
use crate::{Result, boxed};

/// How many sessions' decoders stay in memory. One that is dropped is rebuilt from its log.
const FOLLOWED_MAX: usize = 64;

/// The events that reach a store's sessions, from any process or other store. See
/// [`Recorder::tail`](crate::Recorder::tail).
pub struct Tail {
    integrity: Integrity,
    changes: Box<dyn Changes>,
    only: Option<Only>,
    /// Each log's first record that has not been given out.
    next: HashMap<LogId, Seq>,
    /// The most recently read last.
    followed: VecDeque<(LogId, Subscription)>,
    grown: VecDeque<LogId>,
}

enum Only {
    Found(SessionId, LogId),
    /// The ids that a session yet to come could have.
    Awaited(Vec<SessionId>),
}

#[boxed]
pub(crate) async fn tail(integrity: &Integrity) -> Result<Tail> {
    let changes = integrity.journal.store.changes().await?;
    let next = integrity.journal.store.list_logs().await?.logs.into_iter().collect();
    let (followed, grown) = Default::default();
    Ok(Tail { integrity: integrity.clone(), changes, only: None, next, followed, grown })
}

impl Tail {
    /// Follows only the session that `query` names, from record `from` or else from now.
    ///
    /// If there is none, `query` is taken as the whole id or native id of one to come, and the result
    /// is `None`.
    pub async fn narrow(&mut self, query: &str, from: Option<Seq>) -> Result<Option<SessionId>> {
        match open::locate(&self.integrity.reader, query).await {
            Err(crate::Error::NoSuchSession(_)) => {
                let awaited =
                    turnseal_formats::FORMATS.iter().map(|format| format.session_id(query));
                self.only = Some(Only::Awaited(awaited.chain(query.parse()).collect()));
                Ok(None)
            }
            found => {
                let (session, log) = found?;
                self.next.extend(from.map(|from| (log.clone(), from)));
                self.grown.push_back(log.clone());
                self.only = Some(Only::Found(session.clone(), log));
                Ok(Some(session))
            }
        }
    }

    /// Waits until there may be events. Dropping the future loses none.
    pub async fn wait(&mut self) {
        if self.grown.is_empty() {
            self.changes.wait().await;
        }
    }

    /// The session of a log that is to be followed.
    fn session_of(&self, log: &LogId) -> Option<SessionId> {
        match &self.only {
            Some(Only::Found(session, only)) => (only == log).then(|| session.clone()),
            Some(Only::Awaited(ids)) => ids.iter().find(|id| id.as_str() == log.name).cloned(),
            None => log.name.parse().ok(),
        }
    }

    /// The next events of one session, or `None` if there are none just now.
    pub async fn take(&mut self) -> Result<Option<(SessionId, Vec<TrackEntry>)>> {
        for (log, size) in self.changes.take().await? {
            if self.next.get(&log).is_none_or(|next| *next < size) && !self.grown.contains(&log) {
                self.grown.push_back(log);
            }
        }
        while let Some(log) = self.grown.pop_front() {
            let Some(session) = self.session_of(&log) else { continue };
            let from = self.next.get(&log).copied().unwrap_or(0);
            let known = self.followed.iter().position(|(followed, _)| *followed == log);
            let mut subscription = known.and_then(|at| self.followed.remove(at)).map_or_else(
                || Subscription::new(&self.integrity, log.clone(), from),
                |(_, subscription)| subscription,
            );
            let entries = subscription.take_stored().await?;
            self.next.insert(log.clone(), from.max(subscription.position()));
            if self.followed.len() == FOLLOWED_MAX {
                self.followed.pop_front();
            }
            self.followed.push_back((log.clone(), subscription));
            if !entries.is_empty() {
                self.grown.push_back(log);
                return Ok(Some((session, entries)));
            }
        }
        Ok(None)
    }
}
