//! Locks, routes, titles and checkpoints.

use std::collections::HashMap;

use serde_json::{Value, json};
use turnseal::{
    Event, Recorder, ResumePoint, Route, SessionId, SessionInfo, TitleOrigin, Tokens, Writer,
};

use crate::{list, text, without_nulls};

pub(crate) async fn try_lock(input: &Value) -> Value {
    let (recorder, mut held, mut results) =
        (Recorder::in_memory().unwrap(), HashMap::<&str, Writer>::new(), Vec::new());
    for step in list(&input["steps"]) {
        // An id here has no space at its ends, so each is put in brackets.
        let (session, handle) =
            (format!("[{}]", text(&step["session"])).parse().unwrap(), text(&step["handle"]));
        results.push(match text(&step["op"]) {
            "try" => json!(
                recorder
                    .try_lock(&session)
                    .await
                    .unwrap()
                    .map(|writer| held.insert(handle, writer))
                    .is_some()
            ),
            "contended" => json!(recorder.is_contended(&session).await.unwrap()),
            _ => match held.remove(handle) {
                Some(writer) => json!(writer.unlock().await.unwrap()),
                None => Value::Null,
            },
        });
    }
    json!(results)
}

fn route(value: &Value) -> Option<Route> {
    serde_json::from_value(value.clone()).unwrap()
}

/// A recorder with the given session, if its id is one.
async fn with_session(given: &Value) -> (Recorder, Option<SessionId>) {
    let (recorder, id) = (Recorder::in_memory().unwrap(), text(&given["id"]).parse().ok());
    if let Some(id) = &id {
        let events = [
            Event::Route(route(given).unwrap()),
            Event::RouteHeld { route: route(&given["heldRoute"]) },
        ];
        recorder.append(id, &events).await.unwrap();
        if given["closed"] == true {
            recorder.close_session(id).await.unwrap();
        }
    }
    (recorder, id)
}

async fn with_held_route(given: &Value, recorder: &Recorder, id: Option<SessionId>) -> Value {
    let Some(id) = id else { return given.clone() };
    let (mut shown, state) = (given.clone(), recorder.state(&id).await.unwrap());
    shown["heldRoute"] = json!(state.held_route().map(|route| without_nulls(json!(route))));
    without_nulls(shown)
}

/// A session has one state here, so the running and the stored one are each tried as that.
pub(crate) async fn held_route(input: &Value) -> Value {
    if input["op"] == "apply" {
        let (recorder, id) = with_session(&input["session"]).await;
        let mut writer = recorder.lock(id.as_ref().unwrap()).await.unwrap();
        let held =
            writer.state().await.unwrap().held_route().map(|route| without_nulls(json!(route)));
        let change = writer.begin("").await.unwrap().route_change().cloned();
        let update =
            change.map(|change| json!({"route": held, "crossProvider": change.provider_changed}));
        return json!({"session": with_held_route(&input["session"], &recorder, id).await, "update": update});
    }
    let mut result = json!({"returned": null});
    for copy in ["running", "stored"] {
        let (recorder, id) = with_session(&input[copy]).await;
        if let Ok(named) = text(&input["id"]).parse()
            && recorder.hold_route(&named, route(&input["route"])).await.is_ok()
        {
            result["returned"] = json!(copy);
        }
        result[copy] = with_held_route(&input[copy], &recorder, id).await;
    }
    result
}

/// A lock or a stage is a title's origin here, so a session with one has a stand-in title.
pub(crate) async fn fallback_title(input: &Value) -> Value {
    let (recorder, id, mut given) =
        (Recorder::in_memory().unwrap(), "s".parse().unwrap(), input["session"].clone());
    if given.is_object() {
        recorder.create(&id, SessionInfo::default()).await.unwrap();
        recorder.set_title(&id, text(&given["title"]), TitleOrigin::Fallback).await.unwrap();
        for (is_set, origin) in [
            (given["titleLocked"] == true, TitleOrigin::User),
            (given["generatedTitleStage"].is_string(), TitleOrigin::Generated),
        ] {
            recorder.set_title(&id, if is_set { "stand-in" } else { "" }, origin).await.unwrap();
        }
    }
    let title = async || {
        recorder.session("s").await.ok().and_then(|session| session.summary().title.clone())
    };
    let before = title().await;
    let applied =
        recorder.set_title(&id, text(&input["title"]), TitleOrigin::Fallback).await.is_ok()
            && title().await != before;
    if applied {
        given["title"] = json!(title().await);
    }
    json!({"applied": applied, "session": given})
}

pub(crate) fn checkpoint(input: &Value) -> Value {
    let reading = input["anchorCount"]
        .as_u64()
        .filter(|_| input["hasReading"] == true)
        .map(|anchor| (anchor, Tokens::default()));
    let checkpoint = ResumePoint::new(
        input["messageCount"].as_u64().unwrap(),
        input["boundary"].as_u64().unwrap(),
        reading,
    )
    .unwrap();
    json!(
        checkpoint
            .reading
            .map(|(before_reading, _)| json!({"committedPrefixCount": checkpoint.committed_items,
        "checkpointMessageCount": checkpoint.turn_items, "turnMessageCount": before_reading}))
    )
}
