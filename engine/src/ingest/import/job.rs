//! The unit of work in an import: one session, with its changed files and the layout of its log.

use turnseal_core::{Seq, SessionId, TrackId};

use super::candidate::SessionFile;
use crate::read::{LogLayout, Overview};

#[derive(Clone)]
pub(super) struct Job {
    pub(super) session: SessionId,
    pub(super) files: Vec<SessionFile>,
    pub(super) layout: LogLayout,
    /// Whether a full import will follow, so that this one need only be quick.
    pub(super) is_following: bool,
}

impl Job {
    pub(super) fn new(
        stored: Option<&(Seq, Overview)>,
        session: SessionId,
        mut files: Vec<SessionFile>,
    ) -> Self {
        // Of two copies that differ, the newer becomes the later generation.
        files.sort_by_cached_key(|(file, identity)| {
            (!identity.role.is_conversation(), file.modified_at, file.name.clone())
        });
        // A companion is found both by itself and through its transcript.
        files.dedup_by(|a, b| a.0.name == b.0.name && a.1 == b.1);
        files.shrink_to_fit();
        Self {
            session,
            files,
            layout: stored.map(LogLayout::of).unwrap_or_default(),
            is_following: false,
        }
    }

    pub(super) fn following(&self, file: SessionFile) -> Self {
        Self { files: vec![file], is_following: true, ..self.clone() }
    }

    /// The id for the first version of another file.
    pub(super) fn new_track(&self) -> TrackId {
        let sources = self.layout.extents.iter().map(|extent| extent.id.source);
        let last = sources.filter(|source| *source < TrackId::HOOKS.source).max();
        TrackId { source: last.unwrap_or(0) + 1, generation: 1 }
    }

    pub(super) fn bytes(&self) -> u64 {
        self.files.iter().map(|(file, _)| file.bytes).sum()
    }
}
