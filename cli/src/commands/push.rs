//! `turnseal push` and `turnseal pull`

use anyhow::Result;
use turnseal::store::IfAbsent;
use turnseal::team::Transferred;

use crate::context::{Context, Status, verdict};
use crate::flags::rules::RulesArgs;
use crate::output::{note, safe, say, warn};
use crate::remote::{Address, Sending, TokenArgs, kept};
use crate::render::words;

#[derive(clap::Args)]
#[command(
    after_help = "Secrets go masked, and stay whole here. --no-mask sends the exact bytes, also of what went masked.\n\
    Example: TURNSEAL_TOKEN=… turnseal push https://turnseal.example.com"
)]
pub(crate) struct PushArgs {
    /// A server's URL, or a store as for --store
    #[arg(env = "TURNSEAL_PUSH", hide_env_values = true)]
    to: String,
    /// Leave a database's SQL views to its server, or to the next query
    #[arg(long)]
    no_views: bool,
    #[command(flatten)]
    sending: Sending,
    #[command(flatten)]
    rules: RulesArgs,
}

#[derive(clap::Args)]
#[command(after_help = "Example: turnseal pull https://turnseal.example.com --store team-copy")]
pub(crate) struct PullArgs {
    /// A server's URL, or a store as for --store
    from: String,
    #[command(flatten)]
    token: TokenArgs,
}

pub(crate) async fn push(args: PushArgs, context: &mut Context) -> Result<Status> {
    let mask = (!context.no_mask).then(|| args.rules.load()).transpose()?;
    let (target, recorder) = (args.sending.to(args.to, mask)?, context.store.open(IfAbsent::Fail)?);
    let done = target.push(&recorder, !args.no_views).await?;
    if !target.options.projects.is_empty() && done.sessions + done.unchanged == 0 {
        note!("no session is of those projects; `turnseal list --project DIR` shows a project's");
    }
    report(&done, ["Pushed", "to"], &target.address, context)
}

pub(crate) async fn pull(args: PullArgs, context: &mut Context) -> Result<Status> {
    let address = Address::new(args.from, &args.token)?;
    let (other, recorder) = (address.open(IfAbsent::Fail)?, context.store.open(IfAbsent::Create)?);
    let done = recorder.pull(other.peer()).await?;
    recorder.team().try_refresh_views().await?;
    recorder.close().await?;
    report(&done, ["Pulled", "from"], &address, context)
}

fn report(
    done: &Transferred,
    [verb, way]: [&str; 2],
    other: &Address,
    context: &mut Context,
) -> Result<Status> {
    let (other, sessions) = (safe::line(&other.name()?), words::count(done.sessions, "session"));
    let (records, size) = (words::count(done.records, "record"), words::size(done.bytes));
    let printed = if context.json {
        context.out.json_lines([done])
    } else if done.sessions == 0 {
        let unchanged = words::count(done.unchanged, "session");
        say!(context.out, "{verb} nothing new {way} {other}; {unchanged} up to date.")
    } else {
        say!(context.out, "{verb} {records} of {sessions} {way} {other} ({size}).")
    };
    if done.masked > 0 {
        let masked = words::count(done.masked, "record");
        note!("secrets are masked in {masked} of the copy");
    }
    for session in &done.waiting {
        note!("{session} waits for the next push, as a secret is being written in it");
    }
    done.kept.iter().for_each(|session| warn("kept", kept(session)));
    done.refused.iter().for_each(|refused| warn("refused", &refused.cause));
    verdict(printed, done.refused.is_empty())
}
