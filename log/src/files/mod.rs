//! The [`Store`] that keeps its logs in the files of a [`Disk`].
//!
//! Every log has its own files, so writers of different logs never wait for one another, damage
//! stays within one log, and no append needs sled. Readers wait for no other process.

mod backup;
mod changes;
mod exchange;
mod health;
mod ledger_files;
mod log_files;
mod log_list;
mod maintenance;
mod marker;
mod open_logs;
mod pending;
#[cfg(feature = "sled")]
pub(crate) mod sled_salvage;
mod stem;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use turnseal_core::{LogId, Origin, Seq};

use self::ledger_files::LedgerFiles;
use self::log_files::{Found, LogFiles};
use self::stem::{Stem, list_logs};
use crate::disk::{Disk, File, Guard, LockMode};
use crate::index::Index;
use crate::threads::{blocking, locked};
use crate::{
    Append, Changes, Chunk, Destroy, Error, Fence, Growth, Hash, Head, Ledger, Lock, LogList,
    LogSlice, Patience, Promises, Provenance, Receipt, Repairs, Result, Scrubbed, SignOff,
    SourceReader, Store, Survey, Tables,
};

#[cfg(feature = "postgres")]
pub(crate) use self::{backup::Backup, log_files::is_right_chunk};

/// How long a confirm that can be left to a later one waits for a stalled writer.
const BRIEF_WAIT: Duration = Duration::from_secs(2);

pub(crate) struct FileStore(Arc<FileBackend>);

struct FileBackend {
    disk: Arc<dyn Disk>,
    ledger: LedgerFiles,
    index: Index,
    origin: Origin,
    promises: Promises,
    patience: Patience,
    open_logs: Mutex<HashMap<Stem, Arc<Mutex<LogFiles>>>>,
    unconfirmed: Mutex<BTreeSet<LogId>>,
    fences: Mutex<HashSet<Fence>>,
    marker_synced: AtomicBool,
}

impl FileStore {
    /// `ledger_disk` differs from `disk` if that could roll back as a whole, as sled can.
    pub(crate) fn open(
        disk: Arc<dyn Disk>,
        ledger_disk: &Arc<dyn Disk>,
        index: Index,
        promises: Promises,
    ) -> Result<Arc<dyn Store>> {
        let ledger = LedgerFiles::new(ledger_disk);
        Ok(Arc::new(Self(Arc::new(FileBackend {
            origin: marker::read_or_create(&disk, &ledger)?,
            ledger,
            disk,
            index,
            promises,
            patience: Patience::default(),
            open_logs: Mutex::default(),
            unconfirmed: Mutex::default(),
            fences: Mutex::default(),
            marker_synced: AtomicBool::new(false),
        }))))
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Arc<FileBackend>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let backend = self.0.clone();
        blocking(move || work(&backend)).await
    }
}

impl FileBackend {
    /// Makes the marker and the ledger durable, before this handle first writes anything.
    fn establish(&self) -> Result<()> {
        if !self.marker_synced.load(Ordering::Acquire) {
            marker::sync(&self.disk)?;
            self.ledger.establish(
                self.origin,
                || Ok(!list_logs(&self.disk)?.is_empty()),
                &self.patience,
            )?;
            self.marker_synced.store(true, Ordering::Release);
        }
        Ok(())
    }

    fn append(&self, append: Append) -> Result<Range<Seq>> {
        append.check_limits()?;
        let log = LogId { origin: self.origin, name: append.name.clone() };
        self.change_log(Stem::of(&log), &log.name, |files| {
            if let Some(fence) = append.fence.as_ref().filter(|f| !locked(&self.fences).contains(f))
            {
                return Err(Error::Fenced(fence.name.clone()));
            }
            self.announce(files)?;
            files.append(&log, append)
        })
    }

    fn confirm(&self, also: Vec<LogId>, patience: &Patience) -> Result<()> {
        // Even an empty store may be signed next, and its origin must then be durable.
        if !also.is_empty() || self.ledger.missing()?.is_some() {
            self.establish()?;
        }
        let mut logs = std::mem::take(&mut *locked(&self.unconfirmed));
        logs.extend(also);
        let pending = self.take_pending(&logs.iter().map(Stem::of).collect());
        let head = |log: &LogId| Ok((log.clone(), self.durable_frontier(log, patience)?));
        let heads = logs.iter().map(head).collect::<Result<Vec<_>>>();
        let recorded = heads.and_then(|heads| self.ledger.record(self.origin, heads, patience));
        recorded.inspect_err(|_| locked(&self.unconfirmed).extend(logs))?;
        pending.iter().for_each(|(_, file)| drop(file.remove()));
        Ok(())
    }

    fn lock_file(&self, name: &str) -> File {
        File::new(
            &self.disk,
            format!("locks/named-{}", hex::encode(Hash::of(&[name.as_bytes()]).half())),
        )
    }

    fn try_lock(self: &Arc<Self>, name: String) -> Result<Option<Lock>> {
        static TOKENS: AtomicU64 = AtomicU64::new(1);
        let Some(guard) = self.lock_file(&name).lock(LockMode::Claim)? else {
            return Ok(None);
        };
        let fence = Fence { name, token: TOKENS.fetch_add(1, Ordering::Relaxed) };
        locked(&self.fences).insert(fence.clone());
        Ok(Some(Lock::new(fence.clone(), Held { store: self.clone(), fence, _guard: guard })))
    }
}

/// A held named lock. The operating system frees it when its process dies, so only that process
/// needs to know the fence.
struct Held {
    store: Arc<FileBackend>,
    fence: Fence,
    _guard: Guard,
}

impl Drop for Held {
    fn drop(&mut self) {
        locked(&self.store.fences).remove(&self.fence);
    }
}

#[async_trait]
impl Store for FileStore {
    fn origin(&self) -> Origin {
        self.0.origin
    }

    fn promises(&self) -> Promises {
        self.0.promises
    }

    fn patience(&self) -> &Patience {
        &self.0.patience
    }

    async fn check_writable(&self) -> Result<()> {
        self.run(|store| store.check_writable()).await
    }

    fn folder(&self) -> Option<PathBuf> {
        self.0.disk.folder("")
    }

    async fn format(&self) -> Result<u8> {
        self.run(|store| marker::format(&store.disk)).await
    }

    async fn upgrade(&self) -> Result<()> {
        self.run(|store| {
            let is_current = || Ok::<_, Error>(marker::format(&store.disk)? == crate::FORMAT);
            if is_current()? {
                return Ok(());
            }
            let _guard = store.lock_maintenance()?;
            match is_current()? {
                true => Ok(()),
                false => marker::write(&store.disk, store.origin, crate::FORMAT),
            }
        })
        .await
    }

    async fn append(&self, append: Append) -> Result<Range<Seq>> {
        self.run(move |store| store.append(append)).await
    }

    async fn read(&self, log: &LogId, seq: Seq) -> Result<Option<Arc<Chunk>>> {
        let log = log.clone();
        self.run(move |store| {
            let stem = Stem::of(&log);
            let load = |found: Option<Found>| found.map(|found| found.load(&log)).transpose();
            load(store.with_log(stem, |files| files.find(&log, seq))?)
                .or_else(|_| store.read_log(stem, |files| load(files.find(&log, seq)?)))
        })
        .await
    }

    async fn size(&self, log: &LogId) -> Result<u64> {
        let stem = Stem::of(log);
        self.run(move |store| store.with_log(stem, |files| Ok(files.size()))).await
    }

    async fn head(&self, log: &LogId) -> Result<Head> {
        let stem = Stem::of(log);
        self.run(move |store| store.with_log(stem, |files| Ok(files.frontier()?.head()))).await
    }

    async fn list_logs(&self) -> Result<LogList> {
        self.run(|store| store.list_logs()).await
    }

    async fn list_only(&self, logs: BTreeSet<LogId>) -> Result<LogList> {
        self.run(move |store| store.list_only(&logs)).await
    }

    async fn grown_since(&self, bookmark: &[u8]) -> Result<Option<Growth>> {
        let bookmark = bookmark.to_vec();
        self.run(move |store| store.grown_since(&bookmark)).await
    }

    async fn changes(&self) -> Result<Box<dyn Changes>> {
        Ok(Box::new(self.run(changes::FileChanges::new).await?))
    }

    async fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        let name = name.to_owned();
        self.run(move |store| store.try_lock(name)).await
    }

    async fn is_locked(&self, name: &str) -> Result<bool> {
        let file = self.0.lock_file(name);
        blocking(move || file.is_locked()).await
    }

    async fn tables(&self) -> Result<Arc<dyn Tables>> {
        Ok(Arc::new(self.run(|store| Ok(store.index.tables())).await?))
    }

    async fn tables_copy(&self) -> Result<Arc<dyn Tables>> {
        Ok(Arc::new(self.run(|store| Ok(store.index.copy())).await?))
    }

    async fn survey(&self) -> Result<Survey> {
        self.run(|store| store.survey()).await
    }

    async fn confirm(&self, also: Vec<LogId>) -> Result<()> {
        self.run(|store| store.confirm(also, &store.patience)).await
    }

    async fn confirm_unless_busy(&self, also: Vec<LogId>) -> Result<()> {
        match self.run(|store| store.confirm(also, &store.patience.at_most(BRIEF_WAIT))).await {
            Err(Error::Busy { .. }) => Ok(()),
            confirmed => confirmed,
        }
    }

    async fn ledger(&self) -> Result<Ledger> {
        self.run(|store| store.ledger.durable(store.origin)).await
    }

    async fn ledger_from(&self, first: u64) -> Result<Ledger> {
        self.run(move |store| store.ledger.durable_from(store.origin, first)).await
    }

    async fn destroy(&self, log: &LogId, which: Destroy, sign_off: SignOff) -> Result<()> {
        let log = log.clone();
        self.run(move |store| store.destroy(&log, &which, &sign_off)).await
    }

    async fn scrub(&self, all_aside: bool) -> Result<Scrubbed> {
        self.run(move |store| store.scrub(all_aside)).await
    }

    async fn repair(&self, sign_off: SignOff, files: SourceReader) -> Result<Repairs> {
        self.run(move |store| store.repair(&sign_off, &files)).await
    }

    async fn slice(&self, log: &LogId, from: Seq, proof: Option<Provenance>) -> Result<LogSlice> {
        let log = log.clone();
        self.run(move |store| store.slice(&log, from, proof)).await
    }

    async fn receive(&self, slices: Vec<LogSlice>) -> Result<Vec<Result<Receipt>>> {
        self.run(|store| {
            Ok(LogSlice::check_all(slices).into_iter().map(|slice| store.receive(slice?)).collect())
        })
        .await
    }

    async fn backup(&self, folder: PathBuf) -> Result<()> {
        self.run(move |store| store.backup(&folder)).await
    }
}
