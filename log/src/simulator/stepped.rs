//! One process's view of a shared disk, which a test can stop before any step.

use std::io;
use std::sync::Arc;

use crate::disk::{Disk, Guard, LockMode, Stat};

type Hook = Arc<dyn Fn(&str) + Send + Sync>;

pub(super) struct Stepped {
    pub(super) disk: Arc<dyn Disk>,
    pub(super) hook: Hook,
}

/// Releasing a lock is a step too.
struct Held {
    hook: Hook,
    _guard: Guard,
}

impl Drop for Held {
    fn drop(&mut self) {
        (self.hook)("unlock");
    }
}

impl Stepped {
    fn step(&self, action: &str, name: &str) -> &dyn Disk {
        (self.hook)(&format!("{action} {name}"));
        &*self.disk
    }
}

impl Disk for Stepped {
    fn place(&self, name: &str) -> String {
        self.disk.place(name)
    }

    /// As in a real folder, a file can change or go between its name and its metadata.
    fn list(&self, folder: &str) -> io::Result<Vec<(String, Stat)>> {
        let mut files = self.step("list", folder).list(folder)?;
        for (name, stat) in &mut files {
            *stat = self.stat(&format!("{folder}/{name}"))?;
        }
        files.retain(|(_, stat)| *stat != Stat::default());
        Ok(files)
    }

    fn stat(&self, name: &str) -> io::Result<Stat> {
        self.step("stat", name).stat(name)
    }

    fn read(&self, name: &str, offset: u64, len: u64) -> io::Result<Vec<u8>> {
        self.step("read", &format!("{name} {len}")).read(name, offset, len)
    }

    /// Others can see half of a write.
    fn append(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let halves = <[_; 2]>::from(bytes.split_at(bytes.len() / 2));
        halves.into_iter().try_for_each(|half| self.step("append", name).append(name, half))
    }

    fn truncate(&self, name: &str, len: u64) -> io::Result<()> {
        self.step("truncate", name).truncate(name, len)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.step("remove", name).remove(name)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.step("rename", from).rename(from, to)
    }

    fn sync(&self, name: &str) -> io::Result<()> {
        self.step("sync", name).sync(name)
    }

    fn sync_entry(&self, name: &str) -> io::Result<()> {
        self.step("sync-entry", name).sync_entry(name)
    }

    fn lock(&self, name: &str, mode: LockMode) -> io::Result<Option<Guard>> {
        let guard = self.step("lock", name).lock(name, mode)?;
        Ok(guard.map(|guard| Box::new(Held { hook: self.hook.clone(), _guard: guard }) as Guard))
    }
}
