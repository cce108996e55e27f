//! Operations of three bytes each, on a disk that fails and loses power, against a list of records.
#![no_main]

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use libfuzzer_sys::fuzz_target;
use turnseal_core::{Event, Record, RecordKind, Timestamp};
use turnseal_fuzz::stores::{checked, log, no_files, sign_off};
use turnseal_fuzz::{Dice, RUNTIME};
use turnseal_log::{Append, Checkpoint, Destroy, Error, Mishap, SigningKey, Simulator, Store};

const NAME: &str = "log";

/// The log, with `None` for an amendment, whose hashes are random.
#[derive(Clone, Default)]
struct Model {
    records: Vec<Option<Record>>,
    keys: HashMap<u8, Range<u64>>,
}

impl Model {
    fn is_closed(&self) -> bool {
        let last = self.records.iter().flatten().rfind(|record| !record.is_erased());
        last.is_some_and(|record| record.kind == RecordKind::TOMBSTONE)
    }

    /// Does an operation to both, and returns whether the disk let it finish.
    async fn apply(&mut self, store: &dyn Store, [kind, a, b]: [u8; 3]) -> bool {
        let (size, id) = (self.records.len() as u64, log(store, NAME));
        let done = match kind % 8 {
            0..=3 => {
                let event = match b % 16 {
                    0 => Event::SessionClosed { generation: 1 },
                    len => Event::text("x".repeat(if len == 1 { 100_000 } else { len.into() })),
                };
                let record = Record::event(Timestamp::from_millis(size as i64), &event);
                let mut append = Append::new(NAME, vec![record.clone(); usize::from(b >> 6)]);
                (append.seal, append.past_tombstone) = (a & 1 > 0, a & 2 > 0);
                append.expect = (a & 4 > 0).then_some(size + u64::from(a >> 3 & 1));
                let key = Some(a >> 4).filter(|key| *key > 7);
                append.key = key.map(|key| key.to_string());
                let is_refused =
                    append.expect > Some(size) || self.is_closed() && !append.past_tombstone;
                let mut expected = key.and_then(|key| self.keys.get(&key).cloned());
                if expected.is_none() && !is_refused {
                    self.records.extend(append.records.iter().cloned().map(Some));
                    let seqs = expected.insert(size..self.records.len() as u64).clone();
                    self.keys.extend(key.filter(|_| !seqs.is_empty()).map(|key| (key, seqs)));
                }
                let seqs = store.append(append).await;
                assert!(
                    matches!(seqs, Err(Error::Io { .. }))
                        || seqs.as_ref().ok() == expected.as_ref()
                );
                seqs.map(drop)
            }
            4 => {
                let (seq, text) = (u64::from(a), bytes::Bytes::from(vec![b; 3]));
                let fit = self
                    .records
                    .get_mut(usize::from(a))
                    .and_then(Option::as_mut)
                    .filter(|r| !r.is_erased());
                if let Some(record) = fit {
                    *record = record.masked(text.clone());
                    self.records.push(None);
                }
                store
                    .destroy(&id, Destroy::Masking(BTreeMap::from([(seq, text)])), sign_off())
                    .await
            }
            5 if size > 0 && a < 32 => {
                self.records
                    .iter_mut()
                    .flatten()
                    .for_each(|record| *record = record.masked(Default::default()));
                self.records.push(None);
                store.destroy(&id, Destroy::All, sign_off()).await
            }
            5 => store.scrub(a & 1 > 0).await.map(drop),
            6 => store.confirm(Vec::new()).await,
            _ => store
                .repair(sign_off(), no_files())
                .await
                .map(|repairs| assert!(size == 0 || repairs.lost.is_empty())),
        };
        !matches!(done, Err(Error::Io { .. }))
    }
}

async fn records(store: &dyn Store) -> Vec<Option<Record>> {
    let log = checked(store).await.expect("the store is damaged").remove(NAME).unwrap_or_default();
    log.into_values()
        .map(|record| (record.kind != RecordKind::AMENDMENT).then_some(record))
        .collect()
}

async fn run(input: &[u8]) {
    let disk = Simulator::new(Dice::new(input).below(usize::MAX) as u64);
    let (mut model, mut store, mut signed) = (Model::default(), disk.open().unwrap(), None);
    for operation @ [kind, ..] in input.as_chunks::<3>().0.iter().take(24) {
        let before = model.clone();
        if kind & 8 > 0 {
            let mishap =
                [Mishap::Death, Mishap::Glitch, Mishap::Full][usize::from(operation[2]) % 3];
            disk.fail_after(usize::from(kind >> 4), mishap);
        }
        let is_done = model.apply(&*store, *operation).await;
        if disk.restart() || kind >> 4 == 1 {
            disk.cut_power();
            store = disk.open().unwrap();
        } else if kind % 8 == 6 && !model.records.is_empty() {
            let key = SigningKey::generate(store.origin()).unwrap();
            signed = Some(Checkpoint::sign(&store.ledger().await.unwrap(), &key).unwrap());
        }
        let found = records(&*store).await;
        if found != model.records {
            assert!(!is_done && found == before.records, "an operation was lost, or done in part");
            model = before;
        }
    }
    let ledger = store.ledger().await.unwrap();
    assert!(signed.is_none_or(|signed| ledger.extends(&signed).is_ok()));
}

fuzz_target!(|input: &[u8]| RUNTIME.block_on(run(input)));
