//! What sessions wrote to files: as a patch (`diff`), line by line (`blame`), and whole (`cat`).
//!
//! The activity read model says which calls wrote to which files. Only their turns are decoded.

mod align;
mod apply;
pub(super) mod authorship;
pub(crate) mod blame;
mod by_commands;
mod candidates;
pub(crate) mod contents;
pub(crate) mod diff;
pub(crate) mod draft;
pub(crate) mod evidence;
pub(crate) mod file_diff;
mod islands;
mod passage;
mod patch;
mod rewrap;
mod snapshots;
mod steps;

use std::collections::{BTreeMap, HashMap, HashSet};

use turnseal_core::{Actor, Item, ItemStatus, SessionId, path};
use turnseal_formats::edits::{self, Step};
use turnseal_projections::{CommandRun, Edit};

use crate::Result;
use crate::read::{Filter, Place, Scope, Session};

/// A call that wrote to files, or may have.
struct Call {
    place: Place,
    /// Each file as the agent names it, and its absolute path.
    paths: Vec<(String, String)>,
    /// False for a script that failed, perhaps only after it wrote.
    is_certain: bool,
}

/// A session, with the calls to read from it by item id.
struct Job {
    session: Session,
    calls: HashMap<String, Call>,
}

/// The edits that succeeded, and the agents' scripts that write here-documents.
async fn writes(scope: &Scope, filter: &Filter) -> Result<Vec<Call>> {
    let edits = scope.actions::<Edit>(filter).await?.rows.into_iter().map(|(place, edit)| {
        let paths = edit.files.into_iter().map(|file| (file.path, file.abs_path)).collect();
        Call { place, paths, is_certain: true }
    });
    let script = |(place, run): (Place, CommandRun)| {
        let is_certain = run.action.status == ItemStatus::Completed;
        let may_have_run = run.exit_code.is_some() || run.action.status == ItemStatus::Unknown;
        if run.by != Actor::Agent || !(is_certain || may_have_run) {
            return None;
        }
        let cwd = scope.get(&place.session)?.cwd.as_deref().unwrap_or("");
        let steps = edits::shell_steps(&run.command, run.cwd.as_deref().unwrap_or(""));
        let named = steps.into_iter().flat_map(|step| [Some(step.path), step.moved_to]);
        let paths: Vec<_> =
            named.flatten().map(|file| (file.clone(), path::resolve(cwd, &file))).collect();
        (!paths.is_empty()).then_some(Call { place, paths, is_certain })
    };
    let scripts = scope.actions::<CommandRun>(filter).await?.rows.into_iter().filter_map(script);
    Ok(edits.chain(scripts).filter(|call| !call.place.erased).collect())
}

async fn jobs(scope: &Scope, calls: Vec<Call>) -> Result<Vec<Job>> {
    let mut by_session = BTreeMap::<SessionId, HashMap<_, _>>::new();
    for call in calls {
        let calls = by_session.entry(call.place.session.clone()).or_default();
        calls.insert(call.place.item.clone(), call);
    }
    let sessions = Session::all_in(scope, &Vec::from_iter(by_session.keys())).await?;
    let each = sessions.into_iter().zip(by_session.into_values());
    Ok(each.map(|(session, calls)| Job { session, calls }).collect())
}

impl Job {
    /// The positions of the turns that hold its calls, oldest first.
    fn turns(&self) -> Vec<usize> {
        let wanted: HashSet<&str> = self.calls.values().map(|call| &*call.place.turn).collect();
        let turns = self.session.calls().turns().into_iter();
        turns.filter(|(_, id)| wanted.contains(id)).map(|(position, _)| position).collect()
    }
}

impl Call {
    /// The call's steps with absolute paths, each with the path as the agent wrote it.
    fn steps(&self, item: &Item) -> Vec<(String, Step)> {
        let known: HashMap<_, _> = self.paths.iter().map(|(named, full)| (named, full)).collect();
        let absolute = |file: &String| known.get(file).map_or(file, |full| full).clone();
        let each = edits::steps(item).into_iter().map(|mut step| {
            step.moved_to = step.moved_to.as_ref().map(absolute);
            let full = absolute(&step.path);
            (std::mem::replace(&mut step.path, full), step)
        });
        each.collect()
    }
}

fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

fn squeezed(line: &str) -> String {
    line.split_whitespace().collect()
}
