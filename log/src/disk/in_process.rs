//! Named locks for disks that only one process can have open.

use std::collections::HashSet;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::{Guard, LockMode};
use crate::threads::locked;

#[derive(Default)]
pub(crate) struct Locks(Arc<(Mutex<HashSet<String>>, Condvar)>);

struct Held(Locks, String);

impl Locks {
    pub(crate) fn lock(&self, name: &str, mode: LockMode) -> Option<Guard> {
        let (names, freed) = &*self.0;
        let mut names = locked(names);
        if mode == LockMode::TryRead {
            return (!names.contains(name)).then(|| Box::new(()) as Guard);
        }
        while !names.insert(name.to_owned()) {
            if mode == LockMode::TryWrite {
                return None;
            }
            names = freed.wait(names).unwrap_or_else(PoisonError::into_inner);
        }
        Some(Box::new(Held(Self(self.0.clone()), name.to_owned())))
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let (names, freed) = &*self.0.0;
        locked(names).remove(&self.1);
        freed.notify_all();
    }
}
