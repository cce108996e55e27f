//! The turn in progress in an agent's output stream. Each agent's stream reader reports to it.

use serde::{Deserialize, Serialize};
use turnseal_core::{Detail, Event, Failure, Item, Outcome, Tokens};

use crate::json::Json;

/// One thing decoded from a runner's stream.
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
    /// The final reply, if the turn completed and no tool call followed that reply.
    pub terminal_text: Option<String>,
    /// The tokens of this turn.
    pub usage: Tokens,
    /// The thread's running total, where the runner reports one.
    pub total: Option<Tokens>,
}

/// The turn so far, and what has been decoded but not yet taken.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct TurnState {
    #[serde(skip)]
    pub(crate) said: Vec<Said>,
    pub(crate) end: RunEnd,
    /// The thread's running total before this turn.
    pub(crate) baseline: Tokens,
    /// The thread that the baseline belongs to.
    pub(crate) resumed: Option<String>,
    pub(crate) model: Option<String>,
    made_up_ids: u64,
    /// Whether a turn has ended, and none has begun since.
    pub(crate) is_between_turns: bool,
}

impl TurnState {
    pub(crate) fn new(baseline: Tokens, model: Option<String>) -> Self {
        Self { baseline, model, ..Self::default() }
    }

    pub(crate) fn take_said(&mut self) -> Vec<Said> {
        std::mem::take(&mut self.said)
    }

    /// Notes that no turn is running.
    pub(crate) fn rest(&mut self) {
        self.is_between_turns = true;
    }

    pub(crate) fn thread(&mut self, id: &str) {
        if self.resumed.take().is_some_and(|resumed| resumed != id) {
            self.baseline = Tokens::default();
        }
        self.said.push(Said::Thread(id.to_owned()));
    }

    pub(crate) fn emit(&mut self, event: Event) {
        self.said.push(Said::Event(Box::new(event)));
    }

    pub(crate) fn item(&mut self, detail: Detail, text: impl Into<String>) -> Item {
        self.made_up_ids += 1;
        Item::new(format!("_{}", self.made_up_ids), detail, text)
    }

    pub(crate) fn say(&mut self, detail: Detail, text: impl Into<String>) {
        let item = self.item(detail, text);
        self.put(item);
    }

    pub(crate) fn put(&mut self, item: Item) {
        // Codex closes its plan after the last reply, so a plan does not cancel that reply.
        if item.detail == Detail::AssistantMessage {
            self.end.terminal_text = Some(item.text.clone()).filter(|text| !text.trim().is_empty());
        } else if item.is_tool_call() && !matches!(item.detail, Detail::Plan { .. }) {
            self.end.terminal_text = None;
        }
        self.emit(item.into());
    }

    /// Reports an item of a kind that the reader does not know.
    pub(crate) fn unknown(&mut self, id: &str, item: Json) {
        let unknown = Item::new(
            id,
            Detail::Unknown,
            format!("an item of the unknown type `{}`", item.kind()),
        );
        self.put(Item { input: item.to_input(), ..unknown });
    }

    pub(crate) fn unknown_line(&mut self, kind: &str, line: Json) {
        let item = self.item(Detail::Unknown, format!("a line of the unknown type `{kind}`"));
        self.put(Item { input: line.to_input(), ..item });
    }

    pub(crate) fn spend(&mut self, response: Option<String>, tokens: Tokens) {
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
    pub(crate) fn may_fail(&mut self, message: &str) {
        self.end.failure = Some(Failure::from_text(message));
    }

    pub(crate) fn fail(&mut self, message: &str) {
        let failure = Failure::from_text(message);
        failure.notice().into_iter().for_each(|notice| self.say(Detail::Error, notice));
        self.end.failure = Some(failure);
        self.end(Outcome::Failed);
    }

    pub(crate) fn end(&mut self, status: Outcome) {
        let end = self.close(status);
        self.said.push(Said::End(end));
    }

    pub(crate) fn close(&mut self, status: Outcome) -> RunEnd {
        let mut end = RunEnd { status, ..std::mem::take(&mut self.end) };
        end.terminal_text.take_if(|_| status != Outcome::Completed);
        end.failure.take_if(|_| status != Outcome::Failed);
        (self.baseline, self.is_between_turns) = (end.total.unwrap_or(self.baseline), true);
        end
    }
}
