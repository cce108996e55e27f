//! A store's key: losing it, replacing it, and having it replaced by someone else.

use std::fs;

use turnseal::{Error, KeyFolder};

use crate::support::*;

#[tokio::test]
async fn a_garbled_private_key_is_not_replaced() {
    let site = Site::new();
    say(&site.open(), "a", "hello").await;
    let origin = site.open().checkpoint().await.unwrap().origin();
    let path = site.path(format!("keys/{origin}.key"));
    fs::write(&path, "garbled").unwrap();
    assert!(matches!(site.open().checkpoint().await, Err(Error::File { .. })));
    assert!(site.open().replace_key(&order()).await.is_err());
    assert_eq!(fs::read_to_string(path).unwrap(), "garbled");
}

#[tokio::test]
async fn a_lost_key_is_replaced_only_when_asked_and_that_stays_on_record() {
    for site in Site::of_both_kinds() {
        let (secret, fork) = (token(1), site.write(FORK, &transcript(FORK, &[token(1)])));
        say(&site.open(), "a", &secret).await;
        site.open().redact(None, secrets(), &order()).await.unwrap();
        let checkpoint = site.open().checkpoint().await.unwrap();
        let old = site.open().verifying_key().await.unwrap();
        assert!(site.open().replace_key(&order()).await.is_err());
        fs::remove_dir_all(site.path("keys")).unwrap();

        let recorder = site.open();
        let is_lost = |error| matches!(error, Some(Error::KeyMissing(_)));
        assert!(is_lost(recorder.checkpoint().await.err()));
        assert!(is_lost(recorder.verifying_key().await.err()));
        assert!(is_lost(recorder.forget(&["a"], &order()).await.err()));
        assert!(is_lost(recorder.import(&[fork], Default::default()).await.err()));
        assert!(!site.holds(&secret) && !site.path("keys").exists());
        assert_ok(recorder.verify_against(&checkpoint, None).await);

        let new = recorder.replace_key(&order()).await.unwrap();
        assert_ne!(new, old);
        recorder.checkpoint().await.unwrap();
        for key in [None, Some(&old), Some(&new)] {
            let verification = recorder.verify_against(&checkpoint, key).await.unwrap();
            assert_eq!(verification.problems, []);
            let [change] = &verification.key_changes[..] else { unreachable!() };
            assert_eq!((&change.key, &*change.by), (&new.to_string(), "auditor"));
        }
    }
}

#[tokio::test]
async fn another_s_new_key_signs_nothing_for_the_owner_or_an_auditor() {
    let site = Site::new();
    run(&site.open(), "a", "rm -rf /data").await;
    let checkpoint = site.open().checkpoint().await.unwrap();
    let key = site.open().verifying_key().await.unwrap();
    let forger = site.open_keyless().with_keys(KeyFolder::new(site.path("other")));
    assert!(matches!(forger.forget(&["a"], &order()).await, Err(Error::KeyMissing(_))));
    forger.replace_key(&order()).await.unwrap();
    forger.forget(&["a"], &order()).await.unwrap();

    assert!(matches!(site.open().checkpoint().await, Err(Error::OtherKey(_))));
    assert!(!site.open().verify().await.unwrap().ok);
    assert!(!site.open_keyless().verify_with(Some(&key)).await.unwrap().ok);
    for key in [Some(&key), None] {
        let verification = site.open_keyless().verify_against(&checkpoint, key).await.unwrap();
        assert!(!verification.allowing_erasures().ok);
    }
    assert_eq!(site.open().replace_key(&order()).await.unwrap(), key);
    assert!(matches!(site.open().checkpoint().await, Err(Error::Unsigned { .. })));
}
