//! A store and a bundle of each format version, which every later release must open whole.
//!
//! The files in `tests/golden` are never made again. A new version gets a folder of its own.

use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use turnseal::integrity::{ErasureState, Fate, Nature};
use turnseal::{Checkpoint, Error, Rules, SessionStatus, VerifyingKey};

use crate::support::*;

const IMPORTED: &str = "71de5000-0000-4000-8000-000000000001";
const IMPORTED_SHA256: &str = "5e6d1bfa6429c3133ed82b9bba6ef725b77510df2257d42a3d556c5721b5d84a";
const REWRITTEN_SHA256: &str = "efa36ac3b7e181d57752ed13695ae7914d07298f2ce83d2555e3322a3e21490f";
const MASKED: &str = "The password is [redacted]*********************";

fn golden(version: u8, name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/golden/{version}/{name}"))
}

fn key(version: u8) -> VerifyingKey {
    fs::read_to_string(golden(version, "key.pub")).unwrap().parse().unwrap()
}

/// A copy of the store, without its private key; and its checkpoint.
fn copy(version: u8) -> (Site, Checkpoint) {
    let site = Site::new();
    copy_folder(&golden(version, "store"), &site.path("store"));
    (site, fs::read_to_string(golden(version, "checkpoint")).unwrap().parse().unwrap())
}

#[tokio::test]
async fn each_golden_store_opens_whole_and_goes_on() {
    for version in [1, 2] {
        let (site, checkpoint) = copy(version);
        let recorder = site.open();
        assert_ok(recorder.verify().await);
        assert_eq!(hex::encode(Sha256::digest(native(&recorder, IMPORTED).await)), IMPORTED_SHA256);
        assert_eq!(texts(&recorder, "live").await, ["Hello?", "Hi, there."]);
        let summary = async |id| recorder.session(id).await.unwrap().summary().clone();
        for session in ["redacted", "pushed"] {
            assert_eq!(texts(&recorder, session).await, [MASKED]);
            assert_eq!(summary(session).await.amendments[0].fate, Fate::Redacted);
        }
        assert_eq!(summary("forgotten").await.status, SessionStatus::Forgotten);
        assert_eq!(summary("closed").await.status, SessionStatus::Closed);
        assert_eq!(recorder.kv().get("answer").await.unwrap().unwrap().json, "42");
        assert_eq!(recorder.team().tokens().await.unwrap()[0].name, "laptop");
        assert!(recorder.team().origins().await.unwrap()[0].checkpoint.is_some());

        let erased = async || {
            let found = recorder.verify_against(&checkpoint, Some(&key(version))).await.unwrap();
            assert!(found.problems.iter().all(|problem| problem.nature == Nature::Erasure));
            Vec::from_iter(found.problems.into_iter().filter_map(|problem| problem.session))
        };
        let before = erased().await;
        // The checkpoint of format 1 was signed after all of its amendments.
        assert_eq!(before, if version == 1 { &[][..] } else { &["redacted"] });
        say(&recorder, "live", "And now?").await;
        assert!(matches!(recorder.checkpoint().await, Err(Error::KeyMissing(_))));
        recorder.replace_key(&order()).await.unwrap();
        recorder.checkpoint().await.unwrap();
        assert_ok(recorder.verify().await);
        assert_eq!(erased().await, before);
        let unkeyed = recorder.verify_against(&checkpoint, None).await.unwrap().problems;
        assert!(unkeyed.iter().all(|problem| problem.nature == Nature::Erasure));
    }
}

#[tokio::test]
async fn after_its_upgrade_a_store_of_format_1_takes_no_new_amendment_for_an_old_one() {
    let (site, _) = copy(1);
    let key = site.open().replace_key(&order()).await.unwrap();
    let old = site.open().erasures().list().await.unwrap();
    assert!(!old.is_empty() && old.iter().all(|one| one.state == ErasureState::Inherited));
    site.open_keyless().redact(Some("live"), literal("Hello"), &order()).await.unwrap();
    assert_eq!(site.open_keyless().verify_with(Some(&key)).await.unwrap().problems.len(), 1);

    // Nor does it help to put the old marker back.
    fs::copy(golden(1, "store/turnseal-store"), site.path("store/turnseal-store")).unwrap();
    assert_eq!(site.open_keyless().verify().await.unwrap().problems.len(), 1);
    // Nor the whole old store, while the key's folder remembers.
    fs::remove_dir_all(site.path("store")).unwrap();
    copy_folder(&golden(1, "store"), &site.path("store"));
    assert_ok(site.open().verify().await);
    site.open_keyless().redact(Some("live"), literal("Hello"), &order()).await.unwrap();
    assert_eq!(site.open().verify().await.unwrap().problems.len(), 1);
    assert!(matches!(site.open().checkpoint().await, Err(Error::Unsigned { count: 1, .. })));
}

#[tokio::test]
async fn a_later_erasure_fails_against_the_checkpoint_and_is_allowed_only_if_signed() {
    for (version, is_allowed) in [(1, false), (2, true)] {
        let (site, checkpoint) = copy(version);
        if version == 1 {
            site.open_keyless().redact(Some("live"), literal("Hello"), &order()).await.unwrap();
        }
        assert_ok(site.open().verify().await);
        let found = site.open().verify_against(&checkpoint, Some(&key(version))).await.unwrap();
        assert_eq!((found.problems.len(), found.allowing_erasures().ok), (1, is_allowed));
    }
}

#[tokio::test]
async fn the_golden_store_of_format_2_keeps_its_request_and_its_masks_in_transit() {
    let (site, _) = copy(2);
    let recorder = site.open();
    let request = recorder.erasures().list().await.unwrap().remove(0);
    assert_eq!((request.state, &*request.session), (ErasureState::Requested, "kept"));
    assert_eq!(commands(&recorder).await.last().unwrap(), "make release");
    let secret = recorder.secrets(None, &Rules::builtin()).await.unwrap().rows.remove(0);
    assert_eq!((&*secret.session, &*secret.rule), ("sent", "env-assignment"));
}

#[tokio::test]
async fn each_golden_bundle_verifies_and_imports() {
    for version in [1, 2] {
        let (site, bundle) = (Site::new(), golden(version, "sessions.bundle"));
        assert_ok(turnseal::verify_bundle(&bundle, Some(&key(version))).await);
        assert_eq!(site.open().import(&[bundle], Default::default()).await.unwrap().sessions, 3);
        let imported = native(&site.open(), IMPORTED).await;
        assert_eq!(hex::encode(Sha256::digest(imported)), IMPORTED_SHA256);
        assert_eq!(texts(&site.open(), "live").await, ["Hello?", "Hi, there."]);
        assert_ok(site.open().verify().await);
    }
}

#[tokio::test]
async fn the_golden_store_of_format_3_gives_a_rewritten_file_back_as_does_its_bundle() {
    let ((stored, checkpoint), imported) = (copy(3), Site::new());
    assert_ok(stored.open().verify_against(&checkpoint, Some(&key(3))).await);
    imported.open().import(&[golden(3, "sessions.bundle")], Default::default()).await.unwrap();
    for recorder in [stored.open(), imported.open()] {
        let file = native(&recorder, IMPORTED).await;
        assert_eq!(hex::encode(Sha256::digest(file)), REWRITTEN_SHA256);
        assert_eq!(recorder.session(IMPORTED).await.unwrap().outline().len(), 6);
    }
}
