//! Subscriptions and the outbox.

use std::time::Duration;

use turnseal::{Entry, Error, Event, Recorder, Retry};

use crate::{id, say, start};

#[tokio::test(flavor = "multi_thread")]
async fn a_subscription_has_no_gap_or_repeat_and_an_idle_one_stalls_nobody() {
    const DELTAS: u64 = 20_000;
    let (recorder, mut writer) = start().await;
    let mut turn = writer.begin("count").await.unwrap();
    let [mut live, mut idle] = [(); 2].map(|()| recorder.subscribe(&id(), 1));
    let reader = tokio::spawn(async move {
        for number in 1..=DELTAS {
            assert_eq!(live.next().await.unwrap().event, Event::text(number.to_string()));
        }
    });
    for number in 1..=DELTAS {
        turn.text(number.to_string()).await.unwrap();
    }
    turn.finish().await.unwrap();
    reader.await.unwrap();
    for seq in 1..=DELTAS + 1 {
        assert_eq!(idle.next().await.unwrap().address.seq, seq);
    }
    assert_eq!(idle.try_next().await.unwrap(), None);
}

#[tokio::test]
async fn the_outbox_retries_and_keeps_its_place_through_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let mut retry = Retry::default();
    (retry.attempts, retry.pause) = (2, Duration::ZERO);
    let drain = async |consumer, refused| {
        let mut outbox =
            Recorder::open(folder.path()).unwrap().outbox(&id(), consumer).await.unwrap();
        let mut tried = Vec::new();
        let deliver = async |entry: &Entry| {
            tried.push(entry.address.seq);
            if entry.address.seq == refused { Err("down") } else { Ok(()) }
        };
        (outbox.drain(retry, deliver).await, tried)
    };
    say(&mut Recorder::open(folder.path()).unwrap().lock(&id()).await.unwrap(), "a").await;

    let (failed, tried) = drain("chat", 1).await;
    assert!(matches!(failed, Err(Error::Undelivered { seq: 1, .. })));
    assert_eq!(tried, [0, 1, 1]);
    assert_eq!(drain("chat", 9).await.1, [1, 2]);
    assert_eq!(drain("chat", 9).await.0.unwrap(), 0);
    assert_eq!(drain("audit", 9).await.1, [0, 1, 2]);
}
