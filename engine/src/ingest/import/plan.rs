//! Decides whether a file continues a track of its session's log, starts a new one, or adds
//! nothing.

use std::io::Read;

use turnseal_core::{Source, TrackId};
use turnseal_formats::Identity;
use turnseal_secrets::stands_for;

use super::candidate::Candidate;
use super::job::Job;
use super::reader::FileReader;
use crate::journal::Journal;
use crate::read::{Comparison, Extent, NativeBytes, is_record_of};
use crate::{Error, Result};

/// A follower compares a file whole only up to this size.
const COMPARED_BYTES_MAX: u64 = 1 << 20;

/// Whether a stored name is this one. A redaction can have masked part of it.
fn is_named(stored: &str, name: &str) -> bool {
    stands_for(stored.as_bytes(), name.as_bytes())
}

impl Job {
    /// The track that the file's new bytes go to, with a reader that stands at the first of them;
    /// or `None` for an older copy of a file that the log has.
    pub(super) async fn plan(
        &self,
        journal: &Journal,
        file: &Candidate,
        identity: &Identity,
    ) -> Result<Option<(FileReader, Extent)>> {
        let open = || FileReader::open(file, identity.role).map_err(Error::file(&file.path));
        let stored = |extent| NativeBytes::new(journal.records(&self.session), extent);
        let is_file =
            |source: &Source| is_named(&source.key, &identity.key) && source.role == identity.role;
        let mut number = self
            .layout
            .extents
            .iter()
            .find(|e| e.source.as_ref().is_some_and(is_file))
            .map(|e| e.id.source);
        // A track that has lost its opening record can be matched to a file only by its content.
        for extent in
            self.layout.extents.iter().filter(|e| e.is_headless() && e.format == identity.format)
        {
            let is_named = self
                .layout
                .extents
                .iter()
                .any(|e| e.id.source == extent.id.source && e.source.is_some());
            if number.is_none() && !is_named && has_remains(stored(extent), open()?, file).await? {
                number = Some(extent.id.source);
            }
        }
        let mut versions: Vec<&Extent> =
            self.layout.extents.iter().filter(|e| Some(e.id.source) == number).collect();
        let last = versions.iter().map(|version| version.id).max();
        versions.sort_by_key(|version| (version.is_stale(), std::cmp::Reverse(version.id)));
        if let Some(latest) =
            versions.first().filter(|_| self.is_following && self.layout.amendments.is_empty())
            && let Some(reader) = self.resume(journal, latest, file).await?
        {
            return Ok(Some((reader, (*latest).clone())));
        }
        let mut heals = false;
        for (age, version) in versions.iter().enumerate() {
            let mut reader = open()?;
            let is_cut = version.is_headless()
                || self.layout.amendments.iter().any(|a| a.may_have_cut(version));
            let comparison = match stored(version).compare(&mut reader).await {
                Err(Error::Store(turnseal_log::Error::Damaged(_))) => None,
                comparison => {
                    Some(comparison?.map_err(Error::file(&file.path))?).filter(|_| !is_cut)
                }
            };
            let is_same_file = file.has_shrunk
                || version.source.as_ref().is_some_and(|source| is_named(&source.path, &file.name));
            match comparison {
                // The file is now the only whole copy, so it is imported again.
                None if age == 0 => {
                    heals = has_remains(stored(version), open()?, file).await?;
                    break;
                }
                Some(Comparison::Covers) if age == 0 => {
                    return Ok(Some((reader, (*version).clone())));
                }
                Some(Comparison::Covers)
                    if reader.next_block().is_ok_and(|rest| rest.is_empty()) =>
                {
                    return Ok(None);
                }
                Some(Comparison::Shorter) if !is_same_file => return Ok(None),
                _ if is_same_file => break,
                _ => {}
            }
        }
        let id = match last {
            Some(last) => TrackId { generation: last.generation + 1, ..last },
            None => self.new_track(),
        };
        let current = versions.first().and_then(|version| version.source.as_ref());
        let is_stale = current
            .filter(|source| !heals && !is_named(&source.path, &file.name))
            .is_some_and(|source| {
                let modified =
                    std::fs::metadata(&source.path).and_then(|metadata| metadata.modified());
                file.modified_at < modified.map_or(source.modified_at, Into::into)
            });
        let source = Source { is_stale, heals, ..identity.source(&file.name, file.modified_at) };
        Ok(Some((
            open()?,
            Extent { id, format: identity.format, source: Some(source), ..Extent::default() },
        )))
    }

    /// A reader at the end of what the track has of a large file, if its last record is still there.
    async fn resume(
        &self,
        journal: &Journal,
        track: &Extent,
        file: &Candidate,
    ) -> Result<Option<FileReader>> {
        let (end, mut last) = (track.seqs().end, None);
        if track.native_bytes < COMPARED_BYTES_MAX || track.is_headless() {
            return Ok(None);
        }
        journal
            .records(&self.session)
            .each(end - 1..end, |_, record| last = Some(record.clone()))
            .await?;
        let resumed = last.and_then(|last| {
            let offset = track.native_bytes.checked_sub(last.payload.len() as u64)?;
            let (mut reader, mut found) =
                (FileReader::open_at(file, offset).ok()??, vec![0; last.payload.len()]);
            reader.read_exact(&mut found).ok()?;
            is_record_of(&last, &found).then_some(reader)
        });
        Ok(resumed)
    }
}

/// Whether the file holds, in order, every record of a track that can still be read.
async fn has_remains(
    mut stored: NativeBytes,
    mut reader: FileReader,
    file: &Candidate,
) -> Result<bool> {
    let mut lines = Vec::new().into_iter();
    while let Some(records) = stored.next_records().await? {
        for record in records {
            while !lines.any(|line: bytes::Bytes| is_record_of(&record, &line)) {
                lines = reader.next_block().map_err(Error::file(&file.path))?.into_iter();
                if lines.len() == 0 {
                    return Ok(false);
                }
            }
        }
    }
    Ok(true)
}
