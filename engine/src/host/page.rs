//! Paging a session that a host is running.

use turnseal_core::SessionId;
use turnseal_formats::Decoder;
use turnseal_projections::{Cursor, Projection, TurnBody, TurnHead};

use crate::{Error, Page, Recorder, Result};

impl Recorder {
    /// Gives what [`Session::page`](crate::Session::page) does, for a host that pages again and again.
    ///
    /// The first call reads the whole session. Its outline then stays in memory until it is
    /// [unloaded](Recorder::unload), and a page costs the same however long the session is.
    pub async fn page(
        &self,
        session: &SessionId,
        cursor: Option<Cursor>,
        limit: usize,
    ) -> Result<Page> {
        let slot = self.shared.slots.get(session);
        let mut pager = slot.pager.lock().await;
        let is_whole = pager.catch_up(self).await.is_ok();
        let size = pager.size;
        // Only the general reader steps over damage, orders the turns of imported files, and masks.
        if !is_whole || self.masking.is_some() || size == 0 || pager.state.events() != size {
            drop(pager);
            match self.require(session).await {
                Ok(()) | Err(Error::Foreign(_)) => {}
                Err(error) => return Err(error),
            }
            return self.session(session.as_str()).await?.page(cursor, limit).await;
        }
        let (mut heads, next) = pager.state.page(session.as_str(), size, cursor, limit)?;
        drop(pager);
        if heads.iter().any(TurnHead::is_running) && self.is_deserted(session, size).await? {
            heads.iter_mut().for_each(TurnHead::interrupt);
        }

        let runs = heads.iter().enumerate().flat_map(|(body, head)| {
            head.runs.iter().map(move |run| (run.start().seq..run.end().seq + 1, body))
        });
        let mut runs: Vec<_> = runs.collect();
        runs.sort_by_key(|(seqs, _)| seqs.start);
        let (mut records, mut bodies) =
            (self.records(session), vec![TurnBody::default(); heads.len()]);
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
}
