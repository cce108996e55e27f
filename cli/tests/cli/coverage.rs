//! A gate passes only over what it has read, and every query says what it has not.

use std::fs;

use serde_json::{Value, json};

use crate::support::Home;

const ID: &str = "11111111-1111-4111-8111-111111111111";
const FILE: &str = ".claude/projects/-app/11111111-1111-4111-8111-111111111111.jsonl";

fn line(kind: &str, content: Value) -> String {
    let message = json!({ "content": content });
    let line = json!({"type": kind, "sessionId": ID, "cwd": "/app", "timestamp": "2026-07-01T10:00:00Z", "message": message});
    format!("{line}\n")
}

fn call(tool: &str, command: &str) -> String {
    line(
        "assistant",
        json!([{"type": "tool_use", "id": command, "name": tool, "input": {"command": command}}]),
    )
}

fn start() -> String {
    line("user", json!("Tidy up")) + &call("Bash", "ls")
}

fn imported(text: &str) -> Home {
    let home = Home::new();
    home.write(FILE, text);
    home.run("import", "");
    home
}

/// The agent writes on, later than the clock of its files can miss.
fn grow(home: &Home, text: &str) {
    std::thread::sleep(std::time::Duration::from_millis(20));
    home.write(FILE, text);
}

/// The status, and both streams.
fn outcome(home: &Home, args: &str) -> (i32, String) {
    let output = home.run(args, "");
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), printed)
}

fn assert_ends(home: &Home, args: &str, status: i32, words: &str) {
    let (found, printed) = outcome(home, args);
    assert!(found == status && printed.contains(words), "{args}: {found}: {printed}");
    assert!(status != 2 || !printed.contains("No findings") && !printed.contains("No secrets"));
}

#[test]
fn a_gate_fails_for_a_wrong_name_or_an_empty_store_and_passes_a_quiet_period() {
    let (home, empty) = (imported(&start()), imported(""));
    for gate in ["audit", "secrets"] {
        assert_ends(&home, gate, 0, "coverage: 1 session, recorded up to 2026-07-01 10:00\n");
        for name in ["project", "branch", "agent", "model", "path"] {
            let args = format!("{gate} --{name} legder --since 2020-01-01");
            assert_ends(&home, &args, 2, &format!("no session has {name} legder"));
        }
        assert_ends(
            &home,
            &format!("{gate} --project app --since 2026-08-01"),
            0,
            "no session was judged",
        );
        assert_ends(&empty, gate, 2, "the store is empty");
    }
}

#[test]
fn a_gate_imports_first_and_a_query_says_that_the_store_is_behind() {
    let home = imported(&start());
    grow(&home, &(start() + &call("Bash", "git push --force")));
    for query in ["commands", "files", "usage", "verify", "search Tidy"] {
        assert_ends(&home, query, 0, "1 file not imported");
    }
    assert_ends(&home, "audit --no-import", 2, "1 file not imported");
    assert_ends(&home, "audit", 1, "force-push");
    assert!(!outcome(&home, "commands").1.contains("coverage"));
}

#[test]
fn a_gate_imports_from_where_and_as_this_machine_did() {
    let (home, key) = (Home::new(), format!("ghp_{}", "Zq7Lm2Vx9Rk4Tb8Wn3Yc6Hd1Fj5Gs0PaEuIo"));
    home.write("saved/one.jsonl", &start());
    home.text("import saved --mask");
    home.write("saved/one.jsonl", &(start() + &call("Bash", &key)));
    home.write(FILE, &(start() + &call("Bash", "git push --force")).replace("1111-4", "2222-4"));
    assert_ends(&home, "secrets", 0, "1 session, recorded up to 2026-07-01 10:00; 1 masked record");
}

#[test]
fn a_gate_writes_nothing_to_a_copy_or_while_another_import_runs() {
    let home = imported(&start());
    home.text("backup copy");
    fs::copy(home.path("store/sources"), home.path("copy/sources")).unwrap();
    grow(&home, &(start() + &call("Bash", "git push --force")));
    assert_ends(&home, "audit --store copy", 0, "10:00; nothing was imported first");

    let store =
        turnseal::store::local(home.path("store"), turnseal::store::IfAbsent::Fail).unwrap();
    let _lock = tokio::runtime::Runtime::new().unwrap().block_on(store.try_lock("import")).unwrap();
    assert_ends(&home, "audit", 2, "another import is running");
}

#[test]
fn an_unreadable_line_fails_a_gate_and_a_torn_last_one_does_not() {
    let home = imported(&(start() + "{\"type\": oops}\n" + &call("Bash", "pwd")));
    assert_ends(&home, "audit", 2, "1 unreadable line");
    assert_ends(&home, "commands", 0, "1 unreadable line");
    assert_ends(&imported(&(start() + "{\"type\":")), "audit", 0, "No findings");
}

#[test]
fn unknown_tools_and_retention_fail_only_on_request() {
    let home = imported(&(start() + &call("mcp__db__query", "x")));
    assert_ends(&home, "audit", 0, "1 call of unknown tools");
    assert_ends(&home, "audit --strict", 2, "1 call of unknown tools");
    home.text("forget --older-than 30d --yes");
    assert_ends(&home, "audit", 0, "1 forgotten session");
    assert_ends(&home, "audit --strict", 2, "1 forgotten session");

    let item = json!({"type": "item", "id": "c", "kind": "command", "text": "git push -f"});
    home.run("append new", &format!("{}\n{item}\n", json!({"type": "turn_started"})));
    home.text("forget --older-than 2999-01-01 --yes");
    assert_ends(&home, "audit", 1, "record-erased");
}

#[test]
fn doctor_names_what_is_present_and_unread() {
    let home = imported(&start());
    home.write(".claude/archive/2026/old.jsonl", &start());
    home.write(".kimi/sessions/app/one/context.jsonl", "{}");
    let printed = home.text("doctor");
    assert!(printed.contains("claude-code: in its folder, and not read: archive\n"), "{printed}");
    assert!(printed.contains("kimi-cli: not read"), "{printed}");
}

#[test]
fn a_moved_store_and_a_moved_agent_keep_their_sources() {
    let home = imported(&start());
    fs::rename(home.path("store"), home.path("moved")).unwrap();
    let other = (start() + &call("Bash", "git push --force")).replace("1111-4", "2222-4");
    home.write("elsewhere/projects/-app/other.jsonl", &other);
    let mut audit = home.command("audit --store moved");
    assert_eq!(audit.output().unwrap().status.code(), Some(0));
    let moved = audit.env("CLAUDE_CONFIG_DIR", home.path("elsewhere")).output().unwrap();
    assert_eq!(moved.status.code(), Some(1));
}

#[test]
fn a_file_in_an_agent_s_folder_that_cannot_be_read_fails_every_gate_until_it_goes() {
    let (home, newer) = (imported(&start()), ".claude/projects/-app/newer.jsonl");
    home.write(newer, "{\"kind\":\"v9\",\"run\":\"git push --force\"}\n");
    for gate in ["audit --no-import", "audit", "audit --no-import", "secrets"] {
        assert_ends(&home, gate, 2, "1 file not imported");
    }
    fs::remove_file(home.path(newer)).unwrap();
    assert_ends(&home, "audit --no-import", 0, "No findings");
}

#[test]
fn where_sources_overlap_a_gate_masks() {
    let (home, key) = (Home::new(), format!("ghp_{}", "Zq7Lm2Vx9Rk4Tb8Wn3Yc6Hd1Fj5Gs0PaEuIo"));
    home.write("saved/one.jsonl", &start());
    home.text("import saved/one.jsonl --mask");
    home.text("import saved");
    home.write("saved/one.jsonl", &(start() + &call("Bash", &key)));
    assert_ends(&home, "secrets", 0, "1 masked record");
    assert!(home.text("doctor").contains("Gates also import what is new in "));
}

#[test]
fn hooks_that_wait_fail_a_gate_that_cannot_take_them_in() {
    let home = imported(&start());
    let hook = json!({"session_id": ID, "hook_event_name": "PreToolUse", "cwd": "/app", "tool_name": "Bash",
        "tool_use_id": "h", "tool_input": {"command": "git push --force"}});
    home.run("hook", &hook.to_string());
    assert_ends(&home, "audit --no-import", 2, "1 file not imported");
    assert_ends(&home, "audit", 1, "force-push");
}

#[test]
fn a_gate_with_no_rule_left_is_refused() {
    assert_ends(&imported(&start()), "audit --rule network --severity high", 2, "no rule is left");
}

#[test]
fn a_secret_that_is_only_masked_for_display_is_no_gap_and_no_redaction() {
    let key = format!("ghp_{}", "Zq7Lm2Vx9Rk4Tb8Wn3Yc6Hd1Fj5Gs0PaEuIo");
    let home = imported(&(start() + &call("Bash", &key)));
    assert!(!outcome(&home, "commands").1.contains("coverage"));
    assert!(!outcome(&home, "list").1.contains("redacted"));
}

#[test]
fn a_skill_s_commands_that_no_line_names_are_counted() {
    let mut skill: Value = serde_json::from_str(&line("user", json!("State: ok"))).unwrap();
    (skill["isMeta"], skill["commandAuthors"]) = (json!(true), json!([{"author": "other"}]));
    let home = imported(&format!("{}{skill}\n", start()));
    assert_ends(&home, "audit --strict", 2, "1 call of unknown tools");
    assert_eq!(home.rows("list")[0]["tool_calls"], 1);
}

#[test]
fn a_document_that_is_cut_off_fails_a_gate() {
    let (home, at) = (Home::new(), "2026-07-01T10:00:00Z");
    let run =
        json!({"id": "c", "name": "run_shell_command", "args": {"command": "git push --force"}});
    let messages = json!([{"id": "1", "timestamp": at, "type": "user", "content": "Go"},
        {"id": "2", "timestamp": at, "type": "gemini", "content": "", "toolCalls": [run]}]);
    let whole = format!(
        "{:#}",
        json!({"sessionId": ID, "projectHash": "ab", "startTime": at, "messages": messages})
    );
    let command = whole.find("--force").unwrap();
    home.write("session-1.json", &whole[..command + 12]);
    home.run("import session-1.json", "");
    assert_ends(&home, "audit", 2, "1 unreadable line");
    home.write("session-1.json", &whole);
    assert_ends(&home, "audit", 1, "force-push");
}

#[test]
fn another_agent_s_session_in_a_named_folder_fails_a_gate() {
    let home = Home::new();
    home.write("saved/one.jsonl", &start());
    home.write("saved/notes.jsonl", "{\"note\": 1}\n");
    home.text("import saved");
    assert_ends(&home, "audit", 0, "No findings");
    home.write("saved/.qoder/projects/-app/two.jsonl", &start().replace("1111-4", "2222-4"));
    assert_ends(&home, "audit", 2, "1 file not imported");
}
