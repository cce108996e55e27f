//! Opens the local, sled and memory stores.

#[cfg(feature = "sled")]
pub(crate) mod sled_store;

use std::path::Path;
use std::sync::Arc;

use crate::disk::{Anchored, Disk, Folder, FolderAnchor, Memory, create_private_dir};
use crate::files::FileStore;
use crate::index::{Index, Keyspace, TableFolder};
use crate::names::{LEDGER_COPY, MARKER};
use crate::{Error, Promises, Result, Store};

/// What opening does where there is no store yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfAbsent {
    /// Creates one, readable by its owner alone.
    Create,
    /// Fails with [`Error::Absent`].
    Fail,
}

/// Opens the local store in `folder`: files that turnseal syncs itself.
///
/// Any number of processes can use it at once, and acknowledged records survive a power cut.
/// Opening an existing store writes nothing.
pub fn local(folder: impl AsRef<Path>, if_absent: IfAbsent) -> Result<Arc<dyn Store>> {
    let folder = folder.as_ref();
    // The ledger names the origin too, so a store that has lost its marker can still be opened.
    let is_unmarked = !folder.join(MARKER).exists()
        && !folder.join("conf").exists()
        && folder.join(LEDGER_COPY).exists();
    let marker = if is_unmarked { LEDGER_COPY } else { MARKER };
    prepare(folder, marker, &["conf", "logs", "ledger", "index", "torn"], if_absent)?;
    let anchor =
        FolderAnchor::new(folder).map_err(|cause| Error::io("open", folder.display(), cause))?;
    let disk = Anchored { disk: Folder(folder.to_owned()), anchor: Arc::new(anchor) };
    let disk: Arc<dyn Disk> = Arc::new(disk);
    let index = Index::Folder(TableFolder::new(folder.join("index"), &disk));
    let promises = Promises { survives_kill: true, survives_power_loss: true, multi_process: true };
    FileStore::open(disk.clone(), &disk, index, promises)
}

/// A new store in memory, for tests.
pub fn memory() -> Result<Arc<dyn Store>> {
    let promises =
        Promises { survives_kill: false, survives_power_loss: false, multi_process: false };
    let disk: Arc<dyn Disk> = Arc::new(Memory::default());
    FileStore::open(disk.clone(), &disk, Index::Open(Keyspace::default()), promises)
}

/// Makes sure that `folder` holds `marker`, or is fit to become a store.
fn prepare(folder: &Path, marker: &str, clashing: &[&str], if_absent: IfAbsent) -> Result<()> {
    let failed = |cause| Error::io("open", folder.display(), cause);
    // The marker is looked for last, as another process may be creating the store just now.
    let clash = clashing.iter().find(|name| folder.join(name).exists());
    if folder.join(marker).try_exists().map_err(failed)? {
        return Ok(());
    }
    let place = folder.display().to_string();
    if let Some(name) = clash {
        let cause = format!(
            "it holds `{name}` but no `{marker}`, so it is another kind of store, a damaged one, or in use for something else"
        );
        return Err(Error::Occupied { place, cause });
    }
    if if_absent == IfAbsent::Fail {
        return Err(Error::Absent(place));
    }
    create_private_dir(folder).map_err(failed)?;
    if folder.read_dir().map_err(failed)?.next().is_none() {
        turnseal_platform::make_private(folder).map_err(failed)?;
    }
    Ok(())
}
