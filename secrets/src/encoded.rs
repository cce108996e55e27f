//! The encoded forms of a text: base64 and percent-encoding.
//!
//! A text is encoded to base64 and searched for in that form, as decoding every image would be
//! slow. Percent escapes and line breaks within base64 vary too much for that, so they are decoded
//! instead.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

use crate::visible::{self, Visible};

/// A longer text is taken for a message rather than a secret, and gets no encoded forms.
const ENCODED_BYTES_MAX: usize = 16 << 10;
/// Base64 is wrapped at 60, 64 or 76 columns.
const LINE_BYTES_MIN: usize = 32;

/// One way in which a text can be written.
pub(crate) struct Form {
    pub(crate) text: Vec<u8>,
    /// Whether the character before it, and the one after it, hold some of the text's bits too.
    pub(crate) shares: [bool; 2],
}

/// `text` itself, with `+` for its spaces, and as it reads at any place within base64.
pub(crate) fn forms(text: &[u8]) -> Vec<Form> {
    let whole = |text| Form { text, shares: [false; 2] };
    let mut forms = vec![whole(text.to_vec())];
    if text.len() > ENCODED_BYTES_MAX {
        return forms;
    }
    forms.push(whole(text.iter().map(|byte| if *byte == b' ' { b'+' } else { *byte }).collect()));
    forms.extend(in_base64(text));
    forms.dedup_by(|a, b| a.text == b.text);
    forms
}

/// `text` as it reads at any place within base64.
pub(crate) fn in_base64(text: &[u8]) -> Vec<Form> {
    let mut forms = Vec::new();
    for offset in 0..3 {
        let shifted = [&[0; 2][..offset], text].concat();
        let (first_bit, end_bit) = (8 * offset, 8 * shifted.len());
        for alphabet in [STANDARD_NO_PAD, URL_SAFE_NO_PAD] {
            let encoded = alphabet.encode(&shifted).into_bytes();
            let own = encoded.get(first_bit.div_ceil(6)..end_bit / 6).unwrap_or_default();
            forms.push(Form { text: own.to_vec(), shares: [first_bit % 6 > 0, end_bit % 6 > 0] });
        }
    }
    forms
}

pub(crate) fn is_base64(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric()
        | (*byte == b'+')
        | (*byte == b'/')
        | (*byte == b'-')
        | (*byte == b'_')
}

/// `raw` without colour codes, percent escapes, backslashes before signs and the breaks within base64, if it has any.
pub(crate) fn decoded(raw: &[u8]) -> Option<Visible> {
    // They are not listed first: in unfolded JSON, every quote is a line feed.
    let mut breaks = memchr::memchr3_iter(b'%', b'\r', b'\n', raw).peekable();
    let mut hidden = visible::places(raw).peekable();
    let places = std::iter::from_fn(|| {
        let next_hidden = hidden.peek().copied().unwrap_or(usize::MAX);
        breaks.next_if(|at| *at < next_hidden).or_else(|| hidden.next())
    });
    Visible::edited(raw, places, |at| match percent_escape(&raw[at..]) {
        Some(byte) => Some((3, Some(byte))),
        None if escapes_sign(&raw[at..]) => Some((1, None)),
        None => Some((visible::hidden_len(&raw[at..]).or_else(|| break_len(raw, at))?, None)),
    })
}

/// Whether [`decoded`] may find more in a line once its JSON is unfolded, colour codes apart.
pub(crate) fn may_be_encoded(raw: &[u8]) -> bool {
    let is_encoded = |at| {
        percent_escape(&raw[at..]).is_some()
            || escapes_sign(&raw[at..])
            || ends_base64_line(&raw[..at])
    };
    memchr::memchr3_iter(b'%', b'\\', b'\n', raw).any(is_encoded)
}

/// Whether `text` begins with an escaped punctuation sign, as in a shell's `\$` or JSON's `\/`.
fn escapes_sign(text: &[u8]) -> bool {
    matches!(text, [b'\\', sign, ..] if sign.is_ascii_punctuation() && !b"\"\\".contains(sign))
}

fn percent_escape(text: &[u8]) -> Option<u8> {
    let [b'%', high, low, ..] = text else { return None };
    Some((char::from(*high).to_digit(16)? << 4 | char::from(*low).to_digit(16)?) as u8)
}

fn ends_base64_line(before: &[u8]) -> bool {
    let before = before.strip_suffix(b"\r").unwrap_or(before);
    // Without an early exit, the compiler tests all the bytes at once.
    let is_whole =
        |line: &[u8; LINE_BYTES_MIN]| line.iter().fold(true, |all, b| all & is_base64(b));
    before.last_chunk().is_some_and(is_whole)
}

/// The length of a line break within base64, with the next line's indent or number.
fn break_len(raw: &[u8], at: usize) -> Option<usize> {
    const BREAKS: [&[u8]; 4] = [b"\r\n", b"\n", b"\\r\\n", b"\\n"];
    let line = BREAKS.iter().find_map(|end| raw[at..].strip_prefix(*end))?;
    if !ends_base64_line(&raw[..at]) {
        return None;
    }
    let line = &line[line.iter().take_while(|byte| b" \t".contains(byte)).count()..];
    let after_digits = &line[line.iter().take_while(|byte| byte.is_ascii_digit()).count()..];
    let after_number =
        ["\t", "\u{2192}"].iter().find_map(|sign| after_digits.strip_prefix(sign.as_bytes()));
    let line = after_number.unwrap_or(line);
    line.first().is_some_and(is_base64).then_some(raw.len() - at - line.len())
}
