//! The folder of keys and settings.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::Home;

const OLD: &str = "Library/Preferences/turnseal";
const NEW: &str = ".config/turnseal";

/// A store whose key and settings lie in the old folder, and the private key's name there.
fn with_old_folder() -> (Home, String) {
    let home = Home::imported();
    home.text("checkpoint");
    home.write(format!("{NEW}/secrets.toml"), "mask_on_import = true\n");
    fs::create_dir_all(home.path("Library/Preferences")).unwrap();
    fs::rename(home.path(NEW), home.path(OLD)).unwrap();
    let names = fs::read_dir(home.path(OLD).join("keys")).unwrap();
    let mut names = names.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let key = names.find(|name| name.ends_with(".key")).unwrap();
    (home, format!("keys/{key}"))
}

#[test]
fn keys_and_settings_move_over_but_not_for_a_hook() {
    let (home, key) = with_old_folder();
    home.write(format!("{OLD}/ledger"), "not a setting");
    let secret = fs::read(home.path(OLD).join(&key)).unwrap();
    let hook = home.run("hook", "{}");
    assert!(hook.stdout.is_empty() && hook.stderr.is_empty() && !home.path(NEW).exists());

    let said = home.transcript(&["checkpoint", "list"]);
    assert_eq!(said.matches("moved settings").count(), 1, "{said}");
    assert_eq!(fs::read(home.path(NEW).join(&key)).unwrap(), secret);
    for name in [&key, "keys", "secrets.toml"] {
        let mode = home.path(NEW).join(name).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{name}");
        assert!(!home.path(OLD).join(name).exists(), "{name}");
    }
    assert!(home.path(OLD).join("ledger").exists() && !home.path(NEW).join("ledger").exists());
}

#[test]
fn of_two_different_files_both_stay() {
    let (home, key) = with_old_folder();
    let secret = fs::read(home.path(OLD).join(&key)).unwrap();
    home.write(format!("{NEW}/{key}"), "another");
    let said = home.transcript(&["list"]);
    assert!(said.contains("a different file is there") && said.contains(&key), "{said}");
    assert_eq!(fs::read(home.path(OLD).join(&key)).unwrap(), secret);
    assert_eq!(fs::read(home.path(NEW).join(&key)).unwrap(), b"another");
}

#[test]
fn a_link_between_the_folders_costs_no_key() {
    let (home, key) = with_old_folder();
    symlink(home.path(OLD), home.path(NEW)).unwrap();
    assert!(home.run("list", "").stderr.is_empty());
    assert!(home.path(NEW).join(key).exists());
}

#[test]
fn what_cannot_be_moved_is_used_where_it_lies() {
    let (home, _) = with_old_folder();
    home.write(NEW, "a file in the way");
    home.text("checkpoint");
    home.write(format!("{OLD}/secrets.toml"), "not TOML");
    let said = home.transcript(&["secrets"]);
    assert!(said.contains(&format!("error: ~/{OLD}/secrets.toml")), "{said}");
}
