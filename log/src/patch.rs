//! Patches: the masks that one version of a payload has and another lacks.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use turnseal_core::MASK_LABEL;

const STAR: u8 = b'*';
/// Masks of more bytes than this, in one payload, become a mask of all of it.
const BYTES_MAX: usize = 1 << 20;

/// Masks to put on a payload. A patch holds no text, so applying it can only hide text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Patch {
    /// Each mask with its offset.
    Masks(Vec<(usize, String)>),
    /// One mask in place of the payload.
    Whole,
}

/// For each byte, whether it is part of a mask.
fn hidden(payload: &[u8]) -> Vec<bool> {
    let mut hidden = Vec::from_iter(payload.iter().map(|byte| *byte == STAR));
    for at in memchr::memmem::find_iter(payload, MASK_LABEL) {
        hidden[at..at + MASK_LABEL.len()].fill(true);
    }
    hidden
}

impl Patch {
    /// The patch that hides whatever `masked` hides or changes in `shown`, if anything.
    pub fn between(shown: &[u8], masked: &[u8]) -> Option<Self> {
        if shown == masked || shown.is_empty() || shown == MASK_LABEL {
            return None;
        } else if shown.len() != masked.len() {
            return Some(Self::Whole);
        }
        let (was_hidden, is_hidden) = (hidden(shown), hidden(masked));
        let mut masks: Vec<(usize, String)> = Vec::new();
        for (at, byte) in masked.iter().copied().enumerate() {
            if was_hidden[at] || !is_hidden[at] && byte == shown[at] {
                continue;
            }
            // A masked number gains quotes, and half of a star in UTF-16 is a zero.
            let is_mask = is_hidden[at] || [b'"', 0].contains(&byte);
            let byte = char::from(if is_mask { byte } else { STAR });
            match masks.last_mut().filter(|(start, mask)| start + mask.len() == at) {
                Some((_, mask)) => mask.push(byte),
                None => masks.push((at, byte.into())),
            }
        }
        match masks.iter().map(|(_, mask)| mask.len()).sum::<usize>() {
            0 => None,
            1..=BYTES_MAX => Some(Self::Masks(masks)),
            _ => Some(Self::Whole),
        }
    }

    /// `payload` with these masks.
    pub fn apply(&self, payload: &[u8]) -> Bytes {
        let Self::Masks(masks) = self else { return MASK_LABEL.into() };
        let mut masked = payload.to_vec();
        for (start, mask) in masks {
            masked.iter_mut().skip(*start).zip(mask.bytes()).for_each(|(old, new)| *old = new);
        }
        masked.into()
    }

    /// The stretches of `payload` that these masks would hide.
    pub fn hidden_in<'a>(&self, payload: &'a [u8]) -> Vec<&'a [u8]> {
        let Self::Masks(masks) = self else { return vec![payload] };
        masks.iter().filter_map(|(start, mask)| payload.get(*start..)?.get(..mask.len())).collect()
    }
}

/// Adds the masks of `masked` to `payload`. Returns `None` if it has them all already.
pub(crate) fn with_masks(payload: &[u8], masked: &Bytes) -> Option<Bytes> {
    let patch = Patch::between(payload, masked)?;
    let shows_no_more = || Patch::between(masked, payload).is_none();
    let has_no_masks = || !hidden(payload).contains(&true);
    Some(if has_no_masks() || shows_no_more() { masked.clone() } else { patch.apply(payload) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patched(shown: &str, masked: &str) -> Option<Bytes> {
        Patch::between(shown.as_bytes(), masked.as_bytes()).map(|p| p.apply(shown.as_bytes()))
    }

    #[test]
    fn a_patch_adds_the_other_s_masks_and_keeps_ours() {
        assert_eq!(patched("a redacted word", "a [redacted]***").unwrap(), "a [redacted]***");
        assert_eq!(patched("*** and two", "one and ***").unwrap(), "*** and ***");
        assert_eq!(patched(r#"{"n":1234}"#, r#"{"n":"**"}"#).unwrap(), r#"{"n":"**"}"#);
        assert_eq!(patched("[redacted]** x", "**[redacted] x"), None);
        assert_eq!(patched("*** and two", "one and two"), None);
    }

    #[test]
    fn other_text_becomes_a_mask() {
        assert_eq!(patched("rm -rf /", "ls -la /").unwrap(), "** -** /");
        assert_eq!(patched("rm -rf /", "ls").unwrap(), "[redacted]");
    }
}
