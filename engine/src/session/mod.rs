//! One session, opened for reading.

mod calls;
mod events;
mod native;
mod turns;

use std::sync::Arc;

use turnseal_core::{LogId, Record, Seq, SessionId, SourceRole};
use turnseal_projections::{Projection, TurnHead, TurnOrder};

pub use self::events::{Events, TrackEntry};
pub use self::native::NativeBytes;
pub(crate) use self::native::{Comparison, is_record_of};
use self::turns::Index;
pub use self::turns::Page;
use crate::model::{Catalog, Fold, Model, Overview, TrackTurns, TurnIndex};
use crate::query::Scope;
use crate::records::{Overlay, Records};
use crate::views::Focus;
use crate::{Error, Recorder, Result, Rules, SessionSummary};

/// Which state of a session to read. The default is the latest.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct View {
    /// The last record to take in.
    pub at: Option<Seq>,
    /// Of each file that was rewritten, the last generation to take in.
    pub generation: Option<u32>,
    /// Whether to read a turn from a recording, which has its deltas, rather than from a transcript.
    pub prefers_recording: bool,
}

/// A session as it was when it was opened. It holds no lock.
pub struct Session {
    recorder: Recorder,
    log: LogId,
    overlay: Overlay,
    summary: SessionSummary,
    pub(crate) overview: Overview,
    index: Arc<Index>,
    /// The positions of the tracks in view.
    pub(crate) view: Vec<usize>,
    order: TurnOrder,
    subagents: Vec<SessionId>,
}

impl Recorder {
    /// Opens the session with this id or native id.
    pub async fn session(&self, query: &str) -> Result<Session> {
        self.session_in(query, View::default()).await
    }

    /// The id of the session that `query` names, as for [`Recorder::session`].
    pub async fn resolve(&self, query: &str) -> Result<SessionId> {
        Ok(self.locate(query).await?.0)
    }

    pub(crate) async fn locate(&self, query: &str) -> Result<(SessionId, LogId)> {
        if let Ok(id) = query.parse()
            && self.size(query).await? > 0
        {
            return Ok((id, self.log(query)));
        }
        let catalog = Catalog::on(self, Focus::Named(&[query])).await?;
        let id = catalog.resolve(query)?;
        catalog.log(&id).cloned().map(|log| (id, log))
    }

    /// Like [`Recorder::session`], in an earlier state.
    pub async fn session_in(&self, query: &str, view: View) -> Result<Session> {
        let mut catalog = Catalog::on(self, Focus::Named(&[query])).await?;
        let id = catalog.resolve(query)?;
        let mut relations = catalog.relations().await?;
        catalog.mask(&mut relations, &[&id]).await?;
        let ((size, overview), overlay) = (catalog.get(&id)?.clone(), catalog.overlay(&id)?);
        let subagents = catalog.subagents(&id);
        if let Some(generation) = view.generation
            && !overview
                .tracks
                .iter()
                .any(|s| s.extent.id.generation == generation && generation > 0)
        {
            return Err(Error::NoSuchSource {
                session: id,
                wanted: format!("generation {generation}"),
            });
        }
        let (log, at) =
            (catalog.log(&id)?.clone(), view.at.filter(|at| at.saturating_add(1) < size));
        let relation = relations.remove(&id).filter(|_| at.is_none()).unwrap_or_default();
        // Which channel a turn is read from depends on the view.
        let is_other = overview.is_merged && (view.prefers_recording || view.generation.is_some());
        let mut cached: Option<TurnIndex> = None;
        if at.is_none() && !is_other {
            cached = Some(catalog.part(&id).await?);
        }
        drop(catalog);
        let size = at.map_or(size, |at| at + 1);
        let (overview, mut index) = match cached {
            Some(index) => (overview, index),
            None => {
                let mut fold = Fold::default();
                fold.catch_up(&mut self.records_of(&log).with_overlay(overlay.clone()), size)
                    .await?;
                let Model { overview: folded, turns, .. } = fold.finish_in(view);
                // A later amendment has changed the earlier states too.
                (
                    Overview {
                        amendments: overview.amendments,
                        amended_here: overview.amended_here,
                        ..folded
                    },
                    turns,
                )
            }
        };
        let is_open = index.tracks.iter().flat_map(|track| &track.heads).any(TurnHead::is_running);
        if at.is_none() && is_open && self.seems_deserted(&log, size, &overview).await? {
            index
                .tracks
                .iter_mut()
                .flat_map(|track| &mut track.heads)
                .for_each(TurnHead::interrupt);
        }
        let mut summary = SessionSummary::new(&id, size, &overview, view.generation, &relation);
        summary.origin = self.foreign_origin(&log);
        Ok(Session {
            subagents,
            overlay,
            ..Session::new(self.clone(), log, summary, overview, index, view)
        })
    }

    /// [`Recorder::session_in`] of a recorder [that masks](Recorder::with_masking) by these rules.
    pub async fn session_masked(&self, query: &str, view: View, rules: &Rules) -> Result<Session> {
        self.session_with(query, view, Some(rules)).await
    }

    /// [`Recorder::session_masked`] if there is a `mask`, or else [`Recorder::session_in`].
    pub async fn session_with(
        &self,
        query: &str,
        view: View,
        mask: Option<&Rules>,
    ) -> Result<Session> {
        self.masking_by(mask).session_in(query, view).await
    }

    /// This recorder, with other rules for masking if any are given.
    pub(crate) fn masking_by(&self, rules: Option<&Rules>) -> Self {
        rules.cloned().into_iter().fold(self.clone(), Self::with_masking)
    }
}

impl Scope {
    /// Opens these of its sessions, which are in order, without the cost of another catalog.
    pub(crate) async fn open(
        &self,
        recorder: &Recorder,
        ids: &[&SessionId],
    ) -> Result<Vec<Session>> {
        let catalog = &self.catalog;
        let open = |(id, mut index): (&&SessionId, TurnIndex)| {
            if catalog.deserted.contains(id) {
                let heads = index.tracks.iter_mut().flat_map(|track| &mut track.heads);
                heads.for_each(TurnHead::interrupt);
            }
            let summary = self.get(id).ok_or_else(|| Error::NoSuchSession(id.to_string()))?.clone();
            let (log, overview) = (catalog.log(id)?.clone(), catalog.get(id)?.1.clone());
            let session =
                Session::new(recorder.clone(), log, summary, overview, index, View::default());
            Ok(Session {
                subagents: catalog.subagents(id),
                overlay: catalog.overlay(id)?,
                ..session
            })
        };
        ids.iter().zip(catalog.parts_of(ids).await?).map(open).collect()
    }
}

impl Session {
    fn new(
        recorder: Recorder,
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
        let (overlay, subagents) = Default::default();
        Self { recorder, log, overlay, summary, overview, index, view, order, subagents }
    }

    /// The session at a glance.
    pub fn summary(&self) -> &SessionSummary {
        &self.summary
    }

    /// Any projection over the conversation in view, imported or appended.
    pub async fn fold<P: Projection>(&self) -> Result<P> {
        let (mut events, mut state) = (self.conversation(), P::default());
        while let Some(batch) = events.next().await? {
            batch.iter().for_each(|row| state.apply(&row.entry));
        }
        events.ensure_whole().map(|()| state)
    }

    /// The sessions that this one started, oldest first.
    pub fn subagents(&self) -> &[SessionId] {
        &self.subagents
    }

    /// Each turn's id, status and place, oldest first, without reading the log.
    pub fn outline(&self) -> Vec<&TurnHead> {
        self.order.all().into_iter().map(|position| self.head(position)).collect()
    }

    /// Whether its log has not grown since it was opened.
    pub async fn is_current(&self) -> Result<bool> {
        let mut amendments = 0;
        if self.log.origin != self.recorder.store.origin() {
            amendments = self.recorder.size(&turnseal_log::amendment_log(&self.log)).await?;
        }
        Ok(amendments == self.overview.amended_here
            && self.recorder.store.size(&self.log).await? == self.summary.records)
    }

    /// Follows it from record `from` on, whichever store made it.
    pub fn subscribe(&self, from: Seq) -> crate::Subscription {
        crate::Subscription::of_log(
            &self.recorder,
            self.log.clone(),
            turnseal_core::Address { seq: from, index: 0 },
        )
    }

    /// Hands over each of these records that can be read. Ascending order is quickest.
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
        self.recorder.records_of(&self.log).with_overlay(self.overlay.clone())
    }

    fn id(&self) -> &SessionId {
        &self.summary.id
    }

    fn head(&self, position: usize) -> &TurnHead {
        self.index.head(self.index.turns[position].turn)
    }
}

/// A later file takes over at `ordinal`, so this one's turns from there on were reverted.
fn undo_from(track: &mut TrackTurns, ordinal: u64) {
    if let Some((_, first)) = track.ordinals.iter().find(|(starts_at, _)| *starts_at >= ordinal) {
        track
            .heads
            .iter_mut()
            .skip_while(|head| head.id != *first)
            .for_each(|head| head.undone = true);
    }
}
