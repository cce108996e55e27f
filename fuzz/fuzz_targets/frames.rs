//! Edits of seven bytes each to the files of a sample store. A store that still passes against its
//! checkpoint must hold the same records, and any other must still be read, repaired and appended to.
#![no_main]

use std::collections::BTreeMap;
use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use turnseal_core::{Event, Record, Timestamp};
use turnseal_fuzz::RUNTIME;
use turnseal_fuzz::stores::{checked, no_files, sample, sign_off, spoil};
use turnseal_log::{Append, Checkpoint, SigningKey, Simulator};

struct Sound {
    files: Vec<(String, Vec<u8>)>,
    checkpoint: Checkpoint,
    logs: BTreeMap<String, BTreeMap<u64, Record>>,
}

static SOUND: LazyLock<Sound> = LazyLock::new(|| {
    RUNTIME.block_on(async {
        let disk = sample().await;
        let store = disk.open().unwrap();
        let key = SigningKey::generate(store.origin()).unwrap();
        let checkpoint = Checkpoint::sign(&store.ledger().await.unwrap(), &key).unwrap();
        // Names are random, and sizes are not.
        let mut files: Vec<_> = disk.files().into_iter().collect();
        files.sort_by_key(|(_, bytes)| bytes.len());
        Sound { files, checkpoint, logs: checked(&*store).await.unwrap() }
    })
});

fuzz_target!(|input: &[u8]| {
    let (Sound { checkpoint, logs, .. }, mut files) = (&*SOUND, SOUND.files.clone());
    for [file, edit @ ..] in input.as_chunks::<7>().0.iter().take(12) {
        let file = usize::from(*file) % files.len();
        spoil(&mut files[file].1, *edit);
    }
    let disk = Simulator::new(0);
    files.into_iter().for_each(|(name, bytes)| disk.overwrite(&name, bytes));
    let Ok(store) = disk.open() else { return };
    RUNTIME.block_on(async {
        let is_extended =
            store.ledger().await.is_ok_and(|ledger| ledger.extends(checkpoint).is_ok());
        if let Some(found) = checked(&*store).await.filter(|_| is_extended) {
            let is_kept = |name: &String| {
                logs[name].iter().all(|(seq, record)| found[name].get(seq) == Some(record))
            };
            assert!(logs.keys().all(is_kept));
        }
        let _ = store.list_logs().await;
        if store.repair(sign_off(), no_files()).await.is_ok() && checked(&*store).await.is_some() {
            let mut append =
                Append::new("a", vec![Record::event(Timestamp::default(), &Event::text(""))]);
            append.past_tombstone = true;
            store.append(append).await.unwrap();
            assert!(checked(&*store).await.is_some());
        }
    });
});
