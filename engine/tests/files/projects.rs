//! Which project and branches a session belongs to, and what it is called.

use serde_json::json;
use turnseal::{AuditRules, Event, Filter, GroupBy, Prices, Rules};

use crate::support::claude::*;
use crate::support::{Home, with};

/// Sessions named `a`, `b` and so on, each with its folder and the remote that it recorded.
async fn start(home: &Home, sessions: &[(&str, &str)]) {
    for (id, (cwd, url)) in ('a'..).zip(sessions) {
        let mut events = vec![
            serde_json::from_value(json!({"type": "session_info", "cwd": cwd})).unwrap(),
            Event::prompt("Tidy up"),
            serde_json::from_value(json!({"type": "usage", "input": 1})).unwrap(),
        ];
        events.extend((!url.is_empty()).then(|| Event::GitRemote { url: (*url).to_owned() }));
        home.recorder.append(&id.to_string().parse().unwrap(), &events).await.unwrap();
    }
}

async fn of(home: &Home, project: &str) -> String {
    let mut filter = Filter::default();
    filter.project = Some(project.to_owned());
    let sessions = home.recorder.list_where(&filter).await.unwrap().sessions;
    let mut ids = Vec::from_iter(sessions.iter().map(|session| session.id.as_str()));
    ids.sort();
    ids.concat()
}

/// Each row of usage, with the sessions that its key selects.
async fn projects(home: &Home) -> Vec<String> {
    let (all, prices, mut found) = (Filter::default(), Prices::builtin(), Vec::new());
    for row in home.recorder.usage(&all, &GroupBy::Project, &prices).await.unwrap().rows {
        found.push(format!("{} {} {}", row.key, row.responses, of(home, &row.key).await));
    }
    found
}

#[tokio::test]
async fn folders_that_are_gone_are_joined_by_their_remote() {
    let home = Home::new();
    let sessions = [
        ("/home/al/tides", "git@example.com:al/tides.git"),
        ("/home/al/elsewhere", "https://al:word@Example.com/al/tides"),
        ("/home/al/tides/docs", ""),
        ("/home/al/tides.worktrees/fix/ebb", ""),
        ("/home/al/.codex/worktrees/01ab/tides", ""),
        ("/home/bo/shop", "git@example.com:bo/tides.git"),
        ("/sandbox", "git@example.com:al/tides.git"),
        ("/sandbox", ""),
        ("/home/bo/shop-worktrees/fix", ""),
    ];
    start(&home, &sessions).await;
    let rows = ["/sandbox 1 gh", "example.com/al/tides 6 abcdeg", "example.com/bo/tides 2 fi"];
    assert_eq!(projects(&home).await, rows);
    for (project, ids) in [
        ("/home/al/tides", "abcdeg"),
        ("ssh://git@example.com/al/tides.git", "abcdeg"),
        ("al/tides", "abcdeg"),
        ("tides", "abcdefgi"),
        ("example.com/bo", "fi"),
        ("/home/al/tides/docs", "c"),
        ("ides", ""),
        ("https://example.org/al/tides", ""),
    ] {
        assert_eq!(of(&home, project).await, ids, "{project}");
    }
}

#[tokio::test]
async fn clones_on_disk_are_joined_by_their_origin() {
    let (home, fork) = (Home::new(), "[remote \"fork\"]\n\turl = git@example.com:bo/tides\n");
    let origin = "[remote \"origin\"]\n\turl = \"https://al:word@example.com/al/tides.git\"\n";
    home.write("one/.git/config", [fork, origin].concat());
    home.write("two/.git/config", origin);
    home.write("fork/.git/config", fork);
    home.write("tree/.git", "gitdir: ../one/.git/worktrees/tree\n");
    let folders = ["one/src", "two", "tree", "one/.claude/worktrees/gone", "fork", "one"];
    let folders = folders.map(|name| home.path(name).to_str().unwrap().to_owned());
    start(&home, &Vec::from_iter(folders[..5].iter().map(|folder| (&**folder, "")))).await;
    assert_eq!(projects(&home).await, ["example.com/al/tides 4 abcd", "example.com/bo/tides 1 e"]);
    assert_eq!([of(&home, &folders[5]).await, of(&home, &folders[0]).await], ["abcd", "a"]);
}

#[tokio::test]
async fn windows_and_wsl_spell_one_project() {
    let home = Home::new();
    let folders = [
        r"C:\Src\Tides",
        r"c:\src\tides",
        r"C:\Src\Tides\.claude\worktrees\fix",
        "/mnt/c/Src/Tides",
        r"\\wsl.localhost\Debian\home\al\shop",
        "/home/al/shop",
        "/home/al/Shop",
    ];
    start(&home, &folders.map(|folder| (folder, ""))).await;
    let rows = ["/home/al/Shop 1 g", "/home/al/shop 2 ef", "/mnt/c/Src/Tides 4 abcd"];
    assert_eq!(projects(&home).await, rows);
    assert_eq!([of(&home, "c:/src").await, of(&home, "TIDES").await], ["abcd", "abcd"]);
}

#[tokio::test]
async fn a_session_is_on_the_branches_that_its_commands_made() {
    for (line, is_error, made) in [
        ("git checkout -b fix/ebb origin/main", false, "fix/ebb"),
        ("cd x && git -C y -c a=b checkout -qB one; git switch --create=two", false, "one two"),
        ("git switch -c one && git switch two && git switch -", false, "one two"),
        ("git worktree add -b one ../x; git worktree add ../y -b two main", false, "one two"),
        ("git worktree add ../one; git worktree add --detach ../x", false, "one"),
        ("git branch one HEAD~2; git branch -m old two", false, "one two"),
        ("git checkout --track origin/one", false, "one"),
        ("git checkout -b one && make", true, "one"),
        ("git checkout -b one", true, ""),
        ("git branch -D x; git branch --list y; git branch --contains z; git branch", false, ""),
        ("git checkout a.rs; git checkout -b \"$NAME\"; echo git switch -c x", false, ""),
    ] {
        let lines = [user("Go"), bash(line), result(line, "", is_error)];
        let lines = lines.map(|line| with(line, json!({"gitBranch": "main"})));
        let home = Home::with(&file_of(ID), transcript(ID, 0, lines)).await;
        let mut filter = Filter::default();
        filter.branch = made.split_terminator(' ').next().map(str::to_owned);
        let mut found = home.recorder.list_where(&filter).await.unwrap().sessions.remove(0);
        found.branches.retain(|branch| branch != "main");
        assert_eq!(found.branches.join(" "), made, "{line}");
    }
}

#[tokio::test]
async fn a_title_says_what_was_asked() {
    let title = async |prompts: &[&str]| {
        let (home, events) = (Home::new(), prompts.iter().copied().map(Event::prompt));
        home.recorder.append(&"s".parse().unwrap(), &Vec::from_iter(events)).await.unwrap();
        home.summary("s").await.title.unwrap()
    };
    for prompt in [
        "Implement the following plan:\n\n# Plan: Chart the tides\n\n## Context\n\nThe moon…",
        "PLEASE IMPLEMENT THIS PLAN:\n# Plan\n## Summary\nChart the tides",
        "A previous agent produced the plan below to do it.\n\n# Chart the tides\n\nFirst…",
        "# Context from my IDE setup:\n\n## Open tabs:\n- a\n\n## My request for X:\nChart the tides",
        "<ide_opened_file>a.rs</ide_opened_file>\n[Image #1] Chart the tides",
        "<user_query>Chart the tides</user_query><some_context>a</some_context>",
        "[Subagent Context] Depth 1.\n\n[Subagent Task]\n\nChart the tides\n\nBegin. Go on to the end.",
        "Message Type: NEW_TASK\nTask name: /root/a\nSender: /root\nPayload:\nChart the tides",
    ] {
        assert_eq!(title(&[prompt, "Thanks"]).await, "Chart the tides", "{prompt}");
    }
    for stopgap in ["Hey!", "/model", "Implement the plan.", "<ide_selection>a</ide_selection>"] {
        assert_eq!(title(&[stopgap, "ok"]).await, stopgap);
        assert_eq!(title(&[stopgap, "ok", "Chart the tides", "More"]).await, "Chart the tides");
    }
    for own in ["<table> is off", "Implement the plan in docs", "/review the tides", "/etc/hosts"] {
        assert_eq!(title(&[own, "More"]).await, own);
    }
}

#[tokio::test]
async fn another_spelling_of_the_workspace_is_not_outside_it() {
    for (file, findings) in
        [(r"c:\src\tides\a.rs", 0), ("/c/src/tides/a.rs", 0), (r"c:\src\a.rs", 1)]
    {
        let write = call("w", "Write", json!({"file_path": file, "content": "a"}));
        let lines = [user("Go"), write, result("w", "done", false)];
        let lines = lines.map(|line| with(line, json!({"cwd": r"C:\Src\Tides"})));
        let home = Home::with(&file_of(ID), transcript(ID, 0, lines)).await;
        let (all, rules) = (Filter::default(), AuditRules::builtin().unwrap());
        let found = home.recorder.audit(&all, &rules, &Rules::builtin()).await.unwrap();
        assert_eq!(found.rows.len(), findings, "{file}");
    }
}
