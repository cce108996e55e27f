//! Plays a session in an agent's own protocol on standard input and output, for `replay --as`.

use std::cmp::Ordering;
use std::ffi::OsString;
use std::io::{self, BufRead, IsTerminal, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use tokio::time::Instant;
use turnseal::play::{Next, PROTOCOLS, Protocol, StandIn};
use turnseal::store::RECORD_BYTES_MAX;
use turnseal::{Entry, Session};

use super::pace::{Clock, Options};
use crate::context::Status;
use crate::output::{Output, note};
use crate::report::coverage::report_damage;

/// How long a host gets to finish writing a prompt that nothing depends on, so that it does not
/// meet a closed pipe.
const LINGER: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
#[group(id = "agent")]
pub(crate) struct Args {
    /// Speak as this agent would, to test a host or an editor
    #[arg(long = "as", value_name = "FORMAT", value_parser = protocols(), conflicts_with_all = ["step", "full"])]
    pub(crate) protocol: Option<Protocol>,
    /// With --as, request permission for every command and edit
    #[arg(long, requires = "protocol")]
    ask: bool,
    /// With --as, what the host passes to the real agent
    #[arg(last = true, value_name = "AGENT_ARGS", requires = "protocol")]
    arguments: Vec<OsString>,
}

fn protocols() -> impl TypedValueParser<Value = Protocol> {
    let names = PROTOCOLS.iter().map(|known| PossibleValue::new(known.name).aliases(known.aliases));
    PossibleValuesParser::new(names).try_map(|name| Protocol::named(&name).ok_or("no such format"))
}

pub(crate) async fn play(
    session: Session,
    protocol: Protocol,
    args: &Args,
    options: &Options,
    out: &mut Output,
) -> Result<Status> {
    ensure!(
        protocol.can_ask || !args.ask,
        "--ask: {} has no requests for permission",
        protocol.name
    );
    let place = |entry: &Entry, turn| match (options.from, options.to) {
        (Some(from), _) if from.compare(entry, turn).is_lt() => Ordering::Less,
        (_, Some(to)) if to.compare(entry, turn).is_gt() => Ordering::Greater,
        _ => Ordering::Equal,
    };
    let (script, lost) = turnseal::play::script(&session, place).await?;
    // The exit status is the agent's, so damage is only a warning.
    report_damage(&lost, session.summary().damaged);
    if script.is_empty() {
        note!("nothing to play");
    }
    // A host can keep its agent for hours, and a sled store admits one process.
    drop(session);
    let arguments: Vec<String> =
        args.arguments.iter().map(|argument| argument.to_string_lossy().into_owned()).collect();
    converse(StandIn::new(script, protocol, &arguments, args.ask), Clock::new(options), out)
}

/// Input is read only during a wait, so at full speed the conversation does not depend on how fast
/// the host writes.
fn converse(mut agent: StandIn, mut clock: Clock, out: &mut Output) -> Result<Status> {
    let input = lines(agent.is_listening());
    let mut due = None;
    loop {
        let messages = agent.take_messages();
        out.json_lines(messages)?;
        let patience = match agent.awaits() {
            Next::Advance { wait_millis } => {
                let until = *due.get_or_insert_with(|| clock.due_after(wait_millis));
                until.map(|until: Instant| until.saturating_duration_since(Instant::now()))
            }
            Next::Input => {
                (due, clock.due) = (None, Instant::now());
                Some(Duration::MAX)
            }
            Next::Exit { has_failed } => {
                out.flush()?;
                let _ = input.recv_timeout(LINGER);
                return Ok(if has_failed { Status::Finding } else { Status::Success });
            }
        };
        if let Some(patience) = patience {
            out.flush()?;
            if !agent.is_listening() {
                std::thread::sleep(patience);
            } else if hear(&mut agent, &input, patience) {
                // A turn that was cancelled does not make the next one wait.
                if agent.awaits() == (Next::Advance { wait_millis: 0 }) {
                    (due, clock.due) = (None, Instant::now());
                }
                continue;
            }
        }
        due = None;
        agent.advance();
    }
}

/// Whether a line, or the end of the input, came in time.
fn hear(agent: &mut StandIn, input: &Receiver<Vec<u8>>, patience: Duration) -> bool {
    match input.recv_timeout(patience) {
        Ok(line) => agent.hear(&line),
        Err(RecvTimeoutError::Disconnected) => agent.hang_up(),
        Err(RecvTimeoutError::Timeout) => return false,
    }
    true
}

/// The lines of standard input. If they are not wanted, a pipe is still read to its end.
fn lines(are_wanted: bool) -> Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut stdin = io::stdin().lock();
        if !are_wanted {
            let _ = (!stdin.is_terminal()).then(|| io::copy(&mut stdin, &mut io::sink()));
            return;
        }
        loop {
            let mut line = Vec::new();
            let read = stdin.by_ref().take(RECORD_BYTES_MAX as u64).read_until(b'\n', &mut line);
            if !matches!(read, Ok(1..)) || sender.send(line).is_err() {
                return;
            }
        }
    });
    receiver
}
