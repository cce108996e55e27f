//! Splits a file that holds several sessions' lines, a saved stream or an agent's index, into a
//! share for each.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use turnseal_core::SourceRole;
use turnseal_formats::{Encoding, Index, Side, Sorter};

use super::candidate::{Candidate, SessionFile};
use super::reader::{FileReader, is_unfinished};

/// Each session of the stream, with its part of the file.
pub(super) fn split(file: &Candidate) -> io::Result<Vec<SessionFile>> {
    let mut reader = FileReader::open(file, SourceRole::Stream)?;
    let mut sorter = Sorter::new(SourceRole::Stream, file.name.clone());
    let (mut parts, mut end, mut encoding) = (Vec::<Vec<Range<u64>>>::new(), 0, None);
    let mut deal = |placed: Vec<(usize, Range<u64>)>| {
        for (session, span) in placed {
            parts.resize(parts.len().max(session + 1), Vec::new());
            match parts[session].last_mut().filter(|last| last.end == span.start) {
                Some(last) => last.end = span.end,
                None => parts[session].push(span),
            }
        }
    };
    // What follows a fault is for the import of the parts to report.
    while let Some(lines) = reader.next_block().ok().filter(|lines| !lines.is_empty()) {
        for line in lines {
            let text = encoding.get_or_insert_with(|| Encoding::of(&line)).text(&line);
            let span = end..end + line.len() as u64;
            end = span.end;
            // A line that is still being written may yet name another session.
            if sorter.sessions().len() < 2 || !is_unfinished(&line) {
                deal(sorter.push(Side::Agent, &text, span));
            }
        }
    }
    deal(sorter.finish());
    let is_shared = parts.len() > 1;
    let each = parts.into_iter().zip(sorter.sessions());
    Ok(each
        .map(|(part, identity)| (file.part(is_shared.then(|| part.into())), identity.clone()))
        .collect())
}

/// Each session that an agent's index describes, with its lines.
///
/// The shares keep the file's cursor: an index lies among the agent's usual files, and would
/// otherwise cost every import a look at each session in it.
pub(super) fn split_index(file: &Candidate, mut index: Index) -> io::Result<Vec<SessionFile>> {
    let mut reader = FileReader::open(file, SourceRole::Stream)?;
    let (mut shares, mut end) = (BTreeMap::new(), 0);
    while let Some(lines) = Some(reader.next_block()?).filter(|lines| !lines.is_empty()) {
        for line in lines {
            let span = end..end + line.len() as u64;
            end = span.end;
            if let Some((identity, at)) = index.owner(&line) {
                let share = shares.entry(identity.session.clone());
                let (_, spans, latest) = share.or_insert((identity, Vec::new(), None));
                spans.push(span);
                *latest = at.max(*latest);
            }
        }
    }
    let share = |(identity, spans, latest): (_, Vec<Range<u64>>, Option<_>)| {
        let mut share = file.clone();
        // Another session's line must not make a forgotten one's look new.
        share.modified_at = latest.unwrap_or(file.modified_at);
        share.part = Some(spans.into());
        (share, identity)
    };
    Ok(shares.into_values().map(share).collect())
}
