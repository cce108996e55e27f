//! The changes that snapshots of a working tree show. They stand in for those of the turn's calls.

use std::collections::HashMap;

use turnseal_core::{Detail, Event, FileChange, Item, SessionId, Snapshot, path};
use turnseal_formats::edits::{self, Step};

use crate::Result;
use crate::read::{Filter, Place, Scope, Session};

/// The last snapshot of each turn that has one.
#[derive(Default)]
pub(super) struct Snapshots(HashMap<(SessionId, String), Taken>);

pub(super) struct Taken {
    pub(super) place: Place,
    pub(super) snapshot: Snapshot,
    pub(super) is_undone: bool,
}

impl Snapshots {
    pub(super) async fn of(scope: &Scope, filter: &Filter) -> Result<Self> {
        let has_some = |id: &&SessionId| {
            scope.catalog.get(id).is_ok_and(|(_, overview)| {
                overview.tracks.iter().any(|track| track.facts.has_snapshots)
            })
        };
        let ids = Vec::from_iter(scope.sessions.iter().map(|session| &session.id).filter(has_some));
        let mut found = Self::default();
        for session in Session::all_in(scope, &ids).await? {
            let (mut events, mut heads) = (session.conversation(), session.outline());
            heads.retain(|head| head.started.is_some());
            while let Some(batch) = events.next().await? {
                for entry in batch
                    .into_iter()
                    .map(|row| row.entry)
                    .filter(|entry| filter.admits_time(entry.at))
                {
                    let Event::Snapshot(snapshot @ Snapshot { changes: Some(_), .. }) = entry.event
                    else {
                        continue;
                    };
                    let begun = &heads[..heads.partition_point(|head| {
                        head.started.is_some_and(|(at, _)| at < entry.address)
                    })];
                    let Some(head) = begun
                        .iter()
                        .rfind(|head| snapshot.turn.as_ref().is_none_or(|turn| *turn == head.id))
                    else {
                        continue;
                    };
                    let (session, turn) = (session.summary().id.clone(), head.id.clone());
                    let (item, seq, at) = (format!("{turn}:snapshot"), entry.address.seq, entry.at);
                    let place = Place {
                        session: session.clone(),
                        turn: turn.clone(),
                        item,
                        seq,
                        at,
                        erased: false,
                    };
                    found
                        .0
                        .insert((session, turn), Taken { place, snapshot, is_undone: head.undone });
                }
            }
        }
        Ok(found)
    }

    /// In order of time.
    pub(super) fn all(&self) -> Vec<&Taken> {
        let mut all = Vec::from_iter(self.0.values());
        all.sort_by_key(|taken| (taken.place.at, taken.place.seq, &taken.place.session));
        all
    }

    /// Whether a snapshot shows what the turn of `place` did to this file.
    pub(super) fn cover(&self, place: &Place, file: &str) -> bool {
        self.0.get(&(place.session.clone(), place.turn.clone())).is_some_and(
            |Taken { snapshot, .. }| {
                path::below(&snapshot.root, file).is_some()
                    && !snapshot.ignored.iter().any(|other| other == file)
            },
        )
    }
}

impl Taken {
    pub(super) fn steps(&self) -> Vec<Step> {
        let absolute = |change: &FileChange| FileChange {
            path: path::resolve(&self.snapshot.root, &change.path),
            ..change.clone()
        };
        let changes = self.snapshot.changes.iter().flatten().map(absolute).collect();
        edits::steps(&Item::new("", Detail::FileChange { changes }, ""))
    }
}
