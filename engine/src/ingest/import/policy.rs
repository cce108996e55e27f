//! The policy of an import: which text and sessions it must keep out of the store, and whether it
//! writes at all.

use std::ops::Range;

use turnseal_core::{Fate, Record, Seq};
use turnseal_log::Append;
use turnseal_secrets::{Fingerprints, Rules};

use super::found_secrets::FoundSecrets;
use super::job::Job;
use super::masked::Masked;
use super::options::ImportOptions;
use crate::integrity::{Blocklist, Keyring, Remembered, signing};
use crate::journal::Journal;
use crate::{Error, Result};

pub(in crate::ingest) struct Policy {
    pub(in crate::ingest) keyring: Keyring,
    pub(super) options: ImportOptions,
    pub(in crate::ingest) blocklist: Blocklist,
    /// The blocklist's texts that are masked in every session.
    pub(super) everywhere: Option<Fingerprints>,
    /// The secrets that earlier imports masked. It is empty unless this one masks.
    pub(super) remembered: Remembered,
    /// What the rules find in any file of this import.
    pub(super) found: FoundSecrets,
}

impl Policy {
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
            found: FoundSecrets::default(),
        })
    }

    /// The policy of a live recording, whose only option is what to mask.
    pub(in crate::ingest) async fn live(keyring: &Keyring, mask: Option<Rules>) -> Result<Self> {
        Self::load(keyring, ImportOptions { mask, ..ImportOptions::default() }).await
    }

    /// A newly loaded policy, if something has been redacted or forgotten since this one was
    /// loaded.
    pub(in crate::ingest) async fn reloaded(&self) -> Result<Option<Self>> {
        let journal = self.journal();
        let knows_all = self.options.mask.is_none() || self.remembered.is_current(journal).await?;
        if knows_all && self.blocklist.is_current(journal).await? {
            return Ok(None);
        }
        Self::load(&self.keyring, self.options.clone()).await.map(Some)
    }

    pub(in crate::ingest) fn journal(&self) -> &Journal {
        &self.keyring.journal
    }

    pub(in crate::ingest) fn is_masking(&self) -> bool {
        self.options.mask.is_some() || self.blocklist.has_texts()
    }

    /// Appends to a log of `size` records, or in a dry run only says where the records would go.
    pub(super) async fn write(
        &self,
        append: Append,
        size: Seq,
        masked: &Masked,
    ) -> Result<Range<Seq>> {
        match self.options.dry_run {
            true => Ok(size..size + append.records.len() as u64),
            false => masked.write(&self.keyring, append).await,
        }
    }

    /// Whether a new track could bring back text that was redacted in records that are now lost.
    pub(super) async fn would_unredact(&self, job: &Job) -> Result<bool> {
        let last_loss = job.layout.amendments.iter().rfind(|amended| amended.fate == Fate::Lost);
        let is_past = last_loss.is_some_and(|loss| {
            job.layout.extents.iter().any(|e| e.source.is_some() && e.seqs().start > loss.seq)
        });
        if is_past || self.options.even_redacted {
            return Ok(false);
        }
        let (mut records, mut missing) = (self.journal().records(&job.session), 0);
        for seq in self.blocklist.redacted(&job.session) {
            missing += 1;
            // In a detached store, an erased record stands in for a lost one.
            let found = |_, record: &Record| missing -= i32::from(!record.is_erased());
            records.each(*seq..seq.saturating_add(1), found).await?;
        }
        Ok(missing > 0)
    }
}
