//! The captured streams, beside the transcripts of the same runs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use turnseal::{Detail, Recorder, SessionSummary, Turn};

use crate::corpus::shared;

const TRANSCRIPTS: [&str; 5] = ["claude-code/captured", "codex", "opencode", "gemini", "pi"];

/// Copies, since reading a SQLite database can leave files beside it.
fn copied(folders: &[&str], is_wanted: fn(&str) -> bool) -> tempfile::TempDir {
    let (corpus, copy) = (shared("corpus"), tempfile::tempdir().unwrap());
    let entries = folders.iter().flat_map(|folder| walkdir::WalkDir::new(corpus.join(folder)));
    for entry in entries.map(Result::unwrap).filter(|entry| entry.file_type().is_file()) {
        let to = copy.path().join(entry.path().strip_prefix(&corpus).unwrap());
        if is_wanted(entry.file_name().to_str().unwrap()) {
            std::fs::create_dir_all(to.parent().unwrap()).unwrap();
            std::fs::copy(entry.path(), to).unwrap();
        }
    }
    copy
}

async fn sessions(paths: &[PathBuf]) -> BTreeMap<String, (SessionSummary, Vec<Turn>)> {
    let (recorder, mut all) = (Recorder::in_memory().unwrap(), BTreeMap::new());
    recorder.import(paths, Default::default()).await.unwrap();
    for summary in recorder.list().await.unwrap().sessions {
        let session = recorder.session(summary.id.as_str()).await.unwrap();
        let turns = session.turns(0..usize::MAX).await.unwrap().turns;
        all.insert(summary.id.to_string(), (summary, turns));
    }
    all
}

/// The main agent's commands and replies, sorted: a stream has parallel calls in the order of their ends.
fn work(turns: &[Turn]) -> Vec<&str> {
    let items = turns.iter().flat_map(|turn| &turn.items).map(|entry| &entry.item);
    let own = items.filter(|item| {
        !item.sidechain && matches!(item.detail, Detail::Command { .. } | Detail::AssistantMessage)
    });
    let mut texts: Vec<&str> = own.map(|item| item.text.trim()).collect();
    texts.sort();
    texts
}

#[tokio::test]
#[ignore = "needs TURNSEAL_SHARED"]
async fn streams_say_what_their_transcripts_do_and_count_once_beside_them() {
    let folders = ["claude-stream", "codex-stream", "opencode-stream"];
    let files = copied(&TRANSCRIPTS, |_| true);
    let streams = copied(&folders, |name| name != "hooks.jsonl");
    let others = copied(&["claude-stream", "acp", "atif"], |name| !name.starts_with("stream"));
    let paths = [&files, &streams, &others].map(|folder| folder.path().to_owned());
    let (transcripts, live) = (sessions(&paths[..1]).await, sessions(&paths[1..2]).await);

    let is_stream = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_str().unwrap();
        name.ends_with(".sse") || name.ends_with(".jsonl") && name != "sent.jsonl"
    };
    let count = walkdir::WalkDir::new(&paths[1]).into_iter().flatten().filter(is_stream).count();
    assert_eq!(live.values().map(|(summary, _)| summary.sources.len()).sum::<usize>(), count);
    for (id, (summary, turns)) in &live {
        let file = &summary.sources[0].path;
        assert_eq!((summary.unknown_lines, summary.unreadable_lines), (0, 0), "{file}");
        let Some((_, written)) = transcripts.get(id) else { continue };
        // A fork's transcript begins with a copy of its parent, and an export lacks what was reverted.
        let written =
            &written[written.len().saturating_sub(if file.ends_with("resume/stream-3.jsonl") {
                turns.len()
            } else {
                usize::MAX
            })..];
        let kept: Vec<Turn> = turns
            .iter()
            .filter(|turn| !turn.undone || turns.len() == written.len())
            .cloned()
            .collect();
        assert_eq!(work(&kept), work(written), "{file}");
    }

    for (id, (summary, turns)) in sessions(&paths).await {
        let Some((alone, written)) = transcripts
            .get(&id)
            .filter(|(_, t)| t.len() >= turns.len() || turns.iter().all(|t| !t.undone))
        else {
            continue;
        };
        let counts = |s: &SessionSummary| (s.turns, s.prompts, s.tool_calls, s.usage);
        assert_eq!(
            (counts(&summary), work(&turns)),
            (counts(alone), work(written)),
            "{:?}",
            summary.sources
        );
    }
}
