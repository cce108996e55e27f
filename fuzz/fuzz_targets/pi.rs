//! pi's sessions: a path on one line, then the file.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use turnseal_core::FormatCode;
use turnseal_fuzz::{files, json};

const SESSION: FormatCode = FormatCode(12);

fuzz_target!(|input: &[u8]| files::check(SESSION, input));
fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| {
    json::mutate(data, size, max, seed)
});
