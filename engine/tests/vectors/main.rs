//! Runs every family of test vectors in the folder that `TURNSEAL_VECTORS` names.
//!
//! Each adapter drives the engine's own code, and translates only names, cursors and versions.
//! Cases named `quirk/` record another program's defects, and are skipped.
#![allow(clippy::unwrap_used, clippy::panic)]

mod corpus;
mod environment;
mod keys;
mod lifecycle;
mod runners;
mod streams;
mod team;
mod turns;
mod usage;

use std::fs;
use std::path::Path;

use serde_json::{Map, Value, json};
use tokio::task::LocalSet;
use turnseal_core::{js, standing};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs TURNSEAL_VECTORS"]
async fn every_family_passes() {
    let folder = std::env::var("TURNSEAL_VECTORS").expect("TURNSEAL_VECTORS names no folder");
    let (mut passed, mut failures) = (0, Vec::new());
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let Some(family) = path.file_name().unwrap().to_str().unwrap().strip_suffix(".jsonl")
        else {
            continue;
        };
        for line in fs::read_to_string(&path).unwrap().lines() {
            let case: Value = serde_json::from_str(line).unwrap();
            if text(&case["name"]).starts_with("quirk/") {
                continue;
            }
            // In a task, so that a case that panics does not hide the others.
            let (tasks, name, input) = (LocalSet::new(), family.to_owned(), case["input"].clone());
            let ran =
                tasks.run_until(tasks.spawn_local(async move { run(&name, &input).await })).await;
            let actual = ran.unwrap_or_else(|panic| json!({"panic": panic.to_string()}));
            let expected = comparable(family, case["expected"].clone());
            if expected == actual {
                passed += 1;
            } else {
                failures.push(format!(
                    "{family}/{}:\n expected {expected}\n      got {actual}",
                    text(&case["name"])
                ));
            }
        }
    }
    assert!(
        failures.is_empty() && passed > 0,
        "{passed} passed, and these failed:\n{}",
        failures.join("\n")
    );
    println!("{passed} vectors passed");
}

async fn run(family: &str, input: &Value) -> Value {
    match family {
        "turn-paging" => turns::paging(input).await,
        "item-projection" => turns::items(input),
        "history-read" => turns::history(input).await,
        "external-resume" => runners::external_resume(input).await,
        "codex-state-writes" => runners::state_writes(input),
        "codex-state-codec" => runners::state_codec(input),
        "standing-plan" => runners::standing(&resolved(input)),
        "compaction-count" => runners::compactions(input),
        "paths" => environment::paths(input),
        "session-layout" => environment::layout(input).await,
        "setup-markers" => environment::markers(&resolved(input)).await,
        "environment-repos" => environment::targets(input),
        "environment-state" => environment::state(input),
        "storage-keys" => keys::scheme(input).await,
        "session-record" => keys::record(input).await,
        "file-kv" => keys::file_store(input).await,
        "try-lock" => lifecycle::try_lock(input).await,
        "held-route" => lifecycle::held_route(input).await,
        "fallback-title" => lifecycle::fallback_title(input).await,
        "checkpoint-boundary" => lifecycle::checkpoint(input),
        _ => panic!("no adapter for the family {family}"),
    }
}

/// Puts digests in place of their stand-ins, and removes two deliberate differences.
fn comparable(family: &str, mut expected: Value) -> Value {
    match family {
        // A revision here counts every change, seals included.
        "item-projection" => {
            objects(&mut expected["items"]).for_each(|item| drop(item.remove("revision")))
        }
        // A blank title is no title here.
        "external-resume" => objects(&mut expected["created"]).for_each(|session| {
            session.retain(|key, value| key != "title" || !js::is_blank(text(value)))
        }),
        "standing-plan" | "setup-markers" => return resolved(&expected),
        _ => {}
    }
    expected
}

fn objects(list: &mut Value) -> impl Iterator<Item = &mut Map<String, Value>> {
    list.as_array_mut().unwrap().iter_mut().filter_map(Value::as_object_mut)
}

/// `value` with the stand-ins `fp(text)` and `digest(command)` replaced.
fn resolved(value: &Value) -> Value {
    let replaced = |text: &str, name: &str, call: fn(&str) -> String| {
        let (before, rest) = text.split_once(name)?;
        let (argument, after) = rest.rsplit_once(')')?;
        Some(json!(format!("{before}{}{after}", call(argument))))
    };
    match value {
        Value::String(text) => replaced(text, "fp(", standing::digest)
            .or_else(|| replaced(text, "digest(", js::digest))
            .unwrap_or_else(|| value.clone()),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key, resolved(field))).collect(),
        _ => value.clone(),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

fn owned(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn without_nulls(mut value: Value) -> Value {
    value.as_object_mut().unwrap().retain(|_, field| !field.is_null());
    value
}

fn write_files(root: &Path, files: &Value) {
    for (name, value) in files.as_object().unwrap() {
        fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        fs::write(root.join(name), text(value)).unwrap();
    }
}

fn read_files(root: &Path) -> Value {
    let files = walkdir::WalkDir::new(root)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    let file = |entry: walkdir::DirEntry| {
        let name = entry.path().strip_prefix(root).unwrap().to_str().unwrap().to_owned();
        (name, json!(fs::read_to_string(entry.path()).unwrap()))
    };
    Value::Object(files.map(file).collect())
}
