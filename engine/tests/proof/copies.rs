//! Copies of a store, which share its origin and its key until they are detached.

use std::fs;

use serde_json::json;
use turnseal::live::Inbox;
use turnseal::{Error, KeyFolder, Recorder};

use crate::support::*;

fn open(site: &Site, name: &str) -> Recorder {
    Recorder::open(site.path(name)).unwrap().with_keys(KeyFolder::new(site.path("keys")))
}

fn hook(site: &Site, prompt: &str) -> Inbox {
    let payload =
        json!({"hook_event_name": "UserPromptSubmit", "session_id": "h", "prompt": prompt});
    let inbox = Inbox::of_store(site.path("store"));
    inbox.put(payload.to_string().as_bytes()).unwrap();
    inbox
}

#[tokio::test]
async fn a_backup_is_bundled_without_harm_to_its_original() {
    for has_signed in [false, true] {
        let site = Site::new();
        say(&site.open(), "a", "first").await;
        if has_signed {
            site.open().checkpoint().await.unwrap();
        }
        say(&site.open(), "a", "second").await;
        site.open().backup(&site.path("backup")).await.unwrap();
        for (name, is_behind) in [("early", false), ("late", true)] {
            let bundled = open(&site, "backup").bundle(&["a"], &site.path(name)).await.unwrap();
            assert_eq!((bundled.records, bundled.diverged), (2, is_behind));
            assert_ok(turnseal::verify_bundle(&site.path(name), None).await);
            say(&site.open(), "a", name).await;
            site.open().checkpoint().await.unwrap();
        }

        // In its original's place, it is a rollback.
        fs::remove_dir_all(site.path("store")).unwrap();
        fs::rename(site.path("backup"), site.path("store")).unwrap();
        let refused = site.open().bundle(&["a"], &site.path("refused")).await;
        assert!(matches!(refused, Err(Error::Diverged(_))), "{refused:?}");
    }
}

#[tokio::test]
async fn a_copy_and_its_original_both_sign_and_push_once_one_is_detached() {
    for has_signed in [false, true] {
        let (site, hub) = (Site::new(), Site::new());
        say(&site.open(), "a", "shared").await;
        if has_signed {
            site.open().push(&hub.open(), &[], false).await.unwrap();
        }
        copy_folder(&site.path("store"), &site.path("copy"));
        say(&open(&site, "copy"), "a", "copy").await;
        match open(&site, "copy").checkpoint().await {
            Err(Error::Copied(original)) => assert!(has_signed && original.ends_with("store")),
            // Nothing tells the two apart until one has signed.
            signed => assert!(!has_signed && signed.is_ok(), "{signed:?}"),
        }

        open(&site, "copy").detach().await.unwrap();
        for name in ["store", "copy", "store", "copy"] {
            let store = open(&site, name);
            say(&store, "a", name).await;
            assert!(store.push(&hub.open(), &[], false).await.unwrap().refused.is_empty());
            assert_ok(store.verify_against(&store.checkpoint().await.unwrap(), None).await);
        }
        assert_eq!(texts(&open(&site, "copy"), "a").await, ["shared", "copy", "copy", "copy"]);

        // A store that is moved is no copy.
        fs::rename(site.path("store"), site.path("moved")).unwrap();
        say(&open(&site, "moved"), "a", "moved").await;
        open(&site, "moved").checkpoint().await.unwrap();
    }
}

#[tokio::test]
async fn a_detached_store_goes_on_where_it_was_and_keeps_erased_text_out() {
    let (site, other, secret) = (Site::new(), Site::new(), token(1));
    let (old, long) = (site.open(), [0, 1, 2].map(|n| noise(n, 700_000)));
    // One session loses records, with a secret that was redacted in them.
    let lossy = transcript(FORK, &[&secret, &long[0], &long[1], &long[2]]);
    site.import(&old, FORK, &lossy).await;
    site.import(&old, ID, &transcript(ID, &["one", &secret])).await;
    say(&other.open(), "theirs", &format!("use {secret} today")).await;
    other.open().push(&old, &[], false).await.unwrap();
    say(&old, "gone", "private").await;
    old.kv().put("key", &7).await.unwrap();
    old.collect(&hook(&site, "stored"), None).await.unwrap();
    old.redact(None, secrets(), &order()).await.unwrap();
    old.redact(None, literal("today"), &order()).await.unwrap();
    old.forget(&["gone"], &order()).await.unwrap();
    old.close().await.unwrap();
    let segment = site.largest("seg");
    let mut bytes = fs::read(&segment).unwrap();
    bytes[5000..5100].fill(0x55);
    fs::write(segment, bytes).unwrap();
    assert!(site.open().detach().await.is_err() && !site.path("store.detaching").exists());
    assert!(!site.open().repair(&[], &order()).await.unwrap().lost.is_empty());

    let (old, inbox) = (site.open(), hook(&site, "waiting"));
    let (signed, theirs) = (old.checkpoint().await.unwrap(), texts(&old, "theirs").await);
    let (lost, detached) = (texts(&old, FORK).await, old.detach().await.unwrap());
    assert!(old.append(&id("late"), &[turnseal::Event::prompt("refused")]).await.is_err());
    assert_ok(Recorder::open(&detached.former).unwrap().verify_against(&signed, None).await);

    let new = site.open();
    assert_ne!(new.checkpoint().await.unwrap().origin(), signed.origin());
    assert_eq!(new.kv().get("key").await.unwrap().unwrap().json, "7");
    assert_eq!((texts(&new, "theirs").await, texts(&new, FORK).await), (theirs, lost));
    hook(&site, "new");
    new.collect(&inbox, None).await.unwrap();
    assert_eq!(texts(&new, "h").await, ["stored", "waiting", "new"]);
    assert_eq!(site.import(&new, FORK, &lossy).await.records, 0);
    assert_eq!(site.import(&new, ID, &transcript(ID, &["one", &secret, &secret])).await.records, 1);
    assert_eq!(texts(&new, ID).await, ["one", &masked(&secret), &masked(&secret)]);
    assert_eq!(new.list().await.unwrap().sessions.len(), 4);
    assert!(!site.holds(&secret) && !site.holds("private") && !site.holds("today"));
    assert_ok(new.verify().await);
    new.bundle(&[ID, FORK], &site.path("bundle")).await.unwrap();
}
