//! One module for each command.

mod activity;
mod append;
mod audit;
mod changes;
mod coverage;
mod demo;
mod doctor;
mod env;
mod erase;
mod erasures;
mod events;
mod export;
mod failures;
mod gate;
pub(crate) mod hook;
mod import;
mod kv;
mod lifecycle;
mod list;
mod masking;
mod mcp;
mod proof;
mod push;
mod record;
mod repair;
mod replay;
mod restore;
mod search;
mod secrets;
mod serve;
mod setup;
mod show;
mod sources;
mod sweep;
mod tail;
mod team;
mod usage;
mod verify;
mod watch;

use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context as _, Result};
use turnseal::store::{Damage, IfAbsent};
use turnseal::{RECORD_BYTES_MAX, Seq, Session, View};

use crate::config::MaskArgs;
use crate::filter::FilterArgs;
use crate::output::{ClosedPipe, Output, warn};
use crate::store::Location;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Take agents' session files into the store
    Import(import::Args),
    /// Keep importing, as agents write
    Watch(watch::Args),
    /// Run an agent, and record its stream as it passes
    Record(record::Args),
    /// Keep a payload of Claude Code's hooks, from standard input
    #[command(after_help = "Example: turnseal hook < payload.json")]
    Hook,
    /// Print events as they reach the store
    Tail(tail::Args),
    /// Say which agents were found, and what is not imported or not understood
    #[command(after_help = "Example: turnseal doctor")]
    Doctor,
    /// Used by record: it copies its input to its output
    #[command(hide = true)]
    Witness,
    /// Used by watch, to import in a process whose memory goes with it
    #[command(hide = true)]
    Sweep(MaskArgs),
    /// List sessions, newest first
    List(list::Args),
    /// Read a session
    Show(show::Args),
    /// Play a session at its recorded pace
    Replay(replay::Args),
    /// Open the viewer and the HTTP API, for yourself or a team
    Serve(serve::Args),
    /// List what ran and what changed, together
    #[command(after_help = "Example: turnseal activity --project . --since 7d")]
    Activity(activity::Args),
    /// List the shell commands that were run
    #[command(after_help = "Example: turnseal commands 3f2a")]
    Commands(activity::Args),
    /// List the files that were changed
    #[command(after_help = "Example: turnseal files --since yesterday --inferred")]
    Files(activity::FilesArgs),
    /// Print what a session changed, as a patch
    #[command(after_help = "Example: turnseal diff 3f2a > session.patch")]
    Diff(changes::DiffArgs),
    /// Say which prompt, session and model wrote each line of a file
    #[command(after_help = "Example: turnseal blame src/main.rs:40")]
    Blame(changes::BlameArgs),
    /// Report dangerous commands, reads of credentials, secrets and rewritten files
    Audit(audit::Args),
    /// Find text in every session
    Search(search::Args),
    /// List the turns that failed, were interrupted or hold something odd
    #[command(after_help = "Example: turnseal failures --since 7d")]
    Failures(FilterArgs),
    /// Let an agent search and read the sessions, as an MCP server on standard input and output
    Mcp(mcp::Args),
    /// Count tokens and their cost
    Usage(usage::Args),
    /// List every event of a session
    Events(events::Args),
    /// Append events from standard input, one JSON object a line
    Append(append::Args),
    /// Print the JSON Schema of the events that append takes
    #[command(after_help = "Example: turnseal schema > events.schema.json")]
    Schema,
    /// Print or set a session's title
    Title(lifecycle::TitleArgs),
    /// Start a new session from a point in another
    Fork(lifecycle::ForkArgs),
    /// Close a session to further events
    Close(lifecycle::CloseArgs),
    /// Show, prepare or tear down a session's environment
    #[command(after_help = "Example: turnseal env 3f2a")]
    Env(env::Args),
    /// Read and write keys with JSON values
    Kv(kv::Args),
    /// Write a session as its original file, HTML, Markdown, ATIF, OTLP or events
    Export(export::Args),
    /// Put a session's original files back where its agent looks for them
    Restore(restore::Args),
    /// Check every byte of the store or of a bundle
    Verify(verify::Args),
    /// Sign everything that is recorded so far
    Checkpoint(proof::CheckpointArgs),
    /// Print the public key that verifies this store's checkpoints and bundles
    Key(proof::KeyArgs),
    /// Write sessions and their proof to one file
    Bundle(proof::BundleArgs),
    /// Find keys, tokens and passwords in sessions
    Secrets(secrets::Args),
    /// Mask text in the store for good
    Redact(erase::RedactArgs),
    /// Erase sessions for good
    Forget(erase::ForgetArgs),
    /// List, accept or refuse erasures that this store's key has not signed
    Erasures(erasures::Args),
    /// Send sessions to a team's server, or to another store
    Push(push::PushArgs),
    /// Take sessions from a team's server, or from another store
    Pull(push::PullArgs),
    /// Make, list and revoke the tokens of a server
    Token(team::TokenArgs),
    /// List the stores that have pushed here, and the histories that were refused
    Origins(team::OriginsArgs),
    /// Copy the store, while it is in use
    Backup(repair::BackupArgs),
    /// Mend a damaged store
    Repair(repair::RepairArgs),
    /// Install or remove Claude Code's hooks and a service that runs watch
    #[command(after_help = "Example: turnseal setup --dry-run")]
    Setup(setup::Args),
    /// Import, replay and verify a sample session in a temporary store
    Demo(demo::Args),
    /// Print the completions for a shell
    Completions(crate::manual::CompletionsArgs),
    /// Write the man pages
    Man(crate::manual::ManArgs),
}

pub(crate) struct Context {
    pub(crate) store: Location,
    pub(crate) json: bool,
    /// Whether `--no-mask` was given. The store already heeds it.
    pub(crate) no_mask: bool,
    pub(crate) out: Output,
}

/// The exit status.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Status {
    Success = 0,
    Finding = 1,
    Failure = 2,
}

impl Command {
    /// Whether its JSON is a list of rows.
    pub(crate) fn is_query(&self) -> bool {
        matches!(
            self,
            Self::List(_)
                | Self::Activity(_)
                | Self::Commands(_)
                | Self::Files(_)
                | Self::Blame(_)
                | Self::Audit(_)
                | Self::Search(_)
                | Self::Failures(_)
                | Self::Secrets(_)
                | Self::Usage(_)
                | Self::Events(_)
                | Self::Kv(_)
                | Self::Token(_)
                | Self::Origins(_)
                | Self::Erasures(_)
        )
    }

    /// Whether it reads the sessions, and may write to the store. A gate takes in what is new by itself.
    fn wants_hooks(&self) -> bool {
        use Command::*;
        !matches!(
            self,
            Watch(_)
                | Audit(_)
                | Secrets(_)
                | Serve(_)
                | Record(_)
                | Hook
                | Tail(_)
                | Witness
                | Sweep(_)
                | Schema
                | Verify(_)
                | Repair(_)
                | Demo(_)
                | Key(_)
                | Erasures(_)
                | Completions(_)
                | Man(_)
                | Token(_)
                | Origins(_)
                | Kv(_)
                | Append(_)
        )
    }

    pub(crate) async fn run(self, context: &mut Context) -> Result<Status> {
        self.set_masking(context)?;
        match &self {
            Self::Import(args) => hook::collect(&context.store, &args.mask).await,
            _ if self.wants_hooks() => hook::collect(&context.store, &MaskArgs::usual()).await,
            _ => {}
        }
        match self {
            Self::Watch(args) => watch::run(args, context).await,
            Self::Record(args) => record::run(args, context).await,
            Self::Hook => {
                hook::run(&context.store);
                Ok(Status::Success)
            }
            Self::Tail(args) => tail::run(args, context).await,
            Self::Sweep(mask) => sweep::run(mask, context).await,
            Self::Doctor => doctor::run(context).await,
            Self::Witness => {
                record::witness();
                Ok(Status::Success)
            }
            Self::Import(args) => import::run(args, context).await,
            Self::List(args) => list::run(args, context).await,
            Self::Show(args) => show::run(args, context).await,
            Self::Replay(args) => replay::run(args, context).await,
            Self::Serve(args) => serve::run(args, context).await,
            Self::Activity(args) => activity::both(args, context).await,
            Self::Commands(args) => activity::commands(args, context).await,
            Self::Files(args) => activity::files(args, context).await,
            Self::Diff(args) => changes::diff(args, context).await,
            Self::Blame(args) => changes::blame(args, context).await,
            Self::Audit(args) => audit::run(args, context).await,
            Self::Events(args) => events::run(args, context).await,
            Self::Append(args) => append::run(args, context).await,
            Self::Failures(filter) => failures::run(filter, context).await,
            Self::Search(args) => search::run(args, context).await,
            Self::Mcp(_) => mcp::run(context).await,
            Self::Usage(args) => usage::run(args, context).await,
            Self::Schema => schema(context),
            Self::Title(args) => lifecycle::title(args, context).await,
            Self::Fork(args) => lifecycle::fork(args, context).await,
            Self::Close(args) => lifecycle::close(args, context).await,
            Self::Env(args) => env::run(args, context).await,
            Self::Kv(args) => kv::run(args, context).await,
            Self::Export(args) => export::run(args, context).await,
            Self::Restore(args) => restore::run(args, context).await,
            Self::Verify(args) => verify::run(args, context).await,
            Self::Checkpoint(args) => proof::checkpoint(args, context).await,
            Self::Key(args) => proof::key(args, context).await,
            Self::Bundle(args) => proof::bundle(args, context).await,
            Self::Secrets(args) => secrets::run(args, context).await,
            Self::Redact(args) => erase::redact(args, context).await,
            Self::Forget(args) => erase::forget(args, context).await,
            Self::Erasures(args) => erasures::run(args, context).await,
            Self::Push(args) => push::push(args, context).await,
            Self::Pull(args) => push::pull(args, context).await,
            Self::Token(args) => team::token(args, context).await,
            Self::Origins(args) => team::origins(args, context).await,
            Self::Backup(args) => repair::backup(args, context).await,
            Self::Repair(args) => repair::repair(args, context).await,
            Self::Setup(args) => setup::run(&args, context),
            Self::Completions(args) => crate::manual::completions(&args, context),
            Self::Man(args) => crate::manual::man(&args),
            Self::Demo(args) => demo::run(args, context).await,
        }
    }
}

/// Names a session, and a version of it.
#[derive(clap::Args)]
struct SessionArgs {
    /// An id, a native id, or a unique prefix of either
    session: String,
    /// Of a file that was rewritten, read version N, from 1 [default: the latest]
    #[arg(long, value_name = "N")]
    generation: Option<u32>,
}

impl SessionArgs {
    fn view(&self, at: Option<Seq>) -> View {
        let mut view = View::default();
        (view.at, view.generation) = (at, self.generation);
        view
    }

    async fn open(&self, at: Option<Seq>, context: &Context) -> Result<Session> {
        open_session(&self.session, self.view(at), context).await
    }
}

async fn open_session(query: &str, view: View, context: &Context) -> Result<Session> {
    let session = context.store.open(IfAbsent::Fail)?.session_in(query, view).await?;
    let records = session.summary().records;
    if view.at.is_some_and(|at| at >= records) {
        let last = records.saturating_sub(1);
        crate::output::warn(
            "note",
            format_args!("its last record is {last}, so this is all of it"),
        );
    }
    Ok(session)
}

fn schema(context: &mut Context) -> Result<Status> {
    let schema = turnseal::Event::schema();
    let text = if context.json { schema.to_string() } else { format!("{schema:#}") };
    context.out.line(crate::render::PLAIN, text).map(|()| Status::Success)
}

/// `input` as UTF-8, whichever byte order mark it starts with.
fn decoded(input: impl Read) -> impl Read {
    encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

/// The text of a file, or for `-` of standard input.
pub(crate) fn read_text(file: &Path) -> Result<String> {
    let read = || {
        let input: Box<dyn Read> = if file == Path::new("-") {
            Box::new(io::stdin())
        } else {
            Box::new(std::fs::File::open(file)?)
        };
        io::read_to_string(decoded(input.take(RECORD_BYTES_MAX as u64)))
    };
    read().with_context(|| format!("cannot read {}", file.display()))
}

/// The status of a check, which a reader that has gone away does not change.
fn verdict(printed: Result<()>, has_passed: bool) -> Result<Status> {
    match printed {
        Err(error) if !error.is::<ClosedPipe>() => Err(error),
        _ => Ok(if has_passed { Status::Success } else { Status::Finding }),
    }
}

/// Says that an answer is incomplete, if it is.
fn report_damage(lost: &[Damage], is_damaged: bool) -> Status {
    lost.iter().for_each(|damage| warn("damage", damage));
    if lost.is_empty() && !is_damaged {
        return Status::Success;
    }
    warn(
        "warning",
        "records are lost, so this answer may be incomplete; `turnseal verify` says which",
    );
    Status::Finding
}
