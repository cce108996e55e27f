//! Searches a log's records in order, including text that spans several records.

use std::collections::{BTreeMap, HashMap};

use turnseal_core::{Event, FormatCode, RECORD_BYTES_MAX, Record, RecordKind, Seq, TrackId};

use crate::delta::{self, Line};
use crate::document::{Hit, search};
use crate::finds::Finds;
use crate::joined::{Joined, Text};
use crate::json::{Level, WITHIN_TEXT};
use crate::lines::{self, search_lines};
use crate::stream::Stream;
use crate::{Finder, Scan};

/// A file that is not read by lines, a document, or a text in deltas is searched this much at a time.
const JOINED_BYTES_MAX: usize = 64 << 20;

/// Searches one log. Give it the records in order, and then call [`Scanner::finish`].
#[derive(Default)]
pub struct Scanner<'a> {
    finders: Vec<Finder<'a>>,
    /// Files that no decoder reads.
    files: HashMap<TrackId, Joined>,
    tracks: HashMap<TrackId, Track>,
    /// Typed deltas: by turn, with `None` for the running one, and by whether they are reasoning.
    deltas: BTreeMap<(Option<String>, bool), Stream>,
    turn: Option<String>,
    /// Agents' own deltas: by track and owner, and then by subject.
    streams: BTreeMap<(TrackId, Vec<u8>), BTreeMap<Vec<u8>, Stream>>,
    /// The bytes added to `streams` since idle ones were last ended.
    held_bytes: usize,
    /// How many events and lines were no delta.
    others: u64,
    /// Whether it has had any event but a write to a key.
    has_events: bool,
    finds: Finds,
}

/// What has yet to be searched of a file that is read by lines.
#[derive(Default)]
struct Track {
    /// Whole lines of a document that may go on.
    document: Joined,
    line: Joined,
}

impl<'a> Scanner<'a> {
    /// A scanner for all that these find.
    pub fn new(finders: Vec<Finder<'a>>) -> Self {
        Self { finders, ..Self::default() }
    }

    /// Takes the next record. Amendments are passed over, as nothing can mask them.
    pub fn feed(&mut self, seq: Seq, record: &Record) {
        match record.kind {
            RecordKind::AMENDMENT => {}
            // Its text is searched where that is stored.
            RecordKind::COPY if record.copied().is_some() => {}
            RecordKind::NATIVE if record.format == FormatCode::NONE => {
                let file = self.files.entry(record.track).or_default();
                file.push(seq, record);
                if file.len() > JOINED_BYTES_MAX {
                    let file = std::mem::take(file);
                    self.search_file(&file);
                }
            }
            RecordKind::NATIVE => {
                let mut track = self.tracks.remove(&record.track).unwrap_or_default();
                track.line.push(seq, record);
                // A line that no record can hold is searched two records at a time.
                if track.line.ends_line() || track.line.len() > RECORD_BYTES_MAX {
                    self.end_line(record.track, &mut track);
                }
                self.tracks.insert(record.track, track);
            }
            RecordKind::ASIDE => {
                let line = Joined::of(seq, record);
                self.join_deltas(record.track, &line, &line.plain());
                self.search_lines(&line, &line.plain());
            }
            _ => self.event(seq, record),
        }
    }

    /// Whether it holds unfinished text of this track, which a later record could continue.
    pub fn is_within_text(&self, track: TrackId) -> bool {
        let is_unfinished = |held: &Track| held.line.len() > 0 || held.document.len() > 0;
        let next_stream = self.streams.range((track, Vec::new())..).next();
        self.files.contains_key(&track)
            || self.tracks.get(&track).is_some_and(is_unfinished)
            || next_stream.is_some_and(|((owner, _), _)| *owner == track)
            || (track == TrackId::TYPED && !self.deltas.is_empty())
    }

    /// Whether all of its events were writes to keys, of which none bears on the next.
    pub fn has_only_keys(&self) -> bool {
        !self.has_events
    }

    /// Ends the log.
    pub fn finish(mut self) -> Scan {
        std::mem::take(&mut self.files).values().for_each(|file| self.search_file(file));
        for (id, mut track) in std::mem::take(&mut self.tracks) {
            self.end_line(id, &mut track);
            self.end_document(&mut track.document);
        }
        let streams = self.streams.into_values().flat_map(BTreeMap::into_values);
        for stream in self.deltas.into_values().chain(streams) {
            stream.search(&self.finders, &mut self.finds);
        }
        self.finds.finish()
    }

    fn event(&mut self, seq: Seq, record: &Record) {
        let (mut hits, whole) =
            (search(&self.finders, &record.payload, Level::default()), Joined::of(seq, record));
        let mut delta = |turn: Option<String>, is_reasoning| {
            let Some(delta) = Line::new(&record.payload).delta() else { return false };
            hits.retain(|hit| hit.field.as_deref() != Some(delta.key));
            let key = (turn.filter(|turn| Some(turn) != self.turn.as_ref()), is_reasoning);
            let stream = self.deltas.entry(key).or_default();
            stream.push(&delta, &whole, 0..whole.len(), self.others);
            stream.len() > JOINED_BYTES_MAX
        };
        let event = record.to_event();
        self.has_events |= !matches!(event, Ok(Event::KeyWritten { .. }));
        let is_over = match event {
            Ok(Event::TextDelta { turn, .. }) => delta(turn, false),
            Ok(Event::ReasoningDelta { turn, .. }) => delta(turn, true),
            Ok(Event::TurnStarted { turn, .. }) => {
                self.turn = turn;
                true
            }
            _ => {
                self.others += 1;
                false
            }
        };
        self.take(hits, &whole, &whole.plain());
        if is_over {
            for stream in std::mem::take(&mut self.deltas).into_values() {
                stream.search(&self.finders, &mut self.finds);
            }
        }
    }

    fn end_line(&mut self, id: TrackId, Track { document, line }: &mut Track) {
        let line = std::mem::take(line);
        let text = line.text();
        self.join_deltas(id, &line, &text);
        let may_go_on = lines::may_go_on(&text.bytes, document.len() > 0);
        let is_alike = document.wide_star() == text.wide_star;
        if !may_go_on || !is_alike || document.len() > JOINED_BYTES_MAX {
            self.end_document(document);
        }
        if may_go_on {
            document.append(&line);
        } else {
            self.search_lines(&line, &text);
        }
    }

    fn end_document(&mut self, document: &mut Joined) {
        let document = std::mem::take(document);
        self.search_lines(&document, &document.text());
    }

    fn join_deltas(&mut self, id: TrackId, records: &Joined, text: &Text) {
        for span in lines::spans(&text.bytes) {
            let raw = &text.bytes[span.clone()];
            let line = delta::may_matter(raw).then(|| Line::new(raw));
            if let Some((line, delta)) = line.as_ref().and_then(|line| Some((line, line.delta()?)))
            {
                let owned = self.streams.entry((id, line.owner())).or_default();
                self.held_bytes += span.len();
                owned.entry(line.subject()).or_default().push(&delta, records, span, self.others);
                continue;
            }
            self.others += 1;
            let starting = line.filter(Line::starts_text);
            let complete = starting.and_then(|line| self.streams.remove(&(id, line.owner())));
            for stream in complete.into_iter().flat_map(BTreeMap::into_values) {
                stream.search(&self.finders, &mut self.finds);
            }
        }
        if self.held_bytes > JOINED_BYTES_MAX {
            self.end_idle_streams();
        }
    }

    /// Ends the streams that have long been idle, since each protocol ends a text in its own way.
    fn end_idle_streams(&mut self) {
        self.held_bytes = 0;
        self.streams.retain(|_, owned| {
            owned.retain(|_, stream| {
                let is_over =
                    std::mem::replace(&mut stream.is_idle, true) || stream.len() > JOINED_BYTES_MAX;
                if is_over {
                    std::mem::take(stream).search(&self.finders, &mut self.finds);
                }
                !is_over
            });
            !owned.is_empty()
        });
    }

    /// A binary file can begin like UTF-16, so such a file is searched both decoded and raw.
    fn search_file(&mut self, file: &Joined) {
        for text in file.wide_star().map(|_| file.text()).into_iter().chain([file.plain()]) {
            self.take(search(&self.finders, &text.bytes, WITHIN_TEXT), file, &text);
        }
    }

    fn search_lines(&mut self, records: &Joined, text: &Text) {
        self.take(search_lines(&self.finders, &text.bytes), records, text);
    }

    fn take(&mut self, hits: Vec<Hit>, records: &Joined, text: &Text) {
        for hit in hits {
            let parts: Vec<_> =
                hit.spans.iter().flat_map(|span| records.parts(text, span)).collect();
            self.finds.take(hit, &parts, text.wide_star);
        }
    }
}
