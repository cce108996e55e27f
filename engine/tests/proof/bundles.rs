//! Bundles: what they prove, what they keep to themselves, and how another store takes them in.

use std::fs;
use std::path::{Path, PathBuf};

use turnseal::integrity::KeySource;
use turnseal::store::{Append, Bundle, Record, SigningKey};
use turnseal::{
    Error, Event, Finding, ImportOptions, ImportReport, Recorder, Timestamp, verify_bundle,
};

use crate::support::*;

/// One with the exact bytes.
async fn bundle(site: &Site, sessions: &[&str]) -> PathBuf {
    let path = site.path(noise(fastrand::u64(..), 8));
    site.open().bundle_with(sessions, &path, None).await.unwrap();
    path
}

async fn import(recorder: &Recorder, path: &Path) -> ImportReport {
    recorder.import(&[path.to_owned()], Default::default()).await.unwrap()
}

fn refusal(report: &ImportReport) -> &str {
    let Finding::Failed { cause } = &report.notes[0].finding else { return "" };
    cause
}

/// Where each frame lies.
fn frames(bytes: &[u8]) -> Vec<std::ops::Range<usize>> {
    let word = |at: usize| u32::from_le_bytes(bytes[at..at + 4].try_into().unwrap()) as usize;
    let frame = |at: usize| (at < bytes.len()).then(|| at..at + 26 + word(at + 6) + word(at + 14));
    std::iter::successors(frame(0), |last| frame(last.end)).collect()
}

fn recompute_crcs(frame: &mut [u8]) {
    let body = 26 + u32::from_le_bytes(frame[6..10].try_into().unwrap()) as usize;
    for (at, part) in [(10, 26..body), (18, body..frame.len()), (22, 0..22)] {
        let crc = crc32fast::hash(&frame[part]).to_le_bytes();
        frame[at..at + 4].copy_from_slice(&crc);
    }
}

/// Every record, unless the bundle fails under `key`.
fn proved(bytes: &[u8], key: &turnseal::VerifyingKey) -> Option<Vec<Record>> {
    let (bundle, mut records) = (Bundle::from_bytes(bytes).ok()?, Vec::new());
    for place in 0..bundle.inclusions().len() {
        let checked = bundle.check_log(place, Vec::new(), |chunk| {
            records.extend(chunk.records_from(0).map(|(_, record)| record.clone()));
            Ok(())
        });
        checked.ok()?.damage.is_empty().then_some(())?;
    }
    bundle.check(key).is_empty().then_some(records)
}

#[tokio::test]
async fn a_bundle_proves_its_sessions_and_tells_nothing_of_others() {
    let site = Site::new();
    for session in ["merger-talks", "a", "layoff-list"] {
        say(&site.open(), session, &format!("about {session}")).await;
    }
    let (path, key) = (bundle(&site, &["a"]).await, site.open().verifying_key().await.unwrap());
    let others = site.open().verify().await.unwrap().logs.split_off(2);
    fs::remove_dir_all(site.path("store")).unwrap();
    let bytes = fs::read(&path).unwrap();
    assert!(holds(&bytes, "about a"));
    for other in others {
        assert!(!holds(&bytes, &other.session) && !hex::encode(&bytes).contains(&other.root));
    }
    let stranger = SigningKey::generate(turnseal::store::Origin([7; 16])).unwrap().verifying_key();
    for (key, ok, source) in [
        (Some(&key), true, KeySource::Given),
        (None, true, KeySource::Bundle),
        (Some(&stranger), false, KeySource::Given),
    ] {
        let verification = verify_bundle(&path, key).await.unwrap();
        assert_eq!((verification.ok, verification.checkpoint.unwrap().key_source), (ok, source));
    }
}

#[tokio::test]
async fn no_change_to_a_bundle_changes_what_it_proves() {
    let site = Site::new();
    say(&site.open(), "a", &token(1)).await;
    say(&site.open(), "b", "hello").await;
    site.open().redact(None, secrets(), &order()).await.unwrap();
    let (sound, key) = (
        fs::read(bundle(&site, &["a", "b"]).await).unwrap(),
        site.open().verifying_key().await.unwrap(),
    );
    let records = proved(&sound, &key).unwrap();
    for frame in frames(&sound) {
        for at in frame.clone() {
            let mut bytes = sound.clone();
            bytes[at] ^= 1;
            assert_eq!(
                (proved(&bytes, &key), proved(&sound[..at], &key)),
                (None, None),
                "byte {at}"
            );
            if at >= frame.start + 26 {
                recompute_crcs(&mut bytes[frame.clone()]);
                assert!(proved(&bytes, &key).is_none_or(|found| found == records), "byte {at}");
            }
        }
        assert_eq!(proved(&[&sound[..frame.start], &sound[frame.end..]].concat(), &key), None);
        assert_eq!(proved(&[&sound, &sound[frame]].concat(), &key), None);
    }
}

#[tokio::test]
async fn an_imported_bundle_replays_grows_and_takes_its_redactions() {
    for there in Site::of_both_kinds() {
        let (here, secret) = (Site::new(), token(1));
        here.import(&here.open(), ID, &transcript(ID, &[&secret])).await;
        let (first, recorder) = (bundle(&here, &[ID]).await, there.open());
        assert!(matches!(
            import(&recorder, &first).await.notes[0].finding,
            Finding::Unpinned { .. }
        ));
        assert_eq!(native(&recorder, ID).await, transcript(ID, &[&secret]));
        let session = recorder.session(ID).await.unwrap().summary().id.clone();
        assert_eq!(recorder.page(&session, None, 9).await.unwrap().turns.len(), 1);
        assert!(matches!(recorder.close_session(&session).await, Err(Error::Foreign(_))));
        let checkpoint = recorder.checkpoint().await.unwrap();

        here.import(&here.open(), ID, &transcript(ID, &[&*secret, "more"])).await;
        here.open().redact(None, secrets(), &order()).await.unwrap();
        assert_eq!(import(&recorder, &bundle(&here, &[ID]).await).await.records, 2);
        assert_eq!(import(&recorder, &first).await.unchanged, 1);
        assert_eq!(texts(&recorder, ID).await, [masked(&secret), "more".into()]);
        assert!(!there.holds(&secret));
        let root = |verification: turnseal::Verification| {
            verification.logs.into_iter().find(|log| log.session == session.as_str()).unwrap().root
        };
        assert_eq!(
            root(recorder.verify().await.unwrap()),
            root(here.open().verify().await.unwrap())
        );

        there.import(&recorder, ID, &transcript(ID, &["its own copy"])).await;
        assert_eq!(recorder.list().await.unwrap().sessions.len(), 2);
        assert_eq!(texts(&recorder, session.as_str()).await, ["its own copy"]);
        assert_eq!(
            texts(&recorder.clone().with_prefixes(true), &format!("{session}@")).await[1],
            "more"
        );
        assert_erased(recorder.verify_against(&checkpoint, None).await);
    }
}

#[tokio::test]
async fn what_is_redacted_or_forgotten_of_another_stores_session_stays_so() {
    let (here, there, secret) = (Site::new(), Site::new(), token(1));
    say(&here.open(), "a", &secret).await;
    import(&there.open(), &bundle(&here, &["a"]).await).await;
    let checkpoint = there.open().checkpoint().await.unwrap();
    assert_eq!(there.open().redact(None, secrets(), &order()).await.unwrap().records, 1);
    say(&here.open(), "a", "more").await;
    assert_eq!(import(&there.open(), &bundle(&here, &["a"]).await).await.sessions, 1);
    assert_eq!(texts(&there.open(), "a").await[1], "more");
    assert!(!there.holds(&secret));
    assert_erased(there.open().verify_against(&checkpoint, None).await);
    there.open().forget(&["a"], &order()).await.unwrap();
    assert_eq!(there.open().list().await.unwrap().sessions, []);
    assert_erased(there.open().verify_against(&checkpoint, None).await);
}

#[tokio::test]
async fn a_bundle_can_neither_fork_a_known_log_nor_extend_one_under_a_new_key() {
    let (here, twin, there) = (Site::new(), Site::new(), Site::new());
    say(&here.open(), "a", "hello").await;
    let first = bundle(&here, &["a"]).await;
    here.open().backup(&twin.path("store")).await.unwrap();
    twin.open().replace_key(&order()).await.unwrap();
    say(&twin.open(), "a", "forged").await;
    let forged = bundle(&twin, &["a"]).await;
    assert!(refusal(&import(&here.open(), &forged).await).contains("records of this store"));
    import(&there.open(), &first).await;
    assert!(refusal(&import(&there.open(), &forged).await).contains("another key"));

    say(&here.open(), "a", "true").await;
    import(&there.open(), &bundle(&here, &["a"]).await).await;
    say(&twin.open(), "a", "longer").await;
    for path in [forged, bundle(&twin, &["a"]).await] {
        let mut options = ImportOptions::default();
        options.key = Some(twin.open().verifying_key().await.unwrap());
        let report = there.open().import_with(&[path], options, Default::default()).await.unwrap();
        assert!(!refusal(&report).is_empty());
    }
    assert_eq!(texts(&there.open(), "a").await, ["hello", "true"]);
}

#[tokio::test]
async fn a_bundle_that_claims_to_unpack_without_end_is_refused_unread() {
    let site = Site::new();
    let store =
        turnseal::store::local(site.path("store"), turnseal::store::IfAbsent::Create).unwrap();
    let record = Record::event(Timestamp::default(), &Event::text("0".repeat(4 << 20)));
    store.append(Append::new("a", vec![record])).await.unwrap();
    let sound = fs::read(bundle(&site, &["a"]).await).unwrap();
    let bomb = [sound.clone(), sound[frames(&sound)[1].clone()].repeat(200)].concat();
    assert!(Bundle::from_bytes(&bomb).err().unwrap().to_string().contains("unpacks to more than"));
}

#[tokio::test]
async fn the_verdict_on_a_bundle_names_its_redactions_and_its_faults() {
    let site = Site::new();
    say(&site.open(), "a", &token(1)).await;
    site.open().redact(None, secrets(), &order()).await.unwrap();
    let path = bundle(&site, &["a"]).await;
    let log = verify_bundle(&path, None).await.unwrap().logs.remove(0);
    assert_eq!((log.covered, log.amendments.len()), (Some(2), 1));

    let sound = fs::read(&path).unwrap();
    let repeated = [&sound, &sound[frames(&sound)[1].clone()]].concat();
    for (bytes, cause) in [(&repeated[..], "they are repeated"), (&sound[..40], "byte 0")] {
        fs::write(&path, bytes).unwrap();
        let verification = verify_bundle(&path, None).await.unwrap();
        let message = &verification.problems[0].message;
        assert!(!verification.ok && message.contains(cause), "{message}");
    }
}

#[tokio::test]
async fn a_session_is_bundled_on_with_its_origin_s_proof_and_its_amendments() {
    let (first, second, third) = (Site::new(), Site::new(), Site::new());
    say(&first.open(), "a", &token(1)).await;
    import(&second.open(), &bundle(&first, &["a"]).await).await;
    import(&third.open(), &bundle(&second, &["a"]).await).await;
    let proof = third.open().verify().await.unwrap().logs.into_iter().find_map(|l| l.provenance);
    assert_eq!(proof.unwrap().key, first.open().verifying_key().await.unwrap().to_string());

    second.open().redact(None, secrets(), &order()).await.unwrap();
    let fourth = Site::new();
    import(&fourth.open(), &bundle(&second, &["a"]).await).await;
    assert_eq!(texts(&fourth.open(), "a").await, [masked(&token(1))]);
    assert_ok(fourth.open().verify().await);
}
