//! The Merkle leaves of a log's records and of the ledger's entries.
//!
//! A payload enters its leaf through a salted hash. So it can be destroyed without changing the
//! tree, and without leaving a hash to test guesses against. This encoding is independent of how
//! records are stored.

use serde::{Deserialize, Serialize};
use turnseal_core::{LogId, Record, Seq};

use crate::{Error, Hash, Head, Result};

const LEAF_PREFIX: u8 = 0;
const RECORD_LEAF: u8 = 1;
const LEDGER_LEAF: u8 = 2;

pub(crate) type Salt = [u8; 16];

/// The secret from which the salts of one chunk derive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Seed(pub(crate) [u8; 32]);

pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|cause| {
        Error::io("read", "random bytes", std::io::Error::other(cause.to_string()))
    })?;
    Ok(bytes)
}

/// The id under which a store keeps a log. It is a hash, so no session's name appears in a path.
pub(crate) fn stem(log: &LogId) -> [u8; 16] {
    Hash::of(&[&log.origin.0, log.name.as_bytes()]).half()
}

impl Seed {
    pub(crate) fn salt(&self, seq: Seq) -> Salt {
        Hash::of(&[&self.0, &seq.to_be_bytes()]).half()
    }
}

pub(crate) fn payload_hash(salt: &Salt, record: &Record) -> Hash {
    Hash::of(&[salt, &[record.is_masked.into()], &record.payload])
}

/// The leaf of a record whose payload, as it was appended, hashed to `payload`.
pub(crate) fn record_leaf(log: &LogId, seq: Seq, record: &Record, payload: Hash) -> Hash {
    Hash::of(&[
        &[LEAF_PREFIX, RECORD_LEAF],
        &log.origin.0,
        &(log.name.len() as u16).to_be_bytes(),
        log.name.as_bytes(),
        &seq.to_be_bytes(),
        &record.at.millis().to_be_bytes(),
        &[record.kind.0],
        &record.format.0.to_be_bytes(),
        &record.track.source.to_be_bytes(),
        &record.track.generation.to_be_bytes(),
        &payload.0,
    ])
}

/// The salt keeps a proof that passes through this leaf from telling anything about its log.
pub(crate) fn ledger_leaf(salt: &Salt, log: &LogId, head: Head) -> Hash {
    Hash::of(&[
        &[LEAF_PREFIX, LEDGER_LEAF],
        salt,
        &log.origin.0,
        &(log.name.len() as u16).to_be_bytes(),
        log.name.as_bytes(),
        &head.size.to_be_bytes(),
        &head.root.0,
    ])
}

#[cfg(test)]
mod tests {
    use turnseal_core::{FormatCode, Origin, Timestamp, TrackId};

    use super::*;

    /// The vectors of `docs/reference/storage-format.md`, computed with Python's `hashlib`.
    #[test]
    fn the_leaf_encodings_are_the_documented_ones() {
        let log = LogId { origin: Origin([0x11; 16]), name: "demo".into() };
        assert_eq!(hex::encode(stem(&log)), "057dbf23fb7a78f8e091dee24178be81");
        let track = TrackId { source: 2, generation: 3 };
        let record =
            Record::native(Timestamp::from_millis(1000), FormatCode(1), track, "{}\n".into());
        let root = record_leaf(&log, 7, &record, payload_hash(&Seed([0x22; 32]).salt(7), &record));
        assert_eq!(
            root.to_string(),
            "e1beeadcbdb8743b7da4321d25881bb0c7f69ebc6bd9b6e902ea14e31592bfb4"
        );
        assert_eq!(
            ledger_leaf(&[0x33; 16], &log, Head { size: 8, root }).to_string(),
            "baae3f69d8a8aba2c8c7229e230729d6ba1267b39c67bdb99607ea764c5662d3"
        );
    }
}
