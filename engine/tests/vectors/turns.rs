//! Paging, items and history.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use turnseal::runner::{OfficialPage, ResumeFailure, Runner, Runners};
use turnseal::store::{Append, Record};
use turnseal::{
    Address, Detail, Entry, Error, Event, HistorySource, Item, Outcome, Projection, Recorder,
    SessionInfo, SessionSummary, Timestamp, Transcript,
};

use crate::{list, owned, text, without_nulls};

type Timed = Vec<(i64, Event)>;

async fn stored(events: Timed) -> Recorder {
    let store = turnseal::store::memory().unwrap();
    let records =
        events.iter().map(|(at, event)| Record::event(Timestamp::from_millis(*at), event));
    store.append(Append::new("s", records.collect())).await.unwrap();
    Recorder::new(store)
}

fn entry(seq: u64, at: i64, event: Event) -> Entry {
    Entry { address: Address { seq, index: 0 }, at: Timestamp::from_millis(at), event }
}

fn shouted(value: impl serde::Serialize) -> String {
    text(&json!(value)).to_uppercase()
}

fn item(id: &Value, kind: &Value, status: &Value) -> Item {
    serde_json::from_value(
        json!({"id": id, "kind": kind, "status": text(status).to_lowercase(), "changes": []}),
    )
    .unwrap()
}

/// A log holds events in the order in which they happened, so the turns' times give that order. An
/// offset stands for the cursor that paging reaches at that turn.
pub(crate) async fn paging(input: &Value) -> Value {
    let counted = (0..input["count"].as_i64().unwrap_or(0))
        .map(|n| json!({"id": format!("t{n}"), "startedAt": n + 1}));
    let mut events = vec![(0, Event::SessionInfo(SessionInfo::default()))];
    for turn in counted.chain(list(&input["turns"]).iter().cloned()) {
        let (id, started) = (owned(&turn["id"]), turn["startedAt"].as_i64());
        let queued = turn["userItemAt"].as_i64().or(started.is_none().then_some(0));
        events.extend(queued.map(|at| (at, Event::TurnQueued { turn: id.clone(), prompt: None })));
        events.extend(started.map(|at| (at, Event::TurnStarted { turn: id, prompt: None })));
    }
    events.sort_by_key(|(at, _)| *at);
    let session = stored(events).await.session("s").await.unwrap();
    let ids: Vec<String> = session.outline().iter().map(|head| head.id.clone()).collect();
    let mut cursor = None;
    for _ in input["cursor"].as_u64().map_or(0..0, |offset| offset..ids.len() as u64) {
        cursor = session.page(cursor, 1).await.unwrap().next;
    }
    let limit =
        input["limit"].as_i64().map_or(turnseal::PAGE_TURNS_DEFAULT, |limit| limit.max(0) as usize);
    let page = session.page(cursor, limit).await.unwrap();
    let offset = page.next.map(|_| ids.iter().position(|id| *id == page.turns[0].id));
    json!({"ids": page.turns.iter().map(|turn| &turn.id).collect::<Vec<_>>(), "nextCursor": offset})
}

pub(crate) fn items(input: &Value) -> Value {
    let (turn, mut transcript) = (owned(&input["runId"]), Transcript::default());
    transcript.apply(&entry(0, 0, Event::TurnQueued { turn: turn.clone(), prompt: None }));
    if let Some(at) = input["turn"]["startedAt"].as_i64() {
        transcript.apply(&entry(0, at, Event::TurnStarted { turn: turn.clone(), prompt: None }));
    }
    if input["runStatus"] == "FAILED" {
        transcript.apply(&entry(
            0,
            0,
            Event::TurnEnded { turn: turn.clone(), status: Outcome::Failed, failure: None },
        ));
    }
    // An item's source is the event after which it first exists.
    let mut sources = Vec::new();
    for given in list(&input["events"]) {
        let payload = &given["payload"];
        let event = match text(&given["eventType"]) {
            "item" => Ok(Event::Item {
                turn: turn.clone(),
                item: item(&payload["itemId"], &payload["kind"], &payload["status"]),
            }),
            _ => Event::parse(
                &json!({"type": "text_delta", "turn": turn, "text": payload.get("text")})
                    .to_string(),
            ),
        };
        let Ok(event) = event else { continue };
        transcript.apply(&entry(
            given["sequence"].as_u64().unwrap(),
            given["createdAt"].as_i64().unwrap(),
            event,
        ));
        sources.resize(transcript.turns()[0].items.len(), given["sequence"].clone());
    }
    let turn = transcript.turns().remove(0);
    let items = turn.items.iter().zip(sources).map(|(entry, source)| {
        let is_text = entry.item.detail == Detail::AssistantMessage;
        let kind = json!(entry.item)["kind"].clone();
        let kind = if kind == "compaction" { json!("context_compaction") } else { kind };
        without_nulls(json!({"id": entry.item.id, "kind": kind, "status": shouted(entry.item.status), "sourceSequence": source,
            "text": is_text.then_some(&entry.item.text), "sealedAt": entry.completed_at.filter(|_| is_text).map(Timestamp::millis)}))
    });
    json!({"status": shouted(turn.status), "startedAt": turn.started_at.map(Timestamp::millis), "items": items.collect::<Vec<_>>()})
}

/// A turn's id is its run's. Items keep their own, by which the vectors' turn ids are found again.
fn turn_events(turns: &Value) -> Timed {
    let mut events = Vec::new();
    for given in list(turns) {
        let (turn, at) =
            (owned(&given["runId"]).or(owned(&given["id"])), given["startedAt"].as_i64().unwrap());
        events.push((at, Event::TurnStarted { turn: turn.clone(), prompt: None }));
        for given in list(&given["items"]) {
            let item = Item {
                input: Some(given["payload"].clone()),
                ..item(&given["id"], &given["kind"], &given["status"])
            };
            events.push((at, item.into()));
        }
        events
            .extend(given["completedAt"].as_i64().map(|at| (at, Event::ended(Outcome::Completed))));
    }
    events
}

struct Scripted {
    input: Value,
    has_discovered: AtomicBool,
}

async fn import_transcript(recorder: &Recorder, more: &str) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        format!("{}\n{more}", json!({"type": "session_meta", "payload": {"id": "x"}})),
    )
    .unwrap();
    recorder.import(&[file.path().to_owned()], Arc::default()).await.unwrap();
}

#[async_trait::async_trait]
impl Runner for Scripted {
    async fn resume(&self, _: &SessionSummary) -> Result<(), ResumeFailure> {
        Ok(())
    }

    async fn discover(&self, recorder: &Recorder) {
        assert!(!self.has_discovered.swap(true, Ordering::Relaxed), "discovery runs once");
        if self.input["native"] == "after-rediscovery" {
            import_transcript(recorder, "").await;
        }
    }

    async fn history(&self, _: &str, _: Option<&str>, _: usize) -> Option<OfficialPage> {
        let page = self.input["official"].as_object()?;
        let entries: Vec<_> = (0..)
            .zip(turn_events(&page["turns"]))
            .map(|(seq, (at, event))| entry(seq, at, event))
            .collect();
        Some(OfficialPage {
            turns: Transcript::fold(&entries).turns(),
            next: owned(&page["nextCursor"]),
        })
    }

    fn accepts_truncated(&self) -> bool {
        self.input["acceptsTruncated"] == true
    }
}

pub(crate) async fn history(input: &Value) -> Value {
    let (agent, external) = (Some("codex".to_owned()), Some(input["nativeControl"] == "EXTERNAL"));
    let info = SessionInfo {
        agent,
        native_id: owned(&input["externalSessionId"]),
        external,
        ..SessionInfo::default()
    };
    let mut events = [vec![(0, Event::SessionInfo(info))], turn_events(&input["local"])].concat();
    let is_active = list(&input["runStatuses"])
        .iter()
        .any(|status| matches!(text(status), "STARTING" | "RUNNING" | "CANCELLING"));
    if is_active && list(&input["local"]).is_empty() {
        events.push((0, Event::prompt("")));
    }
    let recorder = stored(events).await;
    let has_writer = is_active || input["official"].is_object();
    let _presence =
        if has_writer { recorder.attend(&"s".parse().unwrap()).await.unwrap() } else { None };
    match text(&input["native"]) {
        "complete" => import_transcript(&recorder, "").await,
        "truncated" => import_transcript(&recorder, "{\"cut\n").await,
        _ => {}
    }
    let mut runners = Runners::new();
    if input["runnerAvailable"] == true {
        runners.insert(
            "codex".into(),
            Arc::new(Scripted { input: input.clone(), has_discovered: false.into() }),
        );
    }
    let page = match recorder
        .history("s", &runners, None, input["limit"].as_u64().unwrap_or(30) as usize)
        .await
    {
        Ok(page) if page.source == HistorySource::Native => return json!({"source": page.source}),
        Err(Error::TranscriptIncomplete(_)) => {
            return json!({"error": "NATIVE_TRANSCRIPT_INCOMPLETE"});
        }
        Err(Error::TranscriptUnavailable(_)) => {
            return json!({"error": "NATIVE_TRANSCRIPT_UNAVAILABLE"});
        }
        page => page.unwrap(),
    };
    let given = || list(&input["official"]["turns"]).iter().chain(list(&input["local"]));
    let turns = page.turns.iter().map(|turn| {
        let items: Vec<&str> =
            turn.items.iter().map(|entry| &entry.item.id[turn.id.len() + 1..]).collect();
        let holder =
            given().find(|turn| list(&turn["items"]).iter().any(|item| item["id"] == items[0]));
        json!({"id": holder.unwrap()["id"], "items": items})
    });
    json!({"source": page.source, "turns": turns.collect::<Vec<_>>(), "nextCursor": page.next.as_ref().map(|next| &next.inner),
        "latestVisibleAt": page.latest_visible_at().map_or(0, Timestamp::millis)})
}
