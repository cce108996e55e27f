//! Kills a writer at every I/O step, cuts the power, and looks for every acknowledged record.

use std::sync::Arc;

use turnseal_core::{FormatCode, LogId, Record, StrandId, Timestamp};

use super::{FileStore, MARKER};
use crate::disk::faulty::{Faulty, Unsynced};
use crate::disk::{Disk, Memory};
use crate::frame::{self, Kind};
use crate::index::{Index, Keyspace};
use crate::{Append, Audit, Error, Promises, Result, Store};

const FATES: [Unsynced; 4] =
    [Unsynced::Kept, Unsynced::Dropped, Unsynced::Halved, Unsynced::Reordered];

fn open(disk: &Arc<impl Disk + 'static>) -> Result<Arc<dyn Store>> {
    let promises = Promises { survives_kill: true, survives_power_loss: true, multi_process: true };
    let disk: Arc<dyn Disk> = disk.clone();
    FileStore::open(disk.clone(), &disk, Index::Open(Keyspace::default()), promises)
}

fn record(fill: u8, bytes: usize) -> Record {
    Record::native(
        Timestamp::default(),
        FormatCode::NONE,
        StrandId::TYPED,
        vec![fill; bytes].into(),
    )
}

/// Batches, an overflowing tail, a bulk chunk and a close. Returns whether it ran to the end.
async fn write(disk: &Arc<Faulty>, fill: u8, acknowledged: &mut Vec<(u64, Record)>) -> bool {
    let Ok(store) = open(disk) else { return false };
    let steps =
        [(9, false), (100_000, false), (100_000, false), (99_000, false), (7, true), (5, false)];
    for (bytes, seal) in steps {
        let append = Append { seal, ..Append::new("s", vec![record(fill, bytes)]) };
        let Ok(seqs) = store.append(append).await else { return false };
        acknowledged.push((seqs.start, record(fill, bytes)));
    }
    store.confirm(Vec::new()).await.is_ok()
}

async fn assert_whole(disk: &Arc<Faulty>, acknowledged: &[(u64, Record)], case: &str) {
    let store = open(disk).unwrap();
    let log = LogId { origin: store.origin(), name: "s".into() };
    let survey = store.survey().await.unwrap();
    assert_eq!(survey.damage, [], "{case}");
    let confirmed = survey.logs.first().map(|log| log.confirmed.clone()).unwrap_or_default();
    let (mut audit, mut records) = (Audit::new(log.clone(), confirmed), Vec::new());
    while let Some(chunk) = store.read(&log, records.len() as u64).await.unwrap() {
        audit.check(&chunk);
        records.extend(chunk.records.clone());
    }
    assert_eq!(audit.finish(records.len() as u64).1, [], "{case}");
    for (seq, record) in acknowledged {
        assert!(records.get(*seq as usize) == Some(record), "{case}: record {seq} is lost");
    }
}

#[tokio::test]
async fn a_power_cut_at_any_step_loses_nothing_acknowledged() {
    for steps in 0.. {
        let mut finished = false;
        for fate in FATES {
            let (disk, mut acknowledged) = (Arc::new(Faulty::default()), Vec::new());
            disk.die_after(Some(steps));
            finished = write(&disk, 1, &mut acknowledged).await;
            disk.cut_power(fate);
            let case = format!("{fate:?} after {steps} steps");
            assert_whole(&disk, &acknowledged, &case).await;
            assert!(write(&disk, 2, &mut acknowledged).await, "{case}");
            disk.cut_power(Unsynced::Dropped);
            assert_whole(&disk, &acknowledged, &case).await;
        }
        if finished {
            assert!(steps > 20);
            break;
        }
    }
}

/// A killed writer leaves bytes that the next one can read, but that are not yet durable.
#[tokio::test]
async fn a_kill_and_then_a_power_cut_lose_nothing_acknowledged() {
    for (first, second) in (0..35).flat_map(|first| (0..16).map(move |second| (first, second))) {
        for fate in [Unsynced::Dropped, Unsynced::Reordered] {
            let (disk, mut acknowledged) = (Arc::new(Faulty::default()), Vec::new());
            for (fill, steps) in [(1, first), (2, second)] {
                disk.die_after(Some(steps));
                write(&disk, fill, &mut acknowledged).await;
            }
            disk.cut_power(fate);
            assert_whole(&disk, &acknowledged, &format!("{fate:?} after {first}, {second}")).await;
        }
    }
}

#[tokio::test]
async fn a_failed_write_stops_the_handle() {
    let disk = Arc::new(Faulty::default());
    let store = open(&disk).unwrap();
    let append = || store.append(Append::new("s", vec![record(1, 1)]));
    append().await.unwrap();
    disk.die_after(Some(0));
    assert!(matches!(append().await, Err(Error::Io { .. })));
    disk.die_after(None);
    assert!(matches!(append().await, Err(Error::Poisoned)));
}

#[test]
fn a_newer_store_is_refused_and_left_alone() {
    let disk = Arc::new(Memory::default());
    let marker = frame::assemble(2, Kind::Store, b"whatever comes next", &[]);
    disk.append(MARKER, &marker).unwrap();
    assert!(matches!(open(&disk), Err(Error::Newer { version: 2, .. })));
    assert_eq!(disk.read(MARKER, 0, 1000).unwrap(), marker);
}
