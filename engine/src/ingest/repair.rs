//! Repairs a store, and then imports again the files of the sessions that lost records.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use turnseal_core::{Fate, SessionId};

use super::import;
use super::import::ImportOptions;
use super::import::reader::reread;
use super::import::report::Finding;
use crate::integrity::{Integrity, Order, Problem, Verification, mend, verify};
use crate::journal::{IMPORT_LOCK, decode};
use crate::read::{Catalog, Overview, Part};
use crate::{Result, boxed};

/// What [`Recorder::repair`](crate::Recorder::repair) did.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Repair {
    /// Damage that was undone, byte for byte.
    pub mended: Vec<Problem>,
    /// Records that are gone, as their logs now say. What was left of their bytes is in `torn/`.
    pub lost: Vec<Problem>,
    /// How many of those sessions' files were imported again from the agents' folders.
    pub healed_files: u64,
    /// Sessions that have lost records, now or earlier, and have had no file imported since.
    pub unhealed: Vec<SessionId>,
    /// Those of them whose files were left out, as they could bring redacted text back.
    pub withheld: Vec<SessionId>,
    /// The store afterwards. Any problem left is one that no accident explains.
    pub verification: Verification,
}

#[boxed]
pub(crate) async fn repair(
    integrity: &Integrity,
    paths: &[PathBuf],
    order: &Order,
) -> Result<Repair> {
    let lock = integrity.journal.wait_for_lock(IMPORT_LOCK, || ()).await?;
    // A lost record can be the only one that says where a file lay, but a cache may remember.
    let cached = integrity.journal.store.tables().await?.scan(Overview::TABLE).await?;
    let repairs = mend(&integrity.keyring, order, Arc::new(reread)).await?;
    drop(lock);

    let stored = Catalog::open(&integrity.journal).await?.into_own();
    let damaged: BTreeSet<_> =
        stored.iter().filter(|(_, (_, o))| o.has(Fate::Lost)).map(|(id, _)| id.clone()).collect();
    let is_damaged = |key: &[u8]| damaged.iter().any(|id| key.ends_with(id.as_str().as_bytes()));
    let remembered = cached
        .iter()
        .filter(|(key, _)| is_damaged(key))
        .filter_map(|(_, row)| decode::<Overview>(row, |_| true));
    let overviews = remembered.chain(damaged.iter().map(|id| stored[id].1.clone()));
    let sources =
        overviews.flat_map(|overview| overview.tracks).filter_map(|track| track.extent.source);
    let mut paths: Vec<PathBuf> =
        sources.map(|source| source.path.into()).chain(paths.iter().cloned()).collect();
    paths.retain(|path| path.exists() && !damaged.is_empty());
    let options = ImportOptions { only: Some(damaged.clone()), ..ImportOptions::default() };
    let report = import::import_with(integrity, &paths, options, Default::default()).await?;
    let failed = report.notes.iter().filter(|note| matches!(note.finding, Finding::Failed { .. }));
    let failed: BTreeSet<_> = failed.filter_map(|note| note.session.clone()).collect();

    let withheld = report.notes.iter().filter(|note| note.finding == Finding::Withheld);
    let withheld: BTreeSet<_> = withheld.filter_map(|note| note.session.clone()).collect();
    let mut stored = Catalog::open(&integrity.journal).await?.into_own();
    stored.retain(|id, (_, overview)| {
        damaged.contains(id) && (failed.contains(id) || !overview.is_healed())
    });
    Ok(Repair {
        mended: repairs.mended.into_iter().map(Problem::from).collect(),
        lost: repairs.lost.into_iter().map(Problem::from).collect(),
        withheld: withheld.into_iter().collect(),
        healed_files: report.files,
        unhealed: stored.into_keys().collect(),
        verification: verify::verify_with(integrity, None).await?,
    })
}
