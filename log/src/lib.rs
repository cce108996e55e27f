//! Keeps records and proves them.
//!
//! A [`Store`] holds append-only logs of [`Record`](turnseal_core::Record)s. Records lie in
//! CRC-framed, compressed [`Chunk`]s, and each log is an RFC 9162 Merkle tree over salted leaves,
//! which an [`Audit`] checks without trusting the store. The logs' heads are the leaves of the
//! [`Ledger`], whose signed root is a [`Checkpoint`]; a [`Bundle`] carries logs with that proof in a
//! file, and a [`Parcel`] from store to store. This crate knows nothing of turns or agents.
//! `docs/format.md` specifies the bytes.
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

mod amend;
mod audit;
mod bundle;
mod checkpoint;
mod chunk;
mod companion;
mod copies;
mod database;
mod disk;
mod error;
mod files;
mod frame;
mod index;
mod leaf;
mod ledger;
mod merkle;
mod note;
mod open;
mod packs;
mod parcel;
mod patch;
#[cfg(feature = "postgres")]
mod postgres;
mod provenance;
mod recipe;
mod sealed;
mod signature;
mod sled_care;
mod store;
mod zip;

pub use amend::{Destroy, Warrant};
pub use audit::{Audit, Audited};
pub use bundle::Bundle;
pub use checkpoint::Checkpoint;
pub use chunk::Chunk;
pub use companion::{Companion, Kept, companion, companion_subject, record_set};
#[cfg(feature = "testkit")]
pub use disk::simulated::{Mishap, Simulator};
pub use error::{Damage, Error, Nature, Result};
pub use frame::FORMAT;
pub use ledger::Ledger;
pub use merkle::{Hash, Head};
pub use note::{SigningKey, VerifyingKey};
pub use open::{IfAbsent, local, memory, sled, sled_at, sled_copy, sled_salvage};
pub use parcel::{Holding, Parcel, Receipt, holdings};
pub use patch::Patch;
#[cfg(all(feature = "postgres", feature = "testkit"))]
pub use postgres::ScratchDatabase;
#[cfg(feature = "postgres")]
pub use postgres::{postgres, without_secrets};
pub use provenance::{Inclusion, Provenance, Prover};
pub use recipe::Supplier;
pub use signature::{amendment_id, signer};
pub use store::{
    Append, Catalogue, Changes, Fence, Lock, LogSurvey, Promises, Repairs, Row, Scrubbed, Sql,
    Store, Survey, Tables,
};
