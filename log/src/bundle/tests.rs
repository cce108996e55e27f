use turnseal_core::{Event, Record, Timestamp};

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
    let open = async |logs: &[LogId]| {
        let mut bytes = Vec::new();
        Bundle::write(&*store, &ledger, logs, &key, (&mut bytes, "memory")).await.unwrap();
        Bundle::from_bytes(&bytes)
    };
    let logs = [log.clone(), log];
    assert_eq!(open(&logs[..1]).await.unwrap().check(&key.verifying_key()), []);
    let refusal = open(&logs).await.err().unwrap().to_string();
    assert!(refusal.contains("the manifest is malformed"), "{refusal}");
}
