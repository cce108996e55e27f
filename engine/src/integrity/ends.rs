//! Where a session's files ended when it was forgotten, so that a later import takes only what they
//! have gained since.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use turnseal_core::{FormatCode, Record, RecordKind, Seq, SessionId, Timestamp, TrackId};
use turnseal_formats::{Bookmark, landmarks};
use xxhash_rust::xxh3::xxh3_64;

use crate::Result;
use crate::journal::Journal;
use crate::read::{LogLayout, NativeBytes};

/// This many of a file's first landmarks are kept, and after them one in this many.
pub(crate) const LANDMARK_SPACING: usize = 8;

/// Where a session's files ended when it was forgotten. It holds no text, and no hash of text.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ends {
    /// The size of its log.
    pub(crate) size: Seq,
    /// The latest timestamp in its files, or `None` if any part has no timestamps.
    pub(crate) latest: Option<Timestamp>,
    pub(crate) files: Vec<FileEnd>,
    /// A sample of its files' [`landmarks`].
    #[serde(default)]
    pub(crate) landmarks: Vec<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FileEnd {
    pub(crate) format: FormatCode,
    /// A hash of the file's name within its session.
    pub(crate) key: Option<u64>,
    pub(crate) bookmark: Option<Bookmark>,
}

impl Ends {
    /// Reads the ends of one of this store's sessions, just before it is forgotten.
    pub(crate) async fn of(journal: &Journal, session: &SessionId) -> Result<Self> {
        let mut layout = LogLayout::default();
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
                let sample = landmarks(&bytes, source.role).into_iter().enumerate();
                let sample =
                    sample.filter(|(n, _)| *n < LANDMARK_SPACING || n % LANDMARK_SPACING == 0);
                ends.landmarks.extend(sample.map(|(_, landmark)| landmark));
                // A replaced version gets no bookmark, as a later one may hold what follows it.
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

    /// Works out the ends from the erased records in `seqs`, by counting each file's lines.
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
        // The files' names are erased, so the longest file of a format stands for all.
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
