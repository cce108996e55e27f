//! Every kind of secret in every kind of place. All secrets here are made up as the tests run.
#![allow(clippy::unwrap_used)]

use proptest::prelude::*;
use serde_json::{Value, json};
use turnseal_core::{Event, FormatCode, Record, RecordKind, Timestamp, TrackId};
use turnseal_secrets::{Finder, Fingerprints, Rules, Scan, Scanner, stands_for};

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
        around("github-token", "a \u{1b}[01;31mghp_\u{1b}[m\u{1b}[K", &noise(36), " b"),
        around("github-token", "It is ghp\\_", &noise(36), "."),
        around("url-password", "https://", &noise(32), "@github.com/a/b"),
        around("url-password", "amqp://app:", "Zq7x/K2mV9pL", "@queue"),
        around("password-option", "curl -s -u app:", "Zq7xK2mV9", " localhost"),
        around("password-option", "tool --api-key ", &noise(20), ""),
        around("env-assignment", "PASSWORD1=", "$Tr0ub\"4dor3", "\n"),
        around("connection-string", "Server=db;Pwd=", "Zq7xK2mV9", ";Uid=app"),
        around("env-assignment", "const API_KEY: &str = \"", &noise(20), "\";"),
        around("env-assignment", "os.environ[\"API_KEY\"] = \"", &noise(20), "\""),
        around("env-assignment", "- name: DB_PASSWORD\n  value: ", "correcthorse", "\n"),
        around("env-assignment", "aws_secret_access_key = ", &noise(40), "\n"),
        around("env-assignment", "{\"apiKey\": \"", &noise(20), "\"}"),
    ]
}

fn file(format: u16, bytes: &[u8], piece: usize) -> Vec<Record> {
    let track = TrackId { source: 1, generation: 1 };
    let record = |bytes: &[u8]| {
        Record::native(Timestamp::default(), FormatCode(format), track, bytes.to_vec().into())
    };
    bytes.chunks(piece).map(record).collect()
}

fn by_lines(text: &str) -> Vec<Record> {
    text.split_inclusive('\n').flat_map(|line| file(13, line.as_bytes(), usize::MAX)).collect()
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
    let document = json!({"steps": [{"n": [1, 2], "arguments": {"a": [text, null]}}], "z": {}});
    let spread = format!("{document:#}");
    let wide_spread: Vec<u8> = spread.encode_utf16().flat_map(u16::to_be_bytes).collect();
    vec![
        ("a document", by_lines(&spread)),
        ("a document in pieces", file(13, spread.replace('\n', "\r\n").as_bytes(), 7)),
        ("a document in UTF-16", file(13, &wide_spread, 2)),
        ("a document on one line", by_lines(&document.to_string())),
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
fn a_document_is_masked_alike_in_any_layout() {
    let key = ["-----BEGIN PRIVATE KEY-----", &noise(64), "-----END PRIVATE KEY-----"];
    let arguments = json!({"pin": 48213377, "pins": [48213377], "status": "ada", "key": key});
    let step = json!({"step_id": 48213377, "source": "agent", "ids": [48213377, true], "arguments": arguments});
    let document = json!({"$set": {"steps": [step]}, "env": {"PGPASSWORD": "tr0ub4dor"}});
    let (builtin, pattern) = (Rules::builtin(), Rules::pattern(r"4821|ada|[\[\]{},]").unwrap());
    for finder in [Finder::Rules(&builtin), Finder::Rules(&pattern), Finder::AllText] {
        let after = |text: String| -> Value {
            serde_json::from_slice(&joined(&masked(finder, &by_lines(&text)))).unwrap()
        };
        let compact = after(document.to_string());
        assert_ne!(compact, document);
        assert_eq!(compact["$set"]["steps"][0]["source"], "agent");
        assert_eq!(after(format!("{document:#}")), compact);
    }
}

#[test]
fn one_line_of_a_document_is_masked_without_harm_to_the_rest() {
    let records = by_lines(&format!("{:#}", json!({"a": [{"b": "text"}, 12, null], "c": {}})));
    let each = records.chunks(1).flat_map(|line| masked(Finder::AllText, line));
    let after: Value = serde_json::from_slice(&joined(&each.collect::<Vec<_>>())).unwrap();
    assert_eq!(after, json!({"a": [{"b": "****"}, 12, null], "c": {}}));
}

/// A line of each protocol that carries `piece` of the text called `id`, and the path to the piece.
fn deltas(id: &str, piece: &str) -> Vec<(Value, &'static str)> {
    let claude = |key: &str| {
        let event = json!({"type": "content_block_delta", "index": 0, "delta": {"type": format!("{key}_delta"), key: piece}});
        json!({"type": "stream_event", "event": event, "parent_tool_use_id": id, "uuid": piece.len().to_string()})
    };
    let update =
        json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": piece}});
    vec![
        (claude("text"), "/event/delta/text"),
        (claude("thinking"), "/event/delta/thinking"),
        (claude("partial_json"), "/event/delta/partial_json"),
        (
            json!({"method": "item/agentMessage/delta", "params": {"itemId": id, "delta": piece}}),
            "/params/delta",
        ),
        (json!({"id": "0", "msg": {"type": format!("{id}_delta"), "delta": piece}}), "/msg/delta"),
        (
            json!({"method": "session/update", "params": {"sessionId": id, "update": update}}),
            "/params/update/content/text",
        ),
        (
            json!({"type": "message.part.delta", "properties": {"partID": id, "delta": piece}}),
            "/properties/delta",
        ),
        (
            json!({"type": "session.text.delta", "data": {"assistantMessageID": id, "delta": piece}}),
            "/data/delta",
        ),
        (
            json!({"type": "session.compaction.delta", "data": {"sessionID": id, "text": piece}}),
            "/data/text",
        ),
    ]
}

#[test]
fn no_piece_of_a_secret_outlasts_masking_in_any_agents_deltas() {
    let rules = Rules::builtin();
    let wrapped =
        |line: &Value| json!({"ts": "2026-07-01T10:00:00Z", "from": "agent", "message": line});
    for (number, (rule, text, secret)) in planted().into_iter().enumerate() {
        let chars: Vec<char> = text.chars().collect();
        for (shape, (_, path)) in deltas("", "").into_iter().enumerate() {
            let framing = (number + shape) % 4;
            let mut records = Vec::new();
            for piece in chars.chunks(5).map(String::from_iter) {
                let [own, other] = [("own", &*piece), ("other", "hm ")]
                    .map(|(id, piece)| deltas(id, piece).swap_remove(shape).0);
                for line in [own, other, json!({"type": "ping"})] {
                    records.extend(by_lines(&match framing {
                        0 => format!("{line}\n"),
                        1 => format!("data: {line}\r\n"),
                        _ => format!("{}\n", wrapped(&line)),
                    }));
                }
            }
            for record in records.iter_mut().filter(|_| framing == 3) {
                record.kind = RecordKind::ASIDE;
            }
            let (case, after) =
                (format!("{rule} at {path}"), masked(Finder::Rules(&rules), &records));
            let piece = |record: &Record| {
                let line = record.payload.strip_prefix(b"data: ").unwrap_or(&record.payload);
                let line: Value = serde_json::from_slice(line).unwrap();
                line.get("message")
                    .unwrap_or(&line)
                    .pointer(path)
                    .unwrap()
                    .as_str()
                    .unwrap()
                    .to_owned()
            };
            let read: String = after.iter().step_by(3).map(piece).collect();
            let (before, rest) = text.split_once(&secret).unwrap();
            let left = read.replace("[redacted]", "").replace('*', "");
            assert!(left.len() <= before.len() + rest.len(), "{case}: {read}");
            assert!(after.iter().skip(1).step_by(3).all(|record| !record.is_masked), "{case}");
            assert!(stands_for(&joined(&after), &joined(&records)), "{case}");
            assert_eq!(scan(Finder::Rules(&rules), &after).finds, [], "{case}");
        }
    }
}

#[test]
fn a_tools_input_is_read_as_json_and_ends_with_its_block() {
    let event = |event: Value| format!("{}\n", json!({"type": "stream_event", "event": event}));
    let block = |key: &str, text: &str| {
        let delta = |c: char| json!({"type": "content_block_delta", "index": 0, "delta": {key: c}});
        let start = json!({"type": "content_block_start", "index": 0});
        [start].into_iter().chain(text.chars().map(delta)).map(event).collect::<String>()
    };
    let lines = block("partial_json", r#"{"command": "A=1\nDB_PASSWORD=tr0ub\u0034dor"}"#)
        + &block("text", "DB_PASSWORD=correcthorse")
        + &block("text", "Done.");
    let finds = scan(Finder::Rules(&Rules::builtin()), &by_lines(&lines)).finds;
    let found: Vec<_> = finds.iter().map(|find| &find.text[..]).collect();
    assert_eq!(found, [&b"tr0ub4dor"[..], b"correcthorse"]);
}

#[test]
fn output_in_bytes_and_text_that_is_restated_as_it_grows_are_masked() {
    let text = format!("ghp_{} ok", noise(36));
    let (mut bytes, mut restated) = (String::new(), String::new());
    for end in 1..=text.len() {
        let (piece, part) = (&text[end - 1..end], json!({"type": "text", "text": &text[..end]}));
        let msg =
            json!({"type": "exec_command_output_delta", "call_id": "c", "chunk": piece.as_bytes()});
        bytes += &format!("{}\n", json!({"msg": msg}));
        restated += &format!("{}\n", json!({"properties": {"part": part, "delta": piece}}));
    }
    let after = |lines: &str, path: &str| -> Vec<Value> {
        let after = masked(Finder::Rules(&Rules::builtin()), &by_lines(lines));
        assert!(stands_for(&joined(&after), lines.as_bytes()));
        let value = |record: &Record| serde_json::from_slice::<Value>(&record.payload).unwrap();
        after.iter().map(|record| value(record).pointer(path).unwrap().clone()).collect()
    };
    let chunks = after(&bytes, "/msg/chunk");
    assert!(chunks[..40].iter().all(Value::is_string));
    assert_eq!(chunks[40..], [json!([32]), json!([111]), json!([107])]);
    for whole in after(&restated, "/properties/part/text") {
        let left = whole.as_str().unwrap().replace("[redacted]", "").replace('*', "");
        assert!(" ok".starts_with(&left), "{whole}");
    }
}

#[test]
fn a_server_sent_event_is_read_as_json() {
    let line = format!("data: {}\n", json!({"text": "DB_PASSWORD=tr0ub\"4dor\nB=2"}));
    let after = joined(&masked(Finder::Rules(&Rules::builtin()), &by_lines(&line)));
    assert_eq!(after, b"data: {\"text\":\"DB_PASSWORD=[redacted]*\\nB=2\"}\n");
}

#[test]
fn a_fingerprint_finds_its_text_under_its_key_alone() {
    let (mut known, mut other) = (Fingerprints::new([1; 32]), Fingerprints::new([2; 32]));
    let fingerprint = known.fingerprint(b"open sesame").unwrap();
    known.insert(fingerprint.clone());
    other.insert(fingerprint);
    for (place, records) in places("say open sesame, not open sesamy") {
        assert_eq!(scan(Finder::Fingerprints(&known), &records).finds.len(), 1, "{place}");
        assert_eq!(scan(Finder::Fingerprints(&other), &records).finds, [], "{place}");
    }
}

#[test]
fn only_a_secret_that_looks_random_or_a_named_text_is_distinctive() {
    let is_distinctive = |rules: &Rules, text: &str| {
        scan(Finder::Rules(rules), &events([Event::prompt(text)])).finds[0].is_distinctive()
    };
    let rules = Rules::builtin();
    for weak in [
        "postgres://app:ledger-app@db/main",
        "DB_PASSWORD=\"git push --force origin main\"",
        "DB_PASSWORD=--force-with-lease",
        "DB_PASSWORD=Summer2024!",
    ] {
        assert!(!is_distinctive(&rules, weak), "{weak}");
    }
    assert!(is_distinctive(&rules, "DB_PASSWORD=vT8qLz31mKpW7xNc"));
    assert!(is_distinctive(&rules, &format!("ghp_{}", "a1".repeat(18))));
    assert!(is_distinctive(&Rules::literal("ledger-app").unwrap(), "cd ledger-app"));
}

/// What is left of `text` in a prompt once `known` has masked it, without masks and line breaks.
fn left_by(known: &Fingerprints, text: &str) -> String {
    let after =
        masked(Finder::Fingerprints(known), &file(1, json!([text]).to_string().as_bytes(), 99));
    let [after]: [String; 1] = serde_json::from_slice(&joined(&after)).unwrap();
    after.replace("[redacted]", "").replace('*', "")
}

fn known_and_keyed(secret: &str) -> [Fingerprints; 2] {
    let mut keyed = Fingerprints::new([1; 32]);
    keyed
        .fingerprints(secret.as_bytes())
        .into_iter()
        .for_each(|fingerprint| keyed.insert(fingerprint));
    [Fingerprints::of(&[secret.into()]), keyed]
}

#[test]
fn no_bit_of_a_known_text_is_left_in_base64() {
    use base64::Engine;
    use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};

    // Two secrets that differ in every bit must leave the same remainder.
    let secrets = ["Zq7x>>>???K2mV9pL4tR8", "%\u{e}H\u{7}AAA@@@4M\u{12})F\u{f}3K\u{b}-G"];
    let finders = secrets.map(known_and_keyed);
    for (before, kind) in (0..60).flat_map(|before| [(before, 0), (before, 1)]) {
        for (width, end) in [(999, ""), (76, "\n"), (64, "\r\n"), (76, "\\n"), (64, "\n   2\t")] {
            let left = [0, 1].map(|which| {
                let plain = format!("{}{}@{}", "u".repeat(before), secrets[which], "z".repeat(9));
                let blob = [STANDARD, URL_SAFE_NO_PAD][before / 3 % 2].encode(plain);
                let lines = blob.as_bytes().chunks(width).map(String::from_utf8_lossy);
                left_by(&finders[which][kind], &Vec::from_iter(lines).join(end))
            });
            assert_eq!(left[0], left[1], "after {before} bytes, wrapped with {end:?}");
            assert!(left[0].contains("enp6") || left[0].contains(end), "{}", left[0]);
        }
    }
}

#[test]
fn a_known_text_is_found_in_a_url_and_through_colours_in_every_place() {
    for known in known_and_keyed("Zq7/x K+2\u{e9}~mV9=") {
        for form in [
            "Zq7%2Fx%20K%2B2%C3%A9~mV9%3D",
            "Zq7%2fx+K%2b2%c3%a9%7emV9%3d",
            "%5Aq7/x%20K+2%C3%A9~mV9=",
            "Zq7\u{1b}[31m/x K+2\u{e9}~mV9=",
        ] {
            let text = format!("?a=%20&b={form}&c=%21");
            assert_eq!(left_by(&known, &text), "?a=%20&b=&c=%21");
            for (place, records) in places(&text) {
                assert_eq!(scan(Finder::Fingerprints(&known), &records).finds.len(), 1, "{place}");
            }
        }
    }
}

proptest! {
    #[test]
    fn a_known_text_is_found_exactly_where_its_fingerprints_are(
        secret in r#"[ab/"\\é -]{8,12}|[ab/_-]{8,12}"#,
        before in r#"[ab"\\%2\n]{0,6}"#,
    ) {
        let [known, keyed] = known_and_keyed(&secret);
        for (place, records) in places(&format!("{before}{secret}{before}")) {
            let [known, keyed] = [&known, &keyed].map(|it| scan(Finder::Fingerprints(it), &records).masked);
            prop_assert_eq!(known, keyed, "{}", place);
        }
    }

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
