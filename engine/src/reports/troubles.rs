//! Listing the turns that went wrong.

use serde::Serialize;
use turnseal_core::{Failure, Seq, SessionId, Timestamp};
use turnseal_projections::TurnStatus;

use crate::read::{Filter, Reader, Rows, Shown, scope};
use crate::{Result, boxed};

/// A turn that [is troubled](crate::read::TurnHead::is_troubled).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Trouble {
    /// The session.
    pub session: SessionId,
    /// The turn.
    pub turn: String,
    /// Its first record.
    pub seq: Seq,
    /// When it started.
    pub at: Option<Timestamp>,
    /// The turn's status.
    pub status: TurnStatus,
    /// The [reason](Failure::reason) of its failure.
    pub reason: Option<String>,
    /// Why it failed.
    pub failure: Option<Failure>,
}

#[boxed]
pub(crate) async fn troubled_turns(reader: &Reader, filter: &Filter) -> Result<Rows<Trouble>> {
    let (scope, mut rows) = (scope(reader, filter).await?, Vec::new());
    let catalog = &scope.catalog;
    let ids: Vec<_> = scope.sessions.iter().map(|session| &session.id).collect();
    for (&id, index) in ids.iter().zip(catalog.turns_of(&ids).await?) {
        let (_, overview) = catalog.get(id)?;
        for (_, Shown { turn: (track, turn), .. }) in index.shown(overview, &overview.in_view(None))
        {
            let head = index.tracks[track].heads[turn].clone();

            let at = head.started.map(|(_, at)| at);
            if head.is_troubled() && at.is_none_or(|at| filter.admits_time(at)) {
                rows.push(Trouble {
                    session: id.clone(),
                    turn: head.id,
                    seq: head.first.seq,
                    at,
                    status: head.status,
                    reason: head.failure.as_ref().map(Failure::reason),
                    failure: head.failure,
                });
            }
        }
    }
    rows.sort_by_key(|row| row.at);
    Ok(scope.answer(rows))
}
