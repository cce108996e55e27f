use turnseal_core::{Event, LogId, Record, Timestamp};

use super::*;
use crate::Append;

#[tokio::test]
async fn a_manifest_that_names_a_log_twice_is_malformed() {
    let store = crate::memory().unwrap();
    let record = Record::event(Timestamp::default(), &Event::text("hello"));
    store.append(Append::new("s", vec![record])).await.unwrap();
    let log = LogId { origin: store.origin(), name: "s".into() };
    store.confirm(vec![log.clone()]).await.unwrap();
    let (ledger, key) = (store.ledger().await.unwrap(), SigningKey::generate(log.origin).unwrap());
    let (checkpoint, prover) = (Checkpoint::sign(&ledger, &key).unwrap(), Prover::new(&ledger));
    let proof = Provenance::new(&checkpoint, &key.verifying_key(), prover.include(&log).unwrap());
    let slice = store.slice(&log, 0, Some(proof)).await.unwrap();
    let open = |slices: &[LogSlice]| {
        let mut bytes = Vec::new();
        Bundle::write(&ledger, slices, &key, (&mut bytes, "memory")).unwrap();
        Bundle::from_bytes(&bytes)
    };
    let logs = [slice.clone(), slice];
    assert_eq!(open(&logs[..1]).unwrap().check(&key.verifying_key()), []);
    let refusal = open(&logs).err().unwrap().to_string();
    assert!(refusal.contains("the manifest is malformed"), "{refusal}");
}
