//! Recognises values that only look like secrets: variables, masks, test values and examples.

use crate::random::{is_same_run, is_word, looks_random};

/// A value that contains one of these is a placeholder, even if the rest is random.
const EXAMPLE_WORDS: [&str; 8] =
    ["example", "placeholder", "redacted", "changeme", "xxxxxx", "${", "{{", "***"];
/// A value that has one of these among its words is a test value.
#[rustfmt::skip]
const TEST_WORDS: [&str; 24] = [
    "test", "testing", "fake", "dummy", "mock", "sample", "demo", "stub", "bogus", "invalid",
    "wrong", "expired", "your", "foo", "foobar", "change", "replace", "insert", "todo", "insecure",
    "xxx", "xxxx", "here", "unused",
];
/// A value that is named after what it stands for, such as `my-token`.
const KINDS: [&str; 7] = ["secret", "passw", "ssword", "token", "bearer", "apikey", "credential"];
/// Default passwords, and words that are written in a password's place.
#[rustfmt::skip]
const STOCK: [&str; 27] = [
    "pass", "pwd", "key", "mypass", "testpass", "user", "username", "admin", "root", "guest",
    "postgres", "mysql", "minioadmin", "tiger", "bar", "baz", "none", "null", "undefined", "true",
    "false", "string", "required", "open sesame", "opensesame", "p@ss", "p%40ss",
];
/// Signs that a value is a regular expression.
const PATTERNS: [&str; 7] = ["(?:", r"\s*", r"\s+", r"\d+", "[a-z", "[a-f", "[0-9"];
/// The starts of example credentials from standards, vendors' manuals and emulators.
#[rustfmt::skip]
const PUBLISHED: [&str; 16] = [
    // OAuth's RFCs 6749 and 6750
    "2YotnFZFEjr1", "tGzv3JOkF0XG", "mF_9.B5f-4.1", "gX1fBat3bV", "7Fjfp0ZBr1Kt", "45ghiukldjah",
    // Azure's storage and Cosmos DB emulators
    "Eby8vdM02xNO", "C2y6yDjf5/R+",
    // The manuals of Stripe, GitHub and Telegram, without the prefixes
    "4eC39HqLyjWD", "BQokikJOvBiI", "26PHem9AhJZv", "16C7e42F292c", "1B4a2e77838347", "AAHdqTcvCH1v",
    "ABC-DEF1234g", "yourStrong(!)",
];

/// Whether a key of the right form is only an example.
pub(super) fn is_example_key(key: &[u8]) -> bool {
    let (drawn, all) =
        drawn(key, |run| (4..12).contains(&run.len()) && run[1].is_ascii_lowercase());
    is_example(key) || drawn * if runs(key).any(is_test_word) { 2 } else { 4 } <= all
}

/// Whether a value has little in it but words, counting and repetition.
pub(super) fn is_spelled(value: &[u8]) -> bool {
    let (drawn, all) = drawn(value, |_| true);
    (drawn < 4 || drawn * 4 < all) && !looks_random(value)
}

/// Whether a value in a secret's position is only a placeholder.
pub(super) fn is_placeholder(value: &[u8]) -> bool {
    let text = String::from_utf8_lossy(value).to_ascii_lowercase();
    is_example(value)
        || is_variable(&text, value)
        || ["...", "\u{2026}"].iter().any(|end| text.ends_with(end))
        || PATTERNS.iter().any(|part| text.contains(part))
        || STOCK.contains(&&*text)
        || value.is_ascii() && drawn(value, |_| false).0 < 2
        || is_test_value(&text, value)
}

/// Whether it has both letters and digits.
pub(super) fn is_mixed(value: &[u8]) -> bool {
    value.iter().any(u8::is_ascii_digit) && value.iter().any(u8::is_ascii_alphabetic)
}

/// Whether it has capitals, small letters and digits, as password policies ask.
pub(super) fn is_varied(value: &[u8]) -> bool {
    [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit]
        .iter()
        .all(|class| value.iter().any(class))
}

fn is_example(value: &[u8]) -> bool {
    let text = String::from_utf8_lossy(value);
    let lower = text.to_ascii_lowercase();
    EXAMPLE_WORDS.iter().any(|sign| lower.contains(sign))
        || PUBLISHED.iter().any(|it| text.contains(it))
}

fn is_variable(text: &str, value: &[u8]) -> bool {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_:.".contains(c));
    let name = text.trim_start_matches('\\').strip_prefix('$');
    let is_wrapped = ["<>", "{}", "[]", "%%", "()"]
        .iter()
        .any(|pair| text.starts_with(&pair[..1]) && text.ends_with(&pair[1..]));
    name.is_some_and(|name| name.starts_with(['(', '{']) || !is_varied(value) && is_name(name))
        || is_wrapped
        || ["%(", "#{"].iter().any(|start| text.starts_with(start))
        || text.starts_with(['<', '[', '{']) && is_spelled(value)
}

fn is_test_value(text: &str, value: &[u8]) -> bool {
    // `Secret2024!` may be somebody's password, and `secret123` is nobody's.
    let is_counted = |run: &[u8]| !run[0].is_ascii_digit() || run.len() == 1 || is_filler(run);
    let is_named = KINDS.iter().any(|kind| text.contains(kind))
        && !is_varied(value)
        && (text.contains('%') || runs(value).all(is_counted));
    let is_drawn = drawn(value, |_| true).0 >= if looks_random(value) { 10 } else { 20 };
    (is_named || text.starts_with("your") || runs(value).any(is_test_word)) && !is_drawn
}

fn is_test_word(run: &[u8]) -> bool {
    TEST_WORDS.iter().any(|word| run.eq_ignore_ascii_case(word.as_bytes()))
}

/// The runs of digits, of capitals, and of small letters with a capital before them.
fn runs(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    value.chunk_by(is_same_run).filter(|run| run[0].is_ascii_alphanumeric())
}

fn counts_on(a: &u8, b: &u8) -> bool {
    a.to_ascii_lowercase().wrapping_add(1) == b.to_ascii_lowercase() || (*a, *b) == (b'9', b'0')
}

fn is_filler(run: &[u8]) -> bool {
    run.windows(2).all(|pair| pair[0] == pair[1] || counts_on(&pair[0], &pair[1]))
}

/// Counts the letters and digits that are in no sequence, repetition or word, and then all of them.
fn drawn(value: &[u8], may_be_word: fn(&[u8]) -> bool) -> (usize, usize) {
    /// A longer run is taken for random letters of one case.
    const WORD_BYTES_MAX: usize = 16;
    let mut rest = value.to_vec();
    for is_next in [counts_on, u8::eq] {
        let mut at = 0;
        for run in value.chunk_by(is_next) {
            if run.len() >= 3 {
                rest[at..at + run.len()].fill(b' ');
            }
            at += run.len();
        }
    }
    let is_spelled = |run: &[u8]| run.len() <= WORD_BYTES_MAX && may_be_word(run) && is_word(run);
    let drawn = runs(&rest).filter(|run| !is_spelled(run)).map(<[u8]>::len).sum();
    (drawn, value.iter().filter(|byte| byte.is_ascii_alphanumeric()).count())
}

#[cfg(test)]
mod tests {
    use sha2::{Digest, Sha512};

    use super::*;

    #[test]
    fn nothing_that_a_generator_draws_is_taken_for_made_up() {
        let alphabet = |chosen: fn(&u8) -> bool| Vec::from_iter((b'!'..=b'~').filter(chosen));
        for (prefix, alphabet, len) in [
            ("", alphabet(u8::is_ascii_alphanumeric), 16),
            ("glpat-", alphabet(u8::is_ascii_alphanumeric), 20),
            ("AKIA", alphabet(u8::is_ascii_uppercase), 16),
            ("hf_", alphabet(u8::is_ascii_alphabetic), 34),
            ("", alphabet(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit()), 24),
            ("", b"0123456789abcdef".to_vec(), 32),
        ] {
            let draw = |seed: u32| {
                let bytes = Sha512::digest(seed.to_le_bytes()).into_iter().take(len);
                let body = bytes.map(|byte| alphabet[usize::from(byte) % alphabet.len()]);
                Vec::from_iter(prefix.bytes().chain(body))
            };
            let missed =
                (0..5000).map(draw).filter(|key| is_example_key(key) || is_placeholder(key));
            assert_eq!(Vec::from_iter(missed.map(|key| key.escape_ascii().to_string())), [""; 0]);
        }
    }
}
