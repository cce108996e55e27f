//! Names a log's files, and lists those in a store.

use std::collections::BTreeMap;
use std::sync::Arc;

use turnseal_core::LogId;

use crate::disk::{Disk, Stat};
use crate::{Error, Result};

/// The file name of a log's segment and tail, without the extension.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Stem(pub(super) [u8; 16]);

impl Stem {
    pub(super) fn of(log: &LogId) -> Self {
        Self(crate::leaf::stem(log))
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        hex::FromHex::from_hex(text).ok().map(Self)
    }

    pub(super) fn file(self, extension: &str) -> String {
        format!("logs/{}.{extension}", hex::encode(self.0))
    }
}

/// The metadata of a log's segment, and the length of its tail.
pub(super) type Lengths = (Stat, u64);

/// A seal moves records from the tail to the segment. So all tails are listed before any segment,
/// and a seal during the listing hides neither a log nor its growth.
pub(super) fn list_logs(disk: &Arc<dyn Disk>) -> Result<BTreeMap<Stem, Lengths>> {
    let mut logs = BTreeMap::<Stem, Lengths>::new();
    for (stem, stat) in list(disk, "logs", |name| name.strip_suffix(".tail"))? {
        logs.entry(stem).or_default().1 = stat.len;
    }
    for (stem, stat) in list(disk, "logs", |name| name.strip_suffix(".seg"))? {
        logs.entry(stem).or_default().0 = stat;
    }
    Ok(logs)
}

/// The logs that have the file of a [flag](crate::disk::File::flag_at), up or left by a crash.
pub(super) fn list_flagged(disk: &Arc<dyn Disk>) -> Result<Vec<Stem>> {
    let flags = list(disk, "locks", |name| name.strip_prefix("logs-")?.split('.').next())?;
    Ok(flags.into_iter().map(|(stem, _)| stem).collect())
}

/// The files of `folder` in whose names `stem_in` finds a stem.
fn list(
    disk: &Arc<dyn Disk>,
    folder: &str,
    stem_in: fn(&str) -> Option<&str>,
) -> Result<Vec<(Stem, Stat)>> {
    let files = disk.list_where(folder, &|name| stem_in(name).is_some());
    let files = files.map_err(|cause| Error::io("read", disk.place(folder), cause))?;
    let parse = |(name, stat): (String, Stat)| Some((Stem::parse(stem_in(&name)?)?, stat));
    Ok(files.into_iter().filter_map(parse).collect())
}
