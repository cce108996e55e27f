//! Blobs: attachments and large outputs, which are known by the hash of their content.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// An attachment or a large output.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "testkit", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub struct Blob {
    /// `sha256:` and the hash of its bytes, in hex.
    pub digest: String,
    /// Its file name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Its media type, such as `image/png`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub media_type: Option<String>,
    /// Its text. If it is binary, each character stands for one byte, so that a secret in it is
    /// still found.
    content: String,
    /// Whether its bytes are not UTF-8.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_binary: bool,
}

impl Blob {
    /// The blob of these bytes.
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        let digest = digest(&bytes);
        let (content, is_binary) = match String::from_utf8(bytes) {
            Ok(text) => (text, false),
            Err(binary) => (binary.into_bytes().into_iter().map(char::from).collect(), true),
        };
        Self { digest, name: None, media_type: None, content, is_binary }
    }

    /// Its bytes.
    pub fn bytes(&self) -> Vec<u8> {
        match self.is_binary {
            true => self.content.chars().map(|byte| u8::try_from(byte).unwrap_or(b'*')).collect(),
            false => self.content.clone().into_bytes(),
        }
    }

    /// Whether its bytes differ from those that its digest names, as after masking.
    pub fn is_masked(&self) -> bool {
        digest(&self.bytes()) != self.digest
    }
}

fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}
