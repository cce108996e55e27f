//! All direct use of sled, as the database of a whole store.

#[cfg(feature = "sled")]
mod blobs;
#[cfg(feature = "sled")]
mod closing;
pub(crate) mod copies;
#[cfg(feature = "sled")]
pub(crate) mod database;
#[cfg(feature = "sled")]
pub(crate) mod guard;
#[cfg(feature = "sled")]
mod sled_log;
#[cfg(feature = "sled")]
pub(crate) mod tree_disk;
