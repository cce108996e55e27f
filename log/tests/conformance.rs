//! One suite that holds every store to what it promises.
#![allow(clippy::unwrap_used)]

mod exchange;
mod support;

use std::path::Path;
use std::sync::Arc;

use exchange::*;
use support::{log, one, read_and_verify, record};
use turnseal_core::{RECORD_BYTES_MAX, Record};
use turnseal_log::{Append, Error, Row, ScratchDatabase, Store};

type Open = fn(&Path) -> Arc<dyn Store>;

macro_rules! conformance {
    ($($store:ident: $prepare:expr, $open:expr;)*) => {$(
        mod $store {
            conformance!(@cases $prepare, $open,
                records_come_back_in_order_across_tails_and_chunks,
                an_unexpected_position_writes_nothing,
                a_retry_with_a_key_never_doubles,
                a_released_lock_fences_its_writer,
                concurrent_appends_are_gapless_and_atomic,
                an_oversized_record_is_refused,
                a_tombstone_refuses_what_follows,
                the_log_list_follows_the_logs,
                tables_keep_ordered_rows_apart,
                what_is_promised_survives_reopening,
                handles_that_share_a_store_see_each_other,
                a_listener_hears_of_every_append,
                destroying_changes_no_root,
                a_log_arrives_in_parts_and_travels_on,
                another_history_is_refused,
                no_slice_extends_a_store_s_own_log,
                no_copy_erases_another_and_none_undoes_an_erasure,
                a_masked_record_gives_way_only_to_its_original);
        }
    )*};
    (@cases $prepare:expr, $open:expr, $($case:ident),*) => {$(
        #[tokio::test(flavor = "multi_thread")]
        async fn $case() {
            let folder = tempfile::tempdir().unwrap();
            let Some(_kept) = $prepare(folder.path()) else { return };
            super::$case($open, folder.path()).await;
        }
    )*};
}

conformance! {
    local: Some, |folder| turnseal_log::local(folder, turnseal_log::IfAbsent::Create).unwrap();
    sled_folder: Some, |folder| turnseal_log::sled_at(folder, turnseal_log::IfAbsent::Create).unwrap();
    memory: Some, |_| turnseal_log::memory().unwrap();
    postgres: super::database, super::open_database;
}

/// Makes a database, and leaves its URL in `folder`.
fn database(folder: &Path) -> Option<ScratchDatabase> {
    let database = ScratchDatabase::new().unwrap()?;
    std::fs::write(folder.join("url"), database.url()).unwrap();
    Some(database)
}

fn open_database(folder: &Path) -> Arc<dyn Store> {
    let url = std::fs::read_to_string(folder.join("url")).unwrap();
    turnseal_log::postgres(&url, turnseal_log::IfAbsent::Create).unwrap()
}

/// Appends enough, in enough ways, to seal several chunks and leave a tail.
async fn fill(store: &dyn Store, name: &str) -> Vec<Record> {
    let mut written = Vec::new();
    for round in 0..40 {
        let bytes = [0, 10, 30_000, 70_000][round % 4];
        let records = vec![record(&"x".repeat(bytes)), record(&round.to_string())];
        let mut append = Append::new(name, records.clone());
        append.seal = round == 17;
        let first = store.size(&log(store, name)).await.unwrap();
        assert_eq!(store.append(append).await.unwrap(), first..first + 2);
        written.extend(records);
    }
    store.append(one(name, "last")).await.unwrap();
    written.push(record("last"));
    written
}

async fn records_come_back_in_order_across_tails_and_chunks(open: Open, folder: &Path) {
    let store = open(folder);
    let written = fill(&*store, "a").await;
    assert!(read_and_verify(&*store, "a").await == (written.clone(), vec![]));
    for (seq, expected) in (0..).zip(&written) {
        let chunk = store.read(&log(&*store, "a"), seq).await.unwrap().unwrap();
        assert!(chunk.records_from(seq).next() == Some((seq, expected)));
    }
    assert!(store.read(&log(&*store, "b"), 0).await.unwrap().is_none());
}

async fn an_unexpected_position_writes_nothing(open: Open, folder: &Path) {
    let store = open(folder);
    let at = |seq| {
        let mut append = one("a", "x");
        append.expect = Some(seq);
        store.append(append)
    };
    assert_eq!(at(0).await.unwrap(), 0..1);
    assert!(matches!(at(0).await, Err(Error::Conflict { expected: 0, actual: 1, .. })));
    assert!(matches!(at(2).await, Err(Error::Conflict { .. })));
    assert_eq!(at(1).await.unwrap(), 1..2);
}

fn keyed(name: &str, key: &str) -> Append {
    let mut append = one(name, key);
    append.key = Some(key.into());
    append
}

async fn a_retry_with_a_key_never_doubles(open: Open, folder: &Path) {
    let store = open(folder);
    assert_eq!(store.append(keyed("a", "k")).await.unwrap(), 0..1);
    let size = 1 + fill(&*store, "a").await.len() as u64;
    assert_eq!(store.append(keyed("a", "k")).await.unwrap(), 0..1);
    assert_eq!(store.append(keyed("a", "other")).await.unwrap(), size..size + 1);
    assert_eq!(store.append(keyed("b", "other")).await.unwrap(), 0..1);
}

async fn a_released_lock_fences_its_writer(open: Open, folder: &Path) {
    let store = open(folder);
    let lock = store.try_lock("x").await.unwrap().unwrap();
    assert!(store.try_lock("x").await.unwrap().is_none());
    assert_eq!(
        (store.is_locked("x").await.unwrap(), store.is_locked("y").await.unwrap()),
        (true, false)
    );
    assert!(store.try_lock("y").await.unwrap().is_some());
    let mut append = one("a", "x");
    append.fence = Some(lock.fence());
    store.append(append.clone()).await.unwrap();
    drop(lock);
    let _next = store.try_lock("x").await.unwrap().unwrap();
    assert!(matches!(store.append(append).await, Err(Error::Fenced(_))));
}

async fn race(stores: Vec<Arc<dyn Store>>) {
    let mut writers = tokio::task::JoinSet::new();
    for (writer, store) in stores.iter().cloned().enumerate() {
        writers.spawn(async move {
            let mut placed = Vec::new();
            for round in 0..25 {
                let pair = vec![record(&format!("{writer} {round} {}", "x".repeat(4000))); 2];
                let seqs = store.append(Append::new("a", pair.clone())).await.unwrap();
                placed.extend(seqs.zip(pair));
            }
            placed
        });
    }
    let mut placed = writers.join_all().await.concat();
    placed.sort_by_key(|(seq, _)| *seq);
    assert!(placed.iter().map(|(seq, _)| *seq).eq(0..stores.len() as u64 * 50));
    let expected = placed.into_iter().map(|(_, record)| record).collect();
    assert!(read_and_verify(&*stores[0], "a").await == (expected, vec![]));
}

async fn concurrent_appends_are_gapless_and_atomic(open: Open, folder: &Path) {
    race(vec![open(folder); 6]).await;
}

async fn a_tombstone_refuses_what_follows(open: Open, folder: &Path) {
    let store = open(folder);
    let tombstone =
        Record { kind: turnseal_core::RecordKind::TOMBSTONE, ..record(&"x".repeat(300_000)) };
    store.append(Append::new("a", vec![tombstone])).await.unwrap();
    let mut append = one("a", "x");
    assert!(matches!(store.append(append.clone()).await, Err(Error::Closed(_))));
    append.past_tombstone = true;
    store.append(append).await.unwrap();
    assert_eq!(store.append(one("a", "y")).await.unwrap(), 2..3);
}

async fn an_oversized_record_is_refused(open: Open, folder: &Path) {
    let store = open(folder);
    let large = Record { payload: vec![0; RECORD_BYTES_MAX + 1].into(), ..record("") };
    let refused = store.append(Append::new("a", vec![record("small"), large])).await;
    assert!(matches!(refused, Err(Error::TooLarge { .. })));
    assert_eq!(store.append(one("a", "x")).await.unwrap(), 0..1);
}

async fn the_log_list_follows_the_logs(open: Open, folder: &Path) {
    let store = open(folder);
    assert_eq!(store.list_logs().await.unwrap().logs, []);
    for (name, size) in [("../a", 1), ("b", 1), ("b", 2)] {
        store.append(one(name, "x")).await.unwrap();
        let logs = store.list_logs().await.unwrap().logs;
        assert_eq!(logs.last(), Some(&(log(&*store, name), size)));
    }
    assert_eq!(store.list_logs().await.unwrap().logs.len(), 2);
}

async fn tables_keep_ordered_rows_apart(open: Open, folder: &Path) {
    let store = open(folder);
    let row = |table, key: u8, value: Option<u8>| Row {
        table,
        key: vec![key],
        value: value.map(|v| vec![v]),
    };
    let rows = vec![
        row("t", 2, Some(20)),
        row("t", 1, Some(10)),
        row("t", 3, Some(0)),
        row("tt", 0, Some(0)),
    ];
    store.tables().await.unwrap().write(rows).await.unwrap();
    store.tables().await.unwrap().write(vec![row("t", 3, None)]).await.unwrap();
    let copy = store.tables_copy().await.unwrap();
    for tables in [copy, store.tables().await.unwrap()] {
        assert_eq!(tables.scan("t").await.unwrap(), [(vec![1], vec![10]), (vec![2], vec![20])]);
        assert_eq!(tables.get("t", &[2]).await.unwrap(), Some(vec![20]));
        assert_eq!(tables.get("t", &[3]).await.unwrap(), None);
    }
}

async fn what_is_promised_survives_reopening(open: Open, folder: &Path) {
    let store = open(folder);
    store.append(keyed("a", "k")).await.unwrap();
    let written = [vec![record("k")], fill(&*store, "a").await].concat();
    store.confirm(Vec::new()).await.unwrap();
    let (promises, head) = (store.promises(), store.head(&log(&*store, "a")).await.unwrap());
    drop(store);

    let store = open(folder);
    if promises.survives_kill {
        assert_eq!(store.append(keyed("a", "k")).await.unwrap(), 0..1);
        assert!(read_and_verify(&*store, "a").await == (written, vec![]));
        assert_eq!(store.survey().await.unwrap().logs[0].confirmed, [head]);
    } else {
        assert_eq!(store.list_logs().await.unwrap().logs, []);
    }
}

async fn handles_that_share_a_store_see_each_other(open: Open, folder: &Path) {
    let store = open(folder);
    if store.promises().multi_process {
        let _lock = store.try_lock("x").await.unwrap().unwrap();
        assert!(open(folder).try_lock("x").await.unwrap().is_none());
        race((0..6).map(|_| open(folder)).collect()).await;
    }
}

async fn a_listener_hears_of_every_append(open: Open, folder: &Path) {
    let store = open(folder);
    store.append(one("a", "before")).await.unwrap();
    let writer = if store.promises().multi_process { open(folder) } else { store.clone() };
    let mut changes = store.changes().await.unwrap();
    for (name, size) in [("a", 2), ("b", 1), ("a", 3)] {
        writer.append(one(name, "x")).await.unwrap();
        while !changes.take().await.unwrap().contains(&(log(&*store, name), size)) {
            changes.wait().await;
        }
    }
}

#[tokio::test]
async fn a_host_keeps_its_own_data_beside_the_store() {
    let db = sled::Config::new().temporary(true).open().unwrap();
    db.insert("mine", "kept").unwrap();
    let written = fill(&*turnseal_log::sled(&db).unwrap(), "a").await;
    assert!(read_and_verify(&*turnseal_log::sled(&db).unwrap(), "a").await == (written, vec![]));
    assert_eq!(db.len(), 1);
}
