//! The state of a Codex thread between turns, which decides whether the next turn resumes it.

use serde_json::{Value, json};
use turnseal_core::standing::{Access, Briefing, Held, Standing};
use turnseal_core::{Outcome, Timestamp, Tokens};

use crate::codex::{history, usage};
use crate::json::Parser;
use crate::lines::Lines;

/// A thread's running total of tokens, from which the next turn's are counted. It keeps the JSON
/// that it was read from, so that storing it again changes nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Baseline(Value);

impl Baseline {
    /// The baseline in `value`, if that is an object.
    pub fn read(value: &Value) -> Option<Self> {
        value.is_object().then(|| Self(value.clone()))
    }
}

/// The stored `inputTokens` include the cached ones, as Codex's do.
impl From<Tokens> for Baseline {
    fn from(tokens: Tokens) -> Self {
        let input = Tokens { output: 0, ..tokens }.total();
        let mut value = json!({"inputTokens": input, "outputTokens": tokens.output, "cacheReadTokens": tokens.cache_read});
        if tokens.cache_write > 0 {
            value["cacheWriteTokens"] = tokens.cache_write.into();
        }
        Self(value)
    }
}

/// What is stored about a thread between turns.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ThreadState {
    /// Codex's id for it.
    pub thread: String,
    /// The folder that it runs in.
    pub cwd: String,
    /// The standing instructions that it holds.
    pub held: Held,
    /// Its running total of tokens.
    pub baseline: Option<Baseline>,
}

impl ThreadState {
    /// The state in `value`, if that names a thread. Any other field may be absent or of a wrong type.
    pub fn read(value: &Value) -> Option<Self> {
        let text = |key: &str| Some(value.get(key)?.as_str()?.to_owned());
        let baseline = value.get("usageBaseline").and_then(Baseline::read);
        let compactions = value["compactions"].as_u64().or_else(|| {
            // JavaScript has one type of number, so `2.0` is an integer too.
            let count = value["compactions"].as_f64()?;
            (count >= 0.0 && count.fract() == 0.0).then_some(count as u64)
        });
        let held = Held {
            core: text("promptFingerprint"),
            conversation: text("conversationFingerprint"),
            compactions,
        };
        Some(Self {
            thread: text("threadId").filter(|id| !id.is_empty())?,
            cwd: text("cwd").unwrap_or_default(),
            held,
            baseline,
        })
    }

    /// The tokens that the thread has spent. A count that is absent or malformed is 0.
    pub fn spent(&self) -> Tokens {
        let count = |key| self.baseline.as_ref().and_then(|baseline| baseline.0[key].as_u64());
        let keys = ["inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens"];
        usage::split(keys.map(|key| count(key).unwrap_or(0)))
    }

    /// The stored form.
    pub fn to_value(&self) -> Value {
        let baseline = self.baseline.as_ref().map(|baseline| &baseline.0);
        let Held { core, conversation, compactions } = &self.held;
        json!({"threadId": self.thread, "cwd": self.cwd, "promptFingerprint": core,
            "conversationFingerprint": conversation, "compactions": compactions, "usageBaseline": baseline})
    }
}

/// Why a turn starts a new thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FreshReason {
    /// Nothing is stored.
    NoSession,
    /// What is stored names no thread.
    Malformed,
    /// The stored thread ran in another folder.
    CwdMismatch,
}

/// One turn on a thread. It decides which state to store as the turn starts and ends.
#[derive(Clone, Debug)]
pub struct ThreadTurn {
    /// The state to store if the turn fails. Its thread is empty until a fresh one has started.
    pub before: ThreadState,
    /// The instructions that the thread holds if the turn succeeds.
    pub after: Held,
    /// What is stored at present.
    pub stored: Option<Value>,
}

impl ThreadTurn {
    /// The stored thread, if a turn in `cwd` can resume it.
    pub fn resumable(stored: Option<&Value>, cwd: &str) -> Result<ThreadState, FreshReason> {
        let state = ThreadState::read(stored.ok_or(FreshReason::NoSession)?)
            .ok_or(FreshReason::Malformed)?;
        let [then, now] = [&state.cwd, cwd].map(|folder| turnseal_core::path::resolve("", folder));
        if then == now { Ok(state) } else { Err(FreshReason::CwdMismatch) }
    }

    /// Plans a turn, on the [resumable](ThreadTurn::resumable) thread if there is one.
    pub fn plan(
        stored: Option<Value>,
        cwd: &str,
        standing: &Standing,
        compactions: Option<u64>,
        access: Access,
    ) -> (Self, Briefing) {
        let resumed = Self::resumable(stored.as_ref(), cwd).ok();
        let briefing =
            standing.brief(resumed.as_ref().map(|state| &state.held), compactions, access);
        let before = ThreadState {
            cwd: cwd.to_owned(),
            held: briefing.before.clone(),
            ..resumed.unwrap_or_default()
        };
        (Self { before, after: briefing.after.clone(), stored }, briefing)
    }

    /// The state to store now that the thread has started, if it differs.
    ///
    /// If a resume comes back as another thread, that one has none of the old thread's instructions
    /// or tokens, and was sent only what had changed. So it is stored as holding nothing.
    pub fn started(&mut self, thread: &str) -> Option<Value> {
        if !self.before.thread.is_empty() && self.before.thread != thread {
            (self.before.held, self.before.baseline, self.after) =
                (Held::default(), None, Held::default());
        }
        thread.clone_into(&mut self.before.thread);
        self.store()
    }

    /// The state to store at the turn's end, if it differs. What a failed turn sent is not taken as
    /// held, but what it spent moves the baseline, so that the next turn is not charged for it.
    pub fn ended(&mut self, status: Outcome, total: Option<Baseline>) -> Option<Value> {
        let is_news = status == Outcome::Completed || total.is_some();
        self.before.baseline = total.or(self.before.baseline.take());
        if status == Outcome::Completed {
            self.before.held = self.after.clone();
        }
        is_news.then(|| self.store())?
    }

    fn store(&mut self) -> Option<Value> {
        let value = Some(self.before.to_value()).filter(|_| !self.before.thread.is_empty())?;
        (self.stored.replace(value.clone()).as_ref() != Some(&value)).then_some(value)
    }
}

/// The folders within Codex's home where a thread's rollout can lie, likeliest first: the UTC day in
/// its version 7 UUID, and the days before and after. Any other id gives none.
pub fn rollout_folders(thread: &str) -> Vec<String> {
    const DAY_MILLIS: i64 = 86_400_000;
    let born = history::born(thread).filter(|_| crate::text::is_uuid(thread));
    let folder = |millis: i64| {
        format!("sessions/{}", Timestamp::from_millis(millis).to_string()[..10].replace('-', "/"))
    };
    born.into_iter()
        .flat_map(|born| [0, -DAY_MILLIS, DAY_MILLIS].map(|shift| folder(born as i64 + shift)))
        .collect()
}

/// What a thread's rollout says about it, read a block at a time.
#[derive(Default)]
pub struct RolloutFacts {
    /// How often it has been compacted.
    pub compactions: u64,
    /// Its last running total of tokens.
    pub total: Option<Tokens>,
    lines: Lines,
    parser: Parser,
}

impl RolloutFacts {
    /// Takes the next bytes. End with a line feed, in case the file does not.
    pub fn push(&mut self, bytes: &[u8]) {
        self.lines.push(bytes, |_, text| {
            let _ = self.parser.object(text, |line| {
                self.compactions += u64::from(line.kind() == "compacted");
                let total = line.get("payload").get("info").get("total_token_usage");
                self.total = total.exists().then(|| usage::tokens(total)).or(self.total);
            });
        });
    }
}
