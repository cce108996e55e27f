//! Imports agents' files into the log.
//!
//! An import compares each file with what the log already holds of it, and appends only the rest. So an
//! interrupted import continues where it stopped, and the cursors that spare unchanged files this
//! comparison are only a cache. Start reading at `run`.

mod bundle;
mod candidate;
mod copies;
mod databases;
mod files;
mod find;
pub(super) mod follow;
mod forgotten;
mod found_secrets;
mod grown;
mod identify;
mod job;
pub(super) mod masked;
pub(super) mod masker;
mod options;
pub(crate) mod originals;
mod plan;
pub(super) mod policy;
pub(super) mod reader;
pub(crate) mod report;
mod run;
mod session;
mod split;

pub(crate) use self::grown::import_grown;
pub use self::options::ImportOptions;
pub(crate) use self::run::{import_if_idle, import_with};
