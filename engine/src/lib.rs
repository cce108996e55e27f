//! The flight recorder for coding agents.
//!
//! A [`Recorder`] appends the events of agent sessions to a durable, hashed log, imports the files
//! that Claude Code and Codex keep, and rebuilds turns, summaries and activity from the log.
//!
//! ```
//! use turnseal::{Event, Outcome, Recorder};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let scratch = tempfile::tempdir()?;
//! # let folder = scratch.path();
//! let recorder = Recorder::open(folder)?;
//! let events = [Event::prompt("Hello?"), Event::text("Hi."), Event::ended(Outcome::Completed)];
//! recorder.append(&"greeting".parse()?, &events).await?;
//!
//! let page = recorder.session("greeting").await?.page(None, 30).await?;
//! assert_eq!(page.turns[0].items[1].item.text, "Hi.");
//! recorder.close().await?;
//! # Ok(()) }
//! ```

mod activity;
mod error;
mod folders;
mod import;
mod model;
mod parallel;
mod recorder;
mod records;
mod restore;
mod session;
mod summary;
mod verify;

pub use activity::{CommandRow, FileRow, Place, Rows};
pub use error::{Error, Result};
pub use folders::AgentFolders;
pub use import::{FileNote, Finding, ImportReport, Progress};
pub use recorder::Recorder;
pub use restore::{Restoration, Restored};
pub use session::{Events, NativeBytes, Page, Session, StrandEntry, View};
pub use summary::{Listing, SessionStatus, SessionSummary, SourceSummary};
pub use turnseal_core::*;
pub use turnseal_formats::Tally;
pub use turnseal_projections::{
    Cursor, PAGE_TURNS_DEFAULT, PAGE_TURNS_MAX, Touch, Turn, TurnHead, TurnItem, TurnStatus,
};
pub use verify::{LogProof, Problem, Verification};

/// The stores that a [`Recorder`] can write to.
pub mod store {
    pub use turnseal_log::*;
}
