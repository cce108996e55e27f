//! Links: digests of what a session can share with another. Sessions that share one are of a group.

use turnseal_core::LogId;
use xxhash_rust::xxh3::xxh3_64;

use crate::read::model::{Overview, SharedFacts};

/// A log's links in several lists, to each of which its growth usually only adds.
pub(super) type Links = [Vec<u64>; 5];

pub(super) fn links(log: &LogId, overview: &Overview, shared: SharedFacts) -> Links {
    let facts = overview.tracks.iter().map(|track| &track.facts);
    let relatives = facts.flat_map(|facts| [&facts.parent, &facts.forked_from]).flatten();
    let threads = Vec::from_iter(overview.threads());
    let names = [&*log.name].into_iter().chain(relatives.chain(&threads).map(|id| id.as_str()));
    [
        names.map(|name| xxh3_64(name.split('@').next().unwrap_or(name).as_bytes())).collect(),
        shared.responses.iter().filter_map(|response| response.key).collect(),
        shared.titles.iter().map(|(digest, _)| *digest).collect(),
        shared.digests,
        shared.copies,
    ]
}
