//! Keeps a forgotten session's history out of a live recording. Agents send that history again when
//! a client loads the session.

use std::borrow::Cow;

use serde_json::Value;
use turnseal_core::json::{self, REST_KEY};

/// Removes that history from the lines of one session.
#[derive(Default)]
pub struct Reloading {
    has_prompt: bool,
}

impl Reloading {
    /// The next line without that history, or `None` if it holds nothing else.
    pub fn keep<'a>(&mut self, line: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let Ok(mut message) = json::value(line) else {
            return Some(line.into());
        };
        // An ACP agent replays the session as updates before it takes a prompt.
        self.has_prompt |= message["method"] == "session/prompt";
        if message["method"] == "session/update" && !self.has_prompt {
            return None;
        }
        // Codex answers with the thread's turns, its first prompt and its name.
        let holder =
            if message["result"].is_object() { "/result/thread" } else { "/params/thread" };
        let Some(Value::Object(thread)) = message.pointer_mut(holder) else {
            return Some(line.into());
        };
        thread.retain(|key, _| !["turns", "preview", "name", REST_KEY].contains(&key.as_str()));
        Some(format!("{message}\n").into_bytes().into())
    }
}
