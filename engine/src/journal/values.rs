//! Storing values in the store's internal logs, such as its blocklist and its witnessed
//! checkpoints. Each value is the JSON of one custom event.

use serde::Serialize;
use serde::de::DeserializeOwned;
use turnseal_core::{Event, Record, Timestamp};

use super::logs::unless_too_deep;
use crate::Result;

pub(crate) fn value_record(at: Timestamp, name: &str, value: &impl Serialize) -> Result<Record> {
    let data = serde_json::to_value(value).unwrap_or_default();
    // The store's own values are always read whole, so their nodes are not limited.
    unless_too_deep(Record::event(at, &Event::Custom { name: name.to_owned(), data }))
}

pub(crate) fn value_in<T: DeserializeOwned>(record: &Record) -> Option<T> {
    match serde_json::from_slice(&record.payload) {
        Ok(Event::Custom { data, .. }) => serde_json::from_value(data).ok(),
        _ => None,
    }
}
