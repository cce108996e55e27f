//! Text as JavaScript treats it, for rules that must agree with programs written in it.

use std::cmp::Ordering;

use sha2::{Digest, Sha256};

/// `String.prototype.trim`, which unlike Rust's strips U+FEFF and keeps U+0085.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c == '\u{feff}' || (c.is_whitespace() && c != '\u{85}'))
}

/// Whether nothing is left after [`trim`].
pub fn is_blank(text: &str) -> bool {
    trim(text).is_empty()
}

/// The order of UTF-16 code units, in which an emoji precedes U+FF5E.
pub fn order(a: &str, b: &str) -> Ordering {
    a.encode_utf16().cmp(b.encode_utf16())
}

/// `sha256:` and the SHA-256 of `text`, in lower-case hex.
pub fn digest(text: &str) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(text)))
}
