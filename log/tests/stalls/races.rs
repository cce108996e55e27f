//! Pairs of operations that must agree, wherever one of them is stopped.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use turnseal_core::{LogId, Timestamp};
use turnseal_log::{
    AmendmentLog, Append, Checkpoint, Destroy, Error, IfAbsent, LogCheck, Provenance, Prover,
    SignOff, SigningKey, Simulator, Store, amendment_log,
};

use crate::block_on;
use crate::process::Process;
use crate::support::{log, one, read_and_verify, record};

fn start<T: Send + 'static>(
    disk: &Simulator,
    work: impl AsyncFnOnce(Arc<dyn Store>) -> T + Send + 'static,
) -> Process<T> {
    let disk = disk.clone();
    Process::start(move |gate| block_on(work(disk.open_stepped(move |_| gate()).unwrap())))
}

/// Raises the flag of the first frame in a store's only tail, as its writer would.
fn raise_flag(folder: &Path) -> std::fs::File {
    let tail = std::fs::read_dir(folder.join("logs")).unwrap().next().unwrap().unwrap();
    let flag = format!("locks/logs-{}.0", tail.file_name().to_str().unwrap());
    let flag = std::fs::File::create(folder.join(flag)).unwrap();
    flag.lock().unwrap();
    flag
}

fn sealed(name: &str) -> Append {
    let mut append = one(name, "sealed");
    append.seal = true;
    append
}

/// A disk whose store holds another store's log of one record.
fn with_foreign_log() -> (Simulator, LogId) {
    let (disk, laptop) = (Simulator::new(0), turnseal_log::memory().unwrap());
    let id = log(&*laptop, "a");
    block_on(async {
        laptop.append(one("a", "secret")).await.unwrap();
        laptop.confirm(Vec::new()).await.unwrap();
        let (ledger, key) =
            (laptop.ledger().await.unwrap(), SigningKey::generate(id.origin).unwrap());
        let (checkpoint, prover) = (Checkpoint::sign(&ledger, &key).unwrap(), Prover::new(&ledger));
        let proof =
            Provenance::new(&checkpoint, &key.verifying_key(), prover.include(&id).unwrap());
        let slice = laptop.slice(&id, 0, Some(proof)).await.unwrap();
        disk.open().unwrap().receive(vec![slice]).await.unwrap().remove(0).unwrap();
    });
    (disk, id)
}

fn start_erasing(disk: &Simulator, id: &LogId) -> Process<()> {
    let (id, sign_off) = (id.clone(), SignOff::new(Timestamp::from_millis(2), "test"));
    start(disk, async move |store| store.destroy(&id, Destroy::All, sign_off).await.unwrap())
}

async fn amendments(store: &dyn Store, id: &LogId) -> AmendmentLog {
    read_and_verify(store, &amendment_log(id)).await.0.iter().collect()
}

#[tokio::test]
async fn a_writer_waits_for_a_flag_that_outlives_its_lock() {
    let folder = tempfile::tempdir().unwrap();
    let open = || turnseal_log::local(folder.path(), IfAbsent::Create).unwrap();
    open().append(one("a", "killed")).await.unwrap();
    let flag = raise_flag(folder.path());

    let store = open();
    store.patience().set_limit(Duration::ZERO);
    let early = store.append(one("a", "next")).await;
    assert!(matches!(early, Err(Error::Busy { .. })), "{early:?}");
    flag.unlock().unwrap();
    assert_eq!(store.append(one("a", "next")).await.unwrap(), 1..2);
    let (records, damage) = read_and_verify(&*open(), "a").await;
    assert_eq!((records, damage), (vec![record("killed"), record("next")], Vec::new()));
}

#[tokio::test]
async fn a_writer_of_the_ledger_waits_for_a_flag_that_outlives_its_lock() {
    let folder = tempfile::tempdir().unwrap();
    let store = turnseal_log::local(folder.path(), IfAbsent::Create).unwrap();
    store.append(one("a", "x")).await.unwrap();
    let flag = std::fs::File::create(folder.path().join("locks/ledger.page")).unwrap();
    flag.lock().unwrap();
    store.patience().set_limit(Duration::ZERO);
    assert!(matches!(store.confirm(Vec::new()).await, Err(Error::Busy { .. })));
    flag.unlock().unwrap();
    store.confirm(Vec::new()).await.unwrap();
}

#[test]
fn an_erasure_reaches_a_store_that_pulled_while_it_ran() {
    for steps in 1.. {
        let ((disk, id), receiver) = (with_foreign_log(), turnseal_log::memory().unwrap());
        let pull = || {
            block_on(async {
                let slice = disk.open().unwrap().slice(&id, 0, None).await.unwrap();
                receiver.receive(vec![slice]).await.unwrap().remove(0).unwrap();
            });
        };
        pull();
        let mut eraser = start_erasing(&disk, &id);
        let has_more = eraser.run(steps);
        pull();
        eraser.finish().unwrap();
        pull();
        let kept = block_on(amendments(&*receiver, &id)).kept;
        assert!(kept.iter().any(|kept| kept.is_request), "at {steps}: {kept:?}");
        if !has_more {
            break;
        }
    }
}

#[test]
fn a_backup_has_the_amendment_of_an_erasure_that_it_copied() {
    let is_amendment = |bytes: &Vec<u8>| bytes.windows(9).any(|word| word == b"forgotten");
    for steps in (1..).step_by(3) {
        let ((disk, id), folder) = (with_foreign_log(), tempfile::tempdir().unwrap());
        let mut eraser = start_erasing(&disk, &id);
        while !disk.files().values().any(is_amendment) {
            assert!(eraser.run(1));
        }
        // The amendment may be only half written.
        eraser.run(1);
        let to = folder.path().to_owned();
        let mut backup = start(&disk, async move |store| store.backup(to).await.unwrap());
        let has_more = backup.run(steps);
        eraser.finish().unwrap();
        backup.finish().unwrap();
        block_on(async {
            let copy = turnseal_log::local(folder.path(), IfAbsent::Fail).unwrap();
            let amendments = amendments(&*copy, &id).await;
            let mut log_check =
                LogCheck::new(id.clone(), Vec::new()).with_amendment_log(amendments);
            log_check.check(&copy.read(&id, 0).await.unwrap().unwrap());
            assert_eq!(log_check.finish(1).damage, [], "at {steps}");
        });
        if !has_more {
            break;
        }
    }
}

#[tokio::test]
async fn a_follower_hears_of_a_record_that_was_being_synced_when_it_started() {
    let folder = tempfile::tempdir().unwrap();
    let open = || turnseal_log::local(folder.path(), IfAbsent::Create).unwrap();
    open().append(one("a", "x")).await.unwrap();
    let flag = raise_flag(folder.path());

    let store = open();
    let (mut changes, id) = (store.changes().await.unwrap(), log(&*store, "a"));
    assert_eq!(store.size(&id).await.unwrap(), 0);
    assert_eq!(changes.take().await.unwrap(), []);
    flag.unlock().unwrap();
    tokio::time::timeout(Duration::from_secs(30), changes.wait()).await.unwrap();
    assert_eq!(changes.take().await.unwrap(), [(id, 1)]);
}

#[test]
fn a_seal_hides_no_record_from_a_listing() {
    for steps in 1.. {
        let disk = Simulator::new(0);
        let writer = disk.open().unwrap();
        block_on(writer.append(sealed("a"))).unwrap();
        let other = writer.clone();
        let mut lister = start(&disk, async move |store| {
            // This fills the catalogue.
            store.list_logs().await.unwrap();
            let mut acknowledged = Vec::new();
            for name in ["a", "b"] {
                acknowledged.push(other.append(one(name, "x")).await.unwrap().end);
            }
            (acknowledged, store.list_logs().await.unwrap().logs)
        });
        let has_more = lister.run(steps);
        for name in ["a", "b"] {
            block_on(writer.append(sealed(name))).unwrap();
        }
        let (acknowledged, listed) = lister.finish().unwrap();
        assert_eq!(listed.len(), 2, "at {steps}");
        assert!(listed.iter().zip(acknowledged).all(|(log, end)| log.1 >= end), "at {steps}");
        if !has_more {
            break;
        }
    }
}
