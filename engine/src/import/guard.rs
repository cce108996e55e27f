//! Keeping text out of the store as files come in.
//!
//! Three things are masked: what the importer's rules find; texts that were redacted before, known
//! by keyed fingerprints; and in a new version of a file, the lines that are masked in an earlier one.

use std::io;
use std::ops::Range;

use bytes::Bytes;
use turnseal_core::{Fate, Record, RecordKind, Seq, SessionId, SourceRole};
use turnseal_formats::{Identity, before_open_text};
use turnseal_log::Append;
use turnseal_secrets::{Barred, Finder, MaskedLines, Scanner};

use super::ImportOptions;
use super::files::Candidate;
use super::reader::Reader;
use super::session::Job;
use crate::bars::Bars;
use crate::model::Extent;
use crate::{NativeBytes, Recorder, Result, Rules};

/// A file that is not cut at lines is masked this much at a time, so that no cut splits a secret.
const UNCUT_BYTES_MAX: usize = 64 << 20;

pub(super) struct Guard {
    options: ImportOptions,
    pub(super) bars: Bars,
    everywhere: Option<Barred>,
}

/// The guard for one file.
pub(super) struct Masker<'a> {
    guard: &'a Guard,
    own: Option<Barred>,
    earlier: MaskedLines,
    /// The stored start of a line whose rest is coming.
    unfinished: Option<Record>,
}

impl Guard {
    pub(super) async fn load(recorder: &Recorder, options: ImportOptions) -> Result<Self> {
        let bars = Bars::load(recorder).await?;
        Ok(Self { options, everywhere: bars.texts(None), bars })
    }

    /// A new guard, if something has been redacted or forgotten since this one was loaded.
    pub(super) async fn reloaded(&self, recorder: &Recorder) -> Result<Option<Self>> {
        if self.bars.are_current(recorder).await? {
            return Ok(None);
        }
        Self::load(recorder, self.options.clone()).await.map(Some)
    }

    pub(super) fn is_forgotten(&self, job: &Job, identity: &Identity) -> bool {
        job.amendments.iter().any(|amended| amended.fate == Fate::Forgotten)
            || self.is_barred(identity)
    }

    fn is_barred(&self, identity: &Identity) -> bool {
        [&identity.session].into_iter().chain(&identity.parent).any(|id| self.bars.is_forgotten(id))
    }

    pub(super) fn dry_run(&self) -> bool {
        self.options.dry_run
    }

    /// Appends to a log of `size` records, or in a dry run only says where the records would go.
    pub(super) async fn write(
        &self,
        recorder: &Recorder,
        append: Append,
        size: Seq,
    ) -> Result<Range<Seq>> {
        match self.dry_run() {
            true => Ok(size..size + append.records.len() as u64),
            false => recorder.write(append).await,
        }
    }

    fn plain_masker(&self, session: &SessionId) -> Masker<'_> {
        let (own, earlier) = (self.bars.texts(Some(session)), MaskedLines::default());
        Masker { guard: self, own, earlier, unfinished: None }
    }

    /// Whether a new strand could bring back text that was redacted in records that are now lost.
    pub(super) async fn would_unredact(&self, recorder: &Recorder, job: &Job) -> Result<bool> {
        let last_loss = job.amendments.iter().rfind(|amended| amended.fate == Fate::Lost);
        let is_past = last_loss.is_some_and(|loss| {
            job.extents.iter().any(|e| e.source.is_some() && e.seqs().start > loss.seq)
        });
        let (mut records, mut missing) = (recorder.records(&job.session), 0);
        for seq in self
            .bars
            .redacted(&job.session)
            .iter()
            .filter(|_| !is_past && !self.options.even_redacted)
        {
            missing += 1;
            records.each(*seq..seq.saturating_add(1), |_, _| missing -= 1).await?;
        }
        Ok(missing > 0)
    }

    pub(super) async fn masker(
        &self,
        recorder: &Recorder,
        job: &Job,
        strand: &Extent,
    ) -> Result<Masker<'_>> {
        let mut masker = self.plain_masker(&job.session);
        for extent in
            job.extents.iter().filter(|extent| extent.masked > 0 && extent.id != strand.id)
        {
            let mut stored = NativeBytes::new(recorder.records(&job.session), extent);
            while let Some(records) = stored.next_records().await? {
                records
                    .iter()
                    .filter(|record| record.is_masked)
                    .for_each(|record| masker.earlier.insert(&record.payload));
            }
        }
        if let Some(run) = strand.runs.last().filter(|_| !masker.finders().is_empty()) {
            let keep = |_, last: &Record| {
                masker.unfinished = Some(last.clone()).filter(|last| !last.payload.ends_with(b"\n"))
            };
            recorder.records(&job.session).each(run.end - 1..run.end, keep).await?;
        }
        Ok(masker)
    }
}

/// The guard for whole lines that come from no file.
pub(crate) struct LiveGuard(Guard);

impl LiveGuard {
    pub(crate) async fn load(recorder: &Recorder, mask: Option<Rules>) -> Result<Self> {
        Guard::load(recorder, ImportOptions { mask, ..ImportOptions::default() }).await.map(Self)
    }

    pub(crate) async fn refresh(&mut self, recorder: &Recorder) -> Result<()> {
        self.0.reloaded(recorder).await?.into_iter().for_each(|guard| self.0 = guard);
        Ok(())
    }

    pub(crate) fn is_masking(&self) -> bool {
        self.0.options.mask.is_some() || self.0.bars.has_texts()
    }

    pub(crate) fn is_forgotten(&self, identity: &Identity) -> bool {
        self.0.is_barred(identity)
    }

    pub(crate) fn mask(&self, session: &SessionId, records: &mut [Record]) {
        self.0.plain_masker(session).mask(records);
    }
}

impl Masker<'_> {
    fn finders(&self) -> Vec<Finder<'_>> {
        let barred = self.guard.everywhere.iter().chain(&self.own).map(Finder::Barred);
        self.guard.options.mask.iter().map(Finder::Rules).chain(barred).collect()
    }

    /// The next payloads to mask together.
    pub(super) fn next_block(
        &self,
        reader: &mut Reader,
        file: &Candidate,
        role: SourceRole,
    ) -> io::Result<Vec<Bytes>> {
        let mut payloads = reader.next_block()?;
        if role == SourceRole::Stream && !self.finders().is_empty() {
            while let Some(open) = before_open_text(payloads.iter().map(|line| &line[..]))
                && payloads.iter().map(Bytes::len).sum::<usize>() < UNCUT_BYTES_MAX
            {
                let more = reader.next_block()?;
                if more.is_empty() {
                    payloads.truncate(if file.is_fresh() { open } else { usize::MAX });
                    break;
                }
                payloads.extend(more);
            }
        }
        if role.is_conversation() {
            // Half a secret is no match for a rule, so a line that is still being written waits.
            payloads.pop_if(|last| self.guard.options.mask.is_some() && is_unfinished(last));
        } else if !self.finders().is_empty() {
            while payloads.iter().map(Bytes::len).sum::<usize>() < UNCUT_BYTES_MAX
                && let more = reader.next_block()?
                && !more.is_empty()
            {
                payloads.extend(more);
            }
        }
        Ok(payloads)
    }

    /// Masks the records, and returns how many it changed.
    pub(super) fn mask(&mut self, records: &mut [Record]) -> u64 {
        for record in records.iter_mut().filter(|record| record.kind == RecordKind::NATIVE) {
            if let Some(payload) = self.earlier.mask(&record.payload) {
                *record = record.masked(payload);
            }
        }
        let (unfinished, finders) = (self.unfinished.take(), self.finders());
        if !finders.is_empty() {
            let mut scanner = Scanner::new(finders);
            unfinished.iter().for_each(|record| scanner.feed(0, record));
            (1..).zip(&*records).for_each(|(place, record)| scanner.feed(place, record));
            for (place, payload) in scanner.finish().masked.split_off(&1) {
                let record = &mut records[place as usize - 1];
                *record = record.masked(payload);
            }
        }
        records.iter().filter(|record| record.is_masked).count() as u64
    }
}

pub(super) fn is_unfinished(line: &[u8]) -> bool {
    let text = || line.iter().copied().filter(|byte| matches!(byte, 1..0x80)).collect::<Vec<u8>>();
    !line.ends_with(b"\n")
        && !line.ends_with(b"\n\0")
        && serde_json::from_slice::<serde::de::IgnoredAny>(&text())
            .is_err_and(|error| error.is_eof())
}
