//! Where a session's files ended when it was forgotten, so that a later import takes only what they
//! have gained since.

use std::collections::BTreeMap;
use std::fmt::Debug;

use serde::{Deserialize, Serialize};
use turnseal_core::{FormatCode, Record, RecordKind, Seq, SessionId, Timestamp, TrackId};
use turnseal_formats::{Bookmark, landmarks};
use xxhash_rust::xxh3::xxh3_64;

use crate::Result;
use crate::journal::logs::Journal;
use crate::read::model::layout::Layout;
use crate::read::session::native::NativeBytes;

/// Of a file's landmarks, every one of the first so many is kept, and then one in so many.
pub(crate) const LANDMARK_SPACING: usize = 8;

/// Where a session's files ended when it was forgotten. It holds none of their text, nor a hash of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ends {
    /// The size of its log.
    pub(crate) size: Seq,
    /// The latest time in its files, unless a part of it has no times of its own.
    pub(crate) latest: Option<Timestamp>,
    pub(crate) files: Vec<FileEnd>,
    /// A sample of its files' [`landmarks`].
    #[serde(default)]
    pub(crate) landmarks: Vec<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FileEnd {
    pub(crate) format: FormatCode,
    /// A hash of the name by which its session knows it.
    pub(crate) key: Option<u64>,
    pub(crate) bookmark: Option<Bookmark>,
}

impl Ends {
    /// Reads a session of this store's that is about to be forgotten.
    pub(crate) async fn of(journal: &Journal, session: &SessionId) -> Result<Self> {
        let mut layout = Layout::default();
        let is_whole = layout.catch_up(journal, session).await?;
        let mut is_dated = is_whole;
        let mut ends = Self { size: layout.size, ..Self::default() };
        for extent in layout.extents.iter().filter(|extent| extent.id != TrackId::TYPED) {
            let is_live = extent.id.source >= TrackId::HOOKS.source;
            let Some(source) = extent.source.as_ref().filter(|_| !is_live) else {
                is_dated = false;
                continue;
            };
            let mut end =
                FileEnd { format: extent.format, key: Some(hash(&source.key)), bookmark: None };
            if is_whole && source.role.is_conversation() {
                let mut stored = NativeBytes::new(journal.records(session), extent);
                let mut bytes = Vec::new();
                while let Some(records) = stored.next_records().await? {
                    records.iter().for_each(|record| bytes.extend_from_slice(&record.payload));
                }
                let (bookmark, latest) = Bookmark::at_end_of(&bytes, source.role);
                let marks = landmarks(&bytes, source.role).into_iter().enumerate();
                let marks =
                    marks.filter(|(n, _)| *n < LANDMARK_SPACING || n % LANDMARK_SPACING == 0);
                ends.landmarks.extend(marks.map(|(_, mark)| mark));
                // What follows the end of an earlier version can be in a later one.
                let is_replaced = layout.extents.iter().any(|other| {
                    other.id.source == extent.id.source && other.id > extent.id && !other.is_stale()
                });
                end.bookmark = bookmark.filter(|_| !is_replaced && !extent.is_stale());
                is_dated &= latest.is_some();
                ends.latest = ends.latest.max(latest);
            }
            ends.files.push(end);
        }
        ends.latest.take_if(|_| !is_dated);
        Ok(ends)
    }

    /// What the erased records among `seqs` still tell: how many lines each file had.
    pub(crate) async fn counted(
        journal: &Journal,
        session: &SessionId,
        seqs: std::ops::Range<Seq>,
    ) -> Result<Self> {
        let (mut lines, mut records) = (BTreeMap::new(), journal.records(session));
        let count = |_, record: &Record| {
            if record.kind == RecordKind::NATIVE && record.track.source < TrackId::HOOKS.source {
                *lines.entry((record.format.0, record.track)).or_insert(0) += 1;
            }
        };
        records.each(seqs, count).await?;
        // Their names are gone, so the longest of a format stands for all.
        let longest = |format| lines.iter().filter(move |((other, _), _)| *other == format);
        let end = |&(format, _): &(u16, TrackId)| FileEnd {
            format: FormatCode(format),
            key: None,
            bookmark: (longest(format).map(|(_, lines)| *lines).max())
                .filter(|_| records.lost.is_empty())
                .map(Bookmark::after_lines),
        };
        Ok(Self { files: lines.keys().map(end).collect(), ..Self::default() })
    }
}

pub(crate) fn hash(key: &str) -> u64 {
    xxh3_64(key.as_bytes())
}
