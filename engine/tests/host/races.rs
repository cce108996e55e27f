//! Others who act on a session while its writer does, and futures that are dropped.

use turnseal::TurnStatus::{Cancelled, Cancelling, Completed, Running};
use turnseal::{Event, Recorder, SessionId, SessionInfo};

use crate::{id, prompts, start, statuses, turns};

/// Polls `work` some times, and then drops it.
async fn within<T>(polls: usize, work: impl Future<Output = T>) -> Option<T> {
    let give_up = async {
        for _ in 0..polls {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        biased;
        done = work => Some(done),
        () = give_up => None,
    }
}

#[tokio::test]
async fn a_writer_s_text_stays_in_its_turn_when_another_begins_one() {
    let (recorder, mut writer) = start().await;
    let mut turn = writer.begin("Mine").await.unwrap();
    turn.text("one ").await.unwrap();
    recorder.append(&id(), &[Event::prompt("Theirs")]).await.unwrap();
    turn.text("two").await.unwrap();
    turn.cancelled().await.unwrap();
    turn.finish().await.unwrap();
    let turns = turns(&recorder).await;
    assert_eq!((&*turns[0].items[1].item.text, turns[1].items.len()), ("one two", 1));
}

#[tokio::test]
async fn a_dropped_begin_next_loses_no_prompt_even_across_writers() {
    let folder = tempfile::tempdir().unwrap();
    let (recorder, mut seen) = (Recorder::open(&folder).unwrap(), Vec::new());
    let queued = Vec::from_iter((0..200).map(|number| number.to_string()));
    for prompt in &queued {
        recorder.queue(&id(), prompt).await.unwrap();
    }
    let (mut writer, mut random) =
        (recorder.lock(&id()).await.unwrap(), fastrand::Rng::with_seed(1));
    loop {
        match within(random.usize(..200), writer.begin_next()).await {
            Some(Ok(None)) => break,
            Some(turn) => {
                let turn = turn.unwrap().unwrap();
                seen.push(turn.prompt().to_owned());
                turn.finish().await.unwrap();
            }
            None if random.u8(..20) == 0 => {
                if random.bool() {
                    writer.unlock().await.unwrap()
                } else {
                    drop(writer)
                }
                writer = recorder.lock(&id()).await.unwrap();
            }
            None => {}
        }
    }
    assert_eq!((seen, statuses(&recorder).await), (queued, vec![Completed; 200]));
}

#[tokio::test]
async fn a_prompt_that_another_turn_overtakes_unseen_is_queued_again() {
    let (recorder, mut writer) = start().await;
    recorder.queue(&id(), "Queued").await.unwrap();
    assert!(within(0, writer.begin_next()).await.is_none());
    crate::say(&mut writer, "Urgent").await;
    assert_eq!(writer.begin_next().await.unwrap().unwrap().prompt(), "Queued");
}

#[tokio::test]
async fn steering_reaches_the_running_turn_once_or_else_is_the_next_prompt() {
    let (recorder, mut writer) = start().await;
    let mut turn = writer.begin("Go").await.unwrap();
    recorder.queue(&id(), "Later").await.unwrap();
    recorder.steer(&id(), "Left").await.unwrap();
    turn.steered().await.unwrap();
    assert_eq!(turn.steering().await.unwrap(), ["Left"]);
    assert!(turn.steering().await.unwrap().is_empty());
    recorder.steer(&id(), "Too late").await.unwrap();
    turn.finish().await.unwrap();
    writer.prompted().await.unwrap();
    while let Some(turn) = writer.begin_next().await.unwrap() {
        turn.finish().await.unwrap();
    }
    let turns = turns(&recorder).await;
    assert_eq!(
        (prompts(&turns), &*turns[0].items[1].item.text),
        (vec!["Go", "Too late", "Later"], "Left")
    );
}

#[tokio::test]
async fn cancelling_a_turn_cancels_its_subagents_and_theirs() {
    let (recorder, mut writer) = start().await;
    let (mut writers, names) =
        (Vec::new(), [("child", "example"), ("grandchild", "child"), ("other", "none")]);
    writer.begin("Go").await.unwrap();
    for (name, parent) in names {
        let session: SessionId = name.parse().unwrap();
        recorder
            .create(&session, SessionInfo { parent: parent.parse().ok(), ..SessionInfo::default() })
            .await
            .unwrap();
        let mut writer = recorder.lock(&session).await.unwrap();
        writer.begin("Help").await.unwrap();
        recorder.queue(&session, "More").await.unwrap();
        writers.push(writer);
    }
    assert!(recorder.cancel(&id(), None).await.unwrap());
    for (writer, is_cancelled) in writers.iter().zip([true, true, false]) {
        let turns = recorder.page(writer.session(), None, 9).await.unwrap().turns;
        assert_eq!(turns[0].status, if is_cancelled { Cancelling } else { Running });
        assert_eq!(turns[1].status == Cancelled, is_cancelled);
    }
}
