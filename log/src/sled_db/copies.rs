//! Temporary copies of a sled folder. They hold session text, so they are removed after use.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::disk::create_private_dir;

const PREFIX: &str = "turnseal-copy-";
const LOCK: &str = "lock";
/// The private folder that holds the files. It is made once the lock is held.
const FILES: &str = "sled";

/// A copy that is removed when it is dropped, or after a kill by [`remove_abandoned`].
pub(crate) struct TemporaryCopy {
    _lock: File,
    folder: TempDir,
}

impl TemporaryCopy {
    pub(crate) fn of(original: &Path) -> io::Result<Self> {
        remove_abandoned();
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir()?;
        let lock = File::create(folder.path().join(LOCK))?;
        lock.lock()?;
        let copy = Self { _lock: lock, folder };
        copy_tree(original, &copy.path()).map(|()| copy)
    }

    pub(crate) fn path(&self) -> PathBuf {
        self.folder.path().join(FILES)
    }
}

/// Removes this user's copies, of any store, whose processes have died.
pub(crate) fn remove_abandoned() {
    for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        let (folder, lock) = (entry.path(), entry.path().join(LOCK));
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && folder.join(FILES).is_dir()
            && lock.is_file()
            && File::open(lock).is_ok_and(|lock| lock.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(folder);
        }
    }
}

pub(crate) fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    create_private_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        if entry.file_name() == "blobs" {
            copy_tree(&entry.path(), &to.join(entry.file_name()))?;
        } else if entry.file_type()?.is_file() {
            let mut options = turnseal_platform::private_file();
            let mut copy =
                options.write(true).create(true).truncate(true).open(to.join(entry.file_name()))?;
            io::copy(&mut fs::File::open(entry.path())?, &mut copy)?;
        }
    }
    Ok(())
}
