//! Finding secrets, redacting and forgetting.

use std::task::Poll;

use serde_json::json;
use turnseal::integrity::Fate;
use turnseal::{Error, Event, ImportOptions, Item, Redact, Rules, SessionStatus, Timestamp, View};

use crate::support::*;

#[tokio::test]
async fn a_secret_is_found_in_every_kind_of_event_and_then_is_in_no_file() {
    let events = |secret: &mut dyn FnMut() -> String| {
        [
            json!({"type": "session_info", "cwd": secret(), "branch": secret(), "native_id": secret()}),
            json!({"type": "turn_started", "turn": secret(), "prompt": secret()}),
            json!({"type": "reasoning_delta", "text": secret()}),
            json!({"type": "item", "id": secret(), "kind": "command", "text": secret(), "tool": secret(), "input": {secret(): [{"deep": secret()}]}}),
            json!({"type": "item_updated", "id": "x", "output": secret(), "changes": [{"path": secret(), "change": "add", "diff": secret()}]}),
            json!({"type": "usage", "model": secret(), "input": 1}),
            json!({"type": "title", "text": secret()}),
            json!({"type": "runner_state", "runner": "codex", "state": {"thread": secret()}}),
            json!({"type": "environment_noted", "note": secret()}),
            json!({"type": "custom", "name": secret(), "data": secret()}),
        ]
    };
    for site in Site::of_both_kinds() {
        let (recorder, mut planted) = (site.open(), Vec::new());
        let mut plant = || {
            planted.push(token(planted.len() as u64));
            planted[planted.len() - 1].clone()
        };
        let mut all =
            events(&mut plant).map(|event| Event::parse(&event.to_string()).unwrap()).to_vec();
        all.extend(
            plant().as_bytes().chunks(3).map(|piece| Event::text(String::from_utf8_lossy(piece))),
        );
        recorder.append(&id("a"), &all).await.unwrap();
        recorder.kv().put("config", &json!({"auth": plant()})).await.unwrap();
        site.import(&recorder, ID, &transcript(ID, &[plant(), noise(99, 1 << 20), plant()])).await;
        let (checkpoint, before) =
            (recorder.checkpoint().await.unwrap(), recorder.list().await.unwrap().sessions);
        assert_eq!(
            recorder.secrets(None, &Rules::builtin()).await.unwrap().rows.len(),
            planted.len()
        );

        let mut dry = order();
        dry.dry_run = true;
        let foreseen = recorder.redact(None, secrets(), &dry).await.unwrap().records;
        assert!(site.holds(&planted[0]));
        assert_eq!(recorder.redact(None, secrets(), &order()).await.unwrap().records, foreseen);
        let after = recorder.list().await.unwrap().sessions;
        for (n, secret) in planted.iter().enumerate() {
            let held: Vec<_> = site
                .files()
                .into_iter()
                .filter(|(_, bytes)| holds(bytes, &secret[4..]))
                .map(|(path, _)| path)
                .collect();
            assert!(held.is_empty(), "secret {n} is in {held:?}");
        }
        assert_eq!(recorder.secrets(None, &Rules::builtin()).await.unwrap().rows, []);
        let figures = |all: &[turnseal::SessionSummary]| {
            all.iter().map(|s| (s.updated_at, s.turns, s.tool_calls, s.usage)).collect::<Vec<_>>()
        };
        assert_eq!(figures(&after), figures(&before));
        assert_eq!(
            recorder.kv().get("config").await.unwrap().unwrap().json,
            json!({"auth": masked(&planted[0])}).to_string()
        );
        assert_erased(recorder.verify_against(&checkpoint, None).await);
        drop(recorder);
        assert_erased(site.open().verify_against(&checkpoint, None).await);
    }
}

#[tokio::test]
async fn no_later_import_brings_a_redacted_secret_back() {
    let (site, secret) = (Site::new(), "vT8qLz31mKpW7xNc");
    let (named, bare) = (format!("DB_PASSWORD={secret}"), format!("mysql -p{secret}"));
    site.import(&site.open(), ID, &transcript(ID, &[&named, &bare])).await;
    assert_eq!(site.open().redact(None, secrets(), &order()).await.unwrap().records, 2);
    assert_eq!(site.import(&site.open(), ID, &transcript(ID, &[&named, &bare])).await.records, 0);

    let grown =
        site.import(&site.open(), ID, &transcript(ID, &[&named, &bare, &bare, &token(1)])).await;
    assert_eq!((grown.records, grown.masked, grown.notes.len()), (2, 1, 0));
    site.import(&site.open(), ID, &transcript(ID, &["rewritten", &bare])).await;
    site.import(&site.open(), FORK, &transcript(FORK, &[&bare])).await;
    let fork = transcript(FORK, &[&bare, &bare]);
    site.import(&site.open(), FORK, &fork[..fork.rfind(secret).unwrap() + 4]).await;
    site.import(&site.open(), FORK, &fork).await;
    assert!(!site.holds(&secret[4..]));
    assert_eq!(site.open().secrets(None, &Rules::builtin()).await.unwrap().rows.len(), 1);
    assert!(site.open().session(ID).await.unwrap().summary().rewritten);
    assert_ok(site.open().verify().await);
}

#[tokio::test]
async fn a_record_stays_masked_in_every_state_and_generation_without_keys() {
    let (site, recorder) = (Site::new(), turnseal::Recorder::in_memory().unwrap());
    site.import(&recorder, ID, &transcript(ID, &["first", "my diagnosis", "last"])).await;
    let mut order = order();
    order.reason = Some(format!("ticket 7, {}", token(1)));
    recorder.redact(Some(ID), Redact::Records(vec![2..=2]), &order).await.unwrap();
    site.import(&recorder, ID, &transcript(ID, &["changed", "my diagnosis"]).replace('\n', "\r\n"))
        .await;
    assert_eq!(texts(&recorder, ID).await, ["changed", "[redacted]**"]);

    let mut view = View::default();
    view.at = Some(2);
    let earlier = recorder.session_in(ID, view).await.unwrap();
    assert_eq!(earlier.turns(1..2).await.unwrap().turns[0].items[0].item.text, "[redacted]**");
    assert_eq!(earlier.native(None).unwrap().masked_records(), 1);
    let amended = &earlier.summary().amendments[0];
    assert_eq!((amended.fate, &*amended.by, amended.count), (Fate::Redacted, "auditor", 1));
    assert_eq!(amended.reason, Some(format!("ticket 7, {}", masked(&token(1)))));
    let beyond = recorder.redact(Some(ID), Redact::Records(vec![99..=99]), &order).await;
    assert!(matches!(beyond, Err(Error::NoSuchSource { .. })));
}

#[tokio::test]
async fn a_record_takes_its_copies_along_and_a_common_word_is_not_blocked() {
    let site = Site::new();
    site.import(
        &site.open(),
        ID,
        &transcript(ID, &["my own diagnosis", "about my own diagnosis", "postgres"]),
    )
    .await;
    assert_eq!(
        site.open().redact(Some(ID), Redact::Records(vec![1..=1]), &order()).await.unwrap().records,
        2
    );
    assert_eq!(site.open().redact(None, literal("postgres"), &order()).await.unwrap().unbarred, 1);
    assert!(!site.holds("diagnosis"));
    assert_eq!(
        site.import(&site.open(), FORK, &transcript(FORK, &["install postgres"])).await.masked,
        0
    );
}

#[tokio::test]
async fn one_record_can_be_redacted_twice() {
    let site = Site::new();
    say(&site.open(), "a", "alpha-alpha beta-beta-beta").await;
    for text in ["alpha-alpha", "beta-beta-beta"] {
        let checkpoint = site.open().checkpoint().await.unwrap();
        site.open().redact(Some("a"), literal(text), &order()).await.unwrap();
        assert!(!site.holds(text));
        assert_erased(site.open().verify_against(&checkpoint, None).await);
    }
    assert_eq!(texts(&site.open(), "a").await, ["[redacted]* [redacted]****"]);
}

#[tokio::test]
async fn a_running_host_goes_on_and_keeps_no_copy() {
    let (site, secret) = (Site::new(), token(1));
    let host = site.open();
    let mut writer = host.lock(&id("a")).await.unwrap();
    let mut turn = writer.begin(&secret).await.unwrap();
    for n in 0..2100 {
        turn.record(Item::new(n.to_string(), turnseal::Detail::Notice, "step")).await.unwrap();
    }
    turn.durable().await.unwrap();
    host.page(&id("a"), None, 1).await.unwrap();
    site.open().redact(None, secrets(), &order()).await.unwrap();
    assert!(matches!(site.open().forget(&["a"], &order()).await, Err(Error::Running(_))));
    turn.text("done").await.unwrap();
    turn.finish().await.unwrap();
    writer.unlock().await.unwrap();
    let page = host.page(&id("a"), None, 1).await.unwrap();
    assert_eq!(
        (&page.turns[0].items[0].item.text, page.turns[0].items.len()),
        (&masked(&secret), 2102)
    );
    assert!(!site.holds(&secret));
    assert_ok(host.verify().await);
}

#[test]
fn a_query_that_is_stopped_anywhere_holds_up_no_redaction_and_writes_nothing_back() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (own, others, rules, secret) = (runtime(), runtime(), Rules::builtin(), token(1));
    for stop in 1.. {
        let site = Site::new();
        others.block_on(say(&site.open(), "a", &secret));
        let (reader, mut steps) = (site.open(), 0..stop);
        let mut query = Box::pin(reader.session_masked("a", View::default(), &rules));
        let is_done = own.block_on(std::future::poll_fn(|context| match steps.next() {
            Some(_) => query.as_mut().poll(context).map(|_| true),
            None => Poll::Ready(false),
        }));
        others.block_on(site.open().redact(None, secrets(), &order())).unwrap();
        if !is_done {
            own.block_on(query).unwrap();
        }
        assert!(!site.holds(&secret), "stopped after {stop} steps");
        if is_done {
            return assert!(stop > 5);
        }
    }
}

#[tokio::test]
async fn a_closed_session_stays_closed_through_a_redaction() {
    let site = Site::new();
    say(&site.open(), "a", &token(1)).await;
    site.open().close_session(&id("a")).await.unwrap();
    site.open().redact(None, secrets(), &order()).await.unwrap();
    assert!(matches!(
        site.open().append(&id("a"), &[Event::text("x")]).await,
        Err(Error::Closed(_))
    ));
}

#[tokio::test]
async fn a_forgotten_session_leaves_only_its_proof() {
    for site in Site::of_both_kinds() {
        let recorder = site.open();
        site.import(&recorder, ID, &transcript(ID, &["the old plan"])).await;
        say(&recorder, "recent", "the new plan").await;
        let checkpoint = recorder.checkpoint().await.unwrap();
        let old = recorder.idle_since("2026-07-02T00:00:00Z".parse().unwrap()).await.unwrap();
        assert_eq!(recorder.idle_since(Timestamp::default()).await.unwrap(), []);
        assert_eq!(recorder.forget(&[old[0].as_str()], &order()).await.unwrap().records, 2);

        assert_eq!(
            site.import(&recorder, ID, &transcript(ID, &["the old plan"]).replace('\n', "\r\n"))
                .await
                .forgotten,
            1
        );
        assert!(!site.holds("the old plan") && !site.holds(ID) && site.holds("the new plan"));
        assert_eq!((old.len(), recorder.list().await.unwrap().sessions.len()), (1, 1));
        assert_eq!(recorder.session(ID).await.unwrap().summary().status, SessionStatus::Forgotten);
        assert_eq!(recorder.forget(&[ID], &order()).await.unwrap().records, 0);
        assert_erased(recorder.verify_against(&checkpoint, None).await);
    }
}

#[tokio::test]
async fn masking_at_import_stores_no_part_of_a_secret() {
    let (site, secret) = (Site::new(), token(1));
    let text = transcript(ID, &["first", &secret]);
    for end in [text.find(&secret).unwrap() + 20, text.len() - 1, text.len()] {
        let mut options = ImportOptions::default();
        options.mask = Some(Rules::builtin());
        site.open()
            .import_with(&[site.write(ID, &text[..end])], options, Default::default())
            .await
            .unwrap();
    }
    assert!(!site.holds(&secret[..12]));
    assert_eq!(native(&site.open(), ID).await, text.replace(&secret, &masked(&secret)));
    assert!(site.import(&site.open(), ID, &text).await.notes.is_empty());
}

#[tokio::test]
async fn a_masked_session_hides_secrets_in_all_that_it_gives() {
    let (site, secret) = (Site::new(), token(1));
    let events = [Event::prompt(&secret), Event::text(&secret[..9]), Event::text(&secret[9..])];
    site.open().append(&id("a"), &events).await.unwrap();
    let session =
        site.open().session_masked("a", View::default(), &Rules::builtin()).await.unwrap();
    let given = format!(
        "{:?}",
        (
            session.summary(),
            session.page(None, 9).await.unwrap(),
            session.events().next().await.unwrap()
        )
    );
    assert!(!given.contains(&secret[9..]) && !given.contains("ghp_") && site.holds(&secret));
}

#[tokio::test]
async fn a_program_s_id_reaches_no_session_that_only_begins_with_it() {
    for site in Site::hubs() {
        let recorder = site.open();
        say(&recorder, "user-10", "hello").await;
        let is_absent = |error| matches!(error, Some(Error::NoSuchSession(_)));
        assert!(is_absent(recorder.session("user-1").await.err()));
        assert!(is_absent(recorder.commands(Some("user-1")).await.err()));
        assert!(is_absent(recorder.forget(&["user-1"], &order()).await.err()));
        assert!(is_absent(recorder.redact(Some("user-1"), literal("hello"), &order()).await.err()));
        assert!(is_absent(recorder.bundle(&["user-1"], &site.path("out")).await.err()));
        assert_eq!(texts(&recorder.with_prefixes(true), "user-1").await, ["hello"]);
    }
}
