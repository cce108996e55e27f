//! What a verification tells, beyond whether it passed.

use std::fs;

use turnseal::integrity::Nature;
use turnseal::{Recorder, Verification};

use crate::support::*;

async fn against_sources(recorder: &Recorder) -> Verification {
    recorder.verify_sources(recorder.verify().await.unwrap()).await.unwrap()
}

fn messages(verification: &Verification) -> Vec<&str> {
    verification.problems.iter().map(|problem| problem.message.as_str()).collect()
}

#[tokio::test]
async fn a_source_may_grow_or_go_but_not_change() {
    let site = Site::new();
    let recorder = site.open();
    site.import(&recorder, ID, &transcript(ID, &["one"])).await;
    let logs = recorder.verify().await.unwrap().logs;

    fs::remove_file(site.write(ID, "")).unwrap();
    assert!(against_sources(&recorder).await.ok);
    site.write(ID, &transcript(ID, &["one", "two"]));
    assert!(against_sources(&recorder).await.ok);
    site.write(ID, &transcript(ID, &["uno"]));
    let changed = against_sources(&recorder).await;
    assert!(!changed.ok);
    assert!(matches!(messages(&changed)[..], [m] if m.ends_with("differs from what was recorded")));
    assert_eq!(recorder.verify().await.unwrap().logs, logs);

    site.import(&recorder, ID, &transcript(ID, &["uno"])).await;
    let imported = against_sources(&recorder).await;
    assert!(matches!(messages(&imported)[..], [m] if m.ends_with("between two imports")));
    assert_eq!((logs[0].rewritten, imported.logs[0].rewritten), (false, true));
}

#[tokio::test]
async fn a_source_that_cannot_be_read_does_not_pass_for_sound() {
    let site = Site::new();
    site.import(&site.open(), ID, &transcript(ID, &["one"])).await;
    fs::write(site.write(ID, ""), b"\x28\xB5\x2F\xFD only begins like zstd").unwrap();
    let found = against_sources(&site.open()).await;
    assert!(matches!(messages(&found)[..], [m] if m.contains("cannot be compared")), "{found:?}");
}

#[tokio::test]
async fn a_doctored_snapshot_of_a_projection_fails_verification() {
    let store = turnseal::store::memory().unwrap();
    let (recorder, tables) = (Recorder::new(store.clone()), store.tables().await.unwrap());
    let kv = recorder.kv();
    for _ in 0..2000 {
        kv.put("verdict", &"final").await.unwrap();
    }
    kv.get("verdict").await.unwrap();
    assert_ok(recorder.verify().await);

    let (key, mut value) = tables.scan("keys-0").await.unwrap().remove(0);
    let at = memchr::memmem::find(&value, b"final").unwrap();
    value[at..at + 5].copy_from_slice(b"fatal");
    let row = turnseal::store::Row { table: "keys-0", key, value: Some(value) };
    tables.write(vec![row]).await.unwrap();
    let found = recorder.verify().await.unwrap();
    assert!(matches!(messages(&found)[..], [m] if m.contains("`keys`")), "{found:?}");
}

#[tokio::test]
async fn a_check_of_some_sessions_reports_those_alone() {
    let site = Site::new();
    site.import(&site.open(), ID, &transcript(ID, &[noise(1, 9000)])).await;
    say(&site.open(), "a", "hello").await;
    let imported = site.open().session(ID).await.unwrap().summary().id.clone();
    let check = async |session: &str| site.open().verify_sessions(&[id(session)]).await.unwrap();
    for session in [imported.as_str(), "a"] {
        let verification = check(session).await;
        assert!(verification.ok);
        assert!(matches!(&verification.logs[..], [log] if log.session == session));
    }
    let path = site.largest("seg");
    let mut bytes = fs::read(&path).unwrap();
    bytes[4000] ^= 1;
    fs::write(path, bytes).unwrap();
    assert_eq!((check(imported.as_str()).await.ok, check("a").await.ok), (false, true));
}

#[tokio::test]
async fn a_torn_frame_and_an_unfinished_redaction_are_told_and_are_no_problem() {
    let site = Site::new();
    say(&site.open(), "a", "hello").await;
    let recorder = site.open();
    say(&recorder, "a", "again").await;
    recorder.close().await.unwrap();
    let sound = site.open().verify().await.unwrap();
    assert_eq!((sound.torn.len(), sound.unscrubbed), (0, false));

    let path = site.largest("tail");
    let bytes = fs::read(&path).unwrap();
    fs::write(path, [&bytes[..], &bytes[..30]].concat()).unwrap();
    fs::write(site.path("store/unscrubbed"), "\n").unwrap();
    let cut = site.open().verify().await.unwrap();
    assert_eq!((cut.ok, cut.torn.len(), cut.unscrubbed), (true, 1, true));
    for (session, torn) in [("a", 1), ("b", 0)] {
        assert_eq!(site.open().verify_sessions(&[id(session)]).await.unwrap().torn.len(), torn);
    }
}

#[tokio::test]
async fn an_erasure_names_only_the_records_that_the_checkpoint_covers() {
    let site = Site::new();
    let recorder = site.open();
    for prompt in ["hello", "early secret", "early secret"] {
        say(&recorder, "a", prompt).await;
    }
    let checkpoint = recorder.checkpoint().await.unwrap();
    let strict = async || recorder.verify_against(&checkpoint, None).await.unwrap().strict();
    say(&recorder, "a", "later secret").await;
    recorder.redact(None, literal("later secret"), &order()).await.unwrap();
    assert!(strict().await.ok);

    recorder.redact(None, literal("early secret"), &order()).await.unwrap();
    let problems = strict().await.problems;
    let found: Vec<_> = problems.into_iter().map(|p| (p.records, p.nature)).collect();
    assert_eq!(found, [(Some(1..=2), Nature::Erasure)]);
}

#[tokio::test]
async fn only_a_file_that_the_checkpoint_covers_can_be_superseded() {
    let site = Site::new();
    let recorder = site.open();
    say(&recorder, "a", "hello").await;
    let before = recorder.checkpoint().await.unwrap();
    site.import(&recorder, ID, &transcript(ID, &["one"])).await;
    let after = recorder.checkpoint().await.unwrap();
    site.import(&recorder, ID, &transcript(ID, &["uno"])).await;
    for (checkpoint, superseded) in [(before, false), (after, true)] {
        let logs = recorder.verify_against(&checkpoint, None).await.unwrap().logs;
        assert_eq!(logs.iter().any(|log| log.superseded), superseded);
    }
}
