//! Putting files back.

use std::fs;

use serde_json::json;
use turnseal::ingest::Restored;
use turnseal::{AgentFolders, View};

use crate::support::claude::*;
use crate::support::{Home, codex, jsonl, with};

pub(crate) async fn restore(home: &Home, id: &str) -> Vec<(String, Restored)> {
    let to = home.path("restored");
    let files =
        home.recorder.restore(id, View::default(), &AgentFolders::within(&to)).await.unwrap();
    files
        .into_iter()
        .map(|file| {
            (
                file.path
                    .strip_prefix(&to)
                    .unwrap()
                    .to_str()
                    .unwrap()
                    .replace(std::path::MAIN_SEPARATOR, "/"),
                file.outcome,
            )
        })
        .collect()
}

#[tokio::test]
async fn a_session_comes_back_with_its_subagents_and_side_files() {
    let (home, folder) = (Home::new(), format!(".claude/projects/-app/{ID}"));
    let child = transcript(ID, 0, [with(user("Count"), json!({"isSidechain": true}))]);
    let files = [
        (file_of(ID), transcript(ID, 0, sample()).into_bytes()),
        (format!("{folder}/subagents/agent-a1.jsonl"), child.into_bytes()),
        (
            format!("{folder}/subagents/agent-a1.meta.json"),
            br#"{"description":"Count lines"}"#.to_vec(),
        ),
        (format!("{folder}/tool-results/binary.txt"), vec![0x28, 0xB5, 0x2F, 0xFD, 0, 0xFF]),
        (format!("{folder}/tool-results/empty.txt"), Vec::new()),
    ];
    files.iter().for_each(|(name, bytes)| home.write(name, bytes));
    assert_eq!(home.import(&file_of(ID)).await.sessions, 2);
    assert_eq!(home.summary("agent-a1").await.title.unwrap(), "Count lines");

    let all = |outcome| files.iter().map(|(name, _)| (name.clone(), outcome)).collect::<Vec<_>>();
    assert_eq!(restore(&home, ID).await, all(Restored::Written));
    for (name, bytes) in &files {
        assert_eq!(fs::read(home.path("restored").join(name)).unwrap(), *bytes);
    }
    assert_eq!(restore(&home, ID).await, all(Restored::Identical));
}

#[tokio::test]
async fn a_file_that_differs_is_left_alone() {
    let text = transcript(ID, 0, sample());
    for other in [String::new(), format!("{text}more"), text.replace("make", "rake")] {
        let (home, target) =
            (Home::with(&file_of(ID), &text).await, format!("restored/{}", file_of(ID)));
        home.write(&target, &other);
        assert_eq!(restore(&home, ID).await, [(file_of(ID), Restored::Differs)]);
        assert_eq!(fs::read_to_string(home.path(target)).unwrap(), other);
    }
}

#[tokio::test]
async fn a_stray_file_goes_where_its_agent_looks() {
    let home = Home::with("download.jsonl", transcript(ID, 0, sample())).await;
    assert_eq!(restore(&home, ID).await[0].0, file_of(ID));
    let home = Home::with("download.jsonl", jsonl(0, codex::sample())).await;
    assert_eq!(restore(&home, codex::THREAD).await[0].0, codex::file_of(codex::THREAD));
}

#[tokio::test]
async fn a_fork_without_a_copy_brings_its_parent() {
    let base = json!({"forked_from_id": codex::PARENT, "history_base": {"thread_id": codex::PARENT, "end_ordinal_exclusive": 1}});
    let home =
        Home::with(&codex::file_of(codex::THREAD), jsonl(1, [codex::header(codex::THREAD, base)]))
            .await;
    home.put(&codex::file_of(codex::PARENT), jsonl(0, [codex::header(codex::PARENT, json!({}))]))
        .await;
    assert_eq!(restore(&home, codex::THREAD).await.len(), 2);
}

#[tokio::test]
async fn recorded_text_cannot_steer_a_file_out_of_the_folder() {
    let id = "../../../escape";
    let home =
        Home::with("odd.jsonl", transcript(id, 0, [with(user("Go"), json!({"cwd": "../.."}))]))
            .await;
    assert_eq!(restore(&home, id).await[0].0, ".claude/projects/-----/.._.._.._escape.jsonl");
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_among_the_side_files_is_not_followed_out() {
    let (home, results) = (Home::new(), format!(".claude/projects/-app/{ID}/tool-results"));
    home.write("private.key", "secret");
    home.write(&format!("{results}/a.txt"), "output");
    std::os::unix::fs::symlink(home.path("private.key"), home.path(format!("{results}/b.txt")))
        .unwrap();
    assert_eq!(home.put(&file_of(ID), transcript(ID, 0, sample())).await.files, 2);
}
