//! Importing agents' files, recording their streams and hooks, and restoring their files.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use turnseal_core::{RunStart, Seq, SessionId};
use turnseal_secrets::Rules;

use super::Recorder;
use crate::Result;
use crate::ingest::{
    AgentFolders, AgentHealth, Destination, Detached, ImportOptions, ImportReport, Inbox, Progress,
    Recording, Repair, Restoration, SourceFile, Tail, Transfer, Watch, WatchOptions, collect,
    compare, detach, doctor, import, originals, recording, repair, restore, tail, transcript,
    watch,
};
use crate::integrity::{Destroyed, Order, Verification};
use crate::read::View;

impl Recorder {
    /// Imports the sessions in these files and folders, detecting each format from the content. A
    /// bundle is imported only if `paths` names the file itself.
    ///
    /// A file that cannot be read is noted in the report, and does not stop the others; only a
    /// failure of the store is an error. Imports into one store run one at a time.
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

    /// Takes in what a transcript and its subagents' files have gained, unless another import is running.
    /// Its time does not grow with the store. Whatever else has changed waits for the next import.
    pub async fn import_grown(&self, transcript: &Path, options: ImportOptions) -> Result<()> {
        import::import_grown(&self.integrity, transcript, options).await
    }

    /// Imports these files and folders, which need not exist yet, and begins to follow them.
    pub async fn watch(
        &self,
        paths: &[PathBuf],
        options: WatchOptions,
    ) -> Result<(Watch, ImportReport)> {
        watch::watch(&self.integrity, paths, options).await
    }

    /// Starts recording a run of Claude Code, Codex, OpenCode or an ACP agent. Its protocol and
    /// sessions are detected from its lines. What `mask` finds is masked before it is stored.
    ///
    /// The run joins the session that an import of the agent's own files makes, and counts once.
    pub async fn record(&self, start: RunStart, mask: Option<Rules>) -> Result<Recording> {
        recording::record(&self.integrity.keyring, start, mask).await
    }

    /// Moves the hook payloads in `inbox` into their sessions, masking what `mask` finds, and
    /// returns how many it moved. A payload that names no session is dropped.
    ///
    /// If it is interrupted, the next call stores the rest, and nothing twice.
    pub async fn collect(&self, inbox: &Inbox, mask: Option<&Rules>) -> Result<u64> {
        collect::collect(&self.integrity.keyring, inbox, mask).await
    }

    /// Like [`Recorder::collect`], unless another process is collecting: then it stores nothing.
    pub async fn collect_if_idle(&self, inbox: &Inbox, mask: Option<&Rules>) -> Result<u64> {
        collect::collect_if_idle(&self.integrity.keyring, inbox, mask).await
    }

    /// Adds lines to the agent's own session file that `session` keeps, durably. They are read as an
    /// imported file's are. If the session has seen `key`, nothing is written.
    pub async fn append_transcript(
        &self,
        session: &SessionId,
        lines: transcript::TranscriptLines,
        key: Option<&str>,
    ) -> Result<Range<Seq>> {
        transcript::append(&self.integrity.keyring, session, lines, key).await
    }

    /// The lines that [`Recorder::append_transcript`] has stored. They are never masked for display.
    pub async fn transcript(&self, session: &SessionId) -> Result<Vec<String>> {
        transcript::read(&self.integrity.journal, session).await
    }

    /// Follows all sessions from now on, including new ones.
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

    /// Makes a session resumable in another folder or another agent. Nothing is overwritten.
    ///
    /// Unless its own agent finds the original files from any folder, this writes a copy: a fork
    /// whose earlier turns count only in the source. A copy for a named agent is
    /// [masked](Recorder::with_masking) if this recorder masks.
    pub async fn transfer(
        &self,
        query: &str,
        view: View,
        folders: &AgentFolders,
        to: &Destination,
    ) -> Result<Transfer> {
        let reader = if to.agent.is_some() { &self.reader } else { &self.integrity.reader };
        restore::transfer(reader, query, view, folders, to).await
    }

    /// Reports on each agent that has a folder or a session in the store. It appends nothing.
    pub async fn diagnose(&self, folders: &AgentFolders) -> Result<Vec<AgentHealth>> {
        doctor::diagnose(&self.integrity, folders).await
    }

    /// Repairs what a CRC or a source file can put right, and sets other damage aside and records
    /// it as lost. It then rebuilds the index, and imports the affected sessions' files again, from
    /// where they were found or from `paths`.
    pub async fn repair(&self, paths: &[PathBuf], order: &Order) -> Result<Repair> {
        repair::repair(&self.integrity, paths, order).await
    }

    /// Makes this local store, a copy of another, a store of its own with a new origin and key. Its
    /// sessions keep their ids and records, and go on as before. Open the store again to use it.
    ///
    /// The store as it was is moved aside, and earlier checkpoints verify only against that.
    /// Idempotency keys are not carried over. It fails if the store does not verify, or a session
    /// is running.
    pub async fn detach(&self) -> Result<Detached> {
        let keys = self.integrity.keyring.folder.clone().ok_or(crate::Error::NoKeys)?;
        let open = move |folder: &Path| {
            Ok(Arc::unwrap_or_clone(Self::open(folder)?.with_keys(keys.clone()).integrity))
        };
        detach::detach(&self.integrity, &open).await
    }

    /// Adds a problem to `verification` for each imported file that has since shrunk or changed.
    ///
    /// A file that has only grown is sound, and so is one that is gone: agents delete old ones.
    pub async fn verify_sources(&self, verification: Verification) -> Result<Verification> {
        compare::verify_sources(&self.integrity, verification).await
    }

    /// Lists the agents' own files that still hold what `rules` find, after the redaction that gave
    /// `redacted` or an earlier one. `session` limits it to that session and its subagents.
    ///
    /// With `mask`, it also masks the text in those files, atomically and at equal length.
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
