//! Listing a store's sessions.

use turnseal_log::Damage;

use super::filter::Filter;
use super::index::Focus;
use super::projects::Projects;
use super::reader::Reader;
use super::scope::{Scope, scope};
use super::summary::{Counts, SessionSummary};
use crate::{Result, boxed};

/// The sessions of a store.
#[derive(Debug)]
#[non_exhaustive]
pub struct Listing {
    /// The sessions, most recently updated first, with subagents' and without forgotten ones.
    pub sessions: Vec<SessionSummary>,
    /// Damage seen while listing. Only [`Recorder::verify`](crate::Recorder::verify) finds it all.
    pub damage: Vec<Damage>,
    /// How many sessions a filter hid.
    pub hidden: u64,
    /// How many sessions [`Recorder::list_latest`](crate::Recorder::list_latest) left out.
    pub older: Counts,
}

impl Listing {
    /// The project of each session, as [`GroupBy::Project`](crate::GroupBy::Project) names it. It
    /// reads git's files in the sessions' folders.
    pub fn projects(&self) -> Vec<Option<String>> {
        let projects = Projects::among(&self.sessions);
        self.sessions.iter().map(|session| projects.name(session)).collect()
    }
}

#[boxed]
pub(crate) async fn list_where(reader: &Reader, filter: &Filter) -> Result<Listing> {
    Ok(scope(reader, filter).await?.listing(Counts::default()))
}

#[boxed]
pub(crate) async fn list_latest(reader: &Reader, filter: &Filter, count: usize) -> Result<Listing> {
    if filter.is_narrow() || filter.session.is_some() {
        return list_where(reader, filter).await;
    }
    let scope =
        Scope::of(reader.catalog(Focus::Latest(count)).await?, filter, reader.masking.as_deref())
            .await?;
    let whole = scope.catalog.whole.unwrap_or_default();
    let beyond = |all: u64, is_one: &dyn Fn(&&SessionSummary) -> bool| {
        all.saturating_sub(scope.sessions.iter().filter(is_one).count() as u64)
    };
    let older = Counts {
        sessions: beyond(whole.sessions, &|_| true),
        subagents: beyond(whole.subagents, &|session| session.parent.is_some()),
        families: beyond(whole.families, &|session| scope.is_head(session)),
    };
    Ok(scope.listing(older))
}

#[boxed]
pub(crate) async fn summaries(reader: &Reader, ids: &[&str]) -> Result<Vec<SessionSummary>> {
    let mut scope =
        Scope::exact(reader.catalog(Focus::Named(ids)).await?, &Filter::default()).await?;
    let ids: std::collections::HashSet<_> = ids.iter().copied().collect();
    scope.sessions.retain(|session| ids.contains(session.id.as_str()));
    Ok(scope.masked(reader.masking.as_deref()).await?.sessions)
}

impl Scope {
    fn listing(self, older: Counts) -> Listing {
        let Self { catalog, mut sessions, hidden, .. } = self;
        sessions.sort_by_key(|session| std::cmp::Reverse(session.updated_at));
        Listing { sessions, damage: catalog.damage, hidden, older }
    }
}
