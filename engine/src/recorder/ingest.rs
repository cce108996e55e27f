//! Taking in agents' files, streams and hooks, and putting files back.

use std::path::PathBuf;
use std::sync::Arc;

use turnseal_core::RunStart;
use turnseal_secrets::Rules;

use super::Recorder;
use crate::Result;
use crate::ingest::doctor::AgentHealth;
use crate::ingest::folders::AgentFolders;
use crate::ingest::import::originals::SourceFile;
use crate::ingest::import::report::{ImportReport, Progress};
use crate::ingest::import::{ImportOptions, originals};
use crate::ingest::live::inbox::Inbox;
use crate::ingest::live::recording::Recording;
use crate::ingest::live::tail::Tail;
use crate::ingest::live::watch::{Watch, WatchOptions};
use crate::ingest::live::{inbox, recording, tail, watch};
use crate::ingest::repair::Repair;
use crate::ingest::restore::Restoration;
use crate::ingest::{compare, doctor, import, repair, restore};
use crate::integrity::erase::Destroyed;
use crate::integrity::order::Order;
use crate::integrity::proof::report::Verification;
use crate::read::model::View;

impl Recorder {
    /// Imports the sessions in these files and folders, telling their format from their content.
    /// A bundle is imported if it is named itself.
    ///
    /// A file that cannot be read is noted in the report, and costs no other; only a failure of
    /// the store is an error. Imports into one store take turns.
    pub async fn import(&self, paths: &[PathBuf], progress: Arc<Progress>) -> Result<ImportReport> {
        self.import_with(paths, ImportOptions::default(), progress).await
    }

    /// Like [`Recorder::import`], with options.
    pub async fn import_with(
        &self,
        paths: &[PathBuf],
        options: ImportOptions,
        progress: Arc<Progress>,
    ) -> Result<ImportReport> {
        import::import_with(&self.integrity, paths, options, progress).await
    }

    /// Like [`Recorder::import_with`], unless another import is running: then it returns `None`.
    pub async fn import_if_idle(
        &self,
        paths: &[PathBuf],
        options: ImportOptions,
    ) -> Result<Option<ImportReport>> {
        import::import_if_idle(&self.integrity.keyring, paths, options).await
    }

    /// Imports these files and folders, which need not exist yet, and begins to follow them.
    pub async fn watch(
        &self,
        paths: &[PathBuf],
        options: WatchOptions,
    ) -> Result<(Watch, ImportReport)> {
        watch::watch(&self.integrity, paths, options).await
    }

    /// Begins to record a run of Claude Code, Codex, OpenCode or an ACP agent, whose dialect and
    /// sessions are told from its lines. What `mask` finds is masked before it is stored.
    ///
    /// The run joins the session that an import of the agent's own files makes, and counts once.
    pub async fn record(&self, start: RunStart, mask: Option<Rules>) -> Result<Recording> {
        recording::record(&self.integrity.keyring, start, mask).await
    }

    /// Moves what waits in `inbox` into the sessions that it names, masking what `mask` finds, and
    /// returns how many payloads that was. One that names no session is dropped.
    ///
    /// If it is interrupted, the next call stores the rest, and nothing twice.
    pub async fn collect(&self, inbox: &Inbox, mask: Option<&Rules>) -> Result<u64> {
        inbox::collect(&self.integrity.keyring, inbox, mask).await
    }

    /// Like [`Recorder::collect`], unless another process is collecting: then it stores nothing.
    pub async fn collect_if_idle(&self, inbox: &Inbox, mask: Option<&Rules>) -> Result<u64> {
        inbox::collect_if_idle(&self.integrity.keyring, inbox, mask).await
    }

    /// Follows all sessions from now on, those that have yet to begin included.
    pub async fn tail(&self) -> Result<Tail> {
        tail::tail(&self.integrity).await
    }

    /// Writes a session's files into its agent's folder, with those of its subagents and of any
    /// session whose history it continues without a copy. Nothing that exists is overwritten.
    ///
    /// The files get the current time, so that the agent does not delete them as old.
    pub async fn restore(
        &self,
        query: &str,
        view: View,
        folders: &AgentFolders,
    ) -> Result<Vec<Restoration>> {
        restore::restore(&self.integrity.reader, query, view, folders).await
    }

    /// Each agent that has a folder of its own or a session in the store. It appends nothing.
    pub async fn diagnose(&self, folders: &AgentFolders) -> Result<Vec<AgentHealth>> {
        doctor::diagnose(&self.integrity, folders).await
    }

    /// Mends what a CRC or a source file can put right, sets other damage aside and records what it
    /// cost, rebuilds the index, and imports the affected sessions' files again, from where they were found or from `paths`.
    pub async fn repair(&self, paths: &[PathBuf], order: &Order) -> Result<Repair> {
        repair::repair(&self.integrity, paths, order).await
    }

    /// `verification`, with a problem for each imported file that has since shrunk or changed.
    ///
    /// A file that has only grown is sound, and so is one that is gone: agents delete old ones.
    pub async fn verify_sources(&self, verification: Verification) -> Result<Verification> {
        compare::verify_sources(&self.integrity, verification).await
    }

    /// The agents' own files that still hold what `rules` find, after the redaction that gave
    /// `redacted` or any before it. `session` keeps to that session and its subagents.
    ///
    /// With `mask`, it masks the text in them too: at equal length, and each file wholly or not at all.
    pub async fn redact_sources(
        &self,
        session: Option<&str>,
        rules: &Rules,
        redacted: &Destroyed,
        mask: bool,
    ) -> Result<Vec<SourceFile>> {
        originals::redact_sources(&self.integrity, session, rules, redacted, mask).await
    }
}
