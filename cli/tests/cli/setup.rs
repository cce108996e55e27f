//! `setup`, with stand-ins for `systemctl` and `claude` as the only programs on `PATH`.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Output};

use serde_json::{Value, json};

use crate::support::Home;

const SETTINGS: &str = ".claude/settings.json";
const UNIT: &str = ".config/systemd/user/turnseal-watch.service";
const COPY: &str = ".local/share/turnseal-bin/turnseal";
const NPX: &str = ".npm/_npx/0a1b/node_modules/@turnseal/linux-x64/bin/turnseal";

fn program(home: &Home, name: &str, script: &str) {
    home.write(format!("bin/{name}"), &format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(home.path("bin").join(name), fs::Permissions::from_mode(0o755)).unwrap();
}

fn machine() -> Home {
    let home = Home::new();
    program(&home, "systemctl", r#"echo "$2" >> "$HOME/calls""#);
    program(&home, "claude", "echo '2.1.358 (Claude Code)'");
    home
}

fn command(home: &Home, args: &str) -> Command {
    let mut command = home.command(format!("setup {args}").trim());
    command.env("PATH", home.path("bin"));
    command
}

/// Both streams, and the exit status.
fn setup(home: &Home, args: &str) -> (String, i32) {
    let Output { status, stdout, stderr } = command(home, args).output().unwrap();
    (String::from_utf8([stdout, stderr].concat()).unwrap(), status.code().unwrap())
}

fn report(command: &mut Command) -> Value {
    let output = command.arg("--json").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

fn read(home: &Home, name: &str) -> String {
    fs::read_to_string(home.path(name)).unwrap()
}

fn hooks(home: &Home) -> Value {
    serde_json::from_str::<Value>(&read(home, SETTINGS)).unwrap()["hooks"].take()
}

#[test]
fn nothing_changes_without_a_yes() {
    let home = machine();
    for (args, expected) in [("", 2), ("--dry-run", 0)] {
        let (said, status) = setup(&home, args);
        assert_eq!(status, expected);
        for part in ["+    \"StopFailure\": [", "+Restart=on-failure", "nothing was changed"] {
            assert!(said.contains(part), "{said}");
        }
    }
    assert!([".claude", ".config", "calls", "store"].iter().all(|name| !home.path(name).exists()));
}

#[test]
fn it_installs_once_and_removes_what_it_added() {
    let home = machine();
    let first = report(command(&home, "--yes").env("CODEX_HOME", "codex 100%"));
    assert_eq!(hooks(&home).as_object().unwrap().len(), 17);
    let variable = format!("Environment=\"CODEX_HOME={}\"", home.path("codex 100%%").display());
    assert!(read(&home, UNIT).contains(&variable));
    for part in ["hooks", "service"].map(|part| &first["installed"][part]) {
        assert_eq!(
            (&part["is_this_program"], &part["store"]),
            (&json!(true), &json!(home.path("store")))
        );
    }
    let again = report(command(&home, "--yes").env("CODEX_HOME", "codex 100%"));
    assert_eq!(again["changes"], json!([]));
    let elsewhere = report(&mut command(&home, "--dry-run --store other"));
    assert_eq!(elsewhere["installed"]["service"]["is_this_store"], false);

    assert_eq!(setup(&home, "--remove --service --yes").1, 0);
    assert!(home.path(SETTINGS).exists() && !home.path(UNIT).exists());
    assert_eq!(setup(&home, "--remove --yes").1, 0);
    assert!(!home.path(SETTINGS).exists());
    assert_eq!(
        read(&home, "calls"),
        "daemon-reload\nenable\nrestart\nstop\ndisable\ndaemon-reload\n"
    );
}

#[test]
fn a_linked_file_keeps_its_link_its_mode_and_in_the_end_its_bytes() {
    let home = machine();
    let original = "\u{FEFF}{\r\n\t\"z\": 1.0,\r\n\t\"hooks\": {\r\n\t\t\"Stop\": [{\"hooks\": []}]\r\n\t}\r\n}";
    home.write("dotfiles/claude.json", original);
    fs::set_permissions(home.path("dotfiles/claude.json"), fs::Permissions::from_mode(0o640))
        .unwrap();
    fs::create_dir(home.path(".claude")).unwrap();
    symlink("../dotfiles/claude.json", home.path(SETTINGS)).unwrap();
    assert_eq!(setup(&home, "--hooks --yes").1, 0);
    assert!(read(&home, "dotfiles/claude.json").contains("\r\n\t\t\"PreToolUse\": [\r\n"));
    assert_eq!(setup(&home, "--remove --yes").1, 0);
    assert_eq!(read(&home, SETTINGS), original);
    assert!(home.path(SETTINGS).is_symlink() && !home.path("calls").exists());
    assert_eq!(fs::metadata(home.path(SETTINGS)).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_moved_binary_replaces_its_entries_and_the_shell_reads_odd_paths_as_they_are() {
    let home = machine();
    assert_eq!(setup(&home, "--hooks --yes").1, 0);
    let folder = home.path(r#"it's "$HOME" & `id` 5%"#);
    fs::create_dir(&folder).unwrap();
    symlink(env!("CARGO_BIN_EXE_turnseal"), folder.join("turnseal")).unwrap();
    report(command(&home, "--hooks --yes").env("PATH", &folder).env("TURNSEAL_STORE", &folder));
    let stop = hooks(&home)["Stop"].take();
    assert_eq!(stop.as_array().unwrap().len(), 1);
    let script = format!("printf '%s\\n' {}", stop[0]["hooks"][0]["command"].as_str().unwrap());
    let words = Command::new("/bin/sh").args(["-c", &script]).env_clear().output().unwrap().stdout;
    let expected = format!("{0}/turnseal\nhook\n--store\n{0}\n", folder.display());
    assert_eq!(String::from_utf8(words).unwrap(), expected);
}

#[test]
fn an_old_client_gets_only_the_events_that_it_knows() {
    let home = machine();
    assert_eq!(setup(&home, "--hooks --yes").1, 0);
    program(&home, "claude", "echo '2.0.77 (Claude Code)'");
    assert!(
        setup(&home, "--hooks --yes").0.contains("PreSkillShellCommand, PostCompact, StopFailure")
    );
    assert_eq!(hooks(&home).as_object().unwrap().len(), 11);
}

#[test]
fn files_that_it_does_not_understand_or_own_are_refused_untouched() {
    for (name, text, cause) in [
        (SETTINGS, "{\n  \"a\": 1,\n}", "not valid JSON: trailing comma at line 3 column 1"),
        (SETTINGS, "[]", "not a JSON object"),
        (SETTINGS, r#"{"hooks": {"Stop": {}}}"#, "`hooks.Stop` is not a list"),
        (UNIT, "[Service]\n", "was not written by `turnseal setup`"),
    ] {
        let home = machine();
        home.write(name, text);
        let (said, status) = setup(&home, "--yes");
        assert!(status == 2 && said.contains(name) && said.contains(cause), "{said}");
        assert_eq!(read(&home, name), text);
        assert_ne!(home.path(SETTINGS).exists(), home.path(UNIT).exists());
    }
}

#[test]
fn it_says_what_to_run_where_systemctl_fails_or_is_missing() {
    let home = machine();
    program(&home, "systemctl", r#"[ "$2" = daemon-reload ] || { echo 'no bus' >&2; exit 1; }"#);
    let (said, status) = setup(&home, "--service --yes");
    assert!(status == 2 && said.contains("failed: no bus"), "{said}");
    assert!(
        said.contains(
            "run: systemctl --user enable turnseal-watch.service; systemctl --user restart"
        )
    );
    fs::remove_file(home.path("bin/systemctl")).unwrap();
    let (said, _) = setup(&home, "--remove --yes");
    assert!(
        said.contains("cannot run systemctl") && said.contains("run: systemctl --user stop"),
        "{said}"
    );
    assert!(!home.path(UNIT).exists());
}

#[test]
fn a_sled_store_gets_no_service() {
    let home = machine();
    for (args, expected) in [("--service --yes", 2), ("--yes", 0)] {
        let (said, status) = setup(&home, &format!("--store sled:db {args}"));
        assert!(
            status == expected && said.contains("cannot be shared with a running service"),
            "{said}"
        );
    }
    assert!(read(&home, SETTINGS).contains(&format!("sled:{}", home.path("db").display())));
    assert!(!home.path(UNIT).exists());
}

/// Puts the binary at `place`, as a package manager would.
fn install_at(home: &Home, place: &str) {
    let (built, path) = (env!("CARGO_BIN_EXE_turnseal"), home.path(place));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    // A file that this process wrote could still be open in another test's child, and not start.
    let copy = || assert!(Command::new("cp").arg(built).arg(&path).status().unwrap().success());
    fs::hard_link(built, &path).unwrap_or_else(|_| copy());
}

/// Runs the binary at `place`, with its own folder on `PATH`.
fn from(home: &Home, place: &str, args: &str) -> Command {
    let mut command = Command::new(home.path(place));
    let folders = [home.path(place).with_file_name(""), home.path("bin")];
    command.env_clear().env("HOME", home.path("")).env("TURNSEAL_STORE", home.path("store"));
    command.env("PATH", std::env::join_paths(folders).unwrap()).args(args.split(' '));
    command
}

#[test]
fn the_path_that_it_writes_outlasts_an_upgrade() {
    let keg = "brew/Cellar/turnseal/0.1.0/bin/turnseal";
    for (place, link, expected) in [
        (
            keg,
            Some(("brew/opt/turnseal", "../Cellar/turnseal/0.1.0")),
            "brew/opt/turnseal/bin/turnseal",
        ),
        ("venv/bin/turnseal", Some(("bin/turnseal", "../venv/bin/turnseal")), "bin/turnseal"),
        ("venv/bin/turnseal", None, COPY),
        (NPX, None, COPY),
        (".cargo/bin/turnseal", None, ".cargo/bin/turnseal"),
    ] {
        let home = machine();
        home.write("venv/pyvenv.cfg", "");
        install_at(&home, place);
        if let Some((link, to)) = link {
            fs::create_dir_all(home.path(link).parent().unwrap()).unwrap();
            symlink(to, home.path(link)).unwrap();
        }
        let plan = report(&mut from(&home, place, "setup --dry-run"));
        let command = format!("{} hook", home.path(expected).display());
        assert!(plan["changes"].to_string().contains(&command), "{place}: {plan}");
        assert_eq!(plan["changes"][0]["part"] == "program", expected == COPY);
        assert!(!home.path(COPY).exists());
    }
}

#[test]
fn a_copy_outlives_the_cache_and_goes_with_the_last_part_that_runs_it() {
    let home = machine();
    install_at(&home, NPX);
    let first = report(&mut from(&home, NPX, "setup --yes"));
    assert_eq!(first["installed"]["service"]["is_this_program"], true);
    assert_eq!(report(&mut from(&home, NPX, "setup --yes"))["changes"], json!([]));
    fs::remove_dir_all(home.path(".npm")).unwrap();
    assert_eq!(report(&mut from(&home, COPY, "setup --yes"))["changes"], json!([]));

    // These run a binary whose own path lasts.
    assert_eq!(setup(&home, "--hooks --yes").1, 0);
    assert!(home.path(COPY).exists() && !read(&home, SETTINGS).contains(COPY));
    assert_eq!(setup(&home, "--service --remove --yes").1, 0);
    assert!(!home.path(COPY).parent().unwrap().exists());
}

#[test]
fn a_stale_copy_is_reported_until_setup_replaces_it_and_restarts_the_service() {
    let home = machine();
    install_at(&home, NPX);
    report(&mut from(&home, NPX, "setup --yes"));
    let warnings = || String::from_utf8(from(&home, NPX, "list").output().unwrap().stderr).unwrap();
    let version = ".local/share/turnseal-bin/version";
    home.write(COPY, "another build");
    assert!(warnings().contains("a copy of another build"));
    let plan = report(&mut from(&home, NPX, "setup --dry-run"));
    assert_eq!(plan["installed"]["hooks"]["is_this_program"], false);
    home.write(version, "10.0.0\n");
    assert!(!warnings().contains("a copy of"));
    home.write(version, "0.0.9\n");
    assert!(warnings().contains("a copy of turnseal 0.0.9; `turnseal setup`"));

    home.write("calls", "");
    let renewed = report(&mut from(&home, NPX, "setup --hooks --yes"));
    assert_eq!(renewed["installed"]["service"]["is_this_program"], true);
    assert!(read(&home, "calls").ends_with("restart\n") && !warnings().contains("a copy of"));
}
