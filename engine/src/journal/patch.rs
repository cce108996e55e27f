//! The bytes that masking changes in a record. They take far less room than a masked copy.

use serde::{Deserialize, Serialize};
use turnseal_core::Record;
use turnseal_secrets::stands_for;

/// The runs of bytes in which a masked payload differs from the stored one, with their offsets.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Patch(Vec<(usize, Vec<u8>)>);

impl Patch {
    /// The payloads have the same length, as masking never changes it.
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

    /// Returns the masked record. If the patch does anything but mask, the payload comes back
    /// empty, so that a corrupt cache can neither show a secret nor add text to a session.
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
