//! Finding the secrets in stored sessions, and masking them as the sessions are read.

mod family;
mod gate;
mod known;
pub(crate) mod leaks;
pub(crate) mod list;
pub(crate) mod masking;
pub(crate) mod masks;
mod pass;
pub(crate) mod remembered;
mod search;
pub(crate) mod subscription;
pub(crate) mod targets;
mod unfinished;
