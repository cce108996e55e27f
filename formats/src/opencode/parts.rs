//! Parts: the texts, calls and token counts within a message.

use serde::{Deserialize, Serialize};
use turnseal_core::{
    Actor, Detail, Event, Item, ItemStatus, ItemUpdate, Outcome, Timestamp, Tokens, path,
};

use super::messages::{Trait, birth_key};
use super::turns::{self, Turns};
use super::{RUN, Reader, error_text, tool};
use crate::json::Json;
use crate::memory::Key;
use crate::sink::{Sink, TurnNumber};
use crate::text::start_of;

/// A longer prompt is not held for more parts to join it.
const PROMPT_BYTES_MAX: usize = 64 << 10;
/// What the client says in the person's place before a shell command of theirs.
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
    has_call: bool,
    pub(super) has_refusal: bool,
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
            "tool" => self.call(turn, message, part, sink),
            "step-start" => {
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
        if is_outdated(id, is_open, sink) {
            return;
        }
        let is_reasoning = part.kind() == "reasoning";
        let has_item = !text.trim().is_empty();
        self.streaming.take_if(|own| own.part == id);
        if has_item {
            sink.date(time.get("end").time().or(time.get("start").time()));
            let status = if is_open { ItemStatus::InProgress } else { ItemStatus::Completed };
            self.put(turn, Item { status, ..Item::new(id, spoken(is_reasoning), text) }, sink);
        }
        if is_open {
            self.end_streaming(turn, sink);
            let part = id.to_owned();
            self.streaming = Some(Streaming { part, turn, is_reasoning, has_item });
        }
    }

    /// A delta that would not extend its own item is left out: the part comes whole at its end.
    pub(super) fn delta(&mut self, about: Json, sink: &mut Sink) {
        let (Some(id), Some(text)) = (about.text("partID"), about.text("delta")) else { return };
        let is_text = about.text("field").is_none_or(|field| field == "text");
        let Some(own) = self.streaming.as_mut().filter(|own| own.part == id) else {
            return;
        };
        let (turn, text) = (sink.unless_current(own.turn), text.to_owned());
        sink.events.push(match (own.has_item, own.is_reasoning) {
            _ if !is_text => return,
            (true, true) => Event::ReasoningDelta { turn, text },
            (true, false) => Event::TextDelta { turn, text },
            (false, is_reasoning) => {
                let item = Item::new(id, spoken(is_reasoning), text);
                Event::Item { turn, item: Item { status: ItemStatus::InProgress, ..item } }
            }
        });
        own.has_item = true;
    }

    fn call(&mut self, turn: TurnNumber, message: &str, part: Json, sink: &mut Sink) {
        let (mut item, id) = (tool(part), part.text("id").unwrap_or("part"));
        let is_new = sink.memory.recall(Key::new("call", id)).is_none();
        if is_outdated(id, item.status.is_open(), sink) {
            return;
        }
        item.id = new_call(message, id, &item.id, sink);
        if let Detail::Command { by, cwd, .. } = &mut item.detail {
            if let Some(folder) = &self.cwd {
                *cwd = Some(cwd.as_ref().map_or(folder.clone(), |own| path::resolve(folder, own)));
            }
            if sink.memory.recall(shell_key(turn)).is_some() && !Trait::Request.is_of(message, sink)
            {
                (*by, item.tool) = (Actor::User, None);
            }
        }
        self.step.has_call = true;
        let state = part.get("state");
        if state.text("error").is_some_and(super::tools::ends_turn) {
            self.step.has_refusal = true;
            self.turns.refuse(turn);
        }
        let [start, end]: [Option<Timestamp>; 2] =
            ["start", "end"].map(|key| state.get("time").get(key).time());
        if !is_new || item.status.is_open() {
            sink.date(end.or(start));
            return self.put(turn, item, sink);
        }
        // In two steps, so that the item has both times.
        let status = std::mem::replace(&mut item.status, ItemStatus::InProgress);
        let update =
            ItemUpdate { output: item.output.take(), ..ItemUpdate::ended(&item.id, status) };
        sink.date(start);
        self.put(turn, item, sink);
        sink.date(end);
        sink.update(turn, update);
    }

    fn usage(&mut self, turn: TurnNumber, message: &str, part: Json, sink: &mut Sink) {
        // The session that a fork was made from has paid for what it copied.
        let tokens = match Trait::Copy.is_of(message, sink) {
            true => Tokens::default(),
            false => tokens(part.get("tokens"), self.counts_reasoning_apart),
        };
        let (response, model) = (part.text("id").map(str::to_owned), self.model.clone());
        sink.events.push(Event::Usage {
            turn: sink.unless_current(turn),
            response,
            model,
            tokens,
            cache_write_1h: None,
        });
        // `run` writes no message and no closing line. Some providers say `stop` after a call.
        let Step { has_call, has_refusal } = self.step;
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

fn shell_key(turn: TurnNumber) -> Key {
    Key::new("shell", turn.to_le_bytes())
}

fn spoken(is_reasoning: bool) -> Detail {
    if is_reasoning { Detail::Reasoning } else { Detail::AssistantMessage }
}

pub(super) fn retrying(error: &str) -> String {
    format!("API error, retrying: {error}")
}

/// Text on the person's side that is no prompt, such as an attached file's content.
fn aside(id: &str, text: &str) -> Item {
    let first = start_of(text.trim().lines().next().unwrap_or(""), 200);
    let output = (first != text.trim()).then(|| text.to_owned());
    Item { output, ..Item::new(id, Detail::Notice, first) }
}

/// Whether this version of a part is open although an earlier one had ended.
fn is_outdated(part: &str, is_open: bool, sink: &mut Sink) -> bool {
    let key = Key::new("ended", part);
    if !is_open {
        sink.memory.is_new(key);
    }
    is_open && sink.memory.recall(key).is_some()
}

/// The id of a call's item, which its copy in a fork shares. Some providers use one id again and
/// again, and then a number follows it.
fn new_call(message: &str, part: &str, call: &str, sink: &mut Sink) -> String {
    let key = Key::new("call", part);
    let number = sink.memory.recall(key).unwrap_or_else(|| {
        let born = sink.memory.recall(birth_key(message));
        let mut is_free =
            |number: &u32| sink.memory.is_new(Key::new("name", call).and(number.to_le_bytes()));
        [0].into_iter().chain(born).find(&mut is_free).unwrap_or(key.0 as u32)
    });
    sink.memory.remember(key, number);
    sink.memory.remember(Key::new("called", message).and(call), number);
    numbered(call, number)
}

pub(super) fn known_call(message: &str, call: &str, sink: &mut Sink) -> String {
    numbered(call, sink.memory.recall(Key::new("called", message).and(call)).unwrap_or(0))
}

fn numbered(call: &str, number: u32) -> String {
    if number == 0 { call.to_owned() } else { format!("{call}.{number:x}") }
}

/// Newer versions leave reasoning out of `output`. Where `total` does not show which, `is_apart` says.
pub(crate) fn tokens(tokens: Json, is_apart: bool) -> Tokens {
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
