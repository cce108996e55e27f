//! The events of some records of a session, read without opening its turns.

use std::ops::Range;

use turnseal_core::{Address, Seq, TrackId};

use super::turns::Index;
use crate::journal::TrackEntry;
use crate::read::index::Focus;
use crate::read::model::{TrackTurns, TurnIndex};
use crate::read::reader::Reader;
use crate::{Result, boxed};

/// The events of consecutive records.
#[derive(Debug)]
#[non_exhaustive]
pub struct EventRange {
    /// From every file and generation, in the order of their records.
    pub events: Vec<TrackEntry>,
    /// How many records the session has.
    pub records: Seq,
    /// Whether any of the session's records is known to be lost.
    pub damaged: bool,
}

#[boxed]
pub(crate) async fn events_in(
    reader: &Reader,
    query: &str,
    seqs: Range<Seq>,
) -> Result<EventRange> {
    let mut catalog = reader.catalog(Focus::Named(&[query])).await?;
    let id = catalog.resolve(query)?;
    if let Some(masking) = &reader.masking {
        let mut relations = catalog.relations().await?;
        catalog.mask(&**masking, &mut relations, &[&id]).await?;
    }
    let (size, overview) = catalog.get(&id)?.clone();
    let mut records =
        reader.journal.records_of(catalog.log(&id)?).with_overlay(catalog.overlay(&id)?).expanded();
    let within = |own: Range<Seq>| own.start.max(seqs.start)..own.end.min(seqs.end);
    let mut tracks = Vec::from_iter(overview.tracks.iter().map(|t| (t.extent.id, t.extent.seqs())));
    // A file's decoder starts from a snapshot, unless it starts at the file's first record.
    let is_entered = |(id, own): &(TrackId, Range<Seq>)| {
        *id != TrackId::TYPED && own.start < seqs.start && seqs.start < own.end
    };
    let mut turns = Vec::new().into_iter();
    if tracks.iter().any(is_entered) {
        turns = catalog.part::<TurnIndex>(&id).await?.tracks.into_iter();
    }
    drop(catalog);
    // Amendments are typed records, but no part of that track's extent.
    match tracks.iter().position(|(id, _)| *id == TrackId::TYPED) {
        Some(at) => tracks[at].1 = 0..size,
        None => tracks.push((TrackId::TYPED, 0..size)),
    }
    let mut events = Vec::new();
    for (track, own) in tracks {
        let (wanted, spans) = (within(own.clone()), turns.next().map(|turns| turns.spans));
        if wanted.is_empty() {
            continue;
        }
        let turns = TrackTurns { spans: spans.unwrap_or_default(), ..TrackTurns::default() };
        let index = Index { tracks: vec![(track, own.end, turns)], turns: Vec::new() };
        let run = Address { seq: wanted.start, index: 0 }..=Address {
            seq: wanted.end - 1,
            index: u32::MAX,
        };
        let entries = index.collect(0, &[run], &mut records).await?;
        events.extend(entries.into_iter().map(|entry| TrackEntry { entry, track }));
    }
    events.sort_by_key(|event| event.entry.address);
    Ok(EventRange { events, records: size, damaged: overview.damaged || !records.lost.is_empty() })
}
