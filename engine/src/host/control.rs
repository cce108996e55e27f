//! Operations on a session that need no lock, such as queueing, cancelling and deciding. Any process
//! may call them. [`Recorder`](crate::Recorder) documents each one.

use turnseal_core::{
    Decision, Detail, Event, Item, ItemStatus, ItemUpdate, Outcome, Record, Route, SessionId,
    SessionInfo, TitleOrigin,
};
use turnseal_log::Append;
use turnseal_projections::{Lifecycle, Projection};

use super::Host;
use super::turn::lapse;
use crate::journal::{Journal, Projector, now, storable};
use crate::read::{Reader, View, naming, open};
use crate::{Error, Result, boxed};

#[boxed]
pub(crate) async fn create(
    journal: &Journal,
    session: &SessionId,
    info: SessionInfo,
) -> Result<()> {
    create_with(journal, session, vec![storable(now(), &Event::SessionInfo(info))?]).await
}

#[boxed]
pub(crate) async fn state(host: &Host, session: &SessionId) -> Result<Lifecycle> {
    read_state(host, session, Lifecycle::clone).await
}

pub(crate) async fn queue(
    journal: &Journal,
    session: &SessionId,
    prompt: impl Into<String>,
) -> Result<String> {
    let queued = Event::TurnQueued { turn: None, prompt: Some(prompt.into()) };
    let seqs = journal.append(session, &[queued]).await?;
    Ok(turnseal_projections::turn_id_at(seqs.start))
}

#[boxed]
pub(crate) async fn cancel(host: &Host, session: &SessionId, turn: Option<&str>) -> Result<bool> {
    let slot = host.slots.get(session);
    let mut lifecycle = slot.lifecycle.lock().await;
    loop {
        let state = lifecycle.catch_up(&host.journal).await?;
        let active = state
            .active()
            .map(|head| head.id.clone())
            .filter(|id| turn.is_none_or(|turn| turn == id));
        let Some(queued) = state.queued().map(|(id, _)| id).find(|id| Some(*id) == turn) else {
            let Some(id) = active else { return Ok(false) };
            host.journal.append(session, &[Event::TurnCancelling { turn: Some(id) }]).await?;
            return Ok(true);
        };
        // The append is conditional, because a turn that has just begun must be ended by its writer.
        let ended = Event::TurnEnded {
            turn: Some(queued.to_owned()),
            status: Outcome::Cancelled,
            failure: None,
        };
        let append = Append::new(session.as_str(), vec![storable(now(), &ended)?]);
        if host.journal.write_at(lifecycle.size, append).await?.is_some() {
            return Ok(true);
        }
    }
}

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

pub(crate) async fn answer(
    host: &Host,
    session: &SessionId,
    question: &str,
    answer: impl Into<String>,
) -> Result<()> {
    let update = ItemUpdate {
        output: Some(answer.into()),
        ..ItemUpdate::ended(question, ItemStatus::Completed)
    };
    reply(host, session, update, |detail| matches!(detail, Detail::InputRequest { .. })).await
}

#[boxed]
pub(crate) async fn set_title(
    journal: &Journal,
    session: &SessionId,
    text: &str,
    origin: TitleOrigin,
) -> Result<()> {
    naming::require(journal, session).await?;
    journal.append(session, &[Event::Title { text: text.to_owned(), origin }]).await.map(drop)
}

#[boxed]
pub(crate) async fn hold_route(
    journal: &Journal,
    session: &SessionId,
    route: Option<Route>,
) -> Result<()> {
    naming::require(journal, session).await?;
    journal.append(session, &[Event::RouteHeld { route }]).await.map(drop)
}

#[boxed]
pub(crate) async fn close_session(host: &Host, session: &SessionId) -> Result<u64> {
    let (is_closed, generation) =
        read_state(host, session, |state| (state.is_closed(), state.generation())).await?;
    if !is_closed {
        let closed = Event::SessionClosed { generation: generation.saturating_add(1) };
        match host.journal.append(session, &[closed]).await {
            Ok(_) | Err(Error::Closed(_)) => {}
            Err(error) => return Err(error),
        }
    }
    let generation = read_state(host, session, Lifecycle::generation).await?;
    unload(host, session).await.map(|()| generation)
}

#[boxed]
pub(crate) async fn reopen(host: &Host, session: &SessionId) -> Result<()> {
    if read_state(host, session, Lifecycle::is_closed).await? {
        host.journal.append(session, &[Event::SessionReopened]).await?;
    }
    Ok(())
}

#[boxed]
pub(crate) async fn unload(host: &Host, session: &SessionId) -> Result<()> {
    host.slots.get(session).lifecycle.lock().await.save(&host.journal).await?;
    host.slots.forget(session);
    Ok(())
}

/// Calls `read` with a session's current state. It fails if there is no such session.
pub(super) async fn read_state<T>(
    host: &Host,
    session: &SessionId,
    read: impl FnOnce(&Lifecycle) -> T,
) -> Result<T> {
    let slot = host.slots.get(session);
    let mut lifecycle = slot.lifecycle.lock().await;
    let found = read(lifecycle.catch_up(&host.journal).await?);
    if lifecycle.size == 0 { Err(naming::absence(&host.journal, session).await) } else { Ok(found) }
}

pub(super) async fn create_with(
    journal: &Journal,
    session: &SessionId,
    records: Vec<Record>,
) -> Result<()> {
    let written = journal.write_at(0, Append::new(session.as_str(), records)).await?;
    written.map(drop).ok_or_else(|| Error::Exists(session.clone()))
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
    let pending = |state: &Lifecycle| {
        let request =
            state.item(&update.id).filter(|item| fits(&item.detail) && item.status.is_open())?;
        Some((state.active()?.id.clone(), request.clone()))
    };
    let (turn, mut expected): (String, Item) =
        read_state(host, session, pending).await?.ok_or_else(not_pending)?;
    let given = lapse(&expected).unwrap_or_else(|| update.clone());
    host.journal
        .append(session, &[Event::ItemUpdated { turn: Some(turn.clone()), update: given }])
        .await?;
    expected.amend(&update);
    let latest = |state: &Lifecycle| {
        (state.latest().map(|head| head.id.clone()), state.item(&update.id).cloned())
    };
    let stored = match read_state(host, session, latest).await? {
        (Some(latest), item) if latest == turn => item,
        // The writer has already gone on to another turn.
        _ => item_of(&host.reader, session, &turn, &update.id).await?,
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

pub(crate) async fn project<P: Projection>(
    journal: &Journal,
    session: &SessionId,
    name: &str,
) -> Result<P> {
    naming::require(journal, session).await?;
    let mut projector = Projector::<P>::new(session.as_str(), &format!("host/{name}"));
    projector.catch_up(journal).await?;
    projector.save(journal).await?;
    Ok(projector.state)
}
