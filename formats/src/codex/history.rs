//! Separates a thread's own lines from those that it copied from its parent.
//!
//! A fork in the turns layout, and a subagent that was given its parent's context, begin with a copy
//! of the parent's lines, usage included and usually restamped. That work is the parent's.

use serde::{Deserialize, Serialize};
use turnseal_core::Timestamp;

use crate::json::Json;

/// The copy is written all at once. So if nothing else shows where it ends, a pause this long does.
const COPY_MILLIS_MAX: i64 = 2000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct History {
    state: State,
    created_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum State {
    /// Nothing has said that there is a copy.
    #[default]
    Unmarked,
    CopiedBefore {
        ordinal: u64,
    },
    /// `dated` is set once a copied turn's id has held a time, as the thread's own turn ids then
    /// will.
    Copied {
        dated: bool,
    },
    Own,
}

/// The milliseconds in a version 7 UUID.
pub(crate) fn born(uuid: &str) -> Option<u64> {
    let (high, low) = (uuid.get(..8)?, uuid.get(9..13)?);
    (uuid.get(13..15)? == "-7").then(|| u64::from_str_radix(&format!("{high}{low}"), 16).ok())?
}

impl History {
    pub(super) fn new(header: Json, created_at: Option<Timestamp>) -> Self {
        let copies =
            header.text("forked_from_id").is_some() && !header.get("history_base").exists();
        let state = match header.get("subagent_history_start_ordinal").number() {
            Some(ordinal) => State::CopiedBefore { ordinal },
            None if copies => State::Copied { dated: false },
            None => State::Unmarked,
        };
        Self { state, created_at }
    }

    pub(super) fn foreign_header(&mut self) {
        if self.state == State::Unmarked {
            self.state = State::Copied { dated: false };
        }
    }

    pub(super) fn is_own(
        &mut self,
        thread: &str,
        kind: &str,
        payload: Json,
        ordinal: Option<u64>,
        at: Option<Timestamp>,
    ) -> bool {
        let begins = match &mut self.state {
            State::Own => return true,
            State::CopiedBefore { ordinal: first } => ordinal.unwrap_or(0) >= *first,
            // A foreign header after the thread's first message changes nothing.
            State::Unmarked => {
                if kind == "response_item" {
                    self.state = State::Own;
                }
                return true;
            }
            State::Copied { dated } => {
                let marks_turn = kind == "turn_context" || payload.kind() == "task_started";
                let turn = payload.text("turn_id").filter(|_| marks_turn).and_then(born);
                let is_younger = turn.zip(born(thread)).map(|(turn, thread)| turn >= thread);
                *dated |= is_younger.is_some();
                let waited =
                    at.zip(self.created_at).map(|(at, created)| at.millis() - created.millis());
                is_younger == Some(true)
                    || (payload.kind() == "thread_settings_applied"
                        && payload.text("thread_id") == Some(thread))
                    || (!*dated && waited > Some(COPY_MILLIS_MAX))
            }
        };
        if begins {
            self.state = State::Own;
        }
        begins
    }
}
