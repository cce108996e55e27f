//! Which session a trajectory belongs to.
//!
//! Both of its ids are optional, and `session_id` names a run that several trajectories can share.
//! Where the ids do not identify a trajectory, its first steps do: they stay the same when its
//! producer rewrites it with more.

use turnseal_core::{SessionId, SourceRole};

use super::{FORMAT, TRAJECTORY, steps};
use crate::Identity;
use crate::format::{Format, Sniffer, agent_called};
use crate::json::Json;
use crate::memory::Key;
use crate::text::start_of;

/// What Harbor writes when a log names no session.
const NO_ID: &str = "unknown";
const ID_BYTES_MAX: usize = 200;

pub(super) fn sniffer(_file: &str) -> Option<Box<dyn Sniffer>> {
    Some(Box::new(Clues::default()))
}

#[derive(Default)]
struct Clues {
    /// Whether `schema_version` names this format, if there is one.
    is_declared: Option<bool>,
    agent: Option<String>,
    session_id: Option<String>,
    trajectory_id: Option<String>,
    /// A digest of the steps up to the agent's first that has a time.
    opening: Option<Key>,
    is_opening_whole: bool,
}

impl Clues {
    fn step(&mut self, step: Json) {
        let Some(source) = step.text("source").filter(|_| step.get("step_id").exists()) else {
            return;
        };
        let at = steps::time(step);
        let mut digest = (self.opening.unwrap_or(Key(0)).and(source))
            .and(at.unwrap_or_default().millis().to_le_bytes())
            .and(step.get("message").joined_text());
        for call in step.get("tool_calls").items() {
            digest = digest.and(call.text("tool_call_id").unwrap_or(""));
            digest = digest.and(call.get("arguments").text("command").unwrap_or(""));
        }
        self.opening = Some(digest);
        self.is_opening_whole =
            source == "agent" && at.is_some() && !step.flag("is_copied_context");
    }
}

impl Sniffer for Clues {
    fn piece(&mut self, piece: Json, registry: &[Format]) -> Option<Identity> {
        let (key, value) = piece.fields().next()?;
        let id = || {
            let id = value.str().map(str::to_owned).or(value.number().map(|n: i64| n.to_string()));
            id.filter(|id| !id.is_empty() && id != NO_ID)
        };
        match key {
            "schema_version" => self.is_declared = value.str().map(|name| name.starts_with("ATIF")),
            "agent" => self.agent = value.text("name").map(|name| agent_called(registry, name)),
            "session_id" => self.session_id = id(),
            "trajectory_id" => self.trajectory_id = id(),
            "steps" if !self.is_opening_whole => value.items().for_each(|step| self.step(step)),
            _ => {}
        }
        None
    }

    fn is_promising(&self) -> bool {
        self.is_declared.unwrap_or(self.opening.is_some())
    }

    fn so_far(&self) -> Option<Identity> {
        let opening = self.opening.filter(|_| self.is_declared.unwrap_or(self.agent.is_some()))?;
        let agent = self.agent.as_deref().filter(|name| !name.is_empty()).unwrap_or(FORMAT.agent);
        let key = match &self.trajectory_id {
            Some(id) => format!("trajectory/{}", start_of(id, ID_BYTES_MAX)),
            None => format!("trajectory-{:016x}", opening.0),
        };
        let of = |id| Identity::new(agent, id, TRAJECTORY, SourceRole::Snapshot, &key);
        Some(match self.session_id.as_ref().or(self.trajectory_id.as_ref()) {
            Some(id) => of(id),
            None => {
                let session = SessionId::derive(&[agent, FORMAT.agent, &key]);
                Identity { session, native_id: None, ..of("") }
            }
        })
    }
}
