//! OpenCode's five channels: the channel's name on one line, then its content.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use turnseal_core::FormatCode;
use turnseal_formats::opencode::{Change, Row};
use turnseal_fuzz::{files, heading, json};

const CHANNELS: [(&str, FormatCode); 4] = [
    ("tree", FormatCode(21)),
    ("export", FormatCode(22)),
    ("run", FormatCode(23)),
    ("events", FormatCode(24)),
];
const DATABASE: FormatCode = FormatCode(20);

/// Any object, as a row, becomes one line that says which row it is, and the same line from any layout.
fn check_row(json: &[u8]) {
    let row = Row::Part("msg_\"1".into(), "prt_1".into());
    let Ok(line) = row.version("ses_1", json) else { return };
    assert_eq!(line.iter().position(|byte| *byte == b'\n'), Some(line.len() - 1));
    if let Ok(text) = str::from_utf8(json) {
        assert_eq!(row.version("ses_1", format!("{text}\r\n ").as_bytes()).as_ref(), Ok(&line));
    }
    // A row within the limit of depth can make a line beyond it.
    let is_shallow = line.iter().filter(|byte| b"[{".contains(byte)).count() < 100;
    assert!(Change::reader()(&line).map_or(!is_shallow, |change| change.row == row));
}

fuzz_target!(|input: &[u8]| {
    let (name, content) = heading(input);
    let channel = CHANNELS.iter().find(|(start, _)| name.starts_with(start));
    files::check(channel.map_or(DATABASE, |(_, code)| *code), input);
    check_row(content);
});
fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| {
    json::mutate(data, size, max, seed)
});
