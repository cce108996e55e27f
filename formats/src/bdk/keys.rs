//! How bdk names the keys of an agent's sessions, logs and values.

use std::fmt;

use turnseal_core::js;

const ROOTS: [&str; 2] = ["agentkit/v1", "agentsdk/v1"];
const SEGMENT_BYTES_MAX: usize = 256;
/// Larger indexes have a ninth digit, and would sort wrongly.
const EVENT_INDEX_END: u64 = 100_000_000;

/// Why there is no such key, or no file for it.
#[derive(Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InvalidKey {
    /// An id is empty, holds a `/` or is made of dots, and would reach into another family.
    Id(String),
    /// An event index has more than eight digits.
    Index(u64),
    /// The key's file name would be longer than 255 bytes.
    TooLong,
}

impl fmt::Display for InvalidKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => write!(f, "`{id}` cannot be part of a key"),
            Self::Index(index) => write!(f, "the event index {index} has more than eight digits"),
            Self::TooLong => f.write_str("its file name would be longer than 255 bytes"),
        }
    }
}

impl std::error::Error for InvalidKey {}

/// A kind of key, with the ids that name one.
#[derive(Clone, Copy, Debug)]
pub enum Family<'a> {
    /// A session's record.
    Session(&'a str),
    /// A chunk of a session's events, by the index of its first.
    SessionEvents(&'a str, u64),
    /// A session's runs.
    SessionRuns(&'a str),
    /// A start log; see [`log_id`].
    Log(&'a str),
    /// The session that a channel's token continues.
    Continuation(&'a str, &'a str),
    /// A key of the agent's own.
    Kv(&'a str),
    /// An eval run.
    EvalRun(&'a str),
}

/// Builds the keys of one agent.
#[derive(Clone, Debug)]
pub struct KeyScheme(String);

impl KeyScheme {
    /// The scheme of `agent`, which is under another root if its architecture is `v2`.
    pub fn new(architecture: &str, agent: &str) -> Result<Self, InvalidKey> {
        Ok(Self(format!("{}/{}", ROOTS[usize::from(architecture == "v2")], plain(agent)?)))
    }

    /// The scheme of `key` and the session's id, if the key is that of a session's record.
    pub fn of_session_key(key: &str) -> Option<(Self, &str)> {
        let rest = ROOTS.iter().find_map(|root| key.strip_prefix(root)?.strip_prefix('/'))?;
        let [agent, "session", id] = rest.split('/').collect::<Vec<_>>()[..] else { return None };
        let scheme = key.rsplitn(3, '/').last()?;
        (!matches!(agent, "" | "_cp") && !id.is_empty()).then(|| (Self(scheme.to_owned()), id))
    }

    /// The key that `family` names.
    pub fn key(&self, family: Family) -> Result<String, InvalidKey> {
        let rest = match family {
            Family::Session(id) => format!("session/{}", plain(id)?),
            Family::SessionEvents(_, index @ EVENT_INDEX_END..) => {
                return Err(InvalidKey::Index(index));
            }
            Family::SessionEvents(id, index) => format!("session-events/{}/{index:08}", plain(id)?),
            Family::SessionRuns(id) => format!("session-runs/{}", segment(id)),
            Family::Log(id) => format!("logs/{}", segment(id)),
            Family::Continuation(channel, token) => {
                format!("continuation/{}/{}", segment(channel), segment(token))
            }
            Family::Kv(key) => format!("kv/{}", segment(key)),
            Family::EvalRun(id) => format!("eval-runs/{}", segment(id)),
        };
        Ok(format!("{}/{rest}", self.0))
    }

    /// The prefix that lists the keys that differ from this one only in its last part.
    pub fn prefix(&self, family: Family) -> Result<String, InvalidKey> {
        Ok(self.key(family)?.trim_end_matches(|c| c != '/').to_owned())
    }
}

fn plain(id: &str) -> Result<&str, InvalidKey> {
    if id.contains('/') || matches!(id, "" | "." | "..") {
        Err(InvalidKey::Id(id.to_owned()))
    } else {
        Ok(id)
    }
}

/// Percent-encodes `text` as one part of a key, or hashes it if the result would be too long.
pub fn segment(text: &str) -> String {
    Some(super::encode(text))
        .filter(|encoded| encoded.len() <= SEGMENT_BYTES_MAX)
        .unwrap_or_else(|| js::digest(text))
}

/// The id of a start log: the session's public id, or else that of the workflow and its run.
pub fn log_id(session: &str, workflow: &str, run: &str) -> Option<String> {
    match [session, workflow, run].map(js::trim) {
        ["", "", _] => None,
        ["", workflow, ""] => Some(format!("wf:{workflow}")),
        ["", workflow, run] => Some(format!("wf:{workflow}/{run}")),
        [session, ..] => Some(session.to_owned()),
    }
}
