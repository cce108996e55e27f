//! A draft: what is known of one file's text as a session's edits are applied to it.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;
use turnseal_formats::edits::{Hunk, Request, Sign, Step};

use super::apply::apply;
use super::islands::{Island, splice};
use super::lines;
use crate::Result;

/// Why a file has no patch, or what to know about the one that it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Caveat {
    /// No patch: the file lies outside the project's work tree.
    Outside,
    /// No patch: the file was overwritten or deleted, and what it held is not recorded.
    OldTextUnknown,
    /// No patch: the exact new text is not recorded.
    NewTextUnknown,
    /// No patch: an edit is recorded without its place in the file.
    PlaceUnknown,
    /// No patch: the client changed the indentation in its record of an edit.
    IndentationUnknown,
    /// No patch: an edit does not fit what the earlier ones left.
    Diverged,
    /// No patch: a script that writes the file failed, or its end is not recorded.
    OutcomeUnknown,
    /// No patch: a command such as `sed -i`, `mv` or `rm` changed the file last.
    ByCommand,
    /// The patch leaves out what such a command did to the file before its last edit.
    ChangedBefore,
    /// The patch creates the file, though the log does not say whether it existed before.
    AssumedNew,
    /// The patch includes what something else did to the file between two edits.
    ChangedBetween,
    /// Edits in undone turns are left out.
    Undone,
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Outside => "it lies outside the project's work tree",
            Self::OldTextUnknown => "what it held before is not recorded",
            Self::NewTextUnknown => "the exact text that it got is not recorded",
            Self::PlaceUnknown => "an edit is recorded without its place in the file",
            Self::IndentationUnknown => "an edit is recorded without its exact indentation",
            Self::Diverged => "something else changed it between two edits",
            Self::OutcomeUnknown => "a script that writes it is not known to have succeeded",
            Self::ByCommand => "a command changed it, and the result is not recorded",
            Self::ChangedBefore => "a command changed it too, which the patch may leave out",
            Self::AssumedNew => "shown as new, though the record does not say whether it was there",
            Self::ChangedBetween => "includes what something else did to it between two edits",
            Self::Undone => {
                "edits in undone turns are left out, though a rewind may not revert them"
            }
        })
    }
}

#[derive(Default)]
pub(super) struct Draft {
    pub(super) existed: bool,
    pub(super) exists: bool,
    pub(super) islands: Vec<Island>,
    /// Whether one island holds the whole file.
    is_whole: bool,
    /// Why the islands no longer describe the file.
    pub(super) gap: Option<Caveat>,
    pub(super) notes: BTreeSet<Caveat>,
}

impl Draft {
    /// The file as it was before `first`.
    pub(super) fn before(first: &Step) -> Self {
        let is_assumed = first.existed.is_none()
            && first.before.is_none()
            && matches!(first.request, Request::Write(_));
        let is_new = is_assumed || first.existed == Some(false);
        Self {
            existed: !is_new,
            exists: !is_new,
            islands: if is_new { vec![Island::default()] } else { Vec::new() },
            is_whole: is_new,
            gap: None,
            notes: is_assumed.then_some(Caveat::AssumedNew).into_iter().collect(),
        }
    }

    /// `is_dedented` says that the step's hunks may have lost indentation.
    pub(super) fn take(&mut self, step: &Step, is_dedented: bool) {
        if let Some(before) = &step.before {
            self.reveal(before);
        }
        let result = match self.islands.first_mut().filter(|_| self.is_whole) {
            _ if step.is_inexact => Err(Caveat::NewTextUnknown),
            _ if step.request == Request::Patch && step.hunks.is_empty() => {
                step.moved_to.as_ref().map(drop).ok_or(Caveat::NewTextUnknown)
            }
            Some(whole) => {
                if matches!(step.request, Request::Write(_) | Request::Delete) {
                    self.gap = None;
                }
                let after = apply(&whole.new.concat(), step).ok_or(Caveat::Diverged);
                after.map(|after| whole.new = owned(&after))
            }
            None => self.take_hunks(step, is_dedented),
        };
        self.gap = self.gap.or(result.err());
        self.exists = step.request != Request::Delete;
    }

    /// Notes that the file now holds `text`.
    fn reveal(&mut self, text: &str) {
        if let Some(whole) = self.islands.first_mut().filter(|_| self.is_whole) {
            if self.gap.take().is_none() && whole.new != lines(text) {
                self.notes.insert(Caveat::ChangedBetween);
            }
            whole.new = owned(text);
        } else if self.gap.is_none() {
            let all = lines(text);
            self.is_whole = splice(&mut self.islands, 0, &all, &all).is_some()
                && matches!(&self.islands[..], [whole] if whole.new.len() == all.len());
            self.gap = (!self.is_whole).then_some(Caveat::Diverged);
        }
    }

    fn take_hunks(&mut self, step: &Step, is_dedented: bool) -> Result<(), Caveat> {
        match step.request {
            Request::Delete => return Err(Caveat::OldTextUnknown),
            Request::Write(_) if step.hunks.is_empty() => return Err(Caveat::OldTextUnknown),
            _ if step.hunks.is_empty() || step.hunks.iter().any(|hunk| hunk.start.is_none()) => {
                return Err(Caveat::PlaceUnknown);
            }
            _ if !is_exact(step, is_dedented) => return Err(Caveat::IndentationUnknown),
            _ => {}
        }
        // Last hunk first, so that the line numbers of the others stay valid.
        for hunk in step.hunks.iter().rev() {
            let [old, new] = [Sign::Added, Sign::Removed].map(|s| hunk.side(s).collect::<Vec<_>>());
            splice(&mut self.islands, hunk.start.unwrap_or(0), &old, &new)
                .ok_or(Caveat::Diverged)?;
        }
        Ok(())
    }
}

/// Whether the hunks have the file's own white space, as far as the request can show.
fn is_exact(step: &Step, is_dedented: bool) -> bool {
    let asked: Vec<&str> = match &step.request {
        Request::Write(text) => vec![text],
        Request::Replace(all) => all.iter().flat_map(|one| [&*one.old, &*one.new]).collect(),
        _ => Vec::new(),
    };
    let told = || step.hunks.iter().flat_map(|hunk: &Hunk| &hunk.lines).map(|(_, line)| line);
    let has_tabs = asked.iter().flat_map(|text| text.lines()).any(|line| line.starts_with('\t'));
    if has_tabs && !told().any(|line| line.contains('\t')) {
        return false;
    }
    // A request's first line can start anywhere, but a later one has all its indentation.
    let later: BTreeSet<&str> = asked.iter().flat_map(|text| text.lines().skip(1)).collect();
    !is_dedented
        || step.hunks.iter().any(|hunk| hunk.start == Some(0))
        || told().any(|line| !line.trim().is_empty() && later.contains(line.trim_end_matches('\n')))
}

fn owned(text: &str) -> Vec<String> {
    lines(text).into_iter().map(str::to_owned).collect()
}
