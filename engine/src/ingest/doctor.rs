//! Compares the store with the agents' folders, and reports what is not imported or not understood.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;
use turnseal_formats::{Container, Tally};

use super::folders::AgentFolders;
use super::import;
use super::import::ImportOptions;
use super::import::report::{FileNote, Finding};
use super::unread::unread_in;
use crate::integrity::Integrity;
use crate::read::Catalog;
use crate::{Result, boxed};

/// One agent, on this machine and in the store.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct AgentHealth {
    /// Its name.
    pub agent: String,
    /// Its own folder, if it has one.
    pub folder: Option<PathBuf>,
    /// Whether it keeps sessions there.
    pub found: bool,
    /// Its sessions in the store, subagents' too.
    pub sessions: u64,
    /// The sessions that an import would begin or add to.
    pub pending_sessions: u64,
    /// The bytes that it would take in.
    pub pending_bytes: u64,
    /// Lines that are not one JSON object, in the store or in a new session's files.
    pub unreadable_lines: u64,
    /// The types of line in those files that no decoder knows, each with its count.
    pub unknown_types: BTreeMap<String, u64>,
    /// The entries of its folder that hold logs or databases, and that no import looks at.
    pub unread_paths: Vec<PathBuf>,
    /// The tables of its databases that hold rows, and that no reader knows.
    pub unread_tables: Vec<String>,
    /// The files that an import would fail on, skip, or find rewritten.
    pub notes: Vec<FileNote>,
}

impl AgentHealth {
    fn count(&mut self, tally: &Tally) {
        self.unreadable_lines += tally.unreadable;
        for (kind, count) in &tally.unknown_types {
            *self.unknown_types.entry(kind.clone()).or_default() += count;
        }
    }
}

#[boxed]
pub(crate) async fn diagnose(
    integrity: &Integrity,
    folders: &AgentFolders,
) -> Result<Vec<AgentHealth>> {
    let mut all = Vec::new();
    for (agent, mut paths) in folders.by_agent() {
        paths.retain(|path| path.exists());
        let own = folders
            .of(agent)
            .filter(|own| paths.is_empty() || paths.iter().any(|path| path.starts_with(own)));
        let (folder, found) = (own.map(Into::into).or(paths.first().cloned()), !paths.is_empty());
        let mut health =
            AgentHealth { agent: agent.to_owned(), folder, found, ..AgentHealth::default() };
        health.unread_paths =
            own.iter().flat_map(|own| unread_in(own, &folders.session_folders())).collect();
        // The dry run below reports a database that cannot be opened.
        let databases =
            paths.iter().filter_map(|path| Container::of_file(path, 0, true)?.open(path).ok());
        health.unread_tables = databases.flat_map(|(_, opened)| opened.unread_tables()).collect();
        if found {
            let options = ImportOptions { dry_run: true, ..ImportOptions::default() };
            let report =
                import::import_with(integrity, &paths, options, Default::default()).await?;
            (health.pending_sessions, health.pending_bytes) = (report.sessions, report.bytes);
            for note in report.notes {
                match &note.finding {
                    Finding::Flawed(tally) => health.count(tally),
                    _ => health.notes.push(note),
                }
            }
        }
        all.push(health);
    }
    for (_, overview) in Catalog::open(&integrity.journal).await?.sessions.values() {
        let Some(agent) =
            overview.tracks.iter().find_map(|track| Some(&track.extent.source.as_ref()?.agent))
        else {
            continue;
        };
        let at = all.iter().position(|health| health.agent == *agent).unwrap_or_else(|| {
            all.push(AgentHealth { agent: agent.clone(), ..AgentHealth::default() });
            all.len() - 1
        });
        all[at].sessions += 1;
        let view = overview.in_view(None).into_iter().map(|position| &overview.tracks[position]);
        view.filter(|track| track.extent.is_conversation())
            .for_each(|track| all[at].count(&track.tally));
    }
    Ok(all)
}
