//! Gathers the conversation that a session's model had: the turns that it inherited, then its own.

use std::collections::HashSet;

use turnseal_core::{SessionId, Timestamp};
use turnseal_formats::carry::{Conversation, Omission};
use turnseal_projections::TurnHead;

use crate::read::{Focus, Reader, Session, View, open};
use crate::{Error, Result};

const PAGE_TURNS: usize = 50;

pub(super) async fn gather(reader: &Reader, session: &Session) -> Result<Conversation> {
    let mut conversation = Conversation::default();
    for (ancestor, turns) in ancestors(reader, session, &mut conversation).await?.iter().rev() {
        add(ancestor, *turns, &mut conversation).await?;
    }
    add(session, session.outline().len(), &mut conversation).await?;
    conversation.omit(Omission::Subagents, session.subagents().len());
    Ok(conversation)
}

/// Adds the first `turns` turns.
async fn add(session: &Session, turns: usize, conversation: &mut Conversation) -> Result<()> {
    for first in (0..turns).step_by(PAGE_TURNS) {
        let page = session.turns(first..turns.min(first + PAGE_TURNS)).await?;
        conversation.omit(Omission::DamagedRecords, page.lost.len());
        for turn in page.turns {
            match turn.undone {
                true => conversation.omit(Omission::UndoneTurns, 1),
                false => turn.items.iter().for_each(|shown| conversation.add(&shown.item)),
            }
        }
    }
    Ok(())
}

fn started_at(head: &TurnHead) -> Option<Timestamp> {
    head.started.map(|(_, at)| at)
}

/// The sessions that `session` was forked from, nearest first. Each comes with the number of its
/// turns that are older than any of the fork's: none, if the fork shows its history itself.
async fn ancestors(
    reader: &Reader,
    session: &Session,
    conversation: &mut Conversation,
) -> Result<Vec<(Session, usize)>> {
    let (mut found, mut seen) = (Vec::new(), HashSet::from([session.summary().id.clone()]));
    let mut before: Option<Timestamp> = None;
    loop {
        let fork = found.last().map_or(session, |(last, _)| last);
        let Some(id) = fork.summary().forked_from.clone().filter(|id| seen.insert(id.clone()))
        else {
            return Ok(found);
        };
        let first = fork.outline().into_iter().find_map(started_at);
        before = before.into_iter().chain([first.unwrap_or(fork.summary().started_at)]).min();
        let bases = fork.overview.tracks.iter().filter_map(|track| track.continues.as_ref());
        let ordinal = bases.filter(|base| base.session == id).map(|base| base.ordinal).min();
        let parent = match open::session_in(reader, id.as_str(), View::default()).await {
            Ok(parent) if parent.summary().id == id && !parent.overview.is_forgotten() => parent,
            Ok(_) | Err(Error::NoSuchSession(_) | Error::Ambiguous { .. }) => {
                conversation.omit(Omission::EarlierSessions, 1);
                return Ok(found);
            }
            Err(error) => return Err(error),
        };
        let later = turns_from(reader, &id, ordinal).await?;
        let is_inherited = |head: &&TurnHead| {
            started_at(head) < before && (head.undone || !later.contains(&head.id))
        };
        let turns = parent.outline().into_iter().take_while(is_inherited).count();
        found.push((parent, turns));
    }
}

/// The ids of the turns that start at or after the line at which a fork left a session.
async fn turns_from(
    reader: &Reader,
    session: &SessionId,
    ordinal: Option<u64>,
) -> Result<HashSet<String>> {
    let Some(ordinal) = ordinal else { return Ok(HashSet::new()) };
    let catalog = reader.catalog(Focus::Named(&[session.as_str()])).await?;
    let tracks = catalog.turns_of(&[session]).await?.into_iter().flat_map(|index| index.tracks);
    let starts = tracks.flat_map(|track| track.ordinals);
    Ok(starts.filter(|(start, _)| *start >= ordinal).map(|(_, turn)| turn).collect())
}
