//! Opening and listing sessions.

use std::ops::Range;

use turnseal_core::{Seq, SessionId};
use turnseal_secrets::Rules;

use super::Recorder;
use crate::Result;
use crate::integrity::masking;
use crate::read::{
    EventRange, Filter, Listing, Session, SessionSummary, View, events_in, listing, open,
};

impl Recorder {
    /// Opens the session with this id or native id.
    pub async fn session(&self, query: &str) -> Result<Session> {
        self.session_in(query, View::default()).await
    }

    /// Like [`Recorder::session`], but opens the state that `view` selects.
    pub async fn session_in(&self, query: &str, view: View) -> Result<Session> {
        open::session_in(&self.reader, query, view).await
    }

    /// Like [`Recorder::session_in`], with secrets [masked](Recorder::with_masking) by these rules.
    pub async fn session_masked(&self, query: &str, view: View, rules: &Rules) -> Result<Session> {
        open::session_in(&masking::reader(&self.integrity, Some(rules)), query, view).await
    }

    /// The events of a session's records in `seqs`, as [`Session::events`] gives them. It decodes
    /// only those records and a few before them.
    pub async fn events(&self, query: &str, seqs: Range<Seq>) -> Result<EventRange> {
        events_in(&self.reader, query, seqs).await
    }

    /// The id of the session that `query` names, as for [`Recorder::session`].
    pub async fn resolve(&self, query: &str) -> Result<SessionId> {
        open::resolve(&self.reader, query).await
    }

    /// Lists every session.
    pub async fn list(&self) -> Result<Listing> {
        self.list_where(&Filter::default()).await
    }

    /// Lists the sessions that pass a filter. Its dates select the sessions that were active then.
    pub async fn list_where(&self, filter: &Filter) -> Result<Listing> {
        listing::list_where(&self.reader, filter).await
    }

    /// Like [`Recorder::list_where`], but a large store may leave out what comes after the first
    /// `count` sessions, the first `count` without a parent, and the first `count` families.
    pub async fn list_latest(&self, filter: &Filter, count: usize) -> Result<Listing> {
        listing::list_latest(&self.reader, filter, count).await
    }

    /// The summaries of the sessions with these ids. An id that is not in the store is skipped.
    pub async fn summaries(&self, ids: &[&str]) -> Result<Vec<SessionSummary>> {
        listing::summaries(&self.reader, ids).await
    }
}
