//! The first step of every query: choosing the sessions that pass its filter.

pub(crate) mod actions;
pub(crate) mod coverage;
pub(crate) mod rows;
use std::collections::BTreeSet;

use turnseal_core::SessionId;
use turnseal_projections::Actions;

use self::actions::AnyAction;
use self::rows::Rows;
use super::catalog::Catalog;
use super::catalog::masking::Masking;
use super::filter::Filter;
use super::index::Focus;
use super::model::ActivityIndex;
use super::model::relations::Relations;
use super::projects::Projects;
use super::reader::Reader;
use super::summary::{SessionStatus, SessionSummary};
use crate::{Result, boxed};

/// The sessions that a [`Filter`] lets through.
pub(crate) struct Scope {
    pub(crate) catalog: Catalog,
    pub(crate) relations: Relations,
    pub(crate) projects: Projects,
    /// In order of id.
    pub(crate) sessions: Vec<SessionSummary>,
    /// The named session's subagents, if the filter leaves them out.
    pub(crate) subagents: Vec<SessionId>,
    pub(crate) hidden: u64,
    /// Whether records are known to be lost, so that an answer may be incomplete.
    pub(crate) damaged: bool,
    named: Option<SessionId>,
    /// If no session passes, the parts of the filter that match none by themselves.
    unmatched: Vec<String>,
}

/// Selects sessions. The caller must still test each row's own time, path and model.
#[boxed]
pub(crate) async fn scope(reader: &Reader, filter: &Filter) -> Result<Scope> {
    let session = filter.session.as_deref();
    let catalog = reader.catalog(Focus::of(filter, session.as_slice())).await?;
    let mut scope = Scope::of(catalog, filter, reader.masking.as_deref()).await?;
    if scope.sessions.is_empty() {
        scope.unmatched = coverage::unmatched(reader, filter).await?;
    }
    Ok(scope)
}

impl Scope {
    /// With `masking`, everything that the scope gives of its sessions is masked.
    pub(crate) async fn of(
        catalog: Catalog,
        filter: &Filter,
        masking: Option<&dyn Masking>,
    ) -> Result<Self> {
        Self::exact(catalog, filter).await?.masked(masking).await
    }

    /// Masks the sessions, and those that they copied: a copy is recognised by being equal.
    pub(crate) async fn masked(mut self, masking: Option<&dyn Masking>) -> Result<Self> {
        let Some(masking) = masking else { return Ok(self) };
        let own = self.sessions.iter().map(|session| &session.id);
        let originals = own.clone().flat_map(|id| self.originals(id));
        let originals =
            originals.filter(|id| self.catalog.get(id).is_ok() && self.get(id).is_none());
        let originals: BTreeSet<SessionId> = originals.cloned().collect();
        let ids = Vec::from_iter(own.chain(&originals));
        self.catalog.mask(masking, &mut self.relations, &ids).await?;
        for session in &mut self.sessions {
            let has_title = self.relations.get(&session.id).is_some_and(|r| r.title.is_some());
            if has_title || self.catalog.is_masked(&session.id) {
                let found = self.catalog.get(&session.id)?;
                *session = self.catalog.summarise(&session.id, found, &self.relations);
            }
        }
        Ok(self)
    }

    pub(crate) async fn exact(catalog: Catalog, filter: &Filter) -> Result<Self> {
        let relations = catalog.relations().await?;
        let mut sessions = catalog.summaries(&relations);
        let projects = Projects::among(&sessions);
        let (mut subagents, mut damaged) = (Vec::new(), !catalog.damage.is_empty());
        let named = filter.session.as_deref().map(|query| catalog.resolve(query)).transpose()?;
        if let Some(named) = &named {
            let mut family = catalog.family(named);
            if !filter.subagents {
                subagents = family.split_off(1);
            }
            sessions.retain(|session| family.contains(&session.id));
            damaged = false;
        }
        sessions.retain(|session| session.status != SessionStatus::Forgotten);
        damaged |= sessions.iter().any(|session| session.damaged);
        let whole = catalog.whole.filter(|_| filter.session.is_none() && filter.is_narrow());
        let count = whole.map_or(0, |whole| whole.sessions).max(sessions.len() as u64);
        let in_project = projects.test(filter.project.as_deref());
        sessions.retain(|session| filter.admits(session) && in_project(session));
        drop(in_project);
        if filter.path.is_some() {
            let ids: Vec<_> = sessions.iter().map(|session| &session.id).collect();
            let mut indexes = catalog.parts_of::<ActivityIndex>(&ids).await?.into_iter();
            sessions.retain(|session| {
                let cwd = session.cwd.as_deref().unwrap_or("");
                let mut tracks = indexes.next().into_iter().flat_map(|index| index.0);
                tracks.any(|Actions { commands, edits, others, .. }| {
                    edits.iter().any(|edit| edit.passes(filter, cwd))
                        || others.iter().any(|other| other.passes(filter, cwd))
                        || commands.iter().any(|run| run.passes(filter, cwd))
                })
            });
        }
        let hidden = count - sessions.len() as u64;
        Ok(Self {
            catalog,
            relations,
            projects,
            sessions,
            subagents,
            hidden,
            damaged,
            named,
            unmatched: Vec::new(),
        })
    }

    /// Whether the filter names this session, or names no session.
    pub(crate) fn may_mean(&self, session: &SessionId) -> bool {
        self.named.as_ref().is_none_or(|named| named == session)
    }

    /// Whether a session has no parent in the scope.
    pub(crate) fn is_head(&self, session: &SessionSummary) -> bool {
        session.parent.as_ref().is_none_or(|parent| self.get(parent).is_none())
    }

    /// Wraps `rows` with the scope's coverage.
    pub(crate) fn answer<T>(&self, rows: Vec<T>) -> Rows<T> {
        Rows {
            rows,
            damaged: self.damaged,
            subagents: self.subagents.clone(),
            hidden: self.hidden,
            coverage: self.coverage(),
        }
    }

    pub(crate) fn get(&self, session: &SessionId) -> Option<&SessionSummary> {
        self.sessions.get(self.sessions.binary_search_by_key(&session, |summary| &summary.id).ok()?)
    }

    /// The sessions whose history this one has a copy of.
    pub(crate) fn originals(&self, session: &SessionId) -> impl Iterator<Item = &SessionId> {
        self.relations.get(session).into_iter().flat_map(|relation| &relation.copied_from)
    }
}
