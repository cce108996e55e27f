//! Using a damaged sled store must not leave less for a repair to find.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

#[allow(dead_code)]
mod support;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use support::{log, one, record};
use turnseal_log::{Error, IfAbsent, Row, sled_at, sled_copy, sled_salvage};

type Files = BTreeMap<PathBuf, Vec<u8>>;

const LOGS: [&str; 3] = ["a", "b", "c"];

fn files(folder: &Path) -> Files {
    let entries = [folder.to_owned(), folder.join("blobs")].map(|f| fs::read_dir(f).unwrap());
    let paths = entries.into_iter().flatten().map(|entry| entry.unwrap().path());
    let read =
        |path: PathBuf| Some((path.strip_prefix(folder).ok()?.into(), fs::read(&path).ok()?));
    paths.filter_map(read).collect()
}

fn lay_out(files: &Files) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("blobs")).unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    folder
}

/// Three openings' worth of records, over several segments and blobs; and the files as a kill
/// before the last closing would have left them.
async fn history() -> (Files, Files) {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let mut killed = Files::new();
    for _ in 0..3 {
        let store = sled_at(&folder, IfAbsent::Create).unwrap();
        for (n, name) in LOGS.iter().cycle().take(18).enumerate() {
            let len = if n == 7 { 250_000 } else { random.usize(10..20_000) };
            let text: String = std::iter::repeat_with(|| random.alphanumeric()).take(len).collect();
            store.append(one(name, &text)).await.unwrap();
        }
        store.confirm(Vec::new()).await.unwrap();
        killed = files(folder.path());
    }
    (files(folder.path()), killed)
}

/// Which of the first records can be read after a salvage.
async fn salvaged(folder: &Path) -> Vec<(&'static str, u64)> {
    sled_salvage(folder).await.unwrap();
    let Ok(store) = sled_at(folder, IfAbsent::Fail) else { return Vec::new() };
    let mut found = Vec::new();
    for (name, seq) in LOGS.into_iter().flat_map(|name| (0..18).map(move |seq| (name, seq))) {
        let chunk = store.read(&log(&*store, name), seq).await;
        found.extend(chunk.is_ok_and(|chunk| chunk.is_some()).then_some((name, seq)));
    }
    found
}

#[tokio::test]
async fn using_a_damaged_store_costs_no_record() {
    let setting = |name, default| std::env::var(name).map_or(default, |n| n.parse().unwrap());
    let (closed, killed) = history().await;
    let (mut random, mut refusals) = (fastrand::Rng::with_seed(setting("TURNSEAL_SEED", 1)), 0);
    for trial in 0..setting("TURNSEAL_FLIPS", 16) {
        let mut damaged = if trial % 4 == 3 { killed.clone() } else { closed.clone() };
        let names = damaged.keys().filter(|name| !name.to_str().unwrap().starts_with("ledger"));
        let other = random.choice(Vec::from_iter(names.cloned())).unwrap();
        let name = if random.u8(..3) == 0 { other } else { "db".into() };
        let bytes = damaged.get_mut(&name).unwrap();
        let at = random.usize(..bytes.len());
        match random.u8(..3) {
            0 => bytes.truncate(at),
            _ => bytes[at] ^= 0xFF,
        }

        let (at_once, used) = (lay_out(&damaged), lay_out(&damaged));
        for _ in 0..2 {
            let appended = async {
                let store = sled_at(&used, IfAbsent::Create)?;
                store.append(one("new", "text")).await?;
                store.confirm(Vec::new()).await
            };
            refusals += u32::from(matches!(appended.await, Err(Error::Damaged(_))));
        }
        let (expected, found) = (salvaged(at_once.path()).await, salvaged(used.path()).await);
        let lost = Vec::from_iter(expected.iter().filter(|record| !found.contains(record)));
        assert!(lost.is_empty(), "trial {trial}, {name:?} at {at}: {lost:?}");
    }
    assert!(refusals > 0);
}

#[tokio::test]
async fn damage_to_an_open_store_is_found_at_the_next_opening() {
    use std::os::unix::fs::FileExt;
    let folder = tempfile::tempdir().unwrap();
    let store = sled_at(&folder, IfAbsent::Create).unwrap();
    for _ in 0..9 {
        store.append(one("a", "text")).await.unwrap();
    }
    store.confirm(Vec::new()).await.unwrap();
    let db = fs::File::options().write(true).open(folder.path().join("db")).unwrap();
    let at = memchr::memmem::find(&files(folder.path())[Path::new("db")], b".tail").unwrap();
    db.write_all_at(b"!", at as u64).unwrap();
    drop(store);

    let before = files(folder.path());
    let refusal = async { sled_at(&folder, IfAbsent::Fail)?.append(one("b", "text")).await }.await;
    assert!(matches!(refusal, Err(Error::Damaged(_))), "{refusal:?}");
    assert!(files(folder.path()) == before);
    assert_eq!(salvaged(folder.path()).await.len(), 9);
}

#[tokio::test]
async fn a_killed_store_needs_no_repair_and_each_closing_leaves_its_note() {
    let folder = lay_out(&history().await.1);
    for seq in 18..24 {
        let store = sled_at(&folder, IfAbsent::Fail).unwrap();
        assert!(!folder.path().join("closed").exists());
        assert_eq!(store.append(one("a", &"x".repeat(40_000))).await.unwrap().start, seq);
        drop(store);
        assert!(folder.path().join("closed").exists());
    }
    assert_eq!(sled_copy(&folder).unwrap().survey().await.unwrap().damage, []);
}

#[tokio::test]
async fn damage_hides_no_record_that_a_kill_kept_out_of_the_ledger() {
    let folder = tempfile::tempdir().unwrap();
    let store = sled_at(&folder, IfAbsent::Create).unwrap();
    for name in LOGS {
        store.append(one(name, &format!("text of {name}"))).await.unwrap();
    }
    let mut killed = files(folder.path());
    let db = killed.get_mut(Path::new("db")).unwrap();
    let at = memchr::memmem::find(db, b".tail").unwrap();
    db[at] ^= 1;
    let damaged = lay_out(&killed);
    assert!(matches!(sled_at(&damaged, IfAbsent::Fail).err(), Some(Error::Damaged(_))));
    assert!(matches!(sled_copy(&damaged).err(), Some(Error::Damaged(_))));
    assert_eq!(salvaged(damaged.path()).await, LOGS.map(|name| (name, 0)));
}

#[tokio::test]
async fn old_versions_of_large_values_do_not_pile_up_and_no_record_goes_with_them() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let mut text =
        |len| String::from_iter(std::iter::repeat_with(|| random.alphanumeric()).take(len));
    let (mut texts, mut cached) = (Vec::new(), None);
    for round in 0..40 {
        let store = sled_at(&folder, IfAbsent::Create).unwrap();
        texts.push(text(if round % 10 == 0 { 250_000 } else { 100 }));
        store.append(one("a", &texts[round])).await.unwrap();
        let tables = store.tables().await.unwrap();
        assert!(tables.get("large", b"key").await.unwrap() == cached);
        cached = Some(text(300_000).into_bytes());
        let row = Row { table: "large", key: b"key".to_vec(), value: cached.clone() };
        tables.write(vec![row]).await.unwrap();
        store.confirm(Vec::new()).await.unwrap();
    }
    let files = files(folder.path());
    let blobs = files.iter().filter(|(name, _)| name.starts_with("blobs"));
    assert!(blobs.map(|(_, bytes)| bytes.len()).sum::<usize>() < 8 << 20);
    let store = sled_at(&folder, IfAbsent::Fail).unwrap();
    assert_eq!(store.survey().await.unwrap().damage, []);
    for (seq, text) in (0..).zip(&texts) {
        let chunk = store.read(&log(&*store, "a"), seq).await.unwrap().unwrap();
        assert!(chunk.records_from(seq).next().unwrap().1.payload == record(text).payload);
    }
}
