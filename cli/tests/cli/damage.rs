//! Seeded flips and cuts in every file of a cleanly closed store.
//!
//! `TURNSEAL_FLIPS` sets how many are tried on each kind of store.

use std::fs;

use fastrand::Rng;

use crate::support::*;

const QUESTIONS: [&str; 10] = [
    "list --all",
    "show 71de",
    "show run",
    "events run",
    "export 71de",
    "commands",
    "files",
    "kv list",
    "secrets",
    "checkpoint",
];

fn answers(home: &Home, store: &str) -> Vec<(Option<i32>, Vec<u8>)> {
    let answer = |question: &&str| {
        let output = home.run(&format!("{question} --json --store {store}"), "");
        assert!(matches!(output.status.code(), Some(0..=2)), "{question}: {output:?}");
        (output.status.code(), output.stdout)
    };
    QUESTIONS.iter().map(answer).collect()
}

fn spoil_many(store: &str) {
    let (home, mut rng) = (Home::new(), Rng::with_seed(setting("TURNSEAL_SEED", 0)));
    home.write("session.jsonl", SAMPLE);
    let run = |args: &str, input: &str| {
        assert!(home.run(&format!("{args} --store {store}"), input).status.success())
    };
    run("import session.jsonl", "");
    run("append run", &(delta("hush-hush") + &delta(&"long ".repeat(40_000))));
    run("redact --yes --text hush-hush", "");
    run("append run", &delta("in the tail"));
    run("kv put key 1", "");
    let sound = answers(&home, store);
    let files = walkdir::WalkDir::new(home.path("store"))
        .sort_by_file_name()
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let files: Vec<_> =
        files.filter(|path| path.is_file()).map(|path| (fs::read(&path).unwrap(), path)).collect();
    let targets: Vec<_> = files.iter().filter(|(bytes, _)| !bytes.is_empty()).collect();
    for trial in 0..setting("TURNSEAL_FLIPS", 15) {
        fs::remove_dir_all(home.path("store")).unwrap();
        fs::create_dir_all(home.path("store/blobs")).unwrap();
        for (bytes, path) in &files {
            fs::create_dir_all(path.parent().unwrap())
                .and_then(|()| fs::write(path, bytes))
                .unwrap();
        }
        let (mut bytes, path) = rng.choice(&targets).copied().unwrap().clone();
        // Most of a sled file is padding.
        let at = std::iter::repeat_with(|| rng.usize(..bytes.len()))
            .take(50)
            .reduce(|kept, at| if bytes[kept] == 0 { at } else { kept })
            .unwrap();
        if rng.u8(..3) == 0 {
            bytes.truncate(at)
        } else {
            bytes[at] ^= rng.u8(1..)
        }
        fs::write(&path, bytes).unwrap();

        let verify = home.run(&format!("verify --store {store}"), "");
        let case = format!("trial {trial}, byte {at} of {}: {verify:?}", path.display());
        let is_same = answers(&home, store) == sound;
        assert!(verify.status.code() == Some(1) || verify.status.success() && is_same, "{case}");
    }
}

#[test]
fn damage_to_a_local_store_is_reported_or_changes_no_answer() {
    spoil_many("store");
}

#[test]
fn damage_to_a_sled_store_is_reported_or_changes_no_answer() {
    spoil_many("sled:store");
}
