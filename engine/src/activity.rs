//! What ran and what changed, in one session or across all.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use serde::Serialize;
use turnseal_core::{Actor, ItemStatus, Seq, SessionId, StrandId, Timestamp};
use turnseal_projections::{Action, CommandRun, Edit, FileTouch, Touch};

use crate::model::{ActivityIndex, Catalog, Overview};
use crate::{Recorder, Result};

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
}

/// A command or an edit.
trait Deed: Sized {
    /// What it did, by which it is recognised in another version of its file.
    type Effect: Clone + Eq + Hash;
    fn pick(strand: (Vec<CommandRun>, Vec<Edit>)) -> Vec<Self>;
    fn action(&mut self) -> &mut Action;
    fn effect(&self) -> Self::Effect;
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
}

impl Recorder {
    /// The commands of one session in its own order, or of all sessions by time.
    ///
    /// Across sessions, history that a fork copied is listed once.
    pub async fn commands(&self, session: Option<&str>) -> Result<Rows<CommandRow>> {
        let row = |(place, run): (Place, CommandRun)| {
            let CommandRun { by, command, cwd, exit_code, action, .. } = run;
            CommandRow { place, by, command, exit_code, status: action.status, cwd }
        };
        let Rows { rows, damaged, subagents } = self.deeds(session).await?;
        Ok(Rows { rows: rows.into_iter().map(row).collect(), damaged, subagents })
    }

    /// The changed files, ordered like [`Recorder::commands`].
    pub async fn files(&self, session: Option<&str>) -> Result<Rows<FileRow>> {
        let each =
            |(place, edit): (Place, Edit)| {
                edit.files.into_iter().map(move |FileTouch { path, abs_path, change, .. }| {
                    FileRow { place: place.clone(), path, abs_path, change }
                })
            };
        let Rows { rows, damaged, subagents } = self.deeds(session).await?;
        Ok(Rows { rows: rows.into_iter().flat_map(each).collect(), damaged, subagents })
    }

    async fn deeds<D: Deed>(&self, session: Option<&str>) -> Result<Rows<(Place, D)>> {
        let catalog = Catalog::open(self).await?;
        if let Some(query) = session {
            let id = catalog.resolve(query)?;
            let (_, overview) = catalog.get(&id)?;
            let rows = of_session(&id, overview, catalog.part(&id).await?);
            return Ok(Rows { rows, damaged: overview.damaged, subagents: catalog.subagents(&id) });
        }
        let (relations, indexes) = (catalog.relations().await?, catalog.parts().await?);
        let each = catalog.sessions.iter().zip(indexes);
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
            let mut owners = relations.get(&place.session).into_iter().flat_map(|r| &r.copied_from);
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
        let damaged =
            !catalog.damage.is_empty() || catalog.sessions.values().any(|(_, o)| o.damaged);
        Ok(Rows {
            rows: timed.into_iter().map(|(_, row)| row).collect(),
            damaged,
            subagents: Vec::new(),
        })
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
