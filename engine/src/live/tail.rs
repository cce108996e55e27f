//! Following every session of a store.

use std::collections::{HashMap, VecDeque};

use turnseal_core::{Seq, SessionId};
use turnseal_log::Changes;

use crate::{Recorder, Result, StrandEntry, Subscription};

/// How many sessions' decoders stay in memory. One that is dropped is rebuilt from its log.
const FOLLOWED_MAX: usize = 64;

/// The events that are appended to a store's own sessions, by any process. See [`Recorder::tail`].
pub struct Tail {
    recorder: Recorder,
    changes: Box<dyn Changes>,
    only: Option<Vec<SessionId>>,
    /// Each session's first record that has not been given out.
    next: HashMap<SessionId, Seq>,
    /// The most recently read last.
    followed: VecDeque<(SessionId, Subscription)>,
    grown: VecDeque<SessionId>,
}

impl Recorder {
    /// Follows all sessions from now on, those that have yet to begin included.
    pub async fn tail(&self) -> Result<Tail> {
        let changes = self.store.changes().await?;
        let own = self
            .store
            .catalogue()
            .await?
            .logs
            .into_iter()
            .filter(|(log, _)| log.origin == self.store.origin());
        let next = own.filter_map(|(log, size)| Some((log.name.parse().ok()?, size))).collect();
        let (followed, grown) = Default::default();
        Ok(Tail { recorder: self.clone(), changes, only: None, next, followed, grown })
    }
}

impl Tail {
    /// Follows only the session that `query` names, from record `from` or else from now.
    ///
    /// If there is none, `query` is taken as the whole id or native id of one to come, and the result
    /// is `None`.
    pub async fn narrow(&mut self, query: &str, from: Option<Seq>) -> Result<Option<SessionId>> {
        let found = match self.recorder.resolve(query).await {
            Err(crate::Error::NoSuchSession(_)) => None,
            found => Some(found?),
        };
        let awaited = turnseal_formats::FORMATS.iter().map(|format| format.session_id(query));
        self.only = Some(
            found.clone().map_or_else(|| awaited.chain(query.parse()).collect(), |id| vec![id]),
        );
        if let Some(session) = &found {
            self.next.extend(from.map(|from| (session.clone(), from)));
            self.grown.push_back(session.clone());
        }
        Ok(found)
    }

    /// Waits until there may be events. Dropping the future loses none.
    pub async fn wait(&mut self) {
        if self.grown.is_empty() {
            self.changes.wait().await;
        }
    }

    /// The next events of one session, or `None` if there are none just now.
    pub async fn take(&mut self) -> Result<Option<(SessionId, Vec<StrandEntry>)>> {
        for (log, size) in self.changes.take().await? {
            let Ok(session) = log.name.parse::<SessionId>() else { continue };
            let is_wanted = log.origin == self.recorder.store.origin()
                && self.only.as_ref().is_none_or(|only| only.contains(&session))
                && self.next.get(&session).is_none_or(|next| *next < size);
            if is_wanted && !self.grown.contains(&session) {
                self.grown.push_back(session);
            }
        }
        while let Some(session) = self.grown.pop_front() {
            let from = self.next.get(&session).copied().unwrap_or(0);
            let known = self.followed.iter().position(|(id, _)| *id == session);
            let mut subscription = known.and_then(|at| self.followed.remove(at)).map_or_else(
                || self.recorder.subscribe(&session, from),
                |(_, subscription)| subscription,
            );
            let entries = subscription.take_stored().await?;
            self.next.insert(session.clone(), from.max(subscription.position()));
            if self.followed.len() == FOLLOWED_MAX {
                self.followed.pop_front();
            }
            self.followed.push_back((session.clone(), subscription));
            if !entries.is_empty() {
                self.grown.push_back(session.clone());
                return Ok(Some((session, entries)));
            }
        }
        Ok(None)
    }
}
