//! The types that all of turnseal shares: ids, records, events and items.
//!
//! A log holds [`Record`]s, and each record yields [`Event`]s. A typed record holds one event as
//! JSON. A native record holds bytes of an agent's file, which are decoded on every replay. This
//! crate does no I/O and knows no agent's format.

mod amendment;
mod blob;
mod dollars;
pub mod environment;
mod event;
mod failure;
mod halves;
mod id;
mod item;
pub mod js;
pub mod json;
pub mod path;
mod person;
mod record;
pub mod remote;
mod run;
mod snapshot;
mod source;
pub mod standing;
mod strict;
#[cfg(feature = "testkit")]
pub mod testkit;
mod text;
mod time;
mod tokens;

pub use amendment::{Amendment, Contents, Fate};
pub use blob::Blob;
pub use dollars::Dollars;
pub use environment::{
    Environment, MarkerOutcome, MarkerTarget, Repository, SetupStatus, Teardown,
};
pub use event::{Address, Entry, Event, ForkPoint, Outcome, Route, SessionInfo, TitleOrigin};
pub use failure::{Failure, FailureClass};
pub use halves::EventParser;
pub use id::{InvalidId, LogId, Origin, Seq, SessionId};
pub use item::{
    Actor, ChangeKind, Decision, Detail, FileChange, Item, ItemStatus, ItemUpdate, PlanStep,
};
pub use person::Person;
pub use record::{Copied, FormatCode, MASK_LABEL, RECORD_BYTES_MAX, Record, RecordKind, TrackId};
pub use run::{DirtyPath, GitState, RunExit, RunStart};
pub use snapshot::Snapshot;
pub use source::{Source, SourceRole};
pub use strict::InvalidEvent;
pub use text::Field;
pub use time::{InvalidTimestamp, Timestamp};
pub use tokens::{RecordedTokens, Tokens};
