//! `turnseal record`
//!
//! Threads of their own carry the agent's bytes and signals, so that the store can neither delay nor
//! break it. They pass copies to the task that records.

mod pump;
mod signals;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use turnseal::live::{Side, git_state};
use turnseal::store::IfAbsent;
use turnseal::{RunExit, RunStart, SessionId};

use self::pump::{Backlog, Passage};
pub(super) use self::signals::witness;
use super::{Context, Status};
use crate::config::MaskArgs;
use crate::output::warn;
use crate::store::Location;

/// How long the store may make no progress once the agent has ended.
const PATIENCE: Duration = Duration::from_secs(15);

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

pub(super) async fn run(args: Args, context: &mut Context) -> Result<Status> {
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
        let (status, was_stopped) = ended.await.unwrap_or_default();
        backlog.close();
        let (exit_code, signal) =
            (status.and_then(|status| status.code()), status.and_then(signals::of));
        let _ = sender.send(RunExit { exit_code, signal, was_stopped, git: git().await });
        status
    };
    let (mut running, mut status) = (std::pin::pin!(running), None);
    let mut recording = std::pin::pin!(record(&context.store, &args.mask, start, &backlog, exit));
    let recorded = loop {
        let taken = backlog.taken();
        tokio::select! {
            recorded = &mut recording => break recorded,
            ended = &mut running, if status.is_none() => status = Some(ended),
            () = tokio::time::sleep(PATIENCE), if status.is_some() => if backlog.taken() == taken {
                break Err(anyhow::anyhow!("the store does not answer"));
            },
        }
    };
    backlog.abandon();
    match &recorded {
        Ok(sessions) if io::stderr().is_terminal() => {
            sessions
                .iter()
                .for_each(|id| warn("recorded", format_args!("`turnseal show {}`", id.short())));
        }
        Ok(_) => {}
        Err(error) => warn("warning", format_args!("turnseal has stopped recording: {error:#}")),
    }
    let status = match status {
        Some(status) => status,
        None => running.await,
    };
    // A thread that waits for the store, or for input, must not keep the process.
    match status {
        Some(status) => signals::end_as(status),
        None => std::process::exit(
            if recorded.is_ok() { Status::Success } else { Status::Failure } as i32,
        ),
    }
}

/// The agent's status, if this process ran it, and whether it was told to stop.
type Ended = tokio::sync::oneshot::Receiver<(Option<ExitStatus>, bool)>;

fn pass_input(backlog: &Backlog) -> Result<Ended> {
    let (sender, ended) = tokio::sync::oneshot::channel();
    let stop = signals::Stop::listen()?;
    let passage = Passage::start(Side::Agent, io::stdin(), io::stdout(), backlog);
    std::thread::spawn(move || {
        // Ctrl-C reaches the agent too, which has its last words to say.
        passage.wait(|| stop.has_come(), Duration::from_secs(2));
        sender.send((None, stop.has_come()))
    });
    Ok(ended)
}

fn spawn(words: &[OsString], backlog: &Backlog) -> Result<Ended> {
    let (program, arguments) = words.split_first().context("name a command")?;
    let mut command = Command::new(program);
    let input = if io::stdin().is_terminal() { Stdio::inherit() } else { Stdio::piped() };
    let mut child = match command.args(arguments).stdin(input).stdout(Stdio::piped()).spawn() {
        Ok(child) => child,
        Err(cause) => {
            warn("error", format_args!("cannot run {}: {cause}", program.display()));
            // The statuses that a shell gives.
            std::process::exit(if cause.kind() == io::ErrorKind::NotFound { 127 } else { 126 });
        }
    };
    let forwarder = signals::Forwarder::start(child.id());
    let input =
        child.stdin.take().map(|input| Passage::start(Side::Client, io::stdin(), input, backlog));
    let output = child
        .stdout
        .take()
        .map(|output| Passage::start(Side::Agent, output, io::stdout(), backlog));
    let (sender, ended) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || {
        let status = child.wait().ok();
        let was_stopped = forwarder.stop();
        // A process that the agent left behind can hold the pipe open.
        output.into_iter().for_each(|output| output.wait(|| true, Duration::from_millis(300)));
        drop(input);
        sender.send((status, was_stopped))
    });
    Ok(ended)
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
    while let Some(pieces) = backlog.take().await {
        pieces.iter().for_each(|(side, at, bytes)| recording.push(*side, *at, bytes));
        recording.flush().await?;
    }
    if backlog.has_overflowed() {
        bail!("the store could not keep up");
    }
    let (sessions, is_recognised) = recording.finish(exit.await?).await?;
    recorder.close().await?;
    if !is_recognised && let Some(session) = sessions.first() {
        let hint = "`turnseal record --help` shows the agents' streaming modes";
        warn(
            "note",
            format_args!(
                "the output is of no known agent, and is kept unread as session {}; {hint}",
                session.short()
            ),
        );
    }
    Ok(sessions)
}
