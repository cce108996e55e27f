//! Imports only what a forgotten session's files have gained since it was forgotten.
//!
//! Each time that a session is forgotten, the start of its files is cut off. From then on the rest
//! stands for the whole file: it is compared, stored and perhaps cut again like any other.

use std::io::Read;
use std::time::Duration;

use turnseal_core::{Fate, SourceRole, Timestamp};
use turnseal_formats::{Bookmark, Identity, landmarks, new_part};

use super::candidate::Candidate;
use super::job::Job;
use super::policy::Policy;
use super::reader::FileReader;
use crate::integrity::{Blocklist, Ends, FileEnd, LANDMARK_SPACING, hash};
use crate::{Error, Result};

/// A file's times come from a clock that can lag by this much.
const FILE_CLOCK_LAG: Duration = Duration::from_millis(10);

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

impl Cut {
    /// Each time that the job's session was forgotten, in order.
    pub(super) async fn all(policy: &Policy, job: &Job) -> Result<Vec<Self>> {
        let (journal, blocklist) = (policy.journal(), &policy.blocklist);
        let (mut cuts, mut start) = (Vec::new(), 0);
        for amended in
            job.layout.amendments.iter().filter(|amended| amended.fate == Fate::Forgotten)
        {
            let ends = match blocklist.ends(&job.session).rfind(|ends| ends.size == amended.seq) {
                Some(ends) => Ends::clone(ends),
                None => Ends::counted(journal, &job.session, start..amended.seq).await?,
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

    /// The cut of a forgotten session whose lines this file copies, as a fork does. It does not
    /// apply if the store had the copy before.
    fn of_original(
        blocklist: &Blocklist,
        job: &Job,
        file: &Candidate,
        identity: &Identity,
    ) -> Option<Self> {
        if identity.role != SourceRole::Transcript || !blocklist.has_landmarks() {
            return None;
        }
        let start = FileReader::open(file, identity.role).ok()?.next_block().ok()?;
        let start = start[..start.len().min(LANDMARK_SPACING * 8)].concat();
        let found = landmarks(&start, identity.role)
            .into_iter()
            .filter_map(|digest| blocklist.landmark(digest));
        let (at, ends) = found.max_by_key(|(at, _)| *at)?;
        let ends = Ends { latest: ends.latest, ..Ends::default() };
        job.layout
            .extents
            .iter()
            .all(|extent| extent.appended_at >= at)
            .then_some(Self { at, ends })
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

    /// The part of a conversation after this cut, or `None` if the file cannot be read yet.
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
        new_part(&bytes, identity.role, &bookmarks, self.until())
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
    let parent = identity.parent.as_ref().filter(|_| job.layout.size == 0)?;
    blocklist.forgotten_at(parent).last().copied()
}

/// How much of a file came after its session, or that session's parent, was forgotten.
pub(super) async fn admit(
    policy: &Policy,
    job: &Job,
    file: &Candidate,
    identity: &Identity,
) -> Result<Admitted> {
    let (mut cuts, blocklist) = (Cut::all(policy, job).await?, &policy.blocklist);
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
    FileReader::open(file, identity.role)
        .and_then(|mut reader| reader.read_to_end(&mut bytes))
        .map_err(Error::file(&file.path))?;
    let rest = cuts.iter().try_fold(bytes, |bytes, cut| cut.apply(bytes, file, identity));
    // A file that has lost what was recorded of it since is rewritten, like any other.
    let mut sources = job.layout.extents.iter().filter_map(|extent| extent.source.as_ref());
    let is_recorded = sources.any(|source| source.path == file.name);
    Ok(match rest.filter(|rest| is_recorded || !rest.is_empty()) {
        Some(rest) => Admitted::Part(Box::new(file.holding(rest.into()))),
        None => Admitted::Nothing,
    })
}
