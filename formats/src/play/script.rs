//! The script: the turns to play, and the earlier ones that a host can load as history.

use std::cmp::Ordering;
use std::collections::HashSet;

use turnseal_core::{Failure, Outcome};

use super::take::Take;

/// A session, made ready to play.
#[derive(Debug)]
pub struct Script {
    pub(super) name: String,
    pub(super) cwd: String,
    pub(super) model: String,
    pub(super) takes: Vec<Take>,
    /// How many of the takes lie before the part to play.
    pub(super) past: usize,
    /// A recorded id is unique only in its turn, but a host expects more.
    call_ids: HashSet<String>,
}

impl Script {
    /// A script without turns, for the session that hosts are to know as `name`. `model` stands
    /// for turns that do not name theirs.
    pub fn new(name: &str, cwd: Option<&str>, model: Option<&str>) -> Self {
        Self {
            name: name.to_owned(),
            cwd: cwd.unwrap_or("/").to_owned(),
            model: model.unwrap_or("unknown").to_owned(),
            takes: Vec::new(),
            past: 0,
            call_ids: HashSet::new(),
        }
    }

    /// Adds the next turn, unless it holds nothing to play. One that the end of the part to play
    /// cuts short ends as cancelled.
    pub fn push(&mut self, mut take: Take, outcome: Outcome, failure: Option<Failure>) {
        take.end(outcome, failure);
        let has = |place| take.cues.iter().any(|cue| cue.place == place);
        let is_past = has(Ordering::Less) && !has(Ordering::Equal);
        if has(Ordering::Equal) {
            if has(Ordering::Greater) {
                (take.outcome, take.failure) = (Outcome::Cancelled, None);
            }
            take.cues.retain(|cue| cue.place.is_eq());
        } else if is_past && self.past == self.takes.len() {
            self.past += 1;
        } else {
            return;
        }
        for call in &mut take.calls {
            while !self.call_ids.insert(call.id.clone()) {
                call.id = format!("{}-{}", call.id, self.call_ids.len());
            }
        }
        self.takes.push(take);
    }

    /// Whether there is no turn to play.
    pub fn is_empty(&self) -> bool {
        self.past == self.takes.len()
    }
}
