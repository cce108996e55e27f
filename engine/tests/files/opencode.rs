//! The pitfalls of OpenCode's sessions, in each of its channels.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use turnseal::store::IfAbsent;
use turnseal::{
    Actor, AgentFolders, Decision, Detail, Finding, ImportOptions, ImportReport, KeyFolder, Order,
    Recorder, Redact, Rules, Tokens,
};
use turnseal_core::{FormatCode, Record, Source, SourceRole, Timestamp, TrackId};
use turnseal_log::Append;

use crate::support::opencode::*;
use crate::support::{Home, with};

const DB: &str = "opencode.db";
const RUN: FormatCode = FormatCode(23);
const EVENTS: FormatCode = FormatCode(24);

/// The session as an export, having checked that the database and the tree read the same.
async fn read(info: Value, messages: &[Message]) -> Home {
    let home = Home::with("session.json", export(&info, messages)).await;
    let (database, tree) = (Home::new(), Home::new());
    Database::new(&database.path(DB)).session(&info, messages);
    write_tree(&tree, &info, messages);
    for other in [database, tree] {
        assert!(other.import("").await.notes.is_empty());
        assert_eq!(other.story().await, home.story().await);
        assert_eq!(other.list().await[0].usage, home.list().await[0].usage);
        assert_eq!(other.import("").await.records, 0);
    }
    home
}

fn live(messages: &[Message]) -> (Home, Database) {
    let home = Home::new();
    let database = Database::new(&home.path(DB));
    database.session(&info(ID, 0), messages);
    (home, database)
}

async fn stream(format: FormatCode, lines: impl IntoIterator<Item = Value>) -> Home {
    let (home, at, track) =
        (Home::new(), Timestamp::default(), TrackId { source: 1, generation: 1 });
    let source = json!({"agent": "opencode", "role": SourceRole::Stream, "key": "k", "path": "p", "modified_at": at});
    let source: Source = serde_json::from_value(source).unwrap();
    let framed =
        |line| if format == RUN { format!("{line}\n") } else { format!("data: {line}\n\n") };
    let lines =
        lines.into_iter().map(|line| Record::native(at, format, track, framed(line).into()));
    let records = [Record::source(at, format, track, &source)].into_iter().chain(lines);
    home.store.append(Append::new("streamed", records.collect())).await.unwrap();
    home
}

fn undone(word: &str) -> String {
    format!("[undone] {}", told(word))
}

fn cause(report: &ImportReport) -> &str {
    let [note] = &report.notes[..] else { return "not one note" };
    if let Finding::Failed { cause } = &note.finding { cause } else { "no failure" }
}

fn contents(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap());
    files
        .map(|file| (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap()))
        .collect()
}

#[tokio::test]
async fn only_what_the_person_typed_is_a_prompt() {
    let synthetic = |text| json!({"type": "text", "text": text, "synthetic": true});
    let typed = |text| json!({"type": "text", "text": text});
    let own = tool("bash", json!({"input": {"command": "pwd"}, "output": "/app"}));
    let (summary, parts) = reply(6, 5, [text("So far")]);
    let file = json!({"type": "file", "filename": "a.rs"});
    let home = read(
        info(ID, 0),
        &[
            user(1, [synthetic("Read a.rs\nfn main"), file, typed("Fix "), typed("this")]),
            reply(2, 1, [text("Fixed.")]),
            user(3, [synthetic("The following tool was executed by the user")]),
            completed(working(4, 3, [own]), json!({})),
            user(5, [json!({"type": "compaction", "auto": true})]),
            (with(summary, json!({"summary": true})), parts),
        ],
    )
    .await;
    let first = "notice: Read a.rs | notice: attached a.rs | user_message: Fix this | assistant_message: Fixed.";
    assert_eq!(home.story().await, [first, "command: pwd", "compaction: auto"]);
    assert_eq!(home.turns().await[2].items[0].item.output.as_deref(), Some("So far"));
    let summary = home.summary(ID).await;
    assert_eq!((summary.prompts, summary.tool_calls), (1, 0));
    assert!(summary.title.unwrap().starts_with("Fix"));
    let command = home.recorder.commands(None).await.unwrap().rows.remove(0);
    assert_eq!((command.by, command.cwd.as_deref()), (Actor::User, Some("/app")));
}

#[tokio::test]
async fn calls_end_as_their_state_says_and_stay_apart_under_one_id() {
    let error = |error| {
        tool("bash", json!({"status": "error", "input": {"command": "rm"}, "error": error}))
    };
    let files = json!([{"filePath": "/app/a", "type": "move", "movePath": "/app/b"}, {"filePath": "/app/c", "type": "delete"}]);
    let home = read(info(ID, 0), &[
        prompt(1, "Go"),
        reply(2, 1, [bash("ok", json!(0)), bash("bad", json!(2)), bash("slow", Value::Null)]),
        reply(3, 1, [
            tool("write", json!({"input": {"filePath": "new", "content": "x"}, "metadata": {"exists": false}})),
            tool("edit", json!({"status": "error", "input": {"filePath": "old"}, "error": "not found"})),
            tool("apply_patch", json!({"metadata": {"files": files}})),
        ]),
        reply(4, 1, [error("The user rejected permission to use this specific tool call.")]),
    ])
    .await;
    let story = home.story().await.concat();
    assert!(
        story.starts_with(
            "user_message: Go | command: ok | command: bad [failed] | command: slow [cancelled]"
        ),
        "{story}"
    );
    assert!(story.ends_with("command: rm [declined]"), "{story}");
    assert_eq!(
        home.files().await,
        ["Add /app/new", "MoveFrom /app/a", "MoveTo /app/b", "Delete /app/c"]
    );
    assert_eq!(home.summary(ID).await.tool_calls, 7);
}

#[tokio::test]
async fn a_turn_fails_is_aborted_or_just_stops() {
    let failure = json!({"modelID": "m2", "error": {"name": "APIError", "data": {"message": "Slow down", "statusCode": 429}}});
    let home = read(
        info(ID, 0),
        &[
            prompt(1, "a"),
            completed(working(2, 1, [text("Well")]), failure),
            prompt(3, "b"),
            completed(working(4, 3, []), json!({"error": {"name": "MessageAbortedError"}})),
            prompt(5, "c"),
            working(6, 5, [running("make", "")]),
            prompt(7, "d"),
            reply(8, 7, [text("Yes.")]),
        ],
    )
    .await;
    assert_eq!(
        home.story().await,
        [
            "[Failed] user_message: a | assistant_message: Well | error: 429 Slow down",
            "[Cancelled] user_message: b",
            "[Interrupted] user_message: c | command: make [unknown]",
            "user_message: d | assistant_message: Yes.",
        ]
    );
    assert_eq!(home.summary(ID).await.models, ["m1", "m2"]);
}

#[tokio::test]
async fn reasoning_counts_once_as_the_total_or_else_the_version_says() {
    for (version, total, output) in
        [("1.1.53", None, 5), ("1.19.5", None, 7), ("1.2.0", Some(20), 7), ("1.19.5", Some(18), 5)]
    {
        let tokens = json!({"total": total, "input": 10, "output": 5, "reasoning": 2, "cache": {"read": 2, "write": 1}});
        let step = working(2, 1, [json!({"type": "step-finish", "tokens": tokens})]);
        let messages = [prompt(1, "Go"), completed(step, json!({"tokens": tokens}))];
        let home = read(with(info(ID, 0), json!({"version": version})), &messages).await;
        assert_eq!(
            home.summary(ID).await.usage,
            Tokens { input: 10, output, cache_read: 2, cache_write: 1 }
        );
    }
}

#[tokio::test]
async fn a_subagent_is_a_session_with_a_parent_and_no_prompt() {
    let home =
        read(with(info("ses_sub", 0), json!({"parentID": ID, "title": "Count"})), &turn(1, "wc"))
            .await;
    assert_eq!(home.story().await, ["agent_message: wc | command: wc | assistant_message: Done."]);
    home.put("parent.json", export(&info(ID, 0), &[])).await;
    let (own, parent) = (home.summary("ses_sub").await, home.summary(ID).await);
    assert_eq!(
        (own.parent, own.prompts, own.title.as_deref()),
        (Some(parent.id), 0, Some("Count"))
    );
}

#[tokio::test]
async fn a_fork_shows_its_copies_and_counts_none_of_them_again() {
    let fork = |tag, second| [copied(&turn(1, "ls"), tag), turn(second, "ls").to_vec()].concat();
    let home = read(info("ses_fork", 10), &fork("0", 11)).await;
    assert_eq!((home.commands().await.len(), home.summary("ses_fork").await.prompts), (2, 2));
    home.put("twin.json", export(&info("ses_twin", 20), &fork("1", 21))).await;
    assert_eq!(home.commands().await.len(), 3);
    home.put("original.json", export(&info(ID, 0), &turn(1, "ls"))).await;
    assert_eq!(home.commands().await.len(), 3);
    assert!(home.list().await.iter().all(|session| session.usage.input == 20));
}

#[tokio::test]
async fn a_fork_is_told_by_its_id_where_its_messages_come_first() {
    let began = info("", 10)["time"]["created"].as_i64().unwrap();
    let id = format!("ses_{:09x}ffeAbc", !began & 0xF_FFFF_FFFF);
    let messages = [turn(1, "a"), turn(11, "b")].concat().into_iter();
    let messages = messages
        .map(|(info, parts)| json!({"parts": parts, "info": with(info, json!({"sessionID": id}))}));
    let reversed = json!({"messages": messages.collect::<Vec<_>>(), "info": info(&id, 10)});
    let home = Home::with("fork.json", reversed.to_string()).await;
    assert_eq!(home.story().await, ["a", "b"].map(told));
    assert_eq!(home.summary(&id).await.usage.input, 20);
}

#[tokio::test]
async fn all_channels_of_a_session_stand_side_by_side_and_its_tokens_count_once() {
    let (home, _database) = live(&turn(1, "ls"));
    write_tree(&home, &info(ID, 0), &turn(1, "ls"));
    home.write("export.json", export(&info(ID, 0), &turn(1, "ls")));
    let report = home.import("").await;
    assert_eq!((report.sessions, report.files, report.notes.len()), (1, 3, 0));
    let mut ids: Vec<_> = home.turns().await.into_iter().map(|turn| turn.id).collect();
    ids.sort();
    assert!(ids.windows(2).all(|pair| pair[0] != pair[1]), "{ids:?}");
    assert_eq!(home.summary(ID).await.usage, Tokens { input: 20, output: 6, ..Tokens::default() });
}

#[tokio::test]
async fn an_import_appends_only_what_changed_and_a_queued_prompt_waits() {
    let (home, database) =
        live(&[prompt(1, "ls"), working(2, 1, [json!({"type": "step-start"}), running("ls", "")])]);
    assert_eq!(home.import(DB).await.records, 7);
    database.put(ID, &[prompt(3, "next")]);
    assert_eq!(home.import(DB).await.records, 2);
    database.put(ID, &[reply(2, 1, [bash("ls", json!(0))]), reply(4, 3, [text("Done.")])]);
    assert_eq!(home.import(DB).await.records, 7);
    let again = home.import(DB).await;
    assert_eq!((again.records, again.unchanged), (0, 1));
    assert_eq!(
        home.story().await,
        ["user_message: ls | command: ls", "user_message: next | assistant_message: Done."]
    );
    assert!(!home.summary(ID).await.rewritten);
}

#[tokio::test]
async fn a_write_to_the_wal_alone_is_seen_once_the_stamps_have_settled() {
    let (home, database) = live(&turn(1, "a"));
    for (second, word) in [(4, "b"), (7, "c")] {
        std::thread::sleep(Duration::from_millis(80));
        assert_eq!(home.import(DB).await.sessions, 1);
        assert_eq!(home.import(DB).await.unchanged, 1);
        let before = fs::metadata(home.path(DB)).unwrap().modified().unwrap();
        database.put(ID, &turn(second, word));
        assert_eq!(fs::metadata(home.path(DB)).unwrap().modified().unwrap(), before);
    }
    home.import(DB).await;
    assert_eq!(home.story().await, ["a", "b", "c"].map(told));
}

#[tokio::test]
async fn the_output_of_a_long_command_takes_space_in_proportion_to_its_length() {
    let (home, database) = live(&[prompt(1, "make")]);
    for step in 1..=40 {
        database.put(ID, &[working(2, 1, [running("make", &"x".repeat(step * 2000))])]);
        home.import(DB).await;
    }
    assert!(home.native().await.len() < 2 * 80_000);
    database
        .put(ID, &[completed(working(2, 1, [running("make", &"x".repeat(80_000))]), json!({}))]);
    home.import(DB).await;
    assert!(String::from_utf8(home.native().await).unwrap().contains(&"x".repeat(80_000)));
}

#[tokio::test]
async fn reverted_turns_stay_undone_whenever_they_are_first_imported() {
    for (imports_each_step, has_events) in [(false, true), (true, true), (true, false)] {
        let (home, database) = live(&[turn(1, "a"), turn(4, "b")].concat());
        let step = async |gone: &[Message], new: &[Message]| {
            if !has_events {
                database.sql.execute("DELETE FROM event", []).unwrap();
            }
            if imports_each_step {
                home.import(DB).await;
            }
            database.remove(ID, gone);
            database.put(ID, new);
        };
        step(
            &[],
            &[
                prompt(7, "c"),
                working(8, 7, [json!({"type": "step-start"}), running("c", "draft")]),
            ],
        )
        .await;
        step(&[], &turn(7, "c")).await;
        step(&turn(7, "c"), &turn(10, "d")).await;
        step(&[turn(4, "b"), turn(10, "d")].concat(), &turn(13, "e")).await;
        step(&[], &[]).await;
        home.import(DB).await;
        assert_eq!(
            home.story().await,
            [told("a"), undone("b"), undone("c"), undone("d"), told("e")]
        );
        assert_eq!((home.commands().await.len(), home.summary(ID).await.usage.input), (5, 100));
        assert_eq!(
            String::from_utf8(home.native().await).unwrap().contains("draft"),
            imports_each_step
        );
        database.sql.execute("UPDATE event_sequence SET seq = seq + 1", []).unwrap();
        assert_eq!(home.import(DB).await.records, 0);
    }
}

#[tokio::test]
async fn a_staged_revert_can_be_taken_back_and_one_deleted_turn_undoes_no_other() {
    let (home, database) = live(&[turn(1, "a"), turn(4, "b")].concat());
    database.session(&with(info(ID, 0), json!({"revert": {"messageID": "msg_004"}})), &[]);
    home.import(DB).await;
    assert_eq!(home.story().await, [told("a"), undone("b")]);
    database.session(&info(ID, 0), &[]);
    database.sql.execute("UPDATE session SET time_updated = time_updated + 1", []).unwrap();
    database.remove(ID, &turn(1, "a"));
    home.import(DB).await;
    let notice = " | notice: OpenCode has since removed some or all of this turn";
    assert_eq!(home.story().await, [told("a") + notice, told("b")]);
}

#[tokio::test]
async fn a_deleted_session_stays_and_an_older_copy_removes_nothing() {
    let (home, database) = live(&[turn(1, "a"), turn(4, "b")].concat());
    let older = Database::new(&home.path("backup.sqlite"));
    older.session(&info(ID, 0), &turn(1, "a"));
    home.import(DB).await;
    assert_eq!(home.import("backup.sqlite").await.records, 0);
    older.sql.execute("DELETE FROM session", []).unwrap();
    assert_eq!(home.import("backup.sqlite").await.records, 0);
    database.sql.execute("DELETE FROM session", []).unwrap();
    assert_eq!((home.import(DB).await.records, home.import(DB).await.records), (1, 0));
    assert_eq!(home.story().await, [told("a"), told("b") + " | notice: deleted in OpenCode"]);
}

#[tokio::test]
async fn a_database_is_read_with_or_without_its_wal_and_left_as_it_was() {
    let (home, database) = live(&turn(1, "a"));
    let folder = &turnseal_platform::allowed_name("copy #1?".to_owned());
    fs::create_dir(home.path(folder)).unwrap();
    for name in [DB, "opencode.db-wal"] {
        fs::copy(home.path(name), home.path(folder).join(name.replace(DB, "renamed"))).unwrap();
    }
    drop(database);
    fs::create_dir(home.path("closed")).unwrap();
    fs::rename(home.path(DB), home.path("closed").join(DB)).unwrap();
    for folder in [home.path(folder), home.path("closed")] {
        let (other, before, writable) =
            (Home::new(), contents(&folder), folder.metadata().unwrap().permissions());
        let mut read_only = writable.clone();
        read_only.set_readonly(true);
        fs::set_permissions(&folder, read_only).unwrap();
        other.import(folder.to_str().unwrap()).await;
        fs::set_permissions(&folder, writable).unwrap();
        assert_eq!(other.story().await, [told("a")]);
        assert!(contents(&folder) == before);
    }
}

#[tokio::test]
async fn credentials_are_never_read() {
    let (home, secret) = (Home::new(), "hunter2-hunter2");
    let path = |name: &str| format!(".local/share/opencode/{name}");
    let database = Database::new(&home.path(path(DB)));
    database.session(&info(ID, 0), &turn(1, "a"));
    for table in ["account", "control_account", "credential", "session_share"] {
        let sql = format!("CREATE TABLE {table} (secret); INSERT INTO {table} VALUES ('{secret}')");
        database.sql.execute_batch(&sql).unwrap();
    }
    // Each of these would become a session if it were read.
    for name in ["auth.json", "log/a.json", "snapshot/x/a.json", "storage/share/a.json"] {
        home.write(&path(name), export(&info("ses_bait", 0), &[prompt(1, secret)]));
    }
    let usual = AgentFolders::within(&home.path("")).session_folders();
    assert_eq!(home.recorder.import(&usual, Default::default()).await.unwrap().sessions, 1);
    for name in [String::new(), path("auth.json"), path("opencode.db-wal")] {
        assert_eq!(home.import(&name).await.records, 0);
    }

    // With the tables of secrets destroyed, a read of them would fail.
    let sql = "SELECT rootpage, (SELECT * FROM pragma_page_size) FROM sqlite_master WHERE sql LIKE '%(secret)'";
    let pages = database
        .sql
        .prepare(sql)
        .unwrap()
        .query_map([], |row| Ok((row.get(0)?, row.get(1)?)))
        .unwrap()
        .collect::<Result<Vec<(u32, u32)>, _>>();
    database.put(ID, &turn(4, "b"));
    drop(database);
    let whole = fs::read(home.path(path(DB))).unwrap();
    let mut bytes = whole.clone();
    for (page, size) in pages.unwrap() {
        bytes[((page - 1) * size) as usize..(page * size) as usize].fill(0xEE);
    }
    assert!(!String::from_utf8_lossy(&bytes).contains(secret));
    assert!(home.put(&path(DB), bytes).await.notes.is_empty());
    assert_eq!(home.story().await, ["a", "b"].map(told));

    // A file that is no longer a database is not taken for a rewritten transcript.
    let report = home.put(&path(DB), [b"garbled", &whole[..]].concat()).await;
    assert!(report.records == 0 && cause(&report).starts_with("not a session"));
    assert!(!String::from_utf8(home.native().await).unwrap().contains(secret));
}

#[tokio::test]
async fn masked_and_redacted_rows_are_not_appended_again_nor_are_forgotten_ones() {
    let token = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    let (mut home, database) = live(&[turn(1, &token), turn(4, "my diagnosis")].concat());
    home.recorder = home.recorder.clone().with_keys(KeyFolder::new(home.path("keys")));
    let mut options = ImportOptions::default();
    options.mask = Some(Rules::builtin());
    let report =
        home.recorder.import_with(&[home.path(DB)], options, Default::default()).await.unwrap();
    assert_eq!(report.masked, 2);
    for text in ["my diagnosis", "msg_006"] {
        let rules = Redact::Matches(Rules::literal(text).unwrap());
        assert!(home.recorder.redact(None, rules, &Order::by("me")).await.unwrap().records > 0);
    }
    assert_eq!(home.import(DB).await.records, 0);
    database.put(ID, &[prompt(7, "again my diagnosis")]);
    let report = home.import(DB).await;
    assert_eq!((report.records, report.masked), (2, 1));
    let stored = String::from_utf8(home.native().await).unwrap();
    assert!(!stored.contains(&token) && !stored.contains("diagnosis"));

    home.recorder.forget(&[ID], &Order::by("me")).await.unwrap();
    database.put(ID, &[prompt(7, "again my diagnosis")]);
    let report = home.import(DB).await;
    assert_eq!((report.records, report.forgotten), (0, 1));
    database.put(ID, &turn(9, "more"));
    home.import(DB).await;
    assert_eq!(home.story().await, [told("more")]);
    assert_eq!(home.import(DB).await.records, 0);
}

#[tokio::test]
async fn a_repair_takes_a_damaged_journal_in_anew() {
    let (mut home, database) = live(&turn(1, "a"));
    let folder = tempfile::tempdir().unwrap();
    let open = || Recorder::new(turnseal::store::local(folder.path(), IfAbsent::Create).unwrap());
    home.recorder = open();
    home.import(DB).await;
    let files =
        walkdir::WalkDir::new(folder.path()).into_iter().map(|entry| entry.unwrap().into_path());
    let segment =
        files.into_iter().find(|path| path.extension().is_some_and(|end| end == "seg")).unwrap();
    let mut bytes = fs::read(&segment).unwrap();
    let end = bytes.len() - 40;
    bytes[end - 20..end].fill(0);
    fs::write(segment, bytes).unwrap();
    home.recorder = open();
    database.put(ID, &turn(4, "b"));
    assert!(cause(&home.import(DB).await).starts_with("its log is damaged"));
    let repair = home.recorder.repair(&[home.path(DB)], &Order::by("me")).await.unwrap();
    assert_eq!((repair.lost.len(), repair.healed_files, repair.unhealed.len()), (1, 1, 0));
    assert!(repair.verification.ok && !home.summary(ID).await.rewritten);
    assert_eq!(home.story().await, ["a", "b"].map(told));
    assert_eq!(home.import(DB).await.records, 0);
}

#[tokio::test]
async fn a_bad_database_or_row_is_named_and_costs_no_other() {
    let (home, database) = live(&turn(1, "a"));
    let half_pair =
        r#"UPDATE part SET data = '{"type":"text","text":"a\ud83d"}' WHERE id = 'prt_001_0'"#;
    database.sql.execute(half_pair, []).unwrap();
    database.sql.execute("UPDATE part SET data = '{\"type' WHERE id = 'prt_003_1'", []).unwrap();
    assert_eq!(
        cause(&home.import(DB).await),
        "row prt_003_1 of the table `part`: the JSON is cut short"
    );
    assert_eq!(home.story().await, ["user_message: a\u{fffd} | command: a"]);
    drop(database);
    let cut = &fs::read(home.path(DB)).unwrap()[..5000];
    assert!(cause(&home.put("cut.db", cut).await).starts_with("SQLite cannot read it"));
    rusqlite::Connection::open(home.path("b.db"))
        .unwrap()
        .execute("CREATE TABLE t (a)", [])
        .unwrap();
    assert!(
        cause(&home.import("b.db").await)
            .contains("it is a SQLite database, but not one of OpenCode, ")
    );
}

#[tokio::test]
async fn a_tree_is_followed_through_rewrites_removals_and_torn_files() {
    let home = Home::new();
    write_tree(&home, &info(ID, 0), &[turn(1, "a"), turn(4, "b")].concat());
    write_tree(&home, &info("ses_other", 0), &[]);
    let file = "storage/session/project/ses_one.json";
    assert_eq!(home.import(file).await.sessions, 1);
    let report = home.put("storage/part/msg_002/prt_002_1.json", "").await;
    assert_eq!(report.records, 0);
    assert!(cause(&home.import(file).await).contains("prt_002_1.json: the JSON is cut short"));
    for second in 4..7 {
        fs::remove_file(home.path(format!("storage/message/{ID}/msg_00{second}.json"))).unwrap();
    }
    write_tree(&home, &info(ID, 0), &[turn(1, "a"), turn(7, "c")].concat());
    home.import(file).await;
    assert_eq!(home.story().await, [told("a"), undone("b"), told("c")]);
    assert_eq!(home.import("storage").await.sessions, 1);
}

#[tokio::test]
async fn the_servers_events_give_deltas_and_approvals_and_no_repeats() {
    let open = json!({"type": "text", "text": "", "time": {"start": 1}});
    let delta = |part, text| {
        event("message.part.delta", json!({"partID": part, "field": "text", "delta": text}))
    };
    let ask = json!({"id": "per_1", "permission": "bash", "patterns": ["ls"], "tool": {"messageID": "msg_002", "callID": "call_0"}});
    let lines = [
        vec![
            event("server.connected", json!({})),
            event("session.created", json!({"info": info(ID, 0)})),
        ],
        events(&prompt(1, "a")),
        events(&working(2, 1, [json!({"type": "step-start"}), open.clone()])),
        vec![delta("prt_002_1", "Lo"), delta("prt_002_1", "ok")],
        events(&working(2, 1, [json!({"type": "step-start"}), text("Look."), running("ls", "")])),
        vec![
            event("permission.asked", ask),
            event("permission.replied", json!({"requestID": "per_1", "reply": "once"})),
        ],
        vec![
            event("session.error", json!({"error": {"name": "MessageAbortedError"}})),
            event("session.idle", json!({})),
        ],
        events(&reply(2, 1, [text("Look."), bash("ls", Value::Null)])),
        vec![
            event("session.idle", json!({})),
            json!({"type": "sync", "syncEvent": {"type": "message.updated.1"}}),
        ],
        events(&prompt(3, "b")),
        events(&working(4, 3, [open])),
        vec![delta("prt_004_0", "Cut "), delta("prt_002_1", "stray"), delta("prt_004_0", "off")],
    ];
    let bare = lines.concat();
    let wrapped = bare.iter().map(|line| json!({"directory": "/app", "payload": line})).collect();
    for lines in [bare, wrapped] {
        let home = stream(EVENTS, lines).await;
        assert_eq!(
            home.story().await,
            [
                "[Cancelled] user_message: a | assistant_message: Look. | command: ls [cancelled] | approval: bash ls",
                "user_message: b | assistant_message: Cut off",
            ]
        );
        let items = home.turns().await.remove(0).items;
        assert!(matches!(
            items[3].item.detail,
            Detail::Approval { decision: Some(Decision::Approved), .. }
        ));
        assert_eq!(items[3].item.parent.as_ref(), Some(&items[2].item.id));
        assert_eq!(home.summary(ID).await.usage.input, 10);
    }
}

#[tokio::test]
async fn the_lines_of_a_run_make_a_turn_that_ends_with_its_last_step() {
    let (mut call, last) = (reply(2, 1, [bash("ls", json!(0))]), reply(3, 1, [text("Done.")]));
    call.1[2]["reason"] = "stop".into();
    let lines = [call.1, last.1]
        .concat()
        .into_iter()
        .map(|part| json!({"type": "any", "sessionID": ID, "part": part}));
    let error = json!({"type": "error", "error": {"name": "UnknownError"}});
    let home = stream(RUN, lines.chain([error])).await;
    assert_eq!(
        home.story().await,
        ["command: ls | assistant_message: Done.", "[Failed] error: UnknownError"]
    );
    assert_eq!(home.summary(ID).await.usage.output, 6);
}

#[tokio::test]
async fn a_text_keeps_its_place_though_it_is_empty_until_after_the_next_call() {
    let empty = |kind| json!({"type": kind, "text": "", "time": {"start": 1}});
    let (start, call) = (json!({"type": "step-start"}), running("ls", ""));
    let (home, database) =
        live(&[prompt(1, "a"), working(2, 1, [start.clone(), empty("reasoning")])]);
    home.import(DB).await;
    let hidden = with(text(""), json!({"type": "reasoning"}));
    database.put(ID, &[working(2, 1, [start, hidden.clone(), empty("text"), call])]);
    home.import(DB).await;
    database.put(
        ID,
        &[reply(2, 1, [hidden, text("Look."), bash("ls", json!(0))]), reply(3, 1, [text("Done.")])],
    );
    home.import(DB).await;
    assert_eq!(
        home.story().await,
        ["user_message: a | assistant_message: Look. | command: ls | assistant_message: Done."]
    );
}
