//! Captured streams and a real bdk store, from the folder that `TURNSEAL_SHARED` names.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use turnseal::runner::{RunEnd, Said, Stream, StreamDecoder};
use turnseal::{Detail, Event, Outcome, Recorder, Tokens};

pub(crate) fn shared(path: &str) -> PathBuf {
    Path::new(&std::env::var("TURNSEAL_SHARED").unwrap()).join(path)
}

fn files(folder: &str, ending: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(shared(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = paths.filter(|path| path.to_string_lossy().ends_with(ending)).collect();
    paths.sort();
    assert!(!paths.is_empty(), "{folder}");
    paths
}

/// How each turn ended. No item may be unknown, and the size of the reads must not matter.
fn ends(path: &Path, stream: Stream, baseline: Tokens) -> Vec<RunEnd> {
    let bytes = fs::read(path).unwrap();
    let [said, cut] = [bytes.len(), 7].map(|size| {
        let mut decoder = StreamDecoder::new(stream.clone(), baseline, None);
        let mut said: Vec<_> = bytes.chunks(size).flat_map(|bytes| decoder.push(bytes)).collect();
        said.extend(decoder.finish());
        said
    });
    assert_eq!(said, cut, "{}", path.display());
    let mut ends = Vec::new();
    for said in said {
        match said {
            Said::End(end) => {
                println!("{}: {end:?}", path.file_name().unwrap().display());
                ends.push(end);
            }
            Said::Event(event) => assert!(
                !matches!(&*event, Event::Item { item, .. } if item.detail == Detail::Unknown),
                "{}: {event:?}",
                path.display()
            ),
            _ => {}
        }
    }
    ends
}

#[test]
#[ignore = "needs TURNSEAL_SHARED"]
fn codex_streams_end_as_their_processes_did() {
    let sources = fs::read_to_string(shared("corpus/codex-stream/SOURCES.tsv")).unwrap();
    let mut baselines = HashMap::new();
    for row in sources.lines().filter(|row| row.starts_with("exec/")) {
        let [file, _, exit_status, run, ..] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let baseline: &mut Tokens = baselines.entry(run).or_default();
        let ends = ends(&shared("corpus/codex-stream").join(file), Stream::CodexExec, *baseline);
        let [end] = &ends[..] else { panic!("{file}: {ends:?}") };
        // Old versions exit with 0 whatever happened, so only a failing status tells.
        assert!(exit_status == "0" || end.status != Outcome::Completed, "{file}");
        assert_eq!(end.terminal_text.is_some(), end.status == Outcome::Completed, "{file}");
        *baseline = end.total.unwrap_or(*baseline);
    }
    for path in files("corpus/codex-stream/app-server", ".server.jsonl") {
        let completions = fs::read_to_string(&path).unwrap().matches("\"turn/completed\"").count();
        let ends = ends(&path, Stream::CodexAppServer, Tokens::default());
        assert_eq!(ends.len(), completions, "{}", path.display());
    }
}

#[test]
#[ignore = "needs TURNSEAL_SHARED"]
fn opencode_streams_fail_only_where_they_report_an_error() {
    for path in files("corpus/opencode-stream", ".jsonl") {
        let has_error = fs::read_to_string(&path).unwrap().contains(r#"{"type":"error""#);
        let statuses: Vec<_> = ends(&path, Stream::OpenCodeRun, Tokens::default())
            .iter()
            .map(|end| end.status)
            .collect();
        assert_eq!(
            statuses,
            [if has_error { Outcome::Failed } else { Outcome::Completed }],
            "{}",
            path.display()
        );
    }
    for path in files("corpus/opencode-stream", ".sse") {
        let text = fs::read_to_string(&path).unwrap();
        let session =
            text.split(r#""sessionID":""#).nth(1).unwrap().split('"').next().unwrap().to_owned();
        let ends = ends(&path, Stream::OpenCodeEvents { session }, Tokens::default());
        let count = |status| ends.iter().filter(|end| end.status == status).count();
        assert!(count(Outcome::Completed) > 0 && count(Outcome::Failed) == 0, "{}", path.display());
        assert_eq!(
            count(Outcome::Cancelled) > 0,
            text.contains("MessageAbortedError"),
            "{}",
            path.display()
        );
    }
}

#[tokio::test]
#[ignore = "needs TURNSEAL_SHARED"]
async fn a_bdk_store_keeps_its_keys_and_versions() {
    let expected: Value =
        serde_json::from_slice(&fs::read(shared("spec/bdk-store/expected.json")).unwrap()).unwrap();
    let kv = Recorder::in_memory().unwrap().kv();
    let imported = kv.import_bdk(&shared("spec/bdk-store/kv")).await.unwrap();
    assert_eq!(imported.sessions.len(), expected["summaries"].as_array().unwrap().len());
    for row in expected["keys"].as_array().unwrap() {
        let entry = kv.get(row["key"].as_str().unwrap()).await.unwrap().unwrap();
        assert_eq!(turnseal::bdk::version(&entry), row["version"]);
    }
}
