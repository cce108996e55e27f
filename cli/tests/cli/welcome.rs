//! A bare `turnseal`.

use std::path::Path;
use std::process::{Command, Output};

use crate::support::{FILE, Home, SAMPLE};

fn with_a_session() -> Home {
    let home = Home::new();
    home.write(Path::new(".claude").join(FILE), SAMPLE);
    home
}

/// Runs a line of the shell, in which `$T` is the binary.
fn shell(home: &Home, line: &str) -> (String, i32) {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", line]).env_clear().current_dir(home.path(""));
    command.env("HOME", home.path("")).env("TURNSEAL_STORE", "store");
    let Output { status, stdout, stderr } =
        command.env("T", env!("CARGO_BIN_EXE_turnseal")).output().unwrap();
    (String::from_utf8([stdout, stderr].concat()).unwrap(), status.code().unwrap())
}

#[test]
fn without_a_terminal_it_says_what_it_found_and_stores_nothing() {
    for (home, expected) in [
        (with_a_session(), ["claude-code", "`turnseal import`"]),
        (Home::new(), ["No agent's sessions", "`turnseal demo`"]),
    ] {
        let (said, status) = shell(&home, r#"echo y | "$T""#);
        assert!(status == 0 && expected.iter().all(|part| said.contains(part)), "{said}");
        assert!(!said.contains("[y/N]") && !home.path("store").exists(), "{said}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn on_a_terminal_it_imports_after_a_yes() {
    let home = with_a_session();
    for (answer, sessions) in [("n", 0), ("", 0), ("y", 1)] {
        let (said, status) =
            shell(&home, &format!(r#"echo {answer} | script -qec '"$T"' /dev/null"#));
        assert!(status == 0 && said.contains("Import them?"), "{said}");
        assert_eq!(home.rows("list").len(), sessions, "{said}");
    }
}

#[test]
fn with_a_store_or_a_database_it_prints_the_help() {
    let home = Home::imported();
    for line in [r#""$T""#, r#"TURNSEAL_STORE=sled:db "$T""#] {
        let (said, status) = shell(&home, line);
        assert!(status == 2 && !said.contains("none yet") && said.contains("Usage:"), "{said}");
    }
}
