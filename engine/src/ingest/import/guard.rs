//! Keeping text out of the store as files come in.

use std::ops::Range;

use turnseal_core::{Fate, Record, Seq, SessionId, Timestamp};
use turnseal_formats::Identity;
use turnseal_log::Append;
use turnseal_secrets::{Fingerprints, Rules};

use super::ImportOptions;
use super::foreseen::Foreseen;
use super::masker::{Masked, Masker};
use super::session::Job;
use crate::integrity::blocklist::Blocklist;
use crate::integrity::keys::keyring::Keyring;
use crate::integrity::keys::signing;
use crate::integrity::secrets::remembered::Remembered;
use crate::journal::logs::Journal;
use crate::read::model::Extent;
use crate::read::session::native::NativeBytes;
use crate::{Error, Result};

pub(super) struct Guard {
    keyring: Keyring,
    pub(super) options: ImportOptions,
    pub(super) blocklist: Blocklist,
    pub(super) everywhere: Option<Fingerprints>,
    /// Empty unless it masks.
    pub(super) remembered: Remembered,
    /// What the rules find in any file of this import.
    pub(super) foreseen: Foreseen,
}

impl Guard {
    pub(super) async fn load(keyring: &Keyring, options: ImportOptions) -> Result<Self> {
        let blocklist = match signing::blocklist(keyring).await {
            // A dry run stores nothing, so nothing can come back.
            Err(Error::KeyMissing(_) | Error::OtherKey(_) | Error::NoKeys) if options.dry_run => {
                Blocklist::read(&keyring.journal).await?
            }
            blocklist => blocklist?,
        };
        let remembered = match options.mask {
            Some(_) => Remembered::load(keyring).await?,
            None => Remembered::default(),
        };
        Ok(Self {
            keyring: keyring.clone(),
            options,
            everywhere: blocklist.texts(None),
            blocklist,
            remembered,
            foreseen: Foreseen::default(),
        })
    }

    /// A new guard, if something has been redacted or forgotten since this one was loaded.
    pub(super) async fn reloaded(&self) -> Result<Option<Self>> {
        let journal = &self.keyring.journal;
        let knows_all = self.options.mask.is_none() || self.remembered.is_current(journal).await?;
        if knows_all && self.blocklist.are_current(journal).await? {
            return Ok(None);
        }
        Self::load(&self.keyring, self.options.clone()).await.map(Some)
    }

    pub(super) fn dry_run(&self) -> bool {
        self.options.dry_run
    }

    /// Appends to a log of `size` records, or in a dry run only says where the records would go.
    pub(super) async fn write(
        &self,
        append: Append,
        size: Seq,
        masked: &Masked,
    ) -> Result<Range<Seq>> {
        match self.dry_run() {
            true => Ok(size..size + append.records.len() as u64),
            false => masked.write(&self.keyring, append).await,
        }
    }

    /// Whether a new track could bring back text that was redacted in records that are now lost.
    pub(super) async fn would_unredact(&self, journal: &Journal, job: &Job) -> Result<bool> {
        let last_loss = job.layout.amendments.iter().rfind(|amended| amended.fate == Fate::Lost);
        let is_past = last_loss.is_some_and(|loss| {
            job.layout.extents.iter().any(|e| e.source.is_some() && e.seqs().start > loss.seq)
        });
        let (mut records, mut missing) = (journal.records(&job.session), 0);
        for seq in self
            .blocklist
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
        journal: &Journal,
        job: &Job,
        track: &Extent,
    ) -> Result<Masker<'_>> {
        let mut masker =
            Masker::new(self, &job.session, track.source.as_ref().and_then(|s| s.parent.as_ref()));
        for extent in
            job.layout.extents.iter().filter(|extent| extent.masked > 0 && extent.id != track.id)
        {
            let mut stored = NativeBytes::new(journal.records(&job.session), extent);
            while let Some(records) = stored.next_records().await? {
                records
                    .iter()
                    .filter(|record| record.is_masked)
                    .for_each(|record| masker.earlier.insert(&record.payload));
            }
        }
        if let Some(run) = track.runs.last().filter(|_| !masker.finders().is_empty()) {
            let keep = |_, last: &Record| {
                masker.unfinished = Some(last.clone()).filter(|last| !last.payload.ends_with(b"\n"))
            };
            journal.records(&job.session).each(run.end - 1..run.end, keep).await?;
        }
        Ok(masker)
    }
}

/// The guard for whole lines that come from no file.
pub(crate) struct RecordingGuard(Guard);

impl RecordingGuard {
    pub(crate) async fn load(keyring: &Keyring, mask: Option<Rules>) -> Result<Self> {
        Guard::load(keyring, ImportOptions { mask, ..ImportOptions::default() }).await.map(Self)
    }

    pub(crate) async fn refresh(&mut self) -> Result<()> {
        self.0.reloaded().await?.into_iter().for_each(|guard| self.0 = guard);
        Ok(())
    }

    pub(crate) fn is_masking(&self) -> bool {
        self.0.options.mask.is_some() || self.0.blocklist.has_texts()
    }

    /// Each time that the session was forgotten, in order.
    pub(crate) fn forgotten_at(&self, session: &SessionId) -> &[Timestamp] {
        self.0.blocklist.forgotten_at(session)
    }

    pub(crate) fn mask(&self, identity: &Identity, records: &mut [Record]) -> Masked {
        Masker::new(&self.0, &identity.session, identity.parent.as_ref()).mask(records)
    }
}
