//! The watcher's quick import of a few files that have just changed.
//!
//! It reads only the logs concerned, and neither the tables nor the catalog, so its cost does not
//! grow with the store. It writes no cursors and no read models, and compares only the end of a
//! large file. A full import does all of that later.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use turnseal_core::{SessionId, SourceRole};
use turnseal_formats::{Container, Format};
use turnseal_log::{Fence, Lock};

use super::candidate::{Candidate, SessionFile};
use super::databases::Database;
use super::identify::identify;
use super::job::Job;
use super::options::ImportOptions;
use super::policy::Policy;
use super::report::{ImportReport, Progress};
use super::session::SessionImport;
use crate::Result;
use crate::integrity::Keyring;
use crate::journal::IMPORT_LOCK;

/// How many logs' layouts stay in memory.
const JOBS_MAX: usize = 64;
/// A larger description waits for a pause in its rewrites.
const METADATA_BYTES_MAX: u64 = 16 << 10;

pub(in crate::ingest) struct FileFollower {
    policy: Arc<Policy>,
    /// The most recently used last.
    jobs: VecDeque<Job>,
    databases: HashMap<PathBuf, Database>,
}

/// What became of some changed files.
#[derive(Default)]
pub(in crate::ingest) struct Followed {
    pub(in crate::ingest) report: ImportReport,
    /// The files that were imported.
    pub(in crate::ingest) read: Vec<PathBuf>,
    /// The files that are left for a full import, once they stop changing.
    pub(in crate::ingest) left: Vec<PathBuf>,
    /// The databases, in which a change shows only a moment after its write.
    pub(in crate::ingest) databases: Vec<PathBuf>,
}

impl FileFollower {
    pub(in crate::ingest) async fn new(keyring: &Keyring, options: ImportOptions) -> Result<Self> {
        let policy = Arc::new(Policy::load(keyring, options).await?);
        Ok(Self { policy, jobs: VecDeque::new(), databases: HashMap::new() })
    }

    pub(in crate::ingest) async fn take_in(
        &mut self,
        paths: BTreeSet<PathBuf>,
    ) -> Result<Followed> {
        if paths.is_empty() {
            return Ok(Followed::default());
        }
        let lock = self.policy.journal().wait_for_lock(IMPORT_LOCK, || ()).await?;
        self.take_in_locked(paths, &lock).await
    }

    /// Takes the layouts of these logs as known, which spares reading them.
    pub(super) fn remember(&mut self, jobs: impl Iterator<Item = Job>) {
        self.jobs.extend(jobs.take(JOBS_MAX - self.jobs.len()));
    }

    pub(super) async fn take_in_locked(
        &mut self,
        paths: BTreeSet<PathBuf>,
        lock: &Lock,
    ) -> Result<Followed> {
        let mut followed = Followed::default();
        if let Some(policy) = self.policy.reloaded().await? {
            self.policy = Arc::new(policy);
        }
        for path in paths {
            // A database that is a folder has its rows two to four levels down.
            let mut above = path.ancestors().skip(2).take(3);
            if let Some(root) = above.find(|folder| Container::of_folder(folder).is_some()) {
                followed.left.push(root.to_owned());
            } else if let Some(file) = Candidate::at(&path) {
                self.file(file, &lock.fence(), &mut followed).await?;
            }
        }
        Ok(followed)
    }

    /// Loads the cursor that an import has just saved for a database, so that its work is not
    /// repeated.
    pub(in crate::ingest) async fn recall(&mut self, path: &Path) -> Result<()> {
        if let Some(mut database) = Candidate::at(path).as_ref().and_then(Database::of) {
            database.recall(self.policy.journal()).await?;
            self.databases.insert(path.to_owned(), database);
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
        if let Some(mut database) = self.databases.remove(&path).or_else(|| Database::of(&file)) {
            followed.report.merge(database.take_in(&self.policy, fence).await?);
            self.databases.insert(path.clone(), database);
            followed.databases.push(path);
            return Ok(());
        }
        let files = match identify(self.policy.journal(), &file, None).await {
            Ok(files) => files,
            Err(None) if file.bytes > 0 && !Format::is_session_name(&file.name) => return Ok(()),
            // The file may have belonged to a session until now, which only the catalog knows.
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
                    let done =
                        SessionImport::run(job, &self.policy, fence, &Progress::default()).await?;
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
        if !job.layout.catch_up(self.policy.journal(), &job.session).await? {
            return Ok(None);
        }
        if self.jobs.len() == JOBS_MAX {
            self.jobs.pop_front();
        }
        self.jobs.push_back(job);
        Ok(self.jobs.back())
    }
}

/// Whether the file grows by appends, and can be identified without knowing what else the store
/// holds.
fn is_plain(job: &Job, (file, identity): &SessionFile) -> bool {
    match identity.role {
        SourceRole::Snapshot => Format::is_session_name(&file.name),
        SourceRole::Metadata if file.bytes > METADATA_BYTES_MAX => false,
        role if role.is_conversation() => identity.native_id.is_some(),
        _ => !job.layout.extents.is_empty(),
    }
}
