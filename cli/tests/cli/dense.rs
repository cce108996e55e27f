//! A long line of small JSON values, with too little memory to make a node of each.
#![cfg(target_os = "linux")]

use std::fs::File;
use std::process::Command;

use serde_json::{Value, json};
use turnseal::store::{self, Append, IfAbsent, Record};
use turnseal::{Error, Event, Recorder, Timestamp};

use crate::support::{Home, NATIVE_ID};

const LINE_BYTES: usize = 3 << 19;
/// Eight times the line, and what any command needs for its threads' stacks and its rules.
const MEMORY_BYTES: usize = 8 * LINE_BYTES + (44 << 20);
const SECRET: &str = concat!("ghp_", "k3Jv9QxT2mWb7LpZ4nRc8YdF6hGs1AeU5oXi");

/// Runs a command that must end with `status`, with the file `input` as its standard input.
fn limited(home: &Home, args: &str, status: i32) -> String {
    let (plain, mut shell) = (home.command(args), Command::new("/bin/sh"));
    shell.args(["-c", &format!("ulimit -d {} && exec \"$0\" \"$@\"", MEMORY_BYTES >> 10)]);
    shell.arg(plain.get_program()).args(plain.get_args()).current_dir(home.path(""));
    shell.env_clear().envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.envs(["TOKIO_WORKER_THREADS", "RAYON_NUM_THREADS"].map(|name| (name, "2")));
    let output = shell.stdin(File::open(home.path("input")).unwrap()).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(status), "{args}: {said}");
    String::from_utf8(output.stdout).unwrap()
}

/// A list of `item`, with a secret in its middle.
fn list(item: &str) -> String {
    let half = vec![item; LINE_BYTES / 2 / (item.len() + 1)].join(",");
    format!(r#"[{half},"{SECRET}",{half}]"#)
}

/// A session with one command, whose input has `dense` for the value or the fields at `"DENSE"`.
fn with_transcript(input: Value, dense: &str) -> (Home, String) {
    let line = |kind: &str, content: Value| {
        let usage = json!({"input_tokens": 5, "output_tokens": 7});
        let message = json!({"id": "m", "role": kind, "content": content, "usage": usage});
        let at = "2026-01-01T00:00:00Z";
        json!({"type": kind, "uuid": kind, "sessionId": NATIVE_ID, "timestamp": at, "message": message})
    };
    let call = json!([{"type": "tool_use", "id": "c", "name": "Bash", "input": input}]);
    let text = format!("{}\n{}\n", line("user", json!("Go.")), line("assistant", call));
    let (home, text) = (Home::new(), text.replace(r#""DENSE""#, dense));
    home.write("input", "");
    home.write("session.jsonl", &text);
    limited(&home, "import session.jsonl", 0);
    (home, text)
}

fn is_read_and_redacted(home: &Home, session: &str) {
    assert!(limited(home, "commands --json", 0).contains(r#""command":"make""#));
    assert!(limited(home, "secrets", 1).contains("github"));
    assert!(!limited(home, &format!("show {session}"), 0).contains(SECRET));
    limited(home, "redact --secrets --yes", 0);
    let shown = limited(home, &format!("show {session} --json"), 0);
    assert!(shown.contains("[redacted]") && !shown.contains(SECRET));
}

#[test]
fn every_command_works_on_a_line_of_numbers() {
    let (home, text) = with_transcript(json!({"rows": "DENSE", "command": "make"}), &list("0"));
    assert!(limited(&home, "list --json", 0).contains(r#""output":7"#));
    assert!(limited(&home, &format!("export {NATIVE_ID} --format native"), 0) == text);
    for args in ["search 0,0,0 --json", &format!("export {NATIVE_ID} --format md")] {
        limited(&home, args, 0);
    }
    assert!(limited(&home, "audit", 1).contains("secret"));
    is_read_and_redacted(&home, NATIVE_ID);
    limited(&home, "verify", 0);
    limited(&home, &format!("forget {NATIVE_ID} --yes"), 0);
}

#[test]
fn a_record_of_keys_can_be_redacted_whole_and_is_still_read() {
    let keys = String::from_iter((0..LINE_BYTES / 11).map(|key| format!(r#""{key:x}":"q","#)));
    let (home, _) = with_transcript(json!({"DENSE": 0, "command": "make"}), &(keys + r#""z""#));
    assert!(limited(&home, "commands --json", 0).contains(r#""command":"make""#));
    // A field that stayed text may be one that a rule looks for.
    limited(&home, "audit", 2);
    limited(&home, &format!("redact {NATIVE_ID} --record 2 --yes"), 0);
    let text = limited(&home, &format!("export {NATIVE_ID} --format native"), 0);
    assert!(!text.contains(r#""q""#) && !text.contains("make"));
    assert!(limited(&home, "list --json", 0).contains(r#""tool_calls":1"#));
}

fn command_with(input: &str) -> String {
    format!(r#"{{"type":"item","id":"c","kind":"command","text":"make","input":{input}}}"#)
}

#[test]
fn an_appended_event_comes_back_whole_or_is_refused() {
    let (home, numbers) = (Home::new(), format!("[{}0]", "0,".repeat(260_000)));
    assert!(home.run("append s", &command_with(&numbers)).status.success());
    assert!(home.text("show s --json").contains(&format!(r#""input":{numbers}"#)));

    let dense = command_with(&format!("[{}0]", "0,".repeat(1_000_000)));
    home.write("input", &dense);
    limited(&home, "append s", 2);
    assert!(String::from_utf8(home.run("append s", &dense).stderr).unwrap().contains("1000000"));
}

#[test]
fn a_denser_event_of_an_earlier_version_is_read_in_part_and_counts_as_unreadable() {
    let (home, runtime) = (Home::new(), tokio::runtime::Runtime::new().unwrap());
    let dense = command_with(&format!(r#"["{SECRET}",{}0]"#, "0,".repeat(1_000_000)));
    let event: Event = serde_json::from_str(&dense).unwrap();
    runtime.block_on(async {
        let store = store::local(home.path("store"), IfAbsent::Create).unwrap();
        store
            .append(Append::new("s", vec![Record::event(Timestamp::default(), &event)]))
            .await
            .unwrap();
        let (recorder, copy) = (Recorder::new(store), "copy".parse().unwrap());
        assert!(matches!(recorder.append(&copy, &[event]).await, Err(Error::TooDense)));
        assert!(matches!(recorder.fork("s", None, &copy).await, Err(Error::TooDense)));
    });
    home.write("input", "");
    assert!(limited(&home, "commands --json", 0).contains(r#""command":"make""#));
    assert!(limited(&home, "list --json", 0).contains(r#""unreadable_lines":1"#));
    limited(&home, "redact --secrets --yes", 0);
    let shown = limited(&home, "show s --json", 0);
    assert!(shown.contains("[redacted]") && !shown.contains(SECRET));
}

#[test]
fn a_keys_value_may_be_dense() {
    let (home, dense) = (Home::new(), list("[]"));
    home.write("input", &dense);
    limited(&home, "kv put k", 0);
    assert!(limited(&home, "kv get k --json", 0).contains(&dense));
}
