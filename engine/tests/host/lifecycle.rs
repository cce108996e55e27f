//! Locks, routes, titles, closing, forks and recovery.

use std::time::Duration;

use tokio::time::timeout;
use turnseal::TurnStatus::{Cancelled, Interrupted, Running};
use turnseal::store::{self, IfAbsent, Row};
use turnseal::{Error, Event, Item, ItemStatus, Recorder, ResumePoint, Route, TitleOrigin, Tokens};

use crate::{events, id, prompts, say, start, statuses, turns};

fn route(provider: &str, model: &str) -> Route {
    Route { provider: Some(provider.into()), model: Some(model.into()), effort: None }
}

#[tokio::test]
async fn waiters_get_the_lock_in_order_and_one_that_gives_up_is_passed_over() {
    let (recorder, writer) = start().await;
    assert!(!recorder.is_contended(&id()).await.unwrap());
    let mut waiters = Vec::new();
    for prompt in ["a", "gives up", "b", "c"] {
        let recorder = recorder.clone();
        waiters.push(tokio::spawn(async move {
            say(&mut recorder.lock(&id()).await.unwrap(), prompt).await
        }));
        tokio::task::yield_now().await;
    }
    waiters.remove(1).abort();
    assert!(recorder.is_contended(&id()).await.unwrap());
    assert!(recorder.try_lock(&id()).await.unwrap().is_none());
    writer.unlock().await.unwrap();
    for waiter in waiters {
        waiter.await.unwrap();
    }
    assert_eq!(prompts(&turns(&recorder).await), ["a", "b", "c"]);
}

#[tokio::test]
async fn giving_up_on_another_opener_s_lock_leaves_nothing_held() {
    let folder = tempfile::tempdir().unwrap();
    let [one, other] = [(); 2].map(|()| Recorder::open(folder.path()).unwrap());
    let writer = one.lock(&id()).await.unwrap();
    assert!(timeout(Duration::from_millis(30), other.lock(&id())).await.is_err());
    writer.unlock().await.unwrap();
    say(&mut one.lock(&id()).await.unwrap(), "a").await;
    say(&mut other.lock(&id()).await.unwrap(), "b").await;
    assert_eq!(prompts(&turns(&one).await), ["a", "b"]);
}

#[tokio::test]
async fn a_held_route_stays_until_the_append_that_applies_it() {
    let (recorder, mut writer) = start().await;
    recorder.append(&id(), &[Event::Route(route("p", "small"))]).await.unwrap();
    recorder.hold_route(&id(), Some(route("p", "large"))).await.unwrap();
    assert!(writer.begin_next().await.unwrap().is_none());
    assert_eq!(writer.state().await.unwrap().held_route(), Some(&route("p", "large")));

    let turn = writer.begin("a").await.unwrap();
    let change = turn.route_change().unwrap();
    assert_eq!((change.provider_changed, change.model_changed), (false, true));
    let state = recorder.state(&id()).await.unwrap();
    assert_eq!((state.route(), state.held_route()), (&route("p", "large"), None));

    recorder.hold_route(&id(), Some(route("q", "large"))).await.unwrap();
    recorder.hold_route(&id(), None).await.unwrap();
    assert!(writer.begin("b").await.unwrap().route_change().is_none());
}

#[tokio::test]
async fn a_person_s_title_is_locked() {
    let (recorder, mut writer) = start().await;
    say(&mut writer, "Mend the sluice").await;
    let title =
        async || recorder.session("example").await.unwrap().summary().title.clone().unwrap();
    assert_eq!(title().await, "Mend the sluice");
    let (generated, own) = (TitleOrigin::Generated, TitleOrigin::User);
    for (text, origin, shown) in [("a", generated, "a"), ("b", own, "b"), ("c", generated, "b")] {
        recorder.set_title(&id(), text, origin).await.unwrap();
        assert_eq!(title().await, shown);
    }
}

#[tokio::test]
async fn closing_fences_a_writer_even_after_a_reopening() {
    let (recorder, mut writer) = start().await;
    let mut turn = writer.begin("a").await.unwrap();
    assert_eq!(recorder.close_session(&id()).await.unwrap(), 1);
    assert_eq!(recorder.close_session(&id()).await.unwrap(), 1);
    assert!(matches!(recorder.queue(&id(), "b").await, Err(Error::Closed(_))));
    recorder.reopen(&id()).await.unwrap();
    turn.text("stale").await.unwrap();
    assert!(matches!(turn.finish().await, Err(Error::Closed(_))));
    assert!(!events(&recorder).await.contains(&Event::text("stale")));
    assert_eq!(statuses(&recorder).await, [Cancelled]);
    drop(writer);
    say(&mut recorder.lock(&id()).await.unwrap(), "c").await;
    assert_eq!(prompts(&turns(&recorder).await), ["a", "c"]);
}

#[tokio::test]
async fn an_interruption_is_recorded_once_and_gives_the_context_to_resume() {
    let (recorder, mut writer) = start().await;
    // The same words twice: the boundary does not come from the text.
    say(&mut writer, "again").await;
    let mut turn = writer.begin("again").await.unwrap();
    turn.text("half").await.unwrap();
    turn.record(Item::command("call", "make")).await.unwrap();
    assert_eq!(statuses(&recorder).await[1], Running);
    writer.unlock().await.unwrap();
    assert_eq!(statuses(&recorder).await[1], Interrupted);

    let before = events(&recorder).await.len();
    for _ in 0..2 {
        recorder.unload(&id()).await.unwrap();
        let writer = recorder.lock(&id()).await.unwrap();
        let (turn, checkpoint) = writer.interrupted().await.unwrap().unwrap();
        assert_eq!(
            (&*turn.items[1].item.text, turn.items[2].item.status),
            ("half", ItemStatus::Unknown)
        );
        assert_eq!((checkpoint.committed_items, checkpoint.turn_items), (2, 3));
        assert_eq!(events(&recorder).await.len(), before + 1);
    }
    assert_eq!(ResumePoint::new(5, 6, None), None);
}

#[tokio::test]
async fn a_fork_holds_its_parent_up_to_a_record_and_goes_its_own_way() {
    let (recorder, mut writer) = start().await;
    say(&mut writer, "a").await;
    let at = events(&recorder).await.len() as u64 - 1;
    say(&mut writer, "b").await;
    let fork = "fork".parse().unwrap();
    assert_eq!(recorder.fork("example", Some(at), &fork).await.unwrap().seq, Some(at));
    say(&mut recorder.lock(&fork).await.unwrap(), "c").await;
    assert_eq!(prompts(&recorder.page(&fork, None, 9).await.unwrap().turns), ["a", "c"]);
    assert_eq!(prompts(&turns(&recorder).await), ["a", "b"]);
    assert!(matches!(recorder.fork("example", None, &fork).await, Err(Error::Exists(_))));
    assert!(recorder.fork("example", Some(99), &"late".parse().unwrap()).await.is_err());
}

#[tokio::test]
async fn a_long_session_resumes_from_a_snapshot_or_without_it() {
    let folder = tempfile::tempdir().unwrap();
    let recorder = Recorder::open(folder.path()).unwrap();
    let mut writer = recorder.lock(&id()).await.unwrap();
    let mut turn = writer.begin("a").await.unwrap();
    for _ in 0..3000 {
        turn.text("x").await.unwrap();
    }
    turn.finish().await.unwrap();
    let state = writer.state().await.unwrap();
    writer.unlock().await.unwrap();
    let reopened = Recorder::open(folder.path()).unwrap();
    assert_eq!(reopened.state(&id()).await.unwrap(), state);
    assert!(reopened.verify().await.unwrap().problems.is_empty());

    let store = store::local(folder.path(), IfAbsent::Fail).unwrap();
    let tables = store.tables().await.unwrap();
    let (key, _) = tables.scan("projection-lifecycle").await.unwrap().remove(0);
    tables
        .write(vec![Row { table: "projection-lifecycle", key, value: Some(vec![0xFF; 40]) }])
        .await
        .unwrap();
    drop(tables);
    assert_eq!(Recorder::new(store).state(&id()).await.unwrap(), state);
}

#[tokio::test]
async fn a_fork_does_not_revive_what_a_close_cancelled() {
    let (recorder, mut writer) = start().await;
    writer.begin("a").await.unwrap();
    recorder.queue(&id(), "b").await.unwrap();
    recorder.close_session(&id()).await.unwrap();
    let fork = "fork".parse().unwrap();
    recorder.fork("example", None, &fork).await.unwrap();
    let copied = recorder.page(&fork, None, 9).await.unwrap().turns;
    assert_eq!(copied.iter().map(|turn| turn.status).collect::<Vec<_>>(), [Cancelled; 2]);
    assert!(recorder.lock(&fork).await.unwrap().begin_next().await.unwrap().is_none());
}

#[tokio::test]
async fn each_fork_in_a_chain_owns_what_it_spent() {
    let (recorder, chain) = (Recorder::in_memory().unwrap(), ["z", "m", "a"]);
    for (at, name) in chain.into_iter().enumerate() {
        if at > 0 {
            recorder.fork(chain[at - 1], None, &name.parse().unwrap()).await.unwrap();
        }
        let tokens = Tokens { input: 1 << at, ..Tokens::default() };
        let usage = Event::Usage {
            turn: None,
            response: Some(name.into()),
            model: None,
            tokens,
            cache_write_1h: None,
        };
        recorder.append(&name.parse().unwrap(), &[Event::prompt(name), usage]).await.unwrap();
    }
    for (at, name) in chain.into_iter().enumerate() {
        assert_eq!(recorder.session(name).await.unwrap().summary().usage.input, 1 << at);
    }
}
