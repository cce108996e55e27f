//! How the local store reads frames that are out of place, and files that change under a handle.
#![allow(clippy::unwrap_used)]

mod support;

use std::fs;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use support::{log, one, read_and_verify};
use tempfile::TempDir;
use turnseal_log::{Error, IfAbsent, Nature, Store};

type Frames = Vec<Vec<u8>>;

/// A log with a record in each of three chunks, and then in each of three batches.
struct Six(TempDir);

impl Six {
    async fn new() -> Self {
        let six = Self(tempfile::tempdir().unwrap());
        let store = six.open();
        for n in 0..6 {
            add(&*store, "x", n < 3).await;
        }
        six
    }

    fn open(&self) -> Arc<dyn Store> {
        turnseal_log::local(self.0.path(), IfAbsent::Create).unwrap()
    }

    fn file(&self, extension: &str) -> PathBuf {
        let any = fs::read_dir(self.0.path().join("logs")).unwrap().next().unwrap();
        any.unwrap().path().with_extension(extension)
    }

    fn frames(&self, extension: &str) -> Frames {
        let (mut bytes, mut frames) = (fs::read(self.file(extension)).unwrap(), Vec::new());
        while !bytes.is_empty() {
            let len = |at: usize| u32::from_le_bytes(*bytes[at..].first_chunk().unwrap()) as usize;
            frames.push(bytes.drain(..26 + len(6) + len(14)).collect());
        }
        frames
    }

    /// Changes a file in place.
    fn edit(&self, extension: &str, edit: impl FnOnce(&mut Frames)) {
        let mut frames = self.frames(extension);
        edit(&mut frames);
        fs::write(self.file(extension), frames.concat()).unwrap();
    }
}

async fn add(store: &dyn Store, text: &str, seal: bool) {
    let mut append = one("a", text);
    append.seal = seal;
    store.append(append).await.unwrap();
}

/// The damage that loading finds after `edit`.
async fn found(
    extension: &str,
    edit: impl FnOnce(&mut Frames),
) -> Vec<(Option<Range<u64>>, Nature)> {
    let six = Six::new().await;
    six.edit(extension, edit);
    let damage = six.open().survey().await.unwrap().damage;
    damage.into_iter().map(|damage| (damage.records, damage.nature)).collect()
}

#[tokio::test]
async fn a_chunk_out_of_place_is_told_with_its_records_and_its_cause() {
    let foreign = Six::new().await.frames("seg");
    assert_eq!(found("seg", |all| drop(all.remove(1))).await, [(Some(1..2), Nature::Missing)]);
    assert_eq!(found("seg", |all| all[1][0] = 0).await, [(Some(1..2), Nature::Accident)]);
    assert_eq!(found("seg", |all| all.insert(2, all[0].clone())).await, [(None, Nature::Rewrite)]);
    let swap = |all: &mut Frames| all[1] = foreign[1].clone();
    assert_eq!(found("seg", swap).await, [(Some(1..2), Nature::Rewrite)]);
}

#[tokio::test]
async fn a_batch_out_of_place_costs_the_rest_of_its_tail() {
    let foreign = Six::new().await.frames("tail");
    assert_eq!(found("tail", |all| drop(all.remove(1))).await, [(Some(4..6), Nature::Missing)]);
    assert_eq!(found("tail", |all| drop(all.remove(0))).await, [(Some(3..6), Nature::Missing)]);
    assert_eq!(found("tail", |all| all[1][0] = 0).await, [(Some(4..6), Nature::Accident)]);
    let repeat = |all: &mut Frames| all.insert(2, all[1].clone());
    assert_eq!(found("tail", repeat).await, [(Some(5..6), Nature::Rewrite)]);
    assert_eq!(found("tail", |all| *all = foreign).await, [(Some(3..6), Nature::Rewrite)]);
}

#[tokio::test]
async fn a_handle_reads_only_what_a_sound_log_has_gained() {
    let six = Six::new().await;
    let (reader, writer) = (six.open(), six.open());
    let log = log(&*reader, "a");
    assert_eq!((reader.size(&log).await.unwrap(), writer.size(&log).await.unwrap()), (6, 6));
    // Whoever loaded the log anew would find this.
    six.edit("seg", |all| all[1].fill(0));
    six.edit("tail", |all| all[0].fill(0));
    for (seq, seal) in (6..).zip([false, false, true, false]) {
        add(&*writer, "y", seal).await;
        for _ in 0..2 {
            assert!(reader.read(&log, seq).await.unwrap().is_some());
            assert_eq!(reader.list_logs().await.unwrap().damage, []);
        }
    }
}

#[tokio::test]
async fn a_handle_notices_a_file_that_shrinks_or_is_replaced() {
    for (extension, is_replaced, seq) in [("seg", false, 2), ("tail", false, 5), ("seg", true, 1)] {
        let six = Six::new().await;
        let store = six.open();
        store.confirm(vec![log(&*store, "a")]).await.unwrap();
        if is_replaced {
            let mut frames = six.frames("seg");
            frames[1].fill(0);
            fs::write(six.file("new"), frames.concat()).unwrap();
            fs::rename(six.file("new"), six.file("seg")).unwrap();
        } else {
            six.edit(extension, |all| drop(all.pop()));
        }
        let damage = store.list_logs().await.unwrap().damage;
        assert_eq!(damage[0].records, Some(seq..seq + 1), "{extension}");
        assert!(matches!(store.read(&log(&*store, "a"), seq).await, Err(Error::Damaged(_))));
    }
}

#[tokio::test]
async fn a_tail_is_sealed_before_it_is_long_and_a_large_append_skips_it() {
    let six = Six::new().await;
    let store = six.open();
    for count in 1..=3 {
        add(&*store, &"x".repeat(100_000), false).await;
        assert_eq!(six.frames("tail").len(), if count < 3 { 3 + count } else { 1 });
    }
    add(&*store, &"x".repeat(140_000), false).await;
    assert!(!six.file("tail").exists() && six.frames("seg").len() == 6);
    let (records, damage) = read_and_verify(&*six.open(), "a").await;
    assert_eq!((records.len(), damage), (10, vec![]));
}
