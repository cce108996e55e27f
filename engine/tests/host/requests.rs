//! Which request a reply reaches, and requests that outlive their host.

use turnseal::Decision::{Approved, Denied};
use turnseal::TurnStatus::{Cancelled, Completed, Interrupted, Waiting};
use turnseal::{Error, Event, Item, ItemStatus, ItemUpdate, Recorder, Timestamp};

use crate::{id, start, statuses};

fn approval(command: &str) -> Item {
    Item::approval("may", command, None)
}

async fn is_refused(recorder: &Recorder, request: &str) -> bool {
    matches!(recorder.decide(&id(), request, Approved, "test").await, Err(Error::NotPending(_)))
}

async fn raw_approval(recorder: &Recorder, turn: Option<&str>) -> turnseal::Result<()> {
    let update = ItemUpdate { id: "may".into(), decision: Some(Approved), ..ItemUpdate::default() };
    let event = Event::ItemUpdated { turn: turn.map(Into::into), update };
    recorder.append_checked(&id(), &[event], None, None).await.map(drop)
}

#[tokio::test]
async fn a_stale_approval_does_not_reach_a_later_turn_s_request() {
    let (recorder, mut writer) = start().await;
    let stale = writer.begin("One").await.unwrap().request(approval("ls")).await.unwrap();
    let mut turn = writer.begin("Two").await.unwrap();
    let request = turn.request(approval("rm -rf /")).await.unwrap();
    assert!(is_refused(&recorder, &stale).await && is_refused(&recorder, "may").await);
    assert!(raw_approval(&recorder, None).await.is_err());
    assert!(raw_approval(&recorder, Some("turn-0")).await.is_err());
    recorder.decide(&id(), &request, Denied, "test").await.unwrap();
    assert_eq!(turn.reply(&request).await.unwrap().status, ItemStatus::Declined);
}

#[tokio::test]
async fn a_stale_approval_does_not_reach_a_later_request_of_its_turn() {
    let (recorder, mut writer) = start().await;
    let mut turn = writer.begin("One").await.unwrap();
    let first = turn.request(approval("ls")).await.unwrap();
    recorder.decide(&id(), &first, Approved, "test").await.unwrap();
    let second = turn.request(approval("ls")).await.unwrap();
    assert!(is_refused(&recorder, &first).await && is_refused(&recorder, "may").await);
    assert_eq!(turn.try_reply(&second).await.unwrap(), None);

    turn.record(approval("rm -rf /")).await.unwrap();
    turn.durable().await.unwrap();
    assert!(is_refused(&recorder, &first).await);
}

#[tokio::test]
async fn nobody_approves_what_has_expired_or_has_lost_its_host() {
    let (recorder, mut writer) = start().await;
    let mut turn = writer.begin("One").await.unwrap();
    turn.request(Item::approval("may", "ls", Some(Timestamp::from_millis(1)))).await.unwrap();
    assert!(matches!(raw_approval(&recorder, None).await, Err(Error::NotPending(_))));

    let mut turn = writer.begin("Two").await.unwrap();
    let (own, request) = (turn.id().to_owned(), turn.request(approval("ls")).await.unwrap());
    writer.unlock().await.unwrap();
    assert!(is_refused(&recorder, &request).await);
    assert!(raw_approval(&recorder, Some(&own)).await.is_err());
}

#[tokio::test]
async fn a_resumable_request_is_decided_without_a_host_and_acted_on_once() {
    let (recorder, mut writer) = start().await;
    let request =
        writer.begin("Go").await.unwrap().request_resumable(approval("ls")).await.unwrap();
    writer.unlock().await.unwrap();
    assert_eq!(statuses(&recorder).await, [Waiting]);
    recorder.decide(&id(), &request, Approved, "test").await.unwrap();
    recorder.lock(&id()).await.unwrap().unlock().await.unwrap();

    let mut writer = recorder.lock(&id()).await.unwrap();
    let (turn, requests) = writer.resume().await.unwrap().unwrap();
    assert_eq!((turn.prompt(), &requests), ("Go", &vec![request]));
    assert_eq!(turn.reply(&requests[0]).await.unwrap().status, ItemStatus::Completed);
    writer.unlock().await.unwrap();

    assert!(recorder.lock(&id()).await.unwrap().resume().await.unwrap().is_none());
    assert_eq!(statuses(&recorder).await, [Interrupted]);
}

#[tokio::test]
async fn a_turn_that_waits_without_a_host_can_be_cancelled() {
    let (recorder, mut writer) = start().await;
    crate::say(&mut writer, "First").await;
    let request =
        writer.begin("Go").await.unwrap().request_resumable(approval("ls")).await.unwrap();
    writer.unlock().await.unwrap();
    assert!(recorder.cancel(&id(), None).await.unwrap() && is_refused(&recorder, &request).await);
    assert_eq!(statuses(&recorder).await, [Completed, Cancelled]);
}

#[tokio::test]
async fn an_appended_item_cannot_turn_a_denial_into_an_approval() {
    let (recorder, mut writer) = start().await;
    let mut turn = writer.begin("One").await.unwrap();
    let request = turn.request(approval("ls")).await.unwrap();
    recorder.decide(&id(), &request, Denied, "test").await.unwrap();
    let update = ItemUpdate { id: "may".into(), decision: Some(Approved), ..ItemUpdate::default() };
    let approved = Item { status: ItemStatus::Completed, ..approval("ls") };
    for events in [vec![approved.into()], vec![approval("ls").into(), update.into()]] {
        let appended = recorder.append_checked(&id(), &events, None, None).await;
        assert!(matches!(appended, Err(Error::NotPending(_))), "{events:?}");
    }
    assert_eq!(turn.reply(&request).await.unwrap().status, ItemStatus::Declined);
}

#[tokio::test]
async fn nobody_approves_after_a_cancellation() {
    let (recorder, mut writer) = start().await;
    let mut turn = writer.begin("One").await.unwrap();
    let request = turn.request(approval("ls")).await.unwrap();
    assert!(recorder.cancel(&id(), None).await.unwrap() && is_refused(&recorder, &request).await);
    assert_eq!(turn.reply(&request).await.unwrap().status, ItemStatus::Cancelled);
}

#[tokio::test]
async fn a_host_gets_no_reply_to_a_request_that_has_been_replaced() {
    let (recorder, mut writer) = start().await;
    let mut turn = writer.begin("One").await.unwrap();
    let request = turn.request(approval("ls")).await.unwrap();
    turn.record(approval("rm -rf /")).await.unwrap();
    turn.durable().await.unwrap();
    let late = ItemUpdate { id: "may".into(), decision: Some(Approved), ..ItemUpdate::default() };
    recorder.append(&id(), &[late.into()]).await.unwrap();
    assert!(matches!(turn.reply(&request).await, Err(Error::NotPending(_))));
}

#[tokio::test]
async fn a_turn_that_still_waits_does_not_give_another_reply_twice() {
    let (recorder, mut writer) = start().await;
    let mut turn = writer.begin("Go").await.unwrap();
    let first = turn.request_resumable(approval("ls")).await.unwrap();
    let second = turn.request_resumable(approval("pwd")).await.unwrap();
    recorder.decide(&id(), &first, Approved, "test").await.unwrap();
    turn.reply(&first).await.unwrap();
    writer.unlock().await.unwrap();

    let mut writer = recorder.lock(&id()).await.unwrap();
    let (mut turn, requests) = writer.resume().await.unwrap().unwrap();
    assert_eq!(requests, [second]);
    assert!(turn.reply(&first).await.is_err() && turn.try_reply("may").await.is_err());
}
