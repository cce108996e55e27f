//! All direct use of sled: as the database of a whole store, and for a local store's cache tables.

mod closing;
pub(crate) mod copies;
pub(crate) mod database;
pub(crate) mod guard;
pub(crate) mod packs;
mod sled_log;
pub(crate) mod tree_disk;
