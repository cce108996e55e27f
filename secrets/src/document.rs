//! Searches one line, event or file, including JSON that is nested in its strings.

use std::cmp::Reverse;
use std::ops::Range;

use turnseal_core::json::{JsonText, NODES_MAX, Part, has_more_nodes, string_end, thin};

use crate::json::{Field, Level, Role, Unfolded};
use crate::mask::STAR;
use crate::places::Places;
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

fn wants_all(finders: &[Finder]) -> bool {
    finders.iter().any(|finder| matches!(finder, Finder::AllText))
}

/// Whether it would take too much memory to give each string in `raw` a hit of its own.
fn is_too_dense(finders: &[Finder], raw: &[u8]) -> bool {
    wants_all(finders) && has_more_nodes(raw, NODES_MAX)
}

pub(crate) fn search<'a>(finders: &[Finder<'a>], raw: &[u8], level: Level) -> Vec<Hit<'a>> {
    if !may_find(finders, raw) {
        return Vec::new();
    }
    let (mut hits, mut is_json) = (Vec::new(), false);
    if is_too_dense(finders, raw) {
        if let Some(json) = JsonText::new(raw).ok().filter(|_| level.depth == 0) {
            return in_dense_json(finders, raw, json);
        }
    } else if looks_like_json(raw) {
        let opened = Opened::new(finders, raw, level);
        is_json = opened.is_json;
        hits = opened.search(finders);
    }
    if !is_json {
        let whole = Field { text: 0..raw.len(), key: 0..0, role: Role::Text, is_free: true };
        hits.extend(in_fields(finders, raw, matches(finders, raw), &[whole]));
    }
    hits
}

/// Searches a stretch of a record's own JSON, which can begin and end between any two tokens.
pub(crate) fn search_tokens<'a>(finders: &[Finder<'a>], raw: &[u8]) -> Vec<Hit<'a>> {
    if !may_find(finders, raw) {
        return Vec::new();
    }
    Opened::new(finders, raw, Level::default()).search(finders)
}

/// Finds all text. The largest arrays and objects are each one hit, to be masked as one string.
fn in_dense_json<'a>(finders: &[Finder<'a>], raw: &[u8], json: JsonText) -> Vec<Hit<'a>> {
    let (mut parts, mut hits, mut rest) = (vec![thin(json, NODES_MAX)], Vec::new(), raw.to_vec());
    while let Some(part) = parts.pop() {
        let text = match part {
            Part::Whole(_) => None,
            Part::Text(text) => Some(text.as_bytes()),
            Part::Array(items) => {
                parts.extend(items);
                None
            }
            Part::Object(fields, others) => {
                parts.extend(fields.into_iter().map(|(_, value)| value));
                // The first key and its colon stay, so that the masked fields are still a field.
                let others = others.map(str::as_bytes);
                others.and_then(|all| all[string_end(all)..].trim_ascii_start().get(1..))
            }
        };
        let Some(text) = text else { continue };
        let start = text.as_ptr().addr() - raw.as_ptr().addr();
        let span = start..start + text.len();
        rest[span.clone()].fill(b' ');
        let (text, spans) = (text.to_vec(), Vec::from([span]));
        hits.push(Hit { rule: ALL_TEXT, text, field: None, spans, is_number: true });
    }
    hits.extend(Opened::new(finders, &rest, Level::default()).search(finders));
    hits
}

/// JSON that is unfolded, and in which the JSON within strings has been searched and blanked.
struct Opened<'r, 'a> {
    raw: &'r [u8],
    level: Level,
    text: Vec<u8>,
    is_json: bool,
    has_fields: bool,
    /// By their places in `text`.
    hits: Vec<Hit<'a>>,
}

impl<'r, 'a> Opened<'r, 'a> {
    fn new(finders: &[Finder<'a>], raw: &'r [u8], level: Level) -> Self {
        let (mut hits, mut has_fields) = (Vec::new(), false);
        let Unfolded { text, is_json, .. } = Unfolded::new(raw, level, |text, field| {
            has_fields = true;
            let inner = &text[field.text.clone()];
            if level.depth < NESTING_MAX && looks_like_json(inner) && !is_too_dense(finders, inner)
            {
                let level = Level { depth: level.depth + 1, is_free: field.is_free };
                let nested = Opened::new(finders, inner, level);
                if nested.is_json && nested.has_fields {
                    let found = nested.search(finders).into_iter();
                    hits.extend(found.map(|hit| hit.moved(|at| field.text.start + at)));
                    text[field.text.clone()].fill(b'\n');
                }
            }
            false
        });
        Self { raw, level, text, is_json, has_fields, hits }
    }

    /// All hits, by their places in the JSON. Only the fields that a match touches are listed.
    fn search(self, finders: &[Finder<'a>]) -> Vec<Hit<'a>> {
        let Self { raw, level, text, mut hits, .. } = self;
        let (found, wants_all) = (matches(finders, &text), wants_all(finders));
        if wants_all || !found.is_empty() {
            let keep = |unblanked: &mut [u8], field: &Field| {
                let Range { start, end } = field.text;
                // A match may yet grow to whole characters.
                let next = found.get(found.partition_point(|(_, span)| span.end + 4 <= start));
                (wants_all || next.is_some_and(|(_, span)| span.start < end + 4))
                    && unblanked[start..end] == text[start..end]
            };
            let fields = Unfolded::new(raw, level, keep).fields;
            hits.extend(in_fields(finders, &text, found, &fields));
        }
        if hits.is_empty() {
            return hits;
        }
        let places = Places::new(raw);
        hits.into_iter().map(|hit| hit.moved(|at| places.of(at))).collect()
    }
}

/// Stretches of a text, each with the name of its rule.
type Matches<'a> = Vec<(&'a str, Range<usize>)>;

/// The outermost matches of rules and fingerprints, in order.
fn matches<'a>(finders: &[Finder<'a>], text: &[u8]) -> Matches<'a> {
    let mut found = Matches::new();
    for finder in finders {
        match finder {
            Finder::Rules(rules) => rules.find(text, |rule, span| found.push((rule, span))),
            Finder::Fingerprints(known) => known.find(text, |span| found.push((KNOWN_TEXT, span))),
            Finder::AllText => {}
        }
    }
    outermost(found)
}

fn outermost(mut found: Matches) -> Matches {
    found.sort_by_key(|(_, span)| (span.start, Reverse(span.end)));
    found.dedup_by(|(_, inner), (_, outer)| inner.end <= outer.end);
    found
}

fn in_fields<'a>(
    finders: &[Finder<'a>],
    text: &[u8],
    mut found: Matches<'a>,
    fields: &[Field],
) -> Vec<Hit<'a>> {
    if wants_all(finders) {
        let fields = fields.iter().filter(|field| field.role == Role::Text);
        found.extend(fields.map(|field| (ALL_TEXT, field.text.clone())));
        found = outermost(found);
    }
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
