//! Reads prompts and replies, and starts turns.
//!
//! Most text appears twice, as a response item and as an event, in either order. Only the event
//! tells a prompt from the text that Codex injects in the user's role.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use turnseal_core::Detail;

use crate::json::Json;
use crate::memory::Key;
use crate::sink::{Sink, TurnNumber};
use crate::text::element;

const INJECTED: [&str; 8] = [
    "<environment_context>",
    "<user_instructions>",
    "# AGENTS.md instructions",
    "<skill>",
    "<turn_aborted>",
    "<user_shell_command>",
    "<subagent_notification>",
    "<user_action>",
];
/// Editors put the open files and the selection before this.
const REQUEST: &str = "## My request for Codex:";
const UNPAIRED_MAX: usize = 64;
const HELD_MAX: usize = 16;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Messages {
    is_subagent: bool,
    /// The bare layout has no events to wait for.
    is_bare: bool,
    has_prompt_events: bool,
    /// User messages that are prompts, unless the file turns out to have prompt events.
    held: Vec<String>,
    /// The turn that `task_started` opened, in which a prompt starts no other.
    started_turn: TurnNumber,
    /// The last turn with a prompt that has not been rolled back.
    prompt_turn: TurnNumber,
    /// Texts met once in this turn, and whether as an event.
    unpaired: VecDeque<(Key, bool)>,
    has_plan: bool,
}

fn previous_prompt_key(turn: TurnNumber) -> Key {
    Key::new("previous prompt", turn.to_le_bytes())
}

impl Messages {
    pub(super) fn new(is_subagent: bool, is_bare: bool) -> Self {
        Self { is_subagent, is_bare, ..Self::default() }
    }

    pub(super) fn turn_started(&mut self, sink: &mut Sink) {
        self.unpaired.clear();
        sink.start_turn(None);
        self.started_turn = sink.numbering.turn;
    }

    pub(super) fn user_input(&mut self, text: String, sink: &mut Sink) {
        if !self.has_prompt_events && !is_injected(&text) {
            self.held.push(text);
            if self.is_bare || self.held.len() > HELD_MAX {
                self.release_held(sink);
            }
        }
    }

    pub(super) fn prompt_event(&mut self, text: &str, sink: &mut Sink) {
        self.has_prompt_events = true;
        self.held.clear();
        if !is_injected(text) {
            self.prompt(text, sink);
        }
    }

    /// No event came for the held messages.
    pub(super) fn release_held(&mut self, sink: &mut Sink) {
        for text in std::mem::take(&mut self.held) {
            self.prompt(&text, sink);
        }
    }

    fn prompt(&mut self, text: &str, sink: &mut Sink) {
        // A further prompt within a turn that `task_started` opened joins that turn.
        if !sink.numbering.open || sink.numbering.turn != self.started_turn {
            self.unpaired.clear();
            sink.start_turn(None);
        }
        if self.prompt_turn != sink.numbering.turn {
            sink.memory.remember(previous_prompt_key(sink.numbering.turn), self.prompt_turn);
            self.prompt_turn = sink.numbering.turn;
        }
        let text = text.split_once(REQUEST).map_or(text, |(_, request)| request.trim());
        sink.say(if self.is_subagent { Detail::AgentMessage } else { Detail::UserMessage }, text);
    }

    pub(super) fn roll_back(&mut self, turns: u64, sink: &mut Sink) {
        let mut first = None;
        for _ in 0..turns {
            if self.prompt_turn == 0 {
                break;
            }
            first = Some(self.prompt_turn);
            self.prompt_turn =
                sink.memory.recall(previous_prompt_key(self.prompt_turn)).unwrap_or(0);
        }
        first.into_iter().for_each(|turn| sink.undo_from(turn));
    }

    pub(super) fn response(&mut self, item: Json, sink: &mut Sink) {
        match (item.kind(), item.text("role")) {
            ("reasoning", _) => {
                for part in item.get("summary").items().filter_map(|part| part.text("text")) {
                    self.once(Detail::Reasoning, part, false, sink);
                }
            }
            ("agent_message", _) => {
                sink.open_turn();
                sink.say(Detail::AgentMessage, item.get("content").joined_text());
            }
            (_, Some("assistant")) => {
                let mut text = item.get("content").joined_text();
                // The plan has been shown as an item, and the event leaves it out of the reply.
                if let Some(plan) = element(&text, "proposed_plan").filter(|_| self.has_plan) {
                    text = text.replace(&format!("<proposed_plan>{plan}</proposed_plan>"), "");
                }
                self.once(Detail::AssistantMessage, &text, false, sink);
            }
            _ => {}
        }
    }

    pub(super) fn shown(&mut self, detail: Detail, text: &str, sink: &mut Sink) {
        self.once(detail, text, true, sink);
    }

    pub(super) fn plan(&mut self, text: &str, sink: &mut Sink) {
        self.has_plan = true;
        sink.say(Detail::Plan { steps: Vec::new() }, text);
    }

    /// Adds the text, unless it has come already as an event or as a response item.
    fn once(&mut self, detail: Detail, text: &str, is_event: bool, sink: &mut Sink) {
        self.release_held(sink);
        let key = Key::new("text", text.split_whitespace().collect::<String>());
        if let Some(at) = self.unpaired.iter().position(|twin| *twin == (key, !is_event)) {
            self.unpaired.remove(at);
        } else if !text.trim().is_empty() {
            if self.unpaired.len() == UNPAIRED_MAX {
                self.unpaired.pop_front();
            }
            self.unpaired.push_back((key, is_event));
            sink.say(detail, text);
        }
    }
}

fn is_injected(text: &str) -> bool {
    INJECTED.iter().any(|start| text.trim_start().starts_with(start))
}
