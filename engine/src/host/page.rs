//! Paging a running session from an outline in memory, so that a page's cost does not grow with it.

use turnseal_core::SessionId;
use turnseal_formats::Decoder;
use turnseal_projections::{Cursor, Projection, TurnBody};

use super::Host;
use crate::read::{Page, View, interrupt_abandoned, naming, open};
use crate::{Error, Result, boxed};

#[boxed]
pub(crate) async fn page(
    host: &Host,
    session: &SessionId,
    cursor: Option<Cursor>,
    limit: usize,
) -> Result<Page> {
    let slot = host.slots.get(session);
    let mut pager = slot.pager.lock().await;
    let is_whole = pager.catch_up(&host.journal).await.is_ok();
    let size = pager.size;
    // Only the general reader steps over damage, orders the turns of imported files, and masks.
    if !is_whole || host.reader.masking.is_some() || size == 0 || pager.state.events() != size {
        drop(pager);
        match naming::require(&host.journal, session).await {
            Ok(()) | Err(Error::Foreign(_)) => {}
            Err(error) => return Err(error),
        }
        let session = open::session_in(&host.reader, session.as_str(), View::default()).await?;
        return session.page(cursor, limit).await;
    }
    let (mut heads, next) = pager.state.page(session.as_str(), size, cursor, limit)?;
    drop(pager);
    let log = host.journal.log(session.as_str());
    let statuses = heads.iter_mut().map(|head| &mut head.status).collect();
    interrupt_abandoned(&host.journal, (&log, size), None, statuses).await?;

    let runs = heads.iter().enumerate().flat_map(|(body, head)| {
        head.runs.iter().map(move |run| (run.start().seq..run.end().seq + 1, body))
    });
    let mut runs: Vec<_> = runs.collect();
    runs.sort_by_key(|(seqs, _)| seqs.start);
    let (mut records, mut bodies) =
        (host.journal.records(session), vec![TurnBody::default(); heads.len()]);
    let (mut decoder, mut entries) = (Decoder::default(), Vec::new());
    for (mut seqs, body) in runs {
        while let Some(stretch) = records.next(&mut seqs).await? {
            for (seq, record) in stretch.iter() {
                decoder.decode(seq, record, &mut entries);
                entries.drain(..).for_each(|entry| bodies[body].apply(&entry));
            }
        }
    }
    let turns = bodies.into_iter().zip(&heads).map(|(body, head)| body.into_turn(head));
    Ok(Page { turns: turns.collect(), next, lost: records.lost })
}
