//! What a log's tree commits to for each record.
//!
//! The payload enters through a salted hash, so that it can be destroyed later without changing
//! the tree, and without leaving a hash to test guesses against. The encoding is fixed here, and
//! owes nothing to how records are stored.

use serde::{Deserialize, Serialize};
use turnseal_core::{LogId, Record, Seq};

use crate::{Error, Hash, Result};

const LEAF_PREFIX: u8 = 0;
const LEAF_VERSION: u8 = 1;

/// The secret from which the salts of one chunk derive.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Seed(pub(crate) [u8; 32]);

pub(crate) fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|cause| {
        Error::io("read", "random bytes", std::io::Error::other(cause.to_string()))
    })?;
    Ok(bytes)
}

pub(crate) fn leaf_hash(log: &LogId, seed: &Seed, seq: Seq, record: &Record) -> Hash {
    let salt = Hash::of(&[&seed.0, &seq.to_be_bytes()]).half();
    Hash::of(&[
        &[LEAF_PREFIX, LEAF_VERSION],
        &log.origin.0,
        &(log.name.len() as u16).to_be_bytes(),
        log.name.as_bytes(),
        &seq.to_be_bytes(),
        &record.at.millis().to_be_bytes(),
        &[record.kind.0],
        &record.format.0.to_be_bytes(),
        &record.strand.source.to_be_bytes(),
        &record.strand.generation.to_be_bytes(),
        &Hash::of(&[&salt, &record.payload]).0,
    ])
}

#[cfg(test)]
mod tests {
    use turnseal_core::{FormatCode, Origin, StrandId, Timestamp};

    use super::*;

    /// The vector of `docs/format.md`, computed from that page with Python's `hashlib`.
    #[test]
    fn the_leaf_encoding_is_the_documented_one() {
        let log = LogId { origin: Origin([0x11; 16]), name: "demo".into() };
        let strand = StrandId { source: 2, generation: 3 };
        let record =
            Record::native(Timestamp::from_millis(1000), FormatCode(1), strand, "{}\n".into());
        assert_eq!(
            leaf_hash(&log, &Seed([0x22; 32]), 7, &record).to_string(),
            "143bf77ecbb7642518a5d9a2ceb6fd86692d3c39bdbbc49a2a4239c5961bc395"
        );
    }
}
