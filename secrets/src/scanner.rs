//! Searching a log's records, with the text that runs from one into the next.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use bytes::Bytes;
use turnseal_core::{Event, FormatCode, Record, RecordKind, Seq, StrandId};

use crate::Finder;
use crate::document::{Hit, search};
use crate::json::{Level, Unfolded};
use crate::mask::{STAR, paint, paint_wide};

/// A file that is not read by lines, or the deltas of a turn, are searched this much at a time.
const JOINED_BYTES_MAX: usize = 64 << 20;
const WITHIN_TEXT: Level = Level { depth: 1, is_free: true };

/// Takes one log's records in order.
pub struct Scanner<'a> {
    finders: Vec<Finder<'a>>,
    files: HashMap<StrandId, Joined>,
    /// By turn, with `None` for the running one, and by whether they are reasoning.
    deltas: HashMap<(Option<String>, bool), Joined>,
    turn: Option<String>,
    finds: Vec<(Find, Range<(Seq, usize)>)>,
    masked: BTreeMap<Seq, Vec<u8>>,
}

/// What a [`Scanner`] found.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Scan {
    /// In order, with each text once for each record that it begins in.
    pub finds: Vec<Find>,
    /// The payload of each record that holds any of them, with them masked.
    pub masked: BTreeMap<Seq, Bytes>,
}

/// One text that was found.
#[derive(Clone, Debug, PartialEq, Eq)]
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

/// Text that came in pieces.
#[derive(Default)]
struct Joined {
    text: Vec<u8>,
    /// Each piece's start in the text, and its record.
    pieces: Vec<(usize, Seq, Record)>,
    /// Where an item came between two deltas.
    breaks: Vec<usize>,
}

impl Find {
    /// Enough of it to tell which secret it is, and too little to use.
    pub fn hint(&self) -> String {
        let text = String::from_utf8_lossy(&self.text);
        let count = text.chars().count();
        let shown = if count < 20 { 0 } else { (count / 5).min(7) };
        format!("{}\u{2026} ({count} characters)", text.chars().take(shown).collect::<String>())
    }

    /// Whether the same text elsewhere would be this secret, rather than a common word or number.
    pub fn is_distinctive(&self) -> bool {
        let is_all = |class: fn(&u8) -> bool| self.text.iter().all(class);
        self.text.len()
            >= if is_all(u8::is_ascii_alphabetic) || is_all(u8::is_ascii_digit) { 16 } else { 8 }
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

impl Joined {
    fn push(&mut self, seq: Seq, record: &Record, text: &[u8]) {
        self.pieces.push((self.text.len(), seq, record.clone()));
        self.text.extend_from_slice(text);
    }

    /// The part of `span` in each piece that has one, counted from that piece's start.
    fn split(&self, span: &Range<usize>) -> impl Iterator<Item = (Seq, &Record, Range<usize>)> {
        let first =
            self.pieces.partition_point(|(start, ..)| *start <= span.start).saturating_sub(1);
        let ends =
            self.pieces.iter().skip(first + 1).map(|(start, ..)| *start).chain([self.text.len()]);
        let pieces = self
            .pieces
            .iter()
            .skip(first)
            .zip(ends)
            .take_while(|((start, ..), _)| *start < span.end);
        pieces.map(|((start, seq, record), end)| {
            (*seq, record, span.start.saturating_sub(*start)..span.end.min(end) - start)
        })
    }
}

impl<'a> Scanner<'a> {
    /// A scanner for all that these find.
    pub fn new(finders: Vec<Finder<'a>>) -> Self {
        Self {
            finders,
            files: HashMap::new(),
            deltas: HashMap::new(),
            turn: None,
            finds: Vec::new(),
            masked: BTreeMap::new(),
        }
    }

    /// Takes the next record. Amendments are passed over, as nothing can mask them.
    pub fn feed(&mut self, seq: Seq, record: &Record) {
        match record.kind {
            RecordKind::AMENDMENT => {}
            RecordKind::NATIVE => {
                let mut file = self.files.remove(&record.strand).unwrap_or_default();
                file.push(seq, record, &record.payload);
                let ends_line = file.text.ends_with(b"\n") || file.text.ends_with(b"\n\0");
                if ends_line && record.format != FormatCode::NONE
                    || file.text.len() > JOINED_BYTES_MAX && record.format == FormatCode::NONE
                {
                    self.search_file(&file);
                } else {
                    self.files.insert(record.strand, file);
                }
            }
            _ => self.event(seq, record),
        }
    }

    /// Ends the log.
    pub fn finish(mut self) -> Scan {
        std::mem::take(&mut self.files).values().for_each(|file| self.search_file(file));
        self.end_deltas();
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

    fn event(&mut self, seq: Seq, record: &Record) {
        let mut hits = search(&self.finders, &record.payload, Level::default());
        let mut delta = |turn: Option<String>, is_reasoning, text: String| {
            hits.retain(|hit| hit.field.as_deref() != Some("text"));
            let key = (turn.filter(|turn| Some(turn) != self.turn.as_ref()), is_reasoning);
            let joined = self.deltas.entry(key).or_default();
            joined.push(seq, record, text.as_bytes());
            joined.text.len() > JOINED_BYTES_MAX
        };
        let is_over = match serde_json::from_slice(&record.payload) {
            Ok(Event::TextDelta { turn, text }) => delta(turn, false, text),
            Ok(Event::ReasoningDelta { turn, text }) => delta(turn, true, text),
            Ok(Event::TurnStarted { turn, .. }) => {
                self.turn = turn;
                true
            }
            _ => {
                self.deltas.values_mut().for_each(|joined| joined.breaks.push(joined.text.len()));
                false
            }
        };
        for hit in hits {
            let parts = hit.spans.iter().map(|span| (seq, record, span.clone())).collect();
            self.take(hit, parts, None);
        }
        if is_over {
            self.end_deltas();
        }
    }

    /// Deltas are searched whole, and also between other events, where a new message may have begun.
    fn end_deltas(&mut self) {
        for mut joined in std::mem::take(&mut self.deltas).into_values() {
            let mut hits = search(&self.finders, &joined.text, WITHIN_TEXT);
            joined.breaks.push(joined.text.len());
            joined.breaks.dedup();
            let starts = [0].into_iter().chain(joined.breaks.iter().copied());
            for (start, end) in starts.zip(&joined.breaks).filter(|_| joined.breaks.len() > 1) {
                let found = search(&self.finders, &joined.text[start..*end], WITHIN_TEXT);
                hits.extend(found.into_iter().map(|hit| hit.moved(|at| start + at)));
            }
            let mut places = HashMap::new();
            for hit in hits {
                let mut parts = Vec::new();
                for (seq, record, span) in hit.spans.iter().flat_map(|span| joined.split(span)) {
                    let places: &Vec<u32> =
                        places.entry(seq).or_insert_with(|| text_places(&record.payload));
                    let ends = places.get(span.start).zip(places.get(span.end));
                    parts.extend(
                        ends.map(|(start, end)| (seq, record, *start as usize..*end as usize)),
                    );
                }
                self.take(Hit { field: Some("text".to_owned()), ..hit }, parts, None);
            }
        }
    }

    fn search_file(&mut self, file: &Joined) {
        let by_lines =
            file.pieces.first().is_some_and(|(.., record)| record.format != FormatCode::NONE);
        let star = match file.text[..] {
            [0xFF, 0xFE, ..] | [1..=0xFF, 0, ..] => Some([STAR, 0]),
            [0xFE, 0xFF, ..] | [0, 1..=0xFF, ..] => Some([0, STAR]),
            _ => None,
        };
        let mut found = Vec::new();
        if let Some(star) = star {
            let (text, places) = narrowed(&file.text, star[0] == STAR);
            let hits = self.search_text(&text, by_lines).into_iter();
            found.extend(hits.map(|hit| (hit.moved(|at| places[at] as usize), Some(star))));
        }
        // A file of another kind can begin like UTF-16.
        if star.is_none() || !by_lines {
            found.extend(self.search_text(&file.text, by_lines).into_iter().map(|hit| (hit, None)));
        }
        for (hit, star) in found {
            let parts = hit.spans.iter().flat_map(|span| file.split(span)).collect();
            self.take(hit, parts, star);
        }
    }

    fn search_text(&self, text: &[u8], by_lines: bool) -> Vec<Hit<'a>> {
        if !by_lines {
            return search(&self.finders, text, WITHIN_TEXT);
        }
        let (mut hits, mut start) = (Vec::new(), 0);
        for end in memchr::memchr_iter(b'\n', text).chain([text.len()]) {
            if start < end {
                let found = search(&self.finders, &text[start..end], Level::default());
                hits.extend(found.into_iter().map(|hit| hit.moved(|at| start + at)));
            }
            start = end + 1;
        }
        hits
    }

    /// Masks the parts of a hit, and notes it unless they were masked already.
    fn take(
        &mut self,
        hit: Hit,
        parts: Vec<(Seq, &Record, Range<usize>)>,
        wide_star: Option<[u8; 2]>,
    ) {
        let (mut is_new, mut passed) = (false, 0);
        let (len, unit): (usize, _) =
            (parts.iter().map(|(.., span)| span.len()).sum(), 1 + usize::from(wide_star.is_some()));
        for (seq, record, span) in &parts {
            let was_masked = self.masked.contains_key(seq);
            let bytes = self.masked.entry(*seq).or_insert_with(|| record.payload.to_vec());
            match wide_star {
                // A record can end within a unit.
                Some([a, b]) => paint_wide(
                    &mut bytes[span.clone()],
                    if passed % 2 == 0 { [a, b] } else { [b, a] },
                ),
                None if hit.is_number => bytes[span.clone()].fill(STAR),
                None => paint(bytes, span.clone()),
            }
            for (at, byte) in (passed..).zip(&mut bytes[span.clone()]).filter(|_| hit.is_number) {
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
        if let Some(((seq, _, first), (last_seq, _, last))) =
            parts.first().zip(parts.last()).filter(|_| is_new)
        {
            let find =
                Find { seq: *seq, rule: hit.rule.to_owned(), field: hit.field, text: hit.text };
            self.finds.push((find, (*seq, first.start)..(*last_seq, last.end)));
        }
    }
}

/// Where each byte of a delta's text, and its end, lie in the event's JSON.
fn text_places(payload: &[u8]) -> Vec<u32> {
    let Unfolded { text, fields, places, .. } = Unfolded::new(payload, Level::default(), true);
    let field =
        fields.iter().find(|field| field.key != field.text && text[field.key.clone()] == *b"text");
    field
        .zip(places)
        .map(|(field, places)| places[field.text.start..=field.text.end].to_vec())
        .unwrap_or_default()
}

/// UTF-16 as UTF-8, with where each byte came from and then the end.
fn narrowed(wide: &[u8], is_little: bool) -> (Vec<u8>, Vec<u32>) {
    let unit = if is_little { u16::from_le_bytes } else { u16::from_be_bytes };
    let (mut text, mut places, mut at) = (Vec::new(), Vec::new(), 0);
    for c in char::decode_utf16(wide.as_chunks().0.iter().copied().map(unit)) {
        let c = c.unwrap_or(char::REPLACEMENT_CHARACTER);
        text.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes());
        places.resize(text.len(), at);
        at += 2 * c.len_utf16() as u32;
    }
    places.push(at);
    (text, places)
}
