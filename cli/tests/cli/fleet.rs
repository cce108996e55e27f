//! Servers and writers on a PostgreSQL of the test's own, which it can crash.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use turnseal::store::{self, IfAbsent, ScratchDatabase};
use turnseal::team::Remote;
use turnseal::{Event, KeyFolder, Recorder};

use crate::support::Home;
use crate::team::{certify, serve, until};

const WRITERS: usize = 32;

struct Cluster(tempfile::TempDir);

impl Cluster {
    /// `None` where the tests on PostgreSQL are skipped.
    fn new() -> Option<Self> {
        ScratchDatabase::new().unwrap().map(|_| Self(tempfile::tempdir().unwrap()))
    }

    fn control(&self, action: &str) -> String {
        let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.ci/postgres"));
        let output = script.arg(action).arg(self.0.path()).stderr(Stdio::null()).output().unwrap();
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.control("stop");
    }
}

#[test]
fn the_database_s_certificate_is_checked() {
    let Some(cluster) = Cluster::new() else { return };
    certify(cluster.0.path());
    let url = cluster.control("start");
    let trusting = format!(
        "{url}?sslmode=verify-full&sslrootcert={}",
        cluster.0.path().join("ca.crt").display()
    );
    store::postgres(&trusting, IfAbsent::Create).unwrap();
    for wrong in [format!("{url}?sslmode=require"), trusting.replace("127.0.0.1", "localhost")] {
        let refusal = store::postgres(&wrong, IfAbsent::Create).err().unwrap().to_string();
        assert!(refusal.contains("certificate"), "{refusal}");
    }
}

struct Fleet {
    servers: Mutex<[String; 2]>,
    token: String,
    acknowledged: AtomicU64,
    failed: AtomicU64,
    is_over: AtomicBool,
}

impl Fleet {
    /// Tries each server in turn until one acknowledges.
    fn insist<T>(&self, first: usize, mut attempt: impl FnMut(&str) -> Option<T>) -> T {
        for turn in first..first + 2000 {
            let server = self.servers.lock().unwrap()[turn % 2].clone();
            if let Some(done) = attempt(&server) {
                self.acknowledged.fetch_add(1, Ordering::Relaxed);
                return done;
            }
            self.failed.fetch_add(1, Ordering::Relaxed);
            std::thread::sleep(Duration::from_millis(50));
        }
        unreachable!("no server ever answered")
    }

    fn rounds(&self) -> impl Iterator<Item = usize> {
        (0..).take_while(|_| !self.is_over.load(Ordering::Relaxed))
    }

    /// Appends pairs of events to a session that others write too. Returns each text by its place.
    fn append(&self, writer: usize) -> Vec<((String, u64), String)> {
        let (agent, session) = (
            ureq::Agent::config_builder().proxy(None).build().new_agent(),
            format!("shared{}", writer % 3),
        );
        let each = |round| {
            let texts = ["a", "b"].map(|half| format!("{writer} {round} {half}"));
            let events = json!(texts.each_ref().map(Event::text)).to_string();
            let first = self.insist(writer + round, |server| {
                let request = agent.post(format!("{server}/api/sessions/{session}/events?token={}", self.token));
                let mut answer = request.header("Idempotency-Key", &texts[0]).send(&events).ok()?;
                serde_json::from_reader::<_, Value>(answer.body_mut().as_reader()).ok()?["first_seq"].as_u64()
            });
            (first..).map(|seq| (session.clone(), seq)).zip(texts)
        };
        self.rounds().flat_map(each).collect()
    }

    /// Records into a store of its own, and pushes after each event.
    fn push(&self, writer: usize, keys: KeyFolder) -> Vec<((String, u64), String)> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let (laptop, session) =
            (Recorder::in_memory().unwrap().with_keys(keys), format!("laptop{writer}"));
        let each = |round| {
            let text = format!("{writer} {round}");
            let seqs = runtime
                .block_on(laptop.append(&session.parse().unwrap(), &[Event::text(&text)]))
                .unwrap();
            let done = self.insist(writer + round, |server| {
                runtime
                    .block_on(laptop.push(&Remote::new(server, &self.token).unwrap(), &[], false))
                    .ok()
            });
            assert_eq!(done.refused, []);
            ((session.clone(), seqs.start), text)
        };
        self.rounds().map(each).collect()
    }

    fn let_write(&self) {
        let before = self.acknowledged.load(Ordering::Relaxed);
        until("written", || self.acknowledged.load(Ordering::Relaxed) > before + 150);
    }
}

/// Ends the writers, even if the test fails.
struct Over<'a>(&'a Fleet);

impl Drop for Over<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, Ordering::Relaxed);
    }
}

#[test]
fn killing_a_server_and_crashing_the_database_loses_and_doubles_nothing() {
    let Some(cluster) = Cluster::new() else { return };
    let (home, store) = (Home::new(), format!("--store {}", cluster.control("start")));
    let start = || {
        let mut command = home.command(&format!("serve --listen 0 {store}"));
        command.stderr(Stdio::null());
        serve(command)
    };
    let [(first, first_url), (_second, second_url)] = [start(), start()];
    let fleet = &Fleet {
        servers: Mutex::new([first_url, second_url]),
        token: home.text(&format!("token create fleet --role admin {store}")).trim().to_owned(),
        acknowledged: 0.into(),
        failed: 0.into(),
        is_over: false.into(),
    };
    let (acknowledged, _again) = std::thread::scope(|scope| {
        let (over, keys) = (Over(fleet), KeyFolder::new(home.path("keys")));
        let write = |writer| {
            let keys = keys.clone();
            scope.spawn(move || {
                if writer % 2 == 0 { fleet.append(writer) } else { fleet.push(writer, keys) }
            })
        };
        let writers: Vec<_> = (0..WRITERS).map(write).collect();
        fleet.let_write();
        drop(first);
        fleet.let_write();
        let (again, url) = start();
        fleet.servers.lock().unwrap()[0] = url;
        fleet.let_write();
        let failed = fleet.failed.load(Ordering::Relaxed);
        cluster.control("stop");
        cluster.control("start");
        fleet.let_write();
        assert!(0 < failed && failed < fleet.failed.load(Ordering::Relaxed));
        drop(over);
        (Vec::from_iter(writers.into_iter().flat_map(|writer| writer.join().unwrap())), again)
    });

    let mut stored = BTreeMap::new();
    for session in home.rows(&format!("list {store}")).iter().map(|row| row["id"].as_str().unwrap())
    {
        for event in home.rows(&format!("events {session} {store}")) {
            stored.insert(
                (session.to_owned(), event["seq"].as_u64().unwrap()),
                event["event"]["text"].as_str().unwrap().to_owned(),
            );
        }
    }
    assert_eq!(stored.len(), acknowledged.len());
    assert!(stored == BTreeMap::from_iter(acknowledged));
    home.text(&format!("verify {store}"));
    home.text(&format!("origins {store}"));
}
