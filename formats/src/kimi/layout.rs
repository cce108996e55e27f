//! Which session a file belongs to, and where Kimi Code looks for it. No line names the session.
//!
//! ```text
//! sessions/wd_<folder>_<hash>/<id>/state.json
//! sessions/wd_<folder>_<hash>/<id>/agents/<main, or a subagent's name>/wire.jsonl
//! ```

use sha2::{Digest, Sha256};
use turnseal_core::{SessionId, SourceRole, path};

use super::{FORMAT, STATE, WIRE};
use crate::format::{Placing, Sniffer, by_line};
use crate::identity::Identity;
use crate::text::{last_parts, start_of};

const MAIN: &str = "main";
const SLUG_BYTES_MAX: usize = 40;

/// The session and the agent that a wire's path names.
fn names(file: &str) -> Option<(&str, &str)> {
    let [session, "agents", agent, _] = last_parts(file)? else { return None };
    Some((session, agent))
}

pub(super) fn sniffer(file: &str) -> Option<Box<dyn Sniffer>> {
    let names = names(file).map(|(session, agent)| (session.to_owned(), agent.to_owned()));
    by_line(move |line| {
        let created_at = line
            .get("created_at")
            .time()
            .filter(|_| line.kind() == "metadata" && line.get("protocol_version").exists())?;
        let own = |id| Identity::new(FORMAT.agent, id, WIRE, SourceRole::Transcript, "transcript");
        Some(match &names {
            Some((session, agent)) if agent == MAIN => own(session),
            Some((session, agent)) => Identity {
                session: SessionId::derive(&[FORMAT.agent, session, agent]),
                parent: Some(FORMAT.session_id(session)),
                ..own(agent)
            },
            None => Identity { native_id: None, ..own(&created_at.to_string()) },
        })
    })
}

pub(super) fn place(placing: &Placing) -> Vec<String> {
    let start = ["sessions".to_owned(), project_folder(placing.cwd.unwrap_or("/"))];
    let rest = match names(&placing.source.path) {
        _ if placing.format == STATE => vec![placing.native_id, "state.json"],
        Some((session, agent)) => vec![session, "agents", agent, "wire.jsonl"],
        None => return Vec::new(),
    };
    start.into_iter().chain(rest.into_iter().map(str::to_owned)).collect()
}

fn project_folder(cwd: &str) -> String {
    let cwd = cwd.replace('\\', "/");
    let name = path::file_name(&cwd).to_lowercase();
    let words = name
        .split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c))
        .filter(|word| !word.is_empty());
    let hash = hex::encode(&Sha256::digest(cwd.trim_end_matches('/'))[..6]);
    format!("wd_{}_{hash}", start_of(&Vec::from_iter(words).join("-"), SLUG_BYTES_MAX))
}
