//! The sled database that holds a whole store.
//!
//! sled never overwrites removed values, so erasing bytes takes a new database. That is built in
//! `next/`, renamed to `ready/` and copied into place; after a crash, the next open finishes the
//! copy.
//!
//! Opening a damaged database can destroy data that a repair could recover. So unless it was closed
//! cleanly, a copy of it is opened first.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::Duration;

use sled::Tree;
use turnseal_platform::{FileInfo, open_to_sync, patiently, remove_file, rename, sync_folder};

use super::copies::{TemporaryCopy, copy_tree};
use super::guard::{ensure_room, guarded, open_sled, open_sled_copy};
use super::{blobs, closing, sled_log};
use crate::disk::{
    Anchor, Disk, Folder, Guard, LockMode, Stamp, create_private_dir, moved, stamp, sync_parent,
};
use crate::names::{LEDGER_COPY, TORN};
use crate::threads::locked;

const NEXT: &str = "next";
const READY: &str = "ready";
const PIECE_BYTES: usize = 256 << 10;
const LOCK: &str = "locks/database";

pub(crate) struct Database {
    /// `None` after a rebuild has failed halfway.
    trees: RwLock<Option<Trees>>,
    synced_blobs: Mutex<HashSet<OsString>>,
    /// Declared last, so that its lock outlives the trees.
    home: Home,
}

struct Trees {
    files: Tree,
    tables: Tree,
    /// Set for a database in its own folder, when it is opened.
    fingerprint: Option<Fingerprint>,
}

/// Detects that the database's files were replaced. An in-place copy over them shows in the
/// modification time of `conf`, which sled writes only once.
type Fingerprint = (u64, Stamp);

fn fingerprint(folder: &Path) -> Option<Fingerprint> {
    let file = |name| FileInfo::at(&folder.join(name)).ok();
    Some((file("db")?.identity, stamp(&file("conf")?)))
}

enum Home {
    /// The host program opened the database.
    Borrowed,
    Own {
        folder: PathBuf,
        _lock: Guard,
    },
    /// A temporary copy, with the reason why the original cannot be written.
    Copy {
        folder: PathBuf,
        refusal: io::Error,
        _copy: TemporaryCopy,
    },
}

impl Trees {
    fn of(db: &sled::Db) -> io::Result<Self> {
        let tree = |name| guarded(|| db.open_tree(name));
        Ok(Self {
            files: tree("turnseal/files")?,
            tables: tree("turnseal/tables")?,
            fingerprint: None,
        })
    }

    fn open(folder: &Path) -> io::Result<Self> {
        // sled would create these for everyone to read.
        create_private_dir(&folder.join("blobs"))?;
        Folder(folder.to_owned()).append("db", &[])?;
        let trees = Self::of(&open_sled(folder)?)?;
        Ok(Self { fingerprint: fingerprint(folder), ..trees })
    }
}

impl Database {
    fn new(trees: Trees, home: Home) -> Self {
        Self { trees: RwLock::new(Some(trees)), synced_blobs: Mutex::default(), home }
    }

    /// Whether sled may stop reading the database's log before the end of what was flushed.
    pub(crate) fn may_hide_records(folder: &Path) -> bool {
        !folder.join(READY).exists() && sled_log::flushed_end(folder).is_none()
    }

    /// The name of the entry whose presence shows that `folder` holds a database.
    pub(crate) fn marker(folder: &Path) -> &'static str {
        if folder.join(READY).exists() { READY } else { "conf" }
    }

    pub(crate) fn borrow(db: &sled::Db) -> io::Result<Self> {
        Ok(Self::new(Trees::of(db)?, Home::Borrowed))
    }

    /// Opens the database. If `has_lost` finds that a copy of it has lost records, this returns
    /// that copy instead, which refuses writes.
    pub(crate) fn open(
        folder: &Path,
        has_lost: impl FnOnce(&Arc<Self>) -> io::Result<bool>,
    ) -> io::Result<Arc<Self>> {
        let lock = wait_for(|| Folder(folder.to_owned()).lock(LOCK, LockMode::TryWrite))?;
        finish_rebuild(folder)?;
        // The ledger is created before the first record, so without it there is nothing to lose.
        if !closing::take_note(folder) && folder.join(LEDGER_COPY).exists() {
            let refusal = "the sled database is damaged, and takes no writes until it is repaired";
            match Self::copy_unlocked(folder, io::Error::new(ErrorKind::InvalidData, refusal)) {
                Ok(copy) => {
                    let copy = Arc::new(copy);
                    if has_lost(&copy)? {
                        return Ok(copy);
                    }
                }
                // There is no room for a copy, but sled would discard nothing.
                Err(cause) if is_want_of_room(&cause) && sled_log::clean_end(folder).is_some() => {}
                Err(cause) => return Err(cause),
            }
        }
        let home = Home::Own { folder: folder.to_owned(), _lock: lock };
        let trees = Trees::open(folder)?;
        // What cannot be removed now costs only room, and is tried again at the next open.
        let _ = blobs::remove_leaked(folder);
        Ok(Arc::new(Self::new(trees, home)))
    }

    /// A copy whose tables can be written, and whose files answer a write with `refusal`.
    pub(crate) fn copy(folder: &Path, refusal: io::Error) -> io::Result<Self> {
        let _lock = wait_for(|| Folder(folder.to_owned()).lock(LOCK, LockMode::TryRead))?;
        Self::copy_unlocked(folder, refusal)
    }

    fn copy_unlocked(folder: &Path, refusal: io::Error) -> io::Result<Self> {
        let ready = Some(folder.join(READY)).filter(|ready| ready.exists());
        let (db, copy) = open_sled_copy(ready.as_deref().unwrap_or(folder))?;
        Ok(Self::new(
            Trees::of(&db)?,
            Home::Copy { folder: folder.to_owned(), refusal, _copy: copy },
        ))
    }

    pub(crate) fn place(&self) -> String {
        match &self.home {
            Home::Borrowed => "sled:".to_owned(),
            Home::Own { folder, .. } | Home::Copy { folder, .. } => {
                format!("sled:{}", folder.display())
            }
        }
    }

    fn with<T>(&self, operation: impl FnOnce(&Trees) -> sled::Result<T>) -> io::Result<T> {
        let trees = self.trees.read().unwrap_or_else(PoisonError::into_inner);
        let trees = trees.as_ref().ok_or_else(|| io::Error::other("it must be opened again"))?;
        guarded(|| operation(trees))
    }

    pub(crate) fn read<T>(
        &self,
        operation: impl FnOnce(&Tree) -> sled::Result<T>,
    ) -> io::Result<T> {
        self.with(|trees| operation(&trees.files))
    }

    pub(crate) fn write<T>(
        &self,
        bytes: u64,
        operation: impl FnOnce(&Tree) -> sled::Result<T>,
    ) -> io::Result<T> {
        match &self.home {
            Home::Borrowed => {}
            Home::Own { folder, .. } => ensure_room(folder, bytes)?,
            Home::Copy { refusal, .. } => {
                return Err(io::Error::new(refusal.kind(), refusal.to_string()));
            }
        }
        self.read(operation)
    }

    /// Runs an operation on the tables, which writes about `bytes` or only reads.
    pub(crate) fn tables<T>(
        &self,
        bytes: Option<u64>,
        operation: impl FnOnce(&Tree) -> sled::Result<T>,
    ) -> io::Result<T> {
        if let (Home::Own { folder, .. }, Some(bytes)) = (&self.home, bytes) {
            self.check()?;
            ensure_room(folder, bytes)?;
        }
        self.with(|trees| operation(&trees.tables))
    }

    /// sled 0.34's `flush` does not fsync, and large values go to blob files that it never syncs.
    pub(crate) fn sync(&self) -> io::Result<()> {
        self.write(0, Tree::flush)?;
        let Home::Own { folder, .. } = &self.home else { return Ok(()) };
        let mut synced = locked(&self.synced_blobs);
        for entry in fs::read_dir(folder.join("blobs"))? {
            let entry = entry?;
            if !synced.contains(&entry.file_name())
                && let Ok(blob) = open_to_sync(&entry.path())
            {
                blob.sync_data()?;
                sync_parent(&entry.path())?;
                synced.insert(entry.file_name());
            }
        }
        open_to_sync(&folder.join("db"))?.sync_data()
    }

    /// Replaces the database in `folder` with one that holds `files`. The old one goes to `torn/`.
    pub(crate) fn replace(
        folder: &Path,
        files: impl FnOnce() -> io::Result<BTreeMap<String, Vec<u8>>>,
    ) -> io::Result<()> {
        let _lock = wait_for(|| Folder(folder.to_owned()).lock(LOCK, LockMode::TryWrite))?;
        finish_rebuild(folder)?;
        let (next, aside) = (folder.join(NEXT), folder.join(TORN).join("sled"));
        let new = Trees::open(&next)?;
        for (name, bytes) in files()? {
            for (offset, piece) in (0..).step_by(PIECE_BYTES).zip(bytes.chunks(PIECE_BYTES)) {
                ensure_room(folder, piece.len() as u64)?;
                guarded(|| new.files.insert(key(&name, offset), piece))?;
            }
        }
        guarded(|| new.files.flush())?;
        close(new, &next)?;
        remove(&aside)?;
        copy_tree(folder, &aside)?;
        sync_tree(folder)?;
        rename(&next, folder.join(READY))?;
        sync_parent(&next)?;
        finish_rebuild(folder)?;
        // Without the note, records that are lost for good would stop the repair from opening it.
        closing::leave_note(folder);
        Ok(())
    }

    /// Moves the files into a new database, without the tables. A host's database is left alone.
    pub(crate) fn rebuild(&self) -> io::Result<bool> {
        let Home::Own { folder, .. } = &self.home else { return Ok(false) };
        let mut trees = self.trees.write().unwrap_or_else(PoisonError::into_inner);
        let old = trees.as_ref().ok_or_else(|| io::Error::other("it must be opened again"))?;
        let next = folder.join(NEXT);
        remove(&next)?;
        remove(&folder.join(TORN).join("sled"))?;
        let new = Trees::open(&next)?;
        let mut pairs = old.files.iter();
        while let Some((key, value)) = guarded(|| pairs.next().transpose())? {
            ensure_room(folder, value.len() as u64)?;
            guarded(|| new.files.insert(key, value))?;
        }
        drop(pairs);
        guarded(|| new.files.flush())?;
        close(new, &next)?;
        sync_tree(&next)?;
        // The copy into place must not fail for want of room.
        ensure_room(folder, next.join("db").metadata()?.len())?;
        trees.take().map_or(Ok(()), |old| close(old, folder))?;
        rename(&next, folder.join(READY))?;
        sync_parent(&next)?;
        finish_rebuild(folder)?;
        locked(&self.synced_blobs).clear();
        *trees = Some(Trees::open(folder)?);
        Ok(true)
    }
}

impl Anchor for Database {
    fn check(&self) -> io::Result<()> {
        let Home::Own { folder, .. } = &self.home else { return Ok(()) };
        match &*self.trees.read().unwrap_or_else(PoisonError::into_inner) {
            Some(trees) if trees.fingerprint != fingerprint(folder) => Err(moved(folder, "conf")),
            _ => Ok(()),
        }
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let is_in_place = self.check().is_ok();
        let trees = self.trees.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        if let (Home::Own { folder, .. }, Some(trees)) = (&self.home, trees)
            && is_in_place
            && close(trees, folder).is_ok()
        {
            closing::leave_note(folder);
        }
    }
}

/// Whether the disk is full, or cannot be written to at all.
pub(crate) fn is_want_of_room(cause: &io::Error) -> bool {
    use ErrorKind::{PermissionDenied, ReadOnlyFilesystem, StorageFull};
    matches!(cause.kind(), StorageFull | ReadOnlyFilesystem | PermissionDenied)
}

/// Waits up to two seconds for a lock that another process holds.
fn wait_for<T>(attempt: impl Fn() -> io::Result<Option<T>>) -> io::Result<T> {
    for _ in 0..200 {
        if let Some(held) = attempt()? {
            return Ok(held);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Err(io::Error::new(ErrorKind::ResourceBusy, "another process has it open"))
}

/// Drops the trees and waits for sled's lock, since sled's threads keep using the files until then.
fn close(trees: Trees, folder: &Path) -> io::Result<()> {
    drop(trees);
    wait_for(|| Folder(folder.to_owned()).lock("db", LockMode::TryWrite)).map(drop)
}

fn finish_rebuild(folder: &Path) -> io::Result<()> {
    let (ready, next) = (folder.join(READY), folder.join(NEXT));
    remove(&next)?;
    if !ready.exists() {
        return Ok(());
    }
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name();
        if name == "db" || name == "blobs" || name.to_string_lossy().starts_with("snap.") {
            remove(&folder.join(name))?;
        }
    }
    copy_tree(&ready, folder)?;
    sync_tree(folder)?;
    rename(&ready, &next)?;
    remove(&next)?;
    sync_parent(&next)
}

fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => patiently(|| fs::remove_dir_all(path)),
        Ok(_) => remove_file(path),
        Err(_) => Ok(()),
    }
}

fn sync_tree(path: &Path) -> io::Result<()> {
    if !path.is_dir() {
        return open_to_sync(path)?.sync_all();
    }
    fs::read_dir(path)?.try_for_each(|entry| sync_tree(&entry?.path()))?;
    sync_folder(path)
}

/// The sled key of the bytes that were written to the file `name` at `offset`.
pub(crate) fn key(name: &str, offset: u64) -> Vec<u8> {
    [name.as_bytes(), &[0], &offset.to_be_bytes()].concat()
}
