//! Tells `DB_PASSWORD=hunter2!` from `sort_key = row.id`.
//!
//! A line of a `.env` file is believed on its name. In code, JSON and YAML, the value must look like
//! a secret too.

use std::ops::Range;

use crate::builtin::{is_mixed, is_placeholder};

const NAME_BYTES_MAX: usize = 100;
const VALUE_BYTES_MAX: usize = 8 << 10;
/// Words that make a key or a token a credential.
const QUALIFIERS: [&str; 13] = [
    "api",
    "access",
    "secret",
    "private",
    "auth",
    "refresh",
    "bearer",
    "session",
    "license",
    "signing",
    "encryption",
    "master",
    "bot",
];
/// Words that make a setting a fact about a credential.
const ABOUT: [&str; 20] = [
    "file", "path", "dir", "url", "uri", "id", "name", "env", "type", "length", "limit", "header",
    "len", "min", "size", "ttl", "prefix", "public", "max", "page",
];

/// The value after the match of a name's end and its separator, if that is a secret.
pub(crate) fn secret(text: &[u8], found: Range<usize>) -> Option<Range<usize>> {
    let is_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let start = found.start
        - text[..found.start].iter().rev().take(NAME_BYTES_MAX).take_while(is_name).count();
    let start = start + usize::from(matches!(text[start.saturating_sub(1)..], [b'\\', b'n', ..]));
    let end = found.start + text[found.clone()].iter().take_while(is_name).count();
    let (name, separator) =
        (std::str::from_utf8(text.get(start..end)?).ok()?, &text[end..found.end]);
    let is_env = separator == b"=" && !name.contains(|c: char| c.is_ascii_lowercase());
    let (value, is_quoted) = value_at(text, found.end, separator.starts_with(b"\n"), is_env)?;
    is_secret(name, &text[value.clone()], is_env, is_quoted).then_some(value)
}

/// In a record's own JSON, line feeds stand for the quotes.
fn value_at(
    text: &[u8],
    start: usize,
    is_field: bool,
    is_env: bool,
) -> Option<(Range<usize>, bool)> {
    let rest = &text[start..text.len().min(start + VALUE_BYTES_MAX)];
    let quote = match rest {
        [b'\\', b'"', ..] => &rest[..2],
        [b'"' | b'\'' | b'`', ..] => &rest[..1],
        [b'\n', ..] if is_field => &rest[..1],
        _ => {
            let ends = |at: &usize| {
                rest[*at] <= b' '
                    || b"\"'`".contains(&rest[*at])
                        && !(is_env && rest.get(at + 1).is_some_and(u8::is_ascii_alphanumeric))
                    || !is_env && b"&;".contains(&rest[*at])
                    || matches!(rest[*at..], [b'\\', b'n' | b'r' | b'"', ..])
            };
            let value = &rest[..(0..rest.len()).find(ends).unwrap_or(rest.len())];
            let len = value.iter().rposition(|byte| !b",;)".contains(byte))? + 1;
            return Some((start..start + len, false));
        }
    };
    let inside = &rest[quote.len()..];
    let line = &inside[..memchr::memchr(b'\n', inside).unwrap_or(inside.len())];
    let mut ends = memchr::memmem::find_iter(line, quote);
    let len = ends.find(|at| !line[..*at].ends_with(b"\\")).unwrap_or(line.len());
    Some((start + quote.len()..start + quote.len() + len, true))
}

fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (c, before) in name.chars().zip(" ".chars().chain(name.chars())) {
        spaced.extend((c.is_ascii_uppercase() && before.is_ascii_lowercase()).then_some('_'));
        spaced.push(c.to_ascii_lowercase());
    }
    spaced.split(['_', '-']).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

fn is_secret(name: &str, value: &[u8], is_env: bool, is_quoted: bool) -> bool {
    let words = words(name.trim_end_matches(|c: char| c.is_ascii_digit()));
    let has = |list: &[&str]| words.iter().any(|word| list.contains(&&**word));
    let ends = |list: &[&str]| words.iter().any(|word| list.iter().any(|end| word.ends_with(end)));
    let is_password = ends(&["password", "passwd", "passphrase", "secret"])
        || (is_env || words.len() > 1) && has(&["pass"])
        || name != "PWD" && has(&["pwd"]);
    let is_key =
        has(&["key", "token", "auth", "credential", "credentials"]) || is_env && has(&["pat"]);
    let is_qualified = ends(&["apikey", "accesskey", "secretkey", "authtoken"])
        || is_key && words.len() > 1 && has(&QUALIFIERS);
    let is_about =
        words.last().is_some_and(|word| ABOUT.contains(&&**word)) || has(&["public", "page"]);

    let text = String::from_utf8_lossy(value);
    let is_path_of =
        |allowed: &str| text.chars().all(|c| c.is_ascii_alphabetic() || allowed.contains(c));
    let call = text.split_once(['(', '[', '<']).map(|(callee, _)| callee);
    let is_code = !is_quoted
        && (call.is_some_and(|callee| {
            callee.chars().all(|c| c.is_ascii_alphanumeric() || "_.:!&".contains(c))
                && (!is_env || callee.contains('.'))
        }) || ["process.env", "self.", "this.", "="]
            .iter()
            .any(|start| text.starts_with(start)));
    let is_place = ["./", "../", "~/"].iter().any(|start| text.starts_with(start))
        || text.contains("://")
        || text.starts_with('/') && !text.contains(|c: char| c.is_ascii_uppercase());
    if is_about || is_code || is_place || value.len() < 6 || is_placeholder(value) {
        return false;
    }
    let (is_mixed, is_number) = (is_mixed(value), value.iter().all(u8::is_ascii_digit));
    if is_env {
        return is_password
            || value.len() >= 8
                && !is_number
                && (is_qualified || has(&["token"]) || is_key && is_mixed);
    }
    // `hashed_password2` and `Base64String` are names, and a sentence is a message.
    let is_name = |word: &String| {
        ["password", "secret", "token", "key", "string", "hash"]
            .contains(&word.trim_end_matches(|c: char| c.is_ascii_digit()))
            || word.ends_with("string")
    };
    let is_identifier = text.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c));
    if !is_quoted && is_identifier && self::words(&text).iter().any(is_name)
        || text.matches(' ').count() > 1 && !is_mixed
    {
        return false;
    }
    let looks_random = is_mixed && !text.contains(' ') && value.len() >= 8;
    match (is_password, is_qualified) {
        (true, _) => looks_random || is_quoted && value.len() >= 8 && !is_path_of(" _."),
        (false, true) => looks_random && value.len() >= 12,
        (false, false) => has(&["token"]) && looks_random && value.len() >= 20,
    }
}
