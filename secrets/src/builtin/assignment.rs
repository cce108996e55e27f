//! Decides whether an assignment holds a secret: `DB_PASSWORD=hunter2!` does, `sort_key = row.id`
//! not.
//!
//! In a `.env` line the name is enough. In code, JSON and YAML, the value must look like a secret
//! too.

use std::ops::Range;

use super::names::{ABOUT, HARMLESS, QUALIFIERS, SERVICES};
use super::placeholder::{is_mixed, is_placeholder, is_spelled, is_varied};
use crate::random::looks_random;

const NAME_BYTES_MAX: usize = 100;
const VALUE_BYTES_MAX: usize = 8 << 10;
/// Quotes are counted this far back.
const LINE_BYTES_MAX: usize = 1000;

/// The pattern of what stands between a name and its value.
macro_rules! separator {
    () => {
        r#"(?:\\?["'\n]\]?|: (?:&(?:'static )?)?[Ss]tr(?:ing)?)?[ \t]*(?:=>|:=|\?=|[=:])[ \t]*"#
    };
}
pub(super) use separator;

/// The value of an assignment, if it is a secret. `found` covers the name's end and the separator.
pub(super) fn secret(text: &[u8], found: Range<usize>) -> Option<Range<usize>> {
    let is_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let start = found.start
        - text[..found.start].iter().rev().take(NAME_BYTES_MAX).take_while(is_name).count();
    let start = start + usize::from(matches!(text[start.saturating_sub(1)..], [b'\\', b'n', ..]));
    let end = found.start + text[found.clone()].iter().take_while(is_name).count();
    let (name, separator) =
        (std::str::from_utf8(text.get(start..end)?).ok()?, &text[end..found.end]);
    let is_env = separator == b"=" && !name.contains(|c: char| c.is_ascii_lowercase());
    let (value, is_quoted) = value_at(text, found.end, separator.starts_with(b"\n"), is_env)?;
    let is_slice =
        text[..start].ends_with(b"${") && text.get(value.start).is_some_and(u8::is_ascii_digit);
    if is_slice || is_quoted && ends_a_string(&text[..value.start], &text[value.clone()]) {
        return None;
    }
    let name = label(&text[..start], name);
    is_secret(&name, &text[value.clone()], is_env, is_quoted).then_some(value)
}

/// People write `API key: …`, so a word before the name can belong to it.
fn label(before: &[u8], name: &str) -> String {
    let before = before.strip_suffix(b" ").unwrap_or_default();
    let len = before.iter().rev().take(NAME_BYTES_MAX).take_while(|b| b.is_ascii_alphabetic());
    let word = String::from_utf8_lossy(&before[before.len() - len.count()..]).to_lowercase();
    match [QUALIFIERS, HARMLESS].iter().any(|words| words.contains(&&*word)) {
        true if name.eq_ignore_ascii_case("key") => format!("{word}_{name}"),
        _ => name.to_owned(),
    }
}

/// Whether the quote that `before` ends in closes a string, as in `"KEY=" + key`, and opens no value.
pub(super) fn ends_a_string(before: &[u8], value: &[u8]) -> bool {
    let Some((quote, before)) = before.split_last() else { return false };
    let line = before.iter().rev().take(LINE_BYTES_MAX).take_while(|byte| **byte != b'\n');
    let is_open = line.filter(|byte| *byte == quote).count() % 2 == 1;
    // A shell joins `"KEY="abc""`, so what follows must also read as code.
    let goes_on = |first: &u8| *quote == b'`' || b"+,.;:)]}>/%|&".contains(first);
    value.first().is_some_and(|first| first.is_ascii_whitespace() || is_open && goes_on(first))
}

/// The value at `start`, and whether it is quoted. In a record's own JSON, quotes are line feeds.
pub(super) fn value_at(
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
    let is_key = has(&["key", "token", "auth", "credential", "credentials", "creds"])
        || is_env && has(&["pat"]);
    let is_service = has(SERVICES)
        || words
            .windows(2)
            .any(|pair| ["", "_"].iter().any(|joint| SERVICES.contains(&&*pair.join(joint))));
    let is_qualified = ends(&["apikey", "accesskey", "secretkey", "authtoken", "apitoken"])
        || is_key && (is_service || words.len() > 1 && has(QUALIFIERS));
    let is_about = words.last().is_some_and(|word| ABOUT.contains(&&**word))
        || has(&["public", "page"])
        || !is_password && !is_qualified && has(HARMLESS);

    let text = String::from_utf8_lossy(value);
    let is_path_of =
        |allowed: &str| text.chars().all(|c| c.is_ascii_alphabetic() || allowed.contains(c));
    let call = text.split_once(['(', '[', '<', '{']).map(|(callee, _)| callee);
    let is_code = !is_quoted
        && (call.is_some_and(|callee| {
            callee.chars().all(|c| c.is_ascii_alphanumeric() || "_.:!&".contains(c))
                && (!is_env || callee.contains('.'))
        }) || ["process.env", "self.", "this.", "=", "!0", "!1", "0x0"]
            .iter()
            .any(|start| text.starts_with(start)));
    let is_place = ["./", "../", "~/"].iter().any(|start| text.starts_with(start))
        || text.contains("://")
        || text.starts_with('/')
            && (!text.contains(|c: char| c.is_ascii_uppercase()) || is_spelled(value));
    if is_about || is_code || is_place || value.len() < 6 || is_placeholder(value) {
        return false;
    }
    // A password may be made of words, but a key is generated.
    let is_address = text.matches(':').count() > 1
        && text.split(':').take(2).all(|part| is_spelled(part.as_bytes()));
    if !is_password && (is_spelled(value) || is_address) {
        return false;
    }
    let (is_mixed, is_number) = (is_mixed(value), value.iter().all(u8::is_ascii_digit));
    let is_random = looks_random(value);
    let is_drawn = value.len() >= 15 && (is_random || is_env && is_mixed);
    if is_service && is_drawn && !is_reference(&text, is_quoted) {
        return true;
    }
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
    if !is_quoted && is_identifier && !is_random && self::words(&text).iter().any(is_name)
        || is_reference(&text, is_quoted)
        || text.matches(' ').count() > 1 && !is_mixed
    {
        return false;
    }
    let is_odd = (is_mixed || is_random) && !text.contains(' ') && value.len() >= 8;
    // A setting called `secret` often holds only the name of a secret.
    let joints = if has(&["secret"]) { " _.-/" } else { " _." };
    match (is_password, is_qualified) {
        (true, _) => is_odd || is_quoted && value.len() >= 8 && !is_path_of(joints),
        (false, true) => is_odd && value.len() >= 12,
        (false, false) if has(&["token"]) => is_odd && value.len() >= 20,
        // Hashes and UUIDs are the keys of many things, and a bare `key` is any map's.
        (false, false) => {
            is_key && words.len() > 1 && is_random && is_varied(value) && value.len() >= 24
        }
    }
}

/// Whether it is a path to a field or a constant, such as `config.oauth2.value`.
fn is_reference(text: &str, is_quoted: bool) -> bool {
    let is_name = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "_?".contains(c))
            && !looks_random(part.as_bytes())
    };
    !is_quoted
        && !text.starts_with(char::is_uppercase)
        && text.contains('.')
        && text.split('.').all(is_name)
}
