//! Secrets in the agents' own files, and in other forms than their own.

use std::fs;

use serde_json::json;
use turnseal::ingest::{Skipped, SourceFile};
use turnseal::{Destroyed, Rules};

use crate::support::*;

async fn redact_sources(site: &Site, mask: bool) -> Vec<SourceFile> {
    let redacted: Destroyed = site.open().redact(None, secrets(), &order()).await.unwrap();
    site.open().redact_sources(None, &Rules::builtin(), &redacted, mask).await.unwrap()
}

#[tokio::test]
async fn an_agent_s_file_is_named_and_then_masked_so_that_it_stays_the_recorded_one() {
    let (site, secret) = (Site::new(), token(1));
    let text = transcript(ID, &["first", &secret]).replace('\n', "\r\n");
    site.import(&site.open(), ID, &text).await;
    site.import(&site.open(), FORK, &transcript(FORK, &["harmless"])).await;
    let path = site.path(format!("agent/{ID}.jsonl"));
    let told = |files: Vec<SourceFile>| {
        Vec::from_iter(files.into_iter().map(|file| (file.path, file.masked, file.skipped)))
    };
    assert_eq!(told(redact_sources(&site, false).await), [(path.clone(), false, None)]);
    assert_eq!(fs::read_to_string(&path).unwrap(), text);
    assert_eq!(told(redact_sources(&site, true).await), [(path.clone(), true, None)]);
    assert_eq!(fs::read_to_string(&path).unwrap(), text.replace(&secret, &masked(&secret)));
    assert_eq!(redact_sources(&site, true).await, []);

    let recorder = site.open();
    assert_ok(recorder.verify_sources(recorder.verify().await.unwrap()).await);
    let grown = transcript(ID, &["first", &masked(&secret), "on"]).replace('\n', "\r\n");
    let report = site.import(&recorder, ID, &grown).await;
    assert_eq!((report.records, report.notes.len()), (1, 0));
}

#[tokio::test]
async fn a_block_that_the_provider_signed_is_left_and_named() {
    let (site, secret) = (Site::new(), token(1));
    let block = json!({"type": "thinking", "thinking": secret, "signature": "Eq0"});
    let line = json!({"type": "assistant", "uuid": "a1", "sessionId": ID, "message": {"content": [block]}});
    site.import(&site.open(), ID, &format!("{}{line}\n", transcript(ID, &[&secret]))).await;
    let file = redact_sources(&site, true).await.remove(0);
    assert_eq!((file.masked, file.skipped), (true, Some(Skipped::Signed)));
    let expected = format!("{}{line}\n", transcript(ID, &[masked(&secret)]));
    assert_eq!(fs::read_to_string(file.path).unwrap(), expected);
    assert!(!site.holds(&secret));
    assert_ok(site.open().verify_sources(site.open().verify().await.unwrap()).await);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_file_that_is_open_or_is_not_the_recorded_one_is_left_and_named() {
    let (site, text) = (Site::new(), transcript(ID, &[token(1)]));
    site.import(&site.open(), ID, &text).await;
    let path = site.path(format!("agent/{ID}.jsonl"));
    let mut agent = std::process::Command::new("sleep");
    let mut agent = agent.arg("60").stdin(fs::File::open(&path).unwrap()).spawn().unwrap();
    let skipped = redact_sources(&site, true).await.remove(0).skipped;
    agent.kill().and_then(|()| agent.wait()).unwrap();
    assert_eq!((skipped, fs::read_to_string(&path).unwrap()), (Some(Skipped::InUse), text));

    let other = transcript(ID, &[format!("now {}", token(1))]);
    site.write(ID, &other);
    assert_eq!(redact_sources(&site, true).await[0].skipped, Some(Skipped::Differs));
    assert_eq!(fs::read_to_string(&path).unwrap(), other);
}

#[tokio::test]
async fn encoded_forms_of_a_secret_go_with_it_and_do_not_come_back() {
    let (site, password) = (Site::new(), "vT8q/Lz31+mKpW7xNc");
    let (in_url, in_base64) = ("vT8q%2FLz31%2BmKpW7xNc", "dTp2VDhxL0x6MzErbUtwVzd4TmM=");
    let prompts = [&format!("DB_PASSWORD={password}"), in_url, in_base64];
    site.import(&site.open(), ID, &transcript(ID, &prompts)).await;
    assert_eq!(site.open().redact(None, secrets(), &order()).await.unwrap().records, 3);
    assert_eq!(site.import(&site.open(), FORK, &transcript(FORK, &prompts[1..])).await.masked, 2);
    assert!(!site.holds(in_url) && !site.holds(&in_base64[4..24]));
}

#[tokio::test]
async fn a_weak_password_is_masked_only_where_it_is_a_password() {
    let site = Site::new();
    let prompts = ["postgres://app:shopfront2024@db/app", "Open /srv/shopfront2024/README"];
    site.import(&site.open(), ID, &transcript(ID, &prompts)).await;
    assert_eq!(site.open().redact(None, secrets(), &order()).await.unwrap().records, 1);
    site.import(&site.open(), FORK, &transcript(FORK, &prompts[1..])).await;
    assert!(!texts(&site.open(), ID).await[0].contains("shopfront"));
    for session in [ID, FORK] {
        assert_eq!(texts(&site.open(), session).await.last().unwrap(), prompts[1]);
    }
}

#[tokio::test]
async fn the_file_of_a_session_that_was_forgotten_and_resumed_is_masked_whole() {
    let (site, prompts) = (Site::new(), [token(1), token(2)]);
    site.import(&site.open(), ID, &transcript(ID, &prompts[..1])).await;
    site.open().forget(&[ID], &order()).await.unwrap();
    site.import(&site.open(), ID, &transcript(ID, &prompts)).await;
    let file = redact_sources(&site, true).await.remove(0);
    assert!(file.masked && !fs::read_to_string(file.path).unwrap().contains("ghp_"));
    assert_ok(site.open().verify_sources(site.open().verify().await.unwrap()).await);
}
