//! Keys and values, and their import from and export to a bdk store.

use std::collections::BTreeMap;
use std::fs;

use serde_json::json;
use turnseal::bdk::{Family, InvalidKey, KeyScheme, SessionRecord, eval_run_key};
use turnseal::store::{Append, Record, Row, Store, memory};
use turnseal::{Event, Recorder, Timestamp};

#[tokio::test]
async fn no_version_comes_back_and_every_write_defeats_a_stale_one() {
    let kv = Recorder::in_memory().unwrap().kv();
    let first = kv.put_if_absent("k", &1).await.unwrap().unwrap();
    assert!(kv.put_if_absent("k", &2).await.unwrap().is_err());
    kv.delete("k").await.unwrap();
    assert_eq!(kv.put_if_version("k", first, &2).await.unwrap().unwrap_err().current, None);
    let again = kv.put("k", &1).await.unwrap();
    let mismatch = kv.put_if_version("k", first, &2).await.unwrap().unwrap_err();
    assert_eq!(mismatch.current.unwrap().version, again);
    assert!(kv.put_if_version("k", again, &2).await.unwrap().is_ok());
}

#[tokio::test]
async fn a_write_outlives_its_process_and_an_export_leaves_no_temporary_file() {
    let [store, bdk] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    Recorder::open(store.path()).unwrap().kv().put("a/b", &json!({"n": 1})).await.unwrap();
    let kv = Recorder::open(store.path()).unwrap().kv();
    kv.export_bdk(bdk.path()).await.unwrap();
    assert_eq!(fs::read_to_string(bdk.path().join("a%2Fb.json")).unwrap(), r#"{"n":1}"#);
    fs::create_dir(bdk.path().join("blocked.json")).unwrap();
    kv.put("blocked", &1).await.unwrap();
    assert!(kv.export_bdk(bdk.path()).await.is_err());
    assert_eq!(fs::read_dir(bdk.path()).unwrap().count(), 2);
}

#[tokio::test]
async fn a_key_too_long_for_a_file_is_stored_and_its_export_is_reported() {
    let (kv, bdk) = (Recorder::in_memory().unwrap().kv(), tempfile::tempdir().unwrap());
    let key = "%".repeat(100);
    kv.put(&key, &1).await.unwrap();
    kv.put("short", &2).await.unwrap();
    assert_eq!(kv.list("%").await.unwrap().len(), 1);
    let transfer = kv.export_bdk(bdk.path()).await.unwrap();
    assert_eq!((transfer.changed, &transfer.problems[0].0), (1, &key));
}

#[tokio::test]
async fn a_corrupt_value_fails_no_listing_and_can_be_replaced() {
    let (kv, bdk) = (Recorder::in_memory().unwrap().kv(), tempfile::tempdir().unwrap());
    for (name, text) in [("good.json", "1"), ("torn.json", "{\"a"), ("%E0%A4%A.json", "2")] {
        fs::write(bdk.path().join(name), text).unwrap();
    }
    assert_eq!(kv.import_bdk(bdk.path()).await.unwrap().problems.len(), 2);
    let [good, torn] = &kv.list("").await.unwrap()[..] else { panic!() };
    assert!(good.value::<u8>().is_ok() && torn.value::<u8>().is_err());
    assert!(kv.put_if_version("torn", torn.version, &3).await.unwrap().is_ok());
}

#[tokio::test]
async fn an_import_lists_each_session_with_its_keys_and_without_its_continuation_key() {
    let (kv, bdk) = (Recorder::in_memory().unwrap().kv(), tempfile::tempdir().unwrap());
    let mut record = json!({"sessionId": "s", "channelId": "c", "mode": "chat", "turnCount": 1,
        "createdAt": "", "updatedAt": "", "continuationKey": "t:1"});
    let keys = [
        "session/s",
        "logs/s",
        "continuation/c/t%3A1",
        "session-events/s/00000000",
        "session-events/s2/00000000",
    ]
    .map(|key| format!("agentsdk/v1/a/{key}"));
    for key in &keys {
        let file = turnseal::bdk::file_of_key(key).unwrap().concat();
        fs::write(bdk.path().join(file), record.to_string()).unwrap();
    }
    record["keys"] = json!(keys[..4]);
    record.as_object_mut().unwrap().remove("continuationKey");
    assert_eq!(json!(kv.import_bdk(bdk.path()).await.unwrap().sessions), json!([record]));
}

#[tokio::test]
async fn eval_runs_are_listed_by_file_name() {
    let kv = Recorder::in_memory().unwrap().kv();
    for run in ["r", "r-1"] {
        kv.put(&eval_run_key("a", run).unwrap(), run).await.unwrap();
    }
    assert_eq!(kv.bdk_eval_runs("a").await.unwrap(), ["r-1", "r"]);
}

#[test]
fn an_id_cannot_leave_its_family() {
    assert!(KeyScheme::new("v1", "a/b").is_err());
    assert!(KeyScheme::new("v1", "a").unwrap().key(Family::Session("x/y")).is_err());
    assert!(eval_run_key("..", "run").is_err());
}

#[test]
fn indexes_and_counts_out_of_range_are_refused() {
    let key = |index| KeyScheme::new("v1", "a").unwrap().key(Family::SessionEvents("s", index));
    assert!(key(99_999_999).is_ok());
    assert!(matches!(key(100_000_000), Err(InvalidKey::Index(_))));
    let is_read = |count: f64| {
        let record = json!({"sessionId": "s", "channelId": "c", "mode": "chat", "turnCount": count,
            "createdAt": "2026-01-01", "updatedAt": "2026-01-01"});
        SessionRecord::read(&record).is_some()
    };
    assert_eq!([2.0, -1.0, 1.5].map(is_read), [true, false, false]);
}

#[tokio::test]
async fn a_float_comes_back_exactly() {
    let (kv, float) = (Recorder::in_memory().unwrap().kv(), 449.491_064_788_738_13_f64);
    kv.put("k", &float).await.unwrap();
    assert_eq!(kv.get("k").await.unwrap().unwrap().value::<f64>().unwrap(), float);
}

/// Writes the value `round` to every `step`th of 3,000 keys, in one append. Some are long, and some
/// keys are deleted.
async fn write_keys(
    store: &dyn Store,
    model: &mut BTreeMap<String, String>,
    step: usize,
    round: usize,
) {
    let write = |number: usize| {
        let (key, long) = (format!("{}/{number:04}", number * 7 % 10), number % 50 == 1);
        let json = format!("\"{round}{}\"", " ".repeat(if long { 900 } else { 0 }));
        let json = (number % 11 != round).then_some(json);
        match &json {
            Some(json) => model.insert(key.clone(), json.clone()),
            None => model.remove(&key),
        };
        Record::event(Timestamp::default(), &Event::KeyWritten { key, json, verbatim: false })
    };
    store.append(Append::new("/kv", (0..3000).step_by(step).map(write).collect())).await.unwrap();
}

#[tokio::test]
async fn keys_read_the_same_whatever_becomes_of_their_pages() {
    let (store, mut model) = (memory().unwrap(), BTreeMap::new());
    let lasting = Recorder::new(store.clone()).kv();
    for (round, step) in [5, 1, 100, 3, 7, 2].into_iter().enumerate() {
        write_keys(&*store, &mut model, step, round).await;
        let tables = store.tables().await.unwrap();
        for (key, _) in tables.scan("keys-1").await.unwrap().into_iter().filter(|_| round % 2 == 0)
        {
            tables.write(vec![Row { table: "keys-1", key, value: None }]).await.unwrap();
        }
        drop(tables);
        let fresh = Recorder::new(store.clone());
        for kv in [&fresh.kv(), &lasting] {
            for key in ["", "0/0000", "7/0051", "7/1001", "4/1502", "4/15", "9/2997", "z"] {
                let found = kv.get(key).await.unwrap().map(|entry| entry.json);
                assert_eq!(found.as_ref(), model.get(key), "{key} in round {round}");
            }
            for prefix in ["7/", "4/15", ""] {
                let listed = kv.list(prefix).await.unwrap();
                let expected = model.iter().filter(|(key, _)| key.starts_with(prefix));
                assert!(listed.iter().map(|entry| (&entry.key, &entry.json)).eq(expected));
            }
        }
    }
    assert!(Recorder::new(store).verify().await.unwrap().problems.is_empty());
}

#[tokio::test]
async fn a_new_process_reads_a_key_from_its_page_and_verify_checks_that() {
    let (store, mut model) = (memory().unwrap(), BTreeMap::new());
    write_keys(&*store, &mut model, 1, 1).await;
    let get = async || Recorder::new(store.clone()).kv().get("0/0000").await.unwrap();
    assert!(get().await.is_some());
    let tables = store.tables().await.unwrap();
    let [(key, mut first), (_, other)] = [
        tables.scan("keys-0").await.unwrap().remove(0),
        tables.scan("keys-1").await.unwrap().remove(0),
    ];
    // Another page's keys, under this page's stamp.
    first.splice(12.., other[12..].iter().copied());
    tables.write(vec![Row { table: "keys-0", key, value: Some(first) }]).await.unwrap();
    drop(tables);
    assert!(get().await.is_none());
    assert_eq!(Recorder::new(store).verify().await.unwrap().problems.len(), 1);
}
