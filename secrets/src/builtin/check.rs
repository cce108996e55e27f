//! The checks that a pattern's match must pass to count as a secret.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use super::assignment::{self, ends_a_string, value_at};
use super::placeholder::{is_example_key, is_mixed, is_placeholder, is_spelled};
use crate::random::looks_random;

/// A private key that is quoted with fewer characters than this shows only its format.
const KEY_BYTES_MIN: usize = 40;
const SESSION_COOKIES: [&str; 6] = ["sess", "sid", "auth", "token", "jwt", "remember"];
/// Entries of a Kubernetes secret that say where and who, or are public.
const PLAIN_ENTRIES: [&str; 8] =
    ["user", "username", "host", "port", "namespace", "database", ".crt", ".pub"];

#[derive(Clone, Copy)]
pub(crate) enum Check {
    None,
    /// It is no example key.
    Anywhere,
    /// It is also separated from the text before it, and so is not part of a blob by chance.
    Apart,
    /// It also touches no character of base64 on either side.
    Alone,
    /// It stands alone and looks random, as little else tells it from a name.
    Drawn,
    /// It is a JWT whose claims are no example's.
    Jwt,
    /// It is a private key with a body.
    Armoured,
    /// It is base64 of a text that holds this.
    Encodes(&'static str),
    /// It is no placeholder or variable.
    Literal,
    /// It also has both letters and digits.
    Mixed,
    /// It is also not made of words.
    Random,
    /// It follows a user's name and a colon, and is no placeholder.
    InUrl,
    /// It is a token, or a user's name and a password in base64.
    Header,
    /// It is a list of cookies, and the secrets are those that keep a session.
    Cookies,
    /// It is lines of names and base64, and the secrets are the values.
    Entries,
    /// It ends an option, and the secret is the argument that follows.
    Argument,
    /// It ends the name of a setting, and the secret is the value that follows.
    Assignment,
}

impl Check {
    /// The secrets of a match.
    pub(crate) fn secrets(self, text: &[u8], found: Range<usize>) -> Vec<Range<usize>> {
        let (before, value, after) =
            (&text[..found.start], &text[found.clone()], &text[found.end..]);
        let passes = match self {
            Self::None => true,
            Self::Anywhere => !is_example_key(value),
            Self::Apart => is_apart(before) && !is_example_key(value),
            Self::Alone => is_alone(before, after) && !is_example_key(value),
            Self::Drawn => {
                is_alone(before, after) && is_mixed(value) && looks_random(value) && is_token(value)
            }
            Self::Jwt => !is_example_jwt(value),
            Self::Armoured => has_body(value),
            Self::Encodes(part) => holds(&decoded(value), part),
            Self::Literal => !is_placeholder(value),
            Self::Mixed => is_mixed(value) && !is_placeholder(value),
            Self::Random => is_mixed(value) && is_token(value),
            Self::InUrl => !is_placeholder(value) && !is_stock_login(before, value, after),
            Self::Header => is_token(value) && !is_example_login(&decoded(value)),
            Self::Cookies => return values(text, found, b';', b'=', is_session_cookie),
            Self::Entries => return values(text, found, b'\n', b':', is_secret_entry),
            Self::Argument => return Vec::from_iter(argument(text, found.end)),
            Self::Assignment => return Vec::from_iter(assignment::secret(text, found)),
        };
        Vec::from_iter(passes.then_some(found))
    }
}

fn is_token(value: &[u8]) -> bool {
    !is_placeholder(value) && !is_spelled(value)
}

fn holds(text: &[u8], part: &str) -> bool {
    memchr::memmem::find(text, part.as_bytes()).is_some()
}

/// The bytes of the base64 that `text` begins with, in either alphabet.
fn decoded(text: &[u8]) -> Vec<u8> {
    let standard = text.iter().map_while(|byte| match byte {
        b'-' | b'+' => Some(b'+'),
        b'_' | b'/' => Some(b'/'),
        _ => byte.is_ascii_alphanumeric().then_some(*byte),
    });
    let standard = Vec::from_iter(standard);
    let whole_groups = |_| STANDARD_NO_PAD.decode(&standard[..standard.len() / 4 * 4]);
    STANDARD_NO_PAD.decode(&standard).or_else(whole_groups).unwrap_or_default()
}

fn is_apart(before: &[u8]) -> bool {
    let is_blob = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
    let is_escape = matches!(before, [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _]);
    // A word, a flag or a colour code can run into a token; 32 characters without a break are a blob.
    let run = before.iter().rev().take(32).take_while(|byte| is_blob(byte)).count();
    let ends_word = matches!(before, [.., b'-' | b'_'] | [.., b'0'..=b'9' | b'[', b'm' | b'K']);
    run == 0 || run < 32 && (is_escape || ends_word)
}

fn is_alone(before: &[u8], after: &[u8]) -> bool {
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte);
    let is_escape = matches!(before, [.., b'\\', b'n' | b'r' | b't']);
    (is_escape || !before.last().is_some_and(is_base64)) && !after.first().is_some_and(is_base64)
}

fn is_example_jwt(token: &[u8]) -> bool {
    let mut parts = token.split(|byte| *byte == b'.').skip(1);
    let claims = decoded(parts.next().unwrap_or_default());
    let signs = [r#""sub":"1234567890""#, r#""iss":"supabase-demo""#, r#""iss":"joe""#];
    signs.iter().any(|sign| holds(&claims, sign)) || parts.any(is_example_key)
}

fn has_body(armoured: &[u8]) -> bool {
    let lines = armoured.split(|byte| !byte.is_ascii_alphanumeric() && !b"+/".contains(byte));
    let lines = lines.filter(|line| line.len() >= 16 && !is_example_key(line));
    lines.map(<[u8]>::len).sum::<usize>() >= KEY_BYTES_MIN
}

/// Whether a password only repeats the user's name on a local host, or is words for a user or a host
/// that exists only in examples.
fn is_stock_login(before: &[u8], password: &[u8], after: &[u8]) -> bool {
    let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-".contains(byte);
    let user = before.strip_suffix(b":").unwrap_or(before).rsplit(|byte| !is_name(byte)).next();
    let host = after.strip_prefix(b"@").unwrap_or_default().split(|byte| !is_name(byte)).next();
    let host = host.unwrap_or_default();
    let is_local = !host.contains(&b'.') || host == b"127.0.0.1";
    let is_example =
        matches!(host, b"host" | b"hostname") || matches!(user, Some(b"user" | b"username"));
    user == Some(password) && is_local || is_example && !is_mixed(password) && is_spelled(password)
}

fn is_example_login(login: &[u8]) -> bool {
    let password = login.splitn(2, |byte| *byte == b':').nth(1);
    login.iter().all(|byte| (b' '..=b'~').contains(byte)) && password.is_some_and(is_placeholder)
}

/// In a list of names and values, the values that `is_secret` picks.
fn values(
    text: &[u8],
    list: Range<usize>,
    between: u8,
    separator: u8,
    is_secret: fn(&str, &[u8]) -> bool,
) -> Vec<Range<usize>> {
    let (mut secrets, mut next) = (Vec::new(), list.start);
    let is_padding = |byte: &&u8| b" \r\"'".contains(byte);
    for entry in text[list].split(|byte| *byte == between) {
        let start = next;
        next += entry.len() + 1;
        let Some(at) = memchr::memchr(separator, entry) else { continue };
        let from = at + 1 + entry[at + 1..].iter().take_while(is_padding).count();
        let to = entry.len() - entry[from..].iter().rev().take_while(is_padding).count();
        if is_secret(&String::from_utf8_lossy(&entry[..at]).to_lowercase(), &entry[from..to]) {
            secrets.push(start + from..start + to);
        }
    }
    secrets
}

fn is_session_cookie(name: &str, value: &[u8]) -> bool {
    SESSION_COOKIES.iter().any(|part| name.contains(part)) && value.len() >= 16 && is_token(value)
}

fn is_secret_entry(name: &str, value: &[u8]) -> bool {
    value.len() >= 8
        && value.len().is_multiple_of(4)
        && !PLAIN_ENTRIES.iter().any(|plain| name.ends_with(plain))
        && !is_placeholder(value)
        && !is_placeholder(decoded(value).trim_ascii())
}

/// Help texts and sentences name options too, so a bare word after one is no password.
fn argument(text: &[u8], start: usize) -> Option<Range<usize>> {
    let (found, is_quoted) = value_at(text, start, false, false)?;
    let value = &text[found.clone()];
    let word = value.strip_suffix(b".").or(value.strip_suffix(b":")).unwrap_or(value);
    let is_words = word.iter().all(|byte| byte.is_ascii_alphabetic() || b"_-./|".contains(byte));
    let is_typed = match is_quoted {
        true => !ends_a_string(&text[..found.start], value),
        false => {
            let is_long_word = word.len() >= 12 && word.iter().all(u8::is_ascii_lowercase);
            !value.starts_with(b"-") && (!is_words || is_long_word || looks_random(value))
        }
    };
    let is_port = value.iter().all(|byte| byte.is_ascii_digit() || *byte == b':');
    (is_typed && !is_port && value.len() >= 4 && !is_placeholder(value)).then_some(found)
}
