//! Read models are caches: losing them changes no answer, and `verify` checks them.

use turnseal::store::Row;
use turnseal::{Filter, Pattern};

use crate::support::claude::*;
use crate::support::{Home, codex, jsonl};

const TABLES: [&str; 9] = [
    "catalogue",
    "cursor",
    "overview",
    "turns",
    "activity",
    "shared",
    "relations",
    "snapshot",
    "search",
];

async fn rows(home: &Home, table: &'static str) -> Vec<(Vec<u8>, Vec<u8>)> {
    home.store.tables().await.unwrap().scan(table).await.unwrap()
}

async fn write(home: &Home, table: &'static str, key: Vec<u8>, value: Option<Vec<u8>>) {
    home.store.tables().await.unwrap().write(vec![Row { table, key, value }]).await.unwrap();
}

async fn grown_home() -> Home {
    let text = transcript(ID, 0, sample());
    let home = Home::with(&file_of(ID), &text[..text.len() / 2]).await;
    home.put(&file_of(ID), text).await;
    home
}

#[tokio::test]
async fn no_answer_depends_on_a_table() {
    for (table, value) in
        TABLES.into_iter().flat_map(|table| [(table, None), (table, Some(vec![0xFF; 40]))])
    {
        let home = grown_home().await;
        let answers = async || {
            let (pattern, all) = (Pattern::text("Written", false).unwrap(), Filter::default());
            let hits = home.recorder.search(&pattern, &all, None).await.unwrap().rows;
            (home.list().await, home.turns().await, home.commands().await, home.files().await, hits)
        };
        let before = answers().await;
        for (key, _) in rows(&home, table).await {
            write(&home, table, key, value.clone()).await;
        }
        assert_eq!(answers().await, before, "{table}");
        assert_eq!(home.import("").await.records, 0, "{table}");
    }
}

#[tokio::test]
async fn a_doctored_cache_fails_verification() {
    let home = grown_home().await;
    let (key, mut value) = rows(&home, "activity").await.remove(0);
    let at = value.windows(4).rposition(|bytes| bytes == b"make").unwrap();
    value[at] = b'r';
    write(&home, "activity", key, Some(value)).await;
    assert_eq!(home.commands().await[0].0, "rake");

    let problems = home.recorder.verify().await.unwrap().problems;
    assert!(
        matches!(&problems[..], [problem] if problem.cache_only && problem.message.contains("`activity`"))
    );
}

#[tokio::test]
async fn a_doctored_relation_between_sessions_fails_verification() {
    let home = Home::with(&file_of(ID), transcript(ID, 0, sample())).await;
    home.put(&file_of(FORK), transcript(FORK, 0, sample())).await;
    home.list().await;
    assert!(home.recorder.verify().await.unwrap().ok);
    let (key, value) = rows(&home, "relations").await.remove(0);
    // The stamps, then an uncompressed map with no entry.
    write(&home, "relations", key, Some([&value[..12], &[0, 0]].concat())).await;

    let problems = home.recorder.verify().await.unwrap().problems;
    assert!(matches!(&problems[..], [problem] if problem.message.contains("`relations`")));
}

/// Stores in use keep serving cached rows until the revision changes.
#[tokio::test]
async fn a_change_to_what_is_cached_raises_the_revision() {
    let home = Home::with(&file_of(ID), transcript(ID, 0, sample())).await;
    home.put(&codex::file_of(codex::THREAD), jsonl(0, codex::sample())).await;
    let mut cached = Vec::new();
    for table in ["activity", "shared"] {
        cached.extend(rows(&home, table).await.into_iter().flat_map(|(_, value)| value));
    }
    let advice = "raise REVISION in src/journal/cache.rs, and then update this digest";
    assert_eq!(xxhash_rust::xxh3::xxh3_64(&cached), 7_683_668_857_613_561_727, "{advice}");
}

#[tokio::test]
async fn rows_that_were_found_right_are_checked_again_once_they_change() {
    let (home, keys) = (grown_home().await, tempfile::tempdir().unwrap());
    let recorder = home.recorder.clone().with_keys(turnseal::KeyFolder::new(keys.path()));
    recorder
        .append(&"long".parse().unwrap(), &vec![turnseal::Event::text("word "); 10_000])
        .await
        .unwrap();
    recorder.list().await.unwrap();
    recorder.checkpoint().await.unwrap();
    let first = recorder.verify().await.unwrap();
    let is_receipt = |file: std::io::Result<std::fs::DirEntry>| {
        file.unwrap().path().extension().is_some_and(|kind| kind == "replayed")
    };
    assert!(first.ok && keys.path().read_dir().unwrap().any(is_receipt));
    assert_eq!(recorder.verify().await.unwrap().coverage, first.coverage);

    let found = rows(&home, "activity").await.into_iter().find_map(|(key, value)| {
        Some((key, value.windows(4).rposition(|bytes| bytes == b"make")?, value))
    });
    let (key, at, mut value) = found.unwrap();
    value[at] = b'f';
    write(&home, "activity", key, Some(value)).await;
    assert!(!recorder.verify().await.unwrap().ok);
    assert!(!recorder.verify().await.unwrap().ok);
}
