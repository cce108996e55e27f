//! Claude Code's transcripts, and its subagents' metadata: a path on one line, then the file.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use turnseal_core::FormatCode;
use turnseal_fuzz::{files, json};

const TRANSCRIPT: FormatCode = FormatCode(1);

fuzz_target!(|input: &[u8]| files::check(TRANSCRIPT, input));
fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| {
    json::mutate(data, size, max, seed)
});
