//! A store on disk with keys and agents' files beside it.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::json;
use tempfile::TempDir;
use turnseal::store::{self, IfAbsent};
use turnseal::{
    AuditRules, Event, Filter, ImportReport, KeyFolder, Order, Recorder, Redact, Rules, SessionId,
};

pub(crate) const ID: &str = "11111111-1111-4111-8111-111111111111";
pub(crate) const FORK: &str = "22222222-2222-4222-8222-222222222222";

pub(crate) struct Site {
    folder: TempDir,
    is_sled: bool,
    pub(crate) database: Option<store::ScratchDatabase>,
}

impl Site {
    pub(crate) fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), is_sled: false, database: None }
    }

    /// `None` where there is no PostgreSQL to test on.
    pub(crate) fn in_database() -> Option<Self> {
        Some(Self { database: Some(store::ScratchDatabase::new().unwrap()?), ..Self::new() })
    }

    /// A team's store in a folder, and one in PostgreSQL.
    pub(crate) fn hubs() -> impl Iterator<Item = Self> {
        [Self::new()].into_iter().chain(Self::in_database())
    }

    pub(crate) fn query(&self, sql: &str) -> Vec<Vec<String>> {
        self.database.as_ref().unwrap().query(sql).unwrap()
    }

    pub(crate) fn of_both_kinds() -> [Self; 2] {
        [Self::new(), Self { is_sled: true, ..Self::new() }]
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// As a new process would.
    pub(crate) fn open(&self) -> Recorder {
        self.open_keyless().with_keys(KeyFolder::new(self.path("keys")))
    }

    /// As someone would who can write to the store, and has not its folder of keys.
    pub(crate) fn open_keyless(&self) -> Recorder {
        let store = match &self.database {
            Some(database) => store::postgres(&database.url(), IfAbsent::Create),
            None if self.is_sled => store::sled_at(self.path("store"), IfAbsent::Create),
            None => store::local(self.path("store"), IfAbsent::Create),
        };
        Recorder::new(store.unwrap())
    }

    pub(crate) fn write(&self, id: &str, text: &str) -> PathBuf {
        let path = self.path(format!("agent/{id}.jsonl"));
        fs::create_dir_all(self.path("agent")).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    pub(crate) async fn import(&self, recorder: &Recorder, id: &str, text: &str) -> ImportReport {
        recorder.import(&[self.write(id, text)], Default::default()).await.unwrap()
    }

    pub(crate) fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let entries = walkdir::WalkDir::new(self.path("store")).into_iter().map(Result::unwrap);
        let files = entries.filter(|entry| entry.file_type().is_file());
        files.map(|entry| (entry.path().to_owned(), fs::read(entry.path()).unwrap())).collect()
    }

    pub(crate) fn holds(&self, text: &str) -> bool {
        self.files().values().any(|bytes| holds(bytes, text))
    }

    /// Like [`Site::holds`]; in a database, whether any row does.
    pub(crate) fn has_anywhere(&self, text: &str) -> bool {
        if self.database.is_none() {
            return self.holds(text);
        }
        let tables = self.query("select tablename from pg_tables where schemaname = 'turnseal'");
        let cells = tables
            .iter()
            .flat_map(|name| self.query(&format!("select * from turnseal.{}", name[0])));
        cells.flatten().any(|cell| match cell.strip_prefix("\\x") {
            Some(bytes) => holds(&hex::decode(bytes).unwrap(), text),
            None => cell.contains(text),
        })
    }

    /// The largest file with this extension.
    pub(crate) fn largest(&self, extension: &str) -> PathBuf {
        let files = self
            .files()
            .into_iter()
            .filter(|(path, _)| path.extension().is_some_and(|e| e == extension));
        files.max_by_key(|(_, bytes)| bytes.len()).unwrap().0
    }
}

/// Whether `text` is in these bytes, or in any zstd frame among them.
pub(crate) fn holds(bytes: &[u8], text: &str) -> bool {
    let unpacked = |start: usize| {
        let mut plain = Vec::new();
        let _ = zstd::Decoder::new(&bytes[start..]).unwrap().single_frame().read_to_end(&mut plain);
        plain
    };
    let mut frames = memchr::memmem::find_iter(bytes, &[0x28, 0xB5, 0x2F, 0xFD]);
    memchr::memmem::find(bytes, text.as_bytes()).is_some()
        || frames.any(|start| holds(&unpacked(start), text))
}

pub(crate) fn token(n: u64) -> String {
    format!("ghp_{}", noise(n, 36))
}

pub(crate) fn noise(seed: u64, len: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| rng.alphanumeric()).collect()
}

/// A Claude Code transcript of these prompts.
pub(crate) fn transcript(id: &str, prompts: &[impl AsRef<str>]) -> String {
    let line = |(n, prompt): (usize, &str)| {
        let (parent, time) = (
            n.checked_sub(1).map(|n| format!("u{n}")),
            format!("2026-07-01T10:{:02}:{:02}Z", n / 60, n % 60),
        );
        let message = json!({ "content": prompt });
        format!(
            "{}\n",
            json!({"type": "user", "uuid": format!("u{n}"), "parentUuid": parent, "sessionId": id, "cwd": "/app", "timestamp": time, "message": message})
        )
    };
    prompts.iter().map(AsRef::as_ref).enumerate().map(line).collect()
}

pub(crate) fn id(name: &str) -> SessionId {
    name.parse().unwrap()
}

pub(crate) async fn say(recorder: &Recorder, session: &str, prompt: &str) {
    recorder.append(&id(session), &[Event::prompt(prompt)]).await.unwrap();
}

/// A turn that runs one command.
pub(crate) async fn run(recorder: &Recorder, session: &str, command: &str) {
    let item = json!({"type": "item", "id": "c", "kind": "command", "text": command});
    let events = [Event::prompt("Go on"), Event::parse(&item.to_string()).unwrap()];
    recorder.append(&id(session), &events).await.unwrap();
}

/// Every command of every session.
pub(crate) async fn commands(recorder: &Recorder) -> Vec<String> {
    let rows = recorder.commands(&Filter::default()).await.unwrap().rows;
    rows.into_iter().map(|row| row.command).collect()
}

/// What an audit says under one rule.
pub(crate) async fn findings(recorder: &Recorder, rule: &str) -> Vec<String> {
    static RULES: std::sync::LazyLock<AuditRules> =
        std::sync::LazyLock::new(|| AuditRules::builtin().unwrap());
    let rows = recorder.audit(&Filter::default(), &RULES, &Rules::builtin()).await.unwrap().rows;
    rows.into_iter().filter(|row| row.rule == rule).map(|row| row.subject).collect()
}

/// Accepts every erasure that waits.
pub(crate) async fn accept_all(recorder: &Recorder) {
    let erasures = recorder.erasures().list().await.unwrap();
    let ids = Vec::from_iter(erasures.iter().map(|erasure| erasure.id.as_str()));
    recorder.erasures().accept(&ids, &Order::by("admin")).await.unwrap();
}

/// Copies a folder with all that is in it.
pub(crate) fn copy_folder(from: &Path, to: &Path) {
    for file in walkdir::WalkDir::new(from).into_iter().map(Result::unwrap) {
        let copy = to.join(file.path().strip_prefix(from).unwrap());
        match file.path().is_dir() {
            true => fs::create_dir_all(copy).unwrap(),
            false => drop(fs::copy(file.path(), copy).unwrap()),
        }
    }
}

/// The text of every item.
pub(crate) async fn texts(recorder: &Recorder, session: &str) -> Vec<String> {
    let page = recorder.session(session).await.unwrap().turns(0..usize::MAX).await.unwrap();
    page.turns.into_iter().flat_map(|turn| turn.items).map(|entry| entry.item.text).collect()
}

pub(crate) async fn native(recorder: &Recorder, session: &str) -> String {
    let (mut file, mut bytes) =
        (recorder.session(session).await.unwrap().native(None).unwrap(), Vec::new());
    while let Some(pieces) = file.next().await.unwrap() {
        bytes.extend(pieces.concat());
    }
    String::from_utf8(bytes).unwrap()
}

pub(crate) fn order() -> Order {
    Order::by("auditor")
}

pub(crate) fn secrets() -> Redact {
    static RULES: std::sync::LazyLock<Rules> = std::sync::LazyLock::new(Rules::builtin);
    Redact::Matches(RULES.clone())
}

pub(crate) fn literal(text: &str) -> Redact {
    Redact::Matches(Rules::literal(text).unwrap())
}

pub(crate) fn masked(text: &str) -> String {
    format!("{:*<1$}", "[redacted]", text.len())
}

pub(crate) fn assert_ok(verification: turnseal::Result<turnseal::Verification>) {
    assert_eq!(verification.unwrap().problems, []);
}

/// It fails for erasures alone, all of which the store's key has signed.
pub(crate) fn assert_erased(verification: turnseal::Result<turnseal::Verification>) {
    let verification = verification.unwrap();
    assert!(!verification.ok);
    assert_eq!(verification.allowing_erasures().problems, []);
}
