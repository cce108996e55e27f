//! Named locks for disks that only one process can have open.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use super::{Guard, LockMode};
use crate::threads::locked;

#[derive(Default)]
pub(crate) struct Locks(Arc<Mutex<HashSet<String>>>);

struct Held(Locks, String);

impl Locks {
    pub(crate) fn lock(&self, name: &str, mode: LockMode) -> Option<Guard> {
        let mut names = locked(&self.0);
        if matches!(mode, LockMode::TryRead | LockMode::TryShare) {
            return (!names.contains(name)).then(|| Box::new(()) as Guard);
        }
        let held = || Box::new(Held(Self(self.0.clone()), name.to_owned())) as Guard;
        names.insert(name.to_owned()).then(held)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        locked(&self.0.0).remove(&self.1);
    }
}
