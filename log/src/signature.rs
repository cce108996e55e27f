//! Signs amendments. A signature covers the log, the time and the stored JSON, so a reader can
//! check an amendment that has fields it does not know.

use turnseal_core::{Amendment, Event, LogId, Record, Timestamp};

use crate::{Hash, SigningKey, VerifyingKey};

const PURPOSE: &str = "amendment";

fn message(log: &LogId, at: Timestamp, unsigned_json: &[u8]) -> Vec<u8> {
    let (name, at) = (log.name.as_bytes(), at.millis().to_be_bytes());
    [&log.origin.0[..], &(name.len() as u16).to_be_bytes(), name, &at, unsigned_json].concat()
}

/// The record of an amendment to `log`, signed if there is a key.
pub(crate) fn record(
    log: &LogId,
    at: Timestamp,
    mut amendment: Amendment,
    key: Option<&SigningKey>,
) -> Record {
    if let Some(key) = key {
        let unsigned = Record::event(at, &Event::Amended(amendment.clone()));
        let signature = key.sign(PURPOSE, &message(log, at, &unsigned.payload));
        amendment.signature = Some(format!("{} {signature}", key.verifying_key()));
    }
    Record::event(at, &Event::Amended(amendment))
}

/// The key that signed this amendment to `log`. The caller decides whether to trust it.
pub fn signer(log: &LogId, record: &Record) -> Option<VerifyingKey> {
    let field = Amendment::of(record)?.signature?;
    let (key, signature) = field.split_once(' ')?;
    let before = record.payload.strip_suffix(format!(r#","signature":"{field}"}}"#).as_bytes())?;
    let message = message(log, record.at, &[before, b"}"].concat());
    key.parse().ok().filter(|key: &VerifyingKey| key.verifies(PURPOSE, &message, signature))
}

/// An amendment's id, which is the same in every store that has it.
pub fn amendment_id(record: &Record) -> String {
    hex::encode(Hash::of(&[&record.at.millis().to_be_bytes(), &record.payload]).half())
}

#[cfg(test)]
mod tests {
    use turnseal_core::{Fate, Origin};

    use super::*;

    #[test]
    fn a_signature_holds_only_for_its_own_log_time_and_bytes() {
        let log = LogId { origin: Origin([1; 16]), name: "a".into() };
        let key = SigningKey::generate(log.origin).unwrap();
        let amendment = Amendment::new(Fate::Forgotten, "me", vec![0..3, 4..5]);
        let signed = record(&log, Timestamp::from_millis(5), amendment.clone(), Some(&key));
        assert_eq!(signer(&log, &signed), Some(key.verifying_key()));

        assert_eq!(signer(&log, &record(&log, signed.at, amendment, None)), None);
        assert_eq!(signer(&LogId { name: "b".into(), ..log.clone() }, &signed), None);
        assert_eq!(signer(&LogId { origin: Origin([2; 16]), ..log.clone() }, &signed), None);
        assert_eq!(signer(&log, &Record { at: Timestamp::from_millis(6), ..signed.clone() }), None);
        for at in 0..signed.payload.len() {
            let mut payload = signed.payload.to_vec();
            payload[at] ^= 1;
            let changed = Record { payload: payload.into(), ..signed.clone() };
            assert_eq!(signer(&log, &changed), None, "byte {at}");
        }
    }
}
