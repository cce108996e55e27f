//! SIGKILL at seeded moments of appends, imports, redactions and repairs, and SIGSTOP of an append.
//!
//! `TURNSEAL_KILLS` sets how many processes are killed on each kind of store.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::Value;

use crate::support::*;

/// A store is left after this many rounds, so that checking it stays quick.
const ROUNDS: usize = 25;

fn text(round: usize, n: usize) -> String {
    format!("{round}.{n} hush-{round} {}", "x".repeat([0, 50, 3000, 60_000][n % 4]))
}

/// Feeds `append` until it is killed, and returns the number of each line that it acknowledged.
fn killed_append(home: &Home, store: &str, round: usize, rng: &mut Rng) -> Vec<u64> {
    let mut child = home.command(&format!("append run --store {store}")).spawn().unwrap();
    let (mut stdin, stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    std::thread::spawn(move || {
        (0..).try_for_each(|n| stdin.write_all(delta(&text(round, n)).as_bytes()))
    });
    let mut lines = BufReader::new(stdout).lines().map(Result::unwrap);
    let mut printed: Vec<String> = lines.by_ref().take(rng.usize(..12)).collect();
    std::thread::sleep(Duration::from_micros(rng.u64(..8000)));
    child.kill().unwrap();
    printed.extend(lines);
    assert_eq!(child.wait().unwrap().signal(), Some(9), "{:?}", child.wait_with_output());
    let seq = |line: &String| serde_json::from_str::<Value>(line).ok()?["seq"].as_u64();
    printed.iter().map_while(seq).collect()
}

fn kill_many(store: &str) {
    let (mut rng, mut kills) = (Rng::with_seed(setting("TURNSEAL_SEED", 0)), 0);
    while kills < setting("TURNSEAL_KILLS", 20) {
        let (home, mut acknowledged) = (Home::new(), Vec::new());
        let (mut against, mut took) = ("", Duration::from_millis(20));
        for round in 0..ROUNDS {
            if round == 0 || rng.bool() {
                let seqs = killed_append(&home, store, round, &mut rng);
                acknowledged
                    .extend(seqs.into_iter().enumerate().map(|(n, seq)| (seq, text(round, n))));
                kills += 1;
            } else {
                let lines: String = SAMPLE.split_inclusive('\n').take(round + 1).collect();
                home.write("session.jsonl", &lines);
                let redact = format!("redact --yes --pattern hush-{}\\b", rng.usize(..round));
                let args = ["import session.jsonl", &redact, &redact, "repair"][rng.usize(..4)];
                let mut child = home.command(&format!("{args} --store {store}")).spawn().unwrap();
                std::thread::sleep(took.mul_f64(rng.f64() * 2.0));
                child.kill().unwrap();
                kills += u64::from(child.wait().unwrap().signal() == Some(9));
            }
            // The first kill can come before there is a store.
            if acknowledged.is_empty() {
                continue;
            }
            let started = Instant::now();
            home.text(&format!("verify --store {store}{against}"));
            took = started.elapsed();
            if rng.u8(..4) == 0 {
                home.write("signed", &home.text(&format!("checkpoint --store {store}")));
                against = " --checkpoint signed --allow-erasures";
            }
        }
        let events = home.rows(&format!("events run --store {store}"));
        for (seq, text) in acknowledged {
            let found = events[seq as usize]["event"]["text"].as_str().unwrap();
            let is_same = |(found, written): (u8, u8)| found == written || found == b'*';
            assert!(
                found.len() == text.len() && found.bytes().zip(text.bytes()).all(is_same),
                "record {seq}"
            );
        }
    }
}

#[test]
fn the_local_store_loses_nothing_acknowledged() {
    kill_many("store");
}

#[test]
fn the_sled_store_loses_nothing_acknowledged() {
    kill_many("sled:store");
}

#[test]
fn a_stopped_append_holds_up_only_another_append_to_its_session() {
    let (home, mut rng) = (Home::new(), Rng::with_seed(setting("TURNSEAL_SEED", 0)));
    let mut child = home.command("append run").spawn().unwrap();
    let (mut stdin, stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    std::thread::spawn(move || {
        (0..).try_for_each(|_| stdin.write_all(delta(&text(0, 2)).as_bytes()))
    });
    let mut lines = BufReader::new(stdout).lines();
    let id = child.id();
    let signal = |name: &str| {
        let sent = Command::new("sh").args(["-c", &format!("kill -{name} {id}")]).status();
        assert!(sent.unwrap().success());
    };
    let append = |session: &str| {
        let mut command = home.command(&format!("append {session}"));
        let mut other = command.env("TURNSEAL_WAIT", "0.1").spawn().unwrap();
        // It may give up before it reads this.
        let _ = other.stdin.take().unwrap().write_all(delta("y").as_bytes());
        other.wait_with_output().unwrap()
    };
    let mut ended = Vec::new();
    for _ in 0..3 {
        lines.next().unwrap().unwrap();
        std::thread::sleep(Duration::from_micros(rng.u64(..8000)));
        signal("STOP");
        ended.extend(["list", "show run", "checkpoint", "verify"].map(|args| home.run(args, "")));
        ended.push(append("other"));
        let rival = append("run");
        if !String::from_utf8_lossy(&rival.stderr).contains("gave up waiting for") {
            ended.push(rival);
        }
        signal("CONT");
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    for output in ended {
        assert!(output.status.success(), "{output:?}");
    }
}
