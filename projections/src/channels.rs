//! Merges a session's channels, such as a transcript and a recording, into one list of turns.
//!
//! Each channel may have only some of the turns. A turn is read from the first channel that has it.
//! Its duplicates are matched by response ids or, failing that, by its prompts, replies and
//! commands.

use std::collections::{BTreeSet, HashMap, HashSet};

use turnseal_core::{Timestamp, Tokens};

use crate::marks::TurnMarks;
use crate::{Marks, TurnHead, TurnStatus};

/// At most this many turns with the same digest are tried. Thousands can share `continue`.
const CANDIDATES_MAX: usize = 16;
/// How far two channels' times for one moment can differ.
const SKEW_MILLIS: i64 = 2000;
/// The digest of a turn with no reply and no command.
const SILENCE: u64 = 0;
/// The digest of a turn with no prompt, as in a stream that does not repeat it.
const UNASKED: u64 = 1;

/// A track's position, and a turn's within it.
pub type TurnPlace = (usize, usize);

/// One way in which a session was recorded: consecutive tracks that share no turn.
pub struct Channel<'a> {
    /// Each track's position, turns and digests.
    pub tracks: Vec<(usize, &'a [TurnHead], &'a Marks)>,
    /// Channels with the same series are separate runs, so their turns are never merged.
    pub series: u64,
    /// Whether its timestamps are those of the events, rather than of an import.
    pub is_dated: bool,
}

/// One turn of the conversation.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Merged {
    /// Where it is read from.
    pub turn: TurnPlace,
    /// Its copies in other channels.
    pub copies: Vec<TurnPlace>,
    /// The copy that supplies its prompt, if it has none.
    pub prompt_from: Option<TurnPlace>,
    /// The copy that supplies its requests for permission, if it has none.
    pub approvals_from: Option<TurnPlace>,
    /// The copy, or the turn itself, whose tokens count.
    pub usage_from: TurnPlace,
    /// The digests of the responses in `usage_from`.
    pub responses: Vec<u64>,
    /// The tokens in `usage_from` that belong to no response with an id.
    pub unnamed: Tokens,
    /// The session's running total after it, if that is all that is known.
    pub total: Option<Tokens>,
    /// What the person typed, counted by message.
    pub prompts: u64,
    /// The model's calls.
    pub calls: u64,
}

#[derive(Clone, Copy)]
struct Version<'a> {
    place: TurnPlace,
    head: &'a TurnHead,
    marks: &'a TurnMarks,
    series: u64,
    is_dated: bool,
    /// Whether its channel ends with it, and so may have only its start.
    is_last: bool,
}

struct Slot<'a> {
    /// The turn as each channel has it. The first is the one to read.
    versions: Vec<Version<'a>>,
    at: Timestamp,
    /// For each series, the digests that none of its turns has matched yet.
    unclaimed: HashMap<u64, HashMap<u64, u32>>,
}

#[derive(Default)]
struct Merger<'a> {
    slots: Vec<Slot<'a>>,
    by_response: HashMap<u64, usize>,
    by_mark: HashMap<u64, BTreeSet<usize>>,
}

/// The turns of `channels`, which come in order of precedence: each once, and oldest first.
pub fn merge(channels: &[Channel]) -> Vec<Merged> {
    let (blank, mut merger) = (TurnMarks::default(), Merger::default());
    for Channel { tracks, series, is_dated } in channels {
        let mut versions: Vec<Version> = Vec::new();
        for (track, heads, marks) in tracks {
            versions.extend(heads.iter().enumerate().map(|(turn, head)| Version {
                place: (*track, turn),
                head,
                marks: marks.of(&head.id).unwrap_or(&blank),
                series: *series,
                is_dated: *is_dated,
                is_last: false,
            }));
        }
        versions.last_mut().into_iter().for_each(|last| last.is_last = true);
        merger.add(versions);
    }
    merger.slots.sort_by_key(|slot| slot.at);
    merger.slots.iter().filter_map(Slot::merged).collect()
}

impl<'a> Merger<'a> {
    fn add(&mut self, versions: Vec<Version<'a>>) {
        let (mut previous, mut latest, mut placed) = (0, None, Vec::new());
        for version in versions {
            let found = self.by_id(&version).or_else(|| self.by_content(&version, previous));
            let place = found.unwrap_or(self.slots.len());
            if found.is_none() {
                let at = latest.max(version.head.started.map(|(_, at)| at)).unwrap_or_default();
                self.slots.push(Slot { versions: Vec::new(), at, unclaimed: HashMap::new() });
            }
            let slot = &mut self.slots[place];
            slot.take(version);
            (previous, latest) = (found.unwrap_or(previous), latest.max(Some(slot.at)));
            placed.push((place, version));
        }
        for (place, version) in placed {
            for response in &version.marks.responses {
                self.by_response.entry(*response).or_insert(place);
            }
            for mark in version.offered() {
                self.by_mark.entry(mark).or_default().insert(place);
            }
        }
    }

    fn by_id(&self, version: &Version) -> Option<usize> {
        version.marks.responses.iter().find_map(|response| self.by_response.get(response)).copied()
    }

    /// The search begins at the last turn found, as channels agree on the order.
    fn by_content(&self, version: &Version, from: usize) -> Option<usize> {
        let (mut wanted, mut candidates) = (version.wanted(false), BTreeSet::<usize>::new());
        wanted.extend(version.wanted(true));
        for places in wanted.iter().filter_map(|mark| self.by_mark.get(mark)) {
            candidates.extend(places.range(from..).take(CANDIDATES_MAX));
            candidates.extend(places.iter().rev().take(CANDIDATES_MAX));
        }
        let scored = candidates.into_iter().filter_map(|place| {
            let score = self.slots[place].likeness(version)?;
            Some((score, place >= from, std::cmp::Reverse(place)))
        });
        scored.max().map(|(_, _, place)| place.0)
    }
}

impl Version<'_> {
    /// The digests to look for in another turn. If that has no prompt, prompts are left out.
    fn wanted(&self, is_unasked: bool) -> Vec<u64> {
        let marks: Vec<u64> =
            if is_unasked { self.marks.work().collect() } else { self.marks.marks().collect() };
        match self.marks.prompts() {
            _ if !marks.is_empty() => marks,
            0 => vec![SILENCE],
            _ => vec![UNASKED],
        }
    }

    /// The digests by which other channels find this turn.
    fn offered(&self) -> impl Iterator<Item = u64> {
        self.marks
            .marks()
            .chain(self.marks.work().next().is_none().then_some(SILENCE))
            .chain((self.marks.prompts() == 0).then_some(UNASKED))
    }

    fn span(&self) -> Option<(i64, i64)> {
        let (_, start) = self.head.started.filter(|_| self.is_dated)?;
        Some((start.millis(), self.head.ended_at.map_or(i64::MAX, Timestamp::millis)))
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.span()
            .zip(other.span())
            .is_some_and(|(a, b)| a.0 - SKEW_MILLIS <= b.1 && b.0 - SKEW_MILLIS <= a.1)
    }

    /// Whether `other` is a longer version of this turn, as when a file was imported in mid-turn.
    fn is_start_of(&self, other: &Self) -> bool {
        let theirs: HashSet<u64> = other.marks.work().collect();
        let goes_on = other
            .marks
            .work()
            .next_back()
            .is_some_and(|last| self.marks.work().all(|mark| mark != last));
        let has_ended = matches!(self.head.status, TurnStatus::Cancelled | TurnStatus::Failed);
        self.is_last
            && !has_ended
            && goes_on
            && self.marks.work().all(|mark| theirs.contains(&mark))
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        let has_ids = |version: &Self| !version.marks.responses.is_empty();
        let totals = self.marks.total.zip(other.marks.total);
        has_ids(self) && has_ids(other) || totals.is_some_and(|(ours, theirs)| ours != theirs)
    }
}

impl<'a> Slot<'a> {
    /// Each digest of any version, with its highest count in one version.
    fn offered(&self) -> HashMap<u64, u32> {
        let mut all = HashMap::new();
        for version in &self.versions {
            let mut own = HashMap::<u64, u32>::new();
            version.offered().for_each(|mark| *own.entry(mark).or_default() += 1);
            for (mark, count) in own {
                all.insert(mark, count.max(all.get(&mark).copied().unwrap_or(0)));
            }
        }
        all
    }

    fn is_unasked(&self) -> bool {
        self.versions.iter().all(|version| version.marks.prompts() == 0)
    }

    /// A score for `version` being this turn, or `None` if it cannot be.
    fn likeness(&self, version: &Version) -> Option<(usize, bool)> {
        let wanted = version.wanted(self.is_unasked());
        let first = self.versions.first()?;
        if first.series == version.series || self.versions.iter().any(|v| v.conflicts_with(version))
        {
            return None;
        }
        let mut left =
            self.unclaimed.get(&version.series).cloned().unwrap_or_else(|| self.offered());
        let has_reply = version.marks.last_reply().is_some_and(|reply| left.contains_key(&reply));
        let shared = wanted.iter().filter(|mark| claim(&mut left, **mark)).count();
        let overlaps = self.versions.iter().any(|known| known.overlaps(version));
        let is_same = shared == wanted.len()
            || shared > 0 && (overlaps || first.is_start_of(version))
            || shared * 2 > wanted.len() && has_reply;
        is_same.then_some((shared, overlaps))
    }

    fn take(&mut self, version: Version<'a>) {
        let Some(first) = self.versions.first().copied() else {
            return self.versions.push(version);
        };
        let (offered, wanted) = (self.offered(), version.wanted(self.is_unasked()));
        let left = self.unclaimed.entry(version.series).or_insert(offered);
        for mark in wanted {
            claim(left, mark);
        }
        let place = if first.is_start_of(&version) { 0 } else { self.versions.len() };
        self.versions.insert(place, version);
    }

    fn merged(&self) -> Option<Merged> {
        let (first, copies) = self.versions.split_first()?;
        let with =
            |has: fn(&TurnMarks) -> bool| self.versions.iter().find(|version| has(version.marks));
        let donor = |version: Option<&Version>| {
            version.map(|v| v.place).filter(|place| *place != first.place)
        };
        let asked = with(|marks| marks.prompts() > 0);
        let spent = with(|marks| !marks.responses.is_empty() || marks.unnamed.total() > 0);
        let charged = spent.or(with(|marks| marks.total.is_some())).unwrap_or(first);
        Some(Merged {
            turn: first.place,
            copies: copies.iter().map(|copy| copy.place).collect(),
            prompt_from: donor(asked),
            approvals_from: donor(with(|marks| marks.has_approvals)),
            usage_from: charged.place,
            responses: charged.marks.responses.clone(),
            unnamed: charged.marks.unnamed,
            total: charged.marks.total.filter(|_| spent.is_none()),
            prompts: first.marks.prompts().max(asked.is_some().into()),
            calls: first.marks.calls(),
        })
    }
}

fn claim(marks: &mut HashMap<u64, u32>, mark: u64) -> bool {
    let Some(count) = marks.get_mut(&mark) else { return false };
    *count -= 1;
    if *count == 0 {
        marks.remove(&mark);
    }
    true
}
