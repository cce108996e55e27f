//! Files that grow, change, move, or are not what they seem.

use turnseal::store::RECORD_BYTES_MAX;
use turnseal::{Event, Finding, View};

use crate::support::claude::*;
use crate::support::{Home, bytes_of, codex, jsonl};

fn samples() -> [(String, String); 3] {
    let claude = transcript(ID, 0, sample());
    [
        (file_of(ID), claude.clone()),
        ("renamed.jsonl".into(), claude),
        (codex::file_of(codex::THREAD), jsonl(0, codex::sample())),
    ]
}

async fn turns_json(home: &Home) -> serde_json::Value {
    serde_json::to_value(home.turns().await).unwrap()
}

fn utf16(text: &str, to: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(to).collect()
}

#[tokio::test]
async fn a_file_that_grows_a_byte_at_a_time_reads_like_the_whole() {
    let (name, claude) = (file_of(ID), transcript(ID, 0, sample().into_iter().take(3)));
    let codex = (codex::file_of(codex::THREAD), jsonl(0, codex::sample().into_iter().take(5)));
    let wide = utf16(&transcript(ID, 0, sample().into_iter().take(1)).repeat(2), u16::to_le_bytes);
    for (name, bytes) in
        [(&name, claude.as_bytes()), (&codex.0, codex.1.as_bytes()), (&name, &wide)]
    {
        let (whole, grown) = (Home::with(name, bytes).await, Home::new());
        for end in 0..=bytes.len() {
            let notes = grown.put(name, &bytes[..end]).await.notes;
            assert!(
                notes
                    .iter()
                    .all(|note| matches!(note.finding, Finding::Waiting | Finding::Flawed(_))),
                "{end}: {notes:?}"
            );
        }
        assert_eq!(turns_json(&grown).await, turns_json(&whole).await);
        assert_eq!(grown.native().await, bytes);
        assert!(grown.recorder.verify().await.unwrap().ok);
    }
}

#[tokio::test]
async fn files_as_people_save_them_read_like_clean_ones() {
    for (name, text) in samples() {
        let clean = turns_json(&Home::with(&name, &text).await).await;
        for bytes in [
            format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
            format!("\n \n{}", text.replace('\n', "\n\n")).into_bytes(),
            text.trim_end().into(),
            [text.as_bytes(), b"{\"type\":\"user\",\"torn\":\"\xC3"].concat(),
            utf16(&text, u16::to_le_bytes),
            utf16(&text, u16::to_be_bytes),
        ] {
            let home = Home::with(&name, &bytes).await;
            assert_eq!(turns_json(&home).await, clean);
            assert_eq!(home.native().await, bytes);
        }
    }
}

#[tokio::test]
async fn utf16_without_a_byte_order_mark_reads_as_with_one() {
    for to in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes = utf16(&transcript(ID, 0, sample()), to);
        let (with, without) =
            (Home::with(&file_of(ID), &bytes).await, Home::with(&file_of(ID), &bytes[2..]).await);
        assert_eq!(without.story().await, with.story().await);
    }
}

#[tokio::test]
async fn a_moved_compressed_or_older_copy_adds_nothing() {
    let text = jsonl(0, codex::sample());
    let compressed = zstd::encode_all(text.as_bytes(), 0).unwrap();
    let home = Home::with("sessions/a.jsonl.zst", compressed).await;
    assert_eq!(home.native().await, text.as_bytes());
    assert_eq!(home.put("archived_sessions/a.jsonl", &text).await.records, 0);
    assert_eq!(home.put("backup/a.jsonl", &text[..text.len() - 50]).await.records, 0);
    assert!(!home.summary(codex::THREAD).await.rewritten);
}

#[tokio::test]
async fn a_rewrite_is_reported_and_erases_nothing() {
    let version =
        |command| transcript(ID, 0, [user("Go"), bash("make"), bash(command), reply("Done.")]);
    let (first, second) = (version("rm -r x"), version("echo hi"));
    let home = Home::with(&file_of(ID), &first).await;
    let report = home.put(&file_of(ID), &second).await;
    assert_eq!(report.notes[0].finding, Finding::Rewritten { source: 1, generation: 2 });
    assert_eq!(home.import("").await.records, 0);

    assert_eq!(home.native().await, second.as_bytes());
    let mut view = View::default();
    view.generation = Some(1);
    let earlier = home.recorder.session_in(ID, view).await.unwrap();
    assert_eq!(bytes_of(earlier.native(None).unwrap()).await, first.as_bytes());
    assert_eq!(earlier.turns(0..1).await.unwrap().turns[0].items[2].item.text, "rm -r x");

    let rows = home.recorder.commands(Some(ID)).await.unwrap().rows;
    let rows: Vec<_> = rows.iter().map(|row| (row.command.as_str(), row.place.erased)).collect();
    assert_eq!(rows, [("make", false), ("rm -r x", true), ("echo hi", false)]);
}

#[tokio::test]
async fn a_file_that_is_cut_or_emptied_keeps_its_history() {
    let text = transcript(ID, 0, sample());
    for rest in [&text[..text.find('\n').unwrap()], "", "garbage\n"] {
        let home = Home::with(&file_of(ID), &text).await;
        let before = home.summary(ID).await;
        home.put(&file_of(ID), rest).await;
        let after = home.summary(ID).await;
        assert!(after.rewritten);
        assert_eq!((after.usage, after.title), (before.usage, before.title));
        assert_eq!(home.commands().await, [("make".into(), Some(2))]);
    }
}

#[tokio::test]
async fn bad_lines_and_bad_files_cost_nothing_else() {
    let (home, text) = (Home::new(), transcript(ID, 0, sample()));
    let (first, rest) = text.split_once('\n').unwrap();
    let deep = "{\"a\":".repeat(500);
    home.write("in/good.jsonl", format!("{first}\n{{\"cut\":{first}\n\0\0\n{deep}\n{rest}"));
    home.write("in/empty.jsonl", "");
    home.write("in/other.jsonl", "{\"hello\":1}\n");
    home.write("in/notes.md", "# Notes\n");
    home.write("in/cut.jsonl.zst", &zstd::encode_all(text.as_bytes(), 0).unwrap()[..30]);

    let report = home.import("in").await;
    let findings: Vec<_> = report.notes.iter().map(|note| &note.finding).collect();
    assert!(
        matches!(
            findings[..],
            [Finding::Failed { .. }, Finding::Flawed(_), Finding::Skipped { .. }]
        ),
        "{findings:?}"
    );
    let summary = home.session().await.summary().clone();
    assert_eq!(
        (report.ignored, summary.unreadable_lines, summary.prompts, summary.tool_calls),
        (2, 3, 2, 2)
    );
}

#[tokio::test]
async fn a_line_over_the_limit_is_kept_and_costs_no_other() {
    let text = transcript(ID, 0, sample());
    let long = format!("{{\"a\":\"{}\"}}\n", "x".repeat(RECORD_BYTES_MAX));
    let (home, whole) = (Home::with(&file_of(ID), &text).await, long + &text);
    let later = Home::new();
    let report = later.put(&file_of(ID), &whole).await;
    let Finding::Flawed(tally) = &report.notes[0].finding else { unreachable!("{report:?}") };
    let cause = "it is longer than the limit of 128 MiB".to_owned();
    assert_eq!((tally.unreadable, &tally.first_unreadable), (1, &Some((1, cause))));
    assert_eq!(
        (later.commands().await, later.summary(ID).await.prompts),
        (home.commands().await, 2)
    );
    assert!(later.native().await == whole.as_bytes());
}

#[tokio::test]
async fn no_odd_value_or_lost_line_feed_costs_a_command() {
    let commands = ["huge", "deep", "joined", "after torn", "last", "very last"];
    let text = transcript(ID, 0, [user("Go")].into_iter().chain(commands.map(bash)));
    let line = Vec::from_iter(text.lines());
    let given = |line: &str, value: &str| {
        line.replace("\"input\":{", &format!("\"input\":{{\"n\":{value},"))
    };
    let (huge, deep) =
        (given(line[1], "1e999"), given(line[2], &("[".repeat(9000) + &"]".repeat(9000))));
    let text = [
        line[0],
        &huge,
        "\n",
        &deep,
        line[3],
        "\n",
        &line[0][..20],
        line[4],
        "\n",
        line[5],
        line[6],
    ];
    let home = Home::with(&file_of(ID), text.concat()).await;
    assert_eq!(home.commands().await, commands.map(|command| (command.to_owned(), None)));
    assert_eq!(home.summary(ID).await.unreadable_lines, 1);
}

#[tokio::test]
async fn another_agents_lookalike_is_refused_by_name() {
    use serde_json::json;
    let init = json!({"type": "system", "subtype": "init", "session_id": ID});
    let run = |more| jsonl(0, [crate::support::with(init.clone(), more)]);
    for (name, text, agent) in [
        ("run.jsonl", run(json!({"qwen_code_version": "1"})), "qwen-code"),
        ("run.jsonl", run(json!({"apiKeySource": "env"})), "cursor"),
        (".qoder/projects/-app/s.jsonl", transcript(ID, 0, sample()), "qoder"),
    ] {
        let report = Home::new().put(name, text).await;
        let Finding::Failed { cause } = &report.notes[0].finding else {
            unreachable!("{report:?}")
        };
        assert!(report.sessions == 0 && cause.contains(agent), "{name}: {cause}");
    }
    assert_eq!(
        Home::new().put(".qoder/workspace/s.jsonl", transcript(ID, 0, sample())).await.sessions,
        1
    );
}

#[tokio::test]
async fn a_renamed_file_learns_its_id_without_splitting() {
    let summary = "{\"type\":\"summary\",\"summary\":\"s\",\"leafUuid\":\"elsewhere\"}\n";
    let home = Home::with("renamed.jsonl", summary).await;
    home.put("renamed.jsonl", summary.to_owned() + &transcript(ID, 0, sample())).await;
    assert_eq!(home.session().await.summary().native_id.as_deref(), Some(ID));
}

#[tokio::test]
async fn typed_events_and_an_imported_file_share_a_session() {
    let text = transcript(ID, 0, sample());
    let home = Home::with(&file_of(ID), &text[..text.len() / 2]).await;
    let id = home.recorder.append_target(ID.parse().unwrap()).await.unwrap();
    let _presence = home.recorder.attend(&id).await.unwrap();
    home.recorder.append(&id, &[Event::prompt("Typed")]).await.unwrap();
    home.put(&file_of(ID), &text).await;
    assert_eq!(
        home.story().await[1..],
        ["user_message: Thanks | assistant_message: Welcome.", "[Running] user_message: Typed"]
    );
    assert_eq!(home.native().await, text.as_bytes());
}

#[tokio::test]
async fn an_old_copy_that_differs_does_not_displace_the_live_file() {
    let (text, backup) = (transcript(ID, 0, sample()), format!("backup/{ID}.jsonl"));
    let home = Home::with(&file_of(ID), &text).await;
    home.write(&backup, transcript(ID, 0, [user("Other"), bash("old")]));
    std::fs::File::open(home.path(&backup)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert!(matches!(home.import(&backup).await.notes[0].finding, Finding::Rewritten { .. }));
    assert_eq!(home.import("").await.records, 0);
    assert_eq!((home.native().await, home.commands().await.len()), (text.into_bytes(), 2));
}

#[tokio::test]
async fn a_cut_is_noticed_in_a_file_whose_bytes_came_from_a_copy() {
    let text = transcript(ID, 0, sample());
    let home = Home::with(&format!("backup/{ID}.jsonl"), &text).await;
    home.put(&file_of(ID), &text).await;
    home.put(&file_of(ID), &text[..text.len() / 2]).await;
    assert!(home.summary(ID).await.rewritten);
}

#[tokio::test]
async fn files_that_only_look_like_a_sessions_stay_out() {
    let home = Home::new();
    home.write("repo/app/subagents/.env", "KEY=1");
    home.write(&format!("repo/projects/x/{ID}/photo.jpg"), "x");
    home.write("repo/analytics.json", r#"{"type":"click","sessionId":"abc"}"#);
    let report = home.import("repo").await;
    assert_eq!((report.records, report.ignored), (0, 3));
}

#[tokio::test]
async fn events_for_a_short_id_go_to_its_session_only_where_prefixes_are_taken() {
    let home = Home::with(&file_of(ID), transcript(ID, 0, sample())).await;
    let id = home.summary(ID).await.id;
    let short: turnseal::SessionId = id.short().parse().unwrap();
    assert_eq!(home.recorder.append_target(short.clone()).await.unwrap(), short);
    assert_eq!(home.recorder.with_prefixes(true).append_target(short).await.unwrap(), id);
}
