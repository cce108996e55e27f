//! The commit that each response counts toward.

use std::collections::HashMap;
use std::sync::Arc;

use turnseal_core::{SessionId, Timestamp};

use crate::read::Filter;

/// When each session worked for which commit, from [`Recorder::commit_work`](crate::Recorder::commit_work).
///
/// A response counts toward the commit that holds its session's next edit, or that the session next made.
#[derive(Clone, Debug)]
pub struct CommitWork(HashMap<SessionId, Arc<Steps>>);

/// The time of each edit or commit, with the commit's id, in order.
pub(crate) type Steps = Vec<(Timestamp, String)>;

impl CommitWork {
    /// A session shares its steps with its parent and subagents.
    pub(crate) fn new(families: impl Iterator<Item = (Vec<SessionId>, Steps)>) -> Self {
        let each = families.flat_map(|(sessions, mut steps)| {
            steps.sort_by_key(|(at, _)| *at);
            let steps = Arc::new(steps);
            sessions.into_iter().map(move |session| (session, steps.clone()))
        });
        Self(each.collect())
    }

    /// Leaves the sessions of other projects out of `filter`, unless they worked for a commit.
    pub fn narrow(&self, filter: &mut Filter) {
        filter.among = Some(self.0.keys().cloned().collect());
    }

    pub(super) fn at(&self, session: &SessionId, at: Timestamp) -> Option<&str> {
        let steps = self.0.get(session)?;
        Some(&steps.get(steps.partition_point(|(step, _)| *step < at))?.1)
    }
}
