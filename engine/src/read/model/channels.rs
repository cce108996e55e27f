//! Merging a session's channels into one conversation, so that no turn or token counts twice.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use turnseal_core::{SourceRole, TitleOrigin, Tokens, TrackId};
use turnseal_formats::Format;
use turnseal_projections::{
    Channel, Digests, Merged, Response, TurnHead, TurnPlace, TurnStatus, Usage, merge,
};

use super::supplements::Supplement;
use super::{Model, Overview, Track, TurnIndex, View};

/// A turn of the conversation, and where its contents come from.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Shown {
    pub(crate) turn: TurnPlace,
    pub(crate) supplements: Vec<(TurnPlace, Supplement)>,
    /// Its tokens, if its own events do not give them.
    pub(crate) usage: Option<Tokens>,
    /// The copy of the turn whose responses are counted.
    pub(crate) usage_from: TurnPlace,
}

impl Shown {
    pub(crate) fn alone(turn: TurnPlace) -> Self {
        Self { turn, supplements: Vec::new(), usage: None, usage_from: turn }
    }
}

impl TurnIndex {
    /// The turns of the tracks in `view`, each with a rank. They sort by rank, then by address.
    pub(crate) fn shown(&self, overview: &Overview, view: &[usize]) -> Vec<(usize, Shown)> {
        let mut shown: Vec<_> = self.merged.iter().flatten().cloned().enumerate().collect();
        for at in view {
            let extent = &overview.tracks[*at].extent;
            if extent.is_conversation() && (self.merged.is_none() || extent.id == TrackId::TYPED) {
                let (rank, turns) =
                    (shown.len(), self.tracks.get(*at).map_or(0, |track| track.heads.len()));
                shown.extend((0..turns).map(|turn| (rank, Shown::alone((*at, turn)))));
            }
        }
        shown
    }
}

/// What merging needs of a track, besides what the model holds.
pub(crate) struct Folded {
    pub(crate) digests: Digests,
    pub(crate) usage: Usage,
}

impl Track {
    pub(crate) fn role(&self) -> SourceRole {
        self.extent.source.as_ref().map_or(SourceRole::Transcript, |source| source.role)
    }

    /// A sort key. A turn is read from the first channel that has it.
    pub(crate) fn precedence(&self) -> impl Ord + use<> {
        let TrackId { source, generation } = self.extent.id;
        let version = (self.role() == SourceRole::Snapshot).then_some((
            source,
            self.extent.is_stale(),
            Reverse(generation),
        ));
        (
            Format::precedence(self.extent.format),
            self.role() == SourceRole::Stream,
            version,
            self.rank(),
        )
    }
}

impl Model {
    /// Merges the channels in `view`, and returns the responses that count.
    pub(crate) fn merge_channels(&mut self, folded: &[Folded], view: View) -> Vec<Response> {
        let groups = self.channels(view);
        let members: Vec<usize> = groups.iter().flatten().copied().collect();
        let mut usage = Usage::default();
        let mut count =
            |at: usize| folded[at].usage.responses().iter().for_each(|r| usage.add(r.clone()));
        if groups.len() < 2 && !members.iter().any(|at| folded[*at].digests.has_totals()) {
            (0..folded.len()).for_each(count);
            return usage.responses().to_vec();
        }
        // Tokens in a version that was overwritten were still spent.
        (0..folded.len()).filter(|at| !members.contains(at)).for_each(&mut count);
        let channel = |group: &Vec<usize>| {
            let first = &self.overview.tracks[group[0]];
            let is_run = first.role() == SourceRole::Recording;
            Channel {
                tracks: group
                    .iter()
                    .map(|at| (*at, &self.turns.tracks[*at].heads[..], &folded[*at].digests))
                    .collect(),
                series: if is_run {
                    u64::MAX - u64::from(first.extent.format.0)
                } else {
                    group[0] as u64
                },
                is_dated: first.facts.started_at != first.facts.updated_at,
            }
        };
        let merged = merge(&groups.iter().map(channel).collect::<Vec<_>>());
        let (spent, supplements) =
            (self.charge(&merged, folded, &mut usage), self.supplement(&merged, &members));
        self.recount(&merged, &members);
        let each = merged.iter().zip(supplements).zip(spent);
        self.turns.merged = Some(
            each.map(|((merged, supplements), usage)| Shown {
                turn: merged.turn,
                supplements,
                usage,
                usage_from: merged.usage_from,
            })
            .collect(),
        );
        usage.responses().to_vec()
    }

    /// The positions of each channel's tracks. An agent's files of one format are one channel.
    fn channels(&self, view: View) -> Vec<Vec<usize>> {
        let tracks = &self.overview.tracks;
        let mut positions = self.overview.in_view(view.generation);
        positions.retain(|at| {
            tracks[*at].extent.is_conversation() && tracks[*at].extent.id != TrackId::TYPED
        });
        positions.sort_by_key(|at| {
            let is_live = matches!(tracks[*at].role(), SourceRole::Recording | SourceRole::Stream);
            (!(view.prefers_recording && is_live), tracks[*at].precedence())
        });
        let kind = |at: &usize| {
            (tracks[*at].role() == SourceRole::Transcript).then_some(tracks[*at].extent.format)
        };
        positions
            .chunk_by(|a, b| kind(a).is_some() && kind(a) == kind(b))
            .map(<[_]>::to_vec)
            .collect()
    }

    /// Adds each turn's tokens to `usage`, from one channel only. Returns each [`Shown::usage`].
    fn charge(
        &self,
        merged: &[Merged],
        folded: &[Folded],
        usage: &mut Usage,
    ) -> Vec<Option<Tokens>> {
        let each = folded
            .iter()
            .enumerate()
            .flat_map(|(at, track)| track.usage.responses().iter().map(move |r| ((at, r.key), r)));
        let mut unspent: HashMap<_, _> = each.collect();
        let mut so_far = Tokens::default();
        let show = |turn: &Merged| {
            let named = turn
                .responses
                .iter()
                .filter_map(|key| unspent.remove(&(turn.usage_from.0, Some(*key))));
            let mut responses: Vec<Response> = named.cloned().collect();
            let rest = turn.total.map_or(turn.unnamed, |total| total.minus(so_far));
            let (track, place) = turn.usage_from;
            if rest.total() > 0 {
                let head = &self.turns.tracks[track].heads[place];
                responses.push(rest_of(
                    head,
                    &folded[track].usage,
                    &self.overview.tracks[track],
                    rest,
                ));
            }
            let spent: Tokens = responses.iter().map(|response| response.tokens).sum();
            so_far = so_far.plus(spent);
            responses.into_iter().for_each(|response| usage.add(response));
            (turn.usage_from != turn.turn || turn.total.is_some()).then_some(spent)
        };
        merged.iter().map(show).collect()
    }

    /// Corrects each merged track's counts, so that they cover only the turns read from it.
    fn recount(&mut self, merged: &[Merged], members: &[usize]) {
        let mut shown = HashMap::<usize, Vec<&Merged>>::new();
        merged.iter().for_each(|turn| shown.entry(turn.turn.0).or_default().push(turn));
        let (mut has_cwd, mut has_title) = (false, false);
        for at in members {
            let (own, is_erased) =
                (shown.remove(at).unwrap_or_default(), self.overview.is_superseded(*at));
            let (track, heads) =
                (&mut self.overview.tracks[*at], &mut self.turns.tracks[*at].heads);
            track.turns = own.len() as u64;
            track.facts.prompts = own.iter().map(|turn| turn.prompts).sum();
            track.facts.tool_calls = own.iter().map(|turn| turn.calls).sum();
            track.last_status = None;
            track.facts.cwd.take_if(|_| std::mem::replace(&mut has_cwd, true));
            track.facts.title.take_if(|(origin, _)| {
                std::mem::replace(&mut has_title, true) && *origin == TitleOrigin::Fallback
            });
            if own.is_empty() && !heads.is_empty() {
                (track.facts.started_at, track.facts.earliest_at, track.facts.updated_at) =
                    (None, None, None);
                track.facts.models.clear();
            }
            own.iter().for_each(|turn| heads[turn.turn.1].undone |= is_erased);
        }
        for turn in merged {
            let copies =
                || turn.copies.iter().map(|(at, place)| &self.turns.tracks[*at].heads[*place]);
            // A rewind or an ending that one channel shows holds for all copies of the turn.
            let is_undone = copies().any(|copy| copy.undone);
            let ended = copies()
                .find(|copy| {
                    matches!(copy.status, TurnStatus::Failed | TurnStatus::Cancelled)
                        || copy.is_running()
                })
                .cloned();
            let head = &mut self.turns.tracks[turn.turn.0].heads[turn.turn.1];
            head.undone |= is_undone;
            // Older transcripts leave a failure out.
            let is_news = |copy: &TurnHead| {
                head.status == TurnStatus::Interrupted
                    || (head.status, copy.status) == (TurnStatus::Completed, TurnStatus::Failed)
            };
            if let Some(copy) = ended.filter(is_news) {
                (head.status, head.failure, head.ended_at) =
                    (copy.status, copy.failure, copy.ended_at);
            }
        }
        if let Some((at, place)) = merged.last().map(|last| last.turn) {
            self.overview.tracks[at].last_status = Some(self.turns.tracks[at].heads[place].status);
        }
        self.overview.is_merged = true;
    }
}

/// A response for a turn's tokens that have no response id. A guessed model could be mispriced.
fn rest_of(head: &TurnHead, usage: &Usage, track: &Track, tokens: Tokens) -> Response {
    let (all, models) = (usage.responses(), &track.facts.models);
    let own = head.runs.iter().flat_map(|run| {
        let rest = &all[all.partition_point(|response| response.address < *run.start())..];
        rest.iter().take_while(|response| run.contains(&response.address))
    });
    let own: Vec<_> = own.filter(|response| response.key.is_none()).collect();
    let reported = own.iter().find_map(|response| response.model.as_ref());
    let model = reported.or(models.first().filter(|_| models.len() == 1)).cloned();
    let at = head.started.map(|(_, at)| at).unwrap_or_default();
    let mut rest = Response::unnamed(head.first, at, model, tokens);
    rest.tier = own.iter().find_map(|response| response.tier.clone());
    let cost: Option<f64> = own.iter().map(|one| one.recorded_cost.map(f64::from)).sum();
    rest.recorded_cost = cost.filter(|_| !own.is_empty()).and_then(|cost| cost.try_into().ok());
    rest
}
