//! The README's examples, and what installing leaves for the shell.

use std::process::{Command, Stdio};

use crate::support::{Home, NATIVE_ID};

/// These wait, install, or need an agent or a checkout. A test beside the help parses them.
const NOT_RUN: [&str; 6] = ["serve", "tail", "setup", "record", "blame", "review"];

#[test]
fn the_examples_run() {
    let home = Home::imported();
    let lines = include_str!("../../../README.md")
        .lines()
        .filter_map(|line| line.strip_prefix("turnseal "));
    let lines = Vec::from_iter(lines.filter(|line| line.contains("  #") || !line.contains(". ")));
    assert!(lines.len() > 12);
    for line in lines.into_iter().filter(|line| !NOT_RUN.iter().any(|name| line.starts_with(name)))
    {
        let script =
            format!("\"$0\" {}", line.replace("3f2a", NATIVE_ID).replace("--speed 4", "--speed 0"));
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", &script, env!("CARGO_BIN_EXE_turnseal")])
            .env_clear()
            .env("HOME", home.path(""));
        let output = shell
            .env("TURNSEAL_STORE", "store")
            .current_dir(home.path(""))
            .stdin(Stdio::null())
            .output()
            .unwrap();
        assert!(matches!(output.status.code(), Some(0 | 1)), "{line}: {output:?}");
    }
}

#[test]
fn completions_and_man_pages_cover_the_commands() {
    let home = Home::new();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let script = home.text(&format!("completions {shell}"));
        assert!(script.contains("checkpoint") && !script.contains("sweep"));
    }
    home.text("man pages");
    for page in ["turnseal.1", "turnseal-push.1", "turnseal-kv-put.1"] {
        let page = std::fs::read_to_string(home.path("pages").join(page)).unwrap();
        assert!(
            [".SH SYNOPSIS", "TURNSEAL_STORE", "\n.nf\n"].iter().all(|part| page.contains(part))
        );
    }
    assert!(home.text("help").contains("\nProve:\n  verify ") && !home.path("store").exists());
}
