//! The file store of `@cursor/bdk`: its keys, file names, JSON and session records, byte for byte.

mod json;
mod keys;
mod record;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

pub use self::json::compact_json;
pub use self::keys::{Family, InvalidKey, KeyScheme, log_id, segment};
pub use self::record::{SessionRecord, StoredSession, sessions};

/// The folder, within a store, that holds a folder of eval runs for each agent.
pub const EVAL_RUNS: &str = "eval-runs";
/// Eval runs are files rather than keys in bdk. Among turnseal's keys, they start with this.
const EVAL_KEY_PREFIX: &str = "bdk:eval-runs/";
const FILE_NAME_BYTES_MAX: usize = 255;

/// `encodeURIComponent`.
fn encode(text: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'_')
        .remove(b'.')
        .remove(b'!')
        .remove(b'~')
        .remove(b'*')
        .remove(b'\'')
        .remove(b'(')
        .remove(b')');
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// Reverses [`encode`]. It gives `None` for a name that `encode` would not have written.
fn decode(name: &str) -> Option<String> {
    let text = percent_decode_str(name).decode_utf8().ok()?;
    (encode(&text) == name).then(|| text.into_owned())
}

/// The key under which turnseal keeps an eval run. With an empty `run`, the prefix of the agent's.
pub fn eval_run_key(agent: &str, run: &str) -> Result<String, InvalidKey> {
    match agent {
        "" | "." | ".." => Err(InvalidKey::Id(agent.to_owned())),
        _ => Ok(format!("{EVAL_KEY_PREFIX}{}/{}", encode(agent), encode(run))),
    }
}

/// The agent and the run, still encoded, if `key` is one that [`eval_run_key`] gives.
fn eval_run_of(key: &str) -> Option<(&str, &str)> {
    let (agent, run) = key.strip_prefix(EVAL_KEY_PREFIX)?.split_once('/')?;
    eval_run_key(&decode(agent)?, &decode(run)?).is_ok().then_some((agent, run))
}

/// The key of a file, given the parts of its path within a store. `None` if bdk would not write it.
pub fn key_of_file(parts: &[&str]) -> Option<String> {
    let stem = |name: &str| decode(name.strip_suffix(".json")?);
    match parts {
        // Otherwise a file could take the key of an eval run, and replace it.
        [name] => stem(name).filter(|key| eval_run_of(key).is_none()),
        [EVAL_RUNS, agent, name] => eval_run_key(&decode(agent)?, &stem(name)?).ok(),
        _ => None,
    }
}

/// The parts of the path of a key's file within a store.
pub fn file_of_key(key: &str) -> Result<Vec<String>, InvalidKey> {
    let parts = match eval_run_of(key) {
        Some((agent, run)) => vec![EVAL_RUNS.to_owned(), agent.to_owned(), format!("{run}.json")],
        None => vec![format!("{}.json", encode(key))],
    };
    if parts.iter().any(|part| part.len() > FILE_NAME_BYTES_MAX) {
        Err(InvalidKey::TooLong)
    } else {
        Ok(parts)
    }
}
