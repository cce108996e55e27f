//! The interface that each protocol implements: writing a turn's events, and reading the host's
//! messages.

use serde_json::Value;
use turnseal_core::{Failure, Item, Outcome, Timestamp, Tokens};
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::take::Voice;

/// What happens in a turn. A step comes before any text or call, text ends before anything else
/// happens, and every call gets one result.
#[derive(Clone, Copy)]
pub(super) enum Act<'a> {
    Prompt(&'a str),
    /// A response of the model begins, which costs this much.
    Step(Tokens),
    TextStart(Voice),
    Text(Voice, &'a str),
    /// The text again, whole.
    TextEnd(Voice, &'a str),
    /// A call begins. The item is in its final state, but only its arguments may be sent yet.
    Call(&'a Item),
    /// The call needs no permission, or has got it.
    Run(&'a Item),
    Result(&'a Item),
    Compaction {
        is_manual: bool,
    },
    Warning(&'a str),
}

pub(super) struct Ending<'a> {
    pub(super) outcome: Outcome,
    pub(super) failure: Option<&'a Failure>,
    pub(super) usage: Tokens,
}

impl Ending<'_> {
    /// Why the turn did not complete.
    pub(super) fn message(&self) -> &str {
        let recorded = self.failure.map(|failure| failure.message.as_str());
        recorded.filter(|message| !message.is_empty()).unwrap_or(match self.outcome {
            Outcome::Cancelled => "the turn was cancelled",
            Outcome::Interrupted => "the recording stops before this turn has ended",
            _ => "the turn failed",
        })
    }
}

/// A host's request that is answered by playing.
#[derive(Default)]
pub(super) struct Job {
    /// The host's session. Each goes through the script by itself.
    pub(super) thread: usize,
    /// What the dialect needs in order to reply.
    pub(super) request: Value,
    /// Whether it asks for the history, and not for the next turn.
    pub(super) is_load: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Answer {
    Allow,
    AllowAlways,
    Refuse,
    Cancel,
}

pub(super) enum Heard {
    Job(Job),
    Cancel { thread: usize },
    Answer(Answer),
}

pub(super) trait Dialect {
    /// Whether the host sends each prompt as a message. If not, all turns are played unasked.
    fn is_driven(&self) -> bool {
        false
    }

    /// Whether the agent exits with an error when its last turn did not complete.
    fn reports_failure(&self) -> bool {
        true
    }

    /// Takes a line from the host, which is `None` if it is not JSON.
    fn hear(&mut self, _message: Option<Value>, _wire: &mut Wire) -> Option<Heard> {
        None
    }

    fn begin(&mut self, job: Job, wire: &mut Wire);

    fn act(&mut self, act: Act, wire: &mut Wire);

    /// Requests permission, and says whether it did.
    fn ask(&mut self, _call: &Item, _wire: &mut Wire) -> bool {
        false
    }

    fn end(&mut self, ending: &Ending, wire: &mut Wire);
}

/// The messages on their way out, and the facts that they are stamped with.
#[derive(Default)]
pub(super) struct Wire {
    pub(super) messages: Vec<Value>,
    pub(super) name: String,
    pub(super) cwd: String,
    pub(super) model: String,
    /// The recorded time.
    pub(super) now: Timestamp,
    pub(super) serial: u64,
}

impl Wire {
    pub(super) fn send(&mut self, message: Value) {
        self.messages.push(message);
    }

    /// A new id. Ids sort in the order in which they were made, and are the same on every run.
    pub(super) fn id(&mut self, prefix: &str) -> String {
        self.serial += 1;
        format!("{prefix}_{:012x}{}", self.serial, &self.digest(self.serial)[..14])
    }

    pub(super) fn uuid(&mut self) -> String {
        self.serial += 1;
        self.uuid_at(self.serial)
    }

    /// A UUID that is derived from the session's name.
    pub(super) fn session_uuid(&self) -> String {
        self.uuid_at(0)
    }

    pub(super) fn digest(&self, seed: u64) -> String {
        format!("{:032x}", xxh3_128_with_seed(self.name.as_bytes(), seed))
    }

    fn uuid_at(&self, seed: u64) -> String {
        let hex = self.digest(seed);
        format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
    }
}
