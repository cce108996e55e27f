//! Contexts, blobs, metadata and tags.

use turnseal::store::{self, IfAbsent};
use turnseal::{Blob, Error, Event, Filter, Order, Recorder, Redact, Rules, SessionId, Writer};

use crate::{events, id, start};

async fn say(writer: &mut Writer, events: Vec<Event>) -> String {
    let mut turn = writer.begin("Go").await.unwrap();
    let id = turn.id().to_owned();
    turn.record_all(events).await.unwrap();
    turn.finish().await.map(|()| id).unwrap()
}

async fn context(recorder: &Recorder, session: &SessionId, turn: Option<&str>) -> Vec<String> {
    let messages = recorder.context(session, None, turn).await.unwrap().messages;
    messages.into_iter().map(|message| message.json).collect()
}

#[tokio::test]
async fn the_context_comes_back_exactly_through_compactions_rewinds_and_forks() {
    let (recorder, mut writer) = start().await;
    let exact = r#"{"z": 1.0, "a":18446744073709551617,"signature":"\ud83c"}"#;
    let first = say(&mut writer, vec![Event::message(exact), Event::message("2")]).await;
    let compaction =
        vec![Event::ContextTruncated { turn: None, context: None, keep: 0 }, Event::message("3")];
    let second = say(&mut writer, compaction).await;
    let at = recorder.next_seq(&id()).await.unwrap() - 1;
    say(&mut writer, vec![Event::message("4")]).await;
    assert_eq!(context(&recorder, &id(), None).await, ["3", "4"]);
    assert_eq!(context(&recorder, &id(), Some(&first)).await, [exact, "2"]);

    let queued = recorder.queue(&id(), "Next").await.unwrap();
    writer.rewind(&second).await.unwrap();
    assert!(matches!(writer.rewind(&second).await, Err(Error::NoSuchSource { .. })));
    let mut turn = writer.begin_next().await.unwrap().unwrap();
    turn.record(Event::message("5")).await.unwrap();
    turn.finish().await.unwrap();
    assert_eq!(context(&recorder, &id(), Some(&queued)).await, [exact, "2", "5"]);
    assert_eq!(context(&recorder, &id(), Some(&second)).await, ["3"]);
    let undone = Vec::from_iter(crate::turns(&recorder).await.iter().map(|turn| turn.undone));
    assert_eq!(undone, [false, true, true, false]);

    let fork = "fork".parse().unwrap();
    recorder.fork("example", Some(at), &fork).await.unwrap();
    assert_eq!(context(&recorder, &fork, None).await, ["3"]);
}

#[tokio::test]
async fn a_message_replaces_only_the_one_with_its_id_in_its_context() {
    let (recorder, mut writer) = start().await;
    let named = |context: Option<&str>, id: &str, json: &str| Event::Message {
        turn: None,
        context: context.map(Into::into),
        id: Some(id.into()),
        json: json.into(),
    };
    let cut = Event::ContextTruncated { turn: None, context: None, keep: 1 };
    say(
        &mut writer,
        vec![named(None, "a", "1"), named(None, "b", "2"), cut, named(None, "c", "3")],
    )
    .await;
    say(
        &mut writer,
        vec![named(None, "a", "4"), named(Some("side"), "a", "5"), named(None, "b", "6")],
    )
    .await;
    assert_eq!(context(&recorder, &id(), None).await, ["4", "3", "6"]);
}

#[tokio::test]
async fn a_blob_is_stored_once_and_is_masked_and_erased_as_any_text_is() {
    let (recorder, mut writer) = start().await;
    let secret = format!("ghp_{}", "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8bC0eF2hJ4");
    let bytes = [b"\xff\x00 ", secret.as_bytes(), b" \xfe"].concat();
    let blob = Blob::new(bytes.clone());
    let mut turn = writer.begin("See").await.unwrap();
    turn.attach(blob.clone()).await.unwrap();
    turn.attach(blob.clone()).await.unwrap();
    turn.finish().await.unwrap();
    writer.unlock().await.unwrap();
    recorder.put_blob(&id(), blob.clone()).await.unwrap();
    assert_eq!(
        events(&recorder).await.iter().filter(|event| matches!(event, Event::Blob(_))).count(),
        1
    );
    assert_eq!(recorder.blob(&id(), &blob.digest).await.unwrap().bytes(), bytes);

    let masked =
        recorder.clone().with_masking(Rules::builtin()).blob(&id(), &blob.digest).await.unwrap();
    assert!(masked.is_masked() && !String::from_utf8_lossy(&masked.bytes()).contains(&secret));
    recorder.redact(None, Redact::Matches(Rules::builtin()), &Order::by("test")).await.unwrap();
    assert_eq!(recorder.blob(&id(), &blob.digest).await.unwrap(), masked);
    recorder.forget(&["example"], &Order::by("test")).await.unwrap();
    assert!(matches!(recorder.blob(&id(), &blob.digest).await, Err(Error::NoSuchSource { .. })));
}

async fn lists_by_metadata_and_tags(recorder: Recorder) {
    let label = async |number: usize, tenant: Option<String>, tags: &[&str], untag: &[&str]| {
        let [tags, untag] =
            [tags, untag].map(|tags| tags.iter().map(|tag| tag.to_string()).collect());
        let event = Event::Metadata { values: [("tenant".into(), tenant)].into(), tags, untag };
        recorder.append(&format!("s{number}").parse().unwrap(), &[event]).await.unwrap();
    };
    let list = async |tenant: &str, tags: &[&str]| {
        let mut filter = Filter::default();
        filter.metadata.insert("tenant".into(), tenant.into());
        filter.tags = tags.iter().map(|tag| tag.to_string()).collect();
        let listing = recorder.list_where(&filter).await.unwrap();
        assert_eq!(listing.hidden as usize + listing.sessions.len(), 140);
        let mut ids = Vec::from_iter(listing.sessions.iter().map(|session| session.id.to_string()));
        ids.sort();
        ids
    };
    // With this many sessions a local store uses its index.
    for number in 0..140 {
        label(number, Some((number % 50).to_string()), &["new"], &[]).await;
    }
    assert_eq!(list("7", &["new"]).await, ["s107", "s57", "s7"]);
    label(7, None, &[], &[]).await;
    label(8, Some("7".into()), &[], &["new"]).await;
    assert_eq!(list("7", &[]).await, ["s107", "s57", "s8"]);
    assert_eq!(list("7", &["new"]).await, ["s107", "s57"]);
    assert!(recorder.verify().await.unwrap().problems.is_empty());
}

#[tokio::test]
async fn sessions_are_listed_by_their_current_metadata_and_tags() {
    let folder = tempfile::tempdir().unwrap();
    lists_by_metadata_and_tags(Recorder::open(&folder).unwrap()).await;
}

#[test]
fn so_they_are_in_postgres() {
    if let Some(database) = store::ScratchDatabase::new().unwrap() {
        let recorder = Recorder::new(store::postgres(&database.url(), IfAbsent::Create).unwrap());
        tokio::runtime::Runtime::new().unwrap().block_on(lists_by_metadata_and_tags(recorder));
    }
}

#[tokio::test]
async fn a_fork_of_a_redacted_session_keeps_its_turns_and_rewinds() {
    let (recorder, mut writer) = start().await;
    say(&mut writer, vec![Event::message(r#""my diagnosis""#)]).await;
    writer.unlock().await.unwrap();
    let rules = Redact::Matches(Rules::literal("diagnosis").unwrap());
    recorder.redact(None, rules, &Order::by("test")).await.unwrap();
    let mut writer = recorder.lock(&id()).await.unwrap();
    let second = say(&mut writer, vec![Event::message("2")]).await;
    writer.rewind(&second).await.unwrap();

    let fork = "fork".parse().unwrap();
    recorder.fork("example", None, &fork).await.unwrap();
    assert_eq!(context(&recorder, &fork, None).await, context(&recorder, &id(), None).await);
    let turns = recorder.page(&fork, None, 10).await.unwrap().turns;
    assert_eq!((turns.len(), &turns[1].id, turns[1].undone), (2, &second, true));
}

#[tokio::test]
async fn a_rewind_goes_by_the_order_in_which_turns_ran() {
    for (from, undone) in [(0, [true, true]), (1, [false, true])] {
        let (recorder, mut writer) = start().await;
        let queued = recorder.queue(&id(), "Later").await.unwrap();
        let ran = [say(&mut writer, vec![Event::message("1")]).await, queued];
        writer.begin_next().await.unwrap().unwrap().text("Cut short").await.unwrap();
        writer.rewind(&ran[from]).await.unwrap();
        let turns = crate::turns(&recorder).await;
        assert_eq!(ran.map(|id| turns.iter().any(|turn| turn.id == id && turn.undone)), undone);
        assert!(writer.interrupted().await.unwrap().is_none());
    }
}

#[tokio::test]
async fn a_rewind_gives_up_the_runners_thread() {
    let (_recorder, mut writer) = start().await;
    let thread = Event::RunnerState { runner: "claude-code".into(), state: "thread".into() };
    let first = say(&mut writer, vec![thread]).await;
    writer.rewind(&first).await.unwrap();
    assert_eq!(writer.begin("Again").await.unwrap().plan_claude().await.unwrap().resume(), None);
}

#[tokio::test]
async fn messages_and_steering_stay_with_their_turn_when_another_begins() {
    let (recorder, mut writer) = start().await;
    let mut turn = writer.begin("Mine").await.unwrap();
    let own = turn.id().to_owned();
    recorder.append(&id(), &[Event::prompt("Theirs"), Event::message("2")]).await.unwrap();
    recorder.steer(&id(), "For them").await.unwrap();
    turn.record(Event::message("1")).await.unwrap();
    assert!(turn.steering().await.unwrap().is_empty());
    assert_eq!(context(&recorder, &id(), Some(&own)).await, ["1"]);
}
