//! Taking in agents' files, streams and hooks, and putting their files back.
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
