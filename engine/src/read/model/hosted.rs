//! Turns that a host ran through an agent, and that the agent's imported file holds too. They count
//! in the host's session.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use turnseal_core::{SessionId, Tokens};
use turnseal_projections::Response;

use super::Overview;

/// For each imported session, the sessions whose hosts ran turns in it.
pub(crate) type Hosts = BTreeMap<SessionId, BTreeSet<SessionId>>;

pub(crate) fn hosts(sessions: &[(&SessionId, &Overview)]) -> Hosts {
    let mut hosts = Hosts::new();
    for (id, overview) in sessions {
        for thread in overview.threads().filter(|thread| thread != *id) {
            hosts.entry(thread).or_default().insert((*id).clone());
        }
    }
    hosts.retain(|thread, _| sessions.binary_search_by_key(&thread, |(id, _)| id).is_ok());
    hosts
}

/// The keys of the `imported` responses that the `hosted` ones without an id stand for. An agent's
/// output may give only each turn's sum, so one stands for a run that adds up to exactly its tokens.
pub(super) fn summed(hosted: &[Response], imported: &[Response]) -> Vec<u64> {
    let mut sums = vec![Tokens::default()];
    imported.iter().for_each(|one| sums.push(sums[sums.len() - 1].plus(one.tokens)));
    let ends: HashMap<u64, usize> = sums.iter().map(|sum| sum.total()).zip(0..).collect();
    let (mut keys, mut next) = (Vec::new(), 0);
    for wanted in hosted.iter().filter(|one| one.key.is_none()).map(|one| one.tokens) {
        let run = |start: usize| {
            let sum = sums[start].plus(wanted);
            ends.get(&sum.total())
                .filter(|end| **end > start && sums[**end] == sum)
                .map(|end| start..*end)
        };
        if let Some(run) = (next..imported.len()).find_map(run) {
            next = run.end;
            keys.extend(imported[run].iter().filter_map(|one| one.key));
        }
    }
    keys
}
