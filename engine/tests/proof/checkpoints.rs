//! Forgeries that recompute every CRC and hash, against an earlier checkpoint.

use std::collections::BTreeMap;
use std::time::Duration;

use turnseal::integrity::{KeySource, Nature};
use turnseal::store::{Append, Record, SigningKey, Simulator};
use turnseal::{Checkpoint, Error, Event, Recorder, Timestamp, Verification};

use crate::support::*;

type Files = BTreeMap<String, Vec<u8>>;
type History<'a> = &'a [(&'a str, &'a str)];

const TRUE: History = &[("a", "rm -rf"), ("a", "git push"), ("b", "curl")];

fn disk_with(files: &Files) -> Simulator {
    let disk = Simulator::new(0);
    files.iter().for_each(|(name, bytes)| disk.overwrite(name, bytes.clone()));
    disk
}

/// The store `start` after `history`, written by the store's own code, as a forger would have it.
async fn after(start: &Files, history: History<'_>) -> Files {
    let disk = disk_with(start);
    let store = disk.open().unwrap();
    for (session, text) in history {
        let record = Record::event(Timestamp::default(), &Event::prompt(*text));
        store.append(Append::new(*session, vec![record])).await.unwrap();
    }
    store.confirm(Vec::new()).await.unwrap();
    disk.files()
}

async fn sign(files: &Files) -> Checkpoint {
    let store = disk_with(files).open().unwrap();
    Checkpoint::sign(&store.ledger().await.unwrap(), &SigningKey::generate(store.origin()).unwrap())
        .unwrap()
}

async fn verify(files: &Files, checkpoint: Option<&Checkpoint>) -> Verification {
    let recorder = Recorder::new(disk_with(files).open().unwrap());
    match checkpoint {
        Some(checkpoint) => recorder.verify_against(checkpoint, None).await.unwrap(),
        None => recorder.verify().await.unwrap(),
    }
}

#[tokio::test]
async fn every_forgery_fails_against_an_earlier_checkpoint() {
    let start = after(&Files::new(), &[("a", "hello")]).await;
    let truth = after(&start, TRUE).await;
    let checkpoint = sign(&truth).await;
    let with_true_ledger = |mut files: Files| {
        files.extend(truth.clone().into_iter().filter(|(name, _)| name.starts_with("ledger")));
        files
    };
    assert!(
        verify(&after(&truth, &[("a", "more"), ("c", "new")]).await, Some(&checkpoint)).await.ok
    );

    let forgeries: [(&str, History, &str, _); 5] = [
        ("edit", &[("a", "ls"), TRUE[1], TRUE[2]], "a", 1..=2),
        ("reorder", &[TRUE[1], TRUE[0], TRUE[2]], "a", 1..=2),
        ("dropped tail", &[TRUE[0], TRUE[2]], "a", 2..=2),
        ("dropped session", &[TRUE[0], TRUE[1]], "b", 0..=0),
        ("rollback", &[], "a", 1..=2),
    ];
    for (name, history, session, records) in forgeries {
        let forged = after(&start, history).await;
        assert!(verify(&forged, None).await.ok, "{name} is not even consistent");
        assert!(!verify(&forged, Some(&checkpoint)).await.ok, "{name}");
        let grown = after(&forged, &[("a", "more"), ("b", "more"), ("c", "more")]).await;
        assert!(!verify(&grown, Some(&checkpoint)).await.ok, "{name}, then more");

        let forged = with_true_ledger(forged);
        let problem = verify(&forged, Some(&checkpoint)).await.problems.remove(0);
        assert_eq!(
            (problem.session.as_deref(), problem.records),
            (Some(session), Some(records)),
            "{name}"
        );
        assert_eq!(problem.nature == Nature::Rewrite, ["edit", "reorder"].contains(&name));

        let disk = disk_with(&forged);
        Recorder::new(disk.open().unwrap()).repair(&[], &order()).await.unwrap();
        assert!(!verify(&disk.files(), Some(&checkpoint)).await.ok, "{name}, then a repair");
    }
    let other = after(&Files::new(), TRUE).await;
    assert!(verify(&other, Some(&checkpoint)).await.problems[0].message.contains("is of store"));
}

#[tokio::test]
async fn a_session_cannot_be_dropped_through_one_file_of_the_ledger() {
    let first = after(&Files::new(), &[("a", "hello")]).await;
    let second = after(&first, &[("b", "curl")]).await;
    let mut forged = after(&second, &[("a", "more")]).await;
    let checkpoint = sign(&forged).await;
    let last_page = forged["ledger"][second["ledger"].len()..].to_vec();
    forged.retain(|name, _| first.contains_key(name));
    forged.insert("ledger".into(), [first["ledger"].clone(), last_page.repeat(2)].concat());
    let problems = verify(&forged, Some(&checkpoint)).await.problems;
    assert!(problems.iter().any(|problem| problem.session.as_deref() == Some("b")));
}

#[tokio::test]
async fn a_strict_check_allows_no_redaction_and_no_later_version() {
    let site = Site::new();
    for is_rewrite in [false, true] {
        site.import(&site.open(), ID, &transcript(ID, &["delete the database"])).await;
        let checkpoint = site.open().checkpoint().await.unwrap();
        assert!(site.open().verify_against(&checkpoint, None).await.unwrap().strict().ok);
        if is_rewrite {
            site.import(&site.open(), ID, &transcript(ID, &["spare it"])).await;
        } else {
            site.open().redact(None, literal("delete"), &order()).await.unwrap();
        }
        let verification = site.open().verify_against(&checkpoint, None).await.unwrap();
        assert_eq!(verification.ok, is_rewrite);
        assert!(!verification.strict().ok);
    }
    std::fs::remove_file(site.largest("seg")).unwrap();
    assert!(site.open().checkpoint().await.is_err());
}

#[tokio::test]
async fn other_implementations_accept_our_roots_and_checkpoints() {
    let site = Site::new();
    let recorder = site.open();
    let mut hashes = Stored::default();
    recorder.verifying_key().await.unwrap();
    // The first leaf is that of the key's own log, which a proof of the second one names.
    for n in 1..9 {
        let (session, path) = (format!("s{n}"), site.path(format!("{n}.bundle")));
        say(&recorder, &session, "hello").await;
        recorder.bundle(&[&session], &path).await.unwrap();
        let mut bundled = turnseal::verify_bundle(&path, None).await.unwrap();
        let proof = bundled.logs.remove(0).inclusion.unwrap();

        let key = signed_note::StandardVerifier::new(
            &recorder.verifying_key().await.unwrap().to_string(),
        );
        let note = signed_note::Note::from_bytes(
            recorder.checkpoint().await.unwrap().to_string().as_bytes(),
        )
        .unwrap();
        let (verified, _) =
            note.verify(&signed_note::VerifierList::new(vec![Box::new(key.unwrap())])).unwrap();
        let theirs = tlog_tiles::Checkpoint::from_bytes(note.text()).unwrap();
        assert_eq!((verified.len(), theirs.size()), (1, n + 1));

        let hash = |text: &String| tlog_tiles::Hash(hex::FromHex::from_hex(text).unwrap());
        hashes.0.extend(proof.path.first().map(hash).filter(|_| n == 1));
        hashes.0.extend(
            tlog_tiles::stored_hashes_for_record_hash(n, hash(&proof.leaf), &hashes).unwrap(),
        );
        assert_eq!(tlog_tiles::tree_hash(n + 1, &hashes).unwrap(), *theirs.hash());
        tlog_tiles::check_record(
            &proof.path.iter().map(hash).collect(),
            n + 1,
            *theirs.hash(),
            proof.index,
            hash(&proof.leaf),
        )
        .unwrap();
    }
}

#[derive(Default)]
struct Stored(Vec<tlog_tiles::Hash>);

impl tlog_tiles::HashReader for Stored {
    fn read_hashes(&self, indexes: &[u64]) -> Result<Vec<tlog_tiles::Hash>, tlog_tiles::Error> {
        Ok(indexes.iter().map(|index| self.0[*index as usize]).collect())
    }
}

#[tokio::test]
async fn a_checkpoint_holds_as_saved_or_cosigned_and_not_when_changed() {
    let site = Site::new();
    let recorder = site.open();
    say(&recorder, "a", "hello").await;
    let (text, key) =
        (recorder.checkpoint().await.unwrap().to_string(), recorder.verifying_key().await.unwrap());
    let witness = SigningKey::generate(turnseal::store::Origin([7; 16])).unwrap();
    let mut cosigned = signed_note::Note::from_bytes(text.as_bytes()).unwrap();
    cosigned.add_sigs(&[&signed_note::StandardSigner::new(&witness.expose()).unwrap()]).unwrap();
    let cosigned: Checkpoint = String::from_utf8(cosigned.to_bytes()).unwrap().parse().unwrap();
    assert!(cosigned.verify(&key).is_ok() && cosigned.verify(&witness.verifying_key()).is_ok());

    let saved: Checkpoint =
        format!("\u{feff}\r\n{}\r\n", text.replace('\n', " \r\n")).parse().unwrap();
    let verification = recorder.verify_against(&saved, None).await.unwrap();
    assert_eq!(
        (verification.ok, verification.checkpoint.unwrap().key_source),
        (true, KeySource::Local)
    );
    assert!(!recorder.verify_against(&saved, Some(&witness.verifying_key())).await.unwrap().ok);
    for at in 0..text.len() {
        let mut bytes = text.clone().into_bytes();
        bytes[at] ^= 2;
        let changed = String::from_utf8_lossy(&bytes).parse::<Checkpoint>();
        assert!(changed.ok().is_none_or(|changed| changed.verify(&key).is_err()), "byte {at}");
    }
    assert!(!site.holds("PRIVATE+KEY"));
}

#[tokio::test]
async fn a_key_signs_no_store_that_has_lost_what_it_signed() {
    let site = Site::new();
    say(&site.open(), "a", "first").await;
    site.open().backup(&site.path("copy")).await.unwrap();
    say(&site.open(), "a", "second").await;
    site.open().checkpoint().await.unwrap();
    std::fs::remove_dir_all(site.path("store")).unwrap();
    std::fs::rename(site.path("copy"), site.path("store")).unwrap();
    assert!(matches!(site.open().checkpoint().await, Err(Error::Diverged(_))));
    let anew = site.open().checkpoint_anew().await.unwrap();
    assert_eq!(site.open().checkpoint().await.unwrap(), anew);
}

#[tokio::test]
async fn verifying_writes_nothing() {
    for site in Site::of_both_kinds() {
        say(&site.open(), "a", "hello").await;
        let checkpoint = site.open().checkpoint().await.unwrap();
        let (before, folder) = (site.files(), site.path("store"));
        let store = turnseal::store::sled_copy(&folder)
            .or_else(|_| turnseal::store::local(&folder, turnseal::store::IfAbsent::Fail));
        assert_ok(Recorder::new(store.unwrap()).verify_against(&checkpoint, None).await);
        assert!(site.files() == before);
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_recording_reaches_the_ledger_within_a_minute() {
    let store = turnseal::store::memory().unwrap();
    let recorder = Recorder::new(store.clone());
    for entries in 1..3 {
        say(&recorder, "a", "hello").await;
        assert_eq!(store.ledger().await.unwrap().size(), entries - 1);
        tokio::time::sleep(Duration::from_secs(61)).await;
        assert_eq!(store.ledger().await.unwrap().size(), entries);
    }
}

#[tokio::test]
async fn a_list_misses_no_lost_session_when_one_file_of_the_ledger_is_spoiled() {
    let first = after(&Files::new(), &[("a", "hello")]).await;
    let second = after(&first, &[("b", "curl")]).await;
    let mut third = after(&second, &[("a", "more")]).await;
    third.retain(|name, _| first.contains_key(name));
    let (sound, start, end) = (&third["ledger"], first["ledger"].len(), second["ledger"].len());
    assert_eq!(sound[end - 4..end], u32::try_from(end - start).unwrap().to_le_bytes());

    let mut flipped = sound.clone();
    flipped[start + 40] ^= 1;
    let skipped = [&sound[..start], &sound[end..], &sound[end..]].concat();
    for ledger in [flipped, skipped, sound[..start].to_vec(), sound[..start + 40].to_vec()] {
        let mut files = third.clone();
        files.insert("ledger".into(), ledger);
        let damage = disk_with(&files).open().unwrap().list_logs().await.unwrap().damage;
        assert!(damage.iter().filter_map(|damage| damage.log.as_ref()).any(|log| log.name == "b"));
    }
}

#[tokio::test]
async fn a_file_of_the_ledger_that_is_behind_is_told_and_caught_up() {
    let first = after(&Files::new(), &[("a", "hello")]).await;
    let second = after(&first, &[("b", "curl")]).await;
    let checkpoint = sign(&second).await;
    // The copy is written last, so a crash can leave only that behind.
    for (name, problems, torn) in [("ledger", 1, 0), ("ledger-copy", 0, 1)] {
        let mut files = second.clone();
        files.insert(name.into(), first[name].clone());
        let found = verify(&files, None).await;
        assert_eq!((found.problems.len(), found.torn.len()), (problems, torn), "{name}");
        for history in [&[][..], &[("a", "more")]] {
            let files = after(&files, history).await;
            assert!(files["ledger"] == files["ledger-copy"], "{name}");
            assert!(verify(&files, Some(&checkpoint)).await.ok, "{name}");
        }
    }
}
