//! Runs the agent of `turnseal record`, or reads its output from a pipe, and forwards its bytes and
//! signals.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use turnseal::live::Side;
use turnseal_platform::signals;

use super::pump::{Backlog, Passage};
use crate::output::warn;

/// How the agent and its output ended.
#[derive(Default)]
pub(crate) struct Ending {
    /// The agent's status, if this process ran it.
    pub(crate) status: Option<ExitStatus>,
    pub(crate) was_stopped: bool,
    /// Why some of the output could not be passed on.
    pub(crate) unwritten: Option<io::Error>,
    /// The agent's output, if a process that it left behind still holds that open.
    pub(crate) rest: Option<File>,
}

pub(crate) type Ended = tokio::sync::oneshot::Receiver<Ending>;

pub(crate) fn pass_input(backlog: &Backlog) -> Result<Ended> {
    let (sender, ended) = tokio::sync::oneshot::channel();
    let stop = signals::Stop::listen()?;
    let passage = Passage::start(Side::Agent, io::stdin(), io::stdout(), backlog);
    std::thread::spawn(move || {
        // Ctrl-C reaches the agent too, which may still write before it exits.
        let unwritten = passage.wait(|| stop.has_come(), Duration::from_secs(2)).err();
        drop(sender.send(Ending { was_stopped: stop.has_come(), unwritten, ..Ending::default() }));
    });
    Ok(ended)
}

pub(crate) fn spawn(words: &[OsString], backlog: &Backlog) -> Result<Ended> {
    let (program, arguments) = words.split_first().context("name a command")?;
    let mut command = turnseal_platform::command(program);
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
    if let Some(input) = child.stdin.take() {
        Passage::start(Side::Client, io::stdin(), input, backlog);
    }
    let pipe = Arc::new(turnseal_platform::file_of(child.stdout.take().context("no pipe")?));
    let rest = Arc::downgrade(&pipe);
    let output = Passage::start(Side::Agent, pipe, io::stdout(), backlog);
    let (sender, ended) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || {
        let (status, was_stopped) = (child.wait().ok(), forwarder.stop());
        let unwritten = output.wait(|| true, Duration::from_millis(300)).err();
        let rest = rest.upgrade().and_then(|pipe| pipe.try_clone().ok());
        drop(sender.send(Ending { status, was_stopped, unwritten, rest }));
    });
    Ok(ended)
}
