//! Keeps records and proves them.
//!
//! A [`Store`] holds append-only logs of [`Record`](turnseal_core::Record)s. Records lie in
//! CRC-framed, compressed [`Chunk`]s, and each log is an RFC 9162 Merkle tree over salted leaves,
//! which an [`Audit`] checks without trusting the store. This crate knows nothing of turns or
//! agents. `docs/format.md` specifies the bytes.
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

mod audit;
mod chunk;
mod disk;
mod error;
mod files;
mod frame;
mod index;
mod leaf;
mod merkle;
mod open;
mod store;

pub use audit::Audit;
pub use chunk::Chunk;
pub use error::{Damage, Error, Result};
pub use merkle::{Hash, Head};
pub use open::{IfAbsent, local, memory, sled, sled_at, sled_copy};
pub use store::{Append, Catalogue, Fence, Lock, LogSurvey, Promises, Row, Store, Survey, Tables};
