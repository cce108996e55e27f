//! Resuming, thread state and standing instructions.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use turnseal::runner::*;
use turnseal::{
    Error, Outcome, Recorder, Route, SessionId, SessionInfo, SessionSummary, TitleOrigin,
};

use crate::{list, owned, text, without_nulls, write_files};

struct Scripted {
    script: Value,
    discoverable: Value,
    was_asked: AtomicBool,
}

/// There are no workspace ids here, so the id becomes part of the folder's name.
async fn create(recorder: &Recorder, given: &Value) {
    let id: SessionId = text(&given["id"]).parse().unwrap();
    let (agent, native_id) = (owned(&given["runner"]), owned(&given["externalSessionId"]));
    let cwd = Some(format!("{}|{}", text(&given["workspaceId"]), text(&given["cwd"])));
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
            if recorder.session(text(&session["id"])).await.is_err() {
                create(recorder, session).await;
            }
        }
    }
}

/// Sessions are never deleted, so one is removed by closing it.
pub(crate) async fn external_resume(input: &Value) -> Value {
    let recorder = Recorder::in_memory().unwrap();
    for session in list(&input["sessions"]) {
        create(&recorder, session).await;
    }
    let (mut results, mut made) = (Vec::new(), Vec::<SessionId>::new());
    let given = || list(&input["sessions"]).iter().chain(list(&input["discoverable"]));
    for step in list(&input["steps"]) {
        let named = (1..).zip(&made).find(|(number, _)| step["id"] == format!("m{number}"));
        let id = named.map_or_else(|| text(&step["id"]).parse().unwrap(), |(_, id)| id.clone());
        let runner = Arc::new(Scripted {
            script: step["runner"].clone(),
            discoverable: input["discoverable"].clone(),
            was_asked: false.into(),
        });
        // Discovery goes through the runners, so one is there even if the session's own is not.
        let agents = given().map(|session| text(&session["runner"]));
        let agents = agents.filter(|_| step["runner"].is_object()).chain(["discovery"]);
        let runners = agents.map(|agent| (agent.to_owned(), runner.clone() as _)).collect();
        results.push(match text(&step["op"]) {
            "remove" => json!(recorder.close_session(&id).await.map(drop).unwrap()),
            "delivery" => {
                let delivery = Delivery::of(recorder.session(id.as_str()).await.unwrap().summary());
                json!(format!("{delivery:?}").to_uppercase())
            }
            "failure" => match recorder.resume_state(&id).await {
                Ok(Some(ResumeState::Failed(failure))) => {
                    without_nulls(json!({"code": failure.code, "detail": failure.detail}))
                }
                Ok(_) | Err(Error::NoSuchSession(_)) => Value::Null,
                Err(error) => panic!("{error}"),
            },
            op => {
                let resumed = recorder.resume(id.as_str(), &runners, &Route::default()).await;
                let (key, value) = match resumed {
                    Ok(target) if target == id => ("session", step["id"].clone()),
                    Ok(target) => {
                        made.extend((!made.contains(&target)).then(|| target.clone()));
                        let number = 1 + made.iter().position(|id| *id == target).unwrap();
                        ("session", json!(format!("m{number}")))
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
        let (workspace, cwd) = summary.cwd.as_deref().unwrap().split_once('|').unwrap();
        created.push(without_nulls(
            json!({"id": format!("m{number}"), "workspaceId": workspace, "runner": summary.agent,
            "externalSessionId": summary.native_id, "cwd": cwd, "title": summary.title,
            "nativeControl": if summary.external { "EXTERNAL" } else { "MAR_MANAGED" }}),
        ));
    }
    json!({"results": results, "created": created})
}

fn held(given: &Value) -> Held {
    Held {
        core: owned(&given["promptFingerprint"]),
        conversation: owned(&given["conversationFingerprint"]),
        compactions: given["compactions"].as_u64(),
    }
}

pub(crate) fn state_writes(input: &Value) -> Value {
    let given = &input["ctx"];
    let (thread, cwd) =
        (text(&given["resumedThreadId"]).to_owned(), text(&given["cwd"]).to_owned());
    let before = ThreadState {
        thread,
        cwd,
        held: held(&given["heldStanding"]),
        baseline: Baseline::read(&given["usageBaseline"]),
    };
    let stored = given["storedState"]
        .as_str()
        .map(|state| serde_json::from_str(state).unwrap_or(json!(state)));
    let mut turn = ThreadTurn { before, after: held(given), stored };
    let early = input["startedThreadId"].as_str().and_then(|thread| turn.started(thread));
    let status = if input["ok"] == true { Outcome::Completed } else { Outcome::Failed };
    let closing = turn.ended(status, Baseline::read(&input["cumulativeUsage"]));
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
    let access = Access {
        host_files: input["hostFs"] == true,
        instructions_file: input["instructionsFile"].is_string(),
    };
    let briefing = standing.brief(stored.as_ref(), input["currentCompactions"].as_u64(), access);
    let texts = list(&input["content"]).iter().filter(|block| block["type"] == "text");
    let blocks: Vec<_> = texts.filter_map(|block| owned(&block["text"])).collect();
    let sent = briefing.input(&blocks, text(&input["prompt"]));
    let shown = |held: &Held| json!({"promptFingerprint": held.core, "conversationFingerprint": held.conversation, "compactions": held.compactions});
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
    write_files(home.path(), &input["files"]);
    json!(read_rollout(home.path(), text(&input["threadId"])).map(|facts| facts.compactions))
}
