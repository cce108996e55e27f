//! Records agents as they run, from their streams, hooks and files, and follows the store as it
//! grows.

pub(crate) mod collect;
pub(crate) mod git;
pub(crate) mod inbox;
mod notifier;
pub(crate) mod recording;
pub(crate) mod tail;
pub(crate) mod transcript;
pub(crate) mod watch;

use turnseal_core::{Record, Seq, Timestamp, TrackId};
use turnseal_formats::Identity;

use crate::journal::Journal;

/// The most payload that a live writer puts in one append.
const BATCH_BYTES_MAX: usize = 32 << 20;
const BATCH_RECORDS_MAX: usize = 100_000;

/// The record that opens a live track. `origin` stands where a file's path would.
fn opening(
    journal: &Journal,
    identity: &Identity,
    track: TrackId,
    origin: &str,
    at: Timestamp,
) -> Record {
    journal.captured(Record::source(at, identity.format, track, &identity.source(origin, at)))
}

/// The track of a recording, or of a host's transcript, whose first record is `first`.
fn track_from(first: Seq) -> TrackId {
    let source = u32::try_from(first).unwrap_or(u32::MAX).saturating_add(TrackId::HOOKS.source + 1);
    TrackId { source, generation: 1 }
}

/// Cuts records into appends.
fn batches(records: impl IntoIterator<Item = Record>) -> impl Iterator<Item = Vec<Record>> {
    let mut records = records.into_iter().peekable();
    std::iter::from_fn(move || {
        let (mut batch, mut bytes) = (vec![records.next()?], 0);
        while let Some(record) = records.next_if(|next| {
            bytes += next.payload.len();
            bytes <= BATCH_BYTES_MAX && batch.len() < BATCH_RECORDS_MAX
        }) {
            batch.push(record);
        }
        Some(batch)
    })
}
