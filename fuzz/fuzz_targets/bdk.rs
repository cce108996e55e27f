//! bdk's keys, file names and values. Each line is tried as all three.
#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use serde_json::Value;
use turnseal_formats::bdk::{
    Family, InvalidKey, KeyScheme, SessionRecord, compact_json, eval_run_key, file_of_key,
    key_of_file, log_id,
};
use turnseal_fuzz::{assert_plain, json};

fuzz_target!(|input: &[u8]| {
    for line in String::from_utf8_lossy(input).lines() {
        check_key(line);
        check_file(&line.split('/').collect::<Vec<_>>());
        if let [agent, id, other] = line.splitn(3, ' ').collect::<Vec<_>>()[..] {
            check_scheme(agent, id, other);
        }
        serde_json::from_str(line).iter().for_each(check_value);
    }
});
fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| {
    json::mutate(data, size, max, seed)
});

fn check_key(key: &str) {
    let Ok(parts) = file_of_key(key) else { return };
    assert_plain(&parts);
    assert_eq!(key_of_file(&parts.iter().map(String::as_str).collect::<Vec<_>>()).unwrap(), key);
}

/// No two files have one key, or an import would lose one of them.
fn check_file(parts: &[&str]) {
    match key_of_file(parts).map(|key| file_of_key(&key)) {
        Some(Ok(file)) => assert_eq!(file, parts),
        Some(Err(error)) => assert_eq!(error, InvalidKey::TooLong),
        None => {}
    }
}

/// No id, whatever it holds, reaches into another family.
fn check_scheme(agent: &str, id: &str, other: &str) {
    eval_run_key(agent, id).iter().for_each(|key| check_key(key));
    let Ok(scheme) = KeyScheme::new(other, agent) else { return };
    let log = log_id("", id, other).unwrap_or_default();
    for (family, name, ids) in [
        (Family::Session(id), "session", 1),
        (Family::SessionEvents(id, other.parse().unwrap_or(0)), "session-events", 2),
        (Family::SessionRuns(id), "session-runs", 1),
        (Family::Log(&log), "logs", 1),
        (Family::Continuation(id, other), "continuation", 2),
        (Family::Kv(id), "kv", 1),
        (Family::EvalRun(id), "eval-runs", 1),
    ] {
        let Ok(key) = scheme.key(family) else { continue };
        let parts: Vec<&str> = key.split('/').collect();
        assert_eq!((parts[2], parts[3], parts.len()), (agent, name, 4 + ids));
        assert_eq!(scheme.prefix(family).unwrap() + parts[3 + ids], key);
        assert_eq!(KeyScheme::of_session_key(&key).is_some(), name == "session" && agent != "_cp");
        check_key(&key);
    }
}

fn check_value(value: &Value) {
    let text = compact_json(value);
    let again: Value = serde_json::from_str(&text).unwrap();
    assert!(is_same_in_javascript(value, &again), "{text}");
    assert_eq!(compact_json(&again), text);
    if let Some(record) = SessionRecord::read(value) {
        assert_eq!(SessionRecord::read(&serde_json::to_value(&record).unwrap()), Some(record));
    }
}

fn is_same_in_javascript(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same_in_javascript(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| is_same_in_javascript(a, &b[key]))
        }
        _ => a == b,
    }
}
