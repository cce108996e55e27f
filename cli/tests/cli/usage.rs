//! Tokens and their cost.

use serde_json::{Value, json};

use crate::support::*;

const ORIGINAL: &str = "aaaa0000-0000-4000-8000-000000000001";
const FORK: &str = "bbbb0000-0000-4000-8000-000000000002";
const OTHER: &str = "cccc0000-0000-4000-8000-000000000003";

/// A prompt and its reply, whose id is `name`.
struct Exchange {
    name: &'static str,
    at: &'static str,
    model: &'static str,
    usage: Value,
}

fn transcript(home: &Home, session: &str, cwd: &str, exchanges: &[&Exchange]) {
    let (mut text, mut parent) = (String::new(), Value::Null);
    for Exchange { name, at, model, usage } in exchanges {
        let reply = json!({"id": name, "role": "assistant", "model": model, "usage": usage,
            "content": [{"type": "text", "text": "Done."}]});
        for message in [json!({"role": "user", "content": name}), reply] {
            let uuid = json!(format!("{name}-{}", message["role"].as_str().unwrap()));
            let line = json!({"type": message["role"], "uuid": uuid, "parentUuid": parent,
                "sessionId": session, "cwd": cwd, "timestamp": at, "message": message});
            (text, parent) = (format!("{text}{line}\n"), uuid);
        }
    }
    home.write(format!(".claude/projects/p/{session}.jsonl"), &text);
}

/// A session of two turns, a fork of its first, and a session with a model that has no price.
fn spent() -> Home {
    let plain = |input: u64, output: u64| json!({"input_tokens": input, "output_tokens": output});
    let cached = json!({"input_tokens": 1000, "output_tokens": 2000,
        "cache_read_input_tokens": 100_000, "cache_creation_input_tokens": 30_000,
        "cache_creation": {"ephemeral_1h_input_tokens": 10_000}});
    let exchange = |name, at, model, usage| Exchange { name, at, model, usage };
    let first = exchange("first", "2026-05-31T23:30:00Z", "claude-sonnet-4-5-20250929", cached);
    let second = exchange("second", "2026-06-01T08:00:00Z", "claude-haiku-4-5", plain(5000, 1000));
    let third = exchange("third", "2026-06-02T08:00:00Z", "claude-haiku-4-5", plain(20_000, 0));
    let local = exchange("local", "2026-06-02T09:00:00Z", "=home-made", plain(70, 7));
    let home = Home::new();
    transcript(&home, ORIGINAL, "/home/dev/shop", &[&first, &second]);
    transcript(&home, FORK, "/home/dev/shop/.worktrees/try", &[&first, &third]);
    transcript(&home, OTHER, "/home/dev/tides", &[&local]);
    assert_eq!(home.rows("import")[0]["sessions"], 3);
    home
}

fn columns(home: &Home, args: &str, keys: &[&str]) -> Value {
    let cells = |row: &Value| Value::from_iter(keys.iter().map(|key| row[key].clone()));
    home.rows(args).iter().map(cells).collect()
}

#[test]
fn usage_reads_well() {
    insta::assert_snapshot!(spent().transcript(&[
        "usage",
        "usage --by model",
        "usage --explain",
        "usage --by project --csv",
        "usage --agent codex",
    ]));
}

#[test]
fn each_kind_of_token_has_its_own_price() {
    let row = &spent().rows("usage --by model --model sonnet")[0];
    let counts = ["input", "output", "cache_read", "cache_write"].map(|key| row[key].clone());
    assert_eq!(counts, [1000, 2000, 100_000, 30_000]);
    // 1,000 at $3, 2,000 at $15, 100,000 at $0.30, 20,000 at $3.75 and 10,000 at $6.
    assert_eq!(row["cost"], 0.198);
}

#[test]
fn periods_follow_the_time_zone() {
    let home = spent();
    let inputs = |args| columns(&home, args, &["key", "input"]);
    assert_eq!(inputs("usage --by month"), json!([["2026-05", 1000], ["2026-06", 25_070]]));
    assert_eq!(inputs("usage --by week"), json!([["2026-05-25", 1000], ["2026-06-01", 25_070]]));
    assert_eq!(inputs("usage --tz +02:00"), json!([["2026-06-01", 6000], ["2026-06-02", 20_070]]));
    assert_eq!(
        inputs("usage --since 2026-06-01 --until 2026-06-01"),
        json!([["2026-06-01", 5000]])
    );
}

#[test]
fn a_copied_response_counts_once_under_every_key_and_filter() {
    let home = spent();
    let sum = |rows: Vec<Value>| rows.iter().map(|row| row["input"].as_u64().unwrap()).sum::<u64>();
    for key in ["day", "week", "month", "project", "model", "agent", "session", "turn"] {
        assert_eq!(sum(home.rows(&format!("usage --by {key}"))), 26_070, "{key}");
    }
    assert_eq!(sum(home.rows("usage --project shop")), 26_000);
    assert_eq!(sum(home.rows(&format!("usage {FORK}"))), 20_000);
    let by_session = home.rows("usage --by session");
    for session in home.rows("list") {
        let row = by_session.iter().find(|row| row["key"] == session["id"]).unwrap();
        assert_eq!(row["input"], session["usage"]["input"]);
    }
}

#[test]
fn explain_points_to_the_turn_the_record_and_the_owner() {
    let home = spent();
    let [original, fork] = [ORIGINAL, FORK].map(|id| home.rows(&format!("show {id}")).remove(0));
    let rows = home.rows(&format!("usage {FORK} --explain"));
    assert_eq!(rows.len(), 2);
    let events = home.rows(&format!("events {FORK}"));
    for ((row, owner), turn) in rows.iter().zip([&original, &fork]).zip(0..) {
        assert_eq!(row["counted_in"], owner["summary"]["id"]);
        assert_eq!(row["counted"], row["counted_in"] == row["session"]);
        assert_eq!(row["turn"], fork["turns"][turn]["id"]);
        let mut there = events.iter().filter(|event| event["seq"] == row["seq"]);
        assert!(there.any(|event| event["event"]["input"] == row["input"]), "{row}");
    }
    let key = format!("{}/t2", fork["summary"]["id"].as_str().unwrap());
    assert_eq!(
        columns(&home, &format!("usage {FORK} --by turn"), &["key", "cost"]),
        json!([[key, 0.02]])
    );
}

#[test]
fn a_model_without_a_price_is_not_free_and_a_price_file_gives_it_one() {
    let home = spent();
    let costs = || columns(&home, "usage --by model --since 2026-06-02", &["cost", "unpriced"]);
    let priced = json!({"tokens": 0, "models": []});
    assert_eq!(costs(), json!([[null, {"tokens": 77, "models": ["=home-made"]}], [0.02, priced]]));
    let file = "\u{FEFF}source = 'our contract'\r\n\
        [[price]]\r\nmodels = ['=home-made']\r\ninput = 0\r\noutput = 0\r\n\
        [[price]]\r\nmodels = ['claude-haiku-4-5']\r\ninput = 0.5\r\noutput = 2\r\n";
    home.write("mine.toml", file);
    let text = home.transcript(&["usage --by agent --prices mine.toml"]);
    assert!(text.contains("$0.21\n") && text.contains("prices: our contract; then "), "{text}");
    for usual in [".config", "Library/Preferences"] {
        home.write(format!("{usual}/turnseal/prices.toml"), file);
    }
    assert_eq!(costs(), json!([[0.0, priced], [0.01, priced]]));
}

#[test]
fn a_wrong_price_file_is_refused_with_its_line_and_cause() {
    let home = Home::new();
    let entry = "[[price]]\nmodels = ['m']\ninput = 1\n";
    for (rest, fault) in [
        ("", "line 1: missing field `output`"),
        ("output = -1", "line 4: a price is a number"),
        ("output = nan", "line 4: a price is a number"),
        ("output = '$2'", "line 4: a price is a number"),
        ("output = 1\ncached = 1", "line 5: unknown field `cached`"),
        ("output = 1\nfrom = 'May'", "line 5: a date is written as"),
        (&format!("output = 1\n{entry}output = 2"), "line 5: `m` already has a price"),
        ("output = ", "line 4: "),
    ] {
        home.write("mine.toml", &format!("{entry}{rest}"));
        let text = home.transcript(&["usage --prices mine.toml"]);
        assert!(
            text.contains(&format!("mine.toml: {fault}")) && text.contains("status 2"),
            "{text}"
        );
    }
    assert!(home.transcript(&["usage --prices absent.toml"]).contains("cannot read absent.toml"));
}

#[test]
fn a_hosts_reports_are_priced_and_one_without_a_model_is_not() {
    let home = Home::new();
    let events = [
        json!({"type": "turn_started", "prompt": "Go"}),
        json!({"type": "usage", "model": "claude-haiku-4-5", "cache_write": 3000, "cache_write_1h": 1000}),
        json!({"type": "usage", "output": 9}),
    ];
    assert!(
        home.run("append s", &events.map(|event| format!("{event}\n")).concat()).status.success()
    );
    let unpriced = json!({"tokens": 9, "models": ["unknown"]});
    assert_eq!(
        columns(&home, "usage --by project", &["key", "cost", "unpriced"]),
        json!([["unknown", 0.0045, unpriced]])
    );
}

#[test]
fn usage_reads_no_log() {
    let home = spent();
    let before = home.rows("usage --explain");
    let files = walkdir::WalkDir::new(home.path("store/logs")).into_iter().map(Result::unwrap);
    for file in files.filter(|entry| entry.file_type().is_file()) {
        std::fs::write(file.path(), vec![0; file.metadata().unwrap().len() as usize]).unwrap();
    }
    assert!(!home.run(&format!("show {FORK}"), "").status.success());
    assert_eq!(home.rows("usage --explain"), before);
}

#[test]
fn a_tier_multiplies_the_price_and_one_without_a_factor_is_unpriced() {
    let (home, at) = (Home::new(), "2026-12-28T08:00:00Z");
    let exchange = |name, model, speed: &str| Exchange {
        name,
        at,
        model,
        usage: json!({"input_tokens": 1_000_000, "speed": speed}),
    };
    let all = [
        exchange("a", "claude-opus-5-6", "standard"),
        exchange("b", "claude-opus-5-6", "fast"),
        exchange("c", "claude-haiku-4-5", "fast"),
    ];
    transcript(&home, ORIGINAL, "/app", &all.each_ref());
    home.rows("import");
    assert_eq!(
        columns(&home, "usage --explain", &["tier", "cost"]),
        json!([[null, 4.0], ["fast", 8.0], ["fast", null]])
    );
    assert_eq!(home.rows("usage")[0]["unpriced"]["models"], json!(["claude-haiku-4-5 (fast)"]));
    assert!(home.transcript(&["usage --json"]).contains("no price for claude-haiku-4-5 (fast)"));
}

#[test]
fn rows_can_have_several_keys_and_a_budget_fails_only_when_it_is_passed() {
    let (home, mut claude) = (Home::new(), crate::agents::Agent::claude(1, "/app"));
    for (hours, prompt) in [(0, "A"), (4, "B"), (5, "C"), (11, "D")] {
        claude.clock = hours * 3600 + 1800;
        claude.prompt(prompt).run("ls", "");
    }
    claude.save(&home);
    home.text("import");
    let rows = home.rows("usage --by window,agent");
    let told = Vec::from_iter(
        rows.iter().map(|row| format!("{} {}", row["keys"][0], row["responses"]).replace('"', "")),
    );
    assert_eq!(told, ["2026-12-01 09:00 2", "2026-12-01 14:00 1", "2026-12-01 20:00 1"]);
    assert_eq!(rows[0]["key"], "2026-12-01 09:00 / claude-code");
    assert_eq!(
        home.rows("usage --by window --since 2026-12-01T12:00")[0]["key"],
        "2026-12-01 09:00"
    );
    let status =
        |args: &str| home.run(&format!("usage --budget {args}"), "").status.code().unwrap();
    assert_eq!(["0.05", "0.07", "0.07 --project mistyped"].map(status), [1, 0, 2]);
}

#[test]
fn a_response_counts_toward_the_branch_of_its_time() {
    let home = Home::new();
    for (branch, input) in [("main", 1), ("topic", 20), ("main", 300)] {
        let events = [
            json!({"type": "session_info", "branch": branch}),
            json!({"type": "usage", "input": input}),
        ];
        home.run("append run", &format!("{}\n{}\n", events[0], events[1]));
    }
    assert_eq!(
        columns(&home, "usage --by branch", &["key", "input"]),
        json!([["main", 301], ["topic", 20]])
    );
}

#[test]
fn a_session_names_who_captured_it_on_every_machine_that_gets_it() {
    let home = Home::new();
    let identify = |email: &str| {
        home.write(".gitconfig", &format!("[user]\nname = Tester\nemail = {email}\n"))
    };
    identify("First@example.com");
    home.write("sample.jsonl", SAMPLE);
    home.text("import sample.jsonl");
    identify("second@example.com");
    home.run("append run", "{\"type\":\"turn_started\"}\n{\"type\":\"usage\",\"input\":1}\n");
    home.text("push ./team");
    assert_eq!(
        columns(&home, "usage --by person --store team", &["key"]),
        json!([["first@example.com"], ["second@example.com"]])
    );
    let person = home.rows("list --user SECOND@example.com")[0]["captured_by"].clone();
    let account = format!("{}@{}", person["user"], person["host"]).replace('"', "");
    let listed = |user: &str| home.rows(&format!("list --user {user}")).len();
    assert_eq!(["first@example.com", "tester", &account, "nobody-else"].map(listed), [1, 2, 2, 0]);
    assert_eq!(home.run("audit --user nobody-else", "").status.code(), Some(2));
    home.text("verify --store team");
}
