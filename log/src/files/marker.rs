//! The marker file, which shows that a folder is a store and holds its version and origin.

use std::sync::Arc;

use turnseal_core::Origin;

use super::ledger_files::LedgerFiles;
use super::stem::list_logs;
use crate::disk::{Disk, File};
use crate::error::Fault;
use crate::frame::{self, Bodies, Kind};
use crate::leaf::random;
use crate::names::MARKER;
use crate::{Damage, Patience, Result};

fn read(file: &File) -> Result<Option<Origin>> {
    let scan = file.scan(Kind::Store, 0..file.len()?, Bodies::Last)?;
    Ok(scan.frames.first().map(|frame| frame.meta))
}

fn corrupt(file: &File) -> Damage {
    Damage::at(file.place(), Fault::accident(0, "the store's marker is cut or corrupt"))
}

pub(super) fn damage(disk: &Arc<dyn Disk>) -> Result<Option<Damage>> {
    let file = File::new(disk, MARKER);
    Ok(read(&file)?.is_none().then(|| corrupt(&file)))
}

pub(super) fn read_or_create(disk: &Arc<dyn Disk>, ledger: &LedgerFiles) -> Result<Origin> {
    let file = File::new(disk, MARKER);
    // The ledger names the origin too, so a damaged marker need not lock anyone out.
    let on_record = || ledger.origin();
    if let Some(origin) = read(&file)?.map_or_else(on_record, |origin| Ok(Some(origin)))? {
        return Ok(origin);
    }
    let mut wait = Patience::default().wait_for("another process to create the store");
    let _guard = File::new(disk, "locks/create").wait_for_lock(&mut wait)?;
    if let Some(origin) = read(&file)? {
        return Ok(origin);
    }
    // Without logs, the marker's creator died while writing it, and nothing depends on it.
    if !list_logs(disk)?.is_empty() {
        return Err(corrupt(&file).into());
    }
    if file.len()? > 0 {
        file.truncate(0)?;
    }
    let origin = Origin(random()?);
    file.append(&frame::encode(Kind::Store, &origin, &[])?)?;
    file.sync_entry()?;
    Ok(origin)
}

/// A marker that is damaged reads as the first format, which every store can be upgraded from.
pub(super) fn format(disk: &Arc<dyn Disk>) -> Result<u8> {
    Ok(frame::version(&File::new(disk, MARKER).read(0, frame::HEADER_BYTES)?).unwrap_or(1))
}

pub(super) fn write(disk: &Arc<dyn Disk>, origin: Origin, format: u8) -> Result<()> {
    let frame = frame::assemble(format, Kind::Store, &frame::to_bytes(&origin)?, &[]);
    File::new(disk, MARKER).replace(|new| new.write(&frame))
}

/// Makes the marker durable before a process first appends, in case its creator died before syncing it.
pub(super) fn sync(disk: &Arc<dyn Disk>) -> Result<()> {
    let file = File::new(disk, MARKER);
    if file.len()? == 0 {
        return Ok(());
    }
    file.sync()?;
    file.sync_entry()
}
