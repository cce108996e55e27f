//! What masking changes in one record, which is far less to keep than the record.

use serde::{Deserialize, Serialize};
use turnseal_core::Record;
use turnseal_secrets::stands_for;

/// The stretches in which a masked payload differs from the stored one, each after its offset.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Patch(Vec<(usize, Vec<u8>)>);

impl Patch {
    /// Masking keeps a payload's length.
    pub(crate) fn between(stored: &[u8], masked: &[u8]) -> Self {
        let mut stretches: Vec<(usize, Vec<u8>)> = Vec::new();
        let changed = masked.iter().enumerate().filter(|(at, byte)| stored.get(*at) != Some(byte));
        for (at, byte) in changed {
            match stretches.last_mut().filter(|(start, bytes)| start + bytes.len() == at) {
                Some((_, bytes)) => bytes.push(*byte),
                None => stretches.push((at, vec![*byte])),
            }
        }
        Self(stretches)
    }

    /// The masked record. A patch that is no mask of it leaves nothing of its payload, so that a
    /// wrong cache can neither show a secret nor put words into a session.
    pub(crate) fn apply(&self, record: &Record) -> Record {
        record.masked(self.masked(&record.payload).unwrap_or_default().into())
    }

    fn masked(&self, stored: &[u8]) -> Option<Vec<u8>> {
        let mut payload = stored.to_vec();
        for (start, bytes) in &self.0 {
            payload.get_mut(*start..)?.get_mut(..bytes.len())?.copy_from_slice(bytes);
        }
        stands_for(&payload, stored).then_some(payload)
    }
}
