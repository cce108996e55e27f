//! The session index of a local store gives the answers of a query that loads every session.

use serde_json::json;
use turnseal::store::{self, IfAbsent, Row, Store};
use turnseal::{Error, Event, Filter, Recorder, SessionSummary};

use crate::support::*;

const SESSIONS: usize = 140;
const PAGE: usize = 5;

fn store_of(site: &Site) -> std::sync::Arc<dyn Store> {
    store::local(site.path("store"), IfAbsent::Fail).unwrap()
}

async fn large_site() -> Site {
    let site = Site::new();
    let recorder = site.open();
    for number in 0..SESSIONS {
        say(&recorder, &format!("s{number}"), "Hello").await;
    }
    recorder.close().await.unwrap();
    site
}

/// Checks a page against the whole list, and returns whether the index left sessions out.
async fn pages_as_it_lists(recorder: &Recorder) -> bool {
    let page = recorder.list_latest(&Filter::default(), PAGE).await.unwrap();
    let all = recorder.list().await.unwrap().sessions;
    type Kind<'a> = &'a dyn Fn(&&SessionSummary) -> bool;
    let kinds: [(Kind, u64); 3] = [
        (&|_| true, page.older.sessions),
        (&|one| one.parent.is_none(), page.older.sessions - page.older.subagents),
        (
            &|one| all.iter().all(|other| one.parent.as_ref() != Some(&other.id)),
            page.older.families,
        ),
    ];
    for (is_one, older) in kinds {
        let [paged, all] =
            [&page.sessions, &all].map(|sessions| Vec::from_iter(sessions.iter().filter(is_one)));
        assert_eq!(paged[..PAGE], all[..PAGE]);
        assert_eq!(paged.len() as u64 + older, all.len() as u64);
    }
    for summary in &all[..PAGE] {
        let session = recorder.session(summary.id.as_str()).await.unwrap();
        assert_eq!(session.summary(), summary);
        let subagents = all.iter().filter(|one| one.parent.as_ref() == Some(&summary.id));
        assert_eq!(session.subagents().len(), subagents.count());
    }
    page.older.sessions > 0
}

#[tokio::test]
async fn any_history_pages_as_it_lists() {
    let (site, other, mut rng) = (large_site().await, Site::new(), fastrand::Rng::with_seed(3));
    for step in 0..40 {
        let (recorder, name) = (site.open(), format!("s{}", rng.usize(..12)));
        let event = |value: serde_json::Value| [Event::parse(&value.to_string()).unwrap()];
        match rng.u8(..12) {
            0..=1 => {
                let info = event(json!({"type": "session_info", "parent": name}));
                recorder.append(&id(&format!("child{step}")), &info).await.unwrap();
            }
            // A response that several sessions hold counts for the oldest.
            2..=4 => {
                let response = format!("r{}", rng.u8(..4));
                let usage = json!({"type": "usage", "response": response, "output": 7});
                say(&recorder, &name, "Count").await;
                recorder.append(&id(&name), &event(usage)).await.unwrap();
            }
            5 => drop(recorder.forget(&[&name], &order()).await.unwrap()),
            6..=7 => {
                say(&other.open(), &name, "From elsewhere").await;
                assert_eq!(other.open().push(&recorder, &[], false).await.unwrap().refused, []);
            }
            8 => drop(site.import(&recorder, ID, &transcript(ID, &vec!["Go"; step + 1])).await),
            _ => say(&recorder, &name, "More").await,
        }
        // A writer that is killed leaves the ledger behind.
        if rng.bool() {
            recorder.close().await.unwrap();
        }
        assert!(pages_as_it_lists(&site.open()).await, "step {step}");
    }
    assert_ok(site.open().verify().await);
}

#[tokio::test]
async fn names_and_prefixes_resolve_as_without_it() {
    let site = large_site().await;
    let recorder = site.open().with_prefixes(true);
    site.import(&recorder, ID, &transcript(ID, &["Go"])).await;
    assert!(pages_as_it_lists(&recorder).await);
    let imported = recorder.resolve(ID).await.unwrap();
    assert_eq!(recorder.resolve(&ID[..10]).await.unwrap(), imported);
    assert_eq!(recorder.session("s1").await.unwrap().summary().id, id("s1"));
    let Err(Error::Ambiguous { matches, .. }) = recorder.resolve("s").await else { unreachable!() };
    assert_eq!(matches.len(), SESSIONS);
    assert!(matches!(recorder.resolve("t").await, Err(Error::NoSuchSession(_))));
    recorder.forget(&[ID], &order()).await.unwrap();
    assert_eq!(recorder.resolve(ID).await.unwrap(), imported);
}

#[tokio::test]
async fn a_stopped_updater_holds_up_no_query() {
    let site = large_site().await;
    assert!(pages_as_it_lists(&site.open()).await);
    let lock = store_of(&site).try_lock("session-index").await.unwrap().unwrap();
    say(&site.open(), "new", "Hello").await;
    assert!(!pages_as_it_lists(&site.open()).await);
    drop(lock);
    assert!(pages_as_it_lists(&site.open()).await);
}

#[tokio::test]
async fn only_logs_that_are_ahead_of_the_ledger_stay_pending() {
    let site = large_site().await;
    let pending = || std::fs::read_dir(site.path("store/pending")).unwrap().count();
    assert_eq!(pending(), 0);
    say(&site.open(), "s0", "Unconfirmed").await;
    assert!(site.open().append_if(&id("s1"), &[Event::text("late")], Some(9), None).await.is_err());
    assert_eq!(pending(), 2);
    site.open().checkpoint().await.unwrap();
    assert_eq!(pending(), 0);
}

#[tokio::test]
async fn a_lost_log_on_the_page_is_reported() {
    let site = large_site().await;
    let recorder = site.open();
    say(&recorder, "last", &noise(1, 5000)).await;
    recorder.close().await.unwrap();
    assert!(pages_as_it_lists(&site.open()).await);
    std::fs::remove_file(site.largest("tail")).unwrap();
    let page = site.open().list_latest(&Filter::default(), PAGE).await.unwrap();
    assert_eq!(page.damage[0].log.as_ref().unwrap().name, "last");
}

#[tokio::test]
async fn a_doctored_index_fails_verification() {
    let site = large_site().await;
    for start in [&b"0"[..], b"2", b"ns7\0", b"g", b"m"] {
        assert!(pages_as_it_lists(&site.open()).await);
        assert_ok(site.open().verify().await);
        let (tables, table) = (store_of(&site).tables().await.unwrap(), "sessions");
        let (key, _) = tables.scan_prefix(table, start, 1).await.unwrap().remove(0);
        tables.write(vec![Row { table, key, value: None }]).await.unwrap();
        let problems = site.open().verify().await.unwrap().problems;
        assert!(matches!(&problems[..], [one] if one.cache_only && one.message.contains(table)));
        site.open().repair(&[], &order()).await.unwrap();
    }
}

#[tokio::test]
async fn a_long_ledger_is_signed_and_pushed_from_its_end() {
    let (site, hub) = (large_site().await, Site::new());
    let first = site.open().checkpoint().await.unwrap();
    site.open().push(&hub.open(), &["elsewhere".to_owned()], false).await.unwrap();
    let store = store_of(&site);
    let recorder = site.open();
    for number in 0..600 {
        recorder.kv().put("count", &number).await.unwrap();
        recorder.clone().close().await.unwrap();
    }
    // The first of these needs heads from before the witnessed checkpoint.
    site.open().push(&hub.open(), &["elsewhere".to_owned()], false).await.unwrap();
    assert_eq!(site.open().push(&hub.open(), &[], false).await.unwrap().sessions, SESSIONS as u64);
    say(&site.open(), "s3", "More").await;
    assert_eq!(site.open().push(&hub.open(), &[], false).await.unwrap().records, 1);
    let last = site.open().checkpoint().await.unwrap();
    assert!(store.ledger_from(last.head().size).await.unwrap().heads(u64::MAX).len() < SESSIONS);
    for checkpoint in [first, last] {
        assert_ok(site.open().verify_against(&checkpoint, None).await);
    }
    assert_ok(hub.open().verify().await);

    recorder.kv().put("secret", "a passing remark").await.unwrap();
    site.open_keyless().redact(None, literal("passing remark"), &order()).await.unwrap();
    assert!(matches!(site.open().checkpoint().await, Err(Error::Unsigned { .. })));
}
