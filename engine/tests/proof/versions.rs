//! A file that its agent rewrites at each turn is stored by what it gains.

use std::fs;

use serde_json::{Value, json};
use turnseal::{AuditRules, Filter, Recorder, Redact, Rules, View};

use crate::support::*;

fn turn(number: usize, prompt: &str) -> [Value; 2] {
    let timestamp = format!("2026-07-01T{:02}:{:02}:00Z", number / 60, number % 60);
    let call = json!({"id": format!("c{number}"), "name": "run_shell_command", "args": {"command": format!("make {number}")}, "status": "success"});
    [
        json!({"id": format!("u{number}"), "timestamp": timestamp, "type": "user", "content": prompt}),
        json!({"id": format!("g{number}"), "timestamp": timestamp, "type": "gemini", "content": noise(number as u64, 600),
            "model": "pro", "tokens": {"input": 10, "output": 1}, "toolCalls": [call]}),
    ]
}

/// A Gemini CLI chat, with every version that was written.
struct Chat {
    site: Site,
    messages: Vec<Value>,
    versions: Vec<String>,
    is_indented: bool,
}

impl Chat {
    async fn of(turns: usize, is_indented: bool) -> Self {
        let mut chat =
            Self { site: Site::new(), messages: Vec::new(), versions: Vec::new(), is_indented };
        chat.go_on(turns).await;
        chat
    }

    async fn go_on(&mut self, turns: usize) {
        for _ in 0..turns {
            self.say("Go on").await;
        }
    }

    async fn say(&mut self, prompt: &str) {
        self.messages.extend(turn(self.versions.len(), prompt));
        self.save().await;
    }

    async fn save(&mut self) {
        let updated = format!("2026-07-02T00:00:00.{:03}Z", self.versions.len());
        let chat = json!({"sessionId": ID, "projectHash": "0", "startTime": "2026-07-01T00:00:00Z", "lastUpdated": updated, "messages": self.messages});
        let text = if self.is_indented { format!("{chat:#}") } else { chat.to_string() };
        let path = self.site.path("session-1.json");
        fs::write(&path, &text).unwrap();
        self.versions.push(text);
        assert_eq!(self.site.open().import(&[path], Default::default()).await.unwrap().sessions, 1);
    }

    fn stored_bytes(&self) -> usize {
        let files = self.site.files().into_iter();
        files
            .filter(|(path, _)| path.starts_with(self.site.path("store/logs")))
            .map(|(_, bytes)| bytes.len())
            .sum()
    }
}

async fn version(recorder: &Recorder, generation: usize) -> turnseal::Result<String> {
    let mut view = View::default();
    view.generation = Some(generation as u32);
    let (mut file, mut bytes) = (recorder.session_in(ID, view).await?.native(None)?, Vec::new());
    while let Some(pieces) = file.next().await? {
        bytes.extend(pieces.concat());
    }
    Ok(String::from_utf8(bytes).unwrap())
}

#[tokio::test]
async fn every_version_comes_back_and_everything_counts_once() {
    for is_indented in [true, false] {
        let mut chat = Chat::of(30, is_indented).await;
        let before = chat.stored_bytes();
        chat.go_on(1).await;
        assert!(chat.stored_bytes() - before < chat.versions[30].len() / 8);
        let recorder = chat.site.open();
        for generation in [1, 2, 3, 17, 30, 31] {
            assert_eq!(
                version(&recorder, generation).await.unwrap(),
                chat.versions[generation - 1]
            );
        }
        let session = recorder.session(ID).await.unwrap();
        let summary = session.summary();
        assert_eq!((summary.turns, summary.tool_calls, summary.usage.input), (31, 31, 310));
        assert_eq!(summary.sources[30].bytes as usize, chat.versions[30].len());
        assert_eq!(commands(&recorder).await, Vec::from_iter((0..31).map(|n| format!("make {n}"))));
        assert_eq!(texts(&recorder, ID).await[3 * 7 + 1], noise(7, 600));
        let mut view = View::default();
        view.generation = Some(17);
        assert_eq!(recorder.session_in(ID, view).await.unwrap().outline().len(), 17);
        assert_ok(recorder.verify().await);
    }
}

#[tokio::test]
async fn what_a_later_version_drops_or_changes_stays_on_record() {
    let mut chat = Chat::of(9, true).await;
    chat.messages[7]["toolCalls"][0]["args"]["command"] = "true".into();
    chat.save().await;
    chat.messages[3]["timestamp"] = "2020-01-01T00:00:00Z".into();
    chat.save().await;
    chat.messages.drain(10..12);
    chat.go_on(3).await;
    let recorder = chat.site.open();
    let rows = recorder.commands(&Filter::default()).await.unwrap().rows;
    let erased = rows.iter().filter(|row| row.place.erased).map(|row| &*row.command);
    assert_eq!(Vec::from_iter(erased), ["make 3", "make 5"]);
    assert_eq!(native(&recorder, ID).await, chat.versions[13]);
    assert_ok(recorder.verify().await);
}

#[tokio::test]
async fn a_secret_is_masked_and_redacted_in_every_version() {
    for is_indented in [true, false] {
        let (mut chat, hub, secret) = (Chat::of(4, is_indented).await, Site::new(), token(1));
        chat.say(&format!("Use {secret}")).await;
        chat.go_on(5).await;
        let recorder = chat.site.open();
        let (rules, all) = (AuditRules::builtin().unwrap(), Filter::default());
        let found = recorder.audit(&all, &rules, &Rules::builtin()).await.unwrap().rows;
        assert_eq!(
            found[0].turn.as_ref(),
            Some(&recorder.session(ID).await.unwrap().outline()[4].id)
        );

        let shown = chat.versions[9].replace(&secret, &masked(&secret));
        let masking = recorder.clone().with_masking(Rules::builtin());
        assert!(texts(&masking, ID).await.contains(&format!("Use {}", masked(&secret))));
        recorder.push(&hub.open(), &[], false).await.unwrap();
        assert!(!hub.holds(&secret));
        assert_eq!(native(&hub.open(), ID).await, shown);

        recorder.redact(None, secrets(), &order()).await.unwrap();
        assert_eq!(native(&recorder, ID).await, shown);
        chat.go_on(1).await;
        assert!(!chat.site.holds(&secret));
        if is_indented {
            let session = recorder.session(ID).await.unwrap();
            let copied = session.outline()[0].first.seq;
            let by_number =
                recorder.redact(Some(ID), Redact::Records(vec![copied..=copied]), &order()).await;
            assert!(by_number.unwrap_err().to_string().contains("only repeats"));
        }
        // A pattern must not reach into the copy records.
        assert_eq!(recorder.redact(None, literal("records"), &order()).await.unwrap().records, 0);
        assert_ok(recorder.verify().await);
    }
}

#[tokio::test]
async fn after_a_loss_the_file_is_stored_whole_again() {
    let mut chat = Chat::of(3, true).await;
    chat.say(&noise(99, 40_000)).await;
    chat.go_on(3).await;
    let segment = chat.site.largest("seg");
    let mut bytes = fs::read(&segment).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle..middle + 64].fill(0);
    fs::write(segment, bytes).unwrap();
    assert!(version(&chat.site.open(), 7).await.is_err());

    fs::remove_file(chat.site.path("session-1.json")).unwrap();
    chat.site.open().repair(&[], &order()).await.unwrap();
    assert!(!findings(&chat.site.open(), "record-erased").await.is_empty());
    assert!(version(&chat.site.open(), 7).await.is_err());
    assert!(commands(&chat.site.open()).await.contains(&"make 6".to_owned()));
    chat.go_on(2).await;
    assert_eq!(native(&chat.site.open(), ID).await, chat.versions[8]);
    assert_eq!(version(&chat.site.open(), 3).await.unwrap(), chat.versions[2]);
}
