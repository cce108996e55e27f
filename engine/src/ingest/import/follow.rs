//! Taking in a few files that have just changed, without the tables or the catalog.
//!
//! It reads only the logs concerned, so its cost does not grow with the store. It writes no cursors
//! and no read models, and compares only the end of a large file: a later import does all of that.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use turnseal_core::{SessionId, SourceRole};
use turnseal_formats::Format;
use turnseal_log::Fence;

use super::ImportOptions;
use super::files::Candidate;
use super::guard::Guard;
use super::identify::identify;
use super::opencode::layout::is_tree;
use super::opencode::store::OpenCodeStore;
use super::report::{ImportReport, Progress};
use super::session::{File, Job, SessionImport};
use crate::Result;
use crate::integrity::keys::keyring::Keyring;
use crate::journal::locks::IMPORT_LOCK;
use crate::journal::logs::Journal;

/// How many logs' layouts stay in memory.
const JOBS_MAX: usize = 64;

pub(crate) struct FileFollower {
    journal: Journal,
    guard: Arc<Guard>,
    /// The most recently used last.
    jobs: VecDeque<Job>,
    stores: HashMap<PathBuf, OpenCodeStore>,
}

/// What became of some changed files.
#[derive(Default)]
pub(crate) struct Followed {
    pub(crate) report: ImportReport,
    /// Those that were read.
    pub(crate) read: Vec<PathBuf>,
    /// Those that are best read once they are at rest, and by a whole import.
    pub(crate) left: Vec<PathBuf>,
    /// The databases, in which a change shows only a moment after its write.
    pub(crate) databases: Vec<PathBuf>,
}

impl FileFollower {
    pub(crate) async fn new(keyring: &Keyring, options: ImportOptions) -> Result<Self> {
        let guard = Arc::new(Guard::load(keyring, options).await?);
        Ok(Self {
            journal: keyring.journal.clone(),
            guard,
            jobs: VecDeque::new(),
            stores: HashMap::new(),
        })
    }

    pub(crate) async fn take_in(&mut self, paths: BTreeSet<PathBuf>) -> Result<Followed> {
        let mut followed = Followed::default();
        if paths.is_empty() {
            return Ok(followed);
        }
        let lock = self.journal.wait_for_lock(IMPORT_LOCK, || ()).await?;
        if let Some(guard) = self.guard.reloaded().await? {
            self.guard = Arc::new(guard);
        }
        for path in paths {
            if let Some(tree) = path.ancestors().skip(2).take(3).find(|folder| is_tree(folder)) {
                followed.left.push(tree.to_owned());
            } else if let Some(file) = Candidate::at(&path) {
                self.file(file, &lock.fence(), &mut followed).await?;
            }
        }
        Ok(followed)
    }

    /// Spares the next reading of a database what an import has just done.
    pub(crate) async fn recall(&mut self, path: &Path) -> Result<()> {
        if let Some(mut store) = Candidate::at(path).as_ref().and_then(OpenCodeStore::of) {
            store.recall(&self.journal).await?;
            self.stores.insert(path.to_owned(), store);
        }
        Ok(())
    }

    async fn file(
        &mut self,
        file: Candidate,
        fence: &Fence,
        followed: &mut Followed,
    ) -> Result<()> {
        let path = file.path.clone();
        if let Some(mut store) = self.stores.remove(&path).or_else(|| OpenCodeStore::of(&file)) {
            followed.report.merge(store.take_in(&self.journal, &self.guard, fence).await?);
            self.stores.insert(path.clone(), store);
            followed.databases.push(path);
            return Ok(());
        }
        let files = match identify(&self.journal, &file, None).await {
            Ok(files) => files,
            Err(None) if file.bytes > 0 && !Format::is_session_name(&file.name) => return Ok(()),
            // It may have been a session's until now, which only the catalog knows.
            Err(_) => {
                followed.left.push(path);
                return Ok(());
            }
        };
        for file in files {
            let job = self.job(&file.1.session).await?;
            match job.filter(|job| is_plain(job, &file)) {
                Some(job) => {
                    let job = job.following(file);
                    let done = SessionImport::run(
                        &self.journal,
                        job,
                        &self.guard,
                        fence,
                        &Progress::default(),
                    )
                    .await?;
                    followed.report.merge(done.report);
                    followed.read.push(path.clone());
                }
                None => followed.left.push(path.clone()),
            }
        }
        Ok(())
    }

    /// What a session's log holds, unless it is damaged.
    async fn job(&mut self, session: &SessionId) -> Result<Option<&Job>> {
        let known = self.jobs.iter().position(|job| job.session == *session);
        let known = known.and_then(|at| self.jobs.remove(at));
        let mut job = known.unwrap_or_else(|| Job::new(None, session.clone(), Vec::new()));
        if !job.layout.catch_up(&self.journal, &job.session).await? {
            return Ok(None);
        }
        if self.jobs.len() == JOBS_MAX {
            self.jobs.pop_front();
        }
        self.jobs.push_back(job);
        Ok(self.jobs.back())
    }
}

/// Whether the file can be told without knowing what else the store holds, and grows by appends.
fn is_plain(job: &Job, (_, identity): &File) -> bool {
    match identity.role {
        SourceRole::Snapshot => false,
        role if role.is_conversation() => identity.native_id.is_some(),
        _ => !job.layout.extents.is_empty(),
    }
}
