//! Getting over damage, and preparing for it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use turnseal_core::{Fate, SessionId};
use turnseal_log::IfAbsent;

use crate::import::{LOCK, reread};
use crate::model::{Catalog, Overview, Part, decode};
use crate::{Finding, ImportOptions, Order, Problem, Recorder, Result, Verification};

/// What [`Recorder::repair`] did.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Repair {
    /// Damage that was undone, byte for byte.
    pub mended: Vec<Problem>,
    /// Records that are gone, as their logs now say. What was left of their bytes is in `torn/`.
    pub lost: Vec<Problem>,
    /// How many files of those sessions were taken in anew from where their agents keep them.
    pub healed_files: u64,
    /// Sessions that have lost records, now or earlier, and have had no file taken in since.
    pub unhealed: Vec<SessionId>,
    /// Those of them whose files were left out, as they could bring redacted text back.
    pub withheld: Vec<SessionId>,
    /// The store afterwards. Any problem left is one that no accident explains.
    pub verification: Verification,
}

impl Recorder {
    /// Mends what a CRC or a source file can put right, sets other damage aside and records what it
    /// cost, rebuilds the index, and imports the affected sessions' files again, from where they were found or from `paths`.
    pub async fn repair(&self, paths: &[PathBuf], order: &Order) -> Result<Repair> {
        let lock = self.wait_for_lock(LOCK, || ()).await?;
        // A lost record can be the only one that says where a file lay, but a cache may remember.
        let cached = self.store.tables().await?.scan(Overview::TABLE).await?;
        // The key's own record may be among what is damaged. Without it, a loss waits to be accepted.
        let mut sign_off = order.unsigned_sign_off();
        sign_off.key = self.unrecorded_key().await.ok();
        let has_key = sign_off.key.is_some();
        let repairs = self.store.repair(sign_off, Arc::new(reread)).await?;
        self.store.scrub(false).await?;
        if has_key {
            self.signing_key().await?;
        }
        self.confirm_all().await?;
        drop(lock);

        let stored = Catalog::open(self).await?.into_own();
        let bereft: BTreeSet<_> = stored
            .iter()
            .filter(|(_, (_, o))| o.has(Fate::Lost))
            .map(|(id, _)| id.clone())
            .collect();
        let is_bereft = |key: &[u8]| bereft.iter().any(|id| key.ends_with(id.as_str().as_bytes()));
        let remembered = cached
            .iter()
            .filter(|(key, _)| is_bereft(key))
            .filter_map(|(_, row)| decode::<Overview>(row, |_| true));
        let overviews = remembered.chain(bereft.iter().map(|id| stored[id].1.clone()));
        let sources =
            overviews.flat_map(|overview| overview.tracks).filter_map(|track| track.extent.source);
        let mut paths: Vec<PathBuf> =
            sources.map(|source| source.path.into()).chain(paths.iter().cloned()).collect();
        paths.retain(|path| path.exists() && !bereft.is_empty());
        let options = ImportOptions { only: Some(bereft.clone()), ..ImportOptions::default() };
        let report = self.import_with(&paths, options, Default::default()).await?;
        let failed =
            report.notes.iter().filter(|note| matches!(note.finding, Finding::Failed { .. }));
        let failed: BTreeSet<_> = failed.filter_map(|note| note.session.clone()).collect();

        let withheld = report.notes.iter().filter(|note| note.finding == Finding::Withheld);
        let withheld: BTreeSet<_> = withheld.filter_map(|note| note.session.clone()).collect();
        let mut stored = Catalog::open(self).await?.into_own();
        stored.retain(|id, (_, overview)| {
            bereft.contains(id) && (failed.contains(id) || !overview.is_healed())
        });
        Ok(Repair {
            mended: repairs.mended.into_iter().map(Problem::from).collect(),
            lost: repairs.lost.into_iter().map(Problem::from).collect(),
            withheld: withheld.into_iter().collect(),
            healed_files: report.files,
            unhealed: stored.into_keys().collect(),
            verification: self.verify().await?,
        })
    }

    /// Copies the store into a new or empty `folder`, while writers go on, and verifies the copy.
    ///
    /// The copy is a local store with all that was acknowledged before the call, and without keys.
    pub async fn backup(&self, folder: &Path) -> Result<Verification> {
        self.store.backup(folder.to_owned()).await?;
        let copy = Self::new(turnseal_log::local(folder, IfAbsent::Fail)?);
        copy.verify().await
    }
}
