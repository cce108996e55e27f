//! Resolving a query to a session, and opening that session in a given [`View`].

use turnseal_core::{LogId, SessionId};
use turnseal_formats::FORMATS;

use super::Session;
use crate::read::catalog::Catalog;
use crate::read::index::Focus;
use crate::read::model::fold::Fold;
use crate::read::model::{Model, TurnIndex, View};
use crate::read::reader::Reader;
use crate::read::running::{interrupt_abandoned, revive_turns};
use crate::read::summary::SessionSummary;
use crate::{Error, Result, boxed};

#[boxed]
pub(crate) async fn resolve(reader: &Reader, query: &str) -> Result<SessionId> {
    Ok(locate(reader, query).await?.0)
}

pub(crate) async fn locate(reader: &Reader, query: &str) -> Result<(SessionId, LogId)> {
    if let Ok(id) = query.parse()
        && reader.journal.size(query).await? > 0
    {
        return Ok((id, reader.journal.log(query)));
    }
    let catalog = reader.catalog(Focus::Named(&[query])).await?;
    let id = catalog.resolve(query)?;
    catalog.log(&id).cloned().map(|log| (id, log))
}

#[boxed]
pub(crate) async fn session_in(reader: &Reader, query: &str, view: View) -> Result<Session> {
    let mut catalog = reader.catalog(Focus::Named(&[query])).await?;
    let id = catalog.resolve(query)?;
    let mut relations = catalog.relations().await?;
    if let Some(masking) = &reader.masking {
        catalog.mask(&**masking, &mut relations, &[&id]).await?;
    }
    let ((size, overview), overlay) = (catalog.get(&id)?.clone(), catalog.overlay(&id)?);
    let subagents = catalog.subagents(&id);
    if let Some(generation) = view.generation
        && !overview.tracks.iter().any(|s| s.extent.id.generation == generation && generation > 0)
    {
        return Err(Error::NoSuchSource {
            session: id,
            wanted: format!("generation {generation}"),
        });
    }
    let (log, at) = (catalog.log(&id)?.clone(), view.at.filter(|at| at.saturating_add(1) < size));
    let relation = relations.remove(&id).filter(|_| at.is_none()).unwrap_or_default();
    // Which channel a turn is read from depends on the view.
    let is_other = overview.is_merged && (view.prefers_recording || view.generation.is_some());
    let mut cached: Option<TurnIndex> = None;
    if at.is_none() && !is_other {
        cached = Some(catalog.part(&id).await?);
    }
    drop(catalog);
    let size = at.map_or(size, |at| at + 1);
    let (overview, mut index) = match cached {
        Some(index) => (overview, index),
        None => {
            let mut fold = Fold::of(view);
            fold.catch_up(&mut reader.journal.records_of(&log).with_overlay(overlay.clone()), size)
                .await?;
            let Model { overview: folded, turns, .. } = fold.finish();
            (folded.settled_as(overview, overlay.range(..size).count() as u64), turns)
        }
    };
    if at.is_none() {
        interrupt_abandoned(&reader.journal, (&log, size), overview.updated_at(), index.statuses())
            .await?;
        revive_turns(&overview, &mut index);
    }
    let mut summary = SessionSummary::new(&id, size, &overview, view.generation, &relation);
    summary.origin = reader.journal.foreign_origin(&log);
    Ok(Session {
        subagents,
        overlay,
        rules: reader.masking.as_ref().map(|masking| masking.rules()),
        ..Session::new(reader.journal.clone(), log, summary, overview, index, view)
    })
}

#[boxed]
pub(crate) async fn subagents_of(reader: &Reader, query: &str) -> Result<Vec<Session>> {
    let catalog = reader.catalog(Focus::Named(&[query])).await?;
    let subagents = catalog.family(&catalog.resolve(query)?).split_off(1);
    sessions_in(reader, catalog, &subagents).await
}

/// Opens many sessions of one catalog in their latest state, at the cost of that one catalog.
#[boxed]
pub(crate) async fn sessions_in(
    reader: &Reader,
    mut catalog: Catalog,
    ids: &[SessionId],
) -> Result<Vec<Session>> {
    let (ids, mut relations) = (Vec::from_iter(ids), catalog.relations().await?);
    if let Some(masking) = &reader.masking {
        catalog.mask(&**masking, &mut relations, &ids).await?;
    }
    let mut sessions = Vec::new();
    for (id, index) in ids.iter().zip(catalog.turns_of(&ids).await?) {
        let (found, log) = (catalog.get(id)?, catalog.log(id)?.clone());
        let (summary, overview) = (catalog.summarise(id, found, &relations), found.1.clone());
        sessions.push(Session {
            subagents: catalog.subagents(id),
            overlay: catalog.overlay(id)?,
            rules: reader.masking.as_ref().map(|masking| masking.rules()),
            ..Session::new(reader.journal.clone(), log, summary, overview, index, View::default())
        });
    }
    Ok(sessions)
}

#[boxed]
pub(crate) async fn append_target(reader: &Reader, id: SessionId) -> Result<SessionId> {
    let imported = FORMATS.iter().map(|format| format.session_id(id.as_str()));
    for candidate in [id.clone()].into_iter().chain(imported) {
        if reader.journal.size(candidate.as_str()).await? > 0 {
            return Ok(candidate);
        }
    }
    if reader.takes_prefixes
        && id.as_str().len() == SessionId::SHORT_CHARS
        && id.as_str().bytes().all(|b| b.is_ascii_hexdigit())
    {
        let logs = reader.journal.store.list_logs().await?.logs;
        let mut known = logs.iter().filter_map(|(log, _)| log.name.parse::<SessionId>().ok());
        return Ok(known.find(|known| known.short() == id.as_str()).unwrap_or(id));
    }
    Ok(id)
}
