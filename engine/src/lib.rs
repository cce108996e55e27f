//! The flight recorder for coding agents.
//!
//! A [`Recorder`] keeps the events of agent sessions in a durable, hashed log, and rebuilds all state
//! from it, so that a restart loses nothing. It needs a tokio runtime with timers and I/O.
//!
//! ```
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let scratch = tempfile::tempdir()?;
//! # let folder = scratch.path();
//! let recorder = turnseal::Recorder::open(folder)?;
//! let mut writer = recorder.lock(&"greeting".parse()?).await?;
//! let mut turn = writer.begin("Hello?").await?;
//! turn.text("Hi, ").await?;
//! turn.text("there.").await?;
//! turn.finish().await?;
//! writer.unlock().await?;
//!
//! let page = recorder.page(&"greeting".parse()?, None, 30).await?;
//! assert_eq!(page.turns[0].items[1].item.text, "Hi, there.");
//! recorder.close().await?;
//! # Ok(()) }
//! ```
//!
//! | To | Start at |
//! | --- | --- |
//! | Run turns | [`Recorder::lock`], [`Writer`], [`ActiveTurn`] |
//! | Steer them from any process | [`Recorder::queue`], [`Recorder::steer`], [`Recorder::cancel`], [`Recorder::decide`] |
//! | Read | [`Recorder::page`], [`Recorder::session`], [`Recorder::list`], [`Recorder::subscribe`], [`Recorder::outbox`] |
//! | Ask what happened | [`Filter`], [`Recorder::commands`], [`Recorder::diff`], [`Recorder::blame`], [`Recorder::audit`], [`Recorder::search`], [`Recorder::usage`], [`Recorder::export`] |
//! | Give the model its context back | [`Event::Message`], [`Recorder::context`], [`Writer::rewind`] |
//! | Drive Claude Code, Codex or OpenCode | [`ActiveTurn::plan_claude`], [`ActiveTurn::plan_codex`], [`runner`] |
//! | Check out and set up repositories | [`Writer::prepare`], [`environment`] |
//! | Keep other state | [`Recorder::kv`], [`Event::Custom`], [`Recorder::project`] |
//! | Take in agents' own files | [`Recorder::import`] |
//! | Record agents as they run | [`Recorder::record`], [`Recorder::watch`], [`Recorder::collect`], [`Recorder::tail`], [`live`] |
//! | Prove the record | [`Recorder::verify`], [`Recorder::checkpoint`], [`Recorder::bundle`], [`verify_bundle`] |
//! | Remove what should not be there | [`Recorder::secrets`], [`Recorder::redact`], [`Recorder::forget`], [`Recorder::erasures`] |
//! | Survive damage | [`Recorder::backup`], [`Recorder::repair`] |

// Without a default feature, the earlier rooms have functions that nothing calls.
#![cfg_attr(not(all(feature = "import", feature = "reports", feature = "team")), allow(unused))]

mod error;
mod host;
#[cfg(feature = "import")]
pub mod ingest;
pub mod integrity;
mod journal;
mod new_file;
mod parallel;
pub mod read;
mod recorder;
mod refusal;
#[cfg(feature = "reports")]
pub mod reports;
#[cfg(feature = "team")]
pub mod team;
#[cfg(feature = "testkit")]
pub mod testkit;

/// Makes an `async fn` return a boxed future, so that its body is compiled once, in this crate.
/// Otherwise every crate that awaits it compiles it again, with all that it awaits in turn.
use async_recursion::async_recursion as boxed;

pub use crate::error::{Error, Result};
pub use crate::host::contents::{Context, Message};
pub use crate::host::history::{History, HistoryCursor};
pub use crate::host::kv::Kv;
pub use crate::host::outbox::{Outbox, Retry};
pub use crate::host::turn::ActiveTurn;
pub use crate::host::writer::Writer;
#[cfg(feature = "import")]
pub use crate::ingest::folders::AgentFolders;
#[cfg(feature = "import")]
pub use crate::ingest::import::ImportOptions;
#[cfg(feature = "import")]
pub use crate::ingest::import::report::{Finding, ImportReport, Progress};
pub use crate::integrity::erase::Destroyed;
pub use crate::integrity::erase::redact::Redact;
pub use crate::integrity::keys::folder::KeyFolder;
pub use crate::integrity::order::Order;
pub use crate::integrity::proof::bundle::verify_bundle;
pub use crate::integrity::proof::report::Verification;
pub use crate::integrity::secrets::list::Secrets;
pub use crate::integrity::secrets::subscription::Subscription;
pub use crate::journal::key_log::{KvEntry, Mismatch};
pub use crate::journal::locks::Presence;
pub use crate::read::filter::Filter;
pub use crate::read::listing::Listing;
pub use crate::read::model::View;
pub use crate::read::scope::rows::Rows;
pub use crate::read::session::Session;
pub use crate::read::session::events::Events;
pub use crate::read::session::turns::Page;
pub use crate::read::summary::{SessionStatus, SessionSummary};
pub use crate::recorder::Recorder;
pub use crate::recorder::integrity::Erasures;
#[cfg(feature = "reports")]
pub use crate::reports::export::{Export, ExportFormat, ExportOptions};
#[cfg(feature = "reports")]
pub use crate::reports::search::pattern::Pattern;
#[cfg(feature = "reports")]
pub use crate::reports::usage::prices::Prices;
#[cfg(feature = "reports")]
pub use crate::reports::usage::responses::ResponseRow;
#[cfg(feature = "reports")]
pub use crate::reports::usage::totals::{GroupBy, UsageRow};
pub use turnseal_core::json::JsonText;
pub use turnseal_core::{
    Actor, Blob, ChangeKind, Decision, Detail, Entry, Event, EventParser, Failure, FailureClass,
    FileChange, ForkPoint, InvalidEvent, Item, ItemStatus, ItemUpdate, Outcome, Person, PlanStep,
    RecordedTokens, Route, RunExit, RunStart, Seq, SessionId, SessionInfo, Snapshot, Timestamp,
    TitleOrigin, Tokens,
};
pub use turnseal_log::{Checkpoint, VerifyingKey};
pub use turnseal_projections::{
    Cursor, Lifecycle, Projection, ResumePoint, RouteChange, Turn, TurnItem, TurnStatus,
};
pub use turnseal_secrets::Rules;
#[cfg(feature = "reports")]
pub use turnseal_shell::AuditRules;

/// The stores that a [`Recorder`] can write to.
pub mod store {
    pub use turnseal_core::RECORD_BYTES_MAX;
    pub use turnseal_core::{FormatCode, LogId, Origin, Record, RecordKind};
    #[cfg(all(feature = "postgres", feature = "testkit"))]
    pub use turnseal_log::ScratchDatabase;
    pub use turnseal_log::{
        Append, Bundle, Changes, CheckedLog, Checkpoint, Chunk, Damage, Destroy, Error, Fence,
        Growth, Hash, Head, Holding, IfAbsent, Inclusion, Ledger, Lock, LogCheck, LogList,
        LogSlice, LogSurvey, Nature, Patience, Promises, Provenance, Receipt, Repairs, Result, Row,
        Scrubbed, SignOff, SigningKey, SourceReader, Sql, Store, Survey, Tables, VerifyingKey,
        Wait, local, memory,
    };
    #[cfg(feature = "testkit")]
    pub use turnseal_log::{Mishap, Simulator};
    #[cfg(feature = "postgres")]
    pub use turnseal_log::{postgres, postgres_with, without_secrets};
    #[cfg(feature = "sled")]
    pub use turnseal_log::{sled, sled_at, sled_copy, sled_salvage};
}

/// Turns that Claude Code, Codex or OpenCode runs, and sessions that other programs have run.
pub mod runner {
    pub use crate::host::history::HistorySource;
    pub use turnseal_core::standing::{
        Access, Briefing, CONVERSATION_NOTICE, CORE_NOTICE, Doubt, Held, Standing,
    };
    pub use turnseal_formats::runner::{
        Baseline, FreshReason, RolloutFacts, RunEnd, Said, Stream, StreamDecoder, ThreadState,
        ThreadTurn,
    };

    pub use crate::host::external::{Activity, Delivery, OfficialPage, ResumeFailure, ResumeState};
    pub use crate::host::runner::{CodexRequest, Run, read_rollout};
    pub use crate::recorder::runners::{Runner, Runners};
}

/// Preparing the checkouts that a session works in. Start at [`Writer::prepare`].
pub mod environment {
    pub use turnseal_core::environment::{
        Checkout, Layout, LayoutError, Link, Missing, Project, Targets,
    };
    pub use turnseal_core::{
        Environment, MarkerOutcome, MarkerTarget, Repository, SetupStatus, Teardown,
    };
    pub use turnseal_projections::{EnvironmentState, LastSignal, Signal};

    pub use crate::host::environment::workspace::{RepositorySpec, Workspace};
    pub use crate::host::sandbox::{Local, Ran, Sandbox, Workdir};
}

/// Recording agents as they run, from their streams, hooks and files.
#[cfg(feature = "import")]
pub mod live {
    pub use turnseal_core::{DirtyPath, GitState};
    pub use turnseal_formats::Side;

    pub use crate::ingest::live::git::git_state;
    pub use crate::ingest::live::inbox::Inbox;
    pub use crate::ingest::live::recording::Recording;
    pub use crate::ingest::live::tail::Tail;
    pub use crate::ingest::live::transcript::TranscriptLines;
    pub use crate::ingest::live::watch::{Importer, Watch, WatchOptions};
}

/// A session played as if by its agent, to test a host or an editor against.
#[cfg(feature = "reports")]
pub mod play {
    pub use turnseal_formats::play::{Next, PROTOCOLS, Protocol, Script, StandIn};

    pub use crate::reports::play::script;
}

/// The keys and session records of `@cursor/bdk`.
pub mod bdk {
    pub use crate::host::compat::bdk::KvTransfer;
    pub use turnseal_formats::bdk::*;

    pub use crate::host::compat::bdk::version;
}
