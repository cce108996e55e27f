//! Runs a command: decides whether it reads masked text, collects waiting hooks, and calls it.

use anyhow::Result;
use clap::{CommandFactory, Parser};

use crate::cli::{Cli, Command};
use crate::commands::{
    activity, append, audit, blob, cat, changes, demo, doctor, env, erase, erasures, events,
    export, failures, hook, import, kv, lifecycle, list, manual, mcp, proof, push, record, repair,
    replay, restore, review, rpc, schema, search, secrets, serve, setup, show, status, sweep, tail,
    team, usage, verify, watch, welcome,
};
use crate::context::{Context, Status};
use crate::flags::rules::{MaskArgs, RulesArgs};
use crate::live::hooks;
use crate::output::{mask_warnings_by, warning};
use crate::setup::copy;

impl Command {
    /// Whether its JSON is a list of rows.
    pub(crate) fn is_query(&self) -> bool {
        use Command::*;
        matches!(self, List(_) | Activity(_) | Commands(_) | Files(_) | Blame(_) | Events(_))
            || matches!(self, Audit(_) | Search(_) | Failures(_) | Secrets(_) | Usage(_))
            || matches!(self, Kv(_) | Token(_) | Origins(_) | Erasures(_))
    }

    /// Whether to collect hooks' payloads before the command runs.
    fn wants_hooks(&self) -> bool {
        use Command::*;
        match self {
            // These collect by themselves.
            Watch(_) | Audit(_) | Review(_) | Secrets(_) | Serve(_) | Status(_) | Tail(_) => false,
            // These must not wait for an import.
            Record(_) | Hook | CopyInput | Sweep(_) | Append(_) | Rpc(_) => false,
            // These examine the store as it is.
            Verify(_) | Repair(_) | Erasures(_) | Detach => false,
            // These read none of its sessions.
            Schema | Demo(_) | Key(_) | Completions(_) | Man(_) | Welcome => false,
            Token(_) | Origins(_) | Kv(_) => false,
            _ => true,
        }
    }

    /// Whether to say that the hooks and the service run a stale copy of turnseal.
    fn tells_of_stale_copy(&self) -> bool {
        use Command::*;
        !matches!(self, Setup(_) | Completions(_) | Hook | CopyInput | Sweep(_) | Welcome)
    }

    pub(crate) async fn run(self, context: &mut Context) -> Result<Status> {
        self.set_masking(context)?;
        if self.tells_of_stale_copy()
            && let Some(staleness) = copy::staleness()
        {
            warning!("{staleness}");
        }
        match &self {
            Self::Import(args) => hooks::collect(&context.store, &args.mask).await,
            Self::Redact(_) | Self::Forget(_) => {
                hooks::collect_before_erasing(&context.store).await?
            }
            _ if self.wants_hooks() => hooks::collect(&context.store, &MaskArgs::usual()).await,
            _ => {}
        }
        if matches!(
            self,
            Self::Usage(_)
                | Self::Search(_)
                | Self::Activity(_)
                | Self::Commands(_)
                | Self::Files(_)
                | Self::Failures(_)
        ) {
            crate::report::coverage::count_unimported(context);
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
            Self::CopyInput => {
                turnseal_platform::signals::copy_input();
                Ok(Status::Success)
            }
            Self::Import(args) => import::run(args, context).await,
            Self::Welcome if welcome::offer_import(context).await? => {
                Box::pin(Cli::try_parse_from(["turnseal", "import"])?.command.run(context)).await
            }
            Self::Welcome => Ok(Status::Success),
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
            Self::Cat(args) => cat::run(args, context).await,
            Self::Review(args) => review::run(args, context).await,
            Self::Events(args) => events::run(args, context).await,
            Self::Append(args) => append::run(args, context).await,
            Self::Failures(filter) => failures::run(filter, context).await,
            Self::Search(args) => search::run(args, context).await,
            Self::Mcp(_) => mcp::run(context).await,
            Self::Usage(args) => usage::run(args, context).await,
            Self::Status(args) => status::run(args, context).await,
            Self::Schema => schema::run(context),
            Self::Rpc(args) => rpc::run(args, context).await,
            Self::Blob(args) => blob::run(args, context).await,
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
            Self::Detach => proof::detach(context).await,
            Self::Repair(args) => repair::repair(args, context).await,
            Self::Setup(args) => setup::run(&args, context),
            Self::Completions(args) => manual::completions(&args, &Cli::command(), context),
            Self::Man(args) => manual::man(&args, &Cli::command()),
            Self::Demo(args) => demo::run(args, context).await,
        }
    }

    /// Makes the store mask secrets in all that the command reads, unless it needs the exact text.
    fn set_masking(&self, context: &mut Context) -> Result<()> {
        let rules = match self {
            Self::Export(args) => args.rules.load(),
            Self::Mcp(args) => args.rules.load(),
            _ => RulesArgs::usual().load(),
        };
        if let Ok(rules) = &rules {
            mask_warnings_by(rules);
        }
        if !context.no_mask && !self.is_exact(context) {
            context.store.masking = Some(rules?);
        }
        Ok(())
    }

    fn is_exact(&self, context: &Context) -> bool {
        use Command::*;
        match self {
            // These give back what was recorded.
            Diff(_) | Cat(_) | Restore(_) | Backup(_) | Rpc(_) => true,
            Export(args) => args.is_exact(),
            // These store, prove or move records, and show no text of a session.
            Import(_) | Watch(_) | Record(_) | Hook | CopyInput | Sweep(_) | Append(_) => true,
            Verify(_) | Checkpoint(_) | Repair(_) | Bundle(_) | Push(_) | Pull(_) => true,
            Detach | Status(_) => true,
            // These mask what they quote by themselves.
            Erasures(_) | Review(_) => true,
            // These read no session.
            Schema | Key(_) | Setup(_) | Completions(_) | Man(_) | Welcome => true,
            // `--json` does not reach their answers.
            Mcp(_) | Serve(_) => false,
            _ => context.json && context.out.rows.is_none(),
        }
    }
}
