//! Turns, their cursors, and requests that wait for a person.

use std::time::{Duration, SystemTime};

use arbitrary::{Arbitrary, Unstructured};
use proptest::prelude::*;
use turnseal::TurnStatus::{Cancelled, Completed, Failed, Interrupted, Queued};
use turnseal::testkit::{hostile_session, well_formed_session};
use turnseal::{Decision, Error, Event, Failure, Item, ItemStatus, Outcome, Recorder, Timestamp};

use crate::{id, prompts, say, start, statuses, turns};

#[tokio::test]
async fn a_cursor_of_another_session_or_past_the_end_is_refused() {
    let (recorder, mut writer) = start().await;
    let other = "other".parse().unwrap();
    for prompt in ["a", "b"] {
        say(&mut writer, prompt).await;
        say(&mut recorder.lock(&other).await.unwrap(), prompt).await;
    }
    let cursor = recorder.page(&id(), None, 1).await.unwrap().next.unwrap();
    assert!(matches!(recorder.page(&other, Some(cursor), 1).await, Err(Error::Cursor(_))));
    let beyond = format!("{}-ffff-fff-0", cursor.to_string().split('-').next().unwrap());
    assert!(matches!(recorder.page(&id(), beyond.parse().ok(), 1).await, Err(Error::Cursor(_))));
    assert!("junk".parse::<turnseal::Cursor>().is_err());
}

#[tokio::test]
async fn a_queued_turn_that_starts_between_pages_is_listed_once() {
    let (recorder, mut writer) = start().await;
    recorder.queue(&id(), "queued").await.unwrap();
    say(&mut writer, "a").await;
    say(&mut writer, "b").await;
    let first = recorder.page(&id(), None, 1).await.unwrap();
    writer.begin_next().await.unwrap().unwrap().finish().await.unwrap();
    let rest = recorder.page(&id(), first.next, 9).await.unwrap();
    assert_eq!((prompts(&rest.turns), prompts(&first.turns)), (vec!["queued", "a"], vec!["b"]));
    assert_eq!(prompts(&turns(&recorder).await), ["a", "b", "queued"]);
}

#[tokio::test]
async fn a_late_delta_does_not_revive_a_turn() {
    let (recorder, mut writer) = start().await;
    say(&mut writer, "a").await;
    recorder.append(&id(), &[Event::text("late")]).await.unwrap();
    assert_eq!(statuses(&recorder).await, [Completed]);
}

#[tokio::test]
async fn sealing_an_item_raises_its_revision() {
    let (recorder, mut writer) = start().await;
    let mut turn = writer.begin("a").await.unwrap();
    turn.text("some").await.unwrap();
    turn.durable().await.unwrap();
    let open = turns(&recorder).await.remove(0).items.remove(1);
    turn.finish().await.unwrap();
    let sealed = turns(&recorder).await.remove(0).items.remove(1);
    assert!(open.item.status.is_open() && !sealed.item.status.is_open());
    assert!(sealed.revision > open.revision);
}

#[tokio::test]
async fn queued_and_running_turns_are_cancelled_from_outside() {
    let (recorder, mut writer) = start().await;
    let mut ids = Vec::new();
    for prompt in ["a", "b", "c"] {
        ids.push(recorder.queue(&id(), prompt).await.unwrap());
    }
    assert!(recorder.cancel(&id(), Some(&ids[0])).await.unwrap());
    assert!(!recorder.cancel(&id(), None).await.unwrap());
    let turn = writer.begin_next().await.unwrap().unwrap();
    assert_eq!((turn.id(), turn.prompt()), (&*ids[1], "b"));
    let session = id();
    let (cancelled, found) = tokio::join!(turn.cancelled(), recorder.cancel(&session, None));
    assert!(cancelled.is_ok() && found.unwrap());
    turn.end(Outcome::Cancelled).await.unwrap();
    assert_eq!(statuses(&recorder).await, [Cancelled, Queued, Cancelled]);
}

#[tokio::test]
async fn an_approval_is_stored_before_it_is_announced_and_decided_once() {
    let (recorder, mut writer) = start().await;
    let mut turn = writer.begin("a").await.unwrap();
    let (announce, announced) = tokio::sync::oneshot::channel();
    let ask = turn.ask(Item::approval("q", "rm x", None), |_| announce.send(()).unwrap());
    let decide = async {
        announced.await.unwrap();
        assert_eq!(turns(&recorder).await[0].items[1].item.status, ItemStatus::Pending);
        recorder.decide(&id(), "q", Decision::Approved, "first").await.unwrap();
        recorder.decide(&id(), "q", Decision::Denied, "second").await
    };
    let (reply, second) = tokio::join!(ask, decide);
    assert_eq!(reply.unwrap().status, ItemStatus::Completed);
    assert!(matches!(second, Err(Error::NotPending(_))));
}

#[tokio::test]
async fn a_request_lapses() {
    let (recorder, mut writer) = start().await;
    let mut turn = writer.begin("a").await.unwrap();
    let soon = Timestamp::from(SystemTime::now()).after(Duration::from_millis(20));
    let reply = turn.ask(Item::approval("q", "rm x", Some(soon)), |_| ()).await.unwrap();
    assert_eq!(reply.status, ItemStatus::Cancelled);
    let late = recorder.decide(&id(), "q", Decision::Approved, "late").await;
    assert!(matches!(late, Err(Error::NotPending(_))));
}

#[tokio::test]
async fn troubled_turns_are_listed() {
    let (recorder, mut writer) = start().await;
    say(&mut writer, "fine").await;
    writer.begin("fails").await.unwrap().fail("429 rate limit").await.unwrap();
    writer.begin("mute").await.unwrap().finish().await.unwrap();
    writer.begin("dropped").await.unwrap();
    writer.unlock().await.unwrap();
    let troubled = recorder.troubled_turns(&Default::default()).await.unwrap();
    let found: Vec<_> = troubled.rows.iter().map(|turn| turn.status).collect();
    assert_eq!(found, [Failed, Completed, Interrupted]);
}

#[test]
fn blank_failure_text_is_no_text() {
    assert_eq!(Failure::from_text(" \n\t").reason(), "error:unknown");
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn both_readers_give_the_same_pages(events in hostile_session(60), limit in 1..4_usize) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(async {
            let (recorder, mut cursor) = (Recorder::in_memory().unwrap(), None);
            recorder.queue(&id(), "first").await.unwrap();
            let mut events = events.into_iter();
            // The session grows between pages. A closed one refuses what follows.
            while events.len() > 0 || cursor.is_some() {
                for event in events.by_ref().take(12) {
                    let _ = recorder.append(&id(), &[event]).await;
                }
                let kept = recorder.page(&id(), cursor, limit).await.unwrap();
                let session = recorder.session("example").await.unwrap();
                let read = session.page(cursor, limit).await.unwrap();
                assert_eq!((&kept.turns, kept.next), (&read.turns, read.next));
                cursor = kept.next;
            }
        });
    }

    #[test]
    fn a_well_formed_session_is_stored_once_however_often_it_is_sent(sent in well_formed_session(4)) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(async {
            let recorder = Recorder::in_memory().unwrap();
            for _ in 0..2 {
                let seqs = recorder.append_once(&id(), "key", &sent).await.unwrap();
                assert_eq!(seqs, 0..sent.len() as u64);
            }
            assert_eq!(crate::events(&recorder).await, sent);
        });
    }

    #[test]
    fn a_fuzzer_s_event_has_a_stable_stored_form(bytes in prop::collection::vec(any::<u8>(), 0..400)) {
        if let Ok(event) = Event::arbitrary(&mut Unstructured::new(&bytes)) {
            let reread = |event: &Event| serde_json::from_str(&serde_json::to_string(event).unwrap());
            let once: Event = reread(&event).unwrap();
            prop_assert_eq!(reread(&once).unwrap(), once);
        }
    }
}

#[tokio::test]
async fn an_approval_written_without_a_status_takes_its_first_decision() {
    let recorder = Recorder::in_memory().unwrap();
    let lines = [
        r#"{"type":"item","id":"q","kind":"approval","text":"rm x"}"#,
        r#"{"type":"item_updated","id":"q","decision":"denied"}"#,
        r#"{"type":"item_updated","id":"q","decision":"approved"}"#,
    ];
    recorder.append(&id(), &lines.map(|line| Event::parse(line).unwrap())).await.unwrap();
    assert_eq!(turns(&recorder).await[0].items[0].item.status, ItemStatus::Declined);
}
