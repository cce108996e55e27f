//! The streams that agents write while they run: their output, their traffic with a client, and
//! their hooks' input.
//!
//! A line is a message, bare or wrapped as `{"ts", "from", "message"}`. One stream can carry
//! several sessions, so a [`Sorter`](crate::Sorter) divides its lines before they are stored.

mod arguments;
mod reloading;

use turnseal_core::{FormatCode, Timestamp};

pub use self::arguments::Grammar;
pub use self::reloading::Reloading;
use crate::framing::Framing;
use crate::json::{Json, Parser};
use crate::sink::Sink;

/// Who wrote a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// The agent, on its standard output.
    Agent,
    /// Whoever drives it, on its standard input.
    Client,
}

/// One kind of stream.
pub(crate) struct Dialect {
    pub(crate) code: FormatCode,
    pub(crate) framing: Framing,
    pub(crate) traffic: Traffic,
    /// Whether a message can be of no other dialect.
    pub(crate) is_own: fn(Json) -> bool,
    /// The session that a message names.
    pub(crate) session: for<'a> fn(Json<'a>) -> Option<&'a str>,
    /// The session that started that one, if this message says so.
    pub(crate) parent: for<'a> fn(Json<'a>) -> Option<&'a str>,
    /// A session that this message announces as started by the one that it names.
    pub(crate) child: for<'a> fn(Json<'a>) -> Option<&'a str>,
    /// The agent's name, in a dialect that many agents speak.
    pub(crate) agent: for<'a> fn(Json<'a>) -> Option<&'a str>,
    /// Whether a conversation always names its session, so that none has begun until a line does.
    pub(crate) always_names: bool,
    /// The agent's command line, where the prompt may stand.
    pub(crate) grammar: Option<Grammar>,
}

/// Which way a dialect's messages go.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Traffic {
    /// Only the agent's output is needed, and only that names sessions.
    Output,
    /// Each message is complete in itself, and comes from a process of its own.
    Hooks,
    /// JSON-RPC, in which a reply belongs where its request does.
    Calls,
    /// JSON-RPC in which the agent's half makes little sense alone, so that both are kept wrapped.
    Capture,
}

impl Dialect {
    pub(crate) const fn new(
        code: FormatCode,
        is_own: fn(Json) -> bool,
        session: for<'a> fn(Json<'a>) -> Option<&'a str>,
    ) -> Self {
        let (framing, traffic) = (Framing::Lines, Traffic::Output);
        Self {
            code,
            framing,
            traffic,
            is_own,
            session,
            parent: |_| None,
            child: |_| None,
            agent: |_| None,
            always_names: true,
            grammar: None,
        }
    }

    pub(crate) fn is_calls(&self) -> bool {
        matches!(self.traffic, Traffic::Calls | Traffic::Capture)
    }
}

/// A line's message, and its writer if the line names that.
pub(crate) fn unwrapped(line: Json<'_>) -> (Option<Side>, Json<'_>) {
    match line.text("from").filter(|_| line.get("message").is_object() || line.get("text").exists())
    {
        Some("client") => (Some(Side::Client), line.get("message")),
        Some("agent" | "server") => (Some(Side::Agent), line.get("message")),
        _ => (None, line),
    }
}

/// The position of the line that begins a text whose deltas have not ended yet, if there is one. A
/// secret can run across deltas, so they must be masked together.
///
/// This searches bytes without parsing. In doubt it takes a text to be open, which only delays its
/// lines.
pub fn before_open_text<'a>(lines: impl IntoIterator<Item = &'a [u8]>) -> Option<usize> {
    const DELTAS: [&str; 2] = ["elta\"", "_chunk\""];
    const ENDS: [&str; 11] = [
        "\"message_stop\"",
        "\"num_turns\"",
        "\"item/completed\"",
        "\"turn/completed\"",
        "\"task_complete\"",
        "\"tool_call\"",
        "\"stopReason\"",
        "\"step-finish\"",
        "\"session.idle\"",
        "\"session.step.ended\"",
        "\"session.execution.",
    ];
    let mut open = None;
    for (place, line) in lines.into_iter().enumerate() {
        let has = |word: &&str| memchr::memmem::find(line, word.as_bytes()).is_some();
        if DELTAS.iter().any(has) {
            open = open.or(Some(place));
        } else if open.is_some() && ENDS.iter().any(has) {
            open = None;
        }
    }
    open
}

/// Wraps a line with its writer and time, as in a capture. A line that is no JSON object goes under
/// `text`.
pub fn wrapped(side: Side, at: Timestamp, line: &[u8]) -> Vec<u8> {
    let (from, line) =
        (if side == Side::Agent { "agent" } else { "client" }, String::from_utf8_lossy(line));
    match Parser::default().object(line.as_bytes(), |line| unwrapped(line).0.is_some()) {
        Ok(true) => format!("{line}\n"),
        Ok(false) => format!("{{\"ts\":\"{at}\",\"from\":\"{from}\",\"message\":{line}}}\n"),
        Err(_) => format!("{}\n", serde_json::json!({"ts": at, "from": from, "text": line})),
    }
    .into_bytes()
}

/// Unwraps a line for a reader, and gives its time to the sink.
pub(crate) fn open<'a>(line: Json<'a>, sink: &mut Sink) -> (Side, Json<'a>) {
    let (side, message) = unwrapped(line);
    sink.date(message.get("timestamp").time());
    sink.date(line.get("ts").time());
    (side.unwrap_or(Side::Agent), message)
}

/// The id of a JSON-RPC request or reply, as JSON.
pub(crate) fn call_id(message: Json) -> Option<String> {
    let id = message.get("id");
    id.exists().then(|| crate::text::start_of(&id.to_string(), 200).to_owned())
}
