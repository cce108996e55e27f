//! Runners' live output: the kind of stream on one line, then the stream.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use turnseal_core::testkit::entries;
use turnseal_core::{Event, Outcome, Tokens};
use turnseal_formats::runner::{
    RolloutFacts, Said, Stream, StreamDecoder, ThreadState, rollout_folders,
};
use turnseal_fuzz::{Dice, assert_plain, heading, json, laws, lines};

fuzz_target!(|input: &[u8]| check(input));
fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| {
    json::mutate(data, size, max, seed)
});

fn check(input: &[u8]) {
    let ((kind, bytes), mut dice) = (heading(input), Dice::new(input));
    let pieces = dice.cut(bytes);
    let stream = match kind.as_str() {
        "thread" => return check_thread(bytes, &pieces),
        "exec" => Stream::CodexExec,
        "app-server" => Stream::CodexAppServer,
        "run" => Stream::OpenCodeRun,
        _ => Stream::OpenCodeEvents { session: kind },
    };
    let baseline = Tokens { input: *dice.pick(&[0, 10, u64::MAX]), ..Tokens::default() };
    let (resumed, is_cancelled) = (dice.pick(&[None, Some("t1")]), dice.below(4) == 0);
    let decode = |pieces: &[&[u8]]| {
        let mut decoder =
            StreamDecoder::new(stream.clone(), baseline, None).resuming(resumed.map(Into::into));
        let mut said: Vec<Said> = pieces.iter().flat_map(|piece| decoder.push(piece)).collect();
        said.extend(if is_cancelled {
            vec![Said::End(decoder.cancel())]
        } else {
            decoder.finish()
        });
        assert_eq!(decoder.finish(), []);
        said
    };
    let said = decode(&[bytes]);
    assert_eq!(decode(&pieces), said);
    assert!(said.iter().any(|said| matches!(said, Said::End(_))));
    laws::check(&entries(recorded(said)), &mut dice);
}

/// The events that a host would append, checking each turn's end against them.
fn recorded(said: Vec<Said>) -> Vec<Event> {
    let (mut events, mut spent) = (vec![Event::prompt("")], Tokens::default());
    for said in said {
        match said {
            Said::Thread(id) => assert!(!id.is_empty()),
            Said::Event(event) => {
                laws::check_stored(&event);
                if let Event::Usage { tokens, .. } = *event {
                    spent = spent.plus(tokens);
                }
                events.push(*event);
            }
            Said::End(end) => {
                assert_eq!(end.usage, std::mem::take(&mut spent));
                assert_eq!(end.failure.is_some(), end.status == Outcome::Failed);
                assert!(end.terminal_text.is_none() || end.status == Outcome::Completed);
                events.extend([Event::ended(end.status), Event::prompt("")]);
            }
            _ => {}
        }
    }
    events
}

/// What is read to resume a Codex thread: its rollout, and its stored state.
fn check_thread(bytes: &[u8], pieces: &[&[u8]]) {
    let facts = |pieces: &[&[u8]]| {
        let mut facts = RolloutFacts::default();
        pieces.iter().for_each(|piece| facts.push(piece));
        (facts.compactions, facts.total)
    };
    assert_eq!(facts(pieces), facts(&[bytes]));
    let values = lines(bytes).into_iter().filter_map(|line| serde_json::from_slice(line).ok());
    for state in values.filter_map(|value| ThreadState::read(&value)) {
        for folder in rollout_folders(&state.thread) {
            assert_plain(&folder.split('/').map(Into::into).collect::<Vec<_>>());
        }
        assert_eq!(ThreadState::read(&state.to_value()), Some(state));
    }
}
