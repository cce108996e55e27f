//! Limits and repairs that apply wherever turnseal reads JSON.

/// The deepest nesting that is decoded.
pub const DEPTH_MAX: usize = 128;

/// Turns each unpaired surrogate escape into that of U+FFFD.
///
/// JavaScript programs cut strings inside a pair, and write the half that is left.
pub fn replace_lone_surrogates(text: &mut [u8]) {
    let unit = |text: &[u8], at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut from = 0;
    while let Some(found) = text.get(from..).and_then(|rest| memchr::memmem::find(rest, b"\\u")) {
        let at = from + found;
        from = at + 2;
        if text[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 1 {
            continue;
        }
        match (unit(text, at), unit(text, at + 6)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => from = at + 12,
            (Some(0xD800..=0xDFFF), _) => text[at + 2..at + 6].copy_from_slice(b"fffd"),
            _ => {}
        }
    }
}
