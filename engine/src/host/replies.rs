//! A person's side of approvals and questions. A reply counts only for the very request that it
//! names, and only while that is pending in a turn which can still act on it.

use std::collections::HashMap;

use turnseal_core::{Decision, Detail, Event, Item, ItemStatus, ItemUpdate, SessionId};
use turnseal_projections::{Lifecycle, TurnStatus};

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
    let (mut replaced, mut has_own_turn) = (HashMap::new(), false);
    for event in events {
        match event {
            Event::TurnStarted { .. } => has_own_turn = true,
            Event::Item { turn: None, .. } | Event::ItemUpdated { turn: None, .. }
                if has_own_turn => {}
            Event::Item { turn, item } if item.is_request() => {
                let stored = stored_request(host, session, turn.as_deref(), &item.id).await?;
                let replaces = stored.is_some_and(|stored| stored != *item);
                *replaced.entry(&item.id).or_default() |= replaces;
                if replaces && item.status == ItemStatus::Completed {
                    ensure_pending(host, session, turn.as_deref(), &item.id).await?;
                }
            }
            Event::ItemUpdated { turn, update } if grants(update) => match replaced.get(&update.id)
            {
                Some(true) => return Err(Error::NotPending(update.id.clone())),
                _ => {
                    check_update(
                        host,
                        session,
                        turn.as_deref(),
                        update,
                        replaced.contains_key(&update.id),
                    )
                    .await?
                }
            },
            _ => {}
        }
    }
    Ok(())
}

fn grants(update: &ItemUpdate) -> bool {
    update.status.or(update.decision.map(Decision::status)) == Some(ItemStatus::Completed)
        || update.decision == Some(Decision::Approved)
}

fn is_latest(state: &Lifecycle, turn: Option<&str>) -> bool {
    turn.is_none_or(|turn| state.latest().is_some_and(|head| head.id == turn))
}

/// The request with this id in `turn`, if that is the latest.
async fn stored_request(
    host: &Host,
    session: &SessionId,
    turn: Option<&str>,
    id: &str,
) -> Result<Option<Item>> {
    let find = |state: &Lifecycle| {
        state.item(id).filter(|item| item.is_request() && is_latest(state, turn)).cloned()
    };
    match host.journal.size(session.as_str()).await? {
        0 => Ok(None),
        _ => read_state(host, session, find).await,
    }
}

/// `is_own` says that the request came in the same batch.
async fn check_update(
    host: &Host,
    session: &SessionId,
    turn: Option<&str>,
    update: &ItemUpdate,
    is_own: bool,
) -> Result<()> {
    let is_reply = match stored_request(host, session, turn, &update.id).await? {
        Some(request) => request.status.is_open(),
        None if is_own
            || update.decision.is_none()
            || host.journal.size(session.as_str()).await? == 0 =>
        {
            false
        }
        None => !read_state(host, session, |state| is_latest(state, turn)).await?,
    };
    if is_reply { ensure_pending(host, session, turn, &update.id).await } else { Ok(()) }
}

async fn ensure_pending(
    host: &Host,
    session: &SessionId,
    turn: Option<&str>,
    id: &str,
) -> Result<()> {
    let name = turn.map_or_else(|| id.to_owned(), |turn| format!("{turn}:{id}"));
    let (_, request) = pending(host, session, &name).await?;
    lapse(&request).map_or(Ok(()), |_| Err(Error::NotPending(name)))
}

/// The request that `name` stands for, with its turn, if that is running or waiting for it.
async fn pending(host: &Host, session: &SessionId, name: &str) -> Result<(String, Item)> {
    let find = |state: &Lifecycle| {
        let request = state.request(name).filter(|item| item.status.is_open())?;
        Some((
            state.active().filter(|head| head.status != TurnStatus::Cancelling)?.id.clone(),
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
    let is_own = stored.is_some_and(|item| {
        (item.detail, item.output, item.text, item.input)
            == (expected.detail, expected.output, expected.text, expected.input)
    });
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
