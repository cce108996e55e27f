//! Appending events, and following them.

use std::ops::Range;

use turnseal_core::{Event, Seq, SessionId};
use turnseal_log::Changes;
use turnseal_projections::Projection;

use super::Recorder;
use crate::Result;
use crate::host::control;
use crate::integrity::{Integrity, Subscription};
use crate::journal::appending;
use crate::read::{Session, open};

impl Recorder {
    /// Appends all of the events to a session or none, creating the session if need be.
    ///
    /// It returns their sequence numbers once they are durable: in the local store, synced to disk.
    pub async fn append(&self, session: &SessionId, events: &[Event]) -> Result<Range<Seq>> {
        self.integrity.journal.append(session, events).await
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
        self.integrity.journal.write(append).await
    }

    /// The session to append to for `id`: the imported one with that native id, or else `id`.
    ///
    /// [With prefixes](Recorder::with_prefixes) it also takes a session's short id, but no other
    /// prefix, as that may be a new id.
    pub async fn append_target(&self, id: SessionId) -> Result<SessionId> {
        open::append_target(&self.reader, id).await
    }

    /// The sequence number that the session's next event would get now.
    pub async fn next_seq(&self, session: &SessionId) -> Result<Seq> {
        self.integrity.journal.size(session.as_str()).await
    }

    /// A stream of the logs that grow from now on, whichever process appends to them.
    pub async fn changes(&self) -> Result<Box<dyn Changes>> {
        Ok(self.integrity.journal.store.changes().await?)
    }

    /// Follows a session, which need not exist yet, from record `from` on.
    pub fn subscribe(&self, session: &SessionId, from: Seq) -> Subscription {
        Subscription::new(&self.integrity, self.integrity.journal.log(session.as_str()), from)
    }

    /// Like [`Recorder::subscribe`], for an open session, which may have come from another store.
    /// It masks if the session or this recorder does.
    pub fn subscribe_to(&self, session: &Session, from: Seq) -> Subscription {
        let rules = session.rules.clone().or_else(|| self.integrity.rules.clone());
        Subscription::new(
            &Integrity { rules, ..(*self.integrity).clone() },
            session.log.clone(),
            from,
        )
    }

    /// Folds a projection of your own over the events appended to a session.
    ///
    /// A long session is resumed from a snapshot kept under `name`, so change the name whenever the
    /// projection's meaning changes. For imported events, or an earlier state, see
    /// [`Session::fold`].
    pub async fn project<P: Projection>(&self, session: &SessionId, name: &str) -> Result<P> {
        control::project::<P>(&self.integrity.journal, session, name).await
    }
}
