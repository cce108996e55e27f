//! Operations on a session that need no lock, such as queueing, steering and cancelling. Any process
//! may call them. [`Recorder`](crate::Recorder) documents each one.

use turnseal_core::{Event, Outcome, Record, Route, SessionId, SessionInfo, TitleOrigin};
use turnseal_log::Append;
use turnseal_projections::{Lifecycle, Projection, Turn};

use super::Host;
use crate::journal::{Journal, Projector, now, storable};
use crate::read::{Focus, naming};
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

#[boxed]
pub(crate) async fn latest_turn(host: &Host, session: &SessionId) -> Result<Option<Turn>> {
    let is_gone = is_abandoned(host, session).await?;
    read_state(host, session, |state| state.turn(is_gone)).await
}

/// Whether the session has no running writer.
pub(super) async fn is_abandoned(host: &Host, session: &SessionId) -> Result<bool> {
    let size = host.journal.size(session.as_str()).await?;
    host.journal.is_abandoned(&host.journal.log(session.as_str()), size).await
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
    let Some(was_running) = cancel_turn(host, session, turn).await? else { return Ok(false) };
    if was_running {
        cancel_subagents(host, session).await?;
    }
    Ok(true)
}

/// Cancels the queued and running turns of the session's subagents, and of theirs.
async fn cancel_subagents(host: &Host, session: &SessionId) -> Result<()> {
    let family = host.reader.catalog(Focus::Named(&[session.as_str()])).await?.family(session);
    for subagent in family.iter().skip(1) {
        let slot = host.slots.get(subagent);
        let queued = Vec::from_iter(
            slot.lifecycle
                .lock()
                .await
                .catch_up(&host.journal)
                .await?
                .queued()
                .map(|(id, _)| Some(id.to_owned())),
        );
        for turn in queued.into_iter().chain([None]) {
            match cancel_turn(host, subagent, turn.as_deref()).await {
                Ok(_) | Err(Error::Closed(_)) => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(())
}

/// If there is such a turn, it returns whether that had begun.
async fn cancel_turn(host: &Host, session: &SessionId, turn: Option<&str>) -> Result<Option<bool>> {
    let slot = host.slots.get(session);
    let mut lifecycle = slot.lifecycle.lock().await;
    loop {
        let state = lifecycle.catch_up(&host.journal).await?;
        let active = state
            .active()
            .map(|head| head.id.clone())
            .filter(|id| turn.is_none_or(|turn| turn == id));
        let Some(queued) = state.queued().map(|(id, _)| id).find(|id| Some(*id) == turn) else {
            let Some(id) = active else { return Ok(None) };
            // No writer would end a turn that waits without one.
            let event = match !state.waits().is_empty() && is_abandoned(host, session).await? {
                true => {
                    Event::TurnEnded { turn: Some(id), status: Outcome::Cancelled, failure: None }
                }
                false => Event::TurnCancelling { turn: Some(id) },
            };
            return host.journal.append(session, &[event]).await.map(|_| Some(true));
        };
        // The append is conditional, because a turn that has just begun must be ended by its writer.
        let ended = Event::TurnEnded {
            turn: Some(queued.to_owned()),
            status: Outcome::Cancelled,
            failure: None,
        };
        let append = Append::new(session.as_str(), vec![storable(now(), &ended)?]);
        if host.journal.write_at(lifecycle.size, append).await?.is_some() {
            return Ok(Some(false));
        }
    }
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
    cancel_subagents(host, session).await?;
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
