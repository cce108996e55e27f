//! Every kind of secret in every kind of place. All secrets here are made up as the tests run.
#![allow(clippy::unwrap_used)]

use proptest::prelude::*;
use serde_json::{Value, json};
use turnseal_core::{Event, FormatCode, Record, StrandId, Timestamp};
use turnseal_secrets::{Barred, Finder, Rules, Scan, Scanner, stands_for};

fn noise(len: usize) -> String {
    "Zq7xK2mV9pL4tR8wB3nY6cD1fH5jS0gA".chars().cycle().take(len).collect()
}

/// Each rule, a text that holds its secret, and the part that must not survive.
fn planted() -> Vec<(&'static str, String, String)> {
    let token = |rule, prefix: &str, body: String| (rule, format!("use {prefix}{body} now"), body);
    let around = |rule, before: &str, body: &str, after: &str| {
        (rule, format!("{before}{body}{after}"), body.to_owned())
    };
    let pem = |edge| format!("-----{edge} RSA PRIVATE KEY-----");
    vec![
        token("anthropic-key", "sk-ant-api03-", noise(95)),
        token("openai-key", "sk-proj-", noise(60)),
        token("openai-key", "sk-", noise(48)),
        token("aws-access-key", "AKIA", noise(16).to_uppercase()),
        token("google-key", "AIza", noise(35)),
        token("github-token", "ghp_", noise(36)),
        token("github-token", "github_pat_", noise(82)),
        token("gitlab-token", "glpat-", noise(20)),
        token("slack-token", "xoxb-1234-", noise(24)),
        token("stripe-key", "sk_live_", noise(24)),
        token("huggingface-token", "hf_", noise(34)),
        token("npm-token", "npm_", noise(36)),
        token("jwt", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.", noise(43)),
        around(
            "private-key",
            &format!("{}\n{}\n", pem("BEGIN"), "A".repeat(64)),
            &noise(64),
            &format!("\nAb==\n{}\n", pem("END")),
        ),
        around(
            "private-key",
            &format!("     1\u{2192}{}\r\n     2\u{2192}", pem("BEGIN")),
            &noise(64),
            "\r\n",
        ),
        around("url-password", "postgres://app:", "s3cr@t-horse", "@db.internal/app"),
        around("authorization-header", "curl -H 'Authorization: Bearer ", &noise(30), "'"),
        around("env-assignment", "A=1\nDB_PASSWORD=", "correcthorse", "\nB=2"),
        around("env-assignment", "export SERVICE_TOKEN=\"", "k9/\u{e9}\\x 77-aa", "\""),
        around("github-token", "\u{1b}[01;31m\u{1b}[Kghp_", &noise(36), "\u{1b}[m"),
        around("url-password", "https://", &noise(32), "@github.com/a/b"),
        around("url-password", "amqp://app:", "Zq7x/K2mV9pL", "@queue"),
        around("password-option", "curl -s -u app:", "Zq7xK2mV9", " localhost"),
        around("password-option", "tool --api-key ", &noise(20), ""),
        around("env-assignment", "PASSWORD1=", "$Tr0ub\"4dor3", "\n"),
        around("env-assignment", "Server=db;Pwd=", "Zq7xK2mV9", ";Uid=app"),
        around("env-assignment", "const API_KEY: &str = \"", &noise(20), "\";"),
        around("env-assignment", "os.environ[\"API_KEY\"] = \"", &noise(20), "\""),
        around("env-assignment", "- name: DB_PASSWORD\n  value: ", "correcthorse", "\n"),
        around("env-assignment", "aws_secret_access_key = ", &noise(40), "\n"),
        around("env-assignment", "{\"apiKey\": \"", &noise(20), "\"}"),
    ]
}

fn file(format: u16, bytes: &[u8], piece: usize) -> Vec<Record> {
    let strand = StrandId { source: 1, generation: 1 };
    let record = |bytes: &[u8]| {
        Record::native(Timestamp::default(), FormatCode(format), strand, bytes.to_vec().into())
    };
    bytes.chunks(piece).map(record).collect()
}

fn events(events: impl IntoIterator<Item = Event>) -> Vec<Record> {
    events.into_iter().map(|event| Record::event(Timestamp::default(), &event)).collect()
}

/// Each way in which `text` can lie in records.
fn places(text: &str) -> Vec<(&'static str, Vec<Record>)> {
    let line = |value: Value| format!("{value}\n");
    let plain = line(json!({"type": "user", "toolUseResult": {"originalFile": text}}));
    let escaped: String = text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
    let wide = |to: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{plain}").encode_utf16().flat_map(to).collect::<Vec<_>>()
    };
    let nested = json!({"arguments": json!({"cmd": json!([text]).to_string()}).to_string()});
    let between = |c: char| {
        [
            Event::text(c),
            Event::ReasoningDelta { turn: None, text: "hm".into() },
            Event::Custom { name: "tick".into(), data: Value::Null },
        ]
    };
    vec![
        ("a line", file(1, plain.as_bytes(), 1 << 20)),
        ("a line in pieces", file(1, plain.as_bytes(), 7)),
        ("a torn line", file(1, &plain.as_bytes()[..plain.len() - 4], 1 << 20)),
        ("escapes", file(1, format!("{{\"a\":\"{escaped}\"}}\r\n").as_bytes(), 1 << 20)),
        ("JSON in JSON", file(3, line(nested).as_bytes(), 1 << 20)),
        ("a key", file(1, line(json!({text: 1})).as_bytes(), 1 << 20)),
        ("an id", file(1, line(json!({"id": text})).as_bytes(), 1 << 20)),
        ("UTF-16LE", file(1, &wide(u16::to_le_bytes), 9)),
        ("UTF-16BE", file(1, &wide(u16::to_be_bytes), 1 << 20)),
        ("a side file", file(0, text.as_bytes(), 5)),
        ("a prompt", events([Event::prompt(text)])),
        ("deltas", events(text.chars().map(Event::text))),
        ("deltas among other events", events(text.chars().flat_map(between))),
    ]
}

fn scan(finder: Finder, records: &[Record]) -> Scan {
    let mut scanner = Scanner::new(vec![finder]);
    (0..).zip(records).for_each(|(seq, record)| scanner.feed(seq, record));
    scanner.finish()
}

fn masked(finder: Finder, records: &[Record]) -> Vec<Record> {
    let scan = scan(finder, records);
    let each = (0..).zip(records).map(|(seq, record)| match scan.masked.get(&seq) {
        Some(payload) => record.masked(payload.clone()),
        None => record.clone(),
    });
    each.collect()
}

fn joined(records: &[Record]) -> Vec<u8> {
    records.iter().flat_map(|record| record.payload.to_vec()).collect()
}

fn is_json(bytes: &[u8]) -> bool {
    serde_json::Deserializer::from_slice(bytes).into_iter::<Value>().all(|value| value.is_ok())
}

#[test]
fn every_secret_is_found_and_masked_in_every_place() {
    let rules = Rules::builtin();
    for (rule, text, secret) in planted() {
        let literal = Rules::literal(&secret).unwrap();
        for (place, records) in places(&text) {
            let case = format!("{rule} in {place}");
            let finds = scan(Finder::Rules(&rules), &records).finds;
            let is_it = |find: &turnseal_secrets::Find| {
                String::from_utf8_lossy(&find.text).contains(&secret) && find.rule == rule
            };
            assert!(finds.iter().any(is_it), "{case}: {finds:?}");
            assert!(finds.iter().all(|find| !find.hint().contains(&secret[..8])), "{case}");

            let after = masked(Finder::Rules(&rules), &records);
            assert_eq!(scan(Finder::Rules(&literal), &after).finds, [], "{case}");
            assert_eq!(scan(Finder::Rules(&rules), &after).finds, [], "{case}");
            assert!(stands_for(&joined(&after), &joined(&records)), "{case}");
            assert!(is_json(&joined(&after)) || !is_json(&joined(&records)), "{case}");
        }
    }
}

#[test]
fn a_key_in_a_list_of_lines_and_a_password_in_a_field_are_found() {
    let lines = json!({"lines": ["+-----BEGIN PRIVATE KEY-----", format!("+{}", noise(64)), "+-----END PRIVATE KEY-----"], "env": {"PGPASSWORD": "tr0ub4dor"}});
    let after = joined(&masked(
        Finder::Rules(&Rules::builtin()),
        &file(1, lines.to_string().as_bytes(), 999),
    ));
    let after: Value = serde_json::from_slice(&after).unwrap();
    assert_eq!(after["lines"][1], format!("[redacted]{}", "*".repeat(55)));
    assert_eq!(after["env"]["PGPASSWORD"], "*********");
}

#[test]
fn code_and_examples_raise_no_alarm() {
    let blob = format!("{0}-sk-{0}_AIza{0}", noise(40));
    for text in [
        "API_KEY=$OPENAI_API_KEY",
        "TOKEN=${{ secrets.TOKEN }}",
        "API_KEY=your-key-here",
        "PASSWORD=\nNEXT=value123",
        "password = input(\"Password1: \")",
        "let token = self.next_token2();",
        "sort_key = 'created_at1'",
        "SECRET_KEY=os.environ['SECRET1']",
        "MAX_TOKEN=12345678",
        "SSH_KEY_PATH=keys/id_ed25519",
        "PWD=/home/dev/app1",
        "password: string;",
        "https://user:password@host",
        "http://localhost:8080/a@b",
        "task-implementation0123456789abcdef",
        "if line == \"-----BEGIN PRIVATE KEY-----\" then",
        "monkey=banana12345",
        "password = hashed_password2",
        "password: Base64String,",
        "PASSWORD_MIN_LEN=123456",
        "{\"password\": \"Password is required!\"}",
        &blob,
    ] {
        assert_eq!(
            scan(Finder::Rules(&Rules::builtin()), &events([Event::prompt(text)])).finds,
            [],
            "{text}"
        );
    }
}

#[test]
fn a_file_adds_rules_switches_them_off_and_allows_values() {
    let toml = "disable = ['npm-token']\nallow = ['^ghp_Zq7']\n[[rule]]\nname = 'badge'\npattern = 'badge (?<secret>\\d+)'";
    let text = format!("npm_{0} ghp_{0} gho_{0} badge 4711", noise(36));
    let finds =
        scan(Finder::Rules(&Rules::from_toml(toml).unwrap()), &events([Event::prompt(text)])).finds;
    let found: Vec<_> = finds.iter().map(|find| (&*find.rule, &find.text[..4])).collect();
    assert_eq!(found, [("github-token", &b"gho_"[..]), ("badge", b"4711")]);
}

#[test]
fn a_pattern_reaches_a_tools_numbers_and_keys_and_not_the_records_own() {
    let line = json!({"tokens": 48213377, "input": {"pin": 48213377, "tokens": 1}}).to_string();
    let after = joined(&masked(
        Finder::Rules(&Rules::pattern("4821|tokens").unwrap()),
        &file(1, line.as_bytes(), 7),
    ));
    assert_eq!(after, br#"{"tokens":48213377,"input":{"pin":"******","******":1}}"#);
    let mut known = turnseal_secrets::MaskedLines::default();
    known.insert(&after);
    assert_eq!(
        known.mask(format!("{line}\r\n").as_bytes()).unwrap(),
        [&after, &b"\r\n"[..]].concat()
    );
    assert_eq!(known.mask(line.replace("pin", "pun").as_bytes()), None);
}

#[test]
fn all_text_leaves_what_a_decoder_needs() {
    let line = json!({"type": "assistant", "uuid": "u1", "message": {"content": [{"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "ls", "name": "Ada"}}]}});
    let after = joined(&masked(Finder::AllText, &file(1, line.to_string().as_bytes(), 999)));
    assert_eq!(
        String::from_utf8(after).unwrap(),
        line.to_string().replace("\"ls\"", "\"**\"").replace("Ada", "***")
    );
}

#[test]
fn a_fingerprint_finds_its_text_under_its_key_alone() {
    let (mut barred, mut other) = (Barred::new([1; 32]), Barred::new([2; 32]));
    let bar = barred.bar(b"open sesame").unwrap();
    barred.insert(bar.clone());
    other.insert(bar);
    for (place, records) in places("say open sesame, not open sesamy") {
        assert_eq!(scan(Finder::Barred(&barred), &records).finds.len(), 1, "{place}");
        assert_eq!(scan(Finder::Barred(&other), &records).finds, [], "{place}");
    }
}

proptest! {
    #[test]
    fn any_pattern_keeps_json_whole_and_comes_to_rest(
        text in r#"[ab"\\{}\[\]:,\n\x00é😀*1 ]{0,24}"#,
        pattern in prop::sample::select(vec![".", "(?s).+", "a.*b", r"\\", "(?-u:[^a]{2})", "\"", r"\w+", "red"]),
    ) {
        let rules = Rules::pattern(pattern).unwrap();
        for (place, records) in places(&text) {
            let after = masked(Finder::Rules(&rules), &records);
            prop_assert!(stands_for(&joined(&after), &joined(&records)), "{place}");
            prop_assert!(is_json(&joined(&after)) || !is_json(&joined(&records)) || place == "a side file", "{place}");
            let again = masked(Finder::Rules(&rules), &after);
            prop_assert!(stands_for(&joined(&again), &joined(&records)), "{place}");
        }
    }
}
