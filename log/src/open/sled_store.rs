//! Opens the store that lies in a sled database.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::{IfAbsent, prepare};
use crate::disk::{Anchored, Disk, Folder};
use crate::files::FileStore;
use crate::files::sled_salvage::{files_in, holds_more};
use crate::index::{Index, Keyspace};
use crate::names::{LEDGER_COPY, MARKER};
use crate::sled_db::database::{Database, is_want_of_room};
use crate::sled_db::tree_disk::SledTree;
use crate::threads::blocking;
use crate::{Error, Promises, Result, Store, Survey};

const HIDDEN: &str = "damage in the sled database hides the records that follow it";

/// Opens a store that lies wholly in the trees `turnseal/files` and `turnseal/tables` of `db`.
///
/// Open one store on a database. Acknowledged records survive the death of the process, but not
/// always a power cut, since sled's `flush` does not sync. Redacted text can linger in the
/// database's files until its owner copies it to a new one.
pub fn sled(db: &sled::Db) -> Result<Arc<dyn Store>> {
    let database = Database::borrow(db).map_err(|cause| Error::io("open", "sled", cause))?;
    in_database(Arc::new(database), None)
}

/// Like [`sled()`], but opens its own database in `folder`, syncs its files, and keeps the ledger
/// beside it. It falls back to [`sled_copy`] on a full or read-only disk, and for a database that
/// has lost records until [`sled_salvage`] has run.
pub fn sled_at(folder: impl AsRef<Path>, if_absent: IfAbsent) -> Result<Arc<dyn Store>> {
    let folder = folder.as_ref();
    prepare(folder, Database::marker(folder), &[MARKER], if_absent)?;
    let opened = match Database::open(folder, |copy| has_lost_records(copy, folder)) {
        Err(cause) if is_want_of_room(&cause) && folder.join("conf").exists() => {
            Database::copy(folder, cause).map(Arc::new)
        }
        opened => opened,
    };
    in_database(opened.map_err(|cause| Error::io("open", folder.display(), cause))?, Some(folder))
}

/// Whether the database behind `copy` has lost records. Fails if readers would not notice the loss.
fn has_lost_records(copy: &Arc<Database>, folder: &Path) -> io::Result<bool> {
    let store = in_database(copy.clone(), Some(folder)).map_err(io::Error::other)?;
    // The caller may be inside a runtime, where starting another would panic.
    let survey = std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        io::Result::Ok(runtime.block_on(store.survey()))
    });
    match survey.join().map_err(|_| io::Error::other("checking it failed"))?? {
        Ok(survey) if names_a_log(&survey) => Ok(true),
        // The ledger does not know what was appended just before a kill.
        Ok(survey) => {
            let sizes = survey.logs.into_iter().map(|one| (one.log, one.size));
            match Database::may_hide_records(folder) && holds_more(folder, sizes)? {
                true => Err(io::Error::new(io::ErrorKind::InvalidData, HIDDEN)),
                false => Ok(false),
            }
        }
        Err(Error::Damaged(_)) => Ok(true),
        Err(error) => Err(io::Error::other(error)),
    }
}

fn names_a_log(survey: &Survey) -> bool {
    survey.damage.iter().any(|damage| damage.log.is_some())
}

/// Opens a read-only temporary copy of the store of [`sled_at`], since opening sled writes to it.
pub fn sled_copy(folder: impl AsRef<Path>) -> Result<Arc<dyn Store>> {
    let folder = folder.as_ref();
    prepare(folder, Database::marker(folder), &[MARKER], IfAbsent::Fail)?;
    let copy = Database::copy(folder, io::Error::other("it was opened for reading")).map(Arc::new);
    let checked = copy.and_then(|copy| match Database::may_hide_records(folder) {
        true => has_lost_records(&copy, folder).map(|_| copy),
        false => Ok(copy),
    });
    in_database(checked.map_err(|cause| Error::io("open", folder.display(), cause))?, Some(folder))
}

/// If the database of [`sled_at`] has lost records, rebuilds it from the frames in its files.
/// Returns whether it did. Call it before [`sled_at`], and then [`Store::repair`] to record what
/// stays lost.
pub async fn sled_salvage(folder: impl AsRef<Path>) -> Result<bool> {
    let folder = folder.as_ref().to_owned();
    let survey = async { sled_copy(&folder)?.survey().await }.await;
    match survey {
        Ok(survey) if !names_a_log(&survey) => return Ok(false),
        Err(error) if !folder.join(LEDGER_COPY).exists() || folder.join(MARKER).exists() => {
            return Err(error);
        }
        _ => {}
    }
    let salvage = move || {
        let replaced = Database::replace(&folder, || files_in(&folder));
        replaced.map(|()| true).map_err(|cause| Error::io("rebuild", folder.display(), cause))
    };
    blocking(salvage).await
}

fn in_database(database: Arc<Database>, folder: Option<&Path>) -> Result<Arc<dyn Store>> {
    let disk = Anchored { disk: SledTree::new(database.clone()), anchor: database.clone() };
    let disk: Arc<dyn Disk> = Arc::new(disk);
    // sled answers some damage by rolling back, which a ledger kept inside it could not show.
    let beside: Arc<dyn Disk> = match folder {
        Some(folder) => {
            Arc::new(Anchored { disk: Folder(folder.to_owned()), anchor: database.clone() })
        }
        None => disk.clone(),
    };
    let promises =
        Promises { survives_kill: true, survives_power_loss: false, multi_process: false };
    FileStore::open(disk, &beside, Index::Open(Keyspace::within(database)), promises)
}
