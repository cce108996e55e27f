//! A store and a bundle of format version 1, which every later release must open whole.
//!
//! The files in `tests/golden/1` are never made again. A new version gets a folder of its own.

use std::fs;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use turnseal::{Checkpoint, Fate, SessionStatus, VerifyingKey};

use crate::support::*;

const IMPORTED: &str = "71de5000-0000-4000-8000-000000000001";
const IMPORTED_SHA256: &str = "5e6d1bfa6429c3133ed82b9bba6ef725b77510df2257d42a3d556c5721b5d84a";

fn golden(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden/1").join(name)
}

fn key() -> VerifyingKey {
    fs::read_to_string(golden("key.pub")).unwrap().parse().unwrap()
}

#[tokio::test]
async fn the_golden_store_opens_whole_and_goes_on() {
    let site = Site::new();
    for file in walkdir::WalkDir::new(golden("store")).into_iter().map(Result::unwrap) {
        let copy = site.path(file.path().strip_prefix(golden("")).unwrap());
        if file.path().is_dir() {
            fs::create_dir(copy)
        } else {
            fs::copy(file.path(), copy).map(drop)
        }
        .unwrap();
    }
    let (recorder, checkpoint) = (site.open(), fs::read_to_string(golden("checkpoint")).unwrap());
    let checkpoint: Checkpoint = checkpoint.parse().unwrap();
    assert_eq!(recorder.verify_against(&checkpoint, Some(&key())).await.unwrap().problems, []);

    assert_eq!(hex::encode(Sha256::digest(native(&recorder, IMPORTED).await)), IMPORTED_SHA256);
    assert_eq!(texts(&recorder, "live").await, ["Hello?", "Hi, there."]);
    for session in ["redacted", "pushed"] {
        assert_eq!(
            texts(&recorder, session).await,
            ["The password is [redacted]*********************"]
        );
        assert_eq!(
            recorder.session(session).await.unwrap().summary().amendments[0].fate,
            Fate::Redacted
        );
    }
    assert_eq!(
        recorder.session("forgotten").await.unwrap().summary().status,
        SessionStatus::Forgotten
    );
    assert_eq!(recorder.session("closed").await.unwrap().summary().status, SessionStatus::Closed);
    assert_eq!(recorder.kv().get("answer").await.unwrap().unwrap().json, "42");
    assert_eq!(recorder.tokens().await.unwrap()[0].name, "laptop");
    assert!(recorder.origins().await.unwrap()[0].checkpoint.is_some());

    say(&recorder, "live", "And now?").await;
    recorder.checkpoint().await.unwrap();
    assert_eq!(recorder.verify_against(&checkpoint, Some(&key())).await.unwrap().problems, []);
}

#[tokio::test]
async fn the_golden_bundle_verifies_and_imports() {
    let (site, bundle) = (Site::new(), golden("sessions.bundle"));
    assert_eq!(turnseal::verify_bundle(&bundle, Some(&key())).await.unwrap().problems, []);
    assert_eq!(site.open().import(&[bundle], Default::default()).await.unwrap().sessions, 3);
    assert_eq!(hex::encode(Sha256::digest(native(&site.open(), IMPORTED).await)), IMPORTED_SHA256);
    assert_eq!(texts(&site.open(), "live").await, ["Hello?", "Hi, there."]);
}
