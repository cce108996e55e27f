//! Kills a writer at every I/O step, cuts the power, and looks for every acknowledged record.
#![allow(clippy::unwrap_used)]

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use turnseal_core::{FormatCode, LogId, Record, Timestamp, TrackId};
use turnseal_log::{Append, Error, LogCheck, Mishap, Simulator, Store};

fn record(fill: u8, bytes: usize) -> Record {
    Record::native(Timestamp::default(), FormatCode::NONE, TrackId::TYPED, vec![fill; bytes].into())
}

/// Batches, an overflowing tail, a bulk chunk and a close. Returns whether it ran to the end.
async fn write(disk: &Simulator, fill: u8, acknowledged: &mut Vec<(u64, Record)>) -> bool {
    let Ok(store) = disk.open() else { return false };
    write_to(&*store, fill, acknowledged).await.is_ok()
}

async fn write_to(
    store: &dyn Store,
    fill: u8,
    acknowledged: &mut Vec<(u64, Record)>,
) -> Result<(), Error> {
    let steps =
        [(9, false), (100_000, false), (100_000, false), (99_000, false), (7, true), (5, false)];
    for (bytes, seal) in steps {
        let mut append = Append::new("s", vec![record(fill, bytes)]);
        append.seal = seal;
        let seqs = store.append(append).await?;
        acknowledged.push((seqs.start, record(fill, bytes)));
    }
    store.confirm(Vec::new()).await
}

async fn assert_whole(disk: &Simulator, acknowledged: &[(u64, Record)], case: &str) {
    let store = disk.open().unwrap();
    let log = LogId { origin: store.origin(), name: "s".into() };
    let survey = store.survey().await.unwrap();
    assert_eq!(survey.damage, [], "{case}");
    let confirmed = survey.logs.first().map(|log| log.confirmed.clone()).unwrap_or_default();
    let (mut log_check, mut records) = (LogCheck::new(log.clone(), confirmed), Vec::new());
    while let Some(chunk) = store.read(&log, records.len() as u64).await.unwrap() {
        log_check.check(&chunk);
        records.extend(chunk.records_from(0).map(|(_, record)| record.clone()));
    }
    assert_eq!(log_check.finish(records.len() as u64).damage, [], "{case}");
    for (seq, record) in acknowledged {
        assert!(records.get(*seq as usize) == Some(record), "{case}: record {seq} is lost");
    }
}

#[tokio::test]
async fn a_power_cut_at_any_step_loses_nothing_acknowledged() {
    for steps in 0.. {
        let mut finished = false;
        for seed in 0..6 {
            let (disk, mut acknowledged) = (Simulator::new(seed), Vec::new());
            disk.fail_after(steps, Mishap::Death);
            finished = write(&disk, 1, &mut acknowledged).await;
            disk.restart();
            disk.cut_power();
            let case = format!("seed {seed} after {steps} steps");
            assert_whole(&disk, &acknowledged, &case).await;
            assert!(write(&disk, 2, &mut acknowledged).await, "{case}");
            disk.cut_power();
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
    for (first, second) in (0..50).flat_map(|first| (0..20).map(move |second| (first, second))) {
        let (disk, mut acknowledged) = (Simulator::new((first * 20 + second) as u64), Vec::new());
        for (fill, steps) in [(1, first), (2, second)] {
            disk.fail_after(steps, Mishap::Death);
            write(&disk, fill, &mut acknowledged).await;
            disk.restart();
        }
        disk.cut_power();
        assert_whole(&disk, &acknowledged, &format!("after {first} and {second} steps")).await;
    }
}

#[tokio::test]
async fn a_handle_goes_on_after_a_failure_at_any_step_and_builds_on_nothing_in_doubt() {
    for (mishap, seeds) in [(Mishap::Full, 1), (Mishap::Glitch, 1), (Mishap::Outage, 3)] {
        for (steps, seed) in (0..45).flat_map(|steps| (0..seeds).map(move |seed| (steps, seed))) {
            let (disk, mut acknowledged) = (Simulator::new(steps as u64 * 3 + seed), Vec::new());
            let (store, case) = (disk.open().unwrap(), format!("{mishap:?} {seed} after {steps}"));
            store.confirm(Vec::new()).await.unwrap();
            disk.fail_after(steps, mishap);
            for _ in 0..2 {
                match write_to(&*store, 1, &mut acknowledged).await {
                    Err(Error::Io { cause, .. }) if mishap == Mishap::Full => {
                        assert_eq!(cause.kind(), std::io::ErrorKind::StorageFull, "{case}");
                    }
                    done => assert!(matches!(done, Ok(()) | Err(Error::Io { .. })), "{case}"),
                }
            }
            disk.restart();
            // It must not make the handle forget the failure.
            store.survey().await.unwrap();
            write_to(&*store, 2, &mut acknowledged).await.expect(&case);
            disk.cut_power();
            assert_whole(&disk, &acknowledged, &case).await;
        }
    }
}

#[tokio::test]
async fn a_short_command_reads_as_little_of_a_long_ledger() {
    let (disk, mut read) = (Simulator::new(0), Vec::new());
    let writer = disk.open().unwrap();
    for _ in 0..2 {
        for n in 0..400 {
            writer.append(Append::new((n % 20).to_string(), vec![record(1, 1)])).await.unwrap();
            writer.confirm(Vec::new()).await.unwrap();
        }
        let bytes = Arc::new(AtomicU64::new(0));
        let count = bytes.clone();
        let store = disk.open_stepped(move |step| {
            let len = step.strip_prefix("read ledger").and_then(|rest| rest.rsplit(' ').next());
            count.fetch_add(len.map_or(0, |len| len.parse().unwrap()), Ordering::Relaxed);
        });
        let store = store.unwrap();
        store.append(Append::new("0", vec![record(1, 1)])).await.unwrap();
        assert_eq!(store.list_logs().await.unwrap().unconfirmed.len(), 1);
        read.push(bytes.load(Ordering::Relaxed));
    }
    assert!(disk.files()["ledger"].len() > 200_000);
    assert!(read.iter().all(|bytes| (1..40_000).contains(bytes)), "{read:?}");
}

#[test]
fn a_newer_store_is_refused_and_left_alone() {
    let disk = Simulator::new(0);
    disk.open().unwrap();
    let mut marker = disk.files().remove("turnseal-store").unwrap();
    marker[4] = 4;
    let crc = crc32fast::hash(&marker[..22]).to_le_bytes();
    marker[22..26].copy_from_slice(&crc);
    disk.overwrite("turnseal-store", marker.clone());
    assert!(matches!(disk.open(), Err(Error::Newer { version: 4, .. })));
    assert_eq!(disk.files().into_values().collect::<Vec<_>>(), [marker]);
}

#[tokio::test]
async fn an_empty_store_keeps_its_origin_once_it_is_confirmed() {
    for (steps, seed) in (0..4).flat_map(|steps| (0..8).map(move |seed| (steps, seed))) {
        let disk = Simulator::new(seed);
        disk.fail_after(steps, Mishap::Death);
        drop(disk.open());
        disk.restart();
        let store = disk.open().unwrap();
        store.confirm(Vec::new()).await.unwrap();
        disk.cut_power();
        assert_eq!(disk.open().unwrap().origin(), store.origin());
    }
}
