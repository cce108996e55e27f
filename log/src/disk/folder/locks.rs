//! The lock files of a [`Folder`].
//!
//! `flock` cannot be asked about a lock without taking it, and whoever asks may be stopped just
//! then. So a lock that others ask about is never waited for: its file is replaced instead.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use turnseal_platform::{FileInfo, remove_file};

use super::{Folder, found};
use crate::disk::{Guard, LockMode};

/// How often, and how far apart, a claim is tried before those who ask are taken to be stopped.
const TRIES: u32 = 4;
const PAUSE: Duration = Duration::from_millis(1);

pub(super) fn lock(folder: &Folder, name: &str, mode: LockMode) -> io::Result<Option<Guard>> {
    let locked = match mode {
        // No lock file means that no writer has been here.
        LockMode::TryRead => match folder.open_to_read(name)? {
            Some(file) => Locked::try_with(file, File::try_lock_shared)?,
            None => return Ok(Some(Box::new(()))),
        },
        LockMode::TryWrite => alone(folder, name)?,
        LockMode::TryShare => shared(folder, name)?,
        LockMode::Claim => claim(folder, name)?,
        LockMode::Flag => return Ok(Some(Box::new(flag(folder, name)?))),
    };
    Ok(locked.map(|locked| Box::new(locked) as Guard))
}

fn alone(folder: &Folder, name: &str) -> io::Result<Option<Locked>> {
    Locked::try_with(folder.create(name)?, File::try_lock)
}

fn shared(folder: &Folder, name: &str) -> io::Result<Option<Locked>> {
    Locked::try_with(folder.create(name)?, File::try_lock_shared)
}

/// The lock belongs to whoever alone holds the file that is at the path. That file is removed only
/// under a shared lock on it, and by one process at a time, so never from under its holder.
fn claim(folder: &Folder, name: &str) -> io::Result<Option<Locked>> {
    let path = folder.path(name);
    for tries in 1..=2 * TRIES {
        match alone(folder, name)? {
            Some(held) if held.is_at(&path)? => return Ok(Some(held)),
            Some(_) => continue,
            None => {}
        }
        let Some(asked) = shared(folder, name)? else { return Ok(None) };
        // Without inode numbers, a file cannot be told from its successor.
        if tries < TRIES || FileInfo::of(&asked.0)?.inode == 0 {
            drop(asked);
            std::thread::sleep(PAUSE);
        } else if let Some(_turn) = alone(folder, &format!("{name}.swap"))?
            && asked.is_at(&path)?
        {
            remove_file(&path)?;
        }
    }
    Ok(None)
}

fn flag(folder: &Folder, name: &str) -> io::Result<Flag> {
    let path = folder.path(name);
    loop {
        match alone(folder, name)? {
            Some(held) => return Ok(Flag { path, _held: held }),
            None => remove_file(&path)?,
        }
    }
}

/// Unlocks explicitly: closing would leave the lock with any child forked meanwhile.
struct Locked(File);

impl Locked {
    fn try_with(
        file: File,
        lock: fn(&File) -> Result<(), TryLockError>,
    ) -> io::Result<Option<Self>> {
        match lock(&file) {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause),
        }
    }

    fn is_at(&self, path: &Path) -> io::Result<bool> {
        let own = FileInfo::of(&self.0)?.inode;
        Ok(found(FileInfo::at(path))?.is_some_and(|there| there.inode == own))
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// A file that a crash leaves behind is not locked, and so means nothing.
struct Flag {
    path: PathBuf,
    _held: Locked,
}

impl Drop for Flag {
    fn drop(&mut self) {
        let _ = remove_file(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_who_is_stopped_while_asking_keeps_nobody_from_a_lock() {
        for mode in [LockMode::Claim, LockMode::Flag] {
            let site = tempfile::tempdir().unwrap();
            let take = |mode| lock(&Folder(site.path().to_owned()), "locks/x", mode).unwrap();
            drop(take(LockMode::TryWrite));
            let _stopped = take(LockMode::TryRead).unwrap();
            let held = take(mode).unwrap();
            for other in [LockMode::TryRead, LockMode::Claim, LockMode::TryWrite] {
                assert!(take(other).is_none());
            }
            drop(held);
            assert!(take(LockMode::TryRead).is_some());
        }
    }
}
