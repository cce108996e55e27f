//! The session engine for agent hosts: locks, turns, runners, environments and keys.
//!
//! One [`Writer`] at a time runs a session's turns, and appends on the condition that it has seen
//! every record. Anyone may queue, cancel, decide or close without the lock, by appending an event.

mod asking;
mod begin;
pub(crate) mod compat;
pub(crate) mod contents;
pub(crate) mod control;
pub(crate) mod environment;
pub(crate) mod external;
pub(crate) mod fork;
pub(crate) mod history;
pub(crate) mod kv;
pub(crate) mod lock;
pub(crate) mod outbox;
pub(crate) mod page;
mod pipe;
pub(crate) mod replies;
mod rewind;
pub(crate) mod runner;
pub(crate) mod sandbox;
mod slots;
mod snapshots;
mod start;
pub(crate) mod turn;
pub(crate) mod writer;

pub(crate) use self::external::{
    BoundRunner, BoundRunners, OfficialPage, ResumeFailure, ResumeState,
};
pub(crate) use self::history::{History, HistoryCursor};
pub(crate) use self::kv::Kv;
pub(crate) use self::outbox::Outbox;
pub(crate) use self::slots::Slots;
pub(crate) use self::writer::Writer;

use std::sync::Arc;

use crate::journal::Journal;
use crate::read::Reader;

/// The store and the in-memory state that these functions work on.
#[derive(Clone)]
pub(crate) struct Host {
    pub(crate) journal: Journal,
    pub(crate) reader: Reader,
    pub(crate) slots: Arc<Slots>,
}
