//! Paging a running session, at a cost that does not grow with it.

use turnseal_core::SessionId;
use turnseal_projections::Cursor;

use super::Host;
use crate::read::{Page, PagedOutline, View, appended_turns, interrupt_abandoned, naming, open};
use crate::{Error, Result, boxed};

#[boxed]
pub(crate) async fn page(
    host: &Host,
    session: &SessionId,
    cursor: Option<Cursor>,
    limit: usize,
) -> Result<Page> {
    // Only an opened session steps over damage, orders the turns of imported files, and masks.
    if host.reader.masking.is_none() {
        let (slot, log) = (host.slots.get(session), host.journal.log(session.as_str()));
        let mut held = slot.outline.lock().await;
        let outline = held.get_or_insert_with(|| PagedOutline::new(log.clone()));
        let (found, size) = (outline.page(&host.journal, cursor, limit).await, outline.size);
        drop(held);
        match found {
            Ok(Some((mut heads, next))) => {
                let statuses = heads.iter_mut().map(|head| &mut head.status).collect();
                interrupt_abandoned(&host.journal, (&log, size), None, statuses).await?;
                let page = appended_turns(heads, host.journal.records(session)).await?;
                return Ok(Page { next, ..page });
            }
            Err(error @ Error::Cursor(_)) => return Err(error),
            Ok(None) | Err(_) => {}
        }
    }
    match naming::require(&host.journal, session).await {
        Ok(()) | Err(Error::Foreign(_)) => {}
        Err(error) => return Err(error),
    }
    let session = open::session_in(&host.reader, session.as_str(), View::default()).await?;
    session.page(cursor, limit).await
}
