//! Parts: the texts, calls and token counts within a message.

use serde::{Deserialize, Serialize};
use turnseal_core::{Detail, Event, Item, ItemStatus, ItemUpdate, Outcome, Timestamp, Tokens};

use super::calls::{Version, is_outdated, shell_key};
use super::carry::read_mark;
use super::messages::Trait;
use super::tools::Call;
use super::turns::{self, Turns};
use super::{Pulse, RUN, Reader, error_text};
use crate::json::Json;
use crate::memory::Key;
use crate::sink::{Sink, TurnNumber};
use crate::text::start_of;

/// A longer prompt is not held for more parts to join it.
const PROMPT_BYTES_MAX: usize = 64 << 10;
/// The text that OpenCode writes in the user's role before one of the user's shell commands.
const SHELL_PROMPT: &str = "The following tool was executed by the user";
const COMPACTION_ID: &str = "compaction";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Prompt {
    turn: TurnNumber,
    text: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Streaming {
    part: String,
    turn: TurnNumber,
    is_reasoning: bool,
    /// A text has no item while it is empty.
    has_item: bool,
}

/// What has happened in the current request.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Step {
    pub(super) has_call: bool,
    pub(super) has_refusal: bool,
    /// Whether it has ended, with nothing more for the model to do.
    pub(super) has_stopped: bool,
}

/// One version of a reply or of reasoning.
pub(super) struct Text<'a> {
    pub(super) id: &'a str,
    pub(super) is_reasoning: bool,
    pub(super) text: String,
    pub(super) is_open: bool,
    pub(super) at: Option<Timestamp>,
}

impl Reader {
    pub(super) fn put(&mut self, turn: TurnNumber, item: Item, sink: &mut Sink) {
        self.end_streaming(turn, sink);
        turns::put(turn, item, sink);
    }

    /// The database has no text of a part until that ends, by when a call can have followed it. So
    /// an empty text gets its item here, to keep its place.
    fn end_streaming(&mut self, turn: TurnNumber, sink: &mut Sink) {
        if let Some(own) =
            self.streaming.take_if(|own| own.turn == turn).filter(|own| !own.has_item)
        {
            turns::put(turn, Item::new(own.part, spoken(own.is_reasoning), ""), sink);
        }
    }

    pub(super) fn part(&mut self, message: &str, part: Json, sink: &mut Sink) {
        if Trait::Whole.is_of(message, sink) || read_mark(message, None, sink) {
            return;
        }
        // Where the message is lost: only the model's text has a time.
        let is_untimed = self.code != RUN && part.kind() == "text" && !part.get("time").exists();
        if is_untimed && !Trait::Assistant.is_of(message, sink) {
            Trait::User.give(message, sink);
        }
        if Trait::User.is_of(message, sink) {
            return self.user_part(message, part, sink);
        }
        let (turn, id) = (self.turns.of(message, sink), part.text("id").unwrap_or("part"));
        match part.kind() {
            "text" if Trait::Summary.is_of(message, sink) => {
                let (id, output) = (COMPACTION_ID.to_owned(), part.text("text").map(str::to_owned));
                self.streaming = None;
                sink.update(turn, ItemUpdate { id, output, ..ItemUpdate::default() });
            }
            "text" | "reasoning" => self.text(turn, id, part, sink),
            "tool" => {
                let time = part.get("state").get("time");
                let times = ["start", "end"].map(|key| time.get(key).time());
                let version = Version::new(Call::of_part(part), times);
                self.call(message, part.text("partID").unwrap_or(id), version, sink);
            }
            "step-start" => {
                (self.pulse, self.step.has_stopped) = (Some(Pulse::Busy), false);
                if Trait::Request.give(message, sink) {
                    self.step = Step::default();
                }
            }
            "step-finish" => self.usage(turn, message, part, sink),
            _ => self.other(turn, part, sink),
        }
    }

    fn user_part(&mut self, message: &str, part: Json, sink: &mut Sink) {
        let (id, text) = (part.text("id").unwrap_or("part"), part.get("text").joined_text());
        if !sink.memory.is_new(Key::new("said", message).and(id).and(&text)) {
            return;
        }
        let is_typed = part.kind() == "text" && !part.flag("synthetic");
        let known = Turns::known(message, sink);
        let opens = is_typed && !self.is_subagent && known.is_none();
        let turn =
            known.unwrap_or_else(|| self.turns.begin(message, opens.then(|| text.clone()), sink));
        // A turn that waits leaves the text of the running one streaming.
        self.streaming.take_if(|_| turn == sink.numbering.turn);
        match part.kind() {
            "text" if is_typed => self.typed(turn, id, text, opens, sink),
            "text" if text == SHELL_PROMPT => drop(sink.memory.is_new(shell_key(turn))),
            "text" => self.put(turn, aside(id, &text), sink),
            _ => self.other(turn, part, sink),
        }
    }

    /// The texts of one message are one prompt. `is_told` says that its turn began with this one.
    fn typed(&mut self, turn: TurnNumber, id: &str, text: String, is_told: bool, sink: &mut Sink) {
        let is_first = sink.memory.is_new(Key::new("prompt", turn.to_le_bytes()));
        let is_edit = !sink.memory.is_new(Key::new("typed", turn.to_le_bytes()).and(id));
        let whole = match std::mem::take(&mut self.prompt) {
            _ if is_first => text,
            held if held.turn == turn && !is_edit => held.text + &text,
            _ => return self.put(turn, aside(id, &text), sink),
        };
        if whole.len() <= PROMPT_BYTES_MAX {
            self.prompt = Prompt { turn, text: whole.clone() };
        }
        if !is_told {
            let detail = if self.is_subagent { Detail::AgentMessage } else { Detail::UserMessage };
            self.put(turn, Item::new("prompt", detail, whole), sink);
        }
    }

    fn text(&mut self, turn: TurnNumber, id: &str, part: Json, sink: &mut Sink) {
        let (time, text) = (part.get("time"), part.get("text").joined_text());
        let is_open = time.exists() && !time.get("end").exists();
        let is_reasoning = part.kind() == "reasoning";
        let at = time.get("end").time().or(time.get("start").time());
        self.speak(turn, Text { id, is_reasoning, text, is_open, at }, sink);
    }

    pub(super) fn speak(&mut self, turn: TurnNumber, text: Text, sink: &mut Sink) {
        let Text { id, is_reasoning, text, is_open, at } = text;
        if is_outdated(id, is_open, sink) {
            return;
        }
        let has_item = !text.trim().is_empty();
        self.streaming.take_if(|own| own.part == id);
        if has_item {
            sink.date(at);
            let status = if is_open { ItemStatus::InProgress } else { ItemStatus::Completed };
            self.put(turn, Item { status, ..Item::new(id, spoken(is_reasoning), text) }, sink);
        }
        if is_open {
            self.end_streaming(turn, sink);
            let part = id.to_owned();
            self.streaming = Some(Streaming { part, turn, is_reasoning, has_item });
        }
    }

    pub(super) fn delta(&mut self, about: Json, sink: &mut Sink) {
        if let (Some(id), Some(text)) = (about.text("partID"), about.text("delta"))
            && about.text("field").is_none_or(|field| field == "text")
        {
            self.extend(id, text, sink);
        }
    }

    /// A delta that would not extend its own item is left out: the text comes whole at its end.
    pub(super) fn extend(&mut self, id: &str, text: &str, sink: &mut Sink) {
        let Some(own) = self.streaming.as_mut().filter(|own| own.part == id) else {
            return;
        };
        let (turn, text) = (sink.unless_current(own.turn), text.to_owned());
        sink.events.push(match (own.has_item, own.is_reasoning) {
            (true, true) => Event::ReasoningDelta { turn, text },
            (true, false) => Event::TextDelta { turn, text },
            (false, is_reasoning) => {
                let item = Item::new(id, spoken(is_reasoning), text);
                Event::Item { turn, item: Item { status: ItemStatus::InProgress, ..item } }
            }
        });
        own.has_item = true;
    }

    /// Emits a request's usage. A message that a fork copied counts as zero, as its original
    /// session has paid for it.
    pub(super) fn spend(
        &mut self,
        message: &str,
        response: Option<&str>,
        tokens: Tokens,
        cost: Json,
        sink: &mut Sink,
    ) {
        let (turn, is_copy) = (self.turns.of(message, sink), Trait::Copy.is_of(message, sink));
        sink.events.push(Event::Usage {
            turn: sink.unless_current(turn),
            response: response.map(str::to_owned),
            model: self.model.clone(),
            tokens: if is_copy { Tokens::default() } else { tokens },
            cache_write_1h: None,
        });
        sink.bill(None, cost.dollars().filter(|_| !is_copy));
    }

    fn usage(&mut self, turn: TurnNumber, message: &str, part: Json, sink: &mut Sink) {
        // Version 2 keeps no parts, so its other channels know a response by its message.
        let is_v2 = self.is_v2_run == Some(true);
        let response = Some(message).filter(|id| is_v2 && !id.is_empty()).or(part.text("id"));
        let tokens = tokens(part.get("tokens"), is_v2 || self.counts_reasoning_apart == Some(true));
        self.spend(message, response, tokens, part.get("cost"), sink);
        // `run` writes no message and no closing line. Some providers say `stop` after a call.
        let Step { has_call, has_refusal, .. } = self.step;
        self.step.has_stopped = has_refusal || part.text("reason") != Some("tool-calls");
        let is_last = has_refusal || !has_call && turns::is_final(part.text("reason"));
        if self.code == RUN && is_last && turn == sink.numbering.turn {
            sink.end_turn(Outcome::Completed, None);
        }
    }

    /// The parts that either side can have.
    fn other(&mut self, turn: TurnNumber, part: Json, sink: &mut Sink) {
        let id = part.text("id").unwrap_or("part");
        let item = match part.kind() {
            "compaction" => {
                let trigger = if part.flag("auto") { "auto" } else { "manual" };
                Item::new(COMPACTION_ID, Detail::Compaction, trigger)
            }
            "file" => {
                let name = part.text("filename").or(part.text("mime")).unwrap_or("a file");
                Item::new(id, Detail::Notice, format!("attached {name}"))
            }
            "subtask" => {
                let name = part.text("command").or(part.text("agent")).unwrap_or("");
                let item = Item::new(id, Detail::Notice, format!("/{name}, run by a subagent"));
                Item { output: part.text("prompt").map(str::to_owned), ..item }
            }
            "retry" => Item::new(id, Detail::Warning, retrying(&error_text(part.get("error")))),
            "patch" | "snapshot" | "agent" => return,
            kind => return sink.unknown = Some(format!("part/{kind}")),
        };
        self.put(turn, item, sink);
    }
}

fn spoken(is_reasoning: bool) -> Detail {
    if is_reasoning { Detail::Reasoning } else { Detail::AssistantMessage }
}

pub(super) fn retrying(error: &str) -> String {
    format!("API error, retrying: {error}")
}

/// Text on the user's side that is no prompt, such as an attached file's content.
pub(super) fn aside(id: &str, text: &str) -> Item {
    let first = start_of(text.trim().lines().next().unwrap_or(""), 200);
    let output = (first != text.trim()).then(|| text.to_owned());
    Item { output, ..Item::new(id, Detail::Notice, first) }
}

/// Newer versions leave reasoning out of `output`. Where `total` does not show which, `is_apart` says.
pub(super) fn tokens(tokens: Json, is_apart: bool) -> Tokens {
    let (cache, reasoning) = (tokens.get("cache"), tokens.count("reasoning"));
    let counted = Tokens {
        input: tokens.count("input"),
        output: tokens.count("output"),
        cache_read: cache.count("read"),
        cache_write: cache.count("write"),
    };
    let output = match tokens.count("total").checked_sub(counted.total()) {
        Some(0) => 0,
        rest if rest == Some(reasoning) || is_apart => reasoning,
        _ => 0,
    };
    counted.plus(Tokens { output, ..Tokens::default() })
}
