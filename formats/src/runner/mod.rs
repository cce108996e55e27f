//! Decoding the output of agents that a host runs.
//!
//! A [`StreamDecoder`] gives the events within a turn and says how the turn ended. The host starts
//! and ends the turn in the log.

mod claude;
mod opencode;
mod thread;

use turnseal_core::{Detail, EventParser, Failure, FailureClass, Item, Outcome, Tokens};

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
    /// `claude -p --output-format stream-json --verbose`.
    ClaudeCode,
}

/// Turns a runner's output into events, however the bytes are split between reads.
pub struct StreamDecoder {
    lines: Lines,
    parser: Parser,
    reader: Reader,
    turn: TurnState,
    halves: EventParser,
    /// Whether one stream carries all turns, so that whatever follows an end is the next one's.
    is_shared: bool,
}

enum Reader {
    CodexExec(Exec),
    CodexApp(AppServer),
    OpenCode(opencode::OpenCode),
    Claude(claude::Claude),
}

impl StreamDecoder {
    /// A decoder for a thread whose running total stands at `baseline`, and that runs `model` unless
    /// the stream names another.
    pub fn new(stream: Stream, baseline: Tokens, model: Option<String>) -> Self {
        let is_shared = matches!(stream, Stream::CodexAppServer | Stream::OpenCodeEvents { .. });
        let reader = match stream {
            Stream::ClaudeCode => Reader::Claude(claude::Claude::new()),
            Stream::CodexExec => Reader::CodexExec(Exec::default()),
            Stream::CodexAppServer => Reader::CodexApp(AppServer::default()),
            Stream::OpenCodeRun => Reader::OpenCode(opencode::OpenCode::new(None)),
            Stream::OpenCodeEvents { session } => {
                Reader::OpenCode(opencode::OpenCode::new(Some(session)))
            }
        };
        let turn = TurnState::new(baseline, model);
        let (lines, parser, halves) = Default::default();
        Self { lines, parser, reader, turn, halves, is_shared }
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

    /// Like [`StreamDecoder::push`], for a decoder that reads one turn. It takes that turn's part off
    /// the start of `unread`, and leaves the rest for the next turn's decoder. `is_over` says whether
    /// an earlier call has given the end.
    pub fn push_turn(&mut self, unread: &mut Vec<u8>, mut is_over: bool) -> Vec<Said> {
        let (mut all, mut taken) = (Vec::new(), 0);
        for line in unread.split_inclusive(|byte| *byte == b'\n') {
            if is_over && (self.is_shared || !self.turn.is_between_turns || !line.ends_with(b"\n"))
            {
                break;
            }
            let said = self.push(line);
            if is_over && said.iter().any(|said| !matches!(said, Said::Event(_))) {
                self.turn.is_between_turns = false;
            }
            if is_over && !self.turn.is_between_turns {
                break;
            }
            is_over |= said.iter().any(|said| matches!(said, Said::End(_)));
            taken += line.len();
            all.extend(said);
        }
        unread.drain(..taken);
        all
    }

    /// Takes the start of an unfinished line, if the stream goes on in the next turn.
    pub fn take_unfinished(&mut self) -> Vec<u8> {
        Some(std::mem::take(&mut self.lines).into_pending())
            .filter(|_| self.is_shared)
            .unwrap_or_default()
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
                Reader::CodexApp(_) | Reader::Claude(_) => false,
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
        let is_delta = memchr::memmem::find(text, b"delta\"").is_some();
        let text = if is_delta { self.halves.join(text) } else { text.into() };
        let text = String::from_utf8_lossy(&text);
        let parsed = self.parser.object(text.as_bytes(), |line| match &mut self.reader {
            Reader::CodexExec(exec) => exec.line(line, &mut self.turn),
            Reader::CodexApp(server) => server.line(line, &mut self.turn),
            Reader::OpenCode(opencode) => opencode.line(line, &mut self.turn),
            Reader::Claude(claude) => claude.line(line, &mut self.turn),
        });
        if let Err(cause) = parsed {
            let item = self.turn.item(Detail::Unknown, format!("a line is unreadable: {cause}"));
            self.turn.put(Item { output: Some(start_of(&text, 1000).to_owned()), ..item });
        }
    }
}
