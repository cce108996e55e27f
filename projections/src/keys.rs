//! The state of the key-value store: the last write to each key.

use std::collections::BTreeMap;
use std::ops::Bound;

use serde::{Deserialize, Serialize};
use turnseal_core::{Entry, Event, Seq};

use crate::Projection;

/// The last write to a key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Written {
    /// The sequence number of the write, which is never reused.
    pub version: Seq,
    /// The value as JSON text, or `None` if the key was deleted.
    pub json: Option<String>,
    /// Whether the text is another program's, to be handed back as it is. It need not be valid.
    pub verbatim: bool,
}

/// The last write to each key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Keys(BTreeMap<String, Written>);

impl Keys {
    /// The last write to `key`.
    pub fn get(&self, key: &str) -> Option<&Written> {
        self.0.get(key)
    }

    /// The keys that start with `prefix`, deleted ones too.
    pub fn starting_with<'a>(
        &'a self,
        prefix: &'a str,
    ) -> impl Iterator<Item = (&'a String, &'a Written)> {
        let from = self.0.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        from.take_while(move |(key, _)| key.starts_with(prefix))
    }
}

impl Projection for Keys {
    fn apply(&mut self, entry: &Entry) {
        if let Event::KeyWritten { key, json, verbatim } = &entry.event {
            self.0.insert(
                key.clone(),
                Written { version: entry.address.seq, json: json.clone(), verbatim: *verbatim },
            );
        }
    }
}
