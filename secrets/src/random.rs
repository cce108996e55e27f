//! Tells random text such as `vT8qLz31mKpW7xNc` from words such as `ledger-app`.
//!
//! A secret that looks random is masked wherever it occurs. Any other may also be a project's name,
//! a path or a command, and masking all of those would ruin the record.

const BYTES_MIN: usize = 8;
/// A decimal or hexadecimal number counts as random only from this length on.
const DIGITS_MIN: usize = 16;
/// Shorter parts of a name in lower case are taken for abbreviations, such as `k8s` and `e2e`.
const PART_BYTES_MIN: usize = 8;
const UNUSUAL_PAIRS_MIN: usize = 4;
/// For each letter, those that often follow it in English words and in names.
#[rustfmt::skip]
const FOLLOWERS: [&str; 26] = [
    "bcdfgiklmnprstuvwxyz", "abeilorsuy", "acehiklorstuy", "adegilmorsuy", "abcdefgilmnopqrstvwxy",
    "aefilortuy", "aeghilnorsu", "aeiortuy", "abcdefgklmnoprstvxz", "aeosu", "aeisu",
    "adefilopstuy", "abeimopsuy", "acdefgiknostuvy", "abcdfgijklmnoprstuvwxy", "aehiloprstuy", "ul",
    "acdegiklmnorstuvy", "acehiklmopqstuwy", "acehilmoprstuwy", "abcdefgilmnprstx", "aeio",
    "aehinors", "aceipt", "emnopst", "aeio",
];

/// Whether `text` looks randomly generated.
pub(crate) fn looks_random(text: &[u8]) -> bool {
    let has_space = text.iter().any(|byte| *byte <= b' ');
    if text.len() < BYTES_MIN || has_space || is_place(text) || is_command(text) {
        return false;
    }
    if is_random_number(text) {
        return true;
    }
    let is_abbreviation = |part: &&[u8]| {
        part.len() < PART_BYTES_MIN
            && part.iter().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    };
    let parts = text.split(|byte| b"-_.:/".contains(byte)).filter(|part| !is_abbreviation(part));
    parts.map(unusual_pairs).sum::<usize>() >= UNUSUAL_PAIRS_MIN.max(text.len() / 5)
}

/// Whether it is a path, a host's name or a file's.
fn is_place(text: &[u8]) -> bool {
    let is_slash = |byte: &u8| b"/\\".contains(byte);
    let is_folder = |part: &[u8]| {
        is_lower_case_word(part)
            || [&b"tmp"[..], b"etc", b"src", b"srv", b"mnt", b".."].contains(&part)
    };
    let is_path = text.iter().any(is_slash) && text.split(is_slash).any(is_folder);
    let ending = memchr::memrchr(b'.', text).map_or(&[][..], |dot| &text[dot + 1..]);
    let name = ending.split(|byte| b":/".contains(byte)).next().unwrap_or_default();
    is_path || name.len() >= 2 && name.iter().all(u8::is_ascii_lowercase)
}

/// Whether it is an option, or words that a shell's operators join to the rest.
fn is_command(text: &[u8]) -> bool {
    let has_operator = text.iter().any(|byte| b";|&`$<>".contains(byte));
    let mut parts = text.split(|byte| !byte.is_ascii_alphanumeric());
    text.starts_with(b"--")
        || has_operator && parts.any(|part| part.len() > 3 && is_lower_case_word(part))
}

/// Whether it is a long number or a UUID, and does not just count or repeat.
fn is_random_number(text: &[u8]) -> bool {
    let digits = Vec::from_iter(text.iter().filter(|byte| **byte != b'-'));
    let leaps = digits.windows(2).filter(|pair| pair[0].abs_diff(*pair[1]) > 1).count();
    // Dates and times are decimal numbers with dashes.
    let is_date = digits.len() < text.len() && digits.iter().all(|byte| byte.is_ascii_digit());
    digits.len() >= DIGITS_MIN
        && digits.iter().all(|byte| byte.is_ascii_hexdigit())
        && leaps * 3 > digits.len()
        && !is_date
}

/// Counts the unusual pairs of neighbouring characters outside words.
fn unusual_pairs(part: &[u8]) -> usize {
    let (mut count, mut follows_odd_run) = (0, false);
    for run in part.chunk_by(is_same_run) {
        let is_odd = run.is_ascii() && !is_word(run);
        if is_odd {
            count += rare_pairs(run) + usize::from(follows_odd_run);
        }
        follows_odd_run = is_odd;
    }
    count
}

/// Whether `b` continues a run of digits, of capitals, or of small letters after a capital.
pub(crate) fn is_same_run(a: &u8, b: &u8) -> bool {
    a.is_ascii_alphabetic() && b.is_ascii_lowercase()
        || a.is_ascii_uppercase() && b.is_ascii_uppercase()
        || a.is_ascii_digit() && b.is_ascii_digit()
        || !a.is_ascii() && !b.is_ascii()
}

fn is_lower_case_word(text: &[u8]) -> bool {
    text.iter().all(u8::is_ascii_lowercase) && is_word(text)
}

/// Whether a run of letters is pronounceable. A long one may be several words.
pub(crate) fn is_word(run: &[u8]) -> bool {
    let has_vowel = run.iter().any(|byte| b"aeiouy".contains(&byte.to_ascii_lowercase()));
    let is_short_and_mixed =
        run.len() < 5 && matches!(run, [_, b'A'..=b'Z', .., b'a'..=b'z'] | [b'A'..=b'Z', _, _]);
    run.len() >= 3 && has_vowel && !is_short_and_mixed && rare_pairs(run) <= run.len() / 6
}

fn rare_pairs(run: &[u8]) -> usize {
    let is_rare = |pair: &&[u8]| {
        let [first, second] = [pair[0], pair[1]].map(|byte| byte.to_ascii_lowercase());
        let followers = FOLLOWERS.get(usize::from(first.wrapping_sub(b'a')));
        pair[0] != pair[1] && followers.is_some_and(|usual| !usual.as_bytes().contains(&second))
    };
    run.windows(2).filter(is_rare).count()
}

#[cfg(test)]
mod tests {
    use sha2::{Digest, Sha512};

    use super::*;

    #[test]
    fn words_names_places_and_commands_are_not_random() {
        let texts = "ledger-app postgres123 my_project_2024 Summer2024! P@ssword123 Welcome1! \
            correcthorsebatterystaple correct-horse-battery-staple MyS3Bucket2024 k8s-e2e-db1 \
            x86_64-unknown-linux-gnu getUserAccountById XMLHttpRequest PRODUCTION_DB_2024 \
            utf8mb4_0900_ai_ci postgresql16 --force-with-lease --force=vT8qLz31mKpW7xNc \
            reboot;vT8qLz31mKpW7xNc /tmp/vT8qLz31mKpW7xNc C:\\Users\\dev\\x8Fk2Lq9 x8Fk2Lq9Zp.sh \
            db-x8fk2lq9z7.eu-west-1.rds.amazonaws.com db7x2k9q4.internal:5432 192.168.100.200 \
            1234567890123456 aaaaaaaaaaaaaaaaaaaa 2024-01-15-093000-4821 2024-01-15T09:30:00Z \
            v1.22.3-rc1 feature/JIRA-1234-fix kubectl-prod пароль-пароль qwerty123456";
        let spaced = ["git push --force origin main", "rm -rf vT8qLz31mKpW7xNc"];
        let texts = texts.split(' ').chain(spaced);
        assert_eq!(Vec::from_iter(texts.filter(|text| looks_random(text.as_bytes()))), [""; 0]);
    }

    #[test]
    fn keys_with_prefixes_and_in_groups_are_random() {
        let texts = "vT8qLz31mKpW7xNc Zq7xK2mV9 Xk9#mP2$vL5n acme_live_Zq7xK2mV9pL4tR8w \
            XK9P-2MV7-QL4T-8WB3 3f2b8c1e-9a47-4d05-b6e3-71c0d8a95f24 4929817305562048";
        let missed = texts.split(' ').filter(|text| !looks_random(text.as_bytes()));
        assert_eq!(Vec::from_iter(missed), [""; 0]);
    }

    #[test]
    fn nearly_all_that_a_generator_draws_is_random() {
        let alphabet = |chosen: fn(&u8) -> bool| Vec::from_iter((b'!'..=b'~').filter(chosen));
        for (alphabet, len, misses_max) in [
            (alphabet(u8::is_ascii_alphanumeric), 12, 30),
            (alphabet(u8::is_ascii_alphanumeric), 16, 3),
            (alphabet(u8::is_ascii_alphanumeric), 24, 0),
            (alphabet(u8::is_ascii_graphic), 20, 10),
            (alphabet(u8::is_ascii_lowercase), 20, 5),
            (alphabet(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit()), 20, 5),
            (alphabet(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(byte)), 40, 1),
            (b"0123456789abcdef".to_vec(), 32, 0),
        ] {
            let draw = |seed: u32| {
                let bytes = Sha512::digest(seed.to_le_bytes()).into_iter().take(len);
                Vec::from_iter(bytes.map(|byte| alphabet[usize::from(byte) % alphabet.len()]))
            };
            let missed = (0..1000).map(draw).filter(|text| !looks_random(text));
            let missed = Vec::from_iter(missed.map(|text| text.escape_ascii().to_string()));
            assert!(missed.len() <= misses_max, "{} of length {len}: {missed:?}", missed.len());
        }
    }
}
