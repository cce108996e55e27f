//! Appending to logs, following them, and keeping a projection up to date with one.
//!
//! This module knows records and events, but not turns. Start at [`Journal`](logs::Journal).

pub(crate) mod cache;
mod copies;
pub(crate) mod follower;
mod foreign;
mod key_index;
pub(crate) mod key_log;
pub(crate) mod locks;
mod logs;
mod pages;
mod patch;
mod projector;
mod pulse;
mod records;
mod values;

pub(crate) use self::cache::{
    REVISION, RowBuffer, codec, content, decode, digest, key, read_rows, row,
};
pub(crate) use self::follower::{Follower, TrackEntry};
pub(crate) use self::key_index::{KEYS, KeyIndex};
pub(crate) use self::key_log::{KV_LOG, KeyLog, KvEntry, Mismatch};
pub(crate) use self::locks::{IMPORT_LOCK, INBOX_LOCK, Presence, WATCH_LOCK};
pub(crate) use self::logs::{Journal, LazyPerson, appending, now, storable};
pub(crate) use self::pages::Pages;
pub(crate) use self::patch::Patch;
pub(crate) use self::projector::{LIFECYCLE, Projector};
pub(crate) use self::records::{Overlay, Records, Resumable};
pub(crate) use self::values::{value_in, value_record};
