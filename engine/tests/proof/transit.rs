//! Secrets on their way to another store, by a push or in a bundle.

use turnseal::team::PushOptions;
use turnseal::{Rules, SessionInfo, verify_bundle};

use crate::support::*;
use crate::team::{push, push_exact};

async fn vouched(site: &Site) -> u64 {
    let verification = site.open().verify().await.unwrap();
    assert_eq!(verification.problems, []);
    verification.logs.iter().map(|log| log.vouched).sum()
}

async fn leaks(site: &Site) -> Vec<(u64, String)> {
    let rows = site.open().secrets(None, &Rules::builtin()).await.unwrap().rows;
    rows.into_iter().map(|row| (row.seq, row.rule)).collect()
}

#[tokio::test]
async fn a_push_masks_secrets_still_tells_of_them_and_can_send_them_later() {
    for hub in Site::hubs() {
        let (laptop, colleague, secret) = (Site::new(), Site::new(), token(1));
        let text = transcript(ID, &["first", &secret, "last"]);
        laptop.import(&laptop.open(), ID, &text).await;
        assert_eq!(push(&laptop, &hub).await.masked, 1);
        assert_eq!(push(&laptop, &hub).await.unchanged, 1);
        assert_eq!(native(&laptop.open(), ID).await, text);
        colleague.open().pull(&hub.open()).await.unwrap();
        for copy in [&hub, &colleague] {
            assert!(!copy.has_anywhere(&secret[4..]));
            assert_eq!(native(&copy.open(), ID).await, text.replace(&secret, &masked(&secret)));
            assert_eq!((vouched(copy).await, leaks(copy).await), (1, leaks(&laptop).await));
            assert_eq!(findings(&copy.open(), "secret").await.len(), 1);
            assert_eq!(findings(&copy.open(), "record-erased").await.len(), 0);
        }

        let checkpoint = hub.open().checkpoint().await.unwrap();
        assert_eq!(push_exact(&laptop, &hub).await.sessions, 1);
        assert_eq!(push(&laptop, &hub).await.unchanged, 1);
        assert_eq!((native(&hub.open(), ID).await, vouched(&hub).await), (text, 0));
        assert_eq!(texts(&hub.open(), ID).await[1], secret);
        assert_eq!(leaks(&hub).await, leaks(&laptop).await);
        assert_ok(hub.open().verify_against(&checkpoint, None).await);
    }
}

#[tokio::test]
async fn a_session_that_grows_is_masked_in_every_push() {
    for hub in Site::hubs() {
        let laptop = Site::new();
        for n in 0..4 {
            say(&laptop.open(), "a", "harmless").await;
            push(&laptop, &hub).await;
            say(&laptop.open(), "a", &token(n)).await;
            assert_eq!(push(&laptop, &hub).await.masked, 1);
        }
        assert!(!hub.has_anywhere("ghp_"));
        assert_eq!((vouched(&hub).await, texts(&hub.open(), "a").await.len()), (4, 8));
    }
}

#[tokio::test]
async fn a_bundle_masks_what_a_relative_has_named_and_still_verifies() {
    let (site, other, password) = (Site::new(), Site::new(), "vT8qLz31mKpW7xNc");
    let info = SessionInfo { parent: Some(id("parent")), ..SessionInfo::default() };
    say(&site.open(), "parent", &format!("DB_PASSWORD={password}")).await;
    site.open().create(&id("helper"), info).await.unwrap();
    say(&site.open(), "helper", &format!("Signed in with {password}")).await;
    let (path, key) = (site.path("out"), site.open().verifying_key().await.unwrap());
    assert_eq!(site.open().bundle(&["helper"], &path).await.unwrap().masked, 1);
    assert!(!holds(&std::fs::read(&path).unwrap(), password) && site.holds(password));
    let verification = verify_bundle(&path, Some(&key)).await.unwrap();
    assert_eq!((verification.ok, verification.logs[0].vouched), (true, 1));
    other.open().import(&[path], Default::default()).await.unwrap();
    assert_eq!((vouched(&other).await, leaks(&other).await.len()), (1, 1));
}

#[tokio::test]
async fn a_sender_s_own_rule_cannot_hide_a_command_from_the_team_s_audit() {
    let (laptop, hub, mut options) = (Site::new(), Site::new(), PushOptions::default());
    options.mask = Rules::from_toml("[[rule]]\nname = 'x'\npattern = 'push --force'").ok();
    run(&laptop.open(), "a", "git push --force").await;
    laptop.open().push_with(&hub.open(), &options).await.unwrap();
    assert_eq!(findings(&hub.open(), "record-erased").await.len(), 1);
}

#[tokio::test]
async fn a_secret_that_is_split_between_two_pushes_does_not_stay_in_the_copy() {
    let (laptop, hub, secret) = (Site::new(), Site::new(), token(1));
    let mut writer = laptop.open().lock(&id("a")).await.unwrap();
    let mut turn = writer.begin("Show it").await.unwrap();
    for (piece, waits) in
        [("It is ", 0), (&secret[..20], 1), (&secret[20..38], 0), (&secret[38..], 0)]
    {
        turn.text(piece).await.unwrap();
        turn.durable().await.unwrap();
        assert_eq!(push(&laptop, &hub).await.waiting.len(), waits, "{piece}");
        assert!(!hub.holds(&secret[..12]));
    }
    let shown = laptop.open().with_masking(Rules::builtin());
    assert_eq!(texts(&hub.open(), "a").await, texts(&shown, "a").await);
    assert_ok(hub.open().verify().await);
}
