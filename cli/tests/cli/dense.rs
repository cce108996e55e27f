//! A long line of small JSON values, with too little memory to make a node of each.
#![cfg(target_os = "linux")]

use std::fs::File;
use std::process::Command;

use serde_json::{Value, json};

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
    limited(&home, &format!("redact {NATIVE_ID} --record 2 --yes"), 0);
    let text = limited(&home, &format!("export {NATIVE_ID} --format native"), 0);
    assert!(!text.contains(r#""q""#) && !text.contains("make"));
    assert!(limited(&home, "list --json", 0).contains(r#""tool_calls":1"#));
}

#[test]
fn an_appended_event_and_a_keys_value_may_be_dense() {
    let (home, dense) = (Home::new(), list("[]"));
    let item = r#""type":"item","id":"c","kind":"command","text":"make""#;
    home.write("input", &format!(r#"{{{item},"input":{dense}}}"#));
    limited(&home, "append s", 0);
    is_read_and_redacted(&home, "s");
    home.write("input", &dense);
    limited(&home, "kv put k", 0);
    assert!(limited(&home, "kv get k --json", 0).contains(&dense));
}
