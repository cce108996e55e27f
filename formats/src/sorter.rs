//! Divides a stream's lines among its sessions.

use std::collections::HashMap;

use turnseal_core::{FormatCode, SessionId, SourceRole};

use crate::Identity;
use crate::format::agent_called;
use crate::framing::Framing;
use crate::json::{Json, Parser};
use crate::lines::Encoding;
use crate::registry::FORMATS;
use crate::stream::{Dialect, Grammar, Side, Traffic, call_id, unwrapped};

/// If this much comes before any line names a session, the stream is taken to name none.
const HELD_BYTES_MAX: usize = 16 << 20;
const HELD_LINES_MAX: usize = 10_000;
/// Requests that are never answered are forgotten at this many.
const OPEN_CALLS_MAX: usize = 4096;
/// The agent of a stream that no dialect knows.
const UNKNOWN_AGENT: &str = "unknown";

/// Recognises a stream's dialect, and finds the session of each line. `T` is whatever the caller
/// uses to stand for a line.
///
/// A line that names no session goes where the one before it went. So a stream of one session stays
/// whole, and later lines never move earlier ones.
pub struct Sorter<T> {
    parser: Parser,
    role: SourceRole,
    key: String,
    dialect: Option<&'static Dialect>,
    agent: String,
    sessions: Vec<Identity>,
    places: HashMap<String, usize>,
    /// The parent of each session that has been announced.
    parents: HashMap<String, String>,
    current: Option<usize>,
    held: Vec<T>,
    held_bytes: usize,
    /// The opening request and its reply, of which each later session gets a copy.
    greeting: Vec<(u64, T)>,
    lines: u64,
    calls: HashMap<(Side, String), Call<T>>,
}

/// A request that awaits its reply.
struct Call<T> {
    session: Option<usize>,
    is_greeting: bool,
    /// The request, with its number.
    line: (u64, T),
}

/// What a message says about where it belongs.
#[derive(Default)]
struct Clues {
    side: Option<Side>,
    session: Option<String>,
    parent: Option<String>,
    child: Option<String>,
    id: Option<String>,
    /// For a request or notification, whether it is the greeting.
    method: Option<bool>,
}

impl<T: Clone> Sorter<T> {
    /// A sorter whose sessions' tracks get this role and key.
    pub fn new(role: SourceRole, key: String) -> Self {
        Self {
            parser: Parser::default(),
            role,
            key,
            dialect: None,
            agent: UNKNOWN_AGENT.to_owned(),
            sessions: Vec::new(),
            places: HashMap::new(),
            parents: HashMap::new(),
            current: None,
            held: Vec::new(),
            held_bytes: 0,
            greeting: Vec::new(),
            lines: 0,
            calls: HashMap::new(),
        }
    }

    /// Takes a line of UTF-8, and returns the lines that can now be placed, each with its
    /// session's position in [`Sorter::sessions`].
    pub fn push(&mut self, side: Side, text: &[u8], line: T) -> Vec<(usize, T)> {
        let clues = self.read(side, text);
        self.lines += 1;
        let side = clues.side.unwrap_or(side);
        let other = if side == Side::Agent { Side::Client } else { Side::Agent };
        let id = clues.id.clone().filter(|_| clues.method.is_none());
        let answered = id.and_then(|id| self.calls.remove(&(other, id)));
        let mut placed = Vec::new();
        self.parents.extend(clues.child.zip(clues.session.clone()));
        let named = clues.session.map(|name| match self.places.get(&name) {
            Some(place) => *place,
            None => {
                let earlier = match self.sessions.is_empty() {
                    true => std::mem::take(&mut self.held),
                    false => {
                        let request = answered.as_ref().map(|call| call.line.clone());
                        let mut lines: Vec<_> =
                            self.greeting.iter().cloned().chain(request).collect();
                        lines.sort_by_key(|(number, _)| *number);
                        lines.dedup_by_key(|(number, _)| *number);
                        lines.into_iter().map(|(_, line)| line).collect()
                    }
                };
                placed.extend(earlier.into_iter().map(|line| (self.sessions.len(), line)));
                self.places.insert(name.clone(), self.sessions.len());
                let parent = clues.parent.or(self.parents.remove(&name));
                self.add(Some(&name), parent.as_deref())
            }
        });
        self.current = named.or(answered.as_ref().and_then(|call| call.session)).or(self.current);
        if (clues.method == Some(true) || answered.is_some_and(|call| call.is_greeting))
            && self.greeting.len() < 2
        {
            self.greeting.push((self.lines, line.clone()));
        }
        if let Some((id, is_greeting)) = clues.id.zip(clues.method) {
            if self.calls.len() >= OPEN_CALLS_MAX {
                self.calls.clear();
            }
            self.calls.insert(
                (side, id),
                Call { session: named, is_greeting, line: (self.lines, line.clone()) },
            );
        }
        match self.current {
            Some(session) => placed.push((session, line)),
            None => {
                self.held.push(line);
                self.held_bytes += text.len();
                if self.held.len() > HELD_LINES_MAX || self.held_bytes > HELD_BYTES_MAX {
                    placed = self.give_up();
                }
            }
        }
        placed
    }

    /// Places the lines that still wait for a session to be named, in one without a native id.
    /// A client and an agent that have only greeted each other have had no session.
    pub fn finish(&mut self) -> Vec<(usize, T)> {
        // A saved stream can grow, and then these lines go to the session that it names.
        let may_yet_name =
            |dialect: &Dialect| dialect.always_names && self.role == SourceRole::Stream;
        if self.held.is_empty() || self.dialect.is_some_and(|d| d.is_calls() || may_yet_name(d)) {
            return Vec::new();
        }
        self.give_up()
    }

    fn give_up(&mut self) -> Vec<(usize, T)> {
        let session = self.add(None, None);
        self.current = Some(session);
        std::mem::take(&mut self.held).into_iter().map(|line| (session, line)).collect()
    }

    /// The sessions so far, in order of appearance.
    pub fn sessions(&self) -> &[Identity] {
        &self.sessions
    }

    /// Whether some line has been of a known dialect.
    pub fn is_recognised(&self) -> bool {
        self.dialect.is_some()
    }

    /// Whether both directions are to be kept as `{"ts", "from", "message"}` lines.
    pub fn is_capture(&self) -> bool {
        self.dialect.is_some_and(|dialect| dialect.traffic == Traffic::Capture)
    }

    /// Whether the lines are hooks' payloads.
    pub fn is_hooks(&self) -> bool {
        self.dialect.is_some_and(|dialect| dialect.traffic == Traffic::Hooks)
    }

    /// The grammar of the agent's command line, if it takes its prompt there or as text on its
    /// input.
    pub fn grammar(&self) -> Option<Grammar> {
        self.dialect?.grammar
    }

    fn add(&mut self, name: Option<&str>, parent: Option<&str>) -> usize {
        let code = self.dialect.map_or(FormatCode::NONE, |dialect| dialect.code);
        let identity =
            Identity::new(&self.agent, name.unwrap_or(&self.key), code, self.role, &self.key);
        self.sessions.push(Identity {
            native_id: name.map(str::to_owned),
            parent: parent
                .filter(|p| Some(*p) != name)
                .map(|p| SessionId::derive(&[&self.agent, p])),
            ..identity
        });
        self.sessions.len() - 1
    }

    fn read(&mut self, side: Side, text: &[u8]) -> Clues {
        let (dialect, agent) = (&mut self.dialect, &mut self.agent);
        let read = |line: Json, framing| {
            let (named_side, message) = unwrapped(line);
            if dialect.is_none()
                && let Some((found, name)) = dialect_of(message, framing)
            {
                (*dialect, *agent) = (Some(found), name.to_owned());
            }
            let is_call = dialect.is_none_or(Dialect::is_calls);
            let mut clues = Clues {
                side: named_side,
                id: call_id(message).filter(|_| is_call),
                method: message.text("method").map(|method| method == "initialize"),
                ..Clues::default()
            };
            let may_name = is_call || named_side.unwrap_or(side) == Side::Agent;
            if let Some(dialect) = dialect.filter(|_| may_name) {
                (dialect.agent)(message)
                    .into_iter()
                    .for_each(|name| *agent = agent_called(FORMATS, name));
                clues.session = (dialect.session)(message).map(str::to_owned);
                clues.child = (dialect.child)(message).map(str::to_owned);
                clues.parent = (dialect.parent)(message).map(str::to_owned);
            }
            clues
        };
        parse(&mut self.parser, text, read).unwrap_or_default()
    }
}

/// The dialect of a message, with its agent's name.
fn dialect_of(message: Json, framing: Framing) -> Option<(&'static Dialect, &'static str)> {
    let mut all = FORMATS.iter().flat_map(|f| f.dialects.iter().map(|dialect| (dialect, f.agent)));
    all.find(|(dialect, _)| {
        [dialect.framing, Framing::Lines].contains(&framing) && (dialect.is_own)(message)
    })
}

/// Gives `read` a line's object, whether it stands alone or in a server-sent event.
fn parse<T>(parser: &mut Parser, line: &[u8], read: impl FnOnce(Json, Framing) -> T) -> Option<T> {
    let line = Encoding::Utf8.text(line);
    let framing = if line.starts_with(b"data:") { Framing::ServerEvents } else { Framing::Lines };
    let text = framing.object(&line).filter(|text| text.starts_with(b"{"))?;
    parser.object(String::from_utf8_lossy(text).as_bytes(), |line| read(line, framing)).ok()
}

pub(crate) fn is_stream_line(parser: &mut Parser, line: &[u8]) -> bool {
    parse(parser, line, |line, framing| dialect_of(unwrapped(line).1, framing)).flatten().is_some()
}

/// Whether a client's line is a message of some protocol, and not text for the model.
pub fn is_message(line: &[u8]) -> bool {
    let read = |line: Json, framing| {
        line.kind() == "user" && line.get("message").is_object()
            || matches!(line.kind(), "control_request" | "control_response")
            || line.text("method").is_some() && line.get("id").exists()
            || unwrapped(line).0.is_some()
            || dialect_of(line, framing).is_some()
    };
    parse(&mut Parser::default(), line, read).unwrap_or(false)
}
