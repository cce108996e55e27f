//! What all queries share: filters, time zones and CSV.

use serde_json::{Value, json};

use crate::support::Home;

/// A Claude Code session of one turn, which runs a command and writes a file.
fn session(home: &Home, number: u8, [cwd, branch, model, at, command, file]: [&str; 6]) {
    let id = format!("0000000{number}-0000-4000-8000-000000000000");
    let call = |name: &str, input: Value| {
        let id = format!("{name}{number}");
        let block = json!({"type": "tool_use", "id": id, "name": name, "input": input});
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": "done"});
        [
            json!({"type": "assistant", "message": {"id": id, "model": model, "content": [block], "usage": {"output_tokens": 1}}}),
            json!({"type": "user", "message": {"content": [result]}}),
        ]
    };
    let lines = [json!({"type": "user", "message": {"content": format!("task {number}")}})]
        .into_iter()
        .chain(call("Bash", json!({"command": command})))
        .chain(call("Write", json!({"file_path": file, "content": "x"})));
    let text = lines.enumerate().map(|(n, mut line)| {
        let parent = n.checked_sub(1).map(|n| format!("{number}-{n}"));
        let more = json!({"uuid": format!("{number}-{n}"), "parentUuid": parent, "sessionId": id, "cwd": cwd, "gitBranch": branch, "timestamp": at});
        line.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        format!("{line}\n")
    });
    home.write(format!(".claude/projects/p/{id}.jsonl"), &text.collect::<String>());
}

/// Sessions in a repository's subfolder, in its worktree, and in a folder with a like name.
fn home() -> Home {
    let home = Home::new();
    let path = |name: &str| home.path(name).to_str().unwrap().to_owned();
    home.write("app/.git/HEAD", "");
    home.write("tree/.git", &format!("gitdir: {}\n", path("app/.git/worktrees/tree")));
    session(
        &home,
        1,
        [&path("app/src"), "main", "claude-opus-4", "2026-12-01T03:00:00Z", "cat a.rs", "a.rs"],
    );
    session(
        &home,
        2,
        [&path("tree"), "fix", "claude-haiku-4", "2026-12-01T23:30:00Z", "make", "docs/b.md"],
    );
    session(
        &home,
        3,
        [&path("app2"), "main", "claude-opus-4", "2026-12-03T12:00:00Z", "ls docs", "docs/c.md"],
    );
    home.text("import");
    home
}

#[test]
fn every_query_takes_the_same_filters() {
    let home = home();
    let list = home.rows("list");
    let number = |id: &Value| {
        let session = list.iter().find(|session| session["id"] == *id).unwrap();
        session["title"].as_str().unwrap().replace("task ", "")
    };
    let cases = [
        ("--project ./app", "12"),
        ("--repo app", "12"),
        ("--project ./tree", "12"),
        ("--project app/src", "1"),
        ("--branch fix", "2"),
        ("--model OPUS", "13"),
        ("--agent claude --branch main", "13"),
        ("--agent codex", ""),
        ("--path a.rs", "1"),
        ("--path ./app2/docs", "3"),
        ("--since 2026-12-02", "3"),
        ("--since 2026-12-02 --tz Asia/Tokyo", "23"),
        ("--until 2026-12-01", "12"),
        ("--until 2026-11-30 --tz America/New_York", "1"),
    ];
    for (query, key) in
        [("list", "id"), ("commands", "session"), ("files", "session"), ("search task", "session")]
    {
        for (filter, wanted) in cases {
            let output = home.run(&format!("{query} {filter} --json"), "");
            let rows = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
            let mut found: Vec<String> = rows.map(|row| number(&row.unwrap()[key])).collect();
            found.sort();
            assert_eq!(found.concat(), wanted, "{query} {filter}: {output:?}");
        }
    }
}

#[test]
fn tables_show_times_in_the_zone_and_bad_filters_are_named() {
    let home = home();
    assert!(home.text("commands --branch fix --tz Asia/Tokyo").contains("2026-12-02 08:30:00"));
    for (args, named) in [("--tz Mars/Base", "Mars/Base"), ("--since someday", "--since")] {
        let output = home.run(&format!("commands {args}"), "");
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8(output.stderr).unwrap().contains(named));
    }
}

#[test]
fn no_csv_cell_can_run_as_a_formula() {
    let home = Home::new();
    let commands =
        ["=1+1", "+SUM(A1)", "-2+3", "@cmd", "\t=1", "\r=1", " =1", "＝1", "a,\"b\"\n=c"];
    let events = commands.map(|text| {
        let item =
            json!({"type": "item", "id": text, "kind": "command", "text": text, "exit_code": -1});
        format!("{}\n{item}\n", json!({"type": "turn_started", "prompt": text}))
    });
    assert!(home.run("append s", &events.concat()).status.success());
    for (query, rows) in
        [("commands", commands.len()), ("list", 1), ("search -e .", 18), ("events s", 18)]
    {
        let text = home.text(&format!("{query} --csv"));
        let mut reader = csv::Reader::from_reader(text.as_bytes());
        let records: Vec<_> = reader.records().map(Result::unwrap).collect();
        assert_eq!(records.len(), rows, "{query}");
        for cell in records.iter().flatten().filter(|cell| cell.parse::<f64>().is_err()) {
            assert!(
                !cell.trim_start().starts_with(['=', '+', '-', '@', '＝']),
                "{query}: {cell:?}"
            );
        }
    }
}

#[test]
fn an_answer_that_looked_at_nothing_says_so() {
    let (home, id) = (Home::imported(), crate::support::NATIVE_ID);
    for (args, expected) in [
        ("secrets --since 2099-01-01".to_owned(), "no session was judged"),
        (format!("diff {id} --project other"), "hid 1 session"),
        (format!("events {id} --from 999"), "no record is in that range"),
        (format!("show {id} --at 999"), "this is all of it"),
        ("list --project other --csv".to_owned(), "hid all of 1 session"),
        ("repair mistyped".to_owned(), "there is no mistyped"),
    ] {
        let said = String::from_utf8(home.run(&args, "").stderr).unwrap();
        assert!(said.contains(expected), "{args}: {said}");
    }
}

#[test]
fn a_refusal_says_what_to_do_next() {
    let (home, id) = (Home::imported(), crate::support::NATIVE_ID);
    home.write("notes.txt", "no session\n");
    let file = home.path("notes.txt").display().to_string();
    for args in [
        format!("import {file}"),
        format!("bundle {id} -o {file}"),
        format!("fork {id} --at 999"),
        format!("backup {file}"),
        format!("man {file}"),
        format!("verify --checkpoint {file}.absent"),
        format!("--store {file}.absent audit"),
        format!("--store {file}.absent secrets"),
    ] {
        let output = home.run(&args, "");
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && said.contains("\nhint: "), "{args}: {said}");
    }
}

#[test]
fn a_dry_run_counts_what_a_bundle_would_add() {
    let (home, other) = (Home::imported(), Home::imported());
    let bundle = home.path("one.bundle").display().to_string();
    home.text(&format!("bundle {} -o {bundle}", crate::support::NATIVE_ID));
    let records = |flag| other.rows(&format!("import {bundle}{flag}"))[0]["records"].as_u64();
    let all = home.rows("list")[0]["records"].as_u64();
    assert_eq!([" --dry-run", "", " --dry-run"].map(records), [all, all, Some(0)]);
}

#[test]
fn a_redaction_removes_the_copies_that_dead_processes_left() {
    let home = Home::imported();
    for name in ["dead", "live"] {
        home.write(format!("tmp/turnseal-copy-{name}/sled/db"), "text");
        home.write(format!("tmp/turnseal-copy-{name}/lock"), "");
    }
    let lock = std::fs::File::open(home.path("tmp/turnseal-copy-live/lock")).unwrap();
    lock.lock().unwrap();
    let mut redact =
        home.command(&format!("redact {} --record 1 --yes", crate::support::NATIVE_ID));
    let redact = redact.envs(["TMPDIR", "TMP"].map(|name| (name, home.path("tmp"))));
    assert!(redact.output().unwrap().status.success());
    let exists = |name| home.path(format!("tmp/turnseal-copy-{name}")).exists();
    assert_eq!(["dead", "live"].map(exists), [false, true]);
}
