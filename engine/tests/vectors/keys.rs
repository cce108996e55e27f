//! The key scheme, session records, and the key-value store.

use serde_json::{Value, json};
use turnseal::bdk::{self, Family, KeyScheme, SessionRecord};
use turnseal::{Kv, KvEntry, Recorder};

use crate::{list, read_files, text, write_files};

pub(crate) async fn scheme(input: &Value) -> Value {
    let args = &input["args"];
    match text(&input["op"]) {
        "segment" => return json!(bdk::segment(text(&input["raw"]))),
        "isRecordKey" => {
            let record = json!({"sessionId": "s", "channelId": "", "mode": "", "turnCount": 0, "createdAt": "", "updatedAt": ""});
            return json!(imported_session(text(&input["key"]), &record).await.is_some());
        }
        "logId" => {
            return json!(bdk::log_id(
                text(&args["sessionPublicId"]),
                text(&args["workflowId"]),
                text(&args["runId"])
            ));
        }
        _ => {}
    }
    let (name, id) = (text(&input["family"]), args[1].as_str().unwrap_or("any"));
    let family = match name.trim_end_matches("Prefix") {
        "session" => Family::Session(id),
        "sessionEvents" => Family::SessionEvents(id, args[2].as_u64().unwrap_or(0)),
        "sessionRun" | "sessionRuns" => Family::SessionRuns(id),
        "log" | "logs" => Family::Log(id),
        "continuation" => Family::Continuation(id, text(&args[2])),
        "kv" => Family::Kv(id),
        _ => Family::EvalRun(id),
    };
    let scheme = KeyScheme::new(text(&input["architecture"]), text(&args[0])).unwrap();
    json!(
        if name.ends_with("Prefix") { scheme.prefix(family) } else { scheme.key(family) }.unwrap()
    )
}

/// The session that an import finds in a store with this one key, if any.
async fn imported_session(key: &str, value: &Value) -> Option<SessionRecord> {
    let (folder, kv) = (tempfile::tempdir().unwrap(), Recorder::in_memory().unwrap().kv());
    let file = bdk::file_of_key(key).unwrap().join("/");
    write_files(folder.path(), &json!({file: value.to_string()}));
    Some(kv.import_bdk(folder.path()).await.unwrap().sessions.pop()?.record)
}

pub(crate) async fn record(input: &Value) -> Value {
    let record = imported_session("agentsdk/v1/bot/session/s", &input["value"]).await;
    json!(record.map(
        |record| json!({"summary": record.summary(input["running"].as_bool()), "record": record})
    ))
}

/// The files are imported, the steps run on turnseal's own keys, and the result is exported.
pub(crate) async fn file_store(input: &Value) -> Value {
    let (folder, kv) = (tempfile::tempdir().unwrap(), Recorder::in_memory().unwrap().kv());
    write_files(folder.path(), &input["files"]);
    kv.import_bdk(folder.path()).await.unwrap();
    let mut results = Vec::new();
    for given in list(&input["steps"]) {
        results.push(step(&kv, given).await);
    }
    kv.export_bdk(folder.path()).await.unwrap();
    json!({"results": results, "files": read_files(folder.path())})
}

fn compact(entry: &KvEntry) -> Option<String> {
    entry.value().ok().map(|value| bdk::compact_json(&value))
}

async fn step(kv: &Kv, step: &Value) -> Value {
    let (key, op) = (text(&step["key"]), text(&step["op"]));
    let value: Value = serde_json::from_str(text(&step["json"])).unwrap_or_default();
    let eval_key = |run: &Value| bdk::eval_run_key(text(&step["agent"]), text(run)).unwrap();
    let versioned = |entry: KvEntry| json!({"json": compact(&entry), "version": turnseal::bdk::version(&entry)});
    let current = kv.get(key).await.unwrap();
    let written = match op {
        "put" => return kv.put(key, &value).await.map(|_| Value::Null).unwrap(),
        "evalPut" => {
            return kv.put(&eval_key(&value["runId"]), &value).await.map(|_| Value::Null).unwrap();
        }
        "delete" => return json!(kv.delete(key).await.unwrap()),
        "evalDelete" => return json!(kv.delete(&eval_key(&step["runId"])).await.unwrap()),
        "get" => {
            return json!(current.map(|entry| {
                compact(&entry).map_or(json!({"error": "bad-json"}), |json| json!({"json": json}))
            }));
        }
        "getWithVersion" => return json!(current.map(versioned)),
        "evalList" => {
            let runs = kv.bdk_eval_runs(text(&step["agent"])).await.unwrap();
            return runs.iter().map(bdk::compact_json).collect();
        }
        "list" | "listKeys" => {
            let entries = kv.list(text(&step["prefix"])).await.unwrap().into_iter();
            // Eval runs have keys here, but not in bdk.
            let keys = entries.filter(|entry| bdk::file_of_key(&entry.key).unwrap().len() == 1);
            return keys
                .map(|entry| {
                    if op == "list" {
                        json!({"key": entry.key, "json": compact(&entry)})
                    } else {
                        json!(entry.key)
                    }
                })
                .collect();
        }
        "putIfAbsent" => kv.put_if_absent(key, &value).await,
        _ => {
            let named = current.filter(|entry| step["version"] == turnseal::bdk::version(entry));
            kv.put_if_version(key, named.map_or(u64::MAX, |entry| entry.version), &value).await
        }
    };
    match written.unwrap() {
        Ok(_) => {
            json!({"ok": true, "version": turnseal::bdk::version(&kv.get(key).await.unwrap().unwrap())})
        }
        Err(mismatch) => json!({"ok": false, "current": mismatch.current.map(versioned)}),
    }
}
