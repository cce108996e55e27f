//! Repair and backup.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use turnseal::integrity::Nature;
use turnseal::store::Simulator;
use turnseal::{Checkpoint, Event, Recorder};

use crate::support::*;

fn spoil(path: &Path, place: impl Fn(usize) -> usize) {
    let mut bytes = fs::read(path).unwrap();
    let at = place(bytes.len());
    bytes[at..at + 8].fill(0x55);
    fs::write(path, bytes).unwrap();
}

/// Three chunks.
fn long() -> Vec<String> {
    (0..9).map(|n| noise(n, 300_000)).collect()
}

#[tokio::test]
async fn any_one_bad_byte_is_mended_and_earlier_checkpoints_still_verify() {
    let (site, disk) = (Site::new(), Simulator::new(0));
    let recorder =
        Recorder::new(disk.open().unwrap()).with_keys(turnseal::KeyFolder::new(site.path("keys")));
    site.import(&recorder, ID, &transcript(ID, &["imported"])).await;
    for prompt in ["one", "two"] {
        say(&recorder, "a", prompt).await;
    }
    let checkpoint: Checkpoint = recorder.checkpoint().await.unwrap();
    fs::remove_dir_all(site.path("agent")).unwrap();
    let sound = disk.files();
    for (name, at) in
        sound.iter().flat_map(|(name, bytes)| (0..bytes.len()).map(move |at| (name, at)))
    {
        let (disk, mut files) = (Simulator::new(0), sound.clone());
        files.get_mut(name).unwrap()[at] ^= 1 + (at % 255) as u8;
        files.into_iter().for_each(|(name, bytes)| disk.overwrite(&name, bytes));
        let recorder = Recorder::new(disk.open().unwrap());
        let repair = recorder.repair(&[], &order()).await.unwrap();
        assert!(
            repair.lost.is_empty() && !repair.mended.is_empty(),
            "{name}, byte {at}: {repair:?}"
        );
        let verification = recorder.verify_against(&checkpoint, None).await.unwrap();
        assert!(verification.ok && verification.torn.is_empty(), "{name}, byte {at}");
    }
}

#[tokio::test]
async fn a_spoiled_or_cut_chunk_is_made_again_from_its_file_with_its_proofs() {
    let (site, text) = (Site::new(), transcript(ID, &long()));
    site.import(&site.open(), ID, &text[..text.len() - 9]).await;
    site.write(ID, &text);
    let (checkpoint, segment) = (site.open().checkpoint().await.unwrap(), site.largest("seg"));
    spoil(&segment, |_| 5000);
    spoil(&segment, |len| len / 2);
    fs::File::options()
        .write(true)
        .open(&segment)
        .unwrap()
        .set_len(segment.metadata().unwrap().len() - 999)
        .unwrap();
    let repair = site.open().repair(&[], &order()).await.unwrap();
    assert_eq!((repair.mended.len(), repair.lost.len()), (3, 0));
    assert_ok(site.open().verify_against(&checkpoint, None).await);
}

#[tokio::test]
async fn a_lost_chunk_costs_no_other_and_its_file_is_taken_in_anew() {
    let text = transcript(ID, &long());
    for chunk in 0..3 {
        let site = Site::new();
        site.import(&site.open(), ID, &text).await;
        say(&site.open(), "other", "hello").await;
        let checkpoint = site.open().checkpoint().await.unwrap();
        let segment = fs::read(site.largest("seg")).unwrap();
        let start = memchr::memmem::find_iter(&segment, b"\xF7TSL").nth(chunk).unwrap();
        spoil(&site.largest("seg"), |_| start + 30);
        let problem = site.open().verify().await.unwrap().problems.remove(0);
        assert!(
            problem.nature == Nature::Accident && problem.records.clone().unwrap().count() <= 4
        );
        assert_eq!(texts(&site.open(), "other").await, ["hello"]);

        let repair = site.open().repair(&[], &order()).await.unwrap();
        assert_eq!(
            (repair.lost[0].records.clone(), repair.healed_files, repair.unhealed.len()),
            (problem.records, 1, 0)
        );
        assert!(repair.lost[0].message.ends_with("they are lost"), "{repair:?}");
        assert!(repair.verification.ok && site.path("store/torn").exists());
        assert!(native(&site.open(), ID).await == text && texts(&site.open(), ID).await == long());
        assert!(!site.open().session(ID).await.unwrap().summary().rewritten);
        assert_eq!(site.open().repair(&[], &order()).await.unwrap().healed_files, 0);
        assert!(!site.open().verify_against(&checkpoint, None).await.unwrap().ok);
        assert_ok(site.open().verify_against(&site.open().checkpoint().await.unwrap(), None).await);
    }
}

#[tokio::test]
async fn a_removed_log_heals_from_a_folder_and_a_rewritten_file_is_no_healing() {
    let site = Site::new();
    site.import(&site.open(), ID, &transcript(ID, &long())).await;
    site.write(FORK, &transcript(FORK, &["not asked for"]));
    for folder in ["logs", "index"] {
        fs::remove_dir_all(site.path("store").join(folder)).unwrap();
    }
    assert_eq!(site.open().repair(&[], &order()).await.unwrap().unhealed.len(), 1);
    assert_eq!(site.open().repair(&[site.path("agent")], &order()).await.unwrap().healed_files, 1);
    assert!(texts(&site.open(), ID).await == long());

    spoil(&site.largest("seg"), |len| len / 2);
    site.write(ID, &transcript(ID, &["innocent"]));
    site.open().repair(&[], &order()).await.unwrap();
    assert!(site.open().session(ID).await.unwrap().summary().rewritten);
}

#[tokio::test]
async fn a_session_whose_end_is_lost_goes_on_after_a_repair() {
    for is_closed_cleanly in [true, false] {
        let site = Site::new();
        let recorder = site.open();
        for prompt in ["kept", &noise(1, 2000), "after"] {
            say(&recorder, "a", prompt).await;
        }
        if is_closed_cleanly {
            recorder.close().await.unwrap();
        }
        spoil(&site.largest("tail"), |len| len / 2);
        assert!(site.open().append(&id("a"), &[Event::text("x")]).await.is_err());
        let repair = site.open().repair(&[], &order()).await.unwrap();
        assert_eq!((repair.lost[0].records.clone(), repair.verification.ok), (Some(1..=2), true));
        assert!(repair.lost[0].message.contains("but for 1 that could be read"), "{repair:?}");
        site.open()
            .lock(&id("a"))
            .await
            .unwrap()
            .begin("new")
            .await
            .unwrap()
            .finish()
            .await
            .unwrap();
        assert_eq!(texts(&site.open(), "a").await, ["kept", "after", "new"]);
        site.open().bundle(&["a"], &site.path("a.bundle")).await.unwrap();
    }
}

#[tokio::test]
async fn a_repair_neither_undoes_a_redaction_nor_leaves_it_unaccounted_for() {
    let (site, secret) = (Site::new(), token(1));
    site.import(&site.open(), ID, &transcript(ID, &[&secret])).await;
    let checkpoint = site.open().checkpoint().await.unwrap();
    site.open().redact(None, secrets(), &order()).await.unwrap();
    spoil(&site.largest("seg"), |len| len - 20);
    assert_eq!(
        site.open().redact(Some(ID), literal("/app"), &order()).await.unwrap().skipped.len(),
        1
    );
    // Anyone could destroy an amendment, so a person must answer for what it covered.
    let problems = site.open().repair(&[], &order()).await.unwrap().verification.problems;
    assert!(problems[0].message.contains("by someone unknown"), "{problems:?}");
    assert!(!site.holds(&secret) && site.open().checkpoint().await.is_err());
    accept_all(&site.open()).await;
    assert_ok(site.open().verify().await);
    assert!(!site.open().verify_against(&checkpoint, None).await.unwrap().ok);
}

#[tokio::test]
async fn healing_brings_back_nothing_that_was_redacted_or_forgotten() {
    let site = Site::new();
    site.import(&site.open(), ID, &transcript(ID, &["short"])).await;
    site.import(&site.open(), FORK, &transcript(FORK, &["the old plan"])).await;
    site.open().redact(None, literal("short"), &order()).await.unwrap();
    site.open().forget(&[FORK], &order()).await.unwrap();
    site.files()
        .keys()
        .filter(|path| path.extension().is_some_and(|e| e == "seg"))
        .for_each(|path| fs::remove_file(path).unwrap());
    assert_eq!(
        site.open().repair(&[site.path("agent")], &order()).await.unwrap().withheld.len(),
        1
    );
    assert!(!site.holds("short") && !site.holds("the old plan"));

    let mut options = turnseal::ImportOptions::default();
    options.even_redacted = true;
    let report = site.open().import_with(&[site.path("agent")], options, Default::default()).await;
    assert_eq!((report.unwrap().files, site.holds("the old plan")), (1, false));
}

#[tokio::test]
async fn a_redaction_also_removes_what_a_repair_set_aside() {
    let (site, secret) = (Site::new(), token(1));
    let recorder = site.open();
    say(&recorder, "a", &format!("{secret} {}", noise(2, 900))).await;
    recorder.close().await.unwrap();
    spoil(&site.largest("tail"), |len| len - 20);
    site.open().repair(&[], &order()).await.unwrap();
    assert!(site.holds(&secret));
    assert!(
        site.open().redact(None, secrets(), &order()).await.unwrap().removed_aside
            && !site.holds(&secret)
    );
}

#[tokio::test]
async fn a_sled_database_is_rebuilt_from_its_frames_after_a_bad_byte() {
    let [_, site] = Site::of_both_kinds();
    let recorder = site.open();
    site.import(&recorder, ID, &transcript(ID, &long())).await;
    for n in 0..20 {
        say(&recorder, &format!("s{}", n % 5), &noise(n, 100)).await;
    }
    let checkpoint = recorder.checkpoint().await.unwrap();
    drop(recorder);
    fs::remove_dir_all(site.path("agent")).unwrap();
    let (files, db) = (site.files(), site.path("store/db"));
    for (at, _) in
        files[&db].iter().enumerate().filter(|(_, byte)| **byte != 0).step_by(997).take(12)
    {
        site.files().keys().for_each(|path| fs::remove_file(path).unwrap());
        files.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
        fs::write(&db, [&files[&db][..at], &[!files[&db][at]], &files[&db][at + 1..]].concat())
            .unwrap();
        turnseal::store::sled_salvage(site.path("store")).await.unwrap();
        assert_eq!(site.open().repair(&[], &order()).await.unwrap().lost, [], "byte {at}");
        assert_ok(site.open().verify_against(&checkpoint, None).await);
    }
}

#[tokio::test]
async fn the_ledger_and_the_marker_come_back_from_one_copy() {
    for names in [
        &["ledger"][..],
        &["ledger-copy"],
        &["turnseal-store", "ledger"],
        &["ledger", "ledger-copy"],
    ] {
        let site = Site::new();
        say(&site.open(), "a", "hello").await;
        let checkpoint = site.open().checkpoint().await.unwrap();
        names.iter().for_each(|name| fs::remove_file(site.path("store").join(name)).unwrap());
        assert!(!site.open().verify().await.unwrap().ok);
        if names == ["ledger", "ledger-copy"] {
            site.open().import(&[], Default::default()).await.unwrap();
            say(&site.open(), "a", "neither an import nor an append hides it").await;
            assert!(!site.open().verify().await.unwrap().ok);
        }
        let (repair, has_copy) =
            (site.open().repair(&[], &order()).await.unwrap(), names != ["ledger", "ledger-copy"]);
        assert!(repair.verification.ok && repair.lost.is_empty() == has_copy, "{names:?}");
        assert_eq!(site.open().verify_against(&checkpoint, None).await.unwrap().ok, has_copy);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_beside_writers_and_redactions_holds_all_that_was_acknowledged() {
    for site in Site::of_both_kinds() {
        let (recorder, acknowledged) = (site.open(), Arc::new(AtomicU64::new(0)));
        say(&recorder, "a", "first").await;
        let (writer, count) = (recorder.clone(), acknowledged.clone());
        let writing = tokio::spawn(async move {
            for n in 0..60 {
                let seqs = writer
                    .append(&id("a"), &[Event::text(format!("{} {}", token(n), noise(n, 20_000)))])
                    .await
                    .unwrap();
                count.store(seqs.end, Ordering::SeqCst);
            }
        });
        let redactor = recorder.clone();
        let redacting = tokio::spawn(async move {
            for n in 0..4 {
                redactor.redact(None, literal(&token(n)), &order()).await.unwrap();
            }
        });
        for n in 0..8 {
            let least = acknowledged.load(Ordering::SeqCst);
            let copy = recorder.backup(&site.path(n.to_string())).await.unwrap();
            assert!(copy.ok && copy.logs.last().unwrap().records >= least, "{copy:?}");
            assert_ok(recorder.verify().await);
        }
        writing.await.and(redacting.await).unwrap();
        assert!(recorder.backup(&site.path("0")).await.is_err());
    }
}

#[tokio::test]
async fn one_repair_is_enough_for_a_log_whose_name_is_destroyed() {
    let site = Site::new();
    say(&site.open(), "a", "hello").await;
    site.open().checkpoint().await.unwrap();
    let (path, _) = site.files().into_iter().find(|(_, bytes)| holds(bytes, "hello")).unwrap();
    spoil(&path, |_| 26);
    assert_eq!(site.open().repair(&[], &order()).await.unwrap().verification.problems, []);
}
