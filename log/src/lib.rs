//! Stores records durably, and proves that they have not changed.
//!
//! A [`Store`] holds append-only logs of [`Record`](turnseal_core::Record)s, in compressed
//! [`Chunk`]s. Each log is an RFC 9162 Merkle tree, which a [`LogCheck`] verifies without trusting
//! the store. The logs' heads are the leaves of the [`Ledger`], whose signed root is a
//! [`Checkpoint`]. A [`Bundle`] carries logs with that proof in a file, and a [`LogSlice`] carries
//! part of a log between stores. This crate knows nothing of turns or agents.
//! `docs/reference/storage-format.md` specifies the bytes.
//!
//! ```
//! use turnseal_core::{Event, Record, Timestamp};
//! use turnseal_log::Append;
//!
//! # #[tokio::main] async fn main() -> turnseal_log::Result<()> {
//! let store = turnseal_log::memory()?;
//! let record = Record::event(Timestamp::default(), &Event::prompt("Hello"));
//! let seqs = store.append(Append::new("demo", vec![record])).await?;
//! assert_eq!(seqs, 0..1);
//! # Ok(()) }
//! ```

// Some of the disks and their helpers serve only the sled store.
#![cfg_attr(not(feature = "sled"), allow(unused))]

mod amend;
mod amendment_log;
mod bundle;
mod check;
mod checkpoint;
mod chunk;
mod compress;
mod disk;
mod error;
mod files;
mod frame;
mod holding;
mod index;
mod leaf;
mod ledger;
mod merkle;
mod names;
mod note;
mod open;
mod patch;
mod patience;
#[cfg(feature = "postgres")]
mod postgres;
mod provenance;
mod rebuild;
mod sealed;
mod signature;
mod silence;
#[cfg(feature = "testkit")]
mod simulator;
mod sled_db;
mod slice;
mod store;
mod threads;

pub use amend::{Destroy, SignOff};
pub use amendment_log::{AmendmentLog, Kept, amendment_log, amendment_log_subject, record_set};
pub use bundle::Bundle;
pub use check::{CheckedLog, LogCheck};
pub use checkpoint::Checkpoint;
pub use chunk::Chunk;
pub use error::{Damage, Error, Nature, Result};
pub use frame::FORMAT;
pub use holding::{Holding, holdings};
pub use ledger::Ledger;
pub use merkle::{Hash, Head};
pub use note::{SigningKey, VerifyingKey};
#[cfg(feature = "sled")]
pub use open::sled_store::{sled, sled_at, sled_copy, sled_salvage};
pub use open::{IfAbsent, local, memory};
pub use patch::Patch;
pub use patience::{Patience, Wait};
#[cfg(all(feature = "postgres", feature = "testkit"))]
pub use postgres::ScratchDatabase;
#[cfg(feature = "postgres")]
pub use postgres::{postgres, postgres_with, without_secrets};
pub use provenance::{Inclusion, Provenance, Prover};
pub use rebuild::SourceReader;
pub use signature::{amendment_id, signer};
pub use silence::Silence;
#[cfg(feature = "testkit")]
pub use simulator::{Mishap, Simulator};
pub use slice::{LogSlice, Receipt};
pub use store::{
    Append, Changes, Fence, Growth, Lock, LogList, LogSurvey, Promises, Repairs, Row, Scrubbed,
    Sql, Store, Survey, Tables,
};
