//! Edits of six bytes each to a sample bundle. One that still passes must hold the same records, and
//! another store must take in no other.
#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use turnseal_core::Record;
use turnseal_fuzz::RUNTIME;
use turnseal_fuzz::stores::{checked, log, sample, spoil};
use turnseal_log::{Bundle, Checkpoint, Provenance, Prover, SigningKey, VerifyingKey};

static SOUND: LazyLock<(Vec<u8>, VerifyingKey, Vec<Record>)> = LazyLock::new(|| {
    RUNTIME.block_on(async {
        let (store, mut bytes) = (sample().await.open().unwrap(), Vec::new());
        let (key, ledger) =
            (SigningKey::generate(store.origin()).unwrap(), store.ledger().await.unwrap());
        let (checkpoint, mut slices) = (Checkpoint::sign(&ledger, &key).unwrap(), Vec::new());
        for log in ["a", "b"].map(|name| log(&*store, name)) {
            let inclusion = Prover::new(&ledger).include(&log).unwrap();
            let proof = Provenance::new(&checkpoint, &key.verifying_key(), inclusion);
            slices.push(store.slice(&log, 0, Some(proof)).await.unwrap());
        }
        Bundle::write(&ledger, &slices, &key, (&mut bytes, "memory")).unwrap();
        let records =
            checked(&*store).await.unwrap().into_values().flat_map(|log| log.into_values());
        (bytes, key.verifying_key(), records.collect())
    })
});

fuzz_target!(|input: &[u8]| {
    let ((_, key, records), mut bytes) = (&*SOUND, SOUND.0.clone());
    input.as_chunks().0.iter().take(12).for_each(|edit| spoil(&mut bytes, *edit));
    let Ok(bundle) = Bundle::from_bytes(input).or_else(|_| Bundle::from_bytes(&bytes)) else {
        return;
    };
    let (mut is_sound, mut found) = (bundle.check(key).is_empty(), Vec::new());
    let store = turnseal_log::memory().unwrap();
    for place in 0..bundle.inclusions().len() {
        let log_check = bundle.check_log(place, Vec::new(), |chunk| {
            found.extend(chunk.records_from(0).map(|(_, record)| record.clone()));
            Ok(())
        });
        let is_whole = log_check.is_ok_and(|log_check| log_check.damage.is_empty());
        let receipts =
            bundle.slice(place).and_then(|slice| RUNTIME.block_on(store.receive(vec![slice])));
        let is_taken = receipts
            .is_ok_and(|receipts| matches!(receipts[0], Ok(turnseal_log::Receipt::Taken(_))));
        assert!(is_whole || !is_taken || !is_sound);
        is_sound &= is_whole;
    }
    assert!(RUNTIME.block_on(checked(&*store)).is_some());
    assert!(!is_sound || found == *records);
});
