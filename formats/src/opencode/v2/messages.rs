//! Reads messages as the database and the export hold them: whole, and again each time that they
//! change.

use turnseal_core::{Detail, Item};

use super::text_id;
use crate::json::Json;
use crate::memory::Key;
use crate::opencode::calls::{Version, has_ended};
use crate::opencode::carry::read_mark;
use crate::opencode::messages::Trait;
use crate::opencode::parts::{Text, retrying};
use crate::opencode::tools::Call;
use crate::opencode::{Reader, error_text};
use crate::sink::Sink;

impl Reader {
    pub(in crate::opencode) fn whole_message(&mut self, message: Json, sink: &mut Sink) {
        let (id, time) = (message.text("id").unwrap_or(""), message.get("time"));
        // An upgrade copies version 1's messages under the same ids.
        let is_read = Trait::User.is_of(id, sink) || Trait::Assistant.is_of(id, sink);
        if is_read && !Trait::Whole.is_of(id, sink) {
            return;
        }
        let at = time.get("created").time();
        if read_mark(id, at, sink) {
            return;
        }
        let is_new = Trait::Whole.give(id, sink);
        let kind = message.kind();
        if is_new && !kind.ends_with("-switched") {
            sink.date(at);
        }
        match kind {
            "user" => self.asked(id, message, at, sink),
            "assistant" => self.reply(id, message, sink),
            "idle" if is_new => {
                let outcome = message.text("outcome").unwrap_or("");
                self.turns.conclude(outcome, message.get("error"), sink);
                self.rest(sink);
            }
            "system" if sink.numbering.turn == 0 => {}
            "system" | "synthetic" | "skill" => {
                self.told(id, message.text("text").unwrap_or(""), sink)
            }
            "shell" => {
                let shell = message.text("shellID").unwrap_or(id);
                self.shell(id, shell, message, message.get("output"), sink);
            }
            "compaction" => {
                if self.is_copy(id, at) {
                    Trait::Copy.give(id, sink);
                }
                let is_done = message.text("status") != Some("running");
                let summary = is_done.then(|| message.text("summary").unwrap_or(""));
                self.compaction(id, message, summary, sink);
            }
            "location-switched" => self.moved(message),
            "idle" | "model-switched" | "agent-switched" => {}
            kind => sink.unknown = Some(format!("message/{kind}")),
        }
    }

    fn reply(&mut self, id: &str, message: Json, sink: &mut Sink) {
        let (time, error) = (message.get("time"), message.get("error"));
        self.request(id, message.get("model"), time.get("created").time(), sink);
        let (turn, completed) = (self.turns.of(id, sink), time.get("completed").time());
        let is_open = completed.is_none() && !error.exists();
        let mut counts = [0; 2];
        for (place, content) in message.get("content").items().enumerate() {
            let time = content.get("time");
            let [start, end] = ["created", "completed"].map(|key| time.get(key).time());
            match content.kind() {
                kind @ ("text" | "reasoning") => {
                    let is_reasoning = kind == "reasoning";
                    let count = &mut counts[usize::from(is_reasoning)];
                    let id = text_id(id, is_reasoning, std::mem::replace(count, *count + 1));
                    let text = content.get("text").joined_text();
                    // The row has a text only once that has ended.
                    let is_open = is_open && text.is_empty();
                    if sink.memory.is_new(Key::new("said", &id).and(&text)) {
                        let text = Text { id: &id, is_reasoning, text, is_open, at: end.or(start) };
                        self.speak(turn, text, sink);
                    }
                }
                "tool" => {
                    let call =
                        Call::new(content.text("id"), content.text("name"), content.get("state"));
                    let part = format!("{id}.{place}");
                    // While it streams, its input is a torn piece of JSON.
                    if call.status != "streaming" && !has_ended(&part, sink) {
                        self.call(id, &part, Version::new(call, [start, end]), sink);
                    }
                }
                kind => sink.unknown = Some(format!("content/{kind}")),
            }
        }
        if message.get("retry").is_object() {
            let text = retrying(&error_text(message.get("retry").get("error")));
            self.put(turn, Item::new(format!("{id}.retry"), Detail::Warning, text), sink);
        }
        if !is_open {
            sink.date(completed);
            // Version 1 named a response by a part, which its copy has lost. A name of another kind
            // would keep the two from being matched.
            let is_copied = !time.get("streamed").exists() && !error.exists();
            self.charge(id, (!is_copied).then_some(id), message, sink);
            self.turns.progress(id, message, completed, sink);
        }
    }
}
