//! Recovers what can be read from a line that the JSON parser refuses.

use serde::de::IgnoredAny;
use turnseal_core::json::{DEPTH_MAX, string_end};

/// The rest of a line with more records than this stays unread.
const RECORDS_MAX: usize = 256;

/// Rewrites valid JSON so that the parser accepts it: a number out of range, or a value nested too
/// deeply, becomes a string of its text. `None` if the JSON is not valid.
pub(crate) fn within_limits(text: &[u8]) -> Option<Vec<u8>> {
    serde_json::from_slice::<IgnoredAny>(text).ok()?;
    let text = std::str::from_utf8(text).ok()?;
    let (mut tamed, mut depth, mut start, mut at) = (Vec::new(), 0_usize, 0, 0);
    while let Some(rest @ [first, ..]) = text.as_bytes().get(at..) {
        let is_number = matches!(first, b'-' | b'0'..=b'9');
        at += match first {
            b'"' => string_end(rest),
            _ if is_number => rest.iter().take_while(|b| b"0123456789+-.eE".contains(b)).count(),
            _ => 1,
        };
        let was_deep = depth > DEPTH_MAX;
        depth += usize::from(matches!(first, b'{' | b'['));
        depth = depth.saturating_sub(matches!(first, b'}' | b']').into());
        if depth <= DEPTH_MAX {
            let value = text.get(std::mem::replace(&mut start, at)..at)?;
            if was_deep || is_number && !is_in_range(value) {
                serde_json::to_writer(&mut tamed, value).ok()?;
            } else {
                tamed.extend_from_slice(value.as_bytes());
            }
        }
    }
    Some(tamed)
}

fn is_in_range(number: &str) -> bool {
    number.parse::<i64>().is_ok()
        || simd_json::to_tape(&mut format!("[{number}]").into_bytes()).is_ok()
}

/// Splits a line that holds several records, torn ones included. A writer can lose the line feed
/// after a record, or die within one and later append the next.
pub(crate) fn records(line: &[u8]) -> Vec<&[u8]> {
    let (mut found, mut rest) = (Vec::new(), line);
    while found.len() < RECORDS_MAX
        && let Some((record, after)) = first_object(rest)
    {
        found.push(record);
        rest = after.trim_ascii_start();
    }
    match last_record(rest) {
        Some(start) => found.extend([&rest[..start], &rest[start..]]),
        None => found.extend(Some(rest).filter(|rest| !rest.is_empty())),
    }
    found
}

fn first_object(text: &[u8]) -> Option<(&[u8], &[u8])> {
    text.starts_with(b"{").then_some(())?;
    let mut values = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    text.split_at_checked(values.byte_offset())
}

/// The start of a whole record that follows a torn one, or that follows the zeros left by a power
/// cut.
fn last_record(text: &[u8]) -> Option<usize> {
    matches!(text, [b'{' | 0, .., b'}']).then_some(())?;
    let (mut depth, mut is_quoted) = (0_usize, false);
    let start = (0..text.len()).rfind(|at| {
        let is_escaped = || text[..*at].iter().rev().take_while(|b| **b == b'\\').count() % 2 == 1;
        match text[*at] {
            b'"' if !is_escaped() => is_quoted = !is_quoted,
            b'}' if !is_quoted => depth += 1,
            b'{' if !is_quoted => depth -= 1,
            _ => {}
        }
        depth == 0
    })?;
    let (torn, record) = text.split_at(start);
    // A line that is cut just after an inner object is still the start of one value.
    let is_cut = serde_json::from_slice::<IgnoredAny>(text).is_err_and(|error| error.is_eof());
    let is_record = record.starts_with(b"{\"") && first_object(record).is_some();
    (!torn.is_empty() && !is_cut && is_record).then_some(start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_that_share_a_line_are_told_apart() {
        let whole = r#"{"b":{"c":"}\"{\\"}}"#;
        let cases: [&[&str]; 7] = [
            &[r#"{"a":1}"#, whole, whole],
            &[r#"{"a":"to"#, whole],
            &[r#"{"a":1}"#, r#"{"a":[1"#, whole],
            &["\0\0", whole],
            &[whole, r#"{"a"#],
            &[r#"{"a":[{"inner":1}"#],
            &[r#"note: {"a":1}"#],
        ];
        for case in cases {
            let line = case.concat();
            assert_eq!(records(line.as_bytes()), Vec::from_iter(case.iter().map(|s| s.as_bytes())));
        }
    }
}
