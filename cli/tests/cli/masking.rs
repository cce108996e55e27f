//! Every command, on a store with a made-up key in every field.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::live::Daemon;
use crate::mcp::Client;
use crate::support::{Home, delta};

const BODY: &str = "Zq7Lm2Vx9Rk4Tb8Wn3Yc6Hd1Fj5Gs0PaEuIo";
/// Only the parent names it, and only its subagent and its fork repeat it.
const PASSWORD: &str = "vT8qLz31mKpW7xNc";

/// The calls that must show masks.
const MASKED: &[&str] = &[
    "list --all",
    "list --csv",
    "show run",
    "show run --full",
    "show helper",
    "show fork",
    "replay run --speed 0",
    "replay run --as claude --speed 0",
    "replay run --as codex --speed 0",
    "search deploy",
    "search deploy --csv",
    "events run",
    "activity",
    "commands",
    "commands --csv",
    "files",
    "blame keys.txt",
    "audit",
    "audit --json",
    "audit --no-mask",
    "audit --format md",
    "audit --format sarif",
    "failures",
    "usage --by project",
    "export run --format md",
    "export run --format html",
    "export helper --format md",
    "export run --format atif",
    "export run --format otlp --content",
    "export run --format jsonl",
    "title run",
    "env run",
    "blob run",
    "blob run sha256:",
    "kv list",
    "kv get config",
    "forget run --dry-run",
];
/// Those that quote no secret at all.
const SILENT: &[&str] = &[
    "doctor",
    "usage --by session",
    "status run",
    "secrets",
    "secrets --json",
    "search Zq7Lm2",
    "redact --secrets --dry-run",
    "erasures --all",
    "verify --roots",
    "checkpoint",
    "key",
    "bundle run",
    "push ./team",
    "pull ./team",
    "origins --store team",
    "token",
    "backup copy",
    "detach --store copy",
    "repair",
    "import",
    "fork run",
    "close helper",
    "setup --dry-run",
    "schema",
];
/// Those that give the exact text.
const EXACT: &[&str] =
    &["cat run keys.txt", "diff run", "show run --json", "show run --no-mask", "list --json"];
/// `tail` and `mcp` have tests below, and `serve` in its crate. The others show no stored text, or
/// like `restore` write the original files.
const ELSEWHERE: &[&str] = &[
    "review",
    "tail",
    "mcp",
    "serve",
    "watch",
    "record",
    "hook",
    "append",
    "rpc",
    "demo",
    "restore",
    "completions",
    "man",
];

fn key() -> String {
    format!("ghp_{BODY}")
}

fn lines(events: &[Value]) -> String {
    events.iter().map(|event| format!("{event}\n")).collect()
}

fn planted() -> Home {
    let (home, key) = (Home::new(), key());
    let (path, diff) = (home.path("keys.txt"), format!("@@ -0,0 +1 @@\n+{key}\n"));
    home.write("keys.txt", &format!("{key}\n"));
    let changes = json!([{"path": path, "change": "add", "diff": diff}, {"path": format!("/app/{key}"), "change": "delete"}]);
    // A title or an excerpt is cut short within one of these.
    let long = format!("deploy {key} ").repeat(12);
    let mut attachment = turnseal::Blob::new(format!("token {key}").into_bytes());
    attachment.name = Some(key.clone());
    let run = lines(&[
        json!({"type": "session_info", "cwd": format!("/app/{key}"), "branch": key}),
        json!({"type": "environment_recorded", "environment": {"working_directory": "/app", "note": key}}),
        json!({"type": "turn_started", "prompt": long}),
        json!({"type": "reasoning_delta", "text": key}),
        json!({"type": "item", "id": "c", "kind": "command", "text": format!("git push --force https://{key}@example.com"), "output": format!("DB_PASSWORD={PASSWORD}\n{long}"), "exit_code": 1, "status": "failed"}),
        json!({"type": "item", "id": "t", "kind": "tool_call", "tool": "fetch", "text": key, "input": {"header": key}}),
        json!({"type": "item", "id": "e", "kind": "file_change", "text": "", "changes": changes}),
        json!({"type": "text_delta", "text": format!("deploy {}", &key[..17])}),
        json!({"type": "text_delta", "text": &key[17..]}),
        json!({"type": "usage", "model": "gpt-5", "input": 1}),
        json!(turnseal::Event::Blob(attachment)),
        json!({"type": "turn_ended", "status": "failed", "failure": {"message": key}}),
    ]);
    let repeat = json!({"type": "turn_started", "prompt": format!("deploy with {PASSWORD}")});
    for (session, events) in [
        ("run", run),
        ("helper", lines(&[json!({"type": "session_info", "parent": "run"}), repeat.clone()])),
        (
            "fork",
            lines(&[
                json!({"type": "session_info", "forked_from": {"session": "run", "seq": 1}}),
                repeat,
            ]),
        ),
    ] {
        let output = home.run(&format!("append {session}"), &events);
        assert!(output.status.success(), "{output:?}");
    }
    home.text(&format!(r#"kv put config "{key}""#));
    home
}

/// A hint shows three characters beyond a key's prefix.
fn leaks(text: &str) -> bool {
    let mut parts = [BODY, PASSWORD].into_iter().flat_map(|secret| secret.as_bytes().windows(5));
    parts.any(|part| text.contains(std::str::from_utf8(part).unwrap()))
}

#[test]
fn no_command_shows_a_secret_unless_it_is_asked_for_the_exact_text() {
    let home = planted();
    let printed = |args: &str| {
        let output = home.run(args, "");
        assert_ne!(output.status.code(), Some(2), "{args}: {output:?}");
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap().replace("Zq7Lm2`", "")
    };
    for args in EXACT {
        assert!(printed(args).contains(BODY), "{args}");
    }
    for args in MASKED.iter().chain(SILENT) {
        let text = printed(args);
        assert!(!leaks(&text), "{args}: {text}");
        assert!(text.contains("redacted") || SILENT.contains(args), "{args}: {text}");
    }
    assert!(!leaks(&printed("show run --no-mask --store team")));

    let help = home.text("help");
    let listed = help.split("Options for all").next().unwrap().lines();
    let listed = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let tried = [MASKED, SILENT, EXACT, ELSEWHERE].concat();
    let tried = tried.iter().filter_map(|args| args.split(' ').next());
    assert_eq!(BTreeSet::from_iter(listed), BTreeSet::from_iter(tried));
}

#[tokio::test]
async fn no_tool_of_mcp_shows_a_secret() {
    let home = planted();
    let client = Client::start(&home).await;
    let item = client.call("search", json!({"text": "push"})).await["rows"][0]["item"].clone();
    for tool in client.0.list_all_tools().await.unwrap() {
        let all = json!({"text": "deploy", "session": "run", "item": item});
        let required = tool.input_schema.get("required").and_then(Value::as_array).into_iter();
        let names = required.flatten().filter_map(Value::as_str);
        let arguments = Value::from_iter(names.map(|name| (name, all[name].clone())));
        let answer = client.call(&tool.name, arguments).await.to_string();
        assert!(answer.contains("redacted") && !leaks(&answer), "{}: {answer}", tool.name);
    }
    client.end().await;
}

#[test]
fn tail_shows_no_part_of_a_secret_that_comes_in_pieces() {
    let (home, key) = (planted(), key());
    let tail = Daemon::start(&home, "tail");
    home.run("append live", &lines(&[json!({"type": "turn_started", "prompt": "Go"})]));
    for piece in [&key[..12], &key[12..], " is all\n"] {
        home.run("append live", &delta(piece));
    }
    home.run("append live", &lines(&[json!({"type": "turn_ended"})]));
    let shown = tail.until("is all");
    assert!(shown.contains("redacted") && !leaks(&shown), "{shown}");
}

#[test]
fn the_inbox_holds_no_secret_when_a_file_of_rules_or_a_watcher_masks() {
    let payload =
        json!({"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": key()});
    for rules in [Some("mask_on_import = true"), Some("not TOML"), None] {
        let home = Home::new();
        match rules {
            Some(text) => home.write(".config/turnseal/secrets.toml", text),
            None => Daemon::start(&home, "watch --mask").stop(),
        }
        home.run("hook", &payload.to_string());
        let files = std::fs::read_dir(home.path("store/inbox")).unwrap();
        let inbox: String =
            files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
        assert!(inbox.contains("[redacted]") && !leaks(&inbox), "{rules:?}: {inbox}");
    }
}
