//! Files that hold several sessions' lines: a saved stream, and an agent's index.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::ops::Range;

use turnseal_core::SourceRole;
use turnseal_formats::{Encoding, Index, Side, Sorter};

use super::files::Candidate;
use super::reader::FileReader;
use super::session::File;

/// Each session of the stream, with its part of the file.
pub(super) fn split(file: &Candidate) -> io::Result<Vec<File>> {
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
            if sorter.sessions().len() < 2 || !super::masker::is_unfinished(&line) {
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
pub(super) fn split_index(file: &Candidate, mut index: Index) -> io::Result<Vec<File>> {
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

/// Reads only these spans, which are in order.
pub(super) struct Part<R> {
    pub(super) whole: R,
    pub(super) spans: std::vec::IntoIter<Range<u64>>,
    /// What is left of the current span, which starts where `whole` stands.
    pub(super) left: Range<u64>,
}

impl<R: Read> Read for Part<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.left.is_empty() {
            let Some(span) = self.spans.next() else { return Ok(0) };
            let gap = span.start.saturating_sub(self.left.end);
            io::copy(&mut self.whole.by_ref().take(gap), &mut io::sink())?;
            self.left = span;
        }
        let read = self.whole.by_ref().take(self.left.end - self.left.start).read(buffer)?;
        self.left.start += read as u64;
        Ok(read)
    }
}
