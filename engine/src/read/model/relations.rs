//! Relations between sessions: responses that forks copied, and titles kept in another's file.
//!
//! They are a function of all sessions' models together, so the order of import does not matter.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::iter::successors;

use serde::{Deserialize, Serialize};
use turnseal_core::{SessionId, Timestamp, Tokens};
use turnseal_projections::Response;

use super::{Overview, SharedFacts, hosted};
use crate::journal::digest;

pub(crate) const TABLE: &str = "relations";
const FORK_DEPTH_MAX: usize = 1000;

/// Only sessions that are related to another have an entry.
pub(crate) type Relations = BTreeMap<SessionId, Relation>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Relation {
    /// The tokens of the responses that it owns, if they differ from the total in its log.
    pub(crate) usage: Option<Tokens>,
    /// The sessions that own the history that it copied.
    pub(crate) copied_from: BTreeSet<SessionId>,
    /// The sessions whose hosts ran turns in it.
    pub(crate) hosts: BTreeSet<SessionId>,
    pub(crate) title: Option<String>,
    /// The keys of the responses that it copied, by the session that owns them.
    copies: BTreeMap<SessionId, BTreeSet<u64>>,
    /// Its own responses for which a fork's copy has larger token counts, with those counts.
    raised: BTreeMap<u64, Response>,
}

impl Relation {
    /// Returns the owner if `response` is a copy. Otherwise gives it its final token counts.
    pub(crate) fn settle(&self, response: &mut Response) -> Option<&SessionId> {
        let key = response.key?;
        self.raised.get(&key).into_iter().for_each(|largest| response.raise(largest));
        self.copies.iter().find_map(|(owner, keys)| keys.contains(&key).then_some(owner))
    }
}

/// A sort key that puts the owner of a response before the sessions that copied it.
fn seniority(overview: &Overview) -> (Option<Timestamp>, bool) {
    let facts = || overview.tracks.iter().filter(|s| s.extent.is_conversation()).map(|s| &s.facts);
    (
        facts().filter_map(|facts| facts.started_at).min(),
        facts().any(|facts| facts.forked_from.is_some()),
    )
}

/// Changes whenever the result of [`relate`] could.
pub(crate) fn stamp(sessions: &[(&SessionId, &Overview)]) -> u64 {
    let each = sessions.iter().map(|(id, overview)| {
        (
            id,
            overview.shared_digest,
            seniority(overview),
            Vec::from_iter(overview.threads()),
            overview.tracks.first().map(|s| &s.facts.forked_from),
        )
    });
    digest(&each.collect::<Vec<_>>())
}

/// The response keys and digests that link one session to another.
pub(crate) struct Overlap {
    keys: HashSet<u64>,
    digests: HashSet<u64>,
}

impl SharedFacts {
    /// The keys of its responses, and the digests that it looks for in other sessions.
    pub(crate) fn claims(self) -> (Vec<u64>, Vec<u64>) {
        let titled = self.titles.iter().map(|(digest, _)| *digest);
        let keys = self.responses.iter().filter_map(|response| response.key);
        (keys.collect(), self.copies.into_iter().chain(titled).collect())
    }
}

impl Overlap {
    /// From each session's [`SharedFacts::claims`].
    pub(crate) fn new(claims: Vec<(Vec<u64>, Vec<u64>)>) -> Self {
        let (keys, digests): (Vec<_>, Vec<_>) = claims.into_iter().unzip();
        let mut keys = Vec::from_iter(keys.into_iter().flatten());
        keys.sort_unstable();
        let repeated = keys.chunk_by(u64::eq).filter_map(|same| same.get(1).copied());
        Self { keys: repeated.collect(), digests: digests.into_iter().flatten().collect() }
    }

    /// Cuts `shared` down to what [`relate`] needs, so that a large store's parts fit in memory
    /// together. The responses that no other session has are summed into one.
    pub(crate) fn pare(&self, shared: SharedFacts) -> SharedFacts {
        let is_common = |response: &Response| response.key.is_some_and(|k| self.keys.contains(&k));
        let (mut responses, own): (Vec<_>, Vec<_>) =
            shared.responses.into_iter().partition(is_common);
        let tokens = own.iter().map(|response| response.tokens).sum();
        responses
            .extend(own.first().map(|one| Response::unnamed(one.address, one.at, None, tokens)));
        responses.shrink_to_fit();
        let digests =
            shared.digests.iter().filter(|digest| self.digests.contains(digest)).copied().collect();
        SharedFacts { responses, digests, ..shared }
    }
}

/// `sessions` are in order of id, and `shared` holds each one's part.
pub(crate) fn relate<'a>(
    sessions: &[(&'a SessionId, &'a Overview)],
    shared: &[SharedFacts],
) -> Relations {
    let mut order: Vec<(&SessionId, &Overview, &SharedFacts)> = sessions
        .iter()
        .zip(shared)
        .map(|((id, overview), shared)| (*id, *overview, shared))
        .collect();
    let hosts = hosted::hosts(sessions);
    let is_host =
        |host: &SessionId, of: &SessionId| hosts.get(of).is_some_and(|all| all.contains(host));
    let mut holders = HashMap::<u64, u32>::new();
    for key in
        shared.iter().flat_map(|shared| &shared.responses).filter_map(|response| response.key)
    {
        *holders.entry(key).or_default() += 1;
    }
    let parent = |(id, overview): &(&'a SessionId, &'a Overview)| {
        let named = overview.tracks.iter().find_map(|track| track.facts.forked_from.as_ref());
        Some((*id, named?))
    };
    let parents: HashMap<_, _> = sessions.iter().filter_map(parent).collect();
    // The count is bounded, as sessions can name one another.
    let ancestors =
        |id| successors(Some(id), |id| parents.get(id).copied()).take(FORK_DEPTH_MAX).count();
    // A fork can keep its parent's first timestamp and name no parent. The session with the
    // earliest response of its own then counts as older, which no later resume can change.
    order.sort_by_cached_key(|(id, overview, shared)| {
        let own =
            shared.responses.iter().find(|r| r.key.is_none_or(|key| holders.get(&key) == Some(&1)));
        (seniority(overview), ancestors(*id), own.map(|response| response.at), *id)
    });

    // A copy may lack token counts or have the final ones, so the largest are used.
    let mut owners: HashMap<u64, (&SessionId, Response)> = HashMap::new();
    let mut titles: HashMap<u64, &String> = HashMap::new();
    let mut originals: HashMap<u64, Option<&SessionId>> =
        shared.iter().flat_map(|shared| &shared.copies).map(|digest| (*digest, None)).collect();
    for (id, _, shared) in &order {
        for digest in &shared.digests {
            originals.entry(*digest).and_modify(|first| *first = first.or(Some(id)));
        }
        for (key, response) in shared.responses.iter().filter_map(|r| Some((r.key?, r))) {
            match owners.entry(key).or_insert_with(|| (id, response.clone())) {
                // A host's counts stand, as it may have added what its responses lack under no id.
                (owner, _) if is_host(owner, id) => {}
                owned if is_host(id, owned.0) => *owned = (id, response.clone()),
                (_, largest) => largest.raise(response),
            }
        }
        titles.extend(shared.titles.iter().map(|(digest, title)| (*digest, title)));
    }

    let responses = |id: &SessionId| {
        sessions
            .binary_search_by_key(&id, |(id, _)| *id)
            .map_or(&[][..], |at| &shared[at].responses)
    };
    for (thread, host) in
        hosts.iter().flat_map(|(thread, all)| all.iter().map(move |host| (thread, host)))
    {
        for key in hosted::summed(responses(host), responses(thread)) {
            owners
                .entry(key)
                .and_modify(|(owner, _)| *owner = if *owner == thread { host } else { *owner });
        }
    }
    let mut relations = Relations::new();
    for (id, overview, shared) in order {
        let (mut relation, mut usage) = (Relation::default(), Tokens::default());
        for response in &shared.responses {
            match response.key.and_then(|key| owners.get_key_value(&key)) {
                Some((key, (owner, _))) if *owner != id => {
                    relation.copies.entry((*owner).clone()).or_default().insert(*key);
                }
                Some((key, (_, largest))) if largest != response => {
                    relation.raised.insert(*key, largest.clone());
                    usage = usage.plus(largest.tokens);
                }
                _ => usage = usage.plus(response.tokens),
            }
        }
        relation.hosts = hosts.get(id).cloned().unwrap_or_default();
        relation.copied_from.extend(relation.copies.keys().chain(&relation.hosts).cloned());
        let copied = shared.copies.iter().filter_map(|digest| *originals.get(digest)?);
        relation.copied_from.extend(copied.filter(|first| *first != id).cloned());
        let typed = overview.tracks.first().filter(|track| track.extent.source.is_none());
        relation.copied_from.extend(typed.and_then(|track| track.facts.forked_from.clone()));
        relation.usage = Some(usage).filter(|usage| *usage != overview.usage);
        // A title goes to the oldest session with its digest, and not to that one's forks.
        relation.title =
            shared.digests.iter().filter_map(|digest| titles.remove(digest)).last().cloned();
        if relation != Relation::default() {
            relations.insert(id.clone(), relation);
        }
    }
    relations
}
