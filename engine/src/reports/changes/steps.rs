//! The steps by which some sessions changed files, in order.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use turnseal_core::{Seq, Timestamp};
use turnseal_formats::edits::{self, Request, Step};

use super::snapshots::Snapshots;
use super::{Job, jobs, writes};
use crate::Result;
use crate::read::{Filter, Place, Scope};
use crate::reports::activity::{self, FileRow};

pub(super) struct Steps {
    pub(super) made: Vec<Made>,
    /// The changes that are only inferred from command lines.
    pub(super) guesses: Vec<FileRow>,
    pub(super) damaged: bool,
    /// The working tree of the first snapshot.
    pub(super) snapshot_root: Option<String>,
}

/// A step, with what is known of its call.
pub(super) struct Made {
    pub(super) step: Step,
    pub(super) place: Place,
    /// The record that holds its result.
    pub(super) result: Seq,
    /// The call's id without its turn's.
    call: String,
    /// Its time, raised to that of any earlier step of its session.
    order: Timestamp,
    pub(super) is_certain: bool,
    pub(super) is_undone: bool,
    pub(super) is_dedented: bool,
}

impl Steps {
    /// The filter's path applies only to the guesses, as a file's earlier steps can be under another.
    pub(super) async fn of(scope: &Scope, filter: &Filter) -> Result<Self> {
        let wide = Filter { path: None, ..filter.clone() };
        let (writes, mut guesses) =
            (writes(scope, &wide).await?, activity::inferred_files(scope, filter).await?);
        let written = writes.iter().flat_map(|call| {
            call.paths.iter().map(|(_, path)| (&call.place.session, &call.place.item, path))
        });
        let written: HashSet<_> = written.collect();
        guesses
            .retain(|row| !written.contains(&(&row.place.session, &row.place.item, &row.abs_path)));
        let snapshots = Snapshots::of(scope, &wide).await?;
        guesses.retain(|row| !snapshots.cover(&row.place, &row.abs_path));
        guesses.sort_by_key(|row| row.place.at);
        let (mut damaged, mut made) = (scope.damaged, Vec::new());
        for job in &jobs(scope, writes).await? {
            damaged |= read(job, &mut made).await?;
        }
        made.retain(|made| !snapshots.cover(&made.place, &made.step.path));
        for taken in snapshots.all() {
            made.extend(taken.steps().into_iter().map(|step| Made {
                step,
                place: taken.place.clone(),
                result: taken.place.seq,
                call: taken.snapshot.tree.clone(),
                order: taken.place.at,
                is_certain: true,
                is_undone: taken.is_undone,
                is_dedented: false,
            }));
        }
        made.sort_by_key(|made| made.order);
        // A subagent can begin with a copy of its parent's history.
        let (hasher, mut owners) = (RandomState::new(), HashMap::new());
        made.retain(|Made { step, call, place, .. }| {
            let owner = owners.entry(hasher.hash_one((call, step)));
            *owner.or_insert_with(|| place.session.clone()) == place.session
        });

        let snapshot_root = snapshots.all().first().map(|taken| taken.snapshot.root.clone());
        Ok(Self { made, guesses, damaged, snapshot_root })
    }
}

/// Adds a session's steps to `made`, and returns whether records were lost.
async fn read(job: &Job, made: &mut Vec<Made>) -> Result<bool> {
    let (mut calls, mut order) = (job.session.calls(), Timestamp::default());
    let is_dedented = edits::dedents(&job.session.summary().agent);
    for position in job.turns() {
        let (turn, facts) = calls.turn(position).await?;
        for (entry, facts) in turn.items.iter().zip(facts) {
            let Some(call) = job.calls.get(&entry.item.id) else { continue };
            let id = entry.item.id.get(turn.id.len() + 1..).unwrap_or("");
            order = order.max(call.place.at);
            for (named, mut step) in call.steps(&entry.item) {
                if matches!(step.request, Request::Write(_) | Request::Replace(_))
                    && step.existed != Some(false)
                {
                    step.before = edits::original(&calls.record(facts.result).await?, id, &named);
                }
                made.push(Made {
                    step,
                    place: call.place.clone(),
                    result: facts.result,
                    call: id.to_owned(),
                    order,
                    is_certain: call.is_certain,
                    is_undone: turn.undone,
                    is_dedented,
                });
            }
        }
    }
    Ok(calls.is_damaged())
}
