//! Taking in what a forgotten session has gained, and nothing of what it held.
//!
//! Each forgetting cuts the start off the session's files. What is left stands for the file from
//! then on: it is compared, stored and, by a later forgetting, cut like any other.

use std::collections::BTreeMap;
use std::io::Read;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use turnseal_core::{
    Fate, FormatCode, Record, RecordKind, Seq, SessionId, SourceRole, Timestamp, TrackId,
};
use turnseal_formats::{Bookmark, Identity, landmarks, remainder};
use xxhash_rust::xxh3::xxh3_64;

use super::files::Candidate;
use super::reader::Reader;
use super::session::Job;
use crate::blocklist::Blocklist;
use crate::{Error, NativeBytes, Recorder, Result};

/// A file's times come from a clock that can lag by this much.
const FILE_CLOCK_LAG: Duration = Duration::from_millis(10);

/// Of a file's landmarks, every one of the first so many is kept, and then one in so many.
const LANDMARK_SPACING: usize = 8;

/// Where a session's files ended when it was forgotten. It holds none of their text, nor a hash of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ends {
    /// The size of its log.
    size: Seq,
    /// The latest time in its files, unless a part of it has no times of its own.
    latest: Option<Timestamp>,
    files: Vec<FileEnd>,
    /// A sample of its files' [`landmarks`].
    #[serde(default)]
    pub(crate) landmarks: Vec<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct FileEnd {
    format: FormatCode,
    /// A hash of the name by which its session knows it.
    key: Option<u64>,
    bookmark: Option<Bookmark>,
}

/// One forgetting of a session.
pub(super) struct Cut {
    at: Timestamp,
    ends: Ends,
}

/// What import may take of a file.
pub(super) enum Admitted {
    Whole,
    Part(Box<Candidate>),
    Nothing,
}

impl Ends {
    /// Reads a session of this store's that is about to be forgotten.
    pub(crate) async fn of(recorder: &Recorder, session: SessionId) -> Result<Self> {
        let mut job = Job::new(None, session, Vec::new());
        let is_whole = job.catch_up(recorder).await?;
        let mut is_dated = is_whole;
        let mut ends = Self { size: job.size, ..Self::default() };
        for extent in job.extents.iter().filter(|extent| extent.id != TrackId::TYPED) {
            let is_live = extent.id.source >= TrackId::HOOKS.source;
            let Some(source) = extent.source.as_ref().filter(|_| !is_live) else {
                is_dated = false;
                continue;
            };
            let mut end =
                FileEnd { format: extent.format, key: Some(hash(&source.key)), bookmark: None };
            if is_whole && source.role.is_conversation() {
                let mut stored = NativeBytes::new(recorder.records(&job.session), extent);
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
                let is_replaced = job.extents.iter().any(|other| {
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

    pub(crate) fn is_of_size(&self, size: Seq) -> bool {
        self.size == size
    }

    /// What the erased records among `seqs` still tell: how many lines each file had.
    async fn counted(recorder: &Recorder, job: &Job, seqs: std::ops::Range<Seq>) -> Result<Self> {
        let (mut lines, mut records) = (BTreeMap::new(), recorder.records(&job.session));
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

fn hash(key: &str) -> u64 {
    xxh3_64(key.as_bytes())
}

impl Cut {
    /// Each time that the job's session was forgotten, in order.
    pub(super) async fn all(
        recorder: &Recorder,
        blocklist: &Blocklist,
        job: &Job,
    ) -> Result<Vec<Self>> {
        let (mut cuts, mut start) = (Vec::new(), 0);
        for amended in job.amendments.iter().filter(|amended| amended.fate == Fate::Forgotten) {
            let ends = match blocklist.ends(&job.session).rfind(|ends| ends.is_of_size(amended.seq))
            {
                Some(ends) => Ends::clone(ends),
                None => Ends::counted(recorder, job, start..amended.seq).await?,
            };
            cuts.push(Self { at: amended.at, ends });
            start = amended.seq;
        }
        // Damage can have cost the log its amendment, and then only the time is known.
        let mut before = None;
        for at in blocklist.forgotten_at(&job.session) {
            if !cuts.iter().any(|cut| Some(cut.at) > before && cut.at <= *at) {
                cuts.push(Self { at: *at, ends: Ends::default() });
            }
            before = Some(*at);
        }
        cuts.sort_by_key(|cut| cut.at);
        Ok(cuts)
    }

    /// The forgetting of a session whose lines this file repeats, unless the store had them here before.
    fn of_original(
        blocklist: &Blocklist,
        job: &Job,
        file: &Candidate,
        identity: &Identity,
    ) -> Option<Self> {
        if identity.role != SourceRole::Transcript || !blocklist.has_landmarks() {
            return None;
        }
        let start = Reader::open(file, identity.role).ok()?.next_block().ok()?;
        let start = start[..start.len().min(LANDMARK_SPACING * 8)].concat();
        let found = landmarks(&start, identity.role)
            .into_iter()
            .filter_map(|mark| blocklist.landmark(mark));
        let (at, ends) = found.max_by_key(|(at, _)| *at)?;
        let ends = Ends { latest: ends.latest, ..Ends::default() };
        job.extents.iter().all(|extent| extent.appended_at >= at).then_some(Self { at, ends })
    }

    /// No forgotten line has a later time.
    pub(super) fn until(&self) -> Timestamp {
        self.ends.latest.unwrap_or(self.at)
    }

    /// Whether the file was written since, and is none of those that were forgotten.
    fn is_followed_by(&self, file: &Candidate, identity: &Identity) -> bool {
        let born = file.path.metadata().and_then(|metadata| metadata.created());
        let is_older = !born.is_ok_and(|born| is_since(born.into(), self.at));
        let may_be_it = |end: &FileEnd| match end.key {
            _ if end.format != identity.format => false,
            Some(key) => key == hash(&identity.key),
            None => is_older || identity.role != SourceRole::Side,
        };
        is_since(file.modified_at, self.at) && !self.ends.files.iter().any(may_be_it)
    }

    /// What is left of a conversation, or `None` if that cannot be told yet.
    fn apply(&self, bytes: Vec<u8>, file: &Candidate, identity: &Identity) -> Option<Vec<u8>> {
        let alike = self.ends.files.iter().filter(|end| end.format == identity.format);
        let mut bookmarks: Vec<Bookmark> = alike.filter_map(|end| end.bookmark).collect();
        if identity.role == SourceRole::Snapshot {
            bookmarks.retain(Bookmark::is_exact);
        }
        // A saved stream seldom has times, and each run is saved in a file of its own.
        if identity.role == SourceRole::Stream && self.is_followed_by(file, identity) {
            bookmarks.push(Bookmark::after_lines(0));
        }
        remainder(&bytes, identity.role, &bookmarks, self.until())
    }
}

fn is_since(file_time: Timestamp, at: Timestamp) -> bool {
    file_time.after(FILE_CLOCK_LAG) >= at
}

/// When the parent of a session that the store has never held was last forgotten.
pub(super) fn parent_forgotten_at(
    blocklist: &Blocklist,
    job: &Job,
    identity: &Identity,
) -> Option<Timestamp> {
    let parent = identity.parent.as_ref().filter(|_| job.size == 0)?;
    blocklist.forgotten_at(parent).last().copied()
}

/// How much of a file came after its session, or that session's parent, was forgotten.
pub(super) async fn admit(
    recorder: &Recorder,
    blocklist: &Blocklist,
    job: &Job,
    (file, identity): (&Candidate, &Identity),
) -> Result<Admitted> {
    let mut cuts = Cut::all(recorder, blocklist, job).await?;
    if cuts.is_empty() && identity.parent.is_none() {
        cuts.extend(Cut::of_original(blocklist, job, file, identity));
    }
    if cuts.is_empty() {
        let forgotten_at = parent_forgotten_at(blocklist, job, identity);
        let is_new = forgotten_at.is_none_or(|at| is_since(file.modified_at, at));
        return Ok(if is_new { Admitted::Whole } else { Admitted::Nothing });
    }
    if !identity.role.is_conversation() {
        let is_new = cuts.iter().all(|cut| cut.is_followed_by(file, identity));
        return Ok(if is_new { Admitted::Whole } else { Admitted::Nothing });
    }
    let mut bytes = Vec::new();
    Reader::open(file, identity.role)
        .and_then(|mut reader| reader.read_to_end(&mut bytes))
        .map_err(Error::file(&file.path))?;
    let rest = cuts.iter().try_fold(bytes, |bytes, cut| cut.apply(bytes, file, identity));
    // A file that has lost what was recorded of it since is rewritten, like any other.
    let mut sources = job.extents.iter().filter_map(|extent| extent.source.as_ref());
    let is_recorded = sources.any(|source| source.path == file.name);
    Ok(match rest.filter(|rest| is_recorded || !rest.is_empty()) {
        Some(rest) => Admitted::Part(Box::new(file.holding(rest.into()))),
        None => Admitted::Nothing,
    })
}
