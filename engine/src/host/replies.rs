//! A person's side of approvals and questions. A reply counts only for the very request that it
//! names, and only while that is pending in a turn which can still act on it.

use std::collections::HashSet;

use turnseal_core::{Decision, Detail, Event, Item, ItemStatus, ItemUpdate, SessionId};
use turnseal_projections::Lifecycle;

use super::Host;
use super::control::{is_abandoned, read_state};
use crate::journal::now;
use crate::read::{Reader, View, open};
use crate::{Error, Result, boxed};

#[boxed]
pub(crate) async fn decide(
    host: &Host,
    session: &SessionId,
    approval: &str,
    decision: Decision,
    by: &str,
) -> Result<()> {
    let (decision, decided_by) = (Some(decision), Some(by.to_owned()));
    let update =
        ItemUpdate { id: approval.to_owned(), decision, decided_by, ..ItemUpdate::default() };
    reply(host, session, update, |detail| matches!(detail, Detail::Approval { .. })).await
}

#[boxed]
pub(crate) async fn answer(
    host: &Host,
    session: &SessionId,
    question: &str,
    answer: String,
) -> Result<()> {
    let update =
        ItemUpdate { output: Some(answer), ..ItemUpdate::ended(question, ItemStatus::Completed) };
    reply(host, session, update, |detail| matches!(detail, Detail::InputRequest { .. })).await
}

/// Fails if one of `events` would settle a request that [`decide`] or [`answer`] would not.
#[boxed]
pub(crate) async fn check(host: &Host, session: &SessionId, events: &[Event]) -> Result<()> {
    let (mut own, mut has_own_turn) = (HashSet::new(), false);
    for event in events {
        match event {
            Event::TurnStarted { .. } => has_own_turn = true,
            Event::Item { item, .. } => drop(own.insert(&item.id)),
            Event::ItemUpdated { turn, update }
                if !own.contains(&update.id) && (turn.is_some() || !has_own_turn) =>
            {
                check_update(host, session, turn.as_deref(), update).await?;
            }
            _ => {}
        }
    }
    Ok(())
}

async fn check_update(
    host: &Host,
    session: &SessionId,
    turn: Option<&str>,
    update: &ItemUpdate,
) -> Result<()> {
    let grants = update.status.or(update.decision.map(Decision::status))
        == Some(ItemStatus::Completed)
        || update.decision == Some(Decision::Approved);
    let name = turn.map_or_else(|| update.id.clone(), |turn| format!("{turn}:{}", update.id));
    let is_reply = |state: &Lifecycle| match turn
        .is_none_or(|turn| state.latest().is_some_and(|head| head.id == turn))
    {
        true => {
            state.item(&update.id).is_some_and(|item| item.is_request() && item.status.is_open())
        }
        false => update.decision.is_some(),
    };
    if grants
        && host.journal.size(session.as_str()).await? > 0
        && read_state(host, session, is_reply).await?
    {
        let (_, request) = pending(host, session, &name).await?;
        lapse(&request).map_or(Ok(()), |_| Err(Error::NotPending(name)))?;
    }
    Ok(())
}

/// The request that `name` stands for, with its turn, if that is running or waiting for it.
async fn pending(host: &Host, session: &SessionId, name: &str) -> Result<(String, Item)> {
    let find = |state: &Lifecycle| {
        let request = state.request(name).filter(|item| item.status.is_open())?;
        Some((
            state.active()?.id.clone(),
            request.clone(),
            state.waits().contains(&Some(request.id.clone())),
        ))
    };
    match read_state(host, session, find).await? {
        Some((turn, request, waits)) if waits || !is_abandoned(host, session).await? => {
            Ok((turn, request))
        }
        _ => Err(Error::NotPending(name.to_owned())),
    }
}

/// Appends a decision or an answer, and then checks that it was the first. A conditional append
/// would be simpler, but a writer that streams text could make it fail for ever.
async fn reply(
    host: &Host,
    session: &SessionId,
    update: ItemUpdate,
    fits: fn(&Detail) -> bool,
) -> Result<()> {
    let not_pending = || Error::NotPending(update.id.clone());
    let (turn, mut expected) = pending(host, session, &update.id).await?;
    if !fits(&expected.detail) {
        return Err(not_pending());
    }
    let own = ItemUpdate { id: expected.id.clone(), ..update.clone() };
    let given = lapse(&expected).unwrap_or_else(|| own.clone());
    host.journal
        .append(session, &[Event::ItemUpdated { turn: Some(turn.clone()), update: given }])
        .await?;
    expected.amend(&own);
    let latest = |state: &Lifecycle| {
        (state.latest().map(|head| head.id.clone()), state.item(&own.id).cloned())
    };
    let stored = match read_state(host, session, latest).await? {
        (Some(latest), item) if latest == turn => item,
        // The writer has already gone on to another turn.
        _ => item_of(&host.reader, session, &turn, &own.id).await?,
    };
    let is_own =
        stored.is_some_and(|item| (item.detail, item.output) == (expected.detail, expected.output));
    if is_own { Ok(()) } else { Err(not_pending()) }
}

async fn item_of(
    reader: &Reader,
    session: &SessionId,
    turn: &str,
    id: &str,
) -> Result<Option<Item>> {
    let session = open::session_in(&reader.exact(), session.as_str(), View::default()).await?;
    let Some(place) = session.outline().iter().rposition(|head| head.id == turn) else {
        return Ok(None);
    };
    let mut items =
        session.turns(place..place + 1).await?.turns.into_iter().flat_map(|turn| turn.items);
    Ok(items.find(|entry| entry.item.id == format!("{turn}:{id}")).map(|entry| entry.item))
}

/// The update that ends a request whose time is up.
pub(super) fn lapse(request: &Item) -> Option<ItemUpdate> {
    let has_lapsed = request.expires_at().is_some_and(|at| at <= now());
    has_lapsed.then(|| ItemUpdate {
        decision: Some(Decision::Expired),
        ..ItemUpdate::ended(&request.id, ItemStatus::Cancelled)
    })
}
