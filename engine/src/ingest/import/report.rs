//! The report of an import, and its progress.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use serde::{Deserialize, Serialize};
use turnseal_core::{SessionId, TrackId};
use turnseal_formats::Tally;

use super::candidate::Candidate;
use crate::journal::Journal;
use crate::read::{Catalog, Overview};
use crate::{Error, Result};

/// What an import did.
#[derive(Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ImportReport {
    /// The sessions that changed.
    pub sessions: u64,
    /// The records appended.
    pub records: u64,
    /// The files that they came from.
    pub files: u64,
    /// The bytes taken in.
    pub bytes: u64,
    /// The sessions that changed, by agent.
    pub agents: BTreeMap<String, u64>,
    /// How many of the sessions that changed are subagents'.
    pub subagents: u64,
    /// Files of which the log already had every byte.
    pub unchanged: u64,
    /// Files that are empty, or that lie in a folder and are not named like a session.
    pub ignored: u64,
    /// Records in which text was masked before they were stored.
    pub masked: u64,
    /// Files that have gained nothing since their session was forgotten.
    pub forgotten: u64,
    /// Files about which there is more to say, in order of path.
    pub notes: Vec<FileNote>,
    /// The sessions counted so far, each with its agent and whether it is a subagent's.
    #[serde(skip)]
    counted: BTreeMap<SessionId, (String, bool)>,
}

/// Something to know about one file.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileNote {
    /// The file.
    pub path: String,
    /// Its session, if known.
    pub session: Option<SessionId>,
    /// What was found.
    #[serde(flatten)]
    pub finding: Finding,
}

/// What an import found about a file.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "finding", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Finding {
    /// It could not be read to its end, or it was asked for by name and is no session.
    Failed {
        /// Why.
        cause: String,
    },
    /// It lies in a folder, and is named like a session but is none.
    Skipped {
        /// Why.
        cause: String,
        /// Whether it is a session of an agent that turnseal does not support.
        #[serde(rename = "unsupported", default, skip_serializing_if = "std::ops::Not::not")]
        is_unsupported: bool,
    },
    /// Too little of it has been written to tell its session. A later import takes it.
    Waiting,
    /// It differs from what was imported before, from this path or another. The log holds both.
    Rewritten {
        /// The file's number within its session.
        source: u32,
        /// The new version's number.
        generation: u32,
    },
    /// Damage had destroyed part of its track, and it was imported again.
    Healed,
    /// It was not imported. Damage has destroyed records in which text was redacted, and importing
    /// the file again could bring that text back.
    Withheld,
    /// It is a bundle, checked only against the key that it names itself.
    Unpinned {
        /// That key.
        key: String,
    },
    /// It is a bundle that erases text which this store has. The store keeps the text, and holds
    /// the erasure as a [request](crate::Recorder::erasures).
    Kept,
    /// All of it is kept, but not all of it was understood.
    Flawed(Tally),
}

impl Finding {
    /// The finding for an error that costs only one file or session. Any other error is returned.
    pub(super) fn of_error(error: Error) -> Result<Self> {
        let cause = match error {
            Error::File { cause, .. } => cause.to_string(),
            Error::Store(turnseal_log::Error::Damaged(damage)) => {
                format!("its log is damaged: {damage}")
            }
            error => return Err(error),
        };
        Ok(Self::Failed { cause })
    }
}

/// A file that gained records, and the track that holds them.
pub(super) type ChangedFile = (Candidate, SessionId, TrackId);

impl ImportReport {
    pub(super) fn note(&mut self, file: &Candidate, session: Option<&SessionId>, finding: Finding) {
        self.notes.push(FileNote { path: file.name.clone(), session: session.cloned(), finding });
    }

    /// Counts a session as changed, once for however many channels.
    pub(super) fn count_session(&mut self, session: &SessionId, agent: &str, is_subagent: bool) {
        if self.counted.insert(session.clone(), (agent.to_owned(), is_subagent)).is_none() {
            self.sessions += 1;
            self.subagents += u64::from(is_subagent);
            *self.agents.entry(agent.to_owned()).or_default() += 1;
        }
    }

    pub(in crate::ingest) fn merge(&mut self, other: Self) {
        self.records += other.records;
        self.files += other.files;
        self.bytes += other.bytes;
        self.unchanged += other.unchanged;
        self.ignored += other.ignored;
        self.masked += other.masked;
        self.forgotten += other.forgotten;
        self.notes.extend(other.notes);
        for (session, (agent, is_subagent)) in other.counted {
            self.count_session(&session, &agent, is_subagent);
        }
    }

    /// Brings the read models up to date, and notes the changed files that were not fully understood.
    pub(super) async fn note_flaws(
        &mut self,
        journal: &Journal,
        changed: Vec<ChangedFile>,
    ) -> Result<()> {
        let catalog = Catalog::open(journal).await?;
        catalog.relations().await?;
        for file in changed {
            if let Some((_, overview)) = catalog.sessions.get(&file.1) {
                self.note_flaws_of(overview, &[file]);
            }
        }
        Ok(())
    }

    pub(super) fn note_flaws_of(&mut self, overview: &Overview, changed: &[ChangedFile]) {
        for (file, session, id) in changed {
            let mut tracks = overview
                .tracks
                .iter()
                .filter(|track| track.extent.id == *id && track.extent.is_conversation());
            if let Some(track) = tracks.find(|track| track.tally != Tally::default()) {
                self.note(file, Some(session), Finding::Flawed(track.tally.clone()));
            }
        }
    }
}

/// How far an import is, for another task or thread to watch.
#[derive(Debug, Default)]
pub struct Progress {
    done: AtomicU64,
    total: AtomicU64,
    waiting: AtomicBool,
}

impl Progress {
    /// The bytes read so far and in all. Both are 0 while files are still being looked for.
    pub fn bytes(&self) -> (u64, u64) {
        (self.done.load(Ordering::Relaxed), self.total.load(Ordering::Relaxed))
    }

    /// Whether the import is waiting for another to finish.
    pub fn is_waiting(&self) -> bool {
        self.waiting.load(Ordering::Relaxed)
    }

    pub(super) fn set_waiting(&self, waiting: bool) {
        self.waiting.store(waiting, Ordering::Relaxed);
    }

    pub(super) fn expect(&self, bytes: u64) {
        self.total.fetch_add(bytes, Ordering::Relaxed);
    }

    pub(super) fn advance(&self, bytes: u64) {
        self.done.fetch_add(bytes, Ordering::Relaxed);
    }
}
