//! Events in any order through every projection: JSON lines if the input starts with `{`, and
//! otherwise arbitrary events.
#![no_main]

use arbitrary::{Arbitrary, Unstructured};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use turnseal_core::Event;
use turnseal_core::testkit::entries;
use turnseal_fuzz::{Dice, json, laws};

fuzz_target!(|input: &[u8]| check(input));
fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| {
    json::mutate(data, size, max, seed)
});

fn check(input: &[u8]) {
    let mut events: Vec<Event> = if input.starts_with(b"{") {
        String::from_utf8_lossy(input).lines().filter_map(|line| Event::parse(line).ok()).collect()
    } else {
        Vec::arbitrary_take_rest(Unstructured::new(input)).unwrap_or_default()
    };
    events.retain(fits_a_snapshot);
    events.iter().for_each(laws::check_stored);
    let (entries, mut dice) = (entries(events), Dice::new(input));
    laws::check(&entries, &mut dice);
    laws::check_splitting(&entries);
    laws::check_growth(&entries, dice.below(entries.len() + 1));
}

/// A snapshot nests a value a few levels deeper than its event did. One that is then too deep to
/// read is only a miss in the cache.
fn fits_a_snapshot(event: &Event) -> bool {
    let json = serde_json::to_string(event).unwrap();
    serde_json::from_str::<serde_json::Value>(&format!("[[[[[[[[{json}]]]]]]]]")).is_ok()
}
