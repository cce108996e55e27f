//! Imports files as their agents write them.
//!
//! An appended line goes to its log at once. A full import follows when the files stop changing: it
//! compares them byte for byte, and brings the read models and the ledger up to date.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::Instant;
use turnseal_log::{Error as StoreError, Lock};

use super::collect::collect_if_idle;
use super::inbox::Inbox;
use super::notifier::Notifier;
use crate::ingest::import;
use crate::ingest::import::ImportOptions;
use crate::ingest::import::follow::FileFollower;
use crate::ingest::import::report::ImportReport;
use crate::integrity::Integrity;
use crate::journal::WATCH_LOCK;
use crate::{Error, Result, boxed};

/// A commit shows only once it is synced, so a database is read again this long after a write.
const COMMIT_LAGS: [Duration; 2] = [Duration::from_millis(20), Duration::from_millis(500)];
/// A file that is rewritten is imported once it has been quiet for the first duration, and at most
/// the second after a change.
const REWRITTEN: (Duration, Duration) = (Duration::from_millis(200), Duration::from_secs(5));
/// The same two durations for the full import of files that have grown.
const GROWN: (Duration, Duration) = (Duration::from_secs(30), Duration::from_secs(300));
/// Every version of a rewritten file is stored, so the watcher waits a second for this many bytes
/// before it takes the next.
const REWRITTEN_BYTES_PER_SECOND: u64 = 20_000;
/// How often the inbox is looked at: without notifications, and with them for what another collector
/// has left.
const INBOX_TICKS: (Duration, Duration) = (Duration::from_millis(100), Duration::from_secs(1));
/// The pause after a failure.
const RETRY: Duration = Duration::from_secs(1);

/// How to watch.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct WatchOptions {
    /// How to import.
    pub import: ImportOptions,
    /// An inbox to keep empty.
    pub inbox: Option<Inbox>,
    /// Whether to look at the files from time to time, and not ask the system for notifications.
    pub is_polling: bool,
    /// What runs the full imports, if not this process.
    pub importer: Option<Arc<dyn Importer>>,
}

/// Runs a watcher's full imports in another process. They need memory in proportion to the store,
/// which an allocator may never give back.
#[async_trait]
pub trait Importer: Send + Sync {
    /// Imports as [`WatchOptions::import`] says, with [`ImportOptions::is_sweep`]. After `None`, the
    /// watcher does it itself.
    async fn import(&self, paths: &[PathBuf]) -> Option<ImportReport>;
}

/// Files and folders that are being followed. See [`Recorder::watch`](crate::Recorder::watch).
pub struct Watch {
    integrity: Integrity,
    options: WatchOptions,
    notifier: Notifier,
    follower: FileFollower,
    pending: BTreeSet<PathBuf>,
    databases: [Due; 2],
    rewritten: Due,
    grown: Due,
    /// The files that were rewritten lately: when each may be read again, and whether it has
    /// changed.
    resting: HashMap<PathBuf, (Instant, bool)>,
    /// What has been imported since the last report was returned.
    report: ImportReport,
    /// When to try again, if the last work failed.
    retry_at: Option<Instant>,
    /// Tells readers that open turns are followed. Another watcher may hold it instead.
    presence: Option<Lock>,
}

/// Paths that wait for a pause in their changes.
struct Due {
    paths: BTreeSet<PathBuf>,
    /// The length of that pause, and the longest wait.
    waits: (Duration, Duration),
    /// The first change and the last.
    changes: Option<(Instant, Instant)>,
    not_before: Instant,
}

impl Due {
    fn new(waits: (Duration, Duration)) -> Self {
        Self { paths: BTreeSet::new(), waits, changes: None, not_before: Instant::now() }
    }

    fn add(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        for path in paths {
            self.paths.insert(path);
            self.changes.get_or_insert((Instant::now(), Instant::now())).1 = Instant::now();
        }
    }

    fn at(&self) -> Option<Instant> {
        let (first, last) = self.changes?;
        Some((last + self.waits.0).min(first + self.waits.1).max(self.not_before))
    }

    fn is_due(&self) -> bool {
        self.at().is_some_and(|at| at <= Instant::now())
    }

    fn take_due(&mut self) -> BTreeSet<PathBuf> {
        if self.is_due() { self.take() } else { BTreeSet::new() }
    }

    fn take(&mut self) -> BTreeSet<PathBuf> {
        self.changes = None;
        std::mem::take(&mut self.paths)
    }
}

#[boxed]
pub(crate) async fn watch(
    integrity: &Integrity,
    paths: &[PathBuf],
    options: WatchOptions,
) -> Result<(Watch, ImportReport)> {
    let absolute = |path: &PathBuf| {
        path.canonicalize()
            .ok()
            .filter(|_| cfg!(target_os = "macos"))
            .or(std::path::absolute(path).ok())
    };
    let paths: Vec<PathBuf> = paths.iter().filter_map(absolute).collect();
    let inbox = options.inbox.as_ref().and_then(|inbox| absolute(&inbox.folder().to_owned()));
    let notifier = Notifier::new(paths.clone(), inbox, options.is_polling);
    let follower = FileFollower::new(&integrity.keyring, options.import.clone()).await?;
    let (databases, rewritten, grown) =
        (COMMIT_LAGS.map(|lag| Due::new((lag, lag * 10))), Due::new(REWRITTEN), Due::new(GROWN));
    let mut watch = Watch {
        integrity: integrity.clone(),
        options,
        notifier,
        follower,
        databases,
        rewritten,
        grown,
        resting: HashMap::new(),
        pending: BTreeSet::new(),
        report: ImportReport::default(),
        retry_at: None,
        presence: integrity.journal.store.try_lock(WATCH_LOCK).await?,
    };
    watch.collect().await?;
    let report = watch.import(&paths.iter().cloned().collect()).await?;
    for path in &paths {
        watch.follower.recall(path).await?;
    }
    Ok((watch, report))
}

impl Watch {
    /// Waits until there may be work. Dropping the future loses nothing.
    pub async fn wait(&self) {
        if let Some(at) = self.retry_at {
            return tokio::time::sleep_until(at).await;
        }
        let rests = self.resting.values().map(|(until, _)| *until);
        let dues = self.databases.iter().chain([&self.rewritten, &self.grown]).filter_map(Due::at);
        let due = dues.chain(rests).min();
        tokio::select! {
            () = self.notifier.wait() => {}
            () = self.payload_waits() => {}
            () = tokio::time::sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
        }
    }

    /// Imports what has changed.
    ///
    /// A failure, such as a full disk, loses nothing: wait and call it again, and it catches up.
    pub async fn work(&mut self) -> Result<ImportReport> {
        let done = self.import_due().await;
        self.retry_at = done.is_err().then(|| Instant::now() + RETRY);
        done.map(|()| std::mem::take(&mut self.report))
    }

    /// Imports all that waits, and puts the sessions' heads in the ledger.
    pub async fn finish(mut self) -> Result<ImportReport> {
        self.notifier.hurry();
        self.follow().await?;
        let resting = std::mem::take(&mut self.resting).into_keys();
        let waiting = resting.chain(self.rewritten.take()).chain(self.grown.take()).collect();
        let report = self.import(&waiting).await?;
        self.report.merge(report);
        self.integrity.journal.store.confirm_unless_busy(Vec::new()).await?;
        Ok(self.report)
    }

    /// Why it polls although it was not asked to, if it does.
    pub fn polling_cause(&self) -> Option<&str> {
        self.notifier.failure.as_deref()
    }

    async fn payload_waits(&self) {
        let Some(inbox) = &self.options.inbox else { return std::future::pending().await };
        let tick = if self.notifier.is_polling() { INBOX_TICKS.0 } else { INBOX_TICKS.1 };
        loop {
            tokio::time::sleep(tick).await;
            if inbox.is_waiting() {
                return;
            }
        }
    }

    /// Paths stay due until they are in.
    async fn import_due(&mut self) -> Result<()> {
        self.follow().await?;
        if self.rewritten.is_due() {
            let started = Instant::now();
            let report = self.import(&self.rewritten.paths).await?;
            self.report.merge(report);
            for path in self.rewritten.take() {
                let bytes =
                    path.metadata().ok().filter(|file| file.is_file()).map_or(0, |file| file.len());
                let pause = Duration::from_secs(bytes / REWRITTEN_BYTES_PER_SECOND).min(GROWN.1);
                self.resting.insert(path, (started + pause, false));
            }
            self.rewritten.not_before = Instant::now() + (started.elapsed() * 10).min(REWRITTEN.1);
        }
        if self.grown.is_due() {
            let report = self.import(&self.grown.paths).await?;
            self.report.merge(report);
            self.grown.take();
        }
        Ok(())
    }

    #[boxed]
    async fn follow(&mut self) -> Result<()> {
        if self.presence.is_none() {
            self.presence = self.integrity.journal.store.try_lock(WATCH_LOCK).await?;
        }
        self.collect().await?;
        let changed = self.notifier.take();
        let again = self.databases.iter_mut().flat_map(Due::take_due);
        let again: Vec<PathBuf> = again.filter(|path| !changed.contains(path)).collect();
        // They stay pending until they are in, as this future may be dropped.
        self.pending.extend(changed.into_iter().chain(again.clone()));
        let followed = self.follower.take_in(self.pending.clone()).await?;
        self.pending.clear();
        for due in &mut self.databases {
            due.add(followed.databases.iter().filter(|path| !again.contains(path)).cloned());
        }
        self.grown.add(
            followed
                .read
                .into_iter()
                .chain(followed.databases.into_iter().filter(|_| followed.report.records > 0)),
        );
        for path in followed.left {
            self.resting.entry(path).or_insert((Instant::now(), true)).1 = true;
        }
        let rested = self.resting.extract_if(|_, (until, _)| *until <= Instant::now());
        self.rewritten
            .add(rested.filter_map(|(path, (_, has_changed))| has_changed.then_some(path)));
        self.report.merge(followed.report);
        Ok(())
    }

    /// What a stopped process holds back stays in the inbox, and does not keep the files waiting.
    async fn collect(&self) -> Result<()> {
        let Some(inbox) = &self.options.inbox else { return Ok(()) };
        let mask = self.options.import.mask.as_ref();
        match collect_if_idle(&self.integrity.keyring, inbox, mask).await {
            Ok(_) | Err(Error::Store(StoreError::Busy { .. })) => Ok(()),
            Err(error) => Err(error),
        }
    }

    #[boxed]
    async fn import(&self, paths: &BTreeSet<PathBuf>) -> Result<ImportReport> {
        let paths: Vec<PathBuf> = paths.iter().filter(|path| path.exists()).cloned().collect();
        if paths.is_empty() {
            return Ok(ImportReport::default());
        }
        // An importer opens the store anew, and would not notice that another has taken its place.
        self.integrity.journal.size("probe").await?;
        if let Some(importer) = &self.options.importer
            && let Some(report) = importer.import(&paths).await
        {
            return Ok(report);
        }
        let options = ImportOptions { is_sweep: true, ..self.options.import.clone() };
        import::import_with(&self.integrity, &paths, options, Default::default()).await
    }
}
