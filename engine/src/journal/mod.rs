//! Appending to logs, following them, and keeping a projection up to date with one.
//!
//! This module knows records and events, but not turns. Start at [`Journal`](logs::Journal).

pub(crate) mod cache;
pub(crate) mod follower;
mod foreign;
pub(crate) mod key_log;
pub(crate) mod locks;
pub(crate) mod logs;
pub(crate) mod patch;
pub(crate) mod projector;
pub(crate) mod records;
pub(crate) mod values;
