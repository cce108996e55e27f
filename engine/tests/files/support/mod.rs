//! A scratch home with a store, and a short notation for turns.

pub(crate) mod claude;
pub(crate) mod codex;
pub(crate) mod opencode;
pub(crate) mod streams;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;
use tempfile::TempDir;
use turnseal::live::Side;
use turnseal::read::NativeBytes;
use turnseal::{
    ImportReport, Recorder, RunExit, RunStart, Session, SessionSummary, Timestamp, Turn, TurnStatus,
};

pub(crate) struct Home {
    folder: TempDir,
    pub(crate) store: Arc<dyn turnseal::store::Store>,
    pub(crate) recorder: Recorder,
}

impl Home {
    pub(crate) fn new() -> Self {
        let store = turnseal::store::memory().unwrap();
        Self { folder: tempfile::tempdir().unwrap(), recorder: Recorder::new(store.clone()), store }
    }

    /// A home into which one file has been imported.
    pub(crate) async fn with(name: &str, bytes: impl AsRef<[u8]>) -> Self {
        let home = Self::new();
        home.put(name, bytes).await;
        home
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub(crate) async fn import(&self, name: &str) -> ImportReport {
        self.recorder.import(&[self.path(name)], Arc::default()).await.unwrap()
    }

    /// Writes a file and imports it.
    pub(crate) async fn put(&self, name: &str, bytes: impl AsRef<[u8]>) -> ImportReport {
        self.write(name, bytes);
        self.import(name).await
    }

    /// Records a run whose lines come a tenth of a second apart. Wrapped ones are the client's.
    pub(crate) async fn record(&self, command: &str, lines: &[Value], exit: RunExit) {
        let command = command.split_terminator(' ').map(str::to_owned).collect();
        let start = RunStart { command, ..RunStart::default() };
        let mut recording = self.recorder.record(start, None).await.unwrap();
        let began = Timestamp::from(std::time::SystemTime::now());
        for (tenths, line) in (0..).zip(lines) {
            let (side, line) = if line["from"] == "client" {
                (Side::Client, &line["message"])
            } else {
                (Side::Agent, line)
            };
            recording.push(
                side,
                Timestamp::from_millis(began.millis() + tenths * 100),
                format!("{line}\n").as_bytes(),
            );
            recording.flush().await.unwrap();
        }
        recording.finish(exit).await.unwrap();
    }

    pub(crate) async fn list(&self) -> Vec<SessionSummary> {
        self.recorder.list().await.unwrap().sessions
    }

    pub(crate) async fn summary(&self, id: &str) -> SessionSummary {
        self.recorder.session(id).await.unwrap().summary().clone()
    }

    /// The only session.
    pub(crate) async fn session(&self) -> Session {
        let sessions = self.list().await;
        assert_eq!(sessions.len(), 1);
        self.recorder.session(sessions[0].id.as_str()).await.unwrap()
    }

    pub(crate) async fn turns(&self) -> Vec<Turn> {
        self.session().await.turns(0..usize::MAX).await.unwrap().turns
    }

    /// The only session's turns, as `[status] kind: text [status] | …`, where completed goes unsaid.
    pub(crate) async fn story(&self) -> Vec<String> {
        let turn = |turn: &Turn| {
            let items = turn.items.iter().map(|entry| {
                let item = serde_json::to_value(&entry.item).unwrap();
                let field = |key: &str| item[key].as_str().unwrap().to_owned();
                format!("{}: {} [{}]", field("kind"), field("text"), field("status"))
                    .replace(" [completed]", "")
            });
            let status =
                (turn.status != TurnStatus::Completed).then(|| format!("[{:?}] ", turn.status));
            let undone = if turn.undone { "[undone] " } else { "" };
            format!(
                "{undone}{}{}",
                status.unwrap_or_default(),
                items.collect::<Vec<_>>().join(" | ")
            )
        };
        self.turns().await.iter().map(turn).collect()
    }

    pub(crate) async fn commands(&self) -> Vec<(String, Option<i32>)> {
        let rows = self.recorder.commands(None).await.unwrap().rows;
        rows.into_iter().map(|row| (row.command, row.exit_code)).collect()
    }

    pub(crate) async fn files(&self) -> Vec<String> {
        let rows = self.recorder.files(None).await.unwrap().rows;
        rows.into_iter().map(|row| format!("{:?} {}", row.change, row.abs_path)).collect()
    }

    /// The input, output, cache reads and cache writes of a session, where they are on record.
    pub(crate) async fn tokens(&self, id: &str) -> [Option<u64>; 4] {
        self.summary(id).await.recorded_usage.counts()
    }

    /// Writes files and imports the whole home.
    pub(crate) async fn holding(files: &[(String, String)]) -> Self {
        let home = Self::new();
        files.iter().for_each(|(name, text)| home.write(name, text));
        home.import("").await;
        home
    }

    /// The size of all payloads in the log of the only session.
    pub(crate) async fn stored_bytes(&self) -> usize {
        let name = self.list().await[0].id.to_string();
        let (log, mut seq, mut bytes) =
            (turnseal::store::LogId { origin: self.store.origin(), name }, 0, 0);
        while let Some(chunk) = self.store.read(&log, seq).await.unwrap() {
            for (_, record) in chunk.records_from(seq) {
                (seq, bytes) = (seq + 1, bytes + record.payload.len());
            }
        }
        bytes
    }

    /// Makes a database, and keeps it open as its agent would.
    pub(crate) fn database(&self, name: &str, schema: &str) -> rusqlite::Connection {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        let sql = rusqlite::Connection::open(self.path(name)).unwrap();
        sql.execute_batch(&format!(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; {schema}"
        ))
        .unwrap();
        sql
    }

    pub(crate) async fn native(&self) -> Vec<u8> {
        bytes_of(self.session().await.native(None).unwrap()).await
    }
}

pub(crate) async fn bytes_of(mut file: NativeBytes) -> Vec<u8> {
    let mut bytes = Vec::new();
    while let Some(pieces) = file.next().await.unwrap() {
        bytes.extend(pieces.concat());
    }
    bytes
}

/// One line for each value. Those without a `timestamp` get one, a second apart from `minute` past ten.
pub(crate) fn jsonl(minute: usize, lines: impl IntoIterator<Item = Value>) -> String {
    let line = |(index, mut line): (usize, Value)| {
        let second = minute * 60 + index;
        let time = format!(
            "2026-07-01T{:02}:{:02}:{:02}Z",
            10 + second / 3600,
            second / 60 % 60,
            second % 60
        );
        line.as_object_mut().unwrap().entry("timestamp").or_insert(time.into());
        format!("{line}\n")
    };
    lines.into_iter().enumerate().map(line).collect()
}

/// `line` with more fields.
pub(crate) fn with(mut line: Value, more: Value) -> Value {
    line.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    line
}
