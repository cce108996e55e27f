//! `turnseal push` and `turnseal pull`, and the pushing that `watch` keeps up.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use turnseal::store::IfAbsent;
use turnseal::team::{PushOptions, Transferred};
use turnseal::{Recorder, Rules};

use super::{Context, Status, verdict};
use crate::config::RulesArgs;
use crate::output::warn;
use crate::remote::{Address, Other, TokenArgs};
use crate::render::{PLAIN, safe, words};

/// Each push signs a checkpoint, which the ledger and the witness keep.
const PAUSE: Duration = Duration::from_secs(5);
/// The pause is also this many times what the last push took, up to [`PAUSE_MAX`].
const PAUSE_FACTOR: u32 = 10;
const PAUSE_MAX: Duration = Duration::from_secs(60);
/// Without news it still pushes this often, in case the other end was restored from a backup.
const IDLE: Duration = Duration::from_secs(900);
/// A push at exit may take this long. The next one sends what is left.
const LAST_PUSH: Duration = Duration::from_secs(10);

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

#[derive(clap::Args, Default)]
pub(crate) struct Sending {
    /// Only sessions of this project, a folder or its name; may be repeated
    #[arg(
        long = "project",
        value_name = "DIR",
        env = "TURNSEAL_PUSH_PROJECTS",
        value_delimiter = ',',
        hide_env_values = true
    )]
    projects: Vec<String>,
    #[command(flatten)]
    token: TokenArgs,
}

#[derive(clap::Args)]
#[command(after_help = "Example: turnseal pull https://turnseal.example.com --store team-copy")]
pub(crate) struct PullArgs {
    /// A server's URL, or a store as for --store
    from: String,
    #[command(flatten)]
    token: TokenArgs,
}

pub(super) struct Target {
    address: Address,
    options: PushOptions,
}

impl Sending {
    pub(super) fn to(self, given: String, mask: Option<Rules>) -> Result<Target> {
        let projects = self.projects.iter().map(|project| crate::filter::project(project));
        let (address, mut options) = (Address::new(given, &self.token)?, PushOptions::default());
        (options.projects, options.mask) = (projects.collect(), mask);
        options.relay = matches!(address, Address::Store(_));
        Ok(Target { address, options })
    }
}

impl Target {
    async fn push(&self, recorder: &Recorder, with_views: bool) -> Result<Transferred> {
        let address = self.address.clone();
        let other = tokio::task::spawn_blocking(move || address.open(IfAbsent::Create)).await??;
        let done = recorder.push_with(other.peer(), &self.options).await?;
        if let Other::Store(store) = other {
            if with_views {
                store.refresh_views().await?;
            }
            store.close().await?;
        }
        Ok(done)
    }
}

pub(super) async fn push(args: PushArgs, context: &mut Context) -> Result<Status> {
    let mask = (!context.no_mask).then(|| args.rules.load()).transpose()?;
    let (target, recorder) = (args.sending.to(args.to, mask)?, context.store.open(IfAbsent::Fail)?);
    let done = target.push(&recorder, !args.no_views).await?;
    if !target.options.projects.is_empty() && done.sessions + done.unchanged == 0 {
        warn(
            "note",
            "no session is of those projects; `turnseal list --project DIR` shows a project's",
        );
    }
    report(&done, ["Pushed", "to"], &target.address, context)
}

pub(super) async fn pull(args: PullArgs, context: &mut Context) -> Result<Status> {
    let address = Address::new(args.from, &args.token)?;
    let (other, recorder) = (address.open(IfAbsent::Fail)?, context.store.open(IfAbsent::Create)?);
    let done = recorder.pull(other.peer()).await?;
    recorder.refresh_views().await?;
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
        context
            .out
            .line(PLAIN, format_args!("{verb} nothing new {way} {other}; {unchanged} up to date."))
    } else {
        context
            .out
            .line(PLAIN, format_args!("{verb} {records} of {sessions} {way} {other} ({size})."))
    };
    if done.masked > 0 {
        let masked = words::count(done.masked, "record");
        warn("note", format_args!("secrets are masked in {masked} of the copy"));
    }
    for session in &done.waiting {
        warn(
            "note",
            format_args!("{session} waits for the next push, as a secret is being written in it"),
        );
    }
    done.kept.iter().for_each(|session| warn("kept", kept(session)));
    done.refused.iter().for_each(|refused| warn("refused", &refused.cause));
    verdict(printed, done.refused.is_empty())
}

fn kept(session: &str) -> String {
    format!(
        "{session}: the receiver keeps what was erased, until it is accepted there with `turnseal erasures accept`"
    )
}

/// Pushes whenever the store has changed, and again and again while the other end is away.
pub(super) struct Pushing {
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Pushing {
    pub(super) fn start(recorder: Recorder, target: Target) -> Self {
        let (stop, stopped) = oneshot::channel();
        let task = tokio::spawn(async move {
            tokio::select! {
                Err(error) = keep_pushing(&recorder, &target) => warn("warning", format_args!("pushing has stopped: {error}")),
                _ = stopped => drop(tokio::time::timeout(LAST_PUSH, target.push(&recorder, false)).await),
            }
        });
        Self { stop, task }
    }

    pub(super) async fn finish(self) {
        drop(self.stop);
        drop(self.task.await);
    }
}

async fn keep_pushing(recorder: &Recorder, target: &Target) -> Result<()> {
    let (mut changes, mut told, mut retry) =
        (recorder.changes().await?, Vec::new(), Duration::from_secs(1));
    loop {
        let began = Instant::now();
        let pushed = target.push(recorder, true).await;
        pushed.iter().flat_map(|done| &done.kept).for_each(|session| warn("kept", kept(session)));
        let troubles = match &pushed {
            Ok(done) => done.refused.iter().map(|refused| refused.cause.clone()).collect(),
            Err(error) => vec![format!("cannot push, and will keep trying: {error:#}")],
        };
        troubles
            .iter()
            .filter(|trouble| !told.contains(*trouble))
            .for_each(|trouble| warn("warning", trouble));
        if troubles.is_empty() && !told.is_empty() {
            warn("note", "everything is pushed again");
        }
        told = troubles;
        if pushed.is_err() {
            tokio::time::sleep(retry).await;
            retry = PAUSE_MAX.min(retry * 2);
            continue;
        }
        retry = Duration::from_secs(1);
        tokio::time::sleep((began.elapsed() * PAUSE_FACTOR).clamp(PAUSE, PAUSE_MAX)).await;
        let news = async {
            while changes.take().await.is_ok_and(|grown| grown.is_empty()) {
                changes.wait().await;
            }
        };
        let _ = tokio::time::timeout(IDLE, news).await;
    }
}
