//! Decoding the output of agents that a host runs.
//!
//! A [`StreamDecoder`] gives the events within a turn and says how the turn ended. The host starts
//! and ends the turn in the log.

mod opencode;
mod thread;

use turnseal_core::{Detail, Failure, FailureClass, Item, Outcome, Tokens};

pub use self::thread::{
    Baseline, FreshReason, RolloutFacts, ThreadState, ThreadTurn, rollout_folders,
};
use crate::codex::app_server::AppServer;
use crate::codex::exec::Exec;
use crate::json::Parser;
use crate::lines::Lines;
use crate::text::start_of;
use crate::turn_state::TurnState;
pub use crate::turn_state::{RunEnd, Said};

/// A kind of stream.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stream {
    /// `codex exec --json`.
    CodexExec,
    /// The output of `codex app-server`.
    CodexAppServer,
    /// `opencode run --format json`.
    OpenCodeRun,
    /// The server-sent events of `opencode serve`, of which those of other sessions are dropped.
    OpenCodeEvents {
        /// OpenCode's id for the session.
        session: String,
    },
}

/// Turns a runner's output into events, however the bytes are split between reads.
pub struct StreamDecoder {
    lines: Lines,
    parser: Parser,
    reader: Reader,
    turn: TurnState,
}

enum Reader {
    CodexExec(Exec),
    CodexApp(AppServer),
    OpenCode(opencode::OpenCode),
}

impl StreamDecoder {
    /// A decoder for a thread whose running total stands at `baseline`, and that runs `model` unless
    /// the stream names another.
    pub fn new(stream: Stream, baseline: Tokens, model: Option<String>) -> Self {
        let reader = match stream {
            Stream::CodexExec => Reader::CodexExec(Exec::default()),
            Stream::CodexAppServer => Reader::CodexApp(AppServer::default()),
            Stream::OpenCodeRun => Reader::OpenCode(opencode::OpenCode::new(None)),
            Stream::OpenCodeEvents { session } => {
                Reader::OpenCode(opencode::OpenCode::new(Some(session)))
            }
        };
        let turn = TurnState::new(baseline, model);
        Self { lines: Lines::default(), parser: Parser::default(), reader, turn }
    }

    /// Names the thread that the baseline belongs to. Any other thread starts from nothing.
    pub fn resuming(mut self, thread: Option<String>) -> Self {
        self.turn.resumed = thread;
        self
    }

    /// Takes the next bytes.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Said> {
        let mut lines = std::mem::take(&mut self.lines);
        lines.push(bytes, |_, text| self.line(text));
        if lines.pending_bytes() > turnseal_core::RECORD_BYTES_MAX {
            self.turn.say(Detail::Unknown, "a line is longer than the limit of 128 MiB");
        } else {
            self.lines = lines;
        }
        self.turn.take_said()
    }

    /// Ends the stream. A turn that is still open fails, unless its stream has no closing frame.
    pub fn finish(&mut self) -> Vec<Said> {
        std::mem::take(&mut self.lines)
            .unfinished()
            .into_iter()
            .for_each(|(_, text)| self.line(&text));
        if !self.turn.is_between_turns {
            let is_complete = match &self.reader {
                Reader::CodexExec(exec) => {
                    exec.ends_unmarked && self.turn.end.terminal_text.is_some()
                }
                Reader::CodexApp(_) => false,
                Reader::OpenCode(opencode) => opencode.has_stopped,
            };
            match self.turn.end.failure.take() {
                Some(failure) => self.turn.fail(&failure.message),
                None if is_complete => self.turn.end(Outcome::Completed),
                None => {
                    let message = "the stream ended before the turn did".to_owned();
                    self.turn.end.failure =
                        Some(Failure { class: FailureClass::NoTerminal, message });
                    self.turn.end(Outcome::Failed);
                }
            }
        }
        self.turn.take_said()
    }

    /// Ends the turn as cancelled, with what it has spent so far.
    pub fn cancel(&mut self) -> RunEnd {
        let end = self.turn.close(Outcome::Cancelled);
        self.lines = Lines::default();
        end
    }

    fn line(&mut self, text: &[u8]) {
        let is_event_stream =
            matches!(&self.reader, Reader::OpenCode(opencode) if opencode.is_served());
        let Some(text) = (if is_event_stream { text.strip_prefix(b"data:") } else { Some(text) })
        else {
            return;
        };
        let text = String::from_utf8_lossy(text);
        let parsed = self.parser.object(text.as_bytes(), |line| match &mut self.reader {
            Reader::CodexExec(exec) => exec.line(line, &mut self.turn),
            Reader::CodexApp(server) => server.line(line, &mut self.turn),
            Reader::OpenCode(opencode) => opencode.line(line, &mut self.turn),
        });
        if let Err(cause) = parsed {
            let item = self.turn.item(Detail::Unknown, format!("a line is unreadable: {cause}"));
            self.turn.put(Item { output: Some(start_of(&text, 1000).to_owned()), ..item });
        }
    }
}
