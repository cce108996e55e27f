//! The sessions that a review looks at.

use std::collections::{BTreeSet, HashSet};

use turnseal_core::SessionId;

use super::range::CommitRange;
use crate::read::Scope;

/// The sessions of the range's project.
pub(super) fn of_project(all: &Scope, range: &CommitRange) -> HashSet<SessionId> {
    let is_in_project = all.projects.test(Some(&range.root));
    all.sessions.iter().filter(|one| is_in_project(one)).map(|one| one.id.clone()).collect()
}

/// A session's topmost parent in the store, or else the session.
pub(super) fn head_of<'a>(all: &'a Scope, session: &'a SessionId) -> &'a SessionId {
    let parent = |id: &&SessionId| Some(&all.get(all.get(id)?.parent.as_ref()?)?.id);
    std::iter::successors(Some(session), parent).take(all.sessions.len()).last().unwrap_or(session)
}

/// These sessions, with all the others under the same topmost parent.
pub(super) fn families<'a>(
    all: &'a Scope,
    sessions: impl Iterator<Item = &'a SessionId>,
) -> HashSet<SessionId> {
    let heads = BTreeSet::from_iter(sessions).into_iter().map(|session| head_of(all, session));
    BTreeSet::from_iter(heads).into_iter().flat_map(|head| all.catalog.family(head)).collect()
}
