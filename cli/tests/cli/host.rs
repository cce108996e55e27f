//! `rpc`, `blob`, and what else serves hosts.

use serde_json::{Value, json};

use crate::support::Home;

fn call(id: u64, method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string() + "\r\n\r\n"
}

fn answers(home: &Home, input: &str) -> Vec<Value> {
    let output = home.run("rpc", input);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout)
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn rpc_answers_each_line_in_a_session_s_order_and_outlives_bad_ones() {
    let home = Home::new();
    let append = |id, expected: u64| {
        call(
            id,
            "append",
            json!({"session": "s", "events": [{"type": "turn_queued"}], "expected_seq": expected}),
        )
    };
    let lines = [
        "\u{feff}{\n".into(),
        "7\n".into(),
        call(1, "none", json!({})),
        call(2, "queue", json!({"sesion": "s"})),
        append(3, 0),
        append(4, 1),
        append(5, 1),
    ];
    let mut answers = answers(&home, &lines.concat());
    answers.sort_by_key(|answer| (answer["id"].as_u64(), answer["error"]["code"].as_i64()));
    let codes =
        Vec::from_iter(answers.iter().map(|answer| answer["error"]["code"].as_i64().unwrap_or(0)));
    assert_eq!(codes, [-32700, -32600, -32601, -32602, 0, 0, -32000]);
    assert_eq!(answers[6]["error"]["data"], json!({"kind": "conflict", "next_seq": 2}));
}

#[test]
fn a_batch_gets_one_answer_and_a_notification_none() {
    let notification =
        json!({"jsonrpc": "2.0", "method": "kv.put", "params": {"key": "k", "json": "1"}});
    let batch = format!("[{notification},{}]", call(1, "kv.get", json!({"key": "k"})).trim());
    let answers = answers(&Home::new(), &format!("{notification}\n{batch}"));
    assert_eq!(
        answers,
        [
            json!([{"jsonrpc": "2.0", "id": 1, "result": {"entry": {"key": "k", "version": 1, "json": "1"}}}])
        ]
    );
}

#[test]
fn a_blob_and_tags_can_be_read_back_with_commands() {
    let home = Home::new();
    let labels = json!([{"type": "metadata", "values": {"user": "u1"}, "tags": ["beta"]}]);
    let blob = json!({"session": "s", "base64": "/wBB", "name": "a.bin"});
    let stored = answers(
        &home,
        &(call(1, "blob.put", blob)
            + &call(2, "append", json!({"session": "s", "events": labels}))),
    );
    let digest = stored[0]["result"]["digest"].as_str().unwrap();
    assert_eq!(
        home.rows("blob s"),
        [json!({"digest": digest, "bytes": 3, "media_type": null, "name": "a.bin"})]
    );
    assert_eq!(home.run(&format!("blob s {}", &digest[..12]), "").stdout, b"\xff\0A");
    assert_eq!(home.rows("list --tag beta,user=u1")[0]["id"], "s");
    assert!(home.rows("list --tag beta,user=u2").is_empty());
}

#[test]
fn append_joins_a_character_whose_halves_come_on_two_lines() {
    let home = Home::new();
    let lines = [r"a\ud83c", r"\udf0a"]
        .map(|text| format!("{{\"type\":\"text_delta\",\"text\":\"{text}\"}}\n"));
    assert!(home.run("append s", &lines.concat()).status.success());
    assert_eq!(home.rows("show s")[0]["turns"][0]["items"][0]["text"], "a🌊");
}

#[test]
fn a_key_keeps_every_digit_of_a_number() {
    let (home, value) = (
        Home::new(),
        r#"{"a":[123456789012345678901234567890,-9223372036854775809],"b":0.12345678901234567890123}"#,
    );
    home.text(&format!("kv put k {value}"));
    home.text("kv export bdk");
    home.text("kv import bdk --store other");
    for command in ["kv get k", "kv list --json", "kv get k --store other"] {
        assert!(home.text(command).contains(value), "{command}");
    }
}
