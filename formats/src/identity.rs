//! The session that a file belongs to, and the file's role in it.

use turnseal_core::{FormatCode, SessionId, Source, SourceRole, Timestamp};

/// Which session a file belongs to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    /// The agent.
    pub agent: String,
    /// The decoder of the file's records.
    pub format: FormatCode,
    /// The session.
    pub session: SessionId,
    /// The agent's own id for it, unless the file has not named it yet.
    pub native_id: Option<String>,
    /// The session that started it as a subagent.
    pub parent: Option<SessionId>,
    /// The file's role in the session.
    pub role: SourceRole,
    /// Distinguishes the file from the session's other files.
    pub key: String,
}

impl Identity {
    /// A file of the session that `agent` knows as `native_id`.
    pub(crate) fn new(
        agent: &str,
        native_id: &str,
        format: FormatCode,
        role: SourceRole,
        key: &str,
    ) -> Self {
        Self {
            agent: agent.to_owned(),
            format,
            session: SessionId::derive(&[agent, native_id]),
            native_id: Some(native_id.to_owned()),
            parent: None,
            role,
            key: key.to_owned(),
        }
    }

    /// The description that opens the track of this file, found at `path`.
    pub fn source(&self, path: &str, modified_at: Timestamp) -> Source {
        let Self { agent, native_id, parent, role, key, .. } = self.clone();
        let (path, is_stale, heals) = (path.to_owned(), false, false);
        Source { agent, native_id, parent, role, key, path, modified_at, is_stale, heals }
    }
}
