//! A key on one line, then a checkpoint. What is accepted, another implementation accepts too.
#![no_main]

use libfuzzer_sys::fuzz_target;
use signed_note::{Note, StandardVerifier, VerifierList};
use turnseal_fuzz::heading;
use turnseal_log::{Checkpoint, SigningKey, VerifyingKey};

const SIGNED: &[u8] = include_bytes!("../seeds/notes/checkpoint");

fuzz_target!(|input: &[u8]| {
    let (key, text) = heading(input);
    if let Ok(private) = key.parse::<SigningKey>() {
        assert_eq!(
            private.expose().parse::<SigningKey>().unwrap().verifying_key(),
            private.verifying_key()
        );
    }
    let Ok(checkpoint) = String::from_utf8_lossy(text).parse::<Checkpoint>() else { return };
    assert_eq!(checkpoint.to_string().parse::<Checkpoint>().unwrap(), checkpoint);
    let Ok(key) = key.parse::<VerifyingKey>() else { return };
    assert_eq!(key.to_string().parse::<VerifyingKey>().unwrap(), key);
    if checkpoint.verify(&key).is_ok() {
        let signed: Checkpoint = String::from_utf8_lossy(heading(SIGNED).1).parse().unwrap();
        assert_eq!((checkpoint.origin(), checkpoint.head()), (signed.origin(), signed.head()));
        let known =
            VerifierList::new(vec![Box::new(StandardVerifier::new(&key.to_string()).unwrap())]);
        Note::from_bytes(checkpoint.to_string().as_bytes()).unwrap().verify(&known).unwrap();
    }
});
