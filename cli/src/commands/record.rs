//! `turnseal record`
//!
//! Separate threads forward the agent's bytes and signals, so that the store can neither delay nor
//! break the agent. They hand copies to the task that records.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use turnseal::live::{Recording, git_state};
use turnseal::store::IfAbsent;
use turnseal::{RunExit, RunStart, SessionId};
use turnseal_platform::signals;

use crate::context::{Context, Status};
use crate::flags::rules::MaskArgs;
use crate::live::agent::{Ending, pass_input, spawn};
use crate::live::outage::{Outage, RETRY};
use crate::live::pump::Backlog;
use crate::output::{note, warn, warning};
use crate::store::Location;

/// How long the store may make no progress once the agent has ended.
const PATIENCE: Duration = Duration::from_secs(15);
/// The most that is kept in memory while the store fails.
const UNRECORDED_BYTES_MAX: usize = 64 << 20;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
    turnseal record -- claude -p 'Fix the test' --output-format stream-json --verbose --include-partial-messages\n  \
    turnseal record -- codex exec --json 'Fix the test'\n  \
    turnseal record -- opencode run --format json 'Fix the test'\n  \
    turnseal record -- gemini --acp      (as an editor's agent command)\n  \
    codex exec --json 'Fix the test' | turnseal record -")]
pub(crate) struct Args {
    /// The agent with its arguments, or - to read its output from standard input
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    mask: MaskArgs,
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    let cwd = std::env::current_dir().ok();
    let git = async || git_state(cwd.as_deref()?).await;
    let is_piped = args.command == ["-"];
    ensure!(
        !is_piped || !io::stdin().is_terminal(),
        "pipe an agent's output in, or name it after --"
    );
    let words = args.command.iter().filter(|_| !is_piped);
    let start = RunStart {
        command: words.map(|word| word.to_string_lossy().into_owned()).collect(),
        cwd: cwd.as_ref().map(|cwd| cwd.to_string_lossy().into_owned()),
        git: git().await,
        prompt: None,
    };
    let backlog = Backlog::default();
    let ended = if is_piped { pass_input(&backlog)? } else { spawn(&args.command, &backlog)? };
    let (sender, exit) = tokio::sync::oneshot::channel();
    let running = async {
        let ending = ended.await.unwrap_or_default();
        let Ending { status, was_stopped, .. } = ending;
        backlog.close();
        let (exit_code, signal) =
            (status.and_then(|status| status.code()), status.and_then(signals::of));
        let _ = sender.send(RunExit { exit_code, signal, was_stopped, git: git().await });
        ending
    };
    let (mut running, mut ending) = (std::pin::pin!(running), None);
    let mut recording = std::pin::pin!(record(&context.store, &args.mask, start, &backlog, exit));
    let recorded = loop {
        let taken = backlog.taken();
        tokio::select! {
            recorded = &mut recording => break recorded,
            ended = &mut running, if ending.is_none() => ending = Some(ended),
            () = tokio::time::sleep(PATIENCE), if ending.is_some() => if backlog.taken() == taken {
                break Err(anyhow::anyhow!("the store does not answer"));
            },
        }
    };
    backlog.abandon();
    match &recorded {
        Ok(sessions) if sessions.is_empty() && io::stdin().is_terminal() => note!(
            "nothing was recorded: `record` takes an agent's streaming mode, and `turnseal setup` covers its terminal interface"
        ),
        Ok(sessions) if io::stderr().is_terminal() => {
            sessions
                .iter()
                .for_each(|id| warn("recorded", format_args!("`turnseal show {}`", id.short())));
        }
        Ok(_) => {}
        Err(error) => warning!("turnseal has stopped recording: {error:#}"),
    }
    let ending = match ending {
        Some(ending) => ending,
        None => running.await,
    };
    if let Some(cause) = &ending.unwritten {
        warn("error", format_args!("cannot write to standard output: {cause}"));
    }
    if let Some((pipe, mut relay)) = ending.rest.zip(signals::copier()) {
        drop(relay.stdin(pipe).spawn());
    }
    // A thread that waits for the store, or for input, must not keep the process.
    match ending.status {
        Some(status) if !status.success() || ending.unwritten.is_none() => signals::end_as(status),
        _ if recorded.is_ok() && ending.unwritten.is_none() => std::process::exit(0),
        _ => std::process::exit(Status::Failure as i32),
    }
}

async fn record(
    store: &Location,
    mask: &MaskArgs,
    start: RunStart,
    backlog: &Backlog,
    exit: tokio::sync::oneshot::Receiver<RunExit>,
) -> Result<Vec<SessionId>> {
    let (store, mask) = (store.clone(), mask.rules()?);
    let recorder = tokio::task::spawn_blocking(move || store.open(IfAbsent::Create)).await??;
    let mut recording = recorder.record(start, mask).await?;
    drain(backlog, &mut recording).await?;
    if backlog.has_overflowed() {
        bail!("the store could not keep up");
    }
    let (sessions, is_recognised) = recording.finish(exit.await?).await?;
    recorder.close().await?;
    if !is_recognised && let Some(session) = sessions.first() {
        let hint = "`turnseal record --help` shows the agents' streaming modes";
        note!(
            "the output is of no known agent, and is kept unread as session {}; {hint}",
            session.short()
        );
    }
    Ok(sessions)
}

/// Records the backlog until it is closed. While the store fails, it goes on taking from the
/// backlog, so that the agent does not wait.
async fn drain(backlog: &Backlog, recording: &mut Recording) -> Result<()> {
    let (mut outage, mut unrecorded, mut tried) = (Outage::default(), 0, Instant::now());
    loop {
        let pieces = tokio::select! {
            pieces = backlog.take() => pieces,
            () = tokio::time::sleep(RETRY), if outage.is_on() => Some(Vec::new()),
        };
        let Some(pieces) = pieces else { return Ok(()) };
        for (side, at, bytes) in &pieces {
            recording.push(*side, *at, bytes);
            unrecorded += bytes.len();
        }
        if outage.is_on() && unrecorded > UNRECORDED_BYTES_MAX {
            bail!("the store has failed for more than 64 MiB of the stream");
        }
        if !outage.is_on() || tried.elapsed() >= RETRY {
            if outage.ride(recording.flush().await)?.is_some() {
                unrecorded = 0;
            }
            tried = Instant::now();
        }
    }
}
