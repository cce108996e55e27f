//! Proving a store to its owner and to others: checkpoints, verification and bundles.

pub(crate) mod bundle;
mod caches;
pub(crate) mod checkpoint;
mod erased;
mod replayed;
pub(crate) mod report;
pub(crate) mod verify;
