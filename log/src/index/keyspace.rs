//! The tables of a store that one process has to itself: in memory, or in its sled database.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::rows::{Batch, Keys, Pairs, Rows, bytes_of};
use crate::sled_db::copies::remove_abandoned;
#[cfg(feature = "sled")]
use crate::sled_db::database::Database;
use crate::threads::locked;
use crate::{Error, Result};

#[derive(Clone)]
pub(crate) struct Keyspace {
    home: Home,
    /// How often it has been cleared. Writing and clearing hold this lock.
    epoch: Arc<Mutex<u64>>,
}

#[derive(Clone)]
enum Home {
    Memory(Arc<Mutex<BTreeMap<Vec<u8>, Vec<u8>>>>),
    #[cfg(feature = "sled")]
    Sled(Arc<Database>),
}

pub(super) struct Opened {
    keyspace: Keyspace,
    epoch: u64,
}

impl Default for Keyspace {
    fn default() -> Self {
        Self { home: Home::Memory(Arc::default()), epoch: Arc::default() }
    }
}

impl Keyspace {
    #[cfg(feature = "sled")]
    pub(crate) fn within(database: Arc<Database>) -> Self {
        Self { home: Home::Sled(database), epoch: Arc::default() }
    }

    pub(super) fn open(&self) -> Opened {
        Opened { keyspace: self.clone(), epoch: *locked(&self.epoch) }
    }

    pub(super) fn clear(&self) -> Result<()> {
        let mut epoch = locked(&self.epoch);
        *epoch += 1;
        match &self.home {
            Home::Memory(map) => locked(map).clear(),
            #[cfg(feature = "sled")]
            Home::Sled(database) => {
                remove_abandoned();
                let cleared = database.tables(Some(0), |tree| tree.clear());
                cleared.map_err(|cause| Error::io("clear", "the tables", cause))?;
            }
        }
        Ok(())
    }
}

impl Rows for Opened {
    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        match &self.keyspace.home {
            Home::Memory(map) => locked(map).get(key).cloned(),
            #[cfg(feature = "sled")]
            Home::Sled(database) => {
                Some(database.tables(None, |tree| tree.get(key)).ok()??.to_vec())
            }
        }
    }

    fn range(&self, keys: &Keys, count: usize) -> Pairs {
        let pair = |key: &[u8], value: &[u8]| (key.to_vec(), value.to_vec());
        #[cfg(feature = "sled")]
        let scan = |tree: &sled::Tree| {
            tree.range(keys.clone()).take(count).map(|row| row.map(|(k, v)| pair(&k, &v))).collect()
        };
        match &self.keyspace.home {
            Home::Memory(map) => {
                locked(map).range(keys.clone()).take(count).map(|(k, v)| pair(k, v)).collect()
            }
            #[cfg(feature = "sled")]
            Home::Sled(database) => database.tables(None, scan).unwrap_or_default(),
        }
    }

    fn write(&self, batch: Batch) {
        let epoch = locked(&self.keyspace.epoch);
        if *epoch != self.epoch {
            return;
        }
        match &self.keyspace.home {
            Home::Memory(map) => {
                let mut map = locked(map);
                for (key, value) in batch {
                    match value {
                        Some(value) => map.insert(key, value),
                        None => map.remove(&key),
                    };
                }
            }
            #[cfg(feature = "sled")]
            Home::Sled(database) => drop(database.tables(Some(bytes_of(&batch)), |tree| {
                for (key, value) in batch {
                    match value {
                        Some(value) => tree.insert(key, value)?,
                        None => tree.remove(key)?,
                    };
                }
                tree.flush()
            })),
        }
    }
}
