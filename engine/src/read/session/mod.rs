//! One session, opened for reading.

mod calls;
pub(crate) mod events;
pub(crate) mod native;
pub(crate) mod open;
pub(crate) mod outline;
pub(crate) mod range;
pub(crate) mod turns;

use std::sync::Arc;

use turnseal_core::{LogId, Record, Seq, SessionId, SourceRole};
use turnseal_projections::{Projection, TurnHead, TurnOrder};
use turnseal_secrets::Rules;

use self::turns::Index;
use super::model::{Overview, TrackTurns, TurnIndex, View};
use super::scope::Scope;
use super::summary::SessionSummary;
use crate::journal::{Journal, Overlay, Records};
use crate::{Error, Result};

/// A session as it was when it was opened. It holds no lock.
pub struct Session {
    journal: Journal,
    pub(crate) log: LogId,
    overlay: Overlay,
    /// The rules that it was opened with, if it is masked.
    pub(crate) rules: Option<Arc<Rules>>,
    summary: SessionSummary,
    pub(crate) overview: Overview,
    index: Arc<Index>,
    /// The positions of the tracks in view.
    pub(crate) view: Vec<usize>,
    order: TurnOrder,
    subagents: Vec<SessionId>,
}

impl Session {
    /// Opens these sessions of a scope, reusing its catalog.
    pub(crate) async fn all_in(scope: &Scope, ids: &[&SessionId]) -> Result<Vec<Self>> {
        let catalog = &scope.catalog;
        let open = |(id, index): (&&SessionId, TurnIndex)| {
            let summary =
                scope.get(id).ok_or_else(|| Error::NoSuchSession(id.to_string()))?.clone();
            let (log, overview) = (catalog.log(id)?.clone(), catalog.get(id)?.1.clone());
            let session = Session::new(
                catalog.journal.clone(),
                log,
                summary,
                overview,
                index,
                View::default(),
            );
            Ok(Session {
                subagents: catalog.subagents(id),
                overlay: catalog.overlay(id)?,
                ..session
            })
        };
        ids.iter().zip(catalog.turns_of(ids).await?).map(open).collect()
    }

    fn new(
        journal: Journal,
        log: LogId,
        summary: SessionSummary,
        overview: Overview,
        mut index: TurnIndex,
        view: View,
    ) -> Self {
        let view = overview.in_view(view.generation);
        let is_transcript = |at: &usize| {
            *at < index.tracks.len() && overview.tracks[*at].role() == SourceRole::Transcript
        };
        let conversations: Vec<usize> = view.iter().copied().filter(is_transcript).collect();
        for (rank, position) in conversations.iter().enumerate() {
            if let Some(continues) = &overview.tracks[*position].continues {
                conversations[..rank]
                    .iter()
                    .for_each(|earlier| undo_from(&mut index.tracks[*earlier], continues.ordinal));
            }
        }
        let (ranks, turns): (Vec<_>, _) = index.shown(&overview, &view).into_iter().unzip();
        let tracks = overview.tracks.iter().zip(index.tracks);
        let tracks = tracks
            .map(|(track, turns)| (track.extent.id, track.extent.seqs().end, turns))
            .collect();
        let index = Arc::new(Index { tracks, turns });
        let heads = ranks.into_iter().zip(index.turns.iter().map(|shown| index.head(shown.turn)));
        let order = TurnOrder::new(summary.id.as_str(), summary.records, heads);
        let (overlay, rules, subagents) = Default::default();
        Self { journal, log, overlay, rules, summary, overview, index, view, order, subagents }
    }

    /// The session's summary.
    pub fn summary(&self) -> &SessionSummary {
        &self.summary
    }

    /// Folds a projection over the conversation in view, whether imported or appended.
    pub async fn fold<P: Projection>(&self) -> Result<P> {
        let (mut events, mut state) = (self.conversation(), P::default());
        while let Some(batch) = events.next().await? {
            batch.iter().for_each(|row| state.apply(&row.entry));
        }
        events.ensure_whole().map(|()| state)
    }

    /// The sessions of its subagents, oldest first.
    pub fn subagents(&self) -> &[SessionId] {
        &self.subagents
    }

    /// Each turn's id, status and position, oldest first. It does not read the log.
    pub fn outline(&self) -> Vec<&TurnHead> {
        self.order.all().into_iter().map(|position| self.head(position)).collect()
    }

    /// Whether the log is unchanged since the session was opened.
    pub async fn is_current(&self) -> Result<bool> {
        let mut amendments = 0;
        if self.log.origin != self.journal.store.origin() {
            amendments = self.journal.size(&turnseal_log::amendment_log(&self.log)).await?;
        }
        Ok(amendments == self.overview.amended_here
            && self.journal.store.size(&self.log).await? == self.summary.records)
    }

    /// Calls `take` with each of these records that can be read. Ascending order is quickest.
    pub async fn each_record(
        &self,
        seqs: impl IntoIterator<Item = Seq>,
        mut take: impl FnMut(Seq, &Record),
    ) -> Result<()> {
        let mut records = self.records();
        for seq in seqs.into_iter().filter(|seq| *seq < self.summary.records) {
            records.each(seq..seq + 1, &mut take).await?;
        }
        Ok(())
    }

    fn records(&self) -> Records {
        self.journal.records_of(&self.log).with_overlay(self.overlay.clone()).expanded()
    }

    fn id(&self) -> &SessionId {
        &self.summary.id
    }

    fn head(&self, position: usize) -> &TurnHead {
        self.index.head(self.index.turns[position].turn)
    }
}

/// Marks a track's turns from `ordinal` on as undone, because a later file takes over there.
fn undo_from(track: &mut TrackTurns, ordinal: u64) {
    if let Some((_, first)) = track.ordinals.iter().find(|(starts_at, _)| *starts_at >= ordinal) {
        track
            .heads
            .iter_mut()
            .skip_while(|head| head.id != *first)
            .for_each(|head| head.undone = true);
    }
}
