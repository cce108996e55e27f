//! The command line: the global flags, and each command with its summary.

use std::ffi::OsString;

use clap::Parser;

use crate::commands::{
    activity, append, audit, blob, cat, changes, demo, env, erase, erasures, events, export,
    import, kv, lifecycle, list, manual, mcp, proof, push, record, repair, replay, restore, review,
    rpc, search, secrets, serve, setup, show, status, tail, team, usage, verify, watch, welcome,
};
use crate::flags::filter::FilterArgs;
use crate::flags::rules::MaskArgs;
use crate::store::Location;
use crate::{dates, help};

/// The flight recorder for coding agents.
#[derive(Parser)]
#[command(name = "turnseal", version, after_help = AFTER_HELP, help_template = help::overview())]
pub(crate) struct Cli {
    /// The store: a folder, sled:DIR or postgres://… [default: turnseal in your data directory]
    #[arg(
        long,
        global = true,
        value_name = "STORE",
        env = "TURNSEAL_STORE",
        hide_env_values = true
    )]
    pub(crate) store: Option<OsString>,
    /// Print JSON: one object, or one a line for a list
    #[arg(long, help_heading = "Options for all", global = true)]
    pub(crate) json: bool,
    /// Print a query's rows as CSV, with the keys of its JSON
    #[arg(long, help_heading = "Options for all", global = true, conflicts_with = "json")]
    pub(crate) csv: bool,
    /// Leave secrets as they are, as --json does too; audit, review and secrets never show them
    #[arg(long, help_heading = "Options for all", global = true)]
    pub(crate) no_mask: bool,
    /// The time zone of dates, such as Europe/Paris, UTC or +05:30 [default: the system's]
    #[arg(long, help_heading = "Options for all", global = true, value_name = "ZONE", value_parser = dates::zone_named, allow_hyphen_values = true)]
    pub(crate) tz: Option<jiff::tz::TimeZone>,
    #[command(subcommand)]
    pub(crate) command: Command,
}

impl Cli {
    /// Parses the arguments. With none and no store, the command is `welcome`.
    pub(crate) fn of_this_process() -> Self {
        let store = Location::new(std::env::var_os("TURNSEAL_STORE"));
        let is_first_run = std::env::args_os().len() == 1 && welcome::is_due(&store);
        Self::parse_from(std::env::args_os().chain(is_first_run.then(|| "welcome".into())))
    }
}

const AFTER_HELP: &str = "\
Start with `turnseal import`, or with `turnseal demo` if you have no agent installed.
SESSION is an id from `turnseal list`, the agent's own id, or a unique prefix of either.
Exit status: 0 success, 1 a finding such as damage, 2 could not do it.";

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
    CopyInput,
    /// Used by watch, to import in a process whose memory goes with it
    #[command(hide = true)]
    Sweep(MaskArgs),
    /// Used by a bare turnseal that has no store: it offers an import
    #[command(hide = true)]
    Welcome,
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
    /// Print a file as a session left it, or as it stood at a record
    Cat(cat::Args),
    /// Review a branch by what the agents did: their lines, commands, tests, findings and cost
    Review(review::Args),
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
    /// Print the cost of a session, the day and the five-hour window, for Claude Code's status line
    Status(status::Args),
    /// List every event of a session
    Events(events::Args),
    /// Append events from standard input, one JSON object a line
    Append(append::Args),
    /// Print the JSON Schema of the events that append takes
    #[command(after_help = "Example: turnseal schema > events.schema.json")]
    Schema,
    /// Give the session engine to a host in any language, on standard input and output
    Rpc(rpc::Args),
    /// List a session's attachments and large outputs, or write one out
    Blob(blob::Args),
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
    /// Make a copy of a store a store of its own, with a new origin and key
    #[command(
        after_help = "Its sessions go on as before. The store as it was is kept beside it, for earlier checkpoints.\n\
    Example: turnseal detach --store copy"
    )]
    Detach,
    /// Mend a damaged store
    Repair(repair::RepairArgs),
    /// Install or remove Claude Code's hooks and a service that runs watch
    #[command(after_help = "Example: turnseal setup --dry-run")]
    Setup(setup::Args),
    /// Import, replay and verify a sample session in a store of its own
    Demo(demo::Args),
    /// Print the completions for a shell
    Completions(manual::CompletionsArgs),
    /// Write the man pages
    Man(manual::ManArgs),
}
