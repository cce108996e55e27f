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

pub(super) fn list_logs(disk: &Arc<dyn Disk>) -> Result<BTreeMap<Stem, Lengths>> {
    let files = disk.list("logs").map_err(|cause| Error::io("read", disk.place("logs"), cause))?;
    let mut logs = BTreeMap::<Stem, Lengths>::new();
    for (name, stat) in files {
        match name.split_once('.').and_then(|(stem, kind)| Some((Stem::parse(stem)?, kind))) {
            Some((stem, "seg")) => logs.entry(stem).or_default().0 = stat,
            Some((stem, "tail")) => logs.entry(stem).or_default().1 = stat.len,
            _ => {}
        }
    }
    Ok(logs)
}
