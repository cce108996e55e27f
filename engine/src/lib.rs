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

mod error;
mod host;
mod ingest;
mod integrity;
mod journal;
mod new_file;
mod parallel;
mod read;
mod recorder;
mod refusal;
mod reports;
pub mod team;
#[cfg(feature = "testkit")]
pub mod testkit;

pub use crate::error::{Error, Result};
pub use crate::host::compat::bdk::KvTransfer;
pub use crate::host::history::{History, HistoryCursor, HistorySource};
pub use crate::host::kv::Kv;
pub use crate::host::outbox::{Outbox, Retry};
pub use crate::host::turn::ActiveTurn;
pub use crate::host::writer::Writer;
pub use crate::ingest::doctor::AgentHealth;
pub use crate::ingest::folders::AgentFolders;
pub use crate::ingest::import::ImportOptions;
pub use crate::ingest::import::originals::{Skipped, SourceFile};
pub use crate::ingest::import::report::{FileNote, Finding, ImportReport, Progress};
pub use crate::ingest::repair::Repair;
pub use crate::ingest::restore::{Restoration, Restored};
pub use crate::ingest::sources::{SourceRoot, Sources};
pub use crate::ingest::unread::UnreadAgent;
pub use crate::integrity::erase::redact::Redact;
pub use crate::integrity::erase::requests::{Erasure, ErasureState};
pub use crate::integrity::erase::{Destroyed, DestroyedSession};
pub use crate::integrity::keys::folder::KeyFolder;
pub use crate::integrity::keys::trust::{KeyChange, KeySource};
pub use crate::integrity::masker::Masker;
pub use crate::integrity::order::Order;
pub use crate::integrity::proof::bundle::{Bundled, verify_bundle};
pub use crate::integrity::proof::report::{
    CheckpointProof, InclusionProof, LogProof, OriginProof, Problem, Verification,
};
pub use crate::integrity::secrets::leaks::Secret;
pub use crate::integrity::secrets::list::Secrets;
pub use crate::integrity::secrets::subscription::Subscription;
pub use crate::journal::follower::TrackEntry;
pub use crate::journal::key_log::{KvEntry, Mismatch};
pub use crate::journal::locks::Presence;
pub use crate::read::filter::Filter;
pub use crate::read::filter::dates::{InvalidPeriod, parse_period};
pub use crate::read::filter::text::{FilterText, InvalidFilter};
pub use crate::read::listing::Listing;
pub use crate::read::model::View;
pub use crate::read::model::amended::Amended;
pub use crate::read::scope::coverage::Coverage;
pub use crate::read::scope::rows::{Place, Rows};
pub use crate::read::session::Session;
pub use crate::read::session::events::Events;
pub use crate::read::session::native::NativeBytes;
pub use crate::read::session::turns::Page;
pub use crate::read::summary::{Counts, SessionStatus, SessionSummary, SourceSummary};
pub use crate::read::window::Window;
pub use crate::recorder::Recorder;
pub use crate::recorder::integrity::Erasures;
pub use crate::reports::activity::{ActivityRow, CommandRow, FileRow};
pub use crate::reports::audit::Breach;
pub use crate::reports::changes::blame::{Author, BlameLine};
pub use crate::reports::changes::diff::{Diff, FileDiff};
pub use crate::reports::changes::draft::Caveat;
pub use crate::reports::export::{Export, ExportFormat, ExportOptions};
pub use crate::reports::search::Hit;
pub use crate::reports::search::pattern::Pattern;
pub use crate::reports::troubles::Trouble;
pub use crate::reports::usage::prices::{InvalidPrices, PricedBy, Prices};
pub use crate::reports::usage::responses::ResponseRow;
pub use crate::reports::usage::totals::{GroupBy, Unpriced, UsageRow};
pub use turnseal_core::{
    Actor, Address, Amendment, ChangeKind, Contents, Decision, Detail, DirtyPath, Dollars, Entry,
    Environment, Event, Failure, FailureClass, Fate, Field, FileChange, ForkPoint, GitState,
    InvalidEvent, InvalidId, InvalidTimestamp, Item, ItemStatus, ItemUpdate, MarkerOutcome,
    MarkerTarget, Outcome, PlanStep, RECORD_BYTES_MAX, Repository, Route, RunExit, RunStart, Seq,
    SessionId, SessionInfo, SetupStatus, Source, SourceRole, Teardown, Timestamp, TitleOrigin,
    Tokens, TrackId, path,
};
pub use turnseal_formats::Tally;
pub use turnseal_log::{Checkpoint, Nature, VerifyingKey};
pub use turnseal_projections::{
    Cursor, EnvironmentState, InvalidCursor, LastSignal, Lifecycle, PAGE_TURNS_DEFAULT,
    PAGE_TURNS_MAX, Permission, Projection, Response, ResumePoint, RouteChange, Scene, SceneStep,
    Signal, Touch, Transcript, Turn, TurnHead, TurnItem, TurnStatus,
};
pub use turnseal_secrets::{InvalidRules, Rules};
pub use turnseal_shell::{AuditRule, AuditRules, InvalidAuditRules, Severity};

/// The stores that a [`Recorder`] can write to.
pub mod store {
    pub use turnseal_core::{FormatCode, LogId, Origin, Record, RecordKind};
    #[cfg(all(feature = "postgres", feature = "testkit"))]
    pub use turnseal_log::ScratchDatabase;
    pub use turnseal_log::{
        Append, Bundle, Changes, CheckedLog, Checkpoint, Chunk, Damage, Destroy, Error, Fence,
        Hash, Head, Holding, IfAbsent, Inclusion, Ledger, Lock, LogCheck, LogList, LogSlice,
        LogSurvey, Nature, Promises, Provenance, Receipt, Repairs, Result, Row, Scrubbed, SignOff,
        SigningKey, SourceReader, Sql, Store, Survey, Tables, VerifyingKey, local, memory, sled,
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

    pub use crate::host::environment::sandbox::{Local, Ran, Sandbox, Workdir};
    pub use crate::host::environment::workspace::{RepositorySpec, Workspace};
}

/// Recording agents as they run, from their streams, hooks and files.
pub mod live {
    pub use turnseal_formats::Side;

    pub use crate::ingest::live::git::git_state;
    pub use crate::ingest::live::inbox::Inbox;
    pub use crate::ingest::live::recording::Recording;
    pub use crate::ingest::live::tail::Tail;
    pub use crate::ingest::live::watch::{Importer, Watch, WatchOptions};
}

/// A session played as if by its agent, to test a host or an editor against.
pub mod play {
    pub use turnseal_formats::play::{Next, PROTOCOLS, Protocol, Script, StandIn};

    pub use crate::reports::play::script;
}

/// The keys and session records of `@cursor/bdk`.
pub mod bdk {
    pub use turnseal_formats::bdk::*;

    pub use crate::host::compat::bdk::version;
}
