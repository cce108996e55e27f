//! The [`Disk`] of a local store: real files in a folder that only its owner can read.

mod locks;

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use turnseal_platform::{FileInfo, patiently, remove_file, rename};

use super::{Disk, Guard, LockMode, Stat, create_private_dir, sync_parent};

pub(crate) struct Folder(pub(crate) PathBuf);

impl Folder {
    /// The empty name stands for the path itself.
    fn path(&self, name: &str) -> PathBuf {
        if name.is_empty() { self.0.clone() } else { self.0.join(name) }
    }

    /// Opens a file for appending, creating it and its subfolder as needed.
    fn create(&self, name: &str) -> io::Result<File> {
        let path = self.path(name);
        let mut options = turnseal_platform::private_file();
        options.read(true).append(true).create(true);
        match (patiently(|| options.open(&path)), path.parent()) {
            (Err(error), Some(parent))
                if error.kind() == ErrorKind::NotFound && self.0.is_dir() =>
            {
                create_private_dir(parent)?;
                patiently(|| options.open(&path))
            }
            (result, _) => result,
        }
    }

    fn open_to_read(&self, name: &str) -> io::Result<Option<File>> {
        found(patiently(|| File::open(self.path(name))))
    }

    fn open_to_write(&self, name: &str) -> io::Result<File> {
        patiently(|| OpenOptions::new().write(true).open(self.path(name)))
    }
}

impl Disk for Folder {
    fn place(&self, name: &str) -> String {
        self.path(name).display().to_string()
    }

    fn folder(&self, name: &str) -> Option<PathBuf> {
        Some(self.path(name))
    }

    fn list(&self, folder: &str) -> io::Result<Vec<(String, Stat)>> {
        self.list_where(folder, &|_| true)
    }

    fn list_where(
        &self,
        folder: &str,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> io::Result<Vec<(String, Stat)>> {
        let mut files = Vec::new();
        for entry in found(fs::read_dir(self.0.join(folder)))?.into_iter().flatten() {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            // A tail can be sealed and removed while the folder is being read.
            if is_wanted(&name)
                && let Some(file) = found(FileInfo::of_entry(&entry))?
            {
                files.push((name, stat(&file)));
            }
        }
        Ok(files)
    }

    fn stat(&self, name: &str) -> io::Result<Stat> {
        Ok(found(FileInfo::at(&self.path(name)))?.as_ref().map(stat).unwrap_or_default())
    }

    fn read(&self, name: &str, offset: u64, len: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if let Some(mut file) = self.open_to_read(name)? {
            bytes.try_reserve_exact(usize::try_from(len).unwrap_or(usize::MAX))?;
            file.seek(SeekFrom::Start(offset))?;
            file.take(len).read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    }

    fn append(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        self.create(name)?.write_all(bytes)
    }

    fn append_and_sync(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let mut file = self.create(name)?;
        file.write_all(bytes).and_then(|()| file.sync_data())
    }

    fn truncate(&self, name: &str, len: u64) -> io::Result<()> {
        self.open_to_write(name)?.set_len(len)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        found(remove_file(self.path(name))).map(drop)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        rename(self.path(from), self.path(to))
    }

    fn sync(&self, name: &str) -> io::Result<()> {
        self.open_to_write(name)?.sync_data()
    }

    fn sync_entry(&self, name: &str) -> io::Result<()> {
        found(sync_parent(&self.path(name))).map(drop)
    }

    fn lock(&self, name: &str, mode: LockMode) -> io::Result<Option<Guard>> {
        locks::lock(self, name, mode)
    }

    fn beat(&self, name: &str) {
        let _ = self.open_to_write(name).and_then(|file| file.set_modified(SystemTime::now()));
    }

    fn last_beat(&self, name: &str) -> Option<SystemTime> {
        self.path(name).metadata().ok()?.modified().ok()
    }
}

fn stat(file: &FileInfo) -> Stat {
    Stat { len: file.metadata.len(), id: file.identity }
}

fn found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
