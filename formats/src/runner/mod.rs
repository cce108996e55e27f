//! The live streams of agents that a host runs.
//!
//! A [`StreamDecoder`] gives the events within a turn and says how the turn ended. Starting and
//! ending the turn in the log is the host's part.

mod codex_app;
mod codex_exec;
mod opencode;
mod thread;

use serde::{Deserialize, Serialize};
use turnseal_core::{Detail, Event, Failure, FailureClass, Item, ItemStatus, Outcome, Tokens};

pub(crate) use self::codex_app::AppServer;
pub(crate) use self::codex_exec::Exec;
pub use self::thread::{FreshReason, RolloutFacts, ThreadState, ThreadTurn, rollout_folders};
use crate::json::{Json, Parser};
use crate::lines::Lines;
use crate::text::start_of;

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

/// What a stream says.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Said {
    /// The runner's own id for the thread.
    Thread(String),
    /// An event of the current turn.
    Event(Box<Event>),
    /// The turn is over. What follows belongs to the next.
    End(RunEnd),
}

/// How a runner's turn ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunEnd {
    /// Its status.
    pub status: Outcome,
    /// Why it failed.
    pub failure: Option<Failure>,
    /// The reply that it completed with; none if it ended on a tool call or in any other way.
    pub terminal_text: Option<String>,
    /// The tokens of this turn.
    pub usage: Tokens,
    /// The thread's running total, where the runner reports one.
    pub total: Option<Tokens>,
}

/// Turns a runner's output into events, however its bytes are cut.
pub struct StreamDecoder {
    lines: Lines,
    parser: Parser,
    reader: Reader,
    turn: TurnState,
}

enum Reader {
    CodexExec(codex_exec::Exec),
    CodexApp(codex_app::AppServer),
    OpenCode(opencode::OpenCode),
}

/// What the readers share about the turn in progress.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct TurnState {
    #[serde(skip)]
    said: Vec<Said>,
    end: RunEnd,
    /// The thread's running total before this turn.
    baseline: Tokens,
    /// The thread that the baseline belongs to.
    resumed: Option<String>,
    model: Option<String>,
    made_up_ids: u64,
    /// Whether a turn has ended, and none has begun since.
    is_between_turns: bool,
}

impl StreamDecoder {
    /// A decoder for a thread whose running total stands at `baseline`, and that runs `model` unless
    /// the stream names another.
    pub fn new(stream: Stream, baseline: Tokens, model: Option<String>) -> Self {
        let reader = match stream {
            Stream::CodexExec => Reader::CodexExec(codex_exec::Exec::default()),
            Stream::CodexAppServer => Reader::CodexApp(codex_app::AppServer::default()),
            Stream::OpenCodeRun => Reader::OpenCode(opencode::OpenCode::new(None)),
            Stream::OpenCodeEvents { session } => {
                Reader::OpenCode(opencode::OpenCode::new(Some(session)))
            }
        };
        let turn = TurnState { baseline, model, ..TurnState::default() };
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
        std::mem::take(&mut self.turn.said)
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
        std::mem::take(&mut self.turn.said)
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

impl TurnState {
    pub(crate) fn take_said(&mut self) -> Vec<Said> {
        std::mem::take(&mut self.said)
    }

    /// Notes that no turn is running.
    pub(crate) fn rest(&mut self) {
        self.is_between_turns = true;
    }

    fn thread(&mut self, id: &str) {
        if self.resumed.take().is_some_and(|resumed| resumed != id) {
            self.baseline = Tokens::default();
        }
        self.said.push(Said::Thread(id.to_owned()));
    }

    fn emit(&mut self, event: Event) {
        self.said.push(Said::Event(Box::new(event)));
    }

    fn item(&mut self, detail: Detail, text: impl Into<String>) -> Item {
        self.made_up_ids += 1;
        Item::new(format!("_{}", self.made_up_ids), detail, text)
    }

    fn say(&mut self, detail: Detail, text: impl Into<String>) {
        let item = self.item(detail, text);
        self.put(item);
    }

    fn put(&mut self, item: Item) {
        // A plan is closed as the turn ends, after the last reply.
        if item.detail == Detail::AssistantMessage {
            self.end.terminal_text = Some(item.text.clone()).filter(|text| !text.trim().is_empty());
        } else if item.is_tool_call() && !matches!(item.detail, Detail::Plan { .. }) {
            self.end.terminal_text = None;
        }
        self.emit(item.into());
    }

    /// An item of a kind that the reader does not know.
    fn unknown(&mut self, id: &str, item: Json) {
        let unknown = Item::new(
            id,
            Detail::Unknown,
            format!("an item of the unknown type `{}`", item.kind()),
        );
        self.put(Item { input: item.to_input(), ..unknown });
    }

    fn spend(&mut self, response: Option<String>, tokens: Tokens) {
        if tokens.total() > 0 {
            self.end.usage = self.end.usage.plus(tokens);
            self.emit(Event::Usage {
                turn: None,
                response,
                model: self.model.clone(),
                tokens,
                cache_write_1h: None,
            });
        }
    }

    /// Notes an error that fails the turn if the stream stops here.
    fn may_fail(&mut self, message: &str) {
        self.end.failure = Some(Failure::from_text(message));
    }

    fn fail(&mut self, message: &str) {
        let failure = Failure::from_text(message);
        failure.notice().into_iter().for_each(|notice| self.say(Detail::Error, notice));
        self.end.failure = Some(failure);
        self.end(Outcome::Failed);
    }

    fn end(&mut self, status: Outcome) {
        let end = self.close(status);
        self.said.push(Said::End(end));
    }

    fn close(&mut self, status: Outcome) -> RunEnd {
        let mut end = RunEnd { status, ..std::mem::take(&mut self.end) };
        end.terminal_text.take_if(|_| status != Outcome::Completed);
        end.failure.take_if(|_| status != Outcome::Failed);
        (self.baseline, self.is_between_turns) = (end.total.unwrap_or(self.baseline), true);
        end
    }
}

/// The status of a call, in either of Codex's spellings.
fn call_status(item: Json, has_ended: bool) -> ItemStatus {
    match item.text("status") {
        Some("failed") => ItemStatus::Failed,
        Some("declined") => ItemStatus::Declined,
        Some("in_progress" | "inProgress") => ItemStatus::InProgress,
        _ if has_ended => ItemStatus::Completed,
        _ => ItemStatus::InProgress,
    }
}
