//! Merges a session's channels, such as a transcript and a recording, into one list of turns.
//!
//! Each channel may have only some of the turns. A turn is read from the first channel that has it.
//! Its duplicates are matched by response ids or, failing that, by its prompts, replies and
//! commands.

use std::collections::{BTreeSet, HashMap, HashSet};

use turnseal_core::{Timestamp, Tokens};

use crate::digests::TurnDigests;
use crate::{Digests, TurnHead, TurnStatus};

/// At most this many turns with the same digest are tried. Thousands can share `continue`.
const CANDIDATES_MAX: usize = 16;
/// How far two channels' times for one moment can differ.
const SKEW_MILLIS: i64 = 2000;
/// The digest of a turn with no reply and no command.
const NO_WORK: u64 = 0;
/// The digest of a turn with no prompt, as in a stream that does not repeat it.
const NO_PROMPT: u64 = 1;

/// A track's position, and a turn's within it.
pub type TurnPlace = (usize, usize);

/// One way in which a session was recorded: consecutive tracks that share no turn.
pub struct Channel<'a> {
    /// Each track's position, turns and digests.
    pub tracks: Vec<(usize, &'a [TurnHead], &'a Digests)>,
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
    digests: &'a TurnDigests,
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
    by_digest: HashMap<u64, BTreeSet<usize>>,
}

/// The turns of `channels`, which come in order of precedence: each once, and oldest first.
pub fn merge(channels: &[Channel]) -> Vec<Merged> {
    let (blank, mut merger) = (TurnDigests::default(), Merger::default());
    for Channel { tracks, series, is_dated } in channels {
        let mut versions: Vec<Version> = Vec::new();
        for (track, heads, digests) in tracks {
            versions.extend(heads.iter().enumerate().map(|(turn, head)| Version {
                place: (*track, turn),
                head,
                digests: digests.of(&head.id).unwrap_or(&blank),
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
            for response in &version.digests.responses {
                self.by_response.entry(*response).or_insert(place);
            }
            for digest in version.offered() {
                self.by_digest.entry(digest).or_default().insert(place);
            }
        }
    }

    fn by_id(&self, version: &Version) -> Option<usize> {
        version
            .digests
            .responses
            .iter()
            .find_map(|response| self.by_response.get(response))
            .copied()
    }

    /// The search begins at the last turn found, as channels agree on the order.
    fn by_content(&self, version: &Version, from: usize) -> Option<usize> {
        let (mut wanted, mut candidates) = (version.wanted(false), BTreeSet::<usize>::new());
        wanted.extend(version.wanted(true));
        for places in wanted.iter().filter_map(|digest| self.by_digest.get(digest)) {
            candidates.extend(places.range(from..).take(CANDIDATES_MAX));
            candidates.extend(places.iter().rev().take(CANDIDATES_MAX));
        }
        let scored = candidates.into_iter().filter_map(|place| {
            let score = self.slots[place].score(version)?;
            Some((score, place >= from, std::cmp::Reverse(place)))
        });
        scored.max().map(|(_, _, place)| place.0)
    }
}

impl Version<'_> {
    /// The digests to look for in another turn. If that has no prompt, prompts are left out.
    fn wanted(&self, lacks_prompt: bool) -> Vec<u64> {
        let digests: Vec<u64> =
            if lacks_prompt { self.digests.work().collect() } else { self.digests.all().collect() };
        match self.digests.prompts() {
            _ if !digests.is_empty() => digests,
            0 => vec![NO_WORK],
            _ => vec![NO_PROMPT],
        }
    }

    /// The digests by which other channels find this turn.
    fn offered(&self) -> impl Iterator<Item = u64> {
        self.digests
            .all()
            .chain(self.digests.work().next().is_none().then_some(NO_WORK))
            .chain((self.digests.prompts() == 0).then_some(NO_PROMPT))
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
        let theirs: HashSet<u64> = other.digests.work().collect();
        let goes_on = other
            .digests
            .work()
            .next_back()
            .is_some_and(|last| self.digests.work().all(|digest| digest != last));
        let has_ended = matches!(self.head.status, TurnStatus::Cancelled | TurnStatus::Failed);
        self.is_last
            && !has_ended
            && goes_on
            && self.digests.work().all(|digest| theirs.contains(&digest))
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        let has_ids = |version: &Self| !version.digests.responses.is_empty();
        let totals = self.digests.total.zip(other.digests.total);
        has_ids(self) && has_ids(other) || totals.is_some_and(|(ours, theirs)| ours != theirs)
    }
}

impl<'a> Slot<'a> {
    /// Each digest of any version, with its highest count in one version.
    fn offered(&self) -> HashMap<u64, u32> {
        let mut all = HashMap::new();
        for version in &self.versions {
            let mut own = HashMap::<u64, u32>::new();
            version.offered().for_each(|digest| *own.entry(digest).or_default() += 1);
            for (digest, count) in own {
                all.insert(digest, count.max(all.get(&digest).copied().unwrap_or(0)));
            }
        }
        all
    }

    fn lacks_prompt(&self) -> bool {
        self.versions.iter().all(|version| version.digests.prompts() == 0)
    }

    /// A score for `version` being this turn, or `None` if it cannot be.
    fn score(&self, version: &Version) -> Option<(usize, bool)> {
        let wanted = version.wanted(self.lacks_prompt());
        let first = self.versions.first()?;
        if first.series == version.series || self.versions.iter().any(|v| v.conflicts_with(version))
        {
            return None;
        }
        let mut left =
            self.unclaimed.get(&version.series).cloned().unwrap_or_else(|| self.offered());
        let has_reply = version.digests.last_reply().is_some_and(|reply| left.contains_key(&reply));
        let shared = wanted.iter().filter(|digest| claim(&mut left, **digest)).count();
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
        let (offered, wanted) = (self.offered(), version.wanted(self.lacks_prompt()));
        let left = self.unclaimed.entry(version.series).or_insert(offered);
        for digest in wanted {
            claim(left, digest);
        }
        let place = if first.is_start_of(&version) { 0 } else { self.versions.len() };
        self.versions.insert(place, version);
    }

    fn merged(&self) -> Option<Merged> {
        let (first, copies) = self.versions.split_first()?;
        let with = |has: fn(&TurnDigests) -> bool| {
            self.versions.iter().find(|version| has(version.digests))
        };
        let supplier = |version: Option<&Version>| {
            version.map(|v| v.place).filter(|place| *place != first.place)
        };
        let asked = with(|digests| digests.prompts() > 0);
        let spent = with(|digests| !digests.responses.is_empty() || digests.unnamed.total() > 0);
        let charged = spent.or(with(|digests| digests.total.is_some())).unwrap_or(first);
        Some(Merged {
            turn: first.place,
            copies: copies.iter().map(|copy| copy.place).collect(),
            prompt_from: supplier(asked),
            approvals_from: supplier(with(|digests| digests.has_approvals)),
            usage_from: charged.place,
            responses: charged.digests.responses.clone(),
            unnamed: charged.digests.unnamed,
            total: charged.digests.total.filter(|_| spent.is_none()),
            prompts: first.digests.prompts().max(asked.is_some().into()),
            calls: first.digests.calls(),
        })
    }
}

fn claim(digests: &mut HashMap<u64, u32>, digest: u64) -> bool {
    let Some(count) = digests.get_mut(&digest) else { return false };
    *count -= 1;
    if *count == 0 {
        digests.remove(&digest);
    }
    true
}
