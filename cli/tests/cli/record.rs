//! `record`, with shell scripts for agents.

use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::{Value, json};

use crate::support::Home;

pub(crate) fn stream(thread: &str, replies: usize) -> String {
    let reply = |n| json!({"type": "item.completed", "item": {"id": format!("item_{n}"), "type": "agent_message", "text": format!("{thread} {n}")}});
    let start =
        [json!({"type": "thread.started", "thread_id": thread}), json!({"type": "turn.started"})];
    let lines =
        start.into_iter().chain((0..replies).map(reply)).chain([json!({"type": "turn.completed"})]);
    lines.map(|line| format!("{line}\n")).collect()
}

fn record(home: &Home, script: &str) -> Command {
    let mut command = home.command("record -- /bin/sh -c");
    command.args([script, "codex", "exec", "--json"]).env("PATH", "/usr/bin:/bin");
    command
}

fn event(home: &Home, kind: &str) -> Value {
    home.rows("events t")
        .into_iter()
        .map(|row| row["event"].clone())
        .find(|event| event["type"] == kind)
        .unwrap()
}

/// Starts an agent, and waits until its first line has passed.
fn started(home: &Home, script: &str) -> (Child, impl BufRead + use<>) {
    home.write("out", &stream("t", 0));
    let mut child = record(home, script).process_group(0).spawn().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap());
    output.read_line(&mut String::new()).unwrap();
    (child, output)
}

#[test]
fn bytes_and_status_pass_through_whether_or_not_the_store_works() {
    let bytes = [stream("t", 2).as_bytes(), b"\xff not JSON\r\n", &[b'x'; 200_000]].concat();
    for is_broken in [false, true] {
        let home = Home::new();
        std::fs::write(home.path("out"), &bytes).unwrap();
        home.write(if is_broken { "store" } else { "other" }, "a file");
        let mut child = record(&home, "cat >in; echo oops >&2; cat out; exit 7").spawn().unwrap();
        std::io::Write::write_all(&mut child.stdin.take().unwrap(), b"Say it").unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), &output.stdout), (Some(7), &bytes));
        assert_eq!(std::fs::read(home.path("in")).unwrap(), b"Say it");
        let said = String::from_utf8(output.stderr).unwrap().replace("oops\n", "");
        assert_eq!(said.contains("has stopped recording"), is_broken, "{said}");
        if !is_broken {
            assert_eq!(
                (said.as_str(), home.run("export t --format native", "").stdout),
                ("", bytes.clone())
            );
            assert_eq!(home.rows("list")[0]["title"], "Say it");
        }
    }
}

#[test]
fn a_signal_reaches_the_agent_once_whether_sent_to_the_recorder_or_to_the_group() {
    for send in [kill_process, kill_process_group] {
        let home = Home::new();
        let script = "trap 'echo int' INT; trap 'exit 5' TERM; head -2 out; for _ in $(seq 999); do sleep 0.02; done";
        let (mut child, mut output) = started(&home, script);
        // The recorder listens for signals before it stores anything.
        while home.rows("list").is_empty() {}
        let mut lines = String::new();
        send(Pid::from_child(&child), Signal::INT).unwrap();
        while !lines.ends_with("int\n") {
            assert!(output.read_line(&mut lines).unwrap() > 0);
        }
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        output.read_to_string(&mut lines).unwrap();
        assert_eq!((lines.matches("int\n").count(), child.wait().unwrap().code()), (1, Some(5)));
        assert_eq!(home.rows("list")[0]["status"], "cancelled");
    }
}

#[test]
fn the_recorder_ends_by_the_signal_that_ended_the_agent() {
    for (name, number) in [("TERM", 15), ("KILL", 9), ("PIPE", 13)] {
        let home = Home::new();
        let (mut child, _output) = started(&home, &format!("head -2 out; kill -{name} $$"));
        assert_eq!(child.wait().unwrap().signal(), Some(number));
        assert_eq!(event(&home, "run_ended")["signal"], number);
    }
}

#[test]
fn a_process_that_the_agent_leaves_behind_does_not_hold_the_recorder() {
    let home = Home::new();
    let (mut child, _output) = started(&home, "cat out; sleep 600 &");
    let status = child.wait().unwrap();
    kill_process_group(Pid::from_child(&child), Signal::KILL).unwrap();
    assert_eq!((status.code(), &home.rows("list")[0]["status"]), (Some(0), &json!("completed")));
}

#[test]
fn the_work_tree_is_noted_before_and_after() {
    let home = Home::new();
    home.write("out", &stream("t", 1));
    home.write(".gitignore", "*\n!made\n");
    let git = Command::new("git")
        .args(["init", "-qb", "work"])
        .current_dir(home.path(""))
        .env("HOME", home.path(""))
        .status();
    assert!(git.unwrap().success());
    assert!(record(&home, "printf abc >made; cat out").output().unwrap().status.success());
    let [before, after] =
        ["run_started", "run_ended"].map(|kind| event(&home, kind)["git"].clone());
    assert_eq!(
        (&before["branch"], &before["dirty"], &after["dirty"]),
        (&json!("work"), &json!(0), &json!(1))
    );
    let abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(after["paths"], json!([{"path": "made", "status": "??", "sha256": abc}]));
}

#[test]
fn a_pipe_is_recorded_and_passed_on() {
    let home = Home::new();
    let output = home.run("record -", &stream("t", 1));
    assert_eq!((output.status.code(), output.stdout), (Some(0), stream("t", 1).into_bytes()));
    assert_eq!(home.rows("show t")[0]["turns"][0]["items"][0]["text"], "t 0");

    let unknown = home.run("record -", "plain text\n");
    assert!(String::from_utf8(unknown.stderr).unwrap().contains("of no known agent"));
    assert_eq!(home.run("record -- /no/such/agent", "").status.code(), Some(127));
}

#[test]
fn what_a_process_left_behind_prints_is_still_passed_on() {
    let home = Home::new();
    let script = "cat out; (until [ -e go ]; do sleep 0.02; done; echo late) &";
    let (mut child, mut output) = started(&home, script);
    assert!(child.wait().unwrap().success());
    home.write("go", "");
    let mut rest = String::new();
    output.read_to_string(&mut rest).unwrap();
    assert!(rest.ends_with("}\nlate\n"), "{rest}");
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_cannot_be_written_is_a_failure() {
    let home = Home::new();
    home.write("out", &stream("t", 1));
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let output = record(&home, "cat out").stdout(full).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8(output.stderr).unwrap().contains("cannot write to standard output"));
}
