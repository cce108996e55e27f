//! A file that an import is considering, and the cursor that lets later imports skip it.

use std::fs::Metadata;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use turnseal_core::{Seq, SessionId, Timestamp};
use turnseal_formats::database::{Stamp, file_stamp};
use turnseal_formats::{Identity, is_private};
use turnseal_log::Row;
use xxhash_rust::xxh3::xxh3_128;

use crate::journal::row;

/// A file, or one session's share of it, whose session is known.
pub(super) type SessionFile = (Candidate, Identity);

/// The table of cursors. Each holds a file's stamp and length when it was last read whole, its
/// session, and the size of that session's log.
pub(super) const CURSORS: &str = "cursor";

/// A file that may hold a session.
#[derive(Clone)]
pub(super) struct Candidate {
    pub(super) path: PathBuf,
    /// Its absolute path, as text.
    pub(super) name: String,
    /// Whether it was asked for by name, rather than found in a folder.
    pub(super) is_named: bool,
    /// Whether it is a folder that holds a database.
    pub(super) is_folder: bool,
    pub(super) bytes: u64,
    pub(super) modified_at: Timestamp,
    pub(super) stamp: Stamp,
    /// Whether it is smaller than when it was last read.
    pub(super) has_shrunk: bool,
    /// The spans of it to read, if it is shared by several sessions.
    pub(super) part: Option<Arc<[Range<u64>]>>,
    /// What to read in its place, if its start has been forgotten.
    pub(super) new_part: Option<Bytes>,
}

impl Candidate {
    pub(super) fn new(path: PathBuf, metadata: &Metadata, is_named: bool) -> Self {
        let absolute = std::path::absolute(&path).unwrap_or_else(|_| path.clone());
        let name = turnseal_core::path::resolve("", &absolute.to_string_lossy());
        let modified_at = metadata.modified().map(Timestamp::from).unwrap_or_default();
        Self {
            path,
            name,
            is_named,
            is_folder: metadata.is_dir(),
            bytes: metadata.len(),
            modified_at,
            stamp: file_stamp(metadata),
            has_shrunk: false,
            part: None,
            new_part: None,
        }
    }

    /// The regular file at `path`, unless it has gone or is one that import must not read.
    pub(super) fn at(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok().filter(Metadata::is_file)?;
        (!is_private(path, false)).then(|| Self::new(path.to_owned(), &metadata, false))
    }

    /// Whether its writer may be in the middle of a message.
    pub(super) fn is_fresh(&self) -> bool {
        self.modified_at.after(Duration::from_secs(20)) > SystemTime::now().into()
    }

    /// One session's share of a stream. A share gets no valid cursor, as another share's import may
    /// fail. Nor does a fresh stream, whose last deltas may be left for later.
    pub(super) fn part(&self, part: Option<Arc<[Range<u64>]>>) -> Self {
        Self {
            stamp: self.stamp.filter(|_| part.is_none() && !self.is_fresh()),
            part,
            ..self.clone()
        }
    }

    /// The same file, as if it held only `new_part`.
    pub(super) fn holding(&self, new_part: Bytes) -> Self {
        Self { new_part: Some(new_part), ..self.clone() }
    }

    pub(super) fn cursor_key(&self) -> [u8; 16] {
        xxh3_128(self.name.as_bytes()).to_le_bytes()
    }

    /// The row that says that `session`'s log, at `size` records, holds all of this file.
    pub(super) fn cursor(&self, session: &SessionId, size: Seq) -> Row {
        row(CURSORS, &self.cursor_key(), 0, &(self.stamp, self.bytes, session, size))
    }
}
