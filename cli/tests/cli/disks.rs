//! A full disk, a read-only disk, and hostile input under a memory cap.

use std::fs;
use std::io::Write;
use std::process::Command;

use crate::support::*;

/// Runs a script in which `t` is the binary, and returns all that it printed.
pub(crate) fn script(home: &Home, mut shell: Command, script: &str) -> String {
    let preamble = format!(
        "exec 2>&1; t() {{ timeout 60 '{}' \"$@\"; echo \"status $?\"; }}",
        env!("CARGO_BIN_EXE_turnseal")
    );
    shell
        .env_clear()
        .env("HOME", home.0.path())
        .env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
        .current_dir(home.0.path());
    String::from_utf8(shell.args(["-c", &format!("{preamble}; {script}")]).output().unwrap().stdout)
        .unwrap()
}

#[test]
fn a_full_or_read_only_disk_refuses_writes_and_still_reads() {
    for store in ["disk/store", "sled:disk/store"] {
        for (spoil, cause) in [
            ("cat /dev/zero >disk/filler", "o space left"),
            ("mount -o remount,ro disk", "Read-only file system"),
        ] {
            let (home, mut shell) = (Home::new(), Command::new("unshare"));
            home.write("session.jsonl", SAMPLE);
            home.write(
                "other.jsonl",
                &SAMPLE.replace(NATIVE_ID, "22222222-2222-4222-8222-222222222222"),
            );
            home.write("event", &delta("more"));
            shell.args(["--map-root-user", "--mount", "sh"]);
            let printed = script(&home, shell, &format!(
                "export TURNSEAL_STORE={store}; mkdir disk; mount -t tmpfs -o size=40m none disk || exit; echo mounted
                t import session.jsonl; t checkpoint | sed '$d' >signed; {spoil}; echo ---
                t append run <event; t import other.jsonl; t redact --yes --text tide; echo ---
                t list; t show 71de; t verify --checkpoint signed; t secrets; t backup copy; t bundle 71de; echo ---
                mount -o remount,rw disk; rm -f disk/filler; t append run <event; t verify --checkpoint signed"
            ));
            if !printed.starts_with("mounted") {
                return eprintln!(
                    "skipped: this user cannot mount a tmpfs in a namespace of its own"
                );
            }
            let parts: Vec<&str> = printed.split("---\n").collect();
            let counts = [(1, "status 2"), (1, cause), (2, "status 0"), (3, "status 0")]
                .map(|(at, text)| parts[at].matches(text).count());
            assert_eq!(counts, [3, 3, 6, 2], "{store}: {printed}");
        }
    }
}

#[test]
fn oversized_deep_and_exploding_input_is_dealt_with_within_a_gigabyte() {
    let (home, first) = (Home::new(), SAMPLE.split_inclusive('\n').take(3).collect::<String>());
    let mut bomb = zstd::encode_all(first.as_bytes(), 1).unwrap();
    bomb.extend(zstd::encode_all(&b"{}\n".repeat(1 << 22)[..], 1).unwrap().repeat(1000));
    fs::write(home.path("bomb.jsonl.zst"), bomb).unwrap();
    let mut long = fs::File::create(home.path("long.jsonl")).unwrap();
    long.write_all(first.as_bytes()).and_then(|()| long.set_len(300 << 20)).unwrap();
    home.write("deep.jsonl", &format!("{first}{}\n", "{\"a\":[".repeat(300_000)));
    home.write("deep", &"[".repeat(500_000));
    let printed = script(&home, Command::new("sh"),
        "ulimit -d 1000000; export TURNSEAL_STORE=store
        t import bomb.jsonl.zst; t --store long import long.jsonl; t import deep.jsonl; t secrets; t append run <deep
        t append run </dev/zero; t verify --checkpoint /dev/zero; t verify long.jsonl; t verify");
    let causes = [
        "unpacks to more than",
        "longer than the limit",
        "unreadable line",
        "Nothing was found",
        "recursion limit",
        "longer than the limit",
        "not a checkpoint",
        "not a turnseal bundle",
        "OK",
    ];
    for (part, cause) in printed.split("status ").zip(causes) {
        assert!(part.contains(cause), "{cause}: {printed}");
    }
    assert_eq!(printed.matches("status ").count(), causes.len());
}
