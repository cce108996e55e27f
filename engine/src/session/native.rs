//! The bytes of an imported file.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;

use bytes::Bytes;
use turnseal_core::{RecordKind, Seq, SessionId, SourceRole, StrandId, path};

use super::Session;
use crate::model::Extent;
use crate::records::Records;
use crate::{Error, Recorder, Result};

/// One version of a file, byte for byte, a chunk at a time.
pub struct NativeBytes {
    records: Records,
    strand: StrandId,
    runs: VecDeque<Range<Seq>>,
}

/// How a file compares with the stored bytes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Comparison {
    /// It begins with all of them, and has been read to their end.
    Covers,
    /// It is a shorter start of them.
    Shorter,
    Differs,
}

impl Session {
    /// One of the files in view: `source` is its number, path or name. Without it, the latest transcript.
    pub fn native(&self, source: Option<&str>) -> Result<NativeBytes> {
        let mut extents = self.view.iter().map(|at| &self.overview.strands[*at].extent);
        let found = extents.rfind(|extent| match (&extent.source, source) {
            (Some(file), None) => file.role == SourceRole::Transcript,
            (Some(file), Some(wanted)) => {
                [&extent.id.source.to_string(), &file.path, &file.key, path::file_name(&file.path)]
                    .contains(&wanted)
            }
            (None, _) => false,
        });
        let wanted = source
            .map_or_else(|| "imported transcript".to_owned(), |name| format!("source `{name}`"));
        let extent =
            found.ok_or_else(|| Error::NoSuchSource { session: self.id().clone(), wanted })?;
        Ok(self.native_of(extent))
    }

    pub(crate) fn native_of(&self, extent: &Extent) -> NativeBytes {
        let mut bytes = NativeBytes::new(&self.recorder, self.id(), extent);
        // The index of a damaged log does not know whose the lost records were.
        if self.overview.damaged {
            bytes.runs = std::iter::once(extent.seqs().start..self.summary.records).collect();
        }
        bytes
    }
}

impl NativeBytes {
    pub(crate) fn new(recorder: &Recorder, session: &SessionId, extent: &Extent) -> Self {
        Self {
            records: recorder.records(session),
            strand: extent.id,
            runs: extent.runs.clone().into(),
        }
    }

    /// The next pieces of the file, or `None` at its end. It fails rather than skip lost bytes.
    pub async fn next(&mut self) -> Result<Option<Vec<Bytes>>> {
        while let Some(run) = self.runs.front_mut() {
            let stretch = self.records.next(run).await?;
            self.records.ensure_whole()?;
            if let Some(stretch) = stretch {
                let records = stretch.iter().map(|(_, record)| record);
                let own =
                    records.filter(|r| r.strand == self.strand && r.kind == RecordKind::NATIVE);
                return Ok(Some(own.map(|record| record.payload.clone()).collect()));
            }
            self.runs.pop_front();
        }
        Ok(None)
    }

    /// Reads `file` beside the stored bytes. It blocks; the inner error is the file's.
    pub(crate) async fn compare(mut self, file: &mut impl Read) -> Result<io::Result<Comparison>> {
        let mut found = Vec::new();
        while let Some(pieces) = self.next().await? {
            let stored = pieces.concat();
            found.clear();
            if let Err(error) = file.take(stored.len() as u64).read_to_end(&mut found) {
                return Ok(Err(error));
            }
            if found != stored {
                return Ok(Ok(if stored.starts_with(&found) {
                    Comparison::Shorter
                } else {
                    Comparison::Differs
                }));
            }
        }
        Ok(Ok(Comparison::Covers))
    }
}
