//! Deciding which deltas of a live stream must wait, because a secret may have begun in them.
//!
//! No rule finds the first half of a key, and what has been sent cannot be masked afterwards. So a
//! text is sent only up to a line break or the end of a plain word. If its writer pauses elsewhere,
//! the text is sent too, unless some continuation would make its end a secret.

use std::collections::HashMap;

use turnseal_core::{Entry, Event, Seq};

use crate::integrity::masker::Masker;

/// How much of a text's end is looked at.
const END_BYTES_MAX: usize = 4096;
/// A prefix of a secret that is shorter than this gives nothing away.
const TELLING_BYTES_MIN: usize = 4;
const PLAIN_WORD_BYTES_MAX: usize = 12;
/// Sample characters for the rest of a secret, and samples of what might follow it.
const ALPHABETS: [&str; 3] = ["q7Zk2XvB9mWc4RtY", "Q7ZK2XVB5MWC4RTY", "3f9a1c7e5b0d2846"];
const ENDINGS: [&str; 4] = [" ", "\" ", "' ", "@host "];
const REST_BYTES_MAX: usize = 96;

/// The texts that are still being written: by turn, and by whether they are reasoning.
#[derive(Default)]
pub(crate) struct Unfinished(HashMap<(Option<String>, bool), Text>);

#[derive(Default)]
struct Text {
    end: String,
    is_within_private_key: bool,
    waits_from: Option<Seq>,
    /// Whether the rules have confirmed that the text must wait.
    is_confirmed: bool,
}

impl Unfinished {
    /// Takes the next event. `known` are the secrets of its session's family.
    pub(crate) fn take(&mut self, entry: &Entry, known: &[Vec<u8>]) {
        let (turn, piece, is_reasoning) = match &entry.event {
            Event::TextDelta { turn, text } => (turn, text, false),
            Event::ReasoningDelta { turn, text } => (turn, text, true),
            Event::TurnStarted { .. }
            | Event::TurnEnded { .. }
            | Event::Item { .. }
            | Event::RunEnded(_)
            | Event::SessionClosed { .. } => return self.0.clear(),
            _ => return,
        };
        let text = self.0.entry((turn.clone(), is_reasoning)).or_default();
        text.push(piece);
        text.waits_from = match text.may_end_within_secret(known) {
            true => text.waits_from.or(Some(entry.address.seq)),
            false => None,
        };
    }

    /// Whether a text waits only because it ends in a word that is not plain.
    pub(crate) fn has_doubts(&self) -> bool {
        self.0.values().any(|text| text.waits_from.is_some() && !text.is_confirmed)
    }

    /// Releases the waiting texts that no continuation would make a secret.
    pub(crate) fn settle_doubts(&mut self, masker: &Masker, known: &[Vec<u8>]) {
        for text in self.0.values_mut().filter(|text| text.waits_from.is_some()) {
            text.is_confirmed = text.ends_within_known(known) || text.could_become_secret(masker);
            text.waits_from = text.waits_from.filter(|_| text.is_confirmed);
        }
    }

    /// Whether a text ends in the start of a secret that no rule can mask yet.
    pub(crate) fn shows_start_of_secret(&mut self, masker: &Masker, known: &[Vec<u8>]) -> bool {
        self.settle_doubts(masker, known);
        let is_shown =
            |text: &Text| masker.mask(&text.end).bytes().last() == text.end.bytes().last();
        self.0.values().any(|text| text.waits_from.is_some() && is_shown(text))
    }

    pub(crate) fn waits_from(&self) -> Option<Seq> {
        self.0.values().filter_map(|text| text.waits_from).min()
    }
}

impl Text {
    fn push(&mut self, piece: &str) {
        self.end.push_str(piece);
        self.is_confirmed = false;
        let (begin, end) = (self.end.rfind("-----BEGIN"), self.end.rfind("-----END"));
        if begin != end {
            self.is_within_private_key = begin > end;
        }
        let excess = self.end.len().saturating_sub(END_BYTES_MAX);
        let kept = (excess..).find(|at| self.end.is_char_boundary(*at));
        self.end.drain(..kept.unwrap_or(0));
    }

    fn line(&self) -> &str {
        self.end.rsplit('\n').next().unwrap_or_default()
    }

    fn may_end_within_secret(&self, known: &[Vec<u8>]) -> bool {
        self.ends_within_known(known)
            || ends_within_value(self.line())
            || !ends_in_plain_word(self.line())
    }

    fn ends_within_known(&self, known: &[Vec<u8>]) -> bool {
        let begins = |secret: &Vec<u8>| {
            (TELLING_BYTES_MIN..secret.len())
                .any(|len| self.end.as_bytes().ends_with(&secret[..len]))
        };
        self.is_within_private_key || known.iter().any(begins)
    }

    /// Whether some continuation gets its last character masked. Many keys have one exact length.
    fn could_become_secret(&self, masker: &Masker) -> bool {
        let line = self.line();
        let Some(last) = line.len().checked_sub(1) else { return false };
        let is_masked_before = |rest: &str, ending: &str| {
            let masked = masker.mask(&[line, rest, ending].concat());
            masked.as_bytes().get(last) != line.as_bytes().get(last)
        };
        ALPHABETS.iter().any(|alphabet| {
            let rest = alphabet.repeat(REST_BYTES_MAX / alphabet.len());
            ENDINGS.iter().any(|ending| is_masked_before(alphabet, ending))
                || (1..=rest.len()).any(|len| is_masked_before(&rest[..len], " "))
        })
    }
}

/// Whether the line ends in what is assigned to a name, which can be any word or a quoted phrase.
fn ends_within_value(line: &str) -> bool {
    line.split(['=', ':']).skip(1).any(|value| {
        let mut value = value.trim_start().chars();
        match value.next() {
            Some(quote @ ('"' | '\'')) => !value.any(|c| c == quote),
            Some(_) => !value.any(char::is_whitespace),
            None => false,
        }
    })
}

/// Secrets are written in ASCII, so any other character ends a word.
fn ends_in_plain_word(line: &str) -> bool {
    let word = line.rsplit(|c: char| !c.is_ascii_graphic()).next().unwrap_or_default();
    let word = word.trim_matches(|c: char| c.is_ascii_punctuation());
    let is_plain = word.bytes().skip(1).all(|byte| byte.is_ascii_lowercase() || byte == b'\'');
    word.len() < TELLING_BYTES_MIN || is_plain && word.len() <= PLAIN_WORD_BYTES_MAX
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_text_that_may_end_within_a_secret_waits() {
        let waits = |piece: &str| {
            let mut text = Text::default();
            text.push(piece);
            text.may_end_within_secret(&[b"Zebra crossing 91!".to_vec()])
        };
        for piece in
            ["Hi", "It's done.", "Step 12", "key: abc ", "a=\"b c\" d", "ghp_1a2b\n", "完了"]
        {
            assert!(!waits(piece), "{piece}");
        }
        let key = "-----BEGIN RSA PRIVATE KEY-----\nMIIE\n";
        for piece in ["use ghp_1a", "AKIA", "PASSWORD=a", "pw: \"two wo", "a Zebra cross", key] {
            assert!(waits(piece), "{piece}");
        }
    }

    #[test]
    fn after_a_pause_only_the_start_of_a_secret_still_waits() {
        let masker = Masker::new(&crate::Rules::builtin());
        let waits = |end: &str| {
            Text { end: end.to_owned(), ..Text::default() }.could_become_secret(&masker)
        };
        for end in ["0123456789", "event-17", "see src/main.rs", "n=5", "at 12:30"] {
            assert!(!waits(end), "{end}");
        }
        for end in
            ["use ghp_1aB", "AKIAQ7", "DB_PASSWORD=tr0", "postgres://me:hun", "sk-ant-api03-x"]
        {
            assert!(waits(end), "{end}");
        }
    }
}
