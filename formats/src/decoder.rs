//! Turns the records of one track into events, using the reader of the track's format.

use std::collections::BTreeMap;

use encoding_rs::UTF_8;
use serde::{Deserialize, Serialize};
use turnseal_core::json::EVENT_NODES_MAX;
use turnseal_core::{
    Address, Detail, Entry, Event, Item, Outcome, RECORD_BYTES_MAX, Record, RecordKind, Seq,
    Source, SourceRole, Timestamp,
};

use crate::dense;
use crate::document::Document;
use crate::framing::Framing;
use crate::json::Parser;
use crate::lines::Lines;
use crate::malformed;
use crate::memory::{Key, Memory};
use crate::registry::Reader;
use crate::sink::{Links, Numbering, Sink};
use crate::text::start_of;

/// The distance between snapshots, and so about the most that must be decoded to reach any record.
const SPAN_BYTES: usize = 128 << 10;
/// How much of an unknown line its item shows.
const EXCERPT_BYTES: usize = 1000;
const UNDATED_EVENTS_MAX: usize = 64;
const UNKNOWN_TYPES_MAX: usize = 100;

/// A pure, serialisable state machine that turns one track's records into events.
///
/// The events do not depend on how a file's bytes were cut into records.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Decoder {
    context: Context,
    memory: Memory,
    links: Links,
    tally: Tally,
    spans: Vec<Span>,
    span_bytes: usize,
    #[serde(skip)]
    parser: Parser,
}

/// The state that stays small however long the file.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Context {
    lines: Lines,
    document: Document,
    reader: Reader,
    numbering: Numbering,
    /// Absent before the first record.
    role: Option<SourceRole>,
    /// The address of the next event.
    next: Address,
    /// The time of the last line that had one.
    at: Option<Timestamp>,
    modified_at: Timestamp,
    /// The events, as JSON, of lines without a time. They wait for the first line that has one.
    undated: Vec<String>,
}

/// A small snapshot from which the records up to the next span decode exactly as they did.
#[derive(Clone, Serialize, Deserialize)]
pub struct Span {
    first: Seq,
    context: Context,
    carried: Vec<(Key, u32)>,
}

/// How much of a file was understood.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tally {
    /// Lines that are too long, too dense to read whole, or that hold anything but JSON objects.
    pub unreadable: u64,
    /// The number of the first such line (or of a typed event's record), and the cause.
    pub first_unreadable: Option<(u64, String)>,
    /// Lines whose bytes are not all UTF-8, and that were read with U+FFFD for those.
    pub not_utf8: u64,
    /// Lines of a type that the decoder does not know.
    pub unknown: u64,
    /// The first few of those types, each with its count.
    pub unknown_types: BTreeMap<String, u64>,
    /// Whether the last line is cut short, as it is while it is being written.
    pub unfinished: bool,
    /// Whether the file is one JSON document that breaks off within a value, which is therefore not
    /// read.
    #[serde(default)]
    pub unclosed: bool,
}

impl Span {
    /// Its first record.
    pub fn first(&self) -> Seq {
        self.first
    }

    /// A decoder for this span's records, and no later ones.
    pub fn decoder(&self) -> Decoder {
        let memory = Memory::holding(&self.carried);
        Decoder { context: self.context.clone(), memory, ..Decoder::default() }
    }
}

impl Decoder {
    /// Adds the events of the track's next record to `out`.
    pub fn decode(&mut self, seq: Seq, record: &Record, out: &mut Vec<Entry>) {
        self.context.next = Address { seq, index: 0 };
        let event = match record.kind {
            _ if record.is_erased() => return,
            RecordKind::NATIVE | RecordKind::ASIDE => return self.native(record, out),
            // A reader of the log puts the bytes in its place, if they can be read.
            RecordKind::COPY => {
                let cause = "it was stored with an earlier version of the file, and is lost there";
                return self.unreadable(self.context.lines.count() + 1, &[], cause.to_owned(), out);
            }
            RecordKind::SOURCE => serde_json::from_slice(&record.payload).ok().map(|source| {
                self.open(record, Some(&source));
                Event::SourceOpened(source)
            }),
            RecordKind::EVENT | RecordKind::TOMBSTONE | RecordKind::AMENDMENT => {
                if record.is_too_dense() {
                    let cause = format!("it holds more than {EVENT_NODES_MAX} keys and values");
                    self.tally.unreadable += 1;
                    self.tally.first_unreadable.get_or_insert((seq, cause));
                }
                record.to_event().ok()
            }
            _ => None,
        };
        let event = event.unwrap_or_else(|| {
            let item =
                Item::new(format!("record-{seq}"), Detail::Unknown, "a record of an unknown kind");
            Item { output: Some(excerpt(&record.payload)), ..item }.into()
        });
        if self.context.is_live() {
            self.recorded(event, record.at, out);
        } else {
            self.context.emit(event, record.at, out);
        }
    }

    /// Takes an event that `record` added. The start of a run can open a turn, and its end closes
    /// one.
    fn recorded(&mut self, event: Event, at: Timestamp, out: &mut Vec<Entry>) {
        self.context.at = Some(at);
        let (reader, mut sink) = self.context.parts(&mut self.memory, &mut self.links);
        let mut prompt = None;
        match &event {
            Event::RunStarted(run) => prompt.clone_from(&run.prompt),
            Event::RunEnded(exit) => {
                reader.get().into_iter().for_each(|reader| reader.finish(&mut sink));
                match exit.exit_code {
                    _ if !sink.numbering.open => {}
                    _ if exit.was_stopped => sink.end_turn(Outcome::Cancelled, None),
                    _ if exit.signal.is_some() => sink.end_turn(Outcome::Interrupted, None),
                    Some(code @ 1..) => {
                        sink.fail_turn(&format!("the agent exited with status {code}"))
                    }
                    _ if reader.get().is_some_and(|reader| reader.marks_ends()) => {
                        sink.end_turn(Outcome::Interrupted, None)
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        sink.events.push(event);
        if prompt.is_some() {
            sink.start_turn(prompt);
        }
        let events = sink.events;
        self.context.emit_all(events, &[], out);
    }

    /// Adds the events that the track has if it ends here: those of a last line without its line
    /// feed, and those held back for a later line. To go on later, keep a snapshot from before this.
    pub fn finish(mut self, out: &mut Vec<Entry>) -> (Vec<Span>, Links, Tally) {
        let lines = std::mem::take(&mut self.context.lines);
        match lines.unfinished() {
            Some((number, start)) if lines.is_overlong() => self.too_long(number, &start, out),
            Some((number, text))
                if matches!(self.context.framing(), Framing::Document | Framing::Text) =>
            {
                self.line(number, &text, out);
            }
            Some((number, text)) => {
                let object = self.context.framing().object(&text);
                self.tally.unfinished = object.is_some_and(|o| self.records(number, o, true, out));
            }
            None => {}
        }
        let document = &self.context.document;
        self.tally.unfinished |= document.is_open();
        self.tally.unclosed = document.is_open() && document.pending_bytes() > 0;
        let is_saved = self.context.role == Some(SourceRole::Stream);
        let (reader, mut sink) = self.context.parts(&mut self.memory, &mut self.links);
        reader.get().into_iter().for_each(|reader| reader.finish(&mut sink));
        if is_saved && reader.get().is_some_and(|reader| reader.marks_ends()) {
            sink.end_turn(Outcome::Interrupted, None);
        }
        let Sink { events, times, .. } = sink;
        self.context.at = self.context.at.or(times.first().map(|(_, at)| *at));
        self.context.at.get_or_insert(self.context.modified_at);
        self.context.emit_all(events, &times, out);
        self.end_span();
        (self.spans, self.links, self.tally)
    }

    /// A digest of one of its events, which is the same in another version of the file.
    pub fn digest(&self, entry: &Entry) -> u64 {
        let Context { numbering, modified_at, .. } = &self.context;
        let mut json = serde_json::to_string(&entry.event).unwrap_or_default();
        for key in [r#""turn":""#, r#""from":""#] {
            json = json.replacen(&format!("{key}{}", numbering.prefix), key, 1);
        }
        // A file without times gives its own to every event.
        let at = if entry.at == *modified_at { 0 } else { entry.at.millis() };
        xxhash_rust::xxh3::xxh3_64_with_seed(json.as_bytes(), at.cast_unsigned())
    }

    fn open(&mut self, record: &Record, source: Option<&Source>) {
        self.begin_span();
        self.context.role = Some(source.map_or(SourceRole::Transcript, |source| source.role));
        self.context.reader = Reader::new(record.format, source);
        self.context.modified_at = source.map_or(record.at, |source| source.modified_at);
        // The prefix keeps this track's turn ids apart from those of the session's other channels.
        if let Some(source) = source.filter(|source| source.role != SourceRole::Transcript) {
            let key = Key::new(&source.key, record.track.generation.to_le_bytes());
            self.context.numbering.prefix = match source.role {
                SourceRole::Hooks => "hooks.".to_owned(),
                _ => format!("{:06x}.", key.0 >> 40),
            };
        }
    }

    fn native(&mut self, record: &Record, out: &mut Vec<Entry>) {
        if self.context.role.is_none() {
            self.open(record, None);
        }
        if matches!(self.context.reader, Reader::Opaque) {
            return;
        }
        let Context { lines, document, reader, .. } = &mut self.context;
        // A span copies what the reader holds back, which must stay a small share of the file.
        let held = reader.get().map_or(0, |reader| reader.held_bytes());
        if self.span_bytes >= SPAN_BYTES + 8 * held
            && lines.pending_bytes() + document.pending_bytes() == 0
        {
            self.begin_span();
        }
        self.span_bytes += record.payload.len();
        if self.context.is_live() {
            self.context.at = Some(record.at);
        }
        let mut lines = std::mem::take(&mut self.context.lines);
        if record.kind == RecordKind::ASIDE {
            self.piece(lines.count(), record.payload.trim_ascii(), out);
        } else {
            lines.push_checked(&record.payload, |number, text, is_too_long| match is_too_long {
                true => self.too_long(number, text, out),
                false => self.line(number, text, out),
            });
        }
        self.context.lines = lines;
    }

    fn line(&mut self, number: u64, text: &[u8], out: &mut Vec<Entry>) {
        let framing = self.context.framing();
        if framing == Framing::Document {
            let mut document = std::mem::take(&mut self.context.document);
            document.line(text, |piece| self.piece(number, piece, out));
            self.context.document = document;
        } else if framing == Framing::Text {
            let object = serde_json::json!({"text": String::from_utf8_lossy(text)});
            self.piece(number, object.to_string().as_bytes(), out);
        } else if let Some(object) = framing.object(text) {
            self.records(number, object, false, out);
        }
    }

    /// Decodes the objects on a line, usually one. If the line `may_grow`, returns whether it ends
    /// within an object.
    fn records(&mut self, number: u64, text: &[u8], may_grow: bool, out: &mut Vec<Entry>) -> bool {
        if self.object(number, text, out).is_ok() {
            return false;
        }
        let mut records = malformed::records(text);
        let last = records.pop_if(|_| may_grow);
        records.into_iter().for_each(|record| self.piece(number, record, out));
        last.is_some_and(|last| self.object(number, last, out).is_err())
    }

    fn piece(&mut self, number: u64, text: &[u8], out: &mut Vec<Entry>) {
        if let Err(cause) = self.object(number, text, out) {
            self.unreadable(number, text, cause, out);
        }
    }

    fn too_long(&mut self, number: u64, start: &[u8], out: &mut Vec<Entry>) {
        let cause = format!("it is longer than the limit of {} MiB", RECORD_BYTES_MAX >> 20);
        self.unreadable(number, start, cause, out);
    }

    fn unreadable(&mut self, number: u64, text: &[u8], cause: String, out: &mut Vec<Entry>) {
        self.tally.unreadable += 1;
        self.unknown(format!("line {number} is unreadable: {cause}"), text, out);
        self.tally.first_unreadable.get_or_insert((number, cause));
    }

    /// Decodes an object, or says why it is unreadable.
    fn object(&mut self, number: u64, text: &[u8], out: &mut Vec<Entry>) -> Result<(), String> {
        let (reader, mut sink) = self.context.parts(&mut self.memory, &mut self.links);
        let Some(reader) = reader.get() else { return Ok(()) };
        let (decoded, is_lossy) = UTF_8.decode_without_bom_handling(text);
        let readable = if reader.reads_invalid_utf8() { decoded.as_bytes() } else { text };
        dense::take_note();
        self.parser.object(readable, |line| {
            sink.date(line.text("timestamp").and_then(|text| text.parse().ok()));
            reader.line(line, &mut sink);
        })?;
        self.tally.not_utf8 += u64::from(is_lossy);
        let Sink { events, unknown, times, .. } = sink;
        self.context.emit_all(events, &times, out);
        if dense::take_note() {
            let cause = "it holds too many values, and only some of them were read".to_owned();
            self.unreadable(number, text, cause, out);
        }
        if let Some(kind) = unknown {
            let kind = start_of(&kind, 80);
            self.unknown(format!("line {number} has the unknown type `{kind}`"), text, out);
            self.tally.unknown += 1;
            let types = &mut self.tally.unknown_types;
            if types.len() < UNKNOWN_TYPES_MAX || types.contains_key(kind) {
                *types.entry(kind.to_owned()).or_default() += 1;
            }
        }
        Ok(())
    }

    fn unknown(&mut self, text: String, line: &[u8], out: &mut Vec<Entry>) {
        if self.context.role.is_some_and(SourceRole::is_conversation) {
            let (_, mut sink) = self.context.parts(&mut self.memory, &mut self.links);
            sink.put_unknown(text, excerpt(line));
            let events = sink.events;
            self.context.emit_all(events, &[], out);
        }
    }

    fn begin_span(&mut self) {
        self.end_span();
        let (first, context) = (self.context.next.seq, self.context.clone());
        self.spans.push(Span { first, context, carried: Vec::new() });
    }

    fn end_span(&mut self) {
        self.span_bytes = 0;
        if let Some(span) = self.spans.last_mut() {
            span.carried = self.memory.end_span();
        }
    }
}

impl Context {
    fn parts<'a>(
        &'a mut self,
        memory: &'a mut Memory,
        links: &'a mut Links,
    ) -> (&'a mut Reader, Sink<'a>) {
        let (numbering, earlier) = (&mut self.numbering, self.at);
        let (events, times) = (Vec::new(), Vec::new());
        (&mut self.reader, Sink { numbering, memory, links, events, unknown: None, times, earlier })
    }

    fn framing(&mut self) -> Framing {
        self.reader.get().map_or(Framing::Lines, |reader| reader.framing())
    }

    /// Whether the lines were stored as they were written, so that a record's time is its line's.
    fn is_live(&self) -> bool {
        matches!(self.role, Some(SourceRole::Recording | SourceRole::Hooks))
    }

    fn emit_all(&mut self, events: Vec<Event>, times: &[(usize, Timestamp)], out: &mut Vec<Entry>) {
        let times = if self.is_live() { &[] } else { times };
        self.at = self.at.or(times.first().map(|(_, at)| *at));
        if self.at.is_none() && self.undated.len() + events.len() <= UNDATED_EVENTS_MAX {
            self.undated
                .extend(events.iter().filter_map(|event| serde_json::to_string(event).ok()));
            return;
        }
        let mut at = *self.at.get_or_insert(self.modified_at);
        let undated = std::mem::take(&mut self.undated);
        for event in undated.iter().filter_map(|json| serde_json::from_str(json).ok()) {
            self.emit(event, at, out);
        }
        let mut later = times.iter().peekable();
        for (place, event) in events.into_iter().enumerate() {
            while let Some((_, time)) = later.next_if(|(before, _)| *before <= place) {
                at = *time;
            }
            self.emit(event, at, out);
        }
        self.at = Some(times.last().map_or(at, |(_, at)| *at));
    }

    fn emit(&mut self, event: Event, at: Timestamp, out: &mut Vec<Entry>) {
        out.push(Entry { address: self.next, at, event });
        self.next.index = self.next.index.saturating_add(1);
    }
}

fn excerpt(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[..bytes.len().min(EXCERPT_BYTES)]).into_owned()
}
