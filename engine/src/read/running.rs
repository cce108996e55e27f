//! Telling a running turn from one whose writer has died.
//!
//! A log shows both as a turn without an end. Every reader asks here, and shows the second kind as
//! interrupted. An agent's file has no writer to ask, so its open turn runs while a watcher sees it grow.

use std::time::Duration;

use turnseal_core::{LogId, Seq, Timestamp};
use turnseal_projections::TurnStatus;

use super::model::{Overview, TurnIndex};
use crate::Result;
use crate::journal::{Journal, WATCH_LOCK, now};

/// How long another store's open turn shows as running after its last event.
const PRESENT_FOR: Duration = Duration::from_secs(600);
/// The same for a turn in an agent's file whose last event is a reply, after which a call may still come.
const REPLYING_FOR: Duration = Duration::from_secs(10);

/// Marks the running turns among `statuses` as interrupted, if the log has no writer at `size`
/// records. Another store's writer cannot be seen, so the age of `last_event` decides.
pub(crate) async fn interrupt_abandoned(
    journal: &Journal,
    (log, size): (&LogId, Seq),
    last_event: Option<Timestamp>,
    mut statuses: Vec<&mut TurnStatus>,
) -> Result<()> {
    statuses.retain(|status| status.is_running());
    let is_abandoned = !statuses.is_empty()
        && match log.origin == journal.store.origin() {
            true => journal.is_abandoned(log, size).await?,
            false => last_event.is_none_or(|at| at.after(PRESENT_FOR) < now()),
        };
    if is_abandoned {
        statuses.into_iter().for_each(|status| *status = TurnStatus::Interrupted);
    }
    Ok(())
}

/// Marks the open turns in a session's files as running, if they have just grown, and either a watcher
/// is at work or another store has pushed them.
pub(crate) async fn revive_watched(
    journal: &Journal,
    log: &LogId,
    overview: &mut Overview,
) -> Result<()> {
    for at in 0..overview.tracks.len() {
        let track = &overview.tracks[at];
        let patience = if track.last_status == Some(TurnStatus::Completed) {
            REPLYING_FOR
        } else {
            PRESENT_FOR
        };
        let is_recent =
            |last: Timestamp| now() <= last.after(patience) && last <= now().after(PRESENT_FOR);
        if track.open_turn.is_some()
            && track.facts.updated_at.is_some_and(is_recent)
            && !overview.is_superseded(at)
            && (log.origin != journal.store.origin() || journal.store.is_locked(WATCH_LOCK).await?)
        {
            overview.tracks[at].last_status = Some(TurnStatus::Running);
        }
    }
    Ok(())
}

/// Gives the turns that [`revive_watched`] has marked in `overview` the same status in `index`.
pub(crate) fn revive_turns(overview: &Overview, index: &mut TurnIndex) {
    for (track, turns) in overview.tracks.iter().zip(&mut index.tracks) {
        let open = track.open_turn.filter(|_| track.last_status == Some(TurnStatus::Running));
        if let Some(head) = open.and_then(|at| turns.heads.get_mut(at)) {
            (head.status, head.ended_at) = (TurnStatus::Running, None);
        }
    }
}
