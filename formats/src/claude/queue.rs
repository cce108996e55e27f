//! Follows the queue of prompts that the user types while the model works.
//!
//! In early 2.1, text typed in mid-turn leaves no trace but an `enqueue` and a `remove`. Later
//! versions add a `queued_command` attachment, before or after the `remove`, and that one counts.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::user::Message;
use crate::json::Json;

/// Entries that never leave the queue must not make every snapshot larger.
const ENTRIES_MAX: usize = 32;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Queue {
    /// Each queued entry, with its text if that is a prompt that has no item yet.
    waiting: VecDeque<Option<String>>,
    /// Prompts that left the queue without a line of their own, so far.
    removed: Vec<String>,
}

impl Queue {
    pub(super) fn operation(&mut self, line: Json) {
        let message = Message::new(line.get("content"));
        let is_prompt = message.reads_as_typed && !message.text.starts_with('/');
        match line.text("operation") {
            Some("enqueue") => self.waiting.push_back(is_prompt.then_some(message.text)),
            Some("dequeue") => drop(self.waiting.pop_front()),
            Some("remove") => {
                let named =
                    self.waiting.iter().position(|text| *text == Some(message.text.clone()));
                let removed = self.waiting.remove(named.unwrap_or(0)).flatten();
                // A version that gives a reason also writes an attachment for what it delivers.
                self.removed.extend(removed.filter(|_| !line.get("reason").exists()));
            }
            _ => self.waiting.clear(),
        }
        if self.waiting.len() + self.removed.len() > ENTRIES_MAX {
            self.waiting.pop_front();
        }
    }

    pub(super) fn delivered(&mut self, text: &str) {
        if let Some(at) = self.removed.iter().position(|removed| text.contains(removed)) {
            self.removed.remove(at);
        } else if let Some(entry) = self.waiting.iter_mut().find(|e| e.as_deref() == Some(text)) {
            *entry = None;
        }
    }

    /// Called at a new prompt: whatever left the queue before it was withdrawn, not delivered.
    pub(super) fn forget_removed(&mut self) {
        self.removed.clear();
    }

    /// Called when the model answers: returns the prompts that it was given without a line of their
    /// own.
    pub(super) fn take_removed(&mut self) -> Vec<String> {
        std::mem::take(&mut self.removed)
    }
}
