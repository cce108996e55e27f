//! Helpers that the store tests share.
#![allow(clippy::unwrap_used, unreachable_pub)]

use turnseal_core::{Event, LogId, Record, Timestamp};
use turnseal_log::{Append, Damage, Error, LogCheck, Store};

pub fn record(text: &str) -> Record {
    Record::event(Timestamp::from_millis(1), &Event::text(text))
}

pub fn one(name: &str, text: &str) -> Append {
    Append::new(name, vec![record(text)])
}

pub fn log(store: &dyn Store, name: &str) -> LogId {
    LogId { origin: store.origin(), name: name.into() }
}

/// Every record that can be read, and all damage found by reading, surveying and hashing.
pub async fn read_and_verify(store: &dyn Store, name: &str) -> (Vec<Record>, Vec<Damage>) {
    let (survey, log) = (store.survey().await.unwrap(), log(store, name));
    let listed = survey.logs.into_iter().find(|listed| listed.log == log);
    let mut log_check =
        LogCheck::new(log.clone(), listed.map(|log| log.confirmed).unwrap_or_default());
    let (mut records, mut damage, mut seq) = (Vec::new(), survey.damage, 0);
    loop {
        match store.read(&log, seq).await {
            Ok(None) => break,
            Ok(Some(chunk)) => {
                log_check.check(&chunk);
                records.extend(chunk.records_from(seq).map(|(_, record)| record.clone()));
                seq = chunk.seqs().end;
            }
            Err(error) => {
                let lost = if let Error::Damaged(lost) = error { Some(*lost) } else { None };
                seq = lost.as_ref().unwrap().records.clone().unwrap().end;
                damage.extend(lost);
            }
        }
    }
    let turnseal_log::CheckedLog { head, damage: unproved, .. } = log_check.finish(seq);
    damage.extend(unproved);
    if damage.is_empty() {
        assert_eq!(head, store.head(&log).await.unwrap());
    }
    (records, damage)
}
