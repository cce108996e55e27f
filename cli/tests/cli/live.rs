//! `watch`, `tail`, `hook` and `doctor`, alone and all at once.

mod outages;

use std::io::{BufRead, BufReader, Write};
use std::process::Child;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::record::stream;
use crate::support::{FILE, Home, NATIVE_ID, SAMPLE};

/// Only so that a fault cannot hang the tests.
const PATIENCE: Duration = Duration::from_secs(120);

/// A command that runs until it is stopped, and has said that it is ready.
pub(crate) struct Daemon(Child, Receiver<String>);

impl Daemon {
    pub(crate) fn start(home: &Home, args: &str) -> Self {
        let (mut child, (sender, lines)) = (home.command(args).spawn().unwrap(), channel());
        let output = BufReader::new(child.stdout.take().unwrap());
        std::thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        let mut notes = BufReader::new(child.stderr.as_mut().unwrap()).lines();
        assert!(notes.any(|note| note.unwrap().contains("Ctrl-C")));
        Self(child, lines)
    }

    /// Its lines up to the first that holds `text`.
    pub(crate) fn until(&self, text: &str) -> String {
        let mut lines = String::new();
        while !lines.contains(text) {
            lines += &(self.1.recv_timeout(PATIENCE).unwrap() + "\n");
        }
        lines
    }

    pub(crate) fn stop(mut self) {
        kill_process(Pid::from_child(&self.0), Signal::TERM).unwrap();
        assert!(self.0.wait().unwrap().success());
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn prompt(text: &str) -> String {
    format!(
        "{}\n",
        json!({"type": "user", "sessionId": NATIVE_ID, "timestamp": "2026-07-01T10:00:00Z", "message": {"content": text}})
    )
}

fn append(home: &Home, name: &str, text: &str) {
    std::fs::create_dir_all(home.path(name).parent().unwrap()).unwrap();
    std::fs::File::options()
        .create(true)
        .append(true)
        .open(home.path(name))
        .unwrap()
        .write_all(text.as_bytes())
        .unwrap();
}

fn payload(session: &str, text: &str) -> String {
    json!({"hook_event_name": "UserPromptSubmit", "session_id": session, "prompt": text})
        .to_string()
}

#[test]
fn lines_reach_tail_from_a_folder_that_did_not_exist() {
    for watch in ["watch", "watch --poll"] {
        let (home, file) = (Home::new(), format!(".claude/{FILE}"));
        let (watch, tail) = (Daemon::start(&home, watch), Daemon::start(&home, "tail --json"));
        append(&home, &file, &prompt("first"));
        let row: Value = serde_json::from_str(tail.until("first").lines().last().unwrap()).unwrap();
        assert_eq!(
            (&row["session"], &row["event"]["type"]),
            (&home.rows("list")[0]["id"], &json!("turn_started"))
        );
        // Past this size, only the end of the file is compared.
        append(&home, &file, &prompt(&"long ".repeat(300_000)));
        for (start, end) in [prompt("second").split_at(20), prompt("third").split_at(0)] {
            append(&home, &file, start);
            append(&home, &file, end);
        }
        assert_eq!(tail.until("third").matches("second").count(), 1);

        let written = std::fs::read_to_string(home.path(&file)).unwrap();
        assert_eq!(home.text(&format!("export {NATIVE_ID} --format native")), written);
        std::fs::File::options()
            .write(true)
            .open(home.path(&file))
            .unwrap()
            .write_all(prompt("fir5t").as_bytes())
            .unwrap();
        append(&home, &file, &prompt("fourth"));
        tail.until("fourth");
        watch.stop();
        assert_eq!(
            (&home.rows("list")[0]["rewritten"], &home.rows("import")[0]["records"]),
            (&json!(true), &json!(0))
        );
    }
}

#[test]
fn tail_prints_one_session_and_what_two_channels_bring_once() {
    let home = Home::imported();
    let tail = Daemon::start(&home, &format!("tail {NATIVE_ID}"));
    for (session, text) in [("other", "elsewhere"), (NATIVE_ID, "twice \u{1b}[2J")] {
        home.run("hook", &payload(session, text));
    }
    let first = tail.until("twice");
    append(&home, &format!(".claude/{FILE}"), &(prompt("twice \u{1b}[2J") + &prompt("last")));
    home.rows("import");
    let printed = first + &tail.until("last");
    assert_eq!(
        ["twice", "elsewhere", "\u{1b}"].map(|text| printed.matches(text).count()),
        [1, 0, 0]
    );
}

#[test]
fn a_hook_is_silent_and_succeeds_whatever_happens() {
    let home = Home::new();
    home.write("file", "");
    let good = payload("s", "Hello");
    for (args, input) in [
        ("hook", &*good),
        ("hook", ""),
        ("hook", "{"),
        ("hook --what", "[]"),
        ("--store file hook", &good),
    ] {
        let output = home.run(args, input);
        assert_eq!((output.status.code(), output.stdout, output.stderr), (Some(0), vec![], vec![]));
    }
    let sessions = home.rows("list");
    assert_eq!(
        (sessions.len(), &sessions[0]["title"], &sessions[0]["prompts"]),
        (1, &json!("Hello"), &json!(1))
    );
}

#[test]
fn doctor_tells_what_is_waiting_and_unknown_and_stores_nothing() {
    let (home, file) = (Home::new(), format!(".claude/{FILE}"));
    home.write(&file, &format!("{SAMPLE}{{\"type\":\"novelty\"}}\n"));
    let claude = || {
        let agent = home.rows("doctor")[0]["agents"][0].clone();
        ["sessions", "pending_bytes", "unknown_types"].map(|key| agent[key].clone())
    };
    assert_eq!(claude(), [json!(0), json!(SAMPLE.len() + 19), json!({"novelty": 1})]);
    assert!(!home.path("store").exists());
    home.rows("import");
    append(&home, &file, &prompt("more"));
    for _ in 0..2 {
        assert_eq!(claude(), [json!(1), json!(prompt("more").len()), json!({"novelty": 1})]);
    }
    insta::assert_snapshot!(home.transcript(&["doctor"]));
}

#[test]
fn recorders_hooks_a_watcher_imports_and_readers_share_a_store() {
    const RECORDERS: usize = 16;
    const LINES: usize = 40;
    let (home, file) = (Home::new(), format!(".claude/{FILE}"));
    let watch = Daemon::start(&home, "watch");
    let succeed = |args: &str, input: &str| {
        let output = home.run(args, input);
        assert!(output.status.success() && !output.stderr.starts_with(b"error"), "{output:?}");
    };
    std::thread::scope(|scope| {
        for recorder in 0..RECORDERS {
            let home = &home;
            scope.spawn(move || {
                // Two recorders write to each session.
                let mut child = home.command("record -").spawn().unwrap();
                for line in stream(&format!("thread{}", recorder / 2), LINES).split_inclusive('\n')
                {
                    child.stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
                    std::thread::sleep(Duration::from_millis(10));
                }
                let output = child.wait_with_output().unwrap();
                assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
            });
        }
        scope.spawn(|| {
            for line in 0..LINES {
                append(&home, &file, &prompt(&format!("line {line}")));
                succeed("hook", &payload("hooked", &format!("hook {line}")));
            }
        });
        for reader in ["import", "list", "commands", "verify"] {
            scope.spawn(move || (0..4).for_each(|_| succeed(reader, "")));
        }
    });
    watch.stop();
    for thread in (0..RECORDERS / 2).map(|number| format!("thread{number}")) {
        let turns = home.rows(&format!("show {thread}"))[0]["turns"].as_array().unwrap().clone();
        assert_eq!(
            turns.iter().map(|turn| turn["items"].as_array().unwrap().len()).collect::<Vec<_>>(),
            [LINES; 2]
        );
    }
    for session in [NATIVE_ID, "hooked"] {
        let summary = home.rows(&format!("show {session}"))[0]["summary"].clone();
        assert_eq!((&summary["prompts"], &summary["rewritten"]), (&json!(LINES), &json!(false)));
    }
    assert_eq!(home.rows("verify")[0]["ok"], true);
}
