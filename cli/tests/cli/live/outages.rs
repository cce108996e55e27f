//! `hook`, `watch`, `record` and queries, beside a stopped process or on a full disk.

use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use turnseal::store::{self, IfAbsent};

use super::payload;
use crate::disks::script;
use crate::record::stream;
use crate::support::*;

#[test]
fn stopped_hooks_and_collectors_hold_up_no_hook_and_lose_nothing() {
    const ROUNDS: usize = 24;
    let (home, mut rng) = (Home::imported(), fastrand::Rng::with_seed(setting("TURNSEAL_SEED", 1)));
    let mut stopped = Vec::new();
    for round in 0..ROUNDS {
        let hook =
            home.start("hook", &payload("s", &format!("stopped {round} {}", "x".repeat(1 << 16))));
        let collector = (round % 4 == 3).then(|| home.start("list", ""));
        for child in [hook].into_iter().chain(collector) {
            std::thread::sleep(Duration::from_micros(rng.u64(..12_000)));
            kill_process(Pid::from_child(&child), Signal::STOP).unwrap();
            stopped.push(child);
        }
        assert!(home.run("hook", &payload("s", &format!("running {round}"))).status.success());
    }
    home.text("list");
    stopped.iter().for_each(|child| kill_process(Pid::from_child(child), Signal::CONT).unwrap());
    stopped.into_iter().for_each(|child| drop(child.wait_with_output().unwrap()));
    assert_eq!(home.rows("show s")[0]["summary"]["prompts"], 2 * ROUNDS);
    assert_eq!(std::fs::read_dir(home.path("store/inbox")).unwrap().count(), 0);
}

#[test]
fn queries_answer_beside_a_stopped_import_and_collector_and_writers_say_what_they_waited_for() {
    let home = Home::imported();
    let (store, runtime) = (
        store::local(home.path("store"), IfAbsent::Fail).unwrap(),
        tokio::runtime::Runtime::new().unwrap(),
    );
    let stopped = ["import", "inbox"].map(|name| runtime.block_on(store.try_lock(name)).unwrap());
    home.run("hook", &payload("s", "tide"));
    let (waiting, import) = ("hooks have left is still waiting", "waiting for another import");
    for (args, status, said) in [
        ("list", 0, waiting),
        ("show 71de", 0, waiting),
        ("export 71de", 0, waiting),
        ("checkpoint", 0, waiting),
        ("bundle 71de", 0, waiting),
        ("commands", 0, "1 file not imported"),
        ("secrets", 2, "1 file not imported"),
        ("import", 2, import),
        ("redact --text tide --yes", 2, "gave up waiting for another process that is storing"),
    ] {
        let output = home.command(args).env("TURNSEAL_WAIT", "0.2").output().unwrap();
        let printed = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.code() == Some(status) && printed.contains(said),
            "{args}: {printed}"
        );
    }
    drop(stopped);
    assert_eq!(home.rows("list").len(), 2);
}

#[test]
fn watch_and_record_say_once_that_the_disk_is_full_and_catch_up() {
    let (home, mut shell) = (Home::new(), Command::new("unshare"));
    let (run, prompt) = (stream("t", 400), json!({"content": "x".repeat(20_000)}));
    let line = json!({"type": "user", "sessionId": NATIVE_ID, "message": prompt});
    let (start, rest) = run.split_at(run.find("{\"type\":\"item").unwrap());
    home.write("agent/session.jsonl", SAMPLE);
    home.write("line", &format!("{line}\n"));
    home.write("start", start);
    home.write("rest", rest);
    shell.args(["--map-root-user", "--mount", "sh"]);
    let printed = script(&home, shell, &format!(
        "export TURNSEAL_STORE=disk/store; mkdir disk; mount -t tmpfs -o size=8m none disk || exit; echo mounted
        until_() {{ for n in $(seq 600); do \"$@\" >/dev/null 2>&1 && return; sleep 0.1; done; echo \"never: $*\"; }}
        '{turnseal}' watch agent >/dev/null 2>watch.err & watch=$!; until_ grep Ctrl-C watch.err
        mkfifo pipe; '{turnseal}' record - <pipe >passed 2>record.err & record=$!; exec 3>pipe
        cat start >&3; until_ '{turnseal}' show t
        cat /dev/zero >disk/filler 2>/dev/null; cat line >>agent/session.jsonl; cat rest >&3
        until_ grep 'keeps trying' watch.err; until_ grep 'keeps trying' record.err; until_ grep turn.completed passed
        sleep 2; rm disk/filler; until_ grep again watch.err; until_ grep again record.err
        exec 3>&-; wait $record; echo record $?; kill $watch; wait $watch; echo watch $?
        t export 71de | sed '$d' | cmp - agent/session.jsonl; t export t --format native | sed '$d' | cmp - passed
        t verify | tail -1; cat watch.err record.err",
        turnseal = env!("CARGO_BIN_EXE_turnseal")
    ));
    if !printed.starts_with("mounted") {
        return eprintln!("skipped: this user cannot mount a tmpfs in a namespace of its own");
    }
    assert!(printed.starts_with("mounted\nrecord 0\nwatch 0\nstatus 0\n"), "{printed}");
    let counts = ["keeps trying", "recording again"].map(|text| printed.matches(text).count());
    assert!(counts == [2, 2] && printed.contains("o space left"), "{printed}");
}
