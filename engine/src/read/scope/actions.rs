//! Reading actions from the read models, each once, including those that a rewritten file lost.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::Hash;

use turnseal_core::{ItemStatus, SessionId, Timestamp, TrackId};
use turnseal_projections::{Action, Actions, CommandRun, Edit, FileTouch, Occurred, Occurrence};

use super::Scope;
use super::rows::{Place, Rows};
use crate::Result;
use crate::read::filter::Filter;
use crate::read::model::{ActivityIndex, Overview};

/// How far apart an agent's time for a call and its host's can be.
const HOSTED_SKEW_MILLIS: u64 = 600_000;

/// A command, an edit or another tool call.
pub(crate) trait AnyAction: Sized {
    /// What it did, by which it is recognised in another version of its file.
    type Effect: Clone + Eq + Hash;
    fn pick(track: Actions) -> Vec<Self>;
    fn action(&mut self) -> &mut Action;
    fn effect(&self) -> Self::Effect;
    /// Whether it passes the filter's path. `cwd` is its session's folder.
    fn passes(&self, filter: &Filter, cwd: &str) -> bool;
}

impl AnyAction for CommandRun {
    type Effect = String;

    fn pick(track: Actions) -> Vec<Self> {
        track.commands
    }

    fn action(&mut self) -> &mut Action {
        &mut self.action
    }

    fn effect(&self) -> String {
        self.command.clone()
    }

    fn passes(&self, filter: &Filter, cwd: &str) -> bool {
        filter.admits_command(&self.command, self.cwd.as_deref().unwrap_or(cwd))
    }
}

impl AnyAction for Edit {
    type Effect = Vec<FileTouch>;

    fn pick(Actions { edits, .. }: Actions) -> Vec<Self> {
        edits.into_iter().filter(|edit| edit.action.status == ItemStatus::Completed).collect()
    }

    fn action(&mut self) -> &mut Action {
        &mut self.action
    }

    fn effect(&self) -> Vec<FileTouch> {
        self.files.clone()
    }

    fn passes(&self, filter: &Filter, _: &str) -> bool {
        self.files.iter().any(|file| filter.admits_path(&file.abs_path))
    }
}

impl AnyAction for Occurrence {
    type Effect = Occurred;

    fn pick(track: Actions) -> Vec<Self> {
        track.others
    }

    fn action(&mut self) -> &mut Action {
        &mut self.action
    }

    fn effect(&self) -> Occurred {
        self.what.clone()
    }

    fn passes(&self, filter: &Filter, cwd: &str) -> bool {
        let reads = |file: &String| filter.admits_path(&turnseal_shell::locate(cwd, file));
        filter.path.is_none()
            || matches!(&self.what, Occurred::Call { reads: files, .. } if files.iter().any(reads))
    }
}

impl Scope {
    /// The folder that a command started in, or an empty string if that is unknown.
    pub(crate) fn cwd_of<'a>(&'a self, place: &Place, run: &'a CommandRun) -> &'a str {
        run.cwd.as_deref().or_else(|| self.get(&place.session)?.cwd.as_deref()).unwrap_or("")
    }

    /// The actions of one kind that pass the filter.
    pub(crate) async fn actions<D: AnyAction>(&self, filter: &Filter) -> Result<Rows<(Place, D)>> {
        let (catalog, mut rows) = (&self.catalog, Vec::new());
        if filter.session.is_none() {
            rows = self.across_sessions().await?;
        } else {
            // The named session comes first, as every other has its parent in the scope.
            let mut family: Vec<_> = self.sessions.iter().collect();
            family.sort_by_key(|s| {
                (s.parent.as_ref().is_some_and(|parent| self.get(parent).is_some()), s.started_at)
            });
            for id in family.into_iter().map(|session| &session.id) {
                rows.extend(of_session::<D>(id, &catalog.get(id)?.1, catalog.part(id).await?));
            }
        }
        rows.retain(|(place, action)| {
            self.get(&place.session).is_some_and(|session| {
                filter.admits_time(place.at)
                    && action.passes(filter, session.cwd.as_deref().unwrap_or(""))
            })
        });
        Ok(self.answer(rows))
    }

    /// Drops the actions of imported files that a host has recorded too. An agent's output and its
    /// file can give a call different ids, so they are paired by what they did, and when.
    fn drop_hosted<D: AnyAction>(&self, all: &mut Vec<(Place, D)>) {
        let hosts: HashSet<_> =
            self.relations.values().flat_map(|relation| &relation.hosts).collect();
        let mut unpaired = HashMap::<_, Vec<Timestamp>>::new();
        for (place, action) in all.iter().filter(|(place, _)| hosts.contains(&place.session)) {
            unpaired.entry((place.session.clone(), action.effect())).or_default().push(place.at);
        }
        all.retain(|(place, action)| {
            let mut hosts =
                self.relations.get(&place.session).into_iter().flat_map(|relation| &relation.hosts);
            !hosts.any(|host| {
                let times = unpaired.get_mut(&(host.clone(), action.effect()));
                let is_near =
                    |at: &Timestamp| at.millis().abs_diff(place.at.millis()) <= HOSTED_SKEW_MILLIS;
                times.is_some_and(|times| {
                    times.iter().position(is_near).map(|at| times.remove(at)).is_some()
                })
            })
        });
    }

    /// All sessions' actions by time, without those that a fork copied.
    async fn across_sessions<D: AnyAction>(&self) -> Result<Vec<(Place, D)>> {
        let (catalog, relations) = (&self.catalog, &self.relations);
        // A session that is out of scope matters only if one in scope has a copy of its actions.
        let own = self.sessions.iter().map(|session| &session.id);
        let ids = BTreeSet::from_iter(own.clone().chain(own.flat_map(|id| self.originals(id))));
        let sessions =
            Vec::from_iter(ids.into_iter().filter_map(|id| catalog.sessions.get_key_value(id)));
        let parts = catalog.parts_of(&Vec::from_iter(sessions.iter().map(|(id, _)| *id))).await?;
        let each = sessions.into_iter().zip(parts);
        let mut all: Vec<(Place, D)> =
            each.flat_map(|((id, (_, overview)), index)| of_session(id, overview, index)).collect();

        let owners: HashSet<_> =
            relations.values().flat_map(|relation| &relation.copied_from).collect();
        let mut originals = HashSet::new();
        for (place, action) in all.iter_mut().filter(|(place, _)| owners.contains(&place.session)) {
            for name in [place.item.clone(), action.action().item.clone()] {
                originals.insert((place.session.clone(), name, action.effect()));
            }
        }
        self.drop_hosted(&mut all);
        all.retain_mut(|(place, action)| {
            let mut owners = self.originals(&place.session);
            // An agent's call ids are unique; a host's are so only within their turn.
            let is_imported = catalog
                .get(&place.session)
                .is_ok_and(|(_, o)| o.tracks.iter().any(|s| s.extent.source.is_some()));
            let name = if is_imported { action.action().item.clone() } else { place.item.clone() };
            !owners.any(|owner| originals.contains(&(owner.clone(), name.clone(), action.effect())))
        });
        // Timestamps within a session can run backwards, so the session's own order wins.
        let mut latest = (None, Timestamp::default());
        let mut timed: Vec<_> = (all.into_iter())
            .map(|(place, action)| {
                let floor = Some(latest.1).filter(|_| latest.0.as_ref() == Some(&place.session));
                latest = (
                    Some(place.session.clone()),
                    floor.map_or(place.at, |floor| floor.max(place.at)),
                );
                (latest.1, (place, action))
            })
            .collect();
        timed.sort_by_key(|(at, _)| *at);
        Ok(timed.into_iter().map(|(_, row)| row).collect())
    }
}

/// The actions of each file's latest generation, merged with those that only an earlier one has.
fn of_session<D: AnyAction>(
    session: &SessionId,
    overview: &Overview,
    index: ActivityIndex,
) -> Vec<(Place, D)> {
    let mut tracks: Vec<Vec<D>> = index.0.into_iter().map(D::pick).collect();
    let (mut all, view) = (Vec::new(), overview.in_view(None));
    for latest in view.iter().copied() {
        let id = overview.tracks[latest].extent.id;
        let is_other =
            |at: &usize| !view.contains(at) && overview.tracks[*at].extent.id.source == id.source;
        let generations =
            [latest].into_iter().chain((0..overview.tracks.len()).rev().filter(is_other));
        let mut rows: Vec<(Place, D)> = Vec::new();
        for position in generations {
            let mut later = HashMap::<D::Effect, usize>::new();
            rows.iter().for_each(|(_, action)| *later.entry(action.effect()).or_default() += 1);
            let mut erased = Vec::new();
            for mut action in tracks.get_mut(position).map(std::mem::take).unwrap_or_default() {
                match later.get_mut(&action.effect()).filter(|count| **count > 0) {
                    Some(count) => *count -= 1,
                    None => {
                        let is_erased = position != latest || overview.is_superseded(position);
                        erased.push((place(session, action.action(), id, is_erased), action))
                    }
                }
            }
            rows = merge_by_time(erased, rows, |row| row.0.at);
        }
        all = if overview.is_merged {
            merge_by_time(all, rows, |row| row.0.at)
        } else {
            all.into_iter().chain(rows).collect()
        };
    }
    all
}

fn place(session: &SessionId, action: &mut Action, track: TrackId, erased: bool) -> Place {
    if track != TrackId::TYPED && action.status.is_open() {
        action.status = ItemStatus::Unknown;
    }
    let Action { turn, item, seq, at, .. } = &*action;
    Place {
        session: session.clone(),
        turn: turn.clone(),
        item: format!("{turn}:{item}"),
        seq: *seq,
        at: *at,
        erased,
    }
}

/// Interleaves two lists by time, keeping the order of each.
pub(crate) fn merge_by_time<T, K: Ord>(
    first: Vec<T>,
    second: Vec<T>,
    time: impl Fn(&T) -> K,
) -> Vec<T> {
    let (mut merged, mut first) = (Vec::new(), first.into_iter().peekable());
    for row in second {
        merged.extend(std::iter::from_fn(|| first.next_if(|other| time(other) <= time(&row))));
        merged.push(row);
    }
    merged.extend(first);
    merged
}
