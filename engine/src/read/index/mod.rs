//! Selecting the sessions that a query needs, so that it need not load them all.
//!
//! A session's totals depend on the sessions that it shares history, a name or a parent with: its
//! *group*. So a catalog of whole groups gives the same answers as one of all sessions.

mod links;
pub(crate) mod local;
pub(crate) mod sql;

use turnseal_core::Timestamp;
use turnseal_formats::FORMATS;

use self::sql::SqlIndex;
use super::catalog::{Catalog, Selection};
use super::filter::{Filter, labels};
use super::model::Overview;
use crate::Result;

/// Longer names are cut, as PostgreSQL limits the size of an index entry.
const NAME_CHARS_MAX: usize = 256;

/// Answers which sessions a query needs, for any store.
#[derive(Clone)]
pub(crate) struct SessionIndex {
    pub(crate) sql: SqlIndex,
}

impl SessionIndex {
    /// Takes note of a catalog of all sessions. Once that has shown damage, so must every query.
    pub(crate) async fn heed(&self, catalog: &Catalog) -> Result<()> {
        match catalog.damage.is_empty() {
            true => Ok(()),
            false => local::discard(&*catalog.tables).await,
        }
    }

    /// At least the logs that `focus` needs, or `None` to load them all.
    pub(crate) async fn select(&self, focus: Focus<'_>) -> Result<Option<Selection>> {
        match self.sql.journal.store.sql() {
            Some(_) => self.sql.select(focus).await,
            None => Box::pin(local::select(&self.sql.journal, focus)).await,
        }
    }
}

pub(crate) fn cut_name(name: &str) -> String {
    name.chars().take(NAME_CHARS_MAX).collect()
}

/// The name under which a tag or a value is indexed. No id begins with a control character.
fn label_name(label: u64) -> String {
    format!("\u{1}{label:016x}")
}

/// The names under which a session's tags and values are indexed.
pub(crate) fn label_names(overview: &Overview) -> impl Iterator<Item = String> {
    overview
        .tracks
        .iter()
        .flat_map(|track| labels(&track.facts.metadata, &track.facts.tags))
        .map(label_name)
}

/// The ids that imports derive from a native id. A forgotten session is known by nothing else.
fn derived_ids(query: &str) -> impl Iterator<Item = String> {
    FORMATS.iter().map(|format| format.session_id(query).to_string())
}

/// The sessions that a query is about. The index may select more.
#[derive(Clone, Copy)]
pub(crate) enum Focus<'a> {
    All,
    /// Those that these ids, native ids or prefixes name.
    Named(&'a [&'a str]),
    /// Those that were active between the two times.
    Active(Option<Timestamp>, Option<Timestamp>),
    /// This many each of the latest sessions, the latest without a parent, and the latest families.
    Latest(usize),
    /// Those that have the tag or the value with this digest.
    Labelled(u64),
}

impl<'a> Focus<'a> {
    /// `session` holds the session that the filter names, if any.
    pub(crate) fn of(filter: &Filter, session: &'a [&'a str]) -> Self {
        if let Some(label) = filter.label().filter(|_| session.is_empty()) {
            return Self::Labelled(label);
        }
        match (session, filter.since, filter.until) {
            ([], None, None) => Self::All,
            ([], since, until) => Self::Active(since, until),
            _ => Self::Named(session),
        }
    }
}
