//! Checkpoints, bundles, secrets and repair, as they read.

use std::fs;

use crate::support::*;

/// Hides what is random, and the clock.
pub(crate) fn assert_reads(name: &str, transcript: &str) {
    let filters = vec![
        (r"turnseal/\S+", "[key]"),
        (r"[0-9a-f]{32,}", "[hash]"),
        (r"at 20\S+Z", "at [time]"),
        (r"(on|up to) \d{4}-\d\d-\d\d \d\d:\d\d", "$1 [time]"),
        (r"20\d\d-\d\d-\d\d \d\d:\d\d  ", "[time]            "),
        (r"[\d.]+ k?B|in [\d.]+s", "[figure]"),
    ];
    insta::with_settings!({ filters => filters }, { insta::assert_snapshot!(name, transcript) });
}

#[test]
fn a_leak_is_found_redacted_and_handed_over() {
    let home = Home::imported();
    let token = format!("ghp_{}", "a1B2".repeat(9));
    home.run("append run", &(delta(&token[..7]) + &delta(&token[7..])));
    home.write("signed", &home.text("checkpoint").replace('\n', "\r\n"));
    home.write("key.pub", &home.text("key"));
    assert!(!home.text("export run --format jsonl").contains(&token[7..]));
    assert!(home.text("export run --format jsonl --no-mask").contains(&token[7..]));
    assert_reads(
        "leak",
        &home.transcript(&[
            "secrets",
            "secrets --json",
            "bundle run -o early.bundle",
            "redact --secrets",
            "redact --secrets --yes --by ada --reason leaked --json",
            "secrets",
            "verify --checkpoint signed --key key.pub",
            "verify --checkpoint signed --allow-erasures",
            "audit --severity high",
            "bundle run",
            "bundle run",
            "verify run.bundle --store nowhere",
            "import run.bundle --key key.pub --store other",
            "title run mine --store other",
            "forget 71de --dry-run",
            "forget 71de --yes --by ada",
            "show 2645",
            "import",
            "forget --older-than 6m",
            "verify --checkpoint key.pub",
            "verify --checkpoint signed --store other",
        ]),
    );
    assert!(home.text("replay run --speed 0 --store other").contains("*******"));
}

#[test]
fn damage_is_named_and_repaired() {
    let home = Home::imported();
    home.write("signed", &home.text("checkpoint"));
    let mut logs = fs::read_dir(home.path("store/logs")).unwrap().map(|log| log.unwrap().path());
    let segment = logs.find(|log| log.extension().unwrap() == "seg").unwrap();
    let spoil = |at: usize, len: usize| {
        let mut bytes = fs::read(&segment).unwrap();
        bytes[at..at + len].iter_mut().for_each(|byte| *byte = !*byte);
        fs::write(&segment, bytes).unwrap();
        home.transcript(&["verify", "repair", "verify --checkpoint signed"])
    };
    assert_reads(
        "repair",
        &(home.transcript(&["backup copy", "backup copy"]) + &spoil(900, 99) + &spoil(30, 9)),
    );
    assert_eq!(home.text("export 71de"), SAMPLE);
    assert_eq!(home.text("export 71de --store copy"), SAMPLE);
}

#[test]
fn a_file_of_rules_can_switch_masking_on_for_every_import() {
    let home = Home::new();
    home.write(
        ".config/turnseal/secrets.toml",
        "\u{feff}mask_on_import = true\r\n[[rule]]\r\nname = 'sea'\r\npattern = 'tides?'\r\n",
    );
    home.write("session.jsonl", SAMPLE);
    assert!(home.rows("import session.jsonl")[0]["masked"].as_u64() > Some(0));
    let export = home.run("export 71de", "");
    assert!(!String::from_utf8(export.stdout).unwrap().contains("tide"));
    assert!(String::from_utf8(export.stderr).unwrap().contains("not the original"));
}

#[test]
fn a_copy_is_told_to_detach_and_then_imports_only_what_is_new() {
    let home = Home::imported();
    home.text("checkpoint");
    home.text("backup copy");
    home.run("append run --store copy", &delta("more"));
    let said = home.transcript(&["checkpoint --store copy"]);
    assert!(said.contains("`turnseal detach`") && said.contains("[status 2]"), "{said}");

    let detached = home.rows("detach --store copy").remove(0);
    assert_eq!(home.text("key --store copy").trim(), detached["key"]);
    assert_eq!(home.rows("import --store copy")[0]["records"], 0);
    assert_eq!(home.rows("usage --store copy"), home.rows("usage"));
    assert_ne!(home.text("checkpoint --store copy"), home.text("checkpoint"));
}
