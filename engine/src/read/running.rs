//! Telling a running turn from one whose writer has died.
//!
//! A log shows both as a turn without an end. Every reader asks here, and shows the second kind as
//! interrupted.

use std::time::Duration;

use turnseal_core::{LogId, Seq, Timestamp};
use turnseal_projections::TurnStatus;

use crate::Result;
use crate::journal::{Journal, now};

/// How long another store's open turn shows as running after its last event.
const PRESENT_FOR: Duration = Duration::from_secs(600);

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
