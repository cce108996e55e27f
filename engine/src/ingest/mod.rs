//! Brings agents' files, streams and hooks into the store, and restores their files from it.
//!
//! What is particular to an agent comes from the registry in `turnseal-formats`.

pub(crate) mod compare;
pub(crate) mod doctor;
pub(crate) mod folders;
pub(crate) mod import;
pub(crate) mod live;
pub(crate) mod repair;
pub(crate) mod restore;
pub(crate) mod sources;
pub(crate) mod unread;
