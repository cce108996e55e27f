//! The agents that have no target of their own: a format code on one line, a path on the next, and
//! then the file or the row track.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use turnseal_core::FormatCode;
use turnseal_fuzz::{files, heading, json};

fuzz_target!(|input: &[u8]| {
    let (code, file) = heading(input);
    if let Ok(code) = code.parse() {
        files::check(FormatCode(code), file);
    }
});
fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| {
    json::mutate(data, size, max, seed)
});
