//! Finds the session that a file belongs to.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read};
use std::path::Path;

use turnseal_core::{RECORD_BYTES_MAX, Seq, SessionId, SourceRole};
use turnseal_formats::{Format, Identity, Index, Probe, Verdict, is_row_track};

use super::candidate::{Candidate, SessionFile};
use super::reader::{FileReader, check_expansion};
use super::report::Finding;
use super::split::{split, split_index};
use crate::Result;
use crate::journal::Journal;
use crate::read::{Comparison, Extent, NativeBytes, Overview};

const PROBE_BYTES: u64 = 16 << 10;

/// What was last imported from a path.
pub(super) struct Known {
    identity: Identity,
    extent: Extent,
}

impl Known {
    pub(super) fn index(stored: &BTreeMap<SessionId, (Seq, Overview)>) -> HashMap<String, Self> {
        let tracks =
            stored.iter().flat_map(|(id, (_, o))| o.tracks.iter().map(move |s| (id, &s.extent)));
        let mut known: Vec<_> =
            tracks.filter_map(|(session, extent)| Self::new(session, extent)).collect();
        known.sort_by_key(|(_, known)| known.extent.appended_at);
        known.into_iter().collect()
    }

    fn new(session: &SessionId, extent: &Extent) -> Option<(String, Self)> {
        // A row track is no copy of its database. That holds credentials, and must never be
        // imported whole, even if it stops looking like a database.
        let source = extent
            .source
            .clone()
            .filter(|source| !is_row_track(source) && source.role != SourceRole::Stream)?;
        let identity = Identity {
            agent: source.agent,
            format: extent.format,
            session: session.clone(),
            native_id: source.native_id,
            parent: source.parent,
            role: source.role,
            key: source.key,
        };
        Some((source.path, Self { identity, extent: extent.clone() }))
    }

    async fn is_continued_by(&self, journal: &Journal, file: &Candidate) -> bool {
        let Ok(mut reader) = FileReader::open(file, self.identity.role) else { return false };
        let stored = NativeBytes::new(journal.records(&self.identity.session), &self.extent);
        self.extent.native_bytes > 0
            && matches!(stored.compare(&mut reader).await, Ok(Ok(Comparison::Covers)))
    }
}

/// Identifies the file, or each session's share of it. The error is the finding to report, or
/// `None` for a file to ignore.
///
/// A file stays with the session that it was imported into, unless it now holds another: so one
/// that has grown is not split in two, and one that was emptied or garbled counts as rewritten.
pub(super) async fn identify(
    journal: &Journal,
    file: &Candidate,
    known: Option<&Known>,
) -> Result<Vec<SessionFile>, Option<Finding>> {
    let whole = |identity| {
        let project_file = project_file(file, &identity);
        let companions = companions(&file.name, &identity);
        Ok([(file.clone(), identity)].into_iter().chain(project_file).chain(companions).collect())
    };
    if let Some(companion) = as_companion(file) {
        return Ok(vec![companion]);
    }
    if let Some(identity) = side_file(file) {
        return whole(identity);
    }
    let failed = |cause: String| Some(Finding::Failed { cause });
    if let Some(index) = Index::at(&file.name) {
        return split_index(file, index).map_err(|cause| failed(cause.to_string()));
    }
    let is_expected = file.is_named || Format::is_session_name(&file.name);
    let verdict =
        probe(file, is_expected || known.is_some()).map_err(|cause| failed(cause.to_string()))?;
    let refuse = |cause, is_unsupported| match file.is_named {
        true => Err(failed(format!("not a session: {cause}"))),
        false => Err(Some(Finding::Skipped { cause, is_unsupported })),
    };
    match (verdict, known) {
        (Verdict::Found(found), Some(known))
            if found.session != known.identity.session
                && !known.is_continued_by(journal, file).await =>
        {
            whole(found)
        }
        (Verdict::Stream, _) => match split(file).map_err(|cause| failed(cause.to_string()))? {
            parts if parts.is_empty() => Err(Some(Finding::Waiting)),
            parts => Ok(parts),
        },
        (_, Some(known)) => whole(known.identity.clone()),
        (Verdict::Found(found), None) => whole(found),
        (Verdict::Empty, None) => Err(None),
        _ if !is_expected => Err(None),
        (Verdict::Unfinished, None) => Err(Some(Finding::Waiting)),
        (Verdict::LineTooLong, None) => Err(failed(format!(
            "a line is longer than the limit of {} MiB",
            RECORD_BYTES_MAX >> 20
        ))),
        (Verdict::Foreign(cause), None) => refuse(cause, false),
        (Verdict::Unsupported(agent), None) => {
            refuse(format!("it was written by {agent}, whose files cannot be imported"), true)
        }
    }
}

fn read_start(path: &str) -> Option<Vec<u8>> {
    let (file, mut start) = (Candidate::at(Path::new(path))?, Vec::new());
    let reader = FileReader::open(&file, SourceRole::Transcript).ok()?;
    reader.take(PROBE_BYTES).read_to_end(&mut start).ok().map(|_| start)
}

/// A companion is imported whatever it holds, so it must not be a link to some other file.
fn companions(transcript: &str, identity: &Identity) -> Vec<SessionFile> {
    let all = Format::companions(transcript, identity, &read_start).into_iter();
    let all =
        all.filter(|(path, _)| identity.role.is_conversation() && !Path::new(path).is_symlink());
    all.filter_map(|(path, identity)| Some((Candidate::at(Path::new(&path))?, identity))).collect()
}

/// The file as a companion of the transcript beside it, if it is one.
fn as_companion(file: &Candidate) -> Option<SessionFile> {
    Format::described_by(&file.name).find_map(|path| {
        let transcript = Candidate::at(Path::new(&path))?;
        let Verdict::Found(identity) = probe(&transcript, true).ok()? else { return None };
        companions(&path, &identity).into_iter().find(|(other, _)| other.name == file.name)
    })
}

fn project_file(file: &Candidate, identity: &Identity) -> Option<SessionFile> {
    let (path, identity) = Format::project_file(&file.name, identity, &read_start)?;
    let mut project_file = Candidate::at(Path::new(&path))?;
    // Its own time says nothing about this session.
    project_file.modified_at = file.modified_at;
    Some((project_file, identity))
}

/// A side file is imported whatever it holds, so a link must not lead out of the session's folder.
fn side_file(file: &Candidate) -> Option<Identity> {
    let identity = Format::side_file(&file.name)?;
    let target = Format::side_file(&file.path.canonicalize().ok()?.to_string_lossy())?;
    (target == identity).then_some(identity)
}

fn probe(file: &Candidate, is_expected: bool) -> io::Result<Verdict> {
    let mut reader = FileReader::open(file, SourceRole::Transcript)?;
    let (mut probe, mut bytes) = (Probe::new(&file.name), Vec::new());
    for round in 0_u64.. {
        bytes.clear();
        let read = reader.by_ref().take(PROBE_BYTES).read_to_end(&mut bytes);
        // Among other files, only one that opens like JSON is worth reading on.
        if round == 0 && !is_expected && !bytes.iter().take(8).any(|byte| *byte == b'{') {
            return Ok(Verdict::Empty);
        }
        if round == 0 {
            check_expansion(file)?;
        }
        if let Some(verdict) = probe.push(&bytes) {
            return Ok(verdict);
        }
        match read {
            Ok(0) => break,
            Ok(_) => {}
            // What came before the fault is still worth having; reading it will report the fault.
            Err(cause) => {
                return Some(probe.finish())
                    .filter(|v| matches!(v, Verdict::Found(_)))
                    .ok_or(cause);
            }
        }
    }
    Ok(probe.finish())
}
