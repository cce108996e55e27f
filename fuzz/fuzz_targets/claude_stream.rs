//! Claude Code's `stream-json`, with its client's lines: a path on one line, then the stream.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use turnseal_core::FormatCode;
use turnseal_fuzz::{files, json};

fuzz_target!(|input: &[u8]| files::check(FormatCode(4), input));
fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| {
    json::mutate(data, size, max, seed)
});
