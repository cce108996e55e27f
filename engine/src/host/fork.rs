//! Forking: creating a session that begins with a copy of another's events.

use std::collections::HashSet;

use turnseal_core::{
    Address, Entry, Event, ForkPoint, Outcome, Seq, SessionId, SessionInfo, TrackId,
};
use turnseal_projections::{Outline, Projection, TurnHead, TurnStatus, turn_id_at};

use super::control;
use crate::journal::{now, storable};
use crate::read::{Reader, View, open};
use crate::{Error, Result, boxed};

#[boxed]
pub(crate) async fn fork(
    reader: &Reader,
    query: &str,
    at: Option<Seq>,
    new: &SessionId,
) -> Result<ForkPoint> {
    if open::append_target(reader, new.clone()).await? != *new {
        return Err(Error::Exists(new.clone()));
    }
    let parent = open::session_in(&reader.exact(), query, View { at, ..View::default() }).await?;
    let summary = parent.summary();
    if let Some(seq) = at.filter(|seq| *seq >= summary.records) {
        return Err(Error::NoSuchSource {
            session: summary.id.clone(),
            wanted: format!("record {seq}"),
        });
    }
    // The copy of an event that was not read whole would pass for the original.
    let mut tracks = parent.overview.tracks.iter();
    if tracks.any(|track| track.extent.id == TrackId::TYPED && track.tally.unreadable > 0) {
        return Err(Error::TooDense);
    }
    let (mut events, mut records) = (parent.conversation(), Vec::new());
    let mut copy = Outline::default();
    while let Some(batch) = events.next().await? {
        for row in batch.into_iter().filter(|row| !row.entry.event.is_reserved()) {
            let Entry { address: Address { seq, .. }, at, mut event } = row.entry;
            // Such a turn's id is made from its sequence number, which the copy must keep or state.
            if let Event::TurnStarted { turn: turn @ None, .. }
            | Event::TurnQueued { turn: turn @ None, .. } = &mut event
            {
                let empty = storable(at, &Event::SessionInfo(SessionInfo::default()))?;
                records.resize(records.len().max(seq as usize), empty);
                *turn = (records.len() as Seq != seq).then(|| turn_id_at(seq));
            }
            let address = Address { seq: records.len() as Seq, index: 0 };
            let entry = Entry { address, at, event: inherited(event) };
            records.push(storable(entry.at, &entry.event)?);
            copy.apply(&entry);
        }
    }
    events.ensure_whole()?;
    // A turn also ends when its file ends, its writer dies or its session closes. The copy needs an
    // event for such an end.
    let open = copy.heads().iter().filter(|head| !head.status.has_ended());
    let open: HashSet<_> = open.map(|head| &head.id).collect();
    for head in parent.outline().into_iter().filter(|head| open.contains(&head.id)) {
        if let Some(end) = end_of(head) {
            records.push(storable(head.ended_at.unwrap_or_else(now), &end)?);
        }
    }
    let point = ForkPoint { session: summary.id.clone(), seq: summary.records.checked_sub(1) };
    let info = SessionInfo { forked_from: Some(point.clone()), ..SessionInfo::default() };
    records.push(storable(now(), &Event::SessionInfo(info))?);
    control::create_with(&reader.journal, new, records).await.map(|()| point)
}

fn end_of(head: &TurnHead) -> Option<Event> {
    let status = match head.status {
        TurnStatus::Completed => Outcome::Completed,
        TurnStatus::Cancelled => Outcome::Cancelled,
        TurnStatus::Interrupted => Outcome::Interrupted,
        _ => return None,
    };
    Some(Event::TurnEnded { turn: Some(head.id.clone()), status, failure: None })
}

/// The fork's copy of an event. An event that is not inherited becomes an empty one, so that
/// sequence numbers, and the ids made from them, stay the same.
fn inherited(event: Event) -> Event {
    match event {
        Event::SessionInfo(SessionInfo { agent, cwd, branch, .. }) => {
            Event::SessionInfo(SessionInfo { agent, cwd, branch, ..SessionInfo::default() })
        }
        // Usage without a response id could not be told from the parent's, and would count twice.
        Event::Usage { response: None, .. }
        | Event::Billing { response: None, .. }
        | Event::RunnerState { .. }
        | Event::Steering { .. }
        | Event::TurnWaiting { .. }
        | Event::RunStarted(_)
        | Event::RunEnded(_)
        | Event::SessionReopened => Event::SessionInfo(SessionInfo::default()),
        Event::SessionClosed { .. } => {
            Event::TurnEnded { turn: None, status: Outcome::Cancelled, failure: None }
        }
        Event::EnvironmentRecorded { environment, .. } => {
            Event::EnvironmentRecorded { environment, teardown: Vec::new() }
        }
        other => other,
    }
}
