//! Coverage: how much of the store an answer read, and what it could not read.

use serde::Serialize;
use turnseal_core::{Fate, Timestamp};

use super::Scope;
use crate::Result;
use crate::read::catalog::Catalog;
use crate::read::filter::Filter;
use crate::read::model::Overview;
use crate::read::reader::Reader;

/// What an answer was based on, and what it could not read that might have changed it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Coverage {
    /// How many sessions were read.
    pub sessions: u64,
    /// How many more the filter hid.
    pub hidden: u64,
    /// The time of the last event in those sessions, or in the store if none was read.
    pub latest: Option<Timestamp>,
    /// The parts of the filter, such as `project legder`, that match no session at any date.
    pub unmatched: Vec<String>,
    /// Whether some records are damaged and cannot be read.
    pub damaged: bool,
    /// Lines of agents' files that are stored, but could not be parsed.
    pub unreadable_lines: u64,
    /// Agents' files with content that is not imported yet. See [`Sources`](crate::ingest::Sources).
    pub unimported_files: u64,
    /// Lines of a type that no decoder knows.
    pub unknown_lines: u64,
    /// Calls to unknown tools, such as MCP servers', which may have run or changed anything.
    pub unknown_calls: u64,
    /// Records in which text is permanently masked.
    pub masked_records: u64,
    /// Sessions that were forgotten, wholly or in part. They might have passed any filter.
    pub forgotten_sessions: u64,
    /// Sessions whose agents have recorded no tokens, or only their output.
    pub unmetered_sessions: u64,
}

impl Coverage {
    /// Whether an empty answer can be trusted: the store has sessions, each name in the filter
    /// matches one, and no record that should have been read is unreadable, damaged or missing.
    pub fn is_sound(&self) -> bool {
        self.sessions + self.hidden + self.forgotten_sessions > 0
            && self.unmatched.is_empty()
            && !self.damaged
            && self.unreadable_lines + self.unimported_files == 0
    }

    /// Whether it [is sound](Self::is_sound), and nothing is unknown, masked or forgotten either.
    pub fn is_complete(&self) -> bool {
        let unseen = [self.unknown_lines, self.unknown_calls, self.masked_records];
        self.is_sound() && unseen == [0; 3] && self.forgotten_sessions == 0
    }

    pub(crate) fn add(&mut self, overview: &Overview) {
        self.sessions += 1;
        self.masked_records += overview.masked_records();
        self.damaged |= overview.damaged;
        self.latest = self.latest.max(overview.updated_at());
        for track in overview.in_view(None).into_iter().map(|at| &overview.tracks[at]) {
            if track.extent.is_conversation() {
                self.unreadable_lines += track.tally.unreadable + u64::from(track.tally.unclosed);
                self.unknown_lines += track.tally.unknown;
                self.unknown_calls += track.unknown_calls;
            }
        }
    }
}

impl Scope {
    pub(crate) fn coverage(&self) -> Coverage {
        let (hidden, damaged, unmatched) = (self.hidden, self.damaged, self.unmatched.clone());
        let mut coverage = Coverage { hidden, damaged, unmatched, ..Coverage::default() };
        let unmetered =
            self.sessions.iter().filter(|one| one.turns > 0 && one.recorded_usage.input.is_none());
        coverage.unmetered_sessions = unmetered.count() as u64;
        for (id, (_, overview)) in &self.catalog.sessions {
            let is_read = self.get(id).is_some();
            if is_read {
                coverage.add(overview);
            } else if self.sessions.is_empty() {
                coverage.latest = coverage.latest.max(overview.updated_at());
            }
            let may_pass = is_read || self.may_mean(id);
            coverage.forgotten_sessions += u64::from(may_pass && overview.has(Fate::Forgotten));
        }
        coverage
    }
}

/// The parts of `filter` that match no session, even when each is tried alone.
pub(crate) async fn unmatched(reader: &Reader, filter: &Filter) -> Result<Vec<String>> {
    type Field = fn(&mut Filter) -> &mut Option<String>;
    let fields: [(&str, Field); 6] = [
        ("project", |filter| &mut filter.project),
        ("branch", |filter| &mut filter.branch),
        ("agent", |filter| &mut filter.agent),
        ("user", |filter| &mut filter.user),
        ("model", |filter| &mut filter.model),
        ("path", |filter| &mut filter.path),
    ];
    let (mut filter, mut unmatched) = (filter.clone(), Vec::new());
    for (what, field) in fields {
        let Some(name) = field(&mut filter).take() else { continue };
        let mut alone = Filter::default();
        *field(&mut alone) = Some(name.clone());
        if Scope::exact(Catalog::open(&reader.journal).await?, &alone).await?.sessions.is_empty() {
            unmatched.push(format!("{what} {name}"));
        }
    }
    Ok(unmatched)
}
