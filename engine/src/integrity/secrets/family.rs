//! Families of sessions, which share their secrets: a parent, its subagents, its forks and theirs.

use std::collections::{HashMap, HashSet};

use turnseal_core::SessionId;

use super::targets::Target;
use crate::Result;
use crate::read::{Catalog, Relations};

/// The whole family of each of `sessions`, each family once.
pub(crate) fn families<'a>(
    catalog: &'a Catalog,
    relations: &'a Relations,
    sessions: impl IntoIterator<Item = &'a SessionId>,
) -> Result<Vec<Vec<Target>>> {
    let (links, mut seen, mut families) = (links(catalog, relations)?, HashSet::new(), Vec::new());
    for session in sessions {
        let (mut family, mut unvisited) = (Vec::new(), vec![session.as_str()]);
        while let Some(name) = unvisited.pop() {
            if seen.insert(name) {
                unvisited.extend(links.get(name).into_iter().flatten());
                // A parent that is not in the store still joins its subagents.
                family.extend(name.parse().ok().and_then(|id| Target::of(catalog, &id).ok()));
            }
        }
        families.extend(Some(family).filter(|family| !family.is_empty()));
    }
    Ok(families)
}

/// Each session's direct relatives, both ways. Logs of one session from several stores are related.
fn links<'a>(
    catalog: &'a Catalog,
    relations: &'a Relations,
) -> Result<HashMap<&'a str, Vec<&'a str>>> {
    let mut links = HashMap::<_, Vec<_>>::new();
    for (id, (_, overview)) in &catalog.sessions {
        let facts = overview.tracks.iter().map(|track| &track.facts);
        let named = facts.flat_map(|facts| [&facts.parent, &facts.forked_from]).flatten();
        let copied = relations.get(id).into_iter().flat_map(|relation| &relation.copied_from);
        let relatives = named.chain(copied).map(SessionId::as_str).chain([&*catalog.log(id)?.name]);
        for relative in relatives.filter(|relative| *relative != id.as_str()) {
            links.entry(id.as_str()).or_default().push(relative);
            links.entry(relative).or_default().push(id.as_str());
        }
    }
    Ok(links)
}
