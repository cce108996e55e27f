//! Importing, reading and appending.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_session_reads_well() {
    insta::assert_snapshot!(Home::imported().transcript(&[
        "list",
        "show 71de",
        "show 71de --limit 1 --full",
        "replay 71de --speed 0 --from 3 --to t1",
        "commands",
        "files",
        "verify",
        "restore 71de --to elsewhere",
        "import",
    ]));
}

#[test]
fn errors_and_empty_answers_say_what_to_do_next() {
    let home = Home::new();
    home.write("notes.jsonl", "hello\n");
    let before = home.transcript(&["list", "verify", "import", "import notes.jsonl missing"]);
    let commands = [
        "show nothing",
        "show 71de --cursor 1-1-1-1",
        "export 71de --generation 2",
        "list --agent codex",
    ];
    insta::assert_snapshot!(before + &Home::imported().transcript(&commands));
}

#[test]
fn the_demo_keeps_a_store_of_its_own_and_its_commands_work() {
    let home = Home::new();
    let text = home.text("demo");
    assert!(
        text.contains("$ git push --force origin main  [declined]")
            && text.contains("OK: 20 records")
    );
    let commands = home.rows("demo")[0]["commands"].clone();
    let review = commands[0].as_str().unwrap();
    assert!(text.contains(review) && commands.as_array().unwrap().len() == 3);
    let output = home.run(&format!("{} --json", &review["turnseal ".len()..]), "");
    let review: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (&review["files"][0]["by_agents"], &review["tested_after_last_edit"]),
        (&json!(1), &json!(true))
    );
    assert!(!home.path("store").exists());
}

#[test]
fn the_agents_own_variables_move_import_and_restore() {
    let home = Home::new();
    home.write(Path::new("moved").join(FILE), SAMPLE);
    let run = |args| {
        home.command(args).env("CLAUDE_CONFIG_DIR", home.path("moved")).output().unwrap().status
    };
    assert!(run("import").success());
    fs::remove_dir_all(home.path("moved")).unwrap();
    assert!(run("restore 71de").success());
    assert_eq!(fs::read_to_string(home.path("moved").join(FILE)).unwrap(), SAMPLE);
    assert_eq!(home.text(&format!("export {NATIVE_ID} --format native")), SAMPLE);
}

#[test]
fn list_filters_by_project_agent_and_date() {
    let home = Home::imported();
    for (filter, count) in [
        ("--project tides", 1),
        ("--project /home/dev", 1),
        ("--project /home/de", 0),
        ("--agent claude", 1),
        ("--since 2026-03-14 --until 2026-03-14", 1),
        ("--since 2026-03-15", 0),
        ("--until 2026-03-13", 0),
    ] {
        assert_eq!(home.rows(&format!("list {filter}")).len(), count, "{filter}");
    }
}

#[test]
fn append_keeps_the_lines_before_a_bad_one() {
    let home = Home::new();
    let input = format!(
        "\u{feff}{{\"type\":\"turn_started\",\"prompt\":\"Hi\"}}\r\n\n{}{{\"type\":\"oops\n",
        delta("Hello")
    );
    let output = home.run("--json append run-1", &input);
    assert_eq!(
        (output.status.code(), &output.stdout[..]),
        (Some(2), &b"{\"seq\":0}\n{\"seq\":1}\n"[..])
    );
    assert!(String::from_utf8_lossy(&output.stderr).starts_with("error: standard input, line 4: "));
    let shown = &home.rows("show run-1")[0];
    assert_eq!(shown["turns"][0]["items"][1]["text"], "Hello");
    assert_eq!(home.rows("show run --at 0")[0]["turns"][0]["items"].as_array().unwrap().len(), 1);
}

#[test]
fn an_acknowledged_event_survives_a_kill() {
    for store in ["store", "sled:db"] {
        let home = Home::new();
        let mut child = home.command(&format!("--store {store} append s")).spawn().unwrap();
        let (mut stdin, mut acks) =
            (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
        for seq in 0..3 {
            stdin.write_all(delta("x").as_bytes()).unwrap();
            assert_eq!(acks.next().unwrap().unwrap(), format!("{{\"seq\":{seq}}}"));
        }
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(home.rows(&format!("--store {store} events s")).len(), 3);
        assert_eq!(home.rows(&format!("--store {store} verify"))[0]["logs"][0]["confirmed"], 0);
    }
}

#[test]
fn processes_share_a_new_store() {
    let home = Home::new();
    home.write(Path::new(".claude").join(FILE), SAMPLE);
    let input = delta(&"x".repeat(2000)).repeat(100);
    let commands = ["append s", "import", "list", "append s", "import", "append s", "commands"];
    for child in commands.map(|args| home.start(args, &input)) {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    assert!(home.rows("events s").iter().map(|row| row["seq"].as_u64().unwrap()).eq(0..300));
    assert_eq!(home.text("export 71de"), SAMPLE);
    assert_eq!(home.rows("verify")[0]["ok"], true);
}

#[test]
fn a_killed_import_goes_on_where_it_stopped() {
    let (home, text) = (Home::new(), SAMPLE.repeat(1000));
    home.write(Path::new(".claude").join(FILE), &text);
    let mut child = home.start("import", "");
    while fs::read_dir(home.path("store/logs")).map_or(0, Iterator::count) == 0
        && child.try_wait().unwrap().is_none()
    {
        std::thread::yield_now();
    }
    child.kill().unwrap();
    child.wait().unwrap();
    home.text("import");
    assert!(home.text("export 71de") == text);
    assert_eq!(home.rows("verify")[0]["logs"][0]["confirmed"], text.lines().count() + 1);
}

#[test]
fn control_sequences_never_reach_the_output() {
    let (home, hostile) = (Home::new(), "a\u{1b}]0;x\u{7}\u{1b}[2J\r\u{9b}\u{202e}\n$ forged");
    let change = json!({"path": hostile, "change": "add", "diff": hostile});
    let events = [
        json!({"type": "session_info", "agent": hostile, "cwd": hostile, "branch": hostile}),
        json!({"type": "turn_started", "turn": hostile, "prompt": hostile}),
        json!({"type": "text_delta", "text": hostile}),
        json!({"type": "item", "id": hostile, "kind": "command", "text": hostile, "output": hostile}),
        json!({"type": "item", "id": "2", "kind": "tool_call", "tool": hostile, "text": hostile}),
        json!({"type": "item", "id": "3", "kind": "file_change", "changes": [change, change]}),
        json!({"type": "usage", "model": hostile}),
    ];
    assert!(
        home.run("append s", &events.map(|event| format!("{event}\n")).concat()).status.success()
    );
    for args in [
        "list",
        "show s",
        "show s --full",
        "replay s --speed 0 --full",
        "events s",
        "commands",
        "files",
        "show s --json",
    ] {
        let text = home.text(args);
        assert!(
            !text.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'),
            "{args}: {text:?}"
        );
        assert!(!text.contains("\n$ forged"), "{args}: {text}");
    }
}

#[test]
fn a_closed_pipe_is_no_error_and_loses_no_event() {
    let (home, input) = (Home::new(), delta(&"line\n".repeat(100)).repeat(500));
    for args in ["append s", "show s", "events s --json", "replay s --speed 0"] {
        let mut child = home.start(args, &input);
        drop(child.stdout.take());
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &[][..]), "{args}");
    }
    assert_eq!(home.rows("list")[0]["records"], 500);
}

#[test]
fn damage_is_a_finding_that_spares_other_sessions() {
    let home = Home::imported();
    let segment = fs::read_dir(home.path("store/logs")).unwrap().next().unwrap().unwrap().path();
    assert!(home.run("append other", &delta("fine")).status.success());
    let mut bytes = fs::read(&segment).unwrap();
    bytes[1000] ^= 1;
    fs::write(segment, bytes).unwrap();

    let verdict = home.run("verify --json", "");
    let problems = &serde_json::from_slice::<Value>(&verdict.stdout).unwrap()["problems"];
    assert_eq!(
        (verdict.status.code(), &problems[0]["records"]),
        (Some(1), &json!({"start": 0, "end": 19}))
    );
    for args in ["show 71de", "export 71de", "events 71de"] {
        assert_eq!(home.run(args, "").status.code(), Some(1), "{args}");
    }
    assert!(home.text("show other").contains("fine"));
}

#[cfg(unix)]
#[test]
fn the_store_is_private_and_verify_leaves_it_alone() {
    use std::os::unix::fs::MetadataExt;
    fn state(path: &Path, found: &mut Vec<(PathBuf, i64, i64)>) {
        let metadata = path.metadata().unwrap();
        found.push((path.to_owned(), metadata.mtime(), metadata.mtime_nsec()));
        fs::read_dir(path)
            .into_iter()
            .flatten()
            .for_each(|entry| state(&entry.unwrap().path(), found));
    }
    let (home, mut before, mut after) = (Home::imported(), Vec::new(), Vec::new());
    assert_eq!(home.path("store").metadata().unwrap().mode() & 0o777, 0o700);
    state(&home.path("store"), &mut before);
    home.text("verify");
    state(&home.path("store"), &mut after);
    assert_eq!(before, after);
}

#[test]
fn keys_are_written_on_conditions() {
    let home = Home::new();
    let status = |args: &str| home.run(args, "").status.code().unwrap();
    assert_eq!(home.text("kv put a/n 1 --if-absent"), "0\n");
    let refused =
        ["kv put a/n 2 --if-absent", "kv put a/n 2 --if-version 7", "kv get b", "kv put b {"];
    assert_eq!(refused.map(status), [1, 1, 1, 2]);
    home.text("kv put a/n 2 --if-version 0");
    assert_eq!(home.rows("kv list a/"), [json!({"key": "a/n", "version": 1, "value": 2})]);
    home.text("kv delete a/n");
    assert_eq!(status("kv get a/n"), 1);
}

#[test]
fn a_fork_reads_as_its_parent_and_cannot_shadow_it() {
    let home = Home::imported();
    home.text(&format!("fork {NATIVE_ID} copy"));
    home.text("title copy Second");
    assert_eq!(home.text("title copy"), "Second\n");
    let rows = home.rows("list");
    assert_eq!((&rows[0]["status"], &rows[0]["turns"]), (&rows[1]["status"], &rows[1]["turns"]));
    assert!(!home.run(&format!("fork copy {NATIVE_ID}"), "").status.success());
}

#[test]
fn a_closed_session_stays_closed_through_an_import() {
    let (home, event) = (Home::imported(), "{\"type\":\"turn_started\"}\n");
    home.text(&format!("close {NATIVE_ID}"));
    home.write(Path::new(".claude").join(FILE), &format!("{SAMPLE}{{\"type\":\"later\"}}\n"));
    assert_eq!(home.rows("import")[0]["records"], 1);
    assert!(!home.run(&format!("append {NATIVE_ID}"), event).status.success());
    assert_eq!(home.rows(&format!("close {NATIVE_ID} --reopen"))[0]["generation"], 1);
    assert!(home.run(&format!("append {NATIVE_ID}"), event).status.success());
    home.text("verify");
}

#[test]
fn a_live_append_shows_as_running_and_a_close_fences_it() {
    let home = Home::new();
    let mut child = home.command("append live").spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    writeln!(input, r#"{{"type":"turn_started","prompt":"Go"}}"#).unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    assert_eq!(home.rows("list")[0]["status"], "running");
    home.text("close live");
    home.text("close live --reopen");
    writeln!(input, r#"{{"type":"text_delta","text":"stale"}}"#).unwrap();
    drop(input);
    assert!(!child.wait().unwrap().success());
    assert!(!home.text("show live").contains("stale"));
}

#[test]
fn the_environment_is_shown_as_of_any_record() {
    let home = Home::new();
    let events = [
        json!({"type": "environment_recorded", "environment": {"working_directory": "/w", "repositories": []}}),
        json!({"type": "environment_cleared"}),
    ];
    home.run("append s", &format!("{}\n{}\n", events[0], events[1]));
    assert_eq!(home.rows("env s --at 0")[0]["environment"]["working_directory"], "/w");
    assert_eq!(home.rows("env s")[0]["environment"], Value::Null);
    assert!(home.text("schema").contains("environment_cleared"));
}
