//! Any bytes as a transcript, a side file and deltas. Masking keeps lengths, line ends and JSON.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use serde_json::Value;
use turnseal_core::{Event, FormatCode, Record, Timestamp, TrackId};
use turnseal_fuzz::{Dice, lines};
use turnseal_secrets::{Finder, Rules, Scanner, stands_for};

static RULES: LazyLock<[Rules; 3]> = LazyLock::new(|| {
    [
        Rules::builtin(),
        Rules::pattern(r"e.{0,9}d|\d+").unwrap(),
        Rules::pattern("(?s-u:x.{3})").unwrap(),
    ]
});

fn masked(finder: Finder, records: &[Record]) -> Vec<Record> {
    let mut scanner = Scanner::new(vec![finder]);
    (0..).zip(records).for_each(|(seq, record)| scanner.feed(seq, record));
    let (scan, mut masked) = (scanner.finish(), records.to_vec());
    assert_eq!(scan.finds.is_empty(), scan.masked.is_empty());
    for (seq, payload) in scan.masked {
        assert_eq!(payload.len(), records[seq as usize].payload.len());
        masked[seq as usize] = records[seq as usize].masked(payload);
    }
    masked
}

fn is_json(bytes: &[u8]) -> bool {
    serde_json::from_slice::<Value>(bytes).is_ok()
}

fuzz_target!(|input: &[u8]| {
    let (mut dice, at) = (Dice::new(input), Timestamp::default());
    let finders: Vec<_> = RULES.iter().map(Finder::Rules).chain([Finder::AllText]).collect();
    let (finder, format) = (*dice.pick(&finders), FormatCode(dice.below(2) as u16));
    let pieces = dice.cut(input).into_iter().filter(|piece| !piece.is_empty());
    let native = |piece: &[u8]| {
        Record::native(at, format, TrackId { source: 1, generation: 1 }, piece.to_vec().into())
    };
    let file: Vec<u8> = masked(finder, &pieces.clone().map(native).collect::<Vec<_>>())
        .iter()
        .flat_map(|record| record.payload.to_vec())
        .collect();
    assert!(stands_for(&file, input));
    if format != FormatCode::NONE && !input.contains(&0) && !input.contains(&0xFF) {
        assert_eq!(lines(&file).len(), lines(input).len());
        assert!(
            lines(input)
                .into_iter()
                .zip(lines(&file))
                .all(|(old, new)| !is_json(old) || is_json(new) || !old.starts_with(b"{"))
        );
    }
    let deltas: Vec<_> = pieces
        .map(|piece| Record::event(at, &Event::text(String::from_utf8_lossy(piece))))
        .collect();
    for record in masked(finder, &deltas) {
        assert!(matches!(serde_json::from_slice(&record.payload), Ok(Event::TextDelta { .. })));
    }
});
