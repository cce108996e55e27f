//! The conformance cases for logs that come from another store, which is always one in memory.

use std::path::Path;
use std::sync::Arc;

use turnseal_core::{LogId, Record, Timestamp};
use turnseal_log::{
    AmendmentLog, Checkpoint, Destroy, Error, LogCheck, LogSlice, Patch, Provenance, Prover,
    Receipt, SignOff, SigningKey, Store, amendment_log, holdings,
};

use super::support::{log, one, record};
use super::{Open, fill};

fn sign_off() -> SignOff {
    SignOff::new(Timestamp::from_millis(1), "me")
}

async fn mask(store: &dyn Store, log: &LogId, seq: u64, text: &str) {
    store
        .destroy(log, Destroy::Masking([(seq, record(text).payload)].into()), sign_off())
        .await
        .unwrap();
}

/// A log from `from` on, as it arrives over a wire.
async fn slice(source: &dyn Store, log: &LogId, from: u64) -> LogSlice {
    let mut proof = None;
    if log.origin == source.origin() {
        source.confirm(vec![log.clone()]).await.unwrap();
        let (ledger, key) =
            (source.ledger().await.unwrap(), SigningKey::generate(log.origin).unwrap());
        let (checkpoint, prover) = (Checkpoint::sign(&ledger, &key).unwrap(), Prover::new(&ledger));
        proof =
            Some(Provenance::new(&checkpoint, &key.verifying_key(), prover.include(log).unwrap()));
    }
    let bytes = LogSlice::encode(&[source.slice(log, from, proof).await.unwrap()]).unwrap();
    LogSlice::decode(bytes.into()).unwrap().remove(0)
}

async fn give(target: &dyn Store, slice: LogSlice) -> Result<Receipt, Error> {
    target.receive(vec![slice]).await.unwrap().remove(0)
}

/// Sends what `target` lacks, and returns the receipts.
async fn send(source: &dyn Store, target: &dyn Store) -> Vec<Receipt> {
    let (theirs, mut receipts) = (holdings(target, None).await.unwrap(), Vec::new());
    for (log, ours) in holdings(source, None).await.unwrap() {
        let Some(from) = ours.news_for(&theirs.get(&log).cloned().unwrap_or_default(), true) else {
            continue;
        };
        receipts.push(give(target, slice(source, &log, from).await).await.unwrap());
        if receipts.last() == Some(&Receipt::WantsWhole) {
            receipts.push(give(target, slice(source, &log, 0).await).await.unwrap());
        }
    }
    receipts
}

async fn records(
    store: &dyn Store,
    log: &LogId,
    mut log_check: Option<&mut LogCheck>,
) -> Vec<Record> {
    let mut records = Vec::new();
    while let Some(chunk) = store.read(log, records.len() as u64).await.unwrap() {
        log_check.iter_mut().for_each(|log_check| log_check.check(&chunk));
        records.extend(chunk.records_from(0).map(|(_, record)| record.clone()));
    }
    records
}

async fn amendment_log_of(store: &dyn Store, id: &LogId) -> AmendmentLog {
    records(store, &log(store, &amendment_log(id)), None).await.iter().collect()
}

/// The records of a log that passes its check, with a proof if it is another origin's.
async fn proven(store: &dyn Store, id: &LogId) -> Vec<Record> {
    let log_check = LogCheck::new(id.clone(), vec![store.head(id).await.unwrap()]);
    let mut log_check = log_check.with_amendment_log(amendment_log_of(store, id).await);
    let found = records(store, id, Some(&mut log_check)).await;
    let checked = log_check.finish(found.len() as u64);
    assert_eq!(checked.damage, []);
    assert_eq!(checked.provenance.is_some(), id.origin != store.origin());
    found
}

async fn laptop(texts: &[&str]) -> (Arc<dyn Store>, LogId) {
    let store = turnseal_log::memory().unwrap();
    for text in texts {
        store.append(one("a", text)).await.unwrap();
    }
    let id = log(&*store, "a");
    (store, id)
}

pub(super) async fn destroying_changes_no_root(open: Open, folder: &Path) {
    let store = open(folder);
    let (mut written, id) = (fill(&*store, "a").await, log(&*store, "a"));
    let head = store.head(&id).await.unwrap();
    for seq in [3, head.size - 1] {
        mask(&*store, &id, seq, "masked").await;
        written[seq as usize] = written[seq as usize].masked(record("masked").payload);
    }
    let absent = Destroy::Masking([(999, "x".into())].into());
    assert!(matches!(store.destroy(&id, absent, sign_off()).await, Err(Error::Invalid(_))));
    assert!(store.survey().await.unwrap().is_unscrubbed);
    store.scrub(false).await.unwrap();
    assert!(!store.survey().await.unwrap().is_unscrubbed);
    assert_eq!(store.append(one("a", "more")).await.unwrap().start, head.size + 2);
    assert!(proven(&*store, &id).await[..written.len()] == written);

    store.destroy(&id, Destroy::All, sign_off()).await.unwrap();
    let mut log_check = LogCheck::new(id.clone(), vec![head]);
    let left = records(&*store, &id, Some(&mut log_check)).await;
    assert_eq!(log_check.finish(left.len() as u64).damage, []);
    assert!(left[..written.len()].iter().all(Record::is_erased));
}

pub(super) async fn a_log_arrives_in_parts_and_travels_on(open: Open, folder: &Path) {
    let (store, (laptop, id)) = (open(folder), laptop(&["one"]).await);
    assert_eq!(send(&*laptop, &*store).await, [Receipt::Taken(1)]);
    laptop.append(one("a", "two")).await.unwrap();
    let second = slice(&*laptop, &id, 1).await;
    assert_eq!(give(&*store, second.clone()).await.unwrap(), Receipt::Taken(1));
    assert_eq!(give(&*store, second).await.unwrap(), Receipt::Known);
    let more = fill(&*laptop, "a").await.len() as u64;
    assert_eq!(give(&*store, slice(&*laptop, &id, 5).await).await.unwrap(), Receipt::WantsWhole);
    assert_eq!(send(&*laptop, &*store).await, [Receipt::Taken(more)]);
    assert_eq!(send(&*laptop, &*store).await, []);
    assert_eq!(give(&*store, slice(&*laptop, &id, 0).await).await.unwrap(), Receipt::Known);

    let third = turnseal_log::memory().unwrap();
    assert_eq!(send(&*store, &*third).await, [Receipt::Taken(2 + more)]);
    for copy in [store, third] {
        assert_eq!(copy.head(&id).await.unwrap(), laptop.head(&id).await.unwrap());
        assert!(proven(&*copy, &id).await == proven(&*laptop, &id).await);
    }
}

pub(super) async fn another_history_is_refused(open: Open, folder: &Path) {
    let (store, (laptop, id)) = (open(folder), laptop(&["one"]).await);
    laptop.backup(folder.join("fork")).await.unwrap();
    let fork = turnseal_log::local(folder.join("fork"), turnseal_log::IfAbsent::Fail).unwrap();
    laptop.append(one("a", "true")).await.unwrap();
    send(&*laptop, &*store).await;
    for (text, from) in [("false", 0), ("longer", 0), ("longer still", 2)] {
        fork.append(one("a", text)).await.unwrap();
        let refused = give(&*store, slice(&*fork, &id, from).await).await;
        assert!(matches!(refused, Err(Error::Forked(_))), "{refused:?}");
    }
    assert_eq!(proven(&*store, &id).await, [record("one"), record("true")]);
}

pub(super) async fn no_slice_extends_a_store_s_own_log(open: Open, folder: &Path) {
    let store = open(folder);
    store.append(one("a", "one")).await.unwrap();
    store.backup(folder.join("twin")).await.unwrap();
    let twin = turnseal_log::local(folder.join("twin"), turnseal_log::IfAbsent::Fail).unwrap();
    let id = log(&*store, "a");
    assert_eq!(give(&*store, slice(&*twin, &id, 0).await).await.unwrap(), Receipt::Known);
    twin.append(one("a", "forged")).await.unwrap();
    for from in [0, 1] {
        assert!(matches!(
            give(&*store, slice(&*twin, &id, from).await).await,
            Err(Error::Invalid(_))
        ));
    }
    assert_eq!(store.size(&id).await.unwrap(), 1);
}

async fn payloads(store: &dyn Store, id: &LogId, count: usize) -> Vec<String> {
    let text = |record: &Record| {
        let event: serde_json::Value = serde_json::from_slice(&record.payload).unwrap();
        event["text"].as_str().unwrap().to_owned()
    };
    proven(store, id).await[..count].iter().map(text).collect()
}

pub(super) async fn no_copy_erases_another_and_none_undoes_an_erasure(open: Open, folder: &Path) {
    let (store, (laptop, id)) = (open(folder), laptop(&["one", "two", "three"]).await);
    let colleague = turnseal_log::memory().unwrap();
    send(&*laptop, &*store).await;
    send(&*store, &*colleague).await;

    mask(&*store, &id, 1, "t**").await;
    laptop.append(one("a", "four")).await.unwrap();
    assert_eq!(send(&*laptop, &*store).await, [Receipt::Taken(1)]);
    mask(&*laptop, &id, 0, "o**").await;
    assert_eq!(send(&*laptop, &*store).await, [Receipt::WantsWhole, Receipt::Kept(1)]);
    assert_eq!(payloads(&*store, &id, 4).await, ["one", "t**", "three", "four"]);
    let kept = amendment_log_of(&*store, &id).await.kept.remove(0);
    assert_eq!(kept.patches, [(0, Patch::Masks(vec![(30, "**".into())]))].into());

    assert_eq!(send(&*store, &*colleague).await, [Receipt::Kept(2)]);
    assert_eq!(payloads(&*colleague, &id, 2).await, ["one", "two"]);
    let requests = amendment_log_of(&*colleague, &id).await.kept.into_iter().map(|k| k.is_request);
    assert_eq!(Vec::from_iter(requests), [false, true]);
    assert_eq!(send(&*store, &*colleague).await, []);

    laptop.destroy(&id, Destroy::All, sign_off()).await.unwrap();
    laptop.append(one("a", "five")).await.unwrap();
    assert_eq!(send(&*laptop, &*store).await, [Receipt::WantsWhole, Receipt::Kept(2)]);
    assert_eq!(give(&*store, slice(&*laptop, &id, 0).await).await.unwrap(), Receipt::Known);
    assert_eq!(payloads(&*store, &id, 2).await, ["one", "t**"]);

    store
        .destroy(&id, Destroy::Before(5), SignOff::new(Timestamp::from_millis(2), "admin"))
        .await
        .unwrap();
    laptop.append(one("a", "six")).await.unwrap();
    assert_eq!(send(&*laptop, &*store).await, [Receipt::Taken(1)]);
    let found = proven(&*store, &id).await;
    assert!(found[..4].iter().all(Record::is_erased));
    assert_eq!(found[6..], [record("five"), record("six")]);
}

pub(super) async fn a_masked_record_gives_way_only_to_its_original(open: Open, folder: &Path) {
    let (store, (laptop, id)) = (open(folder), laptop(&["key one", "key two", "three"]).await);
    let masks = [0, 1].map(|seq| (seq, record("key ***").payload)).into();
    let masked = async || slice(&*laptop, &id, 0).await.masked(&masks, &sign_off()).unwrap();
    assert_eq!(give(&*store, masked().await).await.unwrap(), Receipt::Taken(3));
    assert_eq!(give(&*store, masked().await).await.unwrap(), Receipt::Known);
    assert_eq!(store.head(&id).await.unwrap(), laptop.head(&id).await.unwrap());
    let colleague = turnseal_log::memory().unwrap();
    assert_eq!(send(&*store, &*colleague).await, [Receipt::Taken(3)]);
    assert_eq!(send(&*store, &*colleague).await, []);
    assert_eq!(payloads(&*colleague, &id, 3).await, ["key ***", "key ***", "three"]);

    mask(&*store, &id, 1, "*** ***").await;
    assert_eq!(send(&*laptop, &*store).await, [Receipt::Taken(0)]);
    assert_eq!(send(&*laptop, &*store).await, []);
    assert_eq!(give(&*store, masked().await).await.unwrap(), Receipt::Known);
    assert_eq!(payloads(&*store, &id, 3).await, ["key one", "*** ***", "three"]);
    assert_eq!(send(&*store, &*colleague).await, [Receipt::Kept(0)]);
    assert_eq!(payloads(&*colleague, &id, 3).await, ["key one", "key ***", "three"]);
}
