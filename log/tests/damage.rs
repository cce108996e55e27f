//! What the local store makes of files that were cut, flipped or removed.
#![allow(clippy::unwrap_used)]

mod support;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use support::{one, read_and_verify, record};
use tempfile::TempDir;
use turnseal_log::{Error, IfAbsent, Store};

fn open(folder: &Path) -> Arc<dyn Store> {
    turnseal_log::local(folder, IfAbsent::Create).unwrap()
}

/// Records "0" to "2" in a chunk each, and "3" and "4" in the tail.
async fn store_of_five(confirm: bool) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path());
    for n in 0..5 {
        let mut append = one("a", &n.to_string());
        append.seal = n < 3;
        store.append(append).await.unwrap();
    }
    if confirm {
        store.confirm(Vec::new()).await.unwrap();
    }
    folder
}

fn file(folder: &TempDir, extension: &str) -> PathBuf {
    let mut paths = fs::read_dir(folder.path().join("logs")).unwrap().map(|e| e.unwrap().path());
    paths.find(|path| path.extension().unwrap() == extension).unwrap()
}

#[tokio::test]
async fn every_flipped_byte_is_found_and_costs_one_chunk_at_most() {
    let folder = store_of_five(true).await;
    for (extension, survivors) in [("seg", 4), ("tail", 3)] {
        let path = file(&folder, extension);
        let sound = fs::read(&path).unwrap();
        for offset in 0..sound.len() {
            let mut bytes = sound.clone();
            bytes[offset] ^= 0x10;
            fs::write(&path, bytes).unwrap();
            let (records, damage) = read_and_verify(&*open(folder.path()), "a").await;
            assert!(!damage.is_empty() && records.len() >= survivors, "{extension} byte {offset}");
        }
        fs::write(&path, sound).unwrap();
    }
}

#[tokio::test]
async fn every_cut_after_a_clean_close_is_found() {
    let folder = store_of_five(true).await;
    for path in [file(&folder, "seg"), file(&folder, "tail")] {
        let sound = fs::read(&path).unwrap();
        for len in 0..sound.len() {
            fs::write(&path, &sound[..len]).unwrap();
            let (_, damage) = read_and_verify(&*open(folder.path()), "a").await;
            assert!(!damage.is_empty(), "{} cut to {len}", path.display());
        }
        fs::write(&path, sound).unwrap();
    }
}

#[tokio::test]
async fn a_removed_log_is_missed() {
    let folder = store_of_five(true).await;
    fs::remove_dir_all(folder.path().join("logs")).unwrap();
    let (_, damage) = read_and_verify(&*open(folder.path()), "a").await;
    assert_eq!(damage[0].to_string(), "a: records 0 to 4: they were acknowledged, and are missing");
}

#[tokio::test]
async fn a_log_cut_between_frames_neither_reads_short_nor_reuses_its_numbers() {
    let folder = store_of_five(true).await;
    fs::remove_file(file(&folder, "tail")).unwrap();
    let store = open(folder.path());
    assert_eq!(store.list_logs().await.unwrap().damage[0].records, Some(3..5));
    assert!(matches!(store.read(&support::log(&*store, "a"), 3).await, Err(Error::Damaged(_))));
    assert!(matches!(store.append(one("a", "new")).await, Err(Error::Damaged(_))));
}

#[tokio::test]
async fn an_emptied_marker_or_ledger_file_is_damage_but_locks_nobody_out() {
    for name in ["turnseal-store", "ledger", "ledger-copy"] {
        let folder = store_of_five(true).await;
        fs::write(folder.path().join(name), "").unwrap();
        let (records, damage) = read_and_verify(&*open(folder.path()), "a").await;
        assert!(records.len() == 5 && !damage.is_empty(), "{name}");
    }
}

#[tokio::test]
async fn a_sled_store_that_rolls_back_is_found_out() {
    let folder = tempfile::tempdir().unwrap();
    let mut states = Vec::new();
    for name in ["a", "b"] {
        let store = turnseal_log::sled_at(folder.path(), IfAbsent::Create).unwrap();
        store.append(one(name, "x")).await.unwrap();
        store.confirm(Vec::new()).await.unwrap();
        drop(store);
        states.push(fs::read(folder.path().join("db")).unwrap());
    }
    fs::write(folder.path().join("db"), &states[0]).unwrap();
    let survey = async { turnseal_log::sled_copy(folder.path())?.survey().await }.await;
    assert!(survey.map_or_else(
        |error| matches!(error, Error::Damaged(_)),
        |survey| !survey.damage.is_empty()
    ));
    assert!(fs::read(folder.path().join("db")).unwrap() == states[0]);
}

fn cut_last_byte(path: &Path) {
    let bytes = fs::read(path).unwrap();
    fs::write(path, &bytes[..bytes.len() - 1]).unwrap();
}

#[tokio::test]
async fn a_torn_tail_is_set_aside_by_the_next_append() {
    let folder = store_of_five(false).await;
    cut_last_byte(&file(&folder, "tail"));
    let store = open(folder.path());
    assert_eq!(store.survey().await.unwrap().torn.len(), 1);

    assert_eq!(store.append(one("a", "new")).await.unwrap(), 4..5);
    let expected = ["0", "1", "2", "3", "new"].map(record).to_vec();
    assert_eq!(read_and_verify(&*store, "a").await, (expected, vec![]));
    assert_eq!(store.survey().await.unwrap().torn, []);
    assert_eq!(fs::read_dir(folder.path().join("torn")).unwrap().count(), 1);
}

#[tokio::test]
async fn a_cut_tail_is_not_mistaken_for_a_torn_one() {
    let folder = store_of_five(true).await;
    cut_last_byte(&file(&folder, "tail"));
    let store = open(folder.path());
    assert!(matches!(store.append(one("a", "new")).await, Err(Error::Damaged(_))));
    assert!(store.append(one("b", "another log")).await.is_ok());
}

#[tokio::test]
async fn a_leftover_tail_is_not_taken_for_its_successor_of_the_same_length() {
    let folder = store_of_five(false).await;
    let (store, tail) = (open(folder.path()), file(&folder, "tail"));
    let leftover = fs::read(&tail).unwrap();
    let mut sealing = one("a", "5");
    sealing.seal = true;
    store.append(sealing).await.unwrap();
    fs::write(&tail, &leftover).unwrap();
    assert_eq!(store.list_logs().await.unwrap().logs[0].1, 6);
    for text in ["6", "7"] {
        store.append(one("a", text)).await.unwrap();
    }
    assert_eq!(fs::read(&tail).unwrap().len(), leftover.len());
    assert_eq!(store.list_logs().await.unwrap().logs[0].1, 8);
}

#[tokio::test]
async fn a_wrecked_index_is_rebuilt() {
    let folder = store_of_five(true).await;
    let before = open(folder.path()).list_logs().await.unwrap().logs;
    for len in [0, 5000] {
        let epoch = fs::read_dir(folder.path().join("index")).unwrap().next().unwrap().unwrap();
        let run = fs::read_dir(epoch.path()).unwrap().next().unwrap().unwrap();
        fs::write(run.path(), vec![0xAB; len]).unwrap();
        assert_eq!(open(folder.path()).list_logs().await.unwrap().logs, before);
    }
}

#[test]
fn a_folder_in_other_use_is_not_taken_over() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("index")).unwrap();
    let opened = turnseal_log::local(folder.path(), IfAbsent::Create);
    assert!(matches!(opened, Err(Error::Occupied { .. })));
}
