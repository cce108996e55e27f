//! Opening the three stores.

use std::path::Path;
use std::sync::{Arc, Mutex};

use tempfile::TempDir;

use crate::disk::{Disk, File, Folder, Memory, SledTree, create_private_dir};
use crate::files::{FileStore, MARKER};
use crate::index::{Index, Keyspace, guarded, open_sled, open_sled_copy};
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
    FileStore::open(disk.clone(), &disk, index, promises)
}

/// Opens a store that lies wholly in the trees `turnseal/files` and `turnseal/tables` of `db`.
///
/// Open one store on a database. Acknowledged records survive the death of the process, but not
/// always a power cut, since sled's `flush` does not sync.
pub fn sled(db: &sled::Db) -> Result<Arc<dyn Store>> {
    in_database(db, None, None)
}

/// Like [`sled()`], on a database of its own in `folder`, whose files it also syncs, and
/// beside which it keeps the confirmed heads.
pub fn sled_at(folder: impl AsRef<Path>, if_absent: IfAbsent) -> Result<Arc<dyn Store>> {
    let folder = folder.as_ref();
    prepare(folder, "conf", &[MARKER], if_absent)?;
    let failed = |cause| Error::io("open", folder.display(), cause);
    // sled would create these for everyone to read.
    create_private_dir(&folder.join("blobs"))
        .and_then(|()| Folder(folder.to_owned()).append("db", &[]))
        .map_err(failed)?;
    let db = open_sled(folder).map_err(failed)?;
    in_database(&db, Some(folder), None)
}

/// Opens a temporary copy of the store that [`sled_at`] would, since opening sled writes to it.
pub fn sled_copy(folder: impl AsRef<Path>) -> Result<Arc<dyn Store>> {
    let folder = folder.as_ref();
    prepare(folder, "conf", &[MARKER], IfAbsent::Fail)?;
    let failed = |cause| Error::io("open", folder.display(), cause);
    // sled holds this lock while it has the database open.
    let original = std::fs::File::open(folder.join("db")).map_err(failed)?;
    original
        .try_lock_shared()
        .map_err(|_| failed(std::io::Error::other("another process has it open")))?;
    let (db, copy) = open_sled_copy(folder).map_err(failed)?;
    in_database(&db, Some(folder), Some(copy))
}

/// A new store in memory, for tests.
pub fn memory() -> Result<Arc<dyn Store>> {
    let promises =
        Promises { survives_kill: false, survives_power_loss: false, multi_process: false };
    let disk: Arc<dyn Disk> = Arc::new(Memory::default());
    FileStore::open(disk.clone(), &disk, Index::Open(Keyspace::default()), promises)
}

fn in_database(
    db: &sled::Db,
    folder: Option<&Path>,
    copy: Option<TempDir>,
) -> Result<Arc<dyn Store>> {
    let tree =
        |name| guarded(|| db.open_tree(name)).map_err(|cause| Error::io("open", name, cause));
    let disk: Arc<dyn Disk> =
        Arc::new(SledTree::new(tree("turnseal/files")?, folder.map(Path::to_owned), copy));
    // sled answers some damage by rolling back, which heads kept inside it could not show.
    let heads: Arc<dyn Disk> = match folder {
        Some(folder) => Arc::new(Folder(folder.to_owned())),
        None => disk.clone(),
    };
    let index = Index::Open(Keyspace::in_tree(tree("turnseal/tables")?));
    let promises =
        Promises { survives_kill: true, survives_power_loss: false, multi_process: false };
    FileStore::open(disk, &heads, index, promises)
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
