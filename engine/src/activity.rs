//! What ran and what changed, in one session or across all.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use serde::Serialize;
use turnseal_core::{Actor, ItemStatus, Seq, SessionId, StrandId, Timestamp};
use turnseal_projections::{Action, CommandRun, Edit, FileTouch, Permission, Touch};

use crate::model::{ActivityIndex, Overview};
use crate::query::Scope;
use crate::{Filter, Recorder, Result};

/// The session, turn and record behind a row.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Place {
    /// The session.
    pub session: SessionId,
    /// The turn.
    pub turn: String,
    /// The item, as a [`Turn`](crate::Turn) names it.
    pub item: String,
    /// The record in which it first appears.
    pub seq: Seq,
    /// When it was asked for.
    pub at: Timestamp,
    /// Whether a rewrite has taken it out of the agent's file, so that only the log still has it.
    pub erased: bool,
}

/// A shell command, whether or not it was allowed to run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CommandRow {
    /// Where it lies.
    #[serde(flatten)]
    pub place: Place,
    /// Who asked for it.
    pub by: Actor,
    /// The command line.
    pub command: String,
    /// Its exit status, where recorded.
    pub exit_code: Option<i32>,
    /// How it ended.
    pub status: ItemStatus,
    /// The folder that it ran in.
    pub cwd: Option<String>,
    /// The milliseconds from its call, or from the decision to allow it, to its result.
    pub duration_ms: Option<u64>,
    /// Whether it was allowed and by whom, where the agent records that.
    pub permission: Option<Permission>,
}

/// A successful change to one path by an editing tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct FileRow {
    /// Where it lies.
    #[serde(flatten)]
    pub place: Place,
    /// The path, as the agent names it.
    pub path: String,
    /// The path made absolute.
    pub abs_path: String,
    /// What happened there.
    pub change: Touch,
}

/// The answer to a query.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rows<T> {
    /// The rows.
    pub rows: Vec<T>,
    /// Whether records are known to be lost, so that rows may be missing.
    pub damaged: bool,
    /// For one session, its subagents' sessions, whose rows are not among these.
    pub subagents: Vec<SessionId>,
    /// How many sessions the filter hid.
    pub hidden: u64,
}

impl<T> Rows<T> {
    pub(crate) fn map<U>(self, change: impl FnOnce(Vec<T>) -> Vec<U>) -> Rows<U> {
        let Self { rows, damaged, subagents, hidden } = self;
        Rows { rows: change(rows), damaged, subagents, hidden }
    }
}

/// A command or an edit.
pub(crate) trait Deed: Sized {
    /// What it did, by which it is recognised in another version of its file.
    type Effect: Clone + Eq + Hash;
    fn pick(strand: (Vec<CommandRun>, Vec<Edit>)) -> Vec<Self>;
    fn action(&mut self) -> &mut Action;
    fn effect(&self) -> Self::Effect;
    fn passes(&self, filter: &Filter) -> bool;
}

impl Deed for CommandRun {
    type Effect = String;

    fn pick((commands, _): (Vec<CommandRun>, Vec<Edit>)) -> Vec<Self> {
        commands
    }

    fn action(&mut self) -> &mut Action {
        &mut self.action
    }

    fn effect(&self) -> String {
        self.command.clone()
    }

    fn passes(&self, filter: &Filter) -> bool {
        filter.admits_command(self)
    }
}

impl Deed for Edit {
    type Effect = Vec<FileTouch>;

    fn pick((_, edits): (Vec<CommandRun>, Vec<Edit>)) -> Vec<Self> {
        edits.into_iter().filter(|edit| edit.action.status == ItemStatus::Completed).collect()
    }

    fn action(&mut self) -> &mut Action {
        &mut self.action
    }

    fn effect(&self) -> Vec<FileTouch> {
        self.files.clone()
    }

    fn passes(&self, filter: &Filter) -> bool {
        self.files.iter().any(|file| filter.admits_path(&file.abs_path))
    }
}

impl Recorder {
    /// The commands of one session in its own order, or of all sessions by time.
    ///
    /// Across sessions, history that a fork copied is listed once.
    pub async fn commands(&self, filter: impl Into<Filter>) -> Result<Rows<CommandRow>> {
        let row = |(place, run): (Place, CommandRun)| {
            let CommandRun { by, command, cwd, exit_code, action, .. } = run;
            let Action { at, status, ended_at, permission, .. } = action;
            let began = permission
                .as_ref()
                .and_then(|permission| permission.at)
                .filter(|decided| Some(*decided) <= ended_at)
                .unwrap_or(at);
            // A file without times gives all its lines one.
            let duration_ms = ended_at
                .filter(|end| *end > began && status != ItemStatus::Declined)
                .map(|end| end.millis().abs_diff(began.millis()));
            CommandRow { place, by, command, exit_code, status, cwd, duration_ms, permission }
        };
        Ok(self.deeds(&filter.into()).await?.map(|rows| rows.into_iter().map(row).collect()))
    }

    /// The changed files, ordered like [`Recorder::commands`].
    pub async fn files(&self, filter: impl Into<Filter>) -> Result<Rows<FileRow>> {
        let filter = filter.into();
        let each =
            |(place, edit): (Place, Edit)| {
                edit.files.into_iter().map(move |FileTouch { path, abs_path, change, .. }| {
                    FileRow { place: place.clone(), path, abs_path, change }
                })
            };
        let is_wanted = |row: &FileRow| filter.admits_path(&row.abs_path);
        Ok(self
            .deeds(&filter)
            .await?
            .map(|rows| rows.into_iter().flat_map(each).filter(is_wanted).collect()))
    }

    async fn deeds<D: Deed>(&self, filter: &Filter) -> Result<Rows<(Place, D)>> {
        self.scope(filter).await?.deeds(filter).await
    }
}

impl Scope {
    /// The commands or the edits that pass the filter.
    pub(crate) async fn deeds<D: Deed>(&self, filter: &Filter) -> Result<Rows<(Place, D)>> {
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
        rows.retain(|(place, deed)| {
            self.get(&place.session).is_some()
                && filter.admits_time(place.at)
                && deed.passes(filter)
        });
        Ok(Rows {
            rows,
            damaged: self.damaged,
            subagents: self.subagents.clone(),
            hidden: self.hidden,
        })
    }

    /// Every session's, by time, without those that a fork copied.
    async fn across_sessions<D: Deed>(&self) -> Result<Vec<(Place, D)>> {
        let (catalog, relations) = (&self.catalog, &self.relations);
        let each = catalog.sessions.iter().zip(catalog.parts().await?);
        let mut all: Vec<(Place, D)> =
            each.flat_map(|((id, (_, overview)), index)| of_session(id, overview, index)).collect();

        let owners: HashSet<_> =
            relations.values().flat_map(|relation| &relation.copied_from).collect();
        let mut originals = HashSet::new();
        for (place, deed) in all.iter_mut().filter(|(place, _)| owners.contains(&place.session)) {
            for name in [place.item.clone(), deed.action().item.clone()] {
                originals.insert((place.session.clone(), name, deed.effect()));
            }
        }
        all.retain_mut(|(place, deed)| {
            let mut owners = self.originals(&place.session);
            // An agent's call ids are unique; a host's are so only within their turn.
            let is_imported = catalog
                .get(&place.session)
                .is_ok_and(|(_, o)| o.strands.iter().any(|s| s.extent.source.is_some()));
            let name = if is_imported { deed.action().item.clone() } else { place.item.clone() };
            !owners.any(|owner| originals.contains(&(owner.clone(), name.clone(), deed.effect())))
        });
        // Times within a session can run backwards; its order stands.
        let mut latest = (None, Timestamp::default());
        let mut timed: Vec<_> = (all.into_iter())
            .map(|(place, deed)| {
                let floor = Some(latest.1).filter(|_| latest.0.as_ref() == Some(&place.session));
                latest = (
                    Some(place.session.clone()),
                    floor.map_or(place.at, |floor| floor.max(place.at)),
                );
                (latest.1, (place, deed))
            })
            .collect();
        timed.sort_by_key(|(at, _)| *at);
        Ok(timed.into_iter().map(|(_, row)| row).collect())
    }
}

/// The deeds of each file's latest generation, and among them those that only an earlier one has.
fn of_session<D: Deed>(
    session: &SessionId,
    overview: &Overview,
    index: ActivityIndex,
) -> Vec<(Place, D)> {
    let mut strands: Vec<Vec<D>> = index.0.into_iter().map(D::pick).collect();
    let (mut all, view) = (Vec::new(), overview.in_view(None));
    for latest in view.iter().copied() {
        let id = overview.strands[latest].extent.id;
        let is_other =
            |at: &usize| !view.contains(at) && overview.strands[*at].extent.id.source == id.source;
        let generations =
            [latest].into_iter().chain((0..overview.strands.len()).rev().filter(is_other));
        let mut rows: Vec<(Place, D)> = Vec::new();
        for position in generations {
            let mut later = HashMap::<D::Effect, usize>::new();
            rows.iter().for_each(|(_, deed)| *later.entry(deed.effect()).or_default() += 1);
            let mut erased = Vec::new();
            for mut deed in strands.get_mut(position).map(std::mem::take).unwrap_or_default() {
                match later.get_mut(&deed.effect()).filter(|count| **count > 0) {
                    Some(count) => *count -= 1,
                    None => {
                        let is_erased = position != latest || overview.is_superseded(position);
                        erased.push((place(session, deed.action(), id, is_erased), deed))
                    }
                }
            }
            rows = merge_by_time(erased, rows);
        }
        all = if overview.is_merged {
            merge_by_time(all, rows)
        } else {
            all.into_iter().chain(rows).collect()
        };
    }
    all
}

fn place(session: &SessionId, action: &mut Action, strand: StrandId, erased: bool) -> Place {
    if strand != StrandId::TYPED && action.status.is_open() {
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
fn merge_by_time<D>(first: Vec<(Place, D)>, second: Vec<(Place, D)>) -> Vec<(Place, D)> {
    let (mut merged, mut first) = (Vec::new(), first.into_iter().peekable());
    for row in second {
        merged.extend(std::iter::from_fn(|| first.next_if(|(place, _)| place.at <= row.0.at)));
        merged.push(row);
    }
    merged.extend(first);
    merged
}
