//! The properties of probes and decoders, whichever agent wrote the file.

use std::sync::LazyLock;

use bincode::Options;
use bytes::Bytes;
use turnseal_core::{
    Entry, Event, FormatCode, Record, Seq, Source, SourceRole, Timestamp, TrackId,
};
use turnseal_formats::{
    Decoder, Encoding, Format, Identity, Links, Placing, Probe, Side, Sorter, Span, Tally, Verdict,
};
use turnseal_projections::{Projection, Summary};

use crate::{Dice, assert_plain, heading, laws, lines};

const TRACK: TrackId = TrackId { source: 1, generation: 1 };

/// A line so long that a new span begins after it.
static FILLER: LazyLock<Vec<u8>> = LazyLock::new(|| [&[b'x'; 128 << 10][..], b"\n"].concat());

/// Checks a file, given as its path on one line and then its content.
///
/// One that is not recognised is decoded as `fallback`, like a track that has lost its first record.
pub fn check(fallback: FormatCode, input: &[u8]) {
    let ((path, content), mut dice) = (heading(input), Dice::new(input));
    let (lines, pieces) = (lines(content), dice.cut(content));
    let verdict = probe(&path, &[content]);
    assert_eq!(probe(&path, &pieces), verdict);

    let found = match verdict {
        Verdict::Found(identity) => Some(identity),
        Verdict::Stream => first_session(&path, &lines),
        _ => None,
    };
    let identity = Format::side_file(&path).or(found);
    let format = identity.as_ref().map_or(fallback, |identity| identity.format);
    let file = File { format, source: identity.map(|identity| source(identity, &path)) };
    let whole = decode(&file.records(&lines), None);
    // One property for each input keeps a run fast.
    match dice.below(4) {
        0 => {
            let records = file.records(&pieces);
            let resumed = decode(&records, Some(dice.below(records.len() + 1)));
            assert_eq!(resumed.content(), whole.content());
        }
        1 if Encoding::of(content) == Encoding::Utf8 => {
            let Ok(text) = str::from_utf8(content) else { return };
            let units = text.strip_prefix('\u{feff}').unwrap_or(text).encode_utf16();
            let order = *dice.pick(&[u16::to_le_bytes, u16::to_be_bytes]);
            let wide: Vec<u8> = [0xFEFF].into_iter().chain(units).flat_map(order).collect();
            assert_eq!(decode(&file.records(&dice.cut(&wide)), None).content(), whole.content());
        }
        2 if Encoding::of(content) == Encoding::Utf8 => {
            let mut lines = lines;
            for _ in 0..=dice.below(2) {
                lines.insert(dice.below(lines.len() + 1), &FILLER);
            }
            check_spans(&file.records(&lines));
        }
        _ => {
            whole.entries.iter().for_each(|entry| laws::check_stored(&entry.event));
            laws::check(&whole.entries, &mut dice);
            file.source.iter().for_each(|source| check_place(source, format, &whole.entries));
        }
    }
}

struct File {
    format: FormatCode,
    source: Option<Source>,
}

impl File {
    fn records(&self, pieces: &[&[u8]]) -> Vec<Record> {
        let (at, format) = (Timestamp::default(), self.format);
        let opening = self.source.iter().map(|source| Record::source(at, format, TRACK, source));
        let native = |piece| Record::native(at, format, TRACK, Bytes::copy_from_slice(piece));
        opening.chain(pieces.iter().copied().map(native)).collect()
    }
}

struct Decoded {
    entries: Vec<Entry>,
    spans: Vec<Span>,
    links: Links,
    tally: Tally,
}

impl Decoded {
    /// All that does not depend on where records end.
    fn content(&self) -> (Vec<(Timestamp, &Event)>, &Links, &Tally) {
        let events = self.entries.iter().map(|entry| (entry.at, &entry.event));
        (events.collect(), &self.links, &self.tally)
    }
}

fn probe(path: &str, pieces: &[&[u8]]) -> Verdict {
    let mut probe = Probe::new(path);
    pieces.iter().find_map(|piece| probe.push(piece)).unwrap_or_else(|| probe.finish())
}

/// Each session gets its lines in order, and none twice; the only one gets all.
fn first_session(path: &str, lines: &[&[u8]]) -> Option<Identity> {
    let (mut sorter, mut placed) = (Sorter::new(SourceRole::Stream, path.to_owned()), Vec::new());
    for (number, line) in lines.iter().enumerate() {
        placed.extend(sorter.push(Side::Agent, line, number));
    }
    placed.extend(sorter.finish());
    for session in 0..sorter.sessions().len() {
        let own: Vec<_> = placed.iter().filter(|(to, _)| *to == session).collect();
        assert!(own.is_sorted_by(|a, b| a < b));
        assert!(sorter.sessions().len() > 1 || own.len() == lines.len());
    }
    sorter.sessions().first().cloned()
}

fn source(identity: Identity, path: &str) -> Source {
    let Identity { agent, native_id, parent, role, key, .. } = identity;
    let (path, modified_at) = (path.into(), Timestamp::from_millis(1));
    Source { agent, native_id, parent, role, key, path, modified_at, is_stale: false, heals: false }
}

/// Decodes `records`, going on from a snapshot before the one at `pause`.
fn decode(records: &[Record], pause: Option<usize>) -> Decoded {
    let (mut decoder, mut entries) = (Decoder::default(), Vec::new());
    for (seq, record) in records.iter().enumerate() {
        if pause == Some(seq) {
            decoder = cached(&decoder);
        }
        decoder.decode(seq as Seq, record, &mut entries);
    }
    let (spans, links, tally) = decoder.finish(&mut entries);
    Decoded { entries, spans, links, tally }
}

/// `value` as it comes back from a read model.
fn cached<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
    let options = bincode::DefaultOptions::new();
    options.deserialize(&options.serialize(value).unwrap()).unwrap()
}

fn check_spans(records: &[Record]) {
    let (whole, mut entries) = (decode(records, None), Vec::new());
    for (at, span) in whole.spans.iter().enumerate() {
        let (mut decoder, next) = (cached(span).decoder(), whole.spans.get(at + 1));
        for seq in span.first()..next.map_or(records.len() as Seq, Span::first) {
            decoder.decode(seq, &records[seq as usize], &mut entries);
        }
        if next.is_none() {
            decoder.finish(&mut entries);
        }
    }
    assert_eq!(entries, whole.entries);
}

fn check_place(source: &Source, format: FormatCode, entries: &[Entry]) {
    let summary = Summary::fold(entries);
    let facts = summary.facts();
    let Some(own) = Format::of(&source.agent) else { return };
    assert_plain(&own.place(&Placing {
        source,
        format,
        native_id: facts.native_id.as_deref().unwrap_or_default(),
        cwd: facts.cwd.as_deref(),
        started_at: facts.started_at.unwrap_or_default(),
    }));
}
