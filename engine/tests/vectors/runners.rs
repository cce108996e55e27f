//! Resuming, thread state and standing instructions.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use turnseal::runner::*;
use turnseal::{
    Error, Outcome, Recorder, Route, SessionId, SessionInfo, SessionSummary, TitleOrigin,
};
use turnseal_core::standing::digest;

use crate::{list, owned, replace_calls, text, without_nulls, write_files};

struct Scripted {
    script: Value,
    discoverable: Value,
    was_asked: AtomicBool,
}

async fn create(recorder: &Recorder, given: &Value) {
    let id: SessionId = text(&given["id"]).parse().unwrap();
    let (agent, native_id, cwd) =
        (owned(&given["runner"]), owned(&given["externalSessionId"]), owned(&given["cwd"]));
    let external = Some(given["nativeControl"] == "EXTERNAL");
    recorder
        .create(&id, SessionInfo { agent, native_id, cwd, external, ..SessionInfo::default() })
        .await
        .unwrap();
    recorder.set_title(&id, text(&given["runnerTitle"]), TitleOrigin::Generated).await.unwrap();
}

#[async_trait::async_trait]
impl Runner for Scripted {
    async fn resume(&self, _: &SessionSummary) -> Result<(), ResumeFailure> {
        self.was_asked.store(true, Ordering::Relaxed);
        let refusal = ResumeFailure {
            code: owned(&self.script["failureCode"]).unwrap_or(ResumeFailure::default().code),
            detail: owned(&self.script["failureDetail"]),
            message_code: owned(&self.script["messageFailureCode"]),
            activity: (self.script["activity"] == "EXTERNAL_ACTIVE").then_some(Activity::Active),
        };
        if self.script["accept"] == true { Ok(()) } else { Err(refusal) }
    }

    async fn discover(&self, recorder: &Recorder) {
        for session in list(&self.discoverable) {
            create(recorder, session).await;
        }
    }
}

/// Sessions are never deleted, so one is removed by closing it. A workspace is a session's folder.
pub(crate) async fn external_resume(input: &Value) -> Value {
    let recorder = Recorder::in_memory().unwrap();
    for session in list(&input["sessions"]) {
        create(&recorder, session).await;
    }
    let (mut results, mut made) = (Vec::new(), Vec::<SessionId>::new());
    for step in list(&input["steps"]) {
        let id = text(&step["id"]);
        let runner = Arc::new(Scripted {
            script: step["runner"].clone(),
            discoverable: input["discoverable"].clone(),
            was_asked: false.into(),
        });
        let runners: Runners = step["runner"]
            .is_object()
            .then(|| ("codex".to_owned(), runner.clone() as _))
            .into_iter()
            .collect();
        results.push(match text(&step["op"]) {
            "remove" => recorder
                .close_session(&made[id[1..].parse::<usize>().unwrap() - 1])
                .await
                .map(|_| Value::Null)
                .unwrap(),
            "delivery" => json!(
                format!(
                    "{:?}",
                    turnseal::runner::Delivery::of(recorder.session(id).await.unwrap().summary())
                )
                .to_uppercase()
            ),
            "failure" => match recorder.resume_state(&id.parse().unwrap()).await.unwrap() {
                Some(ResumeState::Failed(failure)) => {
                    without_nulls(json!({"code": failure.code, "detail": failure.detail}))
                }
                _ => Value::Null,
            },
            op => {
                let (key, value) = match recorder.resume(id, &runners, &Route::default()).await {
                    Ok(target) if target.as_str() == id => ("session", json!(id)),
                    Ok(target) => {
                        made.extend((!made.contains(&target)).then(|| target.clone()));
                        (
                            "session",
                            json!(format!(
                                "m{}",
                                1 + made.iter().position(|id| *id == target).unwrap()
                            )),
                        )
                    }
                    Err(_) if op == "resume" => ("session", Value::Null),
                    Err(Error::NotResumed(code)) => ("error", json!(code)),
                    Err(Error::NoSuchSession(_)) => ("error", json!("SESSION_NOT_FOUND")),
                    Err(error) => panic!("{error}"),
                };
                json!({key: value, "runnerAsked": runner.was_asked.load(Ordering::Relaxed)})
            }
        });
    }
    let mut created = Vec::new();
    for (number, id) in (1..).zip(&made) {
        let summary = recorder.session(id.as_str()).await.unwrap().summary().clone();
        let mut given = list(&input["sessions"]).iter().chain(list(&input["discoverable"]));
        let workspace = given
            .find(|session| owned(&session["cwd"]) == summary.cwd)
            .map(|session| &session["workspaceId"]);
        created.push(without_nulls(
            json!({"id": format!("m{number}"), "workspaceId": workspace, "runner": summary.agent,
            "externalSessionId": summary.native_id, "cwd": summary.cwd, "title": summary.title,
            "nativeControl": if summary.external { "EXTERNAL" } else { "MAR_MANAGED" }}),
        ));
    }
    json!({"results": results, "created": created})
}

fn held(given: &Value) -> Held {
    let print = |key: &str| given[key].as_str().map(|text| replace_calls(text, "fp", digest));
    Held {
        core: print("promptFingerprint"),
        conversation: print("conversationFingerprint"),
        compactions: given["compactions"].as_u64(),
    }
}

fn tokens(usage: &Value) -> Option<turnseal::Tokens> {
    ThreadState::read(&json!({"threadId": "any", "usageBaseline": usage})).unwrap().baseline
}

pub(crate) fn state_writes(input: &Value) -> Value {
    let given = &input["ctx"];
    let (thread, cwd) =
        (text(&given["resumedThreadId"]).to_owned(), text(&given["cwd"]).to_owned());
    let before = ThreadState {
        thread,
        cwd,
        held: held(&given["heldStanding"]),
        baseline: tokens(&given["usageBaseline"]),
    };
    let stored = given["storedState"].as_str().map(|state| serde_json::from_str(state).unwrap());
    let mut turn = ThreadTurn { before, after: held(given), stored };
    let early = input["startedThreadId"].as_str().and_then(|thread| turn.started(thread));
    let status = if input["ok"] == true { Outcome::Completed } else { Outcome::Failed };
    let closing = turn.ended(status, tokens(&input["cumulativeUsage"]));
    json!({"early": early.map(|state| state.to_string()), "closing": closing.map(|state| state.to_string())})
}

pub(crate) fn state_codec(input: &Value) -> Value {
    let state = ThreadState::read(&input["state"]).unwrap();
    match text(&input["op"]) {
        "encode" => json!(state.to_value().to_string()),
        _ => json!({"resume": state.thread, "promptFingerprint": state.held.core,
            "conversationFingerprint": state.held.conversation, "compactions": state.held.compactions}),
    }
}

pub(crate) fn standing(input: &Value) -> Value {
    let parts = input.get("standing").unwrap_or(input);
    let core = owned(&parts["core"]).or(owned(&input["systemPrompt"])).unwrap();
    let standing = Standing { core, conversation: text(&parts["conversation"]).to_owned() };
    if input["op"] == "join" {
        return json!(standing.joined());
    }
    let stored = input["resume"].is_object().then(|| held(&input["resume"]));
    let is_in_file = input["hostFs"] == false && input["instructionsFile"].is_string();
    let briefing =
        standing.brief(stored.as_ref(), input["currentCompactions"].as_u64(), is_in_file);
    let blocks: Vec<&str> =
        list(&input["content"]).iter().filter_map(|block| block["text"].as_str()).collect();
    let sent = briefing.input(&blocks, text(&input["prompt"]));

    let earlier = ["promptFingerprint", "conversationFingerprint"]
        .map(|key| text(&input["resume"][key]).to_owned());
    let names =
        [standing.core.trim(), standing.conversation.trim()].map(|text| format!("fp({text})"));
    let named = |print: &Option<String>| {
        names.iter().chain(&earlier).find(|name| Some(replace_calls(name, "fp", digest)) == *print)
    };
    let shown = |held: &Held| json!({"promptFingerprint": named(&held.core), "conversationFingerprint": named(&held.conversation), "compactions": held.compactions});
    json!({
        "text": sent.replace(CORE_NOTICE, "<CORE_NOTICE>").replace(CONVERSATION_NOTICE, "<CONVERSATION_NOTICE>"),
        "due": {"core": briefing.due.0, "conversation": briefing.due.1},
        "heldBefore": shown(&briefing.before),
        "recorded": shown(&briefing.after),
        "warning": briefing.doubt.map(|doubt| if doubt == Doubt::Compacted { "compacted" } else { "count-unknown" }),
    })
}

pub(crate) fn compactions(input: &Value) -> Value {
    let home = tempfile::tempdir().unwrap();
    write_files(home.path(), &input["files"], str::to_owned);
    json!(read_rollout(home.path(), text(&input["threadId"])).map(|facts| facts.compactions))
}
