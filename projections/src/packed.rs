//! Serde adapters that keep long lists as one run of bytes.
//!
//! A cache is decoded by code that is built for size. These lists are most of what a query of all
//! sessions reads, so their loops are here, where they are built for speed.

/// For a list of [`Response`](crate::Response)s.
pub mod responses {
    use bincode::Options;
    use serde::{Deserializer, Serializer, de, ser};

    use crate::Response;

    #[inline(never)]
    fn pack(responses: &[Response]) -> bincode::Result<Vec<u8>> {
        bincode::options().serialize(responses)
    }

    #[inline(never)]
    fn unpack(bytes: &[u8]) -> bincode::Result<Vec<Response>> {
        bincode::options().deserialize(bytes)
    }

    /// Writes the list.
    pub fn serialize<S: Serializer>(responses: &[Response], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(&pack(responses).map_err(ser::Error::custom)?)
    }

    /// Reads the list.
    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Response>, D::Error> {
        unpack(serde_bytes::deserialize::<&[u8], D>(from)?).map_err(de::Error::custom)
    }
}

/// For a list of digests.
pub mod digests {
    use serde::{Deserializer, Serializer};

    #[inline(never)]
    fn unpack(bytes: &[u8]) -> Vec<u64> {
        bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect()
    }

    /// Writes the list.
    pub fn serialize<S: Serializer>(digests: &[u64], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(
            Vec::from_iter(digests.iter().copied().map(u64::to_le_bytes)).as_flattened(),
        )
    }

    /// Reads the list.
    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u64>, D::Error> {
        serde_bytes::deserialize::<&[u8], D>(from).map(unpack)
    }
}
