//! Searches one line, event or file, including JSON that is nested in its strings.

use std::cmp::Reverse;
use std::ops::Range;

use crate::json::{Field, Level, Role, Unfolded};
use crate::mask::STAR;
use crate::prefilter::may_hide_text;
use crate::{Fingerprints, Rules};

/// JSON within more strings than this is searched as plain text.
const NESTING_MAX: usize = 4;
const KEY_BYTES_MAX: usize = 40;

/// The names under which [`Finder::Fingerprints`] and [`Finder::AllText`] report what they find.
pub(crate) const KNOWN_TEXT: &str = "redacted-before";
pub(crate) const ALL_TEXT: &str = "record";

/// What to look for.
#[derive(Clone, Copy)]
pub enum Finder<'a> {
    /// What rules match.
    Rules(&'a Rules),
    /// Texts that are known by their fingerprints.
    Fingerprints(&'a Fingerprints),
    /// All text, except the types, times and ids by which a record is decoded.
    AllText,
}

/// One match within the searched bytes.
pub(crate) struct Hit<'a> {
    pub(crate) rule: &'a str,
    pub(crate) text: Vec<u8>,
    pub(crate) field: Option<String>,
    /// Where it lies in the searched bytes. There are several if it runs through several fields.
    pub(crate) spans: Vec<Range<usize>>,
    pub(crate) is_number: bool,
}

impl Hit<'_> {
    pub(crate) fn moved(mut self, place: impl Fn(usize) -> usize) -> Self {
        self.spans.iter_mut().for_each(|span| *span = place(span.start)..place(span.end));
        self
    }
}

fn looks_like_json(raw: &[u8]) -> bool {
    let raw = raw.strip_prefix("\u{feff}".as_bytes()).unwrap_or(raw);
    matches!(raw.trim_ascii_start(), [b'{' | b'[' | b'"', ..])
}

/// A quick test on the stored bytes, so that most lines need not be parsed.
fn may_find(finders: &[Finder], raw: &[u8]) -> bool {
    let may_find = |finder: &Finder| match finder {
        Finder::Rules(rules) => rules.may_find(raw),
        Finder::Fingerprints(known) => known.may_find(raw),
        Finder::AllText => true,
    };
    may_hide_text(raw) || finders.iter().any(may_find)
}

pub(crate) fn search<'a>(finders: &[Finder<'a>], raw: &[u8], level: Level) -> Vec<Hit<'a>> {
    if !may_find(finders, raw) {
        return Vec::new();
    }
    let unfolded = looks_like_json(raw).then(|| Unfolded::new(raw, level, false));
    let is_json = unfolded.as_ref().is_some_and(|unfolded| unfolded.is_json);
    let mut hits = unfolded.map(|json| in_json(finders, raw, json, level)).unwrap_or_default();
    if !is_json {
        let whole = Field { text: 0..raw.len(), key: 0..0, role: Role::Text, is_free: true };
        hits.extend(in_fields(finders, raw, &[whole]));
    }
    hits
}

/// Searches a stretch of a record's own JSON, which can begin and end between any two tokens.
pub(crate) fn search_tokens<'a>(finders: &[Finder<'a>], raw: &[u8]) -> Vec<Hit<'a>> {
    if !may_find(finders, raw) {
        return Vec::new();
    }
    in_json(finders, raw, Unfolded::new(raw, Level::default(), false), Level::default())
}

fn in_json<'a>(
    finders: &[Finder<'a>],
    raw: &[u8],
    mut json: Unfolded,
    level: Level,
) -> Vec<Hit<'a>> {
    let (mut hits, text) = (Vec::new(), &mut json.text);
    for field in json.fields.iter_mut().filter(|_| level.depth < NESTING_MAX) {
        let (inner, level) =
            (&text[field.text.clone()], Level { depth: level.depth + 1, is_free: field.is_free });
        let nested = looks_like_json(inner).then(|| Unfolded::new(inner, level, false));
        let Some(nested) = nested.filter(|nested| nested.is_json && !nested.fields.is_empty())
        else {
            continue;
        };
        let found = in_json(finders, inner, nested, level).into_iter();
        hits.extend(found.map(|hit| hit.moved(|at| field.text.start + at)));
        text[field.text.clone()].fill(b'\n');
        field.role = Role::Fixed;
    }
    hits.extend(in_fields(finders, text, &json.fields));
    if hits.is_empty() {
        return hits;
    }
    let places = Unfolded::new(raw, level, true).places.unwrap_or_default();
    hits.into_iter().map(|hit| hit.moved(|at| places[at] as usize)).collect()
}

fn in_fields<'a>(finders: &[Finder<'a>], text: &[u8], fields: &[Field]) -> Vec<Hit<'a>> {
    let mut found: Vec<(&str, Range<usize>)> = Vec::new();
    for finder in finders {
        match finder {
            Finder::Rules(rules) => rules.find(text, |rule, span| found.push((rule, span))),
            Finder::Fingerprints(known) => known.find(text, |span| found.push((KNOWN_TEXT, span))),
            Finder::AllText => {
                let fields = fields.iter().filter(|field| field.role == Role::Text);
                found.extend(fields.map(|field| (ALL_TEXT, field.text.clone())));
            }
        }
    }
    found.sort_by_key(|(_, span)| (span.start, Reverse(span.end)));
    found.dedup_by(|(_, inner), (_, outer)| inner.end <= outer.end);
    let hit = |(rule, span): (&'a str, Range<usize>)| {
        let span = whole_characters(text, span);
        let from = fields.partition_point(|field| field.text.end <= span.start);
        let within = fields[from..].iter().take_while(|field| field.text.start < span.end);
        let mut within: Vec<_> = within.filter(|field| field.role != Role::Fixed).collect();
        let is_number = matches!(within[..], [field] if field.role == Role::Number);
        within.retain(|field| is_number || field.role != Role::Number);
        let span = if is_number { within[0].text.clone() } else { span };
        let cut = |field: &&Field| field.text.start.max(span.start)..field.text.end.min(span.end);
        let is_unmasked = |span: &Range<usize>| text[span.clone()].iter().any(|byte| *byte != STAR);
        let spans: Vec<_> = within.iter().map(cut).filter(is_unmasked).collect();
        let key = &text[within.first()?.key.clone()];
        // A key that is not a plain word may itself be a secret.
        let is_plain = (1..=KEY_BYTES_MAX).contains(&key.len())
            && key.iter().all(|b| b.is_ascii_alphabetic() || *b == b'_');
        let field = (is_plain && within[0].key != within[0].text)
            .then(|| String::from_utf8_lossy(key).into_owned());
        Some(Hit {
            rule,
            text: text[spans.first()?.start..spans.last()?.end].to_vec(),
            field,
            spans,
            is_number,
        })
    };
    found.into_iter().filter_map(hit).collect()
}

/// A match of bytes can cut a character, and masking half of one would spoil its line.
fn whole_characters(text: &[u8], span: Range<usize>) -> Range<usize> {
    let is_start = |at: &usize| text.get(*at).is_none_or(|byte| byte & 0xC0 != 0x80);
    let start = (span.start.saturating_sub(3)..=span.start).rfind(is_start).unwrap_or(span.start);
    start..(span.end..span.end + 4).find(is_start).unwrap_or(span.end)
}
