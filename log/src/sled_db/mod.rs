//! All direct use of sled, as the database of a whole store.

mod blobs;
mod closing;
pub(crate) mod copies;
pub(crate) mod database;
pub(crate) mod guard;
mod sled_log;
pub(crate) mod tree_disk;
