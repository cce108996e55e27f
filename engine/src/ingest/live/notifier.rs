//! Finds which files have changed, from the operating system's notifications and by polling.
//!
//! Polling continues at a slow pace even with notifications, because network file systems send
//! none.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use notify::{RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::time::Instant;
use turnseal_formats::database::wal_of;
use turnseal_formats::is_private;
use walkdir::WalkDir;
use xxhash_rust::xxh3::xxh3_64;

use crate::parallel::locked;

/// The pause between two polls of all files is this many times as long as a poll.
const SWEEP_REST: u32 = 400;
const SWEEP_PAUSE_MIN: Duration = Duration::from_millis(500);
const SWEEP_PAUSE_NOTIFIED: Duration = Duration::from_secs(60);
/// Without prompt notifications, recently changed files are polled more often: how many, for how long, and
/// at what interval.
const HOT: (usize, Duration, Duration) = (64, Duration::from_secs(300), Duration::from_millis(50));

pub(super) struct Notifier {
    roots: Vec<PathBuf>,
    /// A root whose files come and go. A change in it ends a wait, and is not reported.
    inbox: Option<PathBuf>,
    /// The roots that are links to files, by their targets, which are roots too.
    links: HashMap<PathBuf, PathBuf>,
    news: Arc<News>,
    watcher: Option<notify::RecommendedWatcher>,
    /// Why notifications were given up.
    pub(super) failure: Option<String>,
    /// A digest of each file's size and times, by a digest of its path.
    stamps: HashMap<u64, u64>,
    hot: HashMap<PathBuf, Instant>,
    next_sweep: Instant,
}

#[derive(Default)]
struct News {
    /// The paths in notifications, and whether some notifications may have been lost.
    heard: Mutex<(BTreeSet<PathBuf>, bool)>,
    bell: Notify,
}

/// The database whose WAL this is.
fn database_of(path: &Path) -> Option<PathBuf> {
    path.to_str()?.strip_suffix("-wal").map(PathBuf::from)
}

impl Notifier {
    /// Listens for changes from now on, at or below `roots`, which need not exist yet.
    pub(super) fn new(mut roots: Vec<PathBuf>, inbox: Option<PathBuf>, is_polling: bool) -> Self {
        let linked = roots.iter().filter(|root| root.is_symlink() && root.is_file());
        let links: HashMap<_, _> =
            linked.filter_map(|root| Some((root.canonicalize().ok()?, root.clone()))).collect();
        roots.extend(links.keys().chain(&inbox).cloned());
        let (news, (stamps, hot)) = (Arc::<News>::default(), Default::default());
        let mut notifier = Self {
            roots,
            inbox,
            links,
            news,
            watcher: None,
            failure: None,
            stamps,
            hot,
            next_sweep: Instant::now(),
        };
        if !is_polling {
            let (news, roots) = (notifier.news.clone(), notifier.roots.clone());
            match notify::recommended_watcher(move |event| news.hear(event, &roots)) {
                Ok(watcher) => notifier.watcher = Some(watcher),
                Err(error) => notifier.failure = Some(error.to_string()),
            }
            notifier.roots.clone().iter().for_each(|root| notifier.listen(root));
        }
        notifier.sweep(&mut BTreeSet::new());
        notifier
    }

    /// Waits until a file may have changed.
    pub(super) async fn wait(&self) {
        let is_hot = self.polls_hot_files() && !self.hot.is_empty();
        let due =
            if is_hot { self.next_sweep.min(Instant::now() + HOT.2) } else { self.next_sweep };
        let _ = tokio::time::timeout_at(due, self.news.bell.notified()).await;
    }

    pub(super) fn is_polling(&self) -> bool {
        self.watcher.is_none()
    }

    /// Makes the next [`Notifier::take`] look at every file.
    pub(super) fn hurry(&mut self) {
        self.next_sweep = Instant::now();
    }

    /// The files that have changed since the last call.
    pub(super) fn take(&mut self) -> BTreeSet<PathBuf> {
        let (heard, is_unsure) = std::mem::take(&mut *locked(&self.news.heard));
        let mut changed = BTreeSet::new();
        for path in heard {
            let below: Vec<_> =
                self.roots.iter().filter(|root| root.starts_with(&path)).cloned().collect();
            if below.is_empty() && !path.is_dir() {
                self.is_changed(&path);
                changed.extend((!self.is_in_inbox(&path)).then_some(path));
                continue;
            }
            // A folder's first files can come before it is listened to.
            for folder in if below.is_empty() { vec![path] } else { below } {
                self.listen(&folder);
                self.look(&folder, &mut changed);
            }
        }
        if is_unsure {
            self.roots.clone().iter().for_each(|root| self.listen(root));
        }
        if is_unsure || Instant::now() >= self.next_sweep {
            self.sweep(&mut changed);
        }
        if self.polls_hot_files() {
            self.hot.retain(|_, changed_at| changed_at.elapsed() < HOT.1);
            let hot: Vec<PathBuf> = self.hot.keys().cloned().collect();
            changed.extend(hot.into_iter().filter(|path| self.is_changed(path)));
            changed.iter().for_each(|path| self.warm(path));
        }
        let files = changed.into_iter().map(|path| database_of(&path).unwrap_or(path));
        files.map(|path| self.links.get(&path).cloned().unwrap_or(path)).collect()
    }

    fn polls_hot_files(&self) -> bool {
        self.watcher.is_none() || !turnseal_platform::REPORTS_EACH_WRITE
    }

    fn warm(&mut self, path: &Path) {
        self.hot.insert(path.to_owned(), Instant::now());
        if self.hot.len() > HOT.0 {
            let coldest = self.hot.iter().min_by_key(|(_, at)| **at).map(|(path, _)| path.clone());
            self.hot.retain(|path, _| Some(path) != coldest.as_ref());
        }
    }

    /// Watches a folder recursively. Also watches the nearest folder above it, to learn when it is
    /// created or removed.
    fn listen(&mut self, path: &Path) {
        // A folder on the way down can be made before the one above it is listened to.
        let nearest = || path.ancestors().find(|folder| folder.is_dir());
        let mut known = None;
        while let Some(found) = nearest().filter(|found| Some(*found) != known) {
            self.listen_once(path);
            known = Some(found);
        }
    }

    fn listen_once(&mut self, path: &Path) {
        let Some(watcher) = &mut self.watcher else { return };
        let is_within = |folder: &Path| self.roots.iter().any(|root| folder.starts_with(root));
        let above = path
            .ancestors()
            .skip(1)
            .find(|folder| folder.is_dir())
            .filter(|folder| !is_within(folder));
        let above = above.map(|folder| (folder, RecursiveMode::NonRecursive));
        let own = path.is_dir().then_some((path, RecursiveMode::Recursive));
        for (folder, mode) in above.into_iter().chain(own) {
            // A folder that has gone, or that may not be read, is no reason to give up on the others.
            if let Err(error) = watcher.watch(folder, mode)
                && matches!(error.kind, notify::ErrorKind::MaxFilesWatch)
            {
                (self.watcher, self.failure) = (None, Some(error.to_string()));
                return self.next_sweep = Instant::now();
            }
        }
    }

    fn sweep(&mut self, changed: &mut BTreeSet<PathBuf>) {
        let started = Instant::now();
        self.roots.clone().iter().for_each(|root| self.look(root, changed));
        let least = if self.watcher.is_some() { SWEEP_PAUSE_NOTIFIED } else { SWEEP_PAUSE_MIN };
        self.next_sweep = Instant::now() + least.max(started.elapsed() * SWEEP_REST);
    }

    fn look(&mut self, root: &Path, changed: &mut BTreeSet<PathBuf>) {
        let is_wanted = |entry: &walkdir::DirEntry| {
            !entry.file_type().is_dir() || !is_private(entry.path(), entry.depth() == 0)
        };
        let entries =
            WalkDir::new(root).follow_links(true).into_iter().filter_entry(is_wanted).flatten();
        let files =
            entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path);
        changed.extend(files.chain([wal_of(root)]).filter(|path| self.is_changed(path)));
    }

    fn is_in_inbox(&self, path: &Path) -> bool {
        self.inbox.as_ref().is_some_and(|inbox| path.starts_with(inbox))
    }

    fn is_changed(&mut self, path: &Path) -> bool {
        if self.is_in_inbox(path) {
            return false;
        }
        let key = xxh3_64(path.as_os_str().as_encoded_bytes());
        let Ok(metadata) = path.metadata() else { return self.stamps.remove(&key).is_some() };
        let modified = metadata
            .modified()
            .ok()
            .and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        let stamp = [metadata.len().into(), modified.unwrap_or_default().as_nanos()];
        let stamp = xxh3_64(stamp.map(u128::to_le_bytes).as_flattened());
        self.stamps.insert(key, stamp) != Some(stamp)
    }
}

impl News {
    fn hear(&self, event: notify::Result<notify::Event>, roots: &[PathBuf]) {
        let is_ours = |path: &PathBuf| {
            roots.iter().any(|root| {
                path.starts_with(root) || root.starts_with(path) || *path == wal_of(root)
            })
        };
        let mut heard = locked(&self.heard);
        match event {
            Ok(event) if event.need_rescan() => heard.1 = true,
            Ok(event) if event.kind.is_access() || !event.paths.iter().any(is_ours) => return,
            Ok(event) => heard.0.extend(event.paths.into_iter().filter(is_ours)),
            Err(_) => heard.1 = true,
        }
        self.bell.notify_one();
    }
}
