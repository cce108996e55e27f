//! The result of a scan: the texts that it found, and the records with those texts masked.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use turnseal_core::{Record, Seq};

use crate::Rules;
use crate::builtin::knows_by_form;
use crate::document::{ALL_TEXT, Hit, KNOWN_TEXT};
use crate::mask::{STAR, paint, paint_wide};
use crate::random::looks_random;

/// A stretch of one record's payload.
pub(crate) type Part<'a> = (Seq, &'a Record, Range<usize>);
/// The unit for a star, if the text is UTF-16.
pub(crate) type WideStar = Option<[u8; 2]>;

/// What a [`Scanner`](crate::Scanner) found.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Scan {
    /// In order, with each text once for each record that it begins in.
    pub finds: Vec<Find>,
    /// The payload of each record that holds any of them, with them masked.
    pub masked: BTreeMap<Seq, Bytes>,
}

/// One text that was found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Find {
    /// The record that it begins in.
    pub seq: Seq,
    /// The rule that found it.
    pub rule: String,
    /// The key of the JSON field that it lies in.
    pub field: Option<String>,
    /// The text, decoded.
    pub text: Vec<u8>,
}

impl Find {
    /// A short prefix and the length: enough to identify the secret, and too little to use it.
    pub fn hint(&self) -> String {
        let text = String::from_utf8_lossy(&self.text);
        let count = text.chars().count();
        let shown = if count < 20 { 0 } else { (count / 5).min(7) };
        format!("{}\u{2026} ({count} characters)", text.chars().take(shown).collect::<String>())
    }

    /// Whether the same text should also be masked wherever else it occurs.
    ///
    /// That is safe for a provider's key, a secret that looks random, or a long enough text that a
    /// person named. A weak password may also be a name, a path or a command.
    pub fn is_distinctive(&self) -> bool {
        if !self.is_named() {
            let is_key = knows_by_form(&self.rule) && self.text.len() >= 16;
            return is_key || looks_random(&self.text);
        }
        let is_all = |class: fn(&u8) -> bool| self.text.iter().all(class);
        self.text.len()
            >= if is_all(u8::is_ascii_alphabetic) || is_all(u8::is_ascii_digit) { 16 } else { 8 }
    }

    /// Whether the same text may also be destroyed in unrelated sessions. This is stricter than
    /// [`Find::is_distinctive`], since a short name such as `sqlpgdb01` can look random.
    pub fn is_unmistakable(&self) -> bool {
        self.is_distinctive() && (self.is_named() || self.text.len() >= 12)
    }

    /// Whether a person chose the text, rather than a rule for secrets.
    fn is_named(&self) -> bool {
        [Rules::PATTERN, ALL_TEXT, KNOWN_TEXT].contains(&&*self.rule)
    }

    /// Whether [`Fingerprints`](crate::Fingerprints) found it, rather than a rule.
    pub fn is_known_text(&self) -> bool {
        self.rule == KNOWN_TEXT
    }

    /// Whether it is something said, run or printed, rather than a setting that many records share.
    pub fn is_prose(&self) -> bool {
        const KEYS: [&str; 10] = [
            "content", "text", "message", "prompt", "thinking", "command", "cmd", "output",
            "stdout", "stderr",
        ];
        self.text.len() >= 12 && self.field.as_deref().is_some_and(|key| KEYS.contains(&key))
    }
}

/// Collects the finds and masks of a [`Scan`].
#[derive(Default)]
pub(crate) struct Finds {
    finds: Vec<(Find, Range<(Seq, usize)>)>,
    masked: BTreeMap<Seq, Vec<u8>>,
}

impl Finds {
    /// Masks the parts of a hit, and notes it unless they were masked already.
    pub(crate) fn take(&mut self, hit: Hit, parts: &[Part], wide_star: WideStar) {
        if self.mask(parts, hit.is_number, wide_star) {
            self.note(hit, parts);
        }
    }

    /// Masks `parts`, and returns whether that changed them. With `is_quoted`, the mask gets
    /// quotes, so that a masked number or list is still valid JSON.
    pub(crate) fn mask(&mut self, parts: &[Part], is_quoted: bool, wide_star: WideStar) -> bool {
        let (mut is_new, mut passed) = (false, 0);
        let (len, unit): (usize, _) =
            (parts.iter().map(|(.., span)| span.len()).sum(), 1 + usize::from(wide_star.is_some()));
        for (seq, record, span) in parts {
            let was_masked = self.masked.contains_key(seq);
            let bytes = self.masked.entry(*seq).or_insert_with(|| record.payload.to_vec());
            match wide_star {
                // A record can end within a unit.
                Some([a, b]) => paint_wide(
                    &mut bytes[span.clone()],
                    if passed % 2 == 0 { [a, b] } else { [b, a] },
                ),
                None if is_quoted => bytes[span.clone()].fill(STAR),
                None => paint(bytes, span.clone()),
            }
            for (at, byte) in (passed..).zip(&mut bytes[span.clone()]).filter(|_| is_quoted) {
                if *byte == STAR && (at < unit || at + unit >= len) {
                    *byte = b'"';
                }
            }
            let differs = bytes[span.clone()] != record.payload[span.clone()];
            if !differs && !was_masked {
                self.masked.remove(seq);
            }
            (is_new, passed) = (is_new || differs, passed + span.len());
        }
        is_new
    }

    pub(crate) fn note(&mut self, hit: Hit, parts: &[Part]) {
        if let Some(((seq, _, first), (last_seq, _, last))) = parts.first().zip(parts.last()) {
            let find =
                Find { seq: *seq, rule: hit.rule.to_owned(), field: hit.field, text: hit.text };
            self.finds.push((find, (*seq, first.start)..(*last_seq, last.end)));
        }
    }

    pub(crate) fn finish(mut self) -> Scan {
        self.finds.sort_by_key(|(_, place)| (place.start, std::cmp::Reverse(place.end)));
        self.finds.dedup_by(|(_, inner), (_, outer)| {
            inner.start.0 == outer.start.0 && inner.start < outer.end
        });
        let mut seen = std::collections::HashSet::new();
        let finds = self.finds.into_iter().map(|(find, _)| find);
        Scan {
            finds: finds.filter(|find| seen.insert((find.seq, find.text.clone()))).collect(),
            masked: self.masked.into_iter().map(|(seq, bytes)| (seq, bytes.into())).collect(),
        }
    }
}
