//! Names of stores, logs and sessions.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// A record's position in its log, from 0.
pub type Seq = u64;

/// The identity of a store, drawn at random when it is created. In text it is 32 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(with = "String"))]
pub struct Origin(pub [u8; 16]);

impl FromStr for Origin {
    type Err = hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text).map(Self)
    }
}

impl Serialize for Origin {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() { to.collect_str(self) } else { self.0.serialize(to) }
    }
}

impl<'de> Deserialize<'de> for Origin {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match from.is_human_readable() {
            true => String::deserialize(from)?.parse().map_err(serde::de::Error::custom),
            false => Deserialize::deserialize(from).map(Self),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// The name of a log. Only the store named by `origin` extends it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct LogId {
    /// The store that made the log.
    pub origin: Origin,
    /// A [`SessionId`] for a session's log. Names with a `/` are reserved for other logs.
    pub name: String,
}

/// The id of a session: 1 to 200 bytes without `/`, control characters or surrounding spaces.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SessionId(String);

/// Text that cannot be a [`SessionId`].
#[derive(Debug, thiserror::Error)]
#[error("a session id has 1 to 200 bytes, and no '/', control character or surrounding space")]
pub struct InvalidId;

impl SessionId {
    /// The length of an imported session's [short](SessionId::short) id.
    pub const SHORT_CHARS: usize = 8;

    /// The id of an imported session: 16 hex digits that depend on `parts` alone, so that every
    /// store gives one session the same id.
    pub fn derive(parts: &[&str]) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update((part.len() as u64).to_be_bytes());
            hasher.update(part);
        }
        Self(hex::encode(&hasher.finalize()[..8]))
    }

    /// The first half of an imported session's id, which serves as a prefix; any other id whole.
    pub fn short(&self) -> &str {
        let is_derived = self.0.len() == 16 && self.0.bytes().all(|byte| byte.is_ascii_hexdigit());
        if is_derived { &self.0[..Self::SHORT_CHARS] } else { &self.0 }
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for SessionId {
    type Error = InvalidId;

    fn try_from(text: String) -> Result<Self, InvalidId> {
        let forbidden = |c: char| c == '/' || c.is_control();
        if (1..=200).contains(&text.len()) && text.trim() == text && !text.contains(forbidden) {
            Ok(Self(text))
        } else {
            Err(InvalidId)
        }
    }
}

impl FromStr for SessionId {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        text.to_owned().try_into()
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_that_could_cross_a_namespace_or_reach_a_terminal_are_refused() {
        for text in ["", "a/b", " a", "a\u{1b}[2J", &"x".repeat(201)] {
            assert!(text.parse::<SessionId>().is_err(), "{text:?}");
        }
        assert!("run 7: café".parse::<SessionId>().is_ok());
    }

    #[test]
    fn derived_ids_keep_their_parts_apart() {
        assert_ne!(SessionId::derive(&["ab", "c"]), SessionId::derive(&["a", "bc"]));
    }
}
