//! Opening the three stores.

use std::path::Path;
use std::sync::{Arc, Mutex};

use crate::disk::{Disk, File, Folder, Memory, SledTree, create_private_dir};
use crate::files::{FileStore, MARKER};
use crate::index::{Index, Keyspace, guarded, open_sled};
use crate::{Error, Promises, Result, Store};

/// What opening does where there is no store yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfAbsent {
    /// Creates one, readable by its owner alone.
    Create,
    /// Fails with [`Error::Absent`].
    Fail,
}

/// Opens the local store in `folder`: files that turnseal syncs itself, indexed by sled.
///
/// Any number of processes can use it at once, and acknowledged records survive a power cut.
/// Opening an existing store writes nothing.
pub fn local(folder: impl AsRef<Path>, if_absent: IfAbsent) -> Result<Arc<dyn Store>> {
    let folder = folder.as_ref();
    prepare(folder, MARKER, &["conf", "logs", "heads", "index", "torn"], if_absent)?;
    let disk: Arc<dyn Disk> = Arc::new(Folder(folder.to_owned()));
    let lock = File::new(&disk, "locks/index");
    let index = Index::Shared { folder: folder.join("index"), lock, open: Mutex::default() };
    let promises = Promises { survives_kill: true, survives_power_loss: true, multi_process: true };
    FileStore::open(disk, index, promises)
}

/// Opens a store that lies wholly in the trees `turnseal/files` and `turnseal/tables` of `db`.
///
/// Open one store on a database. Acknowledged records survive the death of the process, but not
/// always a power cut, since sled's `flush` does not sync.
pub fn sled(db: &sled::Db) -> Result<Arc<dyn Store>> {
    in_database(db, None)
}

/// Like [`sled()`], on a database of its own in `folder`, whose files it also syncs.
pub fn sled_at(folder: impl AsRef<Path>, if_absent: IfAbsent) -> Result<Arc<dyn Store>> {
    let folder = folder.as_ref();
    prepare(folder, "conf", &[MARKER], if_absent)?;
    let db = open_sled(folder).map_err(|cause| Error::io("open", folder.display(), cause))?;
    in_database(&db, Some(folder))
}

/// A new store in memory, for tests.
pub fn memory() -> Result<Arc<dyn Store>> {
    let promises =
        Promises { survives_kill: false, survives_power_loss: false, multi_process: false };
    FileStore::open(Arc::new(Memory::default()), Index::Open(Keyspace::default()), promises)
}

fn in_database(db: &sled::Db, folder: Option<&Path>) -> Result<Arc<dyn Store>> {
    let tree =
        |name| guarded(|| db.open_tree(name)).map_err(|cause| Error::io("open", name, cause));
    let disk = SledTree::new(tree("turnseal/files")?, folder.map(Path::to_owned));
    let index = Index::Open(Keyspace::in_tree(tree("turnseal/tables")?));
    let promises =
        Promises { survives_kill: true, survives_power_loss: false, multi_process: false };
    FileStore::open(Arc::new(disk), index, promises)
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
    #[cfg(unix)]
    if folder.read_dir().map_err(failed)?.next().is_none() {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        std::fs::set_permissions(folder, private).map_err(failed)?;
    }
    Ok(())
}
