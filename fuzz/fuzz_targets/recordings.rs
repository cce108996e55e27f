//! Streams that are recorded into one store and merged, with a blank line between two.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use turnseal::live::Side;
use turnseal::read::Transcript;
use turnseal::{Recorder, RunExit, RunStart, Timestamp, Turn, View};
use turnseal_fuzz::{Dice, RUNTIME, json, lines};

fuzz_target!(|input: &[u8]| RUNTIME.block_on(check(input)));
fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| {
    json::mutate(data, size, max, seed)
});

async fn check(input: &[u8]) {
    let (recorder, mut dice) = (Recorder::in_memory().unwrap(), Dice::new(input));
    for stream in lines(input).split(|line| *line == b"\n").take(4) {
        let mut recording = recorder.record(RunStart::default(), None).await.unwrap();
        for (millis, piece) in (0..).zip(dice.cut(&stream.concat())) {
            recording.push(Side::Agent, Timestamp::from_millis(millis * 500), piece);
            if dice.below(8) == 0 {
                recording.flush().await.unwrap();
            }
        }
        recording.finish(RunExit::default()).await.unwrap();
    }
    for summary in recorder.list().await.unwrap().sessions {
        let mut view = View::default();
        view.prefers_recording = dice.below(2) == 0;
        let session = recorder.session_in(summary.id.as_str(), view).await.unwrap();
        let turns = session.turns(0..usize::MAX).await.unwrap().turns;
        assert_eq!(turns.len() as u64, session.summary().turns);
        let mut folded = session.fold::<Transcript>().await.unwrap().turns();
        folded.sort_by_key(|turn| turns.iter().position(|paged| paged.id == turn.id));
        assert_eq!(texts(&folded), texts(&turns));
        for row in recorder.commands(Some(summary.id.as_str())).await.unwrap().rows {
            assert!(turns.iter().any(|turn| turn.id == row.place.turn), "{row:?}");
        }
    }
    assert_eq!(recorder.verify().await.unwrap().problems.len(), 0);
}

fn texts(turns: &[Turn]) -> Vec<Vec<&str>> {
    turns.iter().map(|turn| turn.items.iter().map(|entry| &*entry.item.text).collect()).collect()
}
