//! The rules of probes, decoders and bdk's files, by example.
#![allow(clippy::unwrap_used)]

use serde_json::{Value, json};
use turnseal_core::json::DEPTH_MAX;
use turnseal_core::{Event, FormatCode, Item, Record, Timestamp, Tokens, TrackId};
use turnseal_formats::runner::{Said, Stream, StreamDecoder};
use turnseal_formats::{Decoder, Probe, Verdict, bdk};

const CLAUDE: FormatCode = FormatCode(1);
const CODEX: FormatCode = FormatCode(3);

fn decoded(format: FormatCode, line: &Value) -> Vec<Event> {
    decoded_bytes(format, line.to_string().into())
}

fn decoded_bytes(format: FormatCode, bytes: Vec<u8>) -> Vec<Event> {
    let (mut decoder, mut entries) = (Decoder::default(), Vec::new());
    let record = Record::native(Timestamp::default(), format, TrackId::default(), bytes.into());
    decoder.decode(0, &record, &mut entries);
    decoder.finish(&mut entries);
    entries.into_iter().map(|entry| entry.event).collect()
}

fn streamed(stream: Stream, line: &Value) -> Vec<Event> {
    let mut decoder = StreamDecoder::new(stream, Tokens::default(), None);
    let said = decoder.push(format!("{line}\n").as_bytes()).into_iter();
    said.filter_map(|said| if let Said::Event(event) = said { Some(*event) } else { None })
        .collect()
}

/// The last event's item, which must be the same after it has been stored.
fn stored_item(mut events: Vec<Event>) -> Item {
    let event = events.pop().unwrap();
    assert_eq!(Event::parse(&serde_json::to_string(&event).unwrap()).unwrap(), event);
    let Event::Item { item, .. } = event else { unreachable!("{event:?}") };
    item
}

fn nested(levels: usize) -> Value {
    (0..levels).fold(json!(1), |inner, _| json!({"a": inner}))
}

#[test]
fn a_call_without_arguments_has_no_input() {
    let call = json!({"type": "assistant", "timestamp": "2026-03-14T09:26:00Z",
        "message": {"model": "<synthetic>", "content": [{"type": "tool_use", "id": "c"}]}});
    assert_eq!(stored_item(decoded(CLAUDE, &call)).input, None);
    let call = json!({"part": {"type": "tool"}});
    assert_eq!(stored_item(streamed(Stream::OpenCodeRun, &call)).input, None);
}

#[test]
fn an_input_too_deep_to_store_is_kept_as_text() {
    for (levels, is_text) in [(100, false), (DEPTH_MAX, true)] {
        let kept = |input: Value| Some(if is_text { input.to_string().into() } else { input });
        let call = json!({"type": "function_call", "arguments": nested(levels).to_string()});
        assert_eq!(stored_item(decoded(CODEX, &call)).input, kept(nested(levels)));
        let line = json!({"type": "novel", "a": nested(levels - 1)});
        let expected = json!({"type": "novel", "a": kept(nested(levels - 1))});
        assert_eq!(stored_item(streamed(Stream::CodexExec, &line)).input, Some(expected));
    }
}

#[test]
fn a_verdict_does_not_depend_on_how_much_is_pushed_at_once() {
    let prompt = r#"{"type":"user","sessionId":"s","message":{}}"#;
    for (foreign_lines, is_found) in [(200, true), (201, false)] {
        let file = format!("{}{prompt}\n", "x\n".repeat(foreign_lines));
        for piece_bytes in [1, file.len()] {
            let mut probe = Probe::new("s.jsonl");
            let verdict = file.as_bytes().chunks(piece_bytes).find_map(|piece| probe.push(piece));
            assert_eq!(matches!(verdict.unwrap(), Verdict::Found(_)), is_found);
        }
    }
}

#[test]
fn no_other_file_takes_the_key_of_an_eval_run() {
    assert_eq!(bdk::key_of_file(&["eval-runs", "a", "r.json"]).unwrap(), "bdk:eval-runs/a/r");
    assert_eq!(bdk::key_of_file(&["bdk%3Aeval-runs%2Fa%2Fr.json"]), None);
    assert_eq!(bdk::key_of_file(&["bdk%3Aeval-runs%2Fa.json"]).unwrap(), "bdk:eval-runs/a");
}

#[test]
fn utf_16_that_was_stored_without_its_mark_is_still_read() {
    let line = json!({"type": "user", "uuid": "u", "message": {"content": "Tides?"}});
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes = Vec::from_iter(line.to_string().encode_utf16().flat_map(unit));
        assert_eq!(decoded_bytes(CLAUDE, bytes), decoded(CLAUDE, &line));
    }
}

#[test]
fn a_field_that_is_too_deep_hides_no_other() {
    let (deep, path) = (nested(DEPTH_MAX - 4), "~/.ssh/id_rsa");
    let arguments = json!({"junk": deep, "path": path}).to_string();
    let call = json!({"type": "function_call", "arguments": arguments});
    let input = stored_item(decoded(CODEX, &call)).input;
    assert_eq!(input, Some(json!({"junk": deep.to_string(), "path": path})));
}
