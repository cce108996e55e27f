//! Ties the lines and files of a range of commits to the calls that changed them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use turnseal_core::{SessionId, Timestamp, path};
use turnseal_projections::Touch;

use super::range::{Change, CommitRange};
use crate::Result;
use crate::read::{Place, Scope};
use crate::reports::changes::authorship::Authorship;
use crate::reports::{Author, FileRow};

/// How far an agent's clock may be ahead of git's.
const SKEW: Duration = Duration::from_secs(60);

pub(super) struct Attribution<'a> {
    pub(super) range: &'a CommitRange,
    pub(super) authorship: Authorship,
    /// By path and text, when a commit of the range first added a line.
    committed: HashMap<(&'a str, &'a str), Timestamp>,
    last_committed: Timestamp,
}

impl<'a> Attribution<'a> {
    /// `own` are the sessions of the range's project.
    pub(super) async fn read(
        all: &Scope,
        range: &'a CommitRange,
        own: &HashSet<SessionId>,
    ) -> Result<Self> {
        let changes = range.commits.iter().flat_map(|commit| &commit.changes).chain(&range.changes);
        let files = BTreeSet::from_iter(changes.map(|change| range.absolute(change)));
        let authorship =
            Authorship::read(all, &Vec::from_iter(files.iter().map(String::as_str)), Some(own))
                .await?;
        let mut committed = HashMap::new();
        for commit in range.commits.iter().rev() {
            for change in &commit.changes {
                committed.extend(
                    change
                        .added()
                        .map(|(_, text)| ((&*change.path, text.trim()), commit.committed_at)),
                );
            }
        }
        let last_committed =
            range.commits.iter().map(|commit| commit.committed_at).max().unwrap_or_default();
        Ok(Self { range, authorship, committed, last_committed })
    }

    /// The author of each line that a change adds, by its number. A call that rewrote a whole file did
    /// not write the lines that an earlier commit had put there.
    pub(super) fn authors(&self, change: &Change) -> HashMap<usize, Arc<Author>> {
        let all = self.authorship.of(&self.range.absolute(change), self.range.text(change));
        let author = |(line, text): (usize, &str)| {
            let author = all.get(line.checked_sub(1)?)?.clone()?;
            let is_later = |at: &Timestamp| {
                at.after(SKEW) < author.place.at && author.place.at <= self.last_committed
            };
            let is_repeated =
                self.committed.get(&(&*change.path, text.trim())).is_some_and(is_later)
                    && self.authorship.is_blind(&author);
            (!is_repeated).then_some((line, author))
        };
        change.added().filter_map(author).collect()
    }

    /// Those of `touched` that changed a file of the range, each with the root of its checkout.
    pub(super) fn edits<'r>(
        &self,
        scope: &Scope,
        touched: &'r [FileRow],
    ) -> Vec<(&'r Place, Option<&'r str>)> {
        let edit = |row: &'r FileRow| {
            let change =
                self.range.changes.iter().find(|change| self.touches(scope, row, change))?;
            Some((&row.place, row.abs_path.strip_suffix(&change.path)))
        };
        touched.iter().filter_map(edit).collect()
    }

    /// Whether a session's edit or command changed this file, in whatever checkout the session had.
    pub(super) fn touches(&self, scope: &Scope, row: &FileRow, change: &Change) -> bool {
        // Most rows are about other files, and finding a path's checkout is slow.
        if row.change != Touch::Delete
            && path::file_name(&row.abs_path) != path::file_name(&change.path)
        {
            return false;
        }
        let file = self.range.absolute(change);
        let cwd = scope.get(&row.place.session).and_then(|session| session.cwd.as_deref());
        let named = scope.projects.in_main_tree(&row.abs_path);
        let root = cwd.map(|cwd| scope.projects.of(cwd));
        let here = root
            .as_ref()
            .and_then(|root| path::below(root, &named))
            .map(|below| path::resolve(&self.range.root, below));
        self.authorship.is_own(&file, &row.abs_path)
            || here.is_some_and(|here| {
                here == file || row.change == Touch::Delete && path::below(&here, &file).is_some()
            })
    }
}
