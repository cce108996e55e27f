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
//! | Steer them from any process | [`Recorder::queue`], [`Recorder::cancel`], [`Recorder::decide`] |
//! | Read | [`Recorder::page`], [`Recorder::session`], [`Recorder::list`], [`Recorder::subscribe`], [`Recorder::outbox`] |
//! | Ask what happened | [`Filter`], [`Recorder::commands`], [`Recorder::diff`], [`Recorder::blame`], [`Recorder::audit`], [`Recorder::search`], [`Recorder::usage`], [`Recorder::export`] |
//! | Drive Codex or OpenCode | [`ActiveTurn::plan_codex`], [`runner`] |
//! | Check out and set up repositories | [`Writer::prepare`], [`environment`] |
//! | Keep other state | [`Recorder::kv`], [`Event::Custom`], [`Recorder::project`] |
//! | Take in agents' own files | [`Recorder::import`] |
//! | Record agents as they run | [`Recorder::record`], [`Recorder::watch`], [`Recorder::collect`], [`Recorder::tail`], [`live`] |
//! | Prove the record | [`Recorder::verify`], [`Recorder::checkpoint`], [`Recorder::bundle`], [`verify_bundle`] |
//! | Remove what should not be there | [`Recorder::secrets`], [`Recorder::redact`], [`Recorder::forget`], [`Recorder::erasures`] |
//! | Survive damage | [`Recorder::backup`], [`Recorder::repair`] |

mod activity;
mod amend;
mod audit;
mod blocklist;
mod changes;
mod doctor;
pub mod environment;
mod erase;
mod erasures;
mod error;
mod export;
mod folders;
mod host;
mod import;
mod kv;
pub mod live;
mod model;
mod output;
mod parallel;
pub mod play;
mod proof;
mod query;
mod recorder;
mod records;
mod repair;
mod restore;
mod search;
mod secrets;
mod session;
mod summary;
pub mod team;
#[cfg(feature = "testkit")]
pub mod testkit;
mod tracked;
mod troubles;
mod unread;
mod usage;
mod views;

pub use activity::{ActivityRow, CommandRow, FileRow, Place, Rows};
pub use audit::Breach;
pub use changes::{Author, BlameLine, Caveat, Diff, FileDiff};
pub use doctor::AgentHealth;
pub use erase::{Destroyed, DestroyedSession, Order, Redact};
pub use erasures::{Erasure, ErasureState};
pub use error::{Error, Result};
pub use export::{Export, ExportFormat, ExportOptions};
pub use folders::AgentFolders;
pub use host::{
    ActiveTurn, History, HistoryCursor, HistorySource, Outbox, Presence, Retry, Subscription,
    Writer,
};
pub use import::{
    FileNote, Finding, ImportOptions, ImportReport, Progress, Skipped, SourceFile, SourceRoot,
    Sources,
};
pub use kv::{Kv, KvEntry, KvTransfer, Mismatch};
pub use model::Amended;
pub use proof::{
    Bundled, CheckpointProof, InclusionProof, KeyChange, KeyFolder, KeySource, LogProof,
    OriginProof, Problem, Verification, verify_bundle,
};
pub use query::{Coverage, Filter, InvalidPeriod, parse_period};
pub use recorder::Recorder;
pub use repair::Repair;
pub use restore::{Restoration, Restored};
pub use search::{Hit, Pattern};
pub use secrets::{Masker, Secret, Secrets};
pub use session::{Events, NativeBytes, Page, Session, TrackEntry, View};
pub use summary::{Counts, Listing, SessionStatus, SessionSummary, SourceSummary};
pub use troubles::Trouble;
pub use turnseal_core::{
    Actor, Address, Amendment, ChangeKind, Contents, Decision, Detail, DirtyPath, Dollars, Entry,
    Environment, Event, Failure, FailureClass, Fate, Field, FileChange, ForkPoint, GitState,
    InvalidEvent, InvalidId, InvalidTimestamp, Item, ItemStatus, ItemUpdate, MarkerOutcome,
    MarkerTarget, Outcome, PlanStep, RECORD_BYTES_MAX, Repository, Route, RunExit, RunStart, Seq,
    SessionId, SessionInfo, SetupStatus, Source, SourceRole, Teardown, Timestamp, TitleOrigin,
    Tokens, TrackId, path,
};
pub use turnseal_formats::Tally;
pub use turnseal_formats::bdk;
pub use turnseal_log::{Checkpoint, Nature, VerifyingKey};
pub use turnseal_projections::{
    Cursor, EnvironmentState, InvalidCursor, LastSignal, Lifecycle, PAGE_TURNS_DEFAULT,
    PAGE_TURNS_MAX, Permission, Projection, Response, ResumePoint, RouteChange, Scene, SceneStep,
    Signal, Touch, Transcript, Turn, TurnHead, TurnItem, TurnStatus,
};
pub use turnseal_secrets::{InvalidRules, Rules};
pub use turnseal_shell::{AuditRule, AuditRules, InvalidAuditRules, Severity};
pub use unread::UnreadAgent;
pub use usage::{GroupBy, InvalidPrices, PricedBy, Prices, ResponseRow, Unpriced, UsageRow};

/// The stores that a [`Recorder`] can write to.
pub mod store {
    pub use turnseal_core::{FormatCode, LogId, Origin, Record, RecordKind};
    #[cfg(all(feature = "postgres", feature = "testkit"))]
    pub use turnseal_log::ScratchDatabase;
    pub use turnseal_log::{
        Append, Bundle, Changes, CheckedLog, Checkpoint, Chunk, Damage, Destroy, Error, Fence,
        Hash, Head, Holding, IfAbsent, Inclusion, Ledger, Lock, LogCheck, LogList, LogSlice,
        LogSurvey, Nature, Promises, Provenance, Receipt, Repairs, Result, Row, Scrubbed, SignOff,
        SigningKey, Sql, Store, Supplier, Survey, Tables, VerifyingKey, local, memory, sled,
        sled_at, sled_copy, sled_salvage,
    };
    #[cfg(feature = "testkit")]
    pub use turnseal_log::{Mishap, Simulator};
    #[cfg(feature = "postgres")]
    pub use turnseal_log::{postgres, without_secrets};
}

/// Turns that Codex or OpenCode runs, and sessions that other programs have run.
pub mod runner {
    pub use turnseal_core::standing::{
        Briefing, CONVERSATION_NOTICE, CORE_NOTICE, Doubt, Held, Standing,
    };
    pub use turnseal_formats::runner::{
        FreshReason, RolloutFacts, RunEnd, Said, Stream, StreamDecoder, ThreadState, ThreadTurn,
    };

    pub use crate::host::{
        Activity, CodexRequest, Delivery, OfficialPage, ResumeFailure, ResumeState, Run, Runner,
        Runners, read_rollout,
    };
}
