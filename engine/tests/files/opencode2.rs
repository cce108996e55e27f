//! OpenCode 2 in each of its channels, alone and after an upgrade from version 1.

use std::cell::Cell;

use rusqlite::Connection;
use serde_json::{Value, json};
use turnseal::runner::{RunEnd, Stream};
use turnseal::{
    Actor, AgentFolders, ChangeKind, Decision, Detail, ImportOptions, ItemStatus, KeyFolder, Order,
    Outcome, Redact, Rules, Tokens,
};
use turnseal_core::Event;
use turnseal_formats::runner::{Said, StreamDecoder};

use crate::support::opencode::{self as v1, ID, told};
use crate::support::{Home, with};

const DB: &str = "opencode.db";
const START: i64 = 1_780_000_000_000;
const SCHEMA: &str = "
    PRAGMA synchronous = OFF;
    PRAGMA journal_mode = WAL;
    CREATE TABLE session_v2 (id text PRIMARY KEY, parent_id text, directory text, title text,
        version text, time_created integer, time_updated integer);
    CREATE TABLE session_message (id text PRIMARY KEY, session_id text, type text, seq integer,
        time_updated integer, data text);
    CREATE TABLE session_part (message_id text, ordinal integer, time_updated integer, data text);
    CREATE TABLE credential (value text);
    INSERT INTO credential VALUES ('hunter2-hunter2');";

struct Database {
    sql: Connection,
    clock: Cell<i64>,
}

impl Database {
    fn new(home: &Home, messages: &[Value]) -> Self {
        let sql = Connection::open(home.path(DB)).unwrap();
        sql.execute_batch(SCHEMA).unwrap();
        let database = Self { sql, clock: Cell::new(START) };
        database.session(ID, 0, messages);
        database
    }

    /// A message's number is the last of those in its id.
    fn session(&self, id: &str, second: i64, messages: &[Value]) {
        let now = self.clock.replace(self.clock.get() + 1);
        let sql = "REPLACE INTO session_v2 VALUES (?, NULL, '/app', NULL, '2.2.5', ?, ?)";
        self.sql.execute(sql, (id, at(second), now)).unwrap();
        for message in messages {
            let mut data = message.as_object().unwrap().clone();
            let [own, kind] = ["id", "type"].map(|key| data.remove(key).unwrap());
            let seq: i64 = own.as_str().unwrap().rsplit('_').next().unwrap().parse().unwrap();
            let row = (own.as_str(), id, kind.as_str(), seq, now, Value::from(data).to_string());
            self.sql
                .execute("REPLACE INTO session_message VALUES (?, ?, ?, ?, ?, ?)", row)
                .unwrap();
        }
    }

    fn put(&self, messages: &[Value]) {
        self.session(ID, 0, messages);
    }
}

fn at(second: i64) -> i64 {
    START + second * 1000
}

fn message(second: i64, kind: &str, more: Value) -> Value {
    with(
        json!({"id": format!("msg_{second:03}"), "type": kind, "time": {"created": at(second)}}),
        more,
    )
}

fn prompt(second: i64, text: &str) -> Value {
    message(second, "user", json!({"text": text}))
}

fn working(second: i64, content: &[Value]) -> Value {
    message(
        second,
        "assistant",
        json!({"model": {"id": "m1", "providerID": "p"}, "content": content}),
    )
}

/// 10 in, and 3 out with reasoning.
fn spent() -> Value {
    json!({"cost": 0.25, "tokens": {"input": 10, "output": 2, "reasoning": 1}})
}

fn reply(second: i64, content: &[Value]) -> Value {
    let finish = if content.last().unwrap()["type"] == "tool" { "tool-calls" } else { "stop" };
    let time = json!({"created": at(second), "streamed": at(second), "completed": at(second) + 9});
    with(working(second, content), with(spent(), json!({"finish": finish, "time": time})))
}

fn idle(second: i64, outcome: &str) -> Value {
    message(second, "idle", json!({"outcome": outcome}))
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn tool(name: &str, input: Value, state: Value) -> Value {
    let done = json!({"status": "completed", "input": input, "content": [text("out")]});
    json!({"type": "tool", "id": "call_0", "name": name, "state": with(done, state)})
}

fn shell(command: &str, exit: i32) -> Value {
    tool("shell", json!({"command": command}), json!({"metadata": {"exit": exit}}))
}

fn turn(second: i64, word: &str) -> [Value; 4] {
    let [call, done] = [reply(second + 1, &[shell(word, 0)]), reply(second + 2, &[text("Done.")])];
    [prompt(second, word), call, done, idle(second + 3, "succeeded")]
}

/// As an upgrade copies a turn of version 1's.
fn upgraded(second: i64, word: &str) -> Vec<Value> {
    let mut messages = turn(second, word)[..3].to_vec();
    for message in &mut messages {
        message["time"].as_object_mut().unwrap().remove("streamed");
    }
    messages
}

fn export(messages: &[Value]) -> String {
    let info = json!({"id": ID, "time": {"created": START}, "location": {"directory": "/app"}});
    format!("{:#}\n", json!({"info": info, "messages": messages}))
}

/// The session as an export, having checked that the database reads the same.
async fn read(messages: &[Value]) -> Home {
    let (home, other) = (Home::with("session.json", export(messages)).await, Home::new());
    Database::new(&other, messages);
    assert!(other.import(DB).await.notes.is_empty());
    assert_eq!(other.story().await, home.story().await);
    assert_eq!(other.summary(ID).await.usage, home.summary(ID).await.usage);
    assert_eq!(other.import(DB).await.records, 0);
    assert!(!String::from_utf8(other.native().await).unwrap().contains("hunter2"));
    home
}

fn event(kind: &str, data: Value) -> Value {
    json!({"id": "evt_1", "created": START, "type": kind, "data": with(json!({"sessionID": ID}), data)})
}

/// The server's events for these messages.
fn events(messages: &[Value]) -> Vec<Value> {
    let mut all = Vec::new();
    for message in messages {
        let ids = json!({"inboxID": message["id"], "assistantMessageID": message["id"]});
        let mut add = |kind: &str, data| {
            let event = event(&format!("session.{kind}"), with(ids.clone(), data));
            all.push(with(event, json!({"created": message["time"]["created"]})));
        };
        match message["type"].as_str().unwrap() {
            "user" => {
                add("inbox.enqueued", json!({"item": {"type": "user", "payload": message}}));
                add("execution.started", json!({}));
                add("inbox.delivered", json!({}));
            }
            "idle" => {
                add(&format!("execution.{}", message["outcome"].as_str().unwrap()), message.clone())
            }
            _ => {
                add("step.started", json!({"model": message["model"]}));
                for content in message["content"].as_array().unwrap() {
                    if let Some(text) = content["text"].as_str() {
                        text.chars().for_each(|c| add("text.delta", json!({"delta": c})));
                        add("text.ended", json!({"text": text}));
                        continue;
                    }
                    let (id, state) = (&content["id"], &content["state"]);
                    add("tool.input.started", json!({"id": id, "name": content["name"]}));
                    add("tool.called", json!({"id": id, "input": state["input"]}));
                    let result = json!({"id": id, "content": state["content"], "metadata": state["metadata"]});
                    add("tool.success", result);
                }
                add("step.ended", with(spent(), json!({"finish": message["finish"]})));
            }
        }
    }
    all
}

fn sse(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n: heartbeat\n\n")).collect()
}

/// The lines of `run` for the model's messages among these.
fn run(messages: &[Value]) -> String {
    let mut lines = String::new();
    for message in messages.iter().filter(|message| message["type"] == "assistant") {
        let (id, at) =
            (message["id"].as_str().unwrap(), message["time"]["created"].as_i64().unwrap());
        let part = |content: &Value| match content["state"].clone() {
            Value::Null => with(content.clone(), json!({"time": {"start": at, "end": at + 9}})),
            state => {
                let more = json!({"output": "out", "content": null, "metadata": {"metadata": state["metadata"]}});
                json!({"type": "tool", "partID": id, "id": content["id"], "tool": content["name"], "state": with(state, more)})
            }
        };
        let end = with(spent(), json!({"type": "step-finish", "reason": message["finish"]}));
        let content = message["content"].as_array().unwrap().iter().map(part);
        for part in [json!({"type": "step-start"})].into_iter().chain(content).chain([end]) {
            let part = with(json!({"id": format!("prt_{}", lines.len()), "messageID": id}), part);
            lines += &format!(
                "{}\n",
                json!({"type": "x", "timestamp": at, "sessionID": ID, "part": part})
            );
        }
    }
    lines
}

/// What a host is told: its events, and how each turn ended.
fn hosted(stream: Stream, output: &str) -> (Vec<Event>, Vec<RunEnd>) {
    let mut decoder = StreamDecoder::new(stream, Tokens::default(), None);
    let (mut events, mut ends) = (Vec::new(), Vec::new());
    for said in [decoder.push(output.as_bytes()), decoder.finish()].concat() {
        match said {
            Said::Event(event) => events.push(*event),
            Said::End(end) => ends.push(end),
            _ => {}
        }
    }
    (events, ends)
}

fn served(events: &[Value]) -> (Vec<Event>, Vec<RunEnd>) {
    hosted(Stream::OpenCodeEvents { session: ID.into() }, &sse(events))
}

#[tokio::test]
async fn every_channel_tells_the_same_and_together_they_count_once() {
    let plain = [prompt(5, "Thanks"), reply(6, &[text("Gladly.")]), idle(7, "succeeded")];
    let messages = [&turn(1, "a")[..], &plain].concat();
    let (home, story) = (
        read(&messages).await,
        [told("a"), "user_message: Thanks | assistant_message: Gladly.".into()],
    );
    assert_eq!(home.story().await, story);
    let usage = Tokens { input: 30, output: 9, ..Tokens::default() };
    assert_eq!(Home::with("a.sse", sse(&events(&messages))).await.story().await, story);
    for (name, stream) in [("a.sse", sse(&events(&messages))), ("a.jsonl", run(&messages))] {
        let alone = Home::with(name, &stream).await;
        assert_eq!(alone.summary(ID).await.usage, usage);
        assert_eq!(alone.commands().await, [("a".into(), Some(0))]);
        assert!(home.put(name, stream).await.notes.is_empty());
    }
    home.put("plain.jsonl", run(&plain)).await;
    Database::new(&home, &messages);
    home.import(DB).await;
    assert_eq!((home.story().await, home.summary(ID).await.usage), (story.into(), usage));
}

#[tokio::test]
async fn calls_end_as_their_state_says() {
    let failed = |kind: &str, message: &str| {
        let state = json!({"status": "error", "content": null, "error": {"type": kind, "message": message}});
        tool("shell", json!({"command": kind}), state)
    };
    let inner = json!([{"tool": "db.query", "status": "error", "input": {"sql": "drop"}}]);
    let calls = [
        shell("bad", 2),
        tool("shell", json!({"command": "slow"}), json!({"metadata": {"timeout": true}})),
        failed("permission.rejected", "use git"),
        failed("aborted", "The user declined this tool call"),
        failed("aborted", "Stopped"),
        failed("tool.execution", "Permission denied: /etc/shadow"),
        tool(
            "execute",
            json!({"code": "go()"}),
            json!({"metadata": {"error": true, "toolCalls": inner}}),
        ),
    ];
    let home = read(&[prompt(1, "Go"), reply(2, &calls)]).await;
    let items: Vec<_> = home.turns().await.remove(0).items.into_iter().map(|e| e.item).collect();
    let statuses: Vec<_> = items[1..].iter().map(|item| item.status).collect();
    use ItemStatus::{Cancelled, Declined, Failed};
    assert_eq!(
        statuses,
        [Failed, Cancelled, Declined, Declined, Cancelled, Failed, Failed, Failed]
    );
    assert_eq!(home.commands().await[0], ("bad".into(), Some(2)));
    assert_eq!(
        (items[8].tool.as_deref(), items[8].parent.as_ref()),
        (Some("db.query"), Some(&items[7].id))
    );
}

#[tokio::test]
async fn edits_have_their_kind_and_their_diff() {
    let write = |path, said| {
        tool("write", json!({"path": path, "content": "x\n"}), json!({"content": [text(said)]}))
    };
    let file = |name, status| json!({"file": name, "status": status, "patch": "--- a\n+++ a\n@@ -1 +1 @@\n-x\n+y\n"});
    let patch = "*** Update File: d\n*** Move to: e\n-x\n+y\n*** Delete File: f";
    let calls = [
        write("a", "Created file successfully: a"),
        write("b", "Wrote file successfully: b"),
        tool("edit", json!({"path": "c"}), json!({"metadata": {"files": [file("c", "modified")]}})),
        tool(
            "patch",
            json!({"patchText": patch}),
            json!({"metadata": {"files": [file("e", "modified"), file("f", "deleted")]}}),
        ),
    ];
    let home = read(&[prompt(1, "Go"), reply(2, &calls)]).await;
    let changes =
        home.turns().await.remove(0).items.into_iter().flat_map(|entry| match entry.item.detail {
            Detail::FileChange { changes } => changes,
            _ => Vec::new(),
        });
    let changes: Vec<_> = changes.collect();
    let kinds: Vec<_> =
        changes.iter().map(|c| (&*c.path, c.change, c.moved_to.as_deref())).collect();
    use ChangeKind::{Add, Delete, Update};
    assert_eq!(
        kinds,
        [
            ("a", Add, None),
            ("b", Update, None),
            ("c", Update, None),
            ("d", Update, Some("e")),
            ("f", Delete, None)
        ]
    );
    assert_eq!(changes[2].diff.as_deref(), Some("@@ -1 +1 @@\n-x\n+y\n"));
}

#[tokio::test]
async fn only_what_the_person_typed_is_a_prompt_and_idle_ends_a_turn() {
    let error = json!({"error": {"type": "provider.auth", "message": "no key", "status": 401}});
    let home = read(&[
        message(1, "model-switched", json!({"model": {"id": "m1"}})),
        prompt(2, "Go"),
        with(working(3, &[]), error.clone()),
        with(idle(4, "failed"), error),
        message(
            5,
            "shell",
            json!({"shellID": "sh_1", "command": "pwd", "status": "exited", "exit": 3}),
        ),
        message(
            6,
            "synthetic",
            json!({"text": "The following shell command was executed by the user:"}),
        ),
        message(
            7,
            "compaction",
            json!({"status": "completed", "reason": "manual", "summary": "So far"}),
        ),
        idle(8, "succeeded"),
        reply(9, &[text("The job is done.")]),
        message(10, "system", json!({"text": "Tools changed"})),
        idle(11, "interrupted"),
    ])
    .await;
    let story = [
        "[Failed] user_message: Go | error: 401 no key",
        "command: pwd [failed]",
        "compaction: manual",
        "[Cancelled] assistant_message: The job is done. | notice: Tools changed",
    ];
    assert_eq!(home.story().await, story);
    let (summary, command) =
        (home.summary(ID).await, home.recorder.commands(None).await.unwrap().rows.remove(0));
    assert_eq!((summary.prompts, summary.tool_calls, summary.unknown_lines), (1, 0, 0));
    assert_eq!((command.by, command.cwd.as_deref()), (Actor::User, Some("/app")));
}

#[tokio::test]
async fn what_no_reader_knows_is_counted() {
    let files = [
        export(&[message(1, "novel", json!({}))]),
        export(&[working(2, &[json!({"type": "novel"})])]),
        sse(&[event("session.novel", json!({}))]),
    ];
    for file in files {
        assert_eq!(Home::with("file", file).await.summary(ID).await.unknown_lines, 1);
    }
}

#[tokio::test]
async fn a_row_is_followed_as_it_changes_and_no_call_waits_for_the_row_to_double() {
    let home = Home::new();
    let long = text(&"word ".repeat(1000));
    let database =
        Database::new(&home, &[prompt(1, "Go"), working(2, std::slice::from_ref(&long))]);
    home.import(DB).await;
    let running = |output: &str| {
        let state = json!({"status": "running", "content": null, "metadata": {"output": output}});
        working(2, &[long.clone(), tool("shell", json!({"command": "rm -rf x"}), state)])
    };
    database.put(&[running("")]);
    home.import(DB).await;
    assert_eq!(home.commands().await, [("rm -rf x".into(), None)]);
    database.put(&[running("more")]);
    assert_eq!(home.import(DB).await.records, 1, "only the session's own row");
    database.put(&[reply(2, &[long, shell("rm -rf x", 0)])]);
    home.import(DB).await;
    assert_eq!(home.commands().await, [("rm -rf x".into(), Some(0))]);
    assert_eq!(home.turns().await[0].items.len(), 3);
    assert_eq!(home.summary(ID).await.usage.input, 10);
}

#[tokio::test]
async fn messages_go_by_their_numbers_and_content_can_lie_in_a_table_of_its_own() {
    let mut messages = turn(1, "a");
    messages[1]["content"] = json!([]);
    messages[2]["time"]["created"] = START.into();
    let home = Home::new();
    let database = Database::new(&home, &messages);
    let sql = "INSERT INTO session_part VALUES ('msg_002', 0, 1, ?)";
    database.sql.execute(sql, [shell("a", 0).to_string()]).unwrap();
    home.import(DB).await;
    assert_eq!(home.story().await, [told("a")]);
}

#[tokio::test]
async fn an_upgraded_session_counts_once_whenever_it_is_first_imported() {
    let (early, late) = (Home::new(), Home::new());
    for home in [&early, &late] {
        let old = v1::Database::new(&home.path(DB));
        old.session(&v1::info(ID, 0), &v1::turn(1, "a"));
        if std::ptr::eq(home, &early) {
            home.import(DB).await;
        }
        let messages = [upgraded(1, "a"), turn(4, "b").into()].concat();
        let database = Database::new(home, &messages);
        old.session(&v1::info("ses_old", 20), &v1::turn(21, "c"));
        home.import(DB).await;
        home.put("a.json", export(&messages)).await;
        for _ in 0..2 {
            let (summary, only_old) = (home.summary(ID).await, home.summary("ses_old").await);
            assert_eq!((summary.turns, summary.tool_calls, summary.usage.output), (2, 2, 12));
            assert_eq!(only_old.prompts, 1);
            database
                .sql
                .execute_batch("DROP TABLE IF EXISTS message; DROP TABLE IF EXISTS part")
                .unwrap();
            database.put(&[]);
            home.import(DB).await;
        }
        let session = home.recorder.session(ID).await.unwrap();
        assert!(session.turns(0..2).await.unwrap().turns.iter().all(|turn| !turn.undone));
    }
}

#[tokio::test]
async fn a_revert_undoes_its_turns_and_a_fork_pays_for_no_copy() {
    let messages = [turn(1, "a"), turn(5, "b")].concat();
    let home = Home::new();
    let database = Database::new(&home, &messages);
    home.import(DB).await;
    database.sql.execute("DELETE FROM session_message WHERE seq >= 5", []).unwrap();
    database.put(&turn(9, "c"));
    home.import(DB).await;
    let story = [told("a"), format!("[undone] {}", told("b")), told("c")];
    assert_eq!(home.story().await, story);
    let revert = vec![event("session.revert.committed", json!({"to": "msg_005"}))];
    let stream = sse(&[events(&messages), revert, events(&turn(9, "c"))].concat());
    assert_eq!(Home::with("a.sse", stream).await.story().await, story);

    let copies = serde_json::to_string(&turn(1, "a")).unwrap().replace("msg_", "msg_fork_");
    let copies: Vec<Value> = serde_json::from_str(&copies).unwrap();
    database.session("ses_fork", 20, &[copies, turn(21, "d").into()].concat());
    home.import(DB).await;
    assert_eq!(home.summary("ses_fork").await.usage.input, 20);
    assert_eq!(home.commands().await.len(), 4);
}

#[tokio::test]
async fn masked_and_redacted_rows_are_not_appended_again_nor_are_forgotten_ones() {
    let (mut home, token) =
        (Home::new(), format!("ghp_{}", "k9Xw2Lq7Rt4Zb8Nm3Vc6Hj1Fs5Dg0Py2Ua7E"));
    let database = Database::new(&home, &[turn(1, &token), turn(5, "my diagnosis")].concat());
    home.recorder = home.recorder.clone().with_keys(KeyFolder::new(home.path("keys")));
    let mut options = ImportOptions::default();
    options.mask = Some(Rules::builtin());
    home.recorder.import_with(&[home.path(DB)], options, Default::default()).await.unwrap();
    let rules = Redact::Matches(Rules::literal("my diagnosis").unwrap());
    home.recorder.redact(None, rules, &Order::by("me")).await.unwrap();
    database.put(&[turn(1, &token), turn(5, "my diagnosis")].concat());
    assert_eq!(home.import(DB).await.records, 1, "only the session's own row");
    let stored = String::from_utf8(home.native().await).unwrap();
    assert!(!stored.contains(&token) && !stored.contains("diagnosis"));

    home.recorder.forget(&[ID], &Order::by("me")).await.unwrap();
    database.put(&[]);
    assert_eq!(home.import(DB).await.records, 0);
    let summary = message(9, "compaction", json!({"status": "completed", "summary": "old news"}));
    database.put(&[&[summary][..], &turn(10, "more")].concat());
    home.import(DB).await;
    assert_eq!(home.story().await, [told("more")]);
    assert_eq!(home.import(DB).await.records, 0);
}

#[tokio::test]
async fn a_watch_follows_the_database() {
    let home = Home::new();
    let database = Database::new(&home, &turn(1, "a"));
    let (watch, _) = home.recorder.watch(&[home.path(DB)], Default::default()).await.unwrap();
    database.put(&turn(5, "b"));
    watch.finish().await.unwrap();
    assert_eq!(home.story().await, ["a", "b"].map(told));
}

#[test]
fn the_databases_of_other_channels_and_the_one_that_a_variable_names_are_looked_for() {
    let home = Home::new();
    let own = home.path(".local/share/opencode");
    home.write(".local/share/opencode/opencode-nightly.db", "");
    home.write(".local/share/opencode/opencode-nightly.db-wal", "");
    for (value, file) in [("a.db".into(), own.join("a.db")), (home.path("b.db"), home.path("b.db"))]
    {
        let variable = |name: &str| (name == "OPENCODE_DB").then(|| value.clone());
        let found = AgentFolders::new(&home.path(""), variable).session_folders();
        assert!(found.contains(&file) && found.contains(&own.join("opencode-nightly.db")));
        assert!(!found.contains(&own.join("opencode-nightly.db-wal")));
    }
}

#[tokio::test]
async fn kilos_files_are_told_from_opencodes_by_name_version_or_table() {
    let (ours, kilos) = (v1::info(ID, 0), with(v1::info(ID, 0), json!({"version": "7.7.7"})));
    let agent = async |home: &Home| {
        home.import("").await;
        assert_eq!(home.story().await, [v1::told("a")]);
        home.summary(ID).await.agent
    };
    for (name, info, sql, expected) in [
        ("kilo.db", &ours, "", "kilo"),
        ("a.db", &kilos, "", "kilo"),
        ("a.db", &ours, "CREATE TABLE kilo_board (a)", "kilo"),
        ("a.db", &ours, "", "opencode"),
    ] {
        let home = Home::new();
        let database = v1::Database::new(&home.path(name));
        database.session(info, &v1::turn(1, "a"));
        database.sql.execute_batch(sql).unwrap();
        assert_eq!(agent(&home).await, expected);
    }
    let home = Home::new();
    home.write("a.json", v1::export(&kilos, &v1::turn(1, "a")));
    assert_eq!(agent(&home).await, "kilo");
}

#[test]
fn a_host_gets_the_turn_without_its_prompt_and_ends_it_only_when_the_client_rests() {
    let [ask, call, done, rest] = turn(1, "a");
    let messages = [ask, call, prompt(7, "and quickly"), done, rest];
    let mut lines = events(&messages);
    lines.insert(4, event("session.execution.failed", json!({"sessionID": "ses_other"})));
    for (events, ends) in [served(&lines), hosted(Stream::OpenCodeRun, &run(&messages))] {
        let [end] = &ends[..] else { unreachable!("{ends:?}") };
        assert_eq!((end.status, end.usage.output), (Outcome::Completed, 6));
        assert_eq!(end.terminal_text.as_deref(), Some("Done."));
        let has = |is_it: fn(&Detail) -> bool| {
            events
                .iter()
                .any(|event| matches!(event, Event::Item { item, .. } if is_it(&item.detail)))
        };
        assert!(has(|detail| matches!(detail, Detail::Command { exit_code: Some(0), .. })));
        assert!(!has(|detail| matches!(detail, Detail::UserMessage | Detail::Unknown)));
        let costs =
            events.iter().filter(|event| matches!(event, Event::Billing { cost: Some(_), .. }));
        assert_eq!(costs.count(), 2);
    }
    let error =
        json!({"error": {"type": "provider.rate-limit", "message": "slow down", "status": 429}});
    let ends = [idle(2, "interrupted"), with(idle(2, "failed"), error)];
    let [stopped, failed] = ends.map(|end| served(&events(&[prompt(1, "a"), end])).1.remove(0));
    assert_eq!(stopped.status, Outcome::Cancelled);
    assert_eq!(failed.failure.unwrap().message, "429 slow down");
}

#[test]
fn a_host_hears_of_requests_for_permission_in_every_spelling() {
    let ask =
        json!({"id": "per_1", "action": "shell", "resources": ["ls"], "source": {"id": "call_0"}});
    let answer = json!({"requestID": "per_1", "reply": "reject"});
    let mut spellings =
        vec![[event("permission.asked", ask.clone()), event("permission.replied", answer.clone())]];
    for [asked, replied] in [
        ["permission.asked", "permission.replied"],
        ["permission.v2.asked", "permission.v2.replied"],
        ["permission.updated", "permission.replied"],
    ] {
        spellings.push([v1::event(asked, ask.clone()), v1::event(replied, answer.clone())]);
    }
    for lines in spellings {
        let (events, _) = served(&lines);
        let [Event::Item { item, .. }, Event::ItemUpdated { update, .. }] = &events[..] else {
            unreachable!("{events:?}")
        };
        assert_eq!((&*item.text, item.parent.as_deref()), ("shell ls", Some("call_0")));
        assert_eq!((&*update.id, update.decision), ("per_1", Some(Decision::Denied)));
    }
}
