//! Paging, items and history.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};
use turnseal::read::{Address, Transcript};
use turnseal::runner::{HistorySource, OfficialPage, ResumeFailure, Runner, Runners};
use turnseal::store::{Append, Record};
use turnseal::{
    Cursor, Detail, Entry, Error, Event, HistoryCursor, Item, Outcome, Projection, Recorder,
    SessionInfo, SessionSummary, Timestamp,
};
use turnseal_projections::TurnBody;

use crate::{list, owned, text, without_nulls};

const ACTIVE_RUN: &str = "active run";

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

/// The cursors that stand for the offsets from 1 up. The last, for the newest page, is `None`.
async fn cursors(recorder: &Recorder) -> Vec<Option<Cursor>> {
    let (mut cursors, id) = (vec![None], "s".parse().unwrap());
    while let Some(next) = recorder.page(&id, cursors[0], 1).await.unwrap().next {
        cursors.insert(0, Some(next));
    }
    cursors
}

fn offset(cursors: &[Option<Cursor>], cursor: Cursor) -> usize {
    1 + cursors.iter().position(|known| *known == Some(cursor)).unwrap()
}

/// The turns' events are appended in the order in which they happened, as a host would.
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
    let (recorder, id) = (stored(events).await, "s".parse().unwrap());
    let cursors = cursors(&recorder).await;
    let cursor = input["cursor"].as_u64().and_then(|offset| cursors[offset as usize - 1]);
    let limit = input["limit"]
        .as_i64()
        .map_or(turnseal::read::PAGE_TURNS_DEFAULT, |limit| limit.max(0) as usize);
    let page = recorder.page(&id, cursor, limit).await.unwrap();
    let indexed = recorder.session("s").await.unwrap().page(cursor, limit).await.unwrap();
    assert_eq!((&page.turns, page.next), (&indexed.turns, indexed.next));
    let offset = page.next.map(|next| offset(&cursors, next));
    json!({"ids": page.turns.iter().map(|turn| &turn.id).collect::<Vec<_>>(), "nextCursor": offset})
}

pub(crate) fn items(input: &Value) -> Value {
    let turn = owned(&input["runId"]);
    let mut entries = vec![entry(0, 0, Event::TurnQueued { turn: turn.clone(), prompt: None })];
    if let Some(at) = input["turn"]["startedAt"].as_i64() {
        entries.push(entry(0, at, Event::TurnStarted { turn: turn.clone(), prompt: None }));
    }
    if input["runStatus"] == "FAILED" {
        let failed =
            Event::TurnEnded { turn: turn.clone(), status: Outcome::Failed, failure: None };
        entries.push(entry(0, 0, failed));
    }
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
        let (seq, at) = (given["sequence"].as_u64().unwrap(), given["createdAt"].as_i64().unwrap());
        entries.push(entry(seq, at, event));
    }
    let (turn, body) = (Transcript::fold(&entries).turns().remove(0), TurnBody::fold(&entries));
    let items = turn.items.iter().zip(body.seqs()).map(|(entry, source)| {
        let is_text = entry.item.detail == Detail::AssistantMessage;
        let kind = json!(entry.item)["kind"].clone();
        let kind = if kind == "compaction" { json!("context_compaction") } else { kind };
        without_nulls(json!({"id": entry.item.id, "kind": kind, "status": shouted(entry.item.status), "sourceSequence": source,
            "text": is_text.then_some(&entry.item.text), "sealedAt": entry.completed_at.filter(|_| is_text).map(Timestamp::millis)}))
    });
    json!({"status": shouted(turn.status), "startedAt": turn.started_at.map(Timestamp::millis), "items": items.collect::<Vec<_>>()})
}

/// A turn's id here is its run's.
fn turn_id(given: &Value) -> Option<String> {
    owned(&given["runId"]).or(owned(&given["id"]))
}

/// The turn is started by its first item, if it has one: `turn_started` would end the turn before.
fn turn_events(given: &Value) -> Timed {
    let (turn, at) = (turn_id(given), given["startedAt"].as_i64().unwrap_or(0));
    let mut events = vec![(at, Event::TurnQueued { turn: turn.clone(), prompt: None })];
    for given in list(&given["items"]) {
        let input = Some(given["payload"].clone());
        let item = Item { input, ..item(&given["id"], &given["kind"], &given["status"]) };
        events.push((at, Event::Item { turn: turn.clone(), item }));
    }
    if events.len() == 1 {
        events.push((at, Event::TurnStarted { turn: turn.clone(), prompt: None }));
    }
    let ended = Event::TurnEnded { turn, status: Outcome::Completed, failure: None };
    events.extend(given["completedAt"].as_i64().map(|at| (at, ended)));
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
        let turn = |given| {
            let entries =
                (0..).zip(turn_events(given)).map(|(seq, (at, event))| entry(seq, at, event));
            Transcript::fold(&entries.collect::<Vec<_>>()).turns().remove(0)
        };
        let turns = list(&page["turns"]).iter().map(turn).collect();
        Some(OfficialPage { turns, next: owned(&page["nextCursor"]) })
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
    let mut local = list(&input["local"]).to_vec();
    local.sort_by_key(|turn| turn["startedAt"].as_i64().unwrap_or(0));
    let mut events = vec![(0, Event::SessionInfo(info))];
    events.extend(local.iter().flat_map(turn_events));
    let is_official = input["official"].is_object()
        && input["runnerAvailable"] == true
        && input["externalSessionId"].is_string();
    // A run is a turn here, so an active one is a last turn, which is left out of the result.
    let is_active = list(&input["runStatuses"])
        .iter()
        .any(|status| matches!(text(status), "STARTING" | "RUNNING" | "CANCELLING"));
    let extra = usize::from(is_active && !is_official);
    if extra > 0 {
        events.push((0, Event::TurnStarted { turn: Some(ACTIVE_RUN.into()), prompt: None }));
    }
    let (recorder, id) = (stored(events).await, "s".parse().unwrap());
    let _presence =
        if is_active || is_official { recorder.attend(&id).await.unwrap() } else { None };
    let cursors = cursors(&recorder).await;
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
    let cursor = match &input["cursor"] {
        Value::String(inner) => json!({"source": "official", "inner": inner}),
        offset => json!(
            offset
                .as_u64()
                .and_then(|offset| cursors[offset as usize - 1])
                .map(|inner| json!({"source": "runtime", "inner": inner.to_string()}))
        ),
    };
    let cursor: Option<HistoryCursor> = serde_json::from_value(cursor).unwrap();
    let limit = input["limit"]
        .as_i64()
        .map_or(turnseal::read::PAGE_TURNS_DEFAULT, |limit| limit.max(1) as usize);
    let limit = limit + if cursor.is_none() { extra } else { 0 };
    let page = match recorder.history("s", &runners, cursor.as_ref(), limit).await {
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
    let turns = page.turns.iter().filter(|turn| turn.id != ACTIVE_RUN).map(|turn| {
        let items: Vec<&str> =
            turn.items.iter().map(|entry| &entry.item.id[turn.id.len() + 1..]).collect();
        // An official and a local turn can share a run, and are told apart by their items.
        let is_it = |given: &&Value| {
            let has = |id: &&str| list(&given["items"]).iter().any(|item| item["id"] == *id);
            turn_id(given).as_ref() == Some(&turn.id) && items.first().is_none_or(has)
        };
        json!({"id": given().find(is_it).unwrap()["id"], "items": items})
    });
    let next = page.next.as_ref().and_then(|next| next.inner.as_ref()).map(|inner| {
        if is_official { json!(inner) } else { json!(offset(&cursors, inner.parse().unwrap())) }
    });
    json!({"source": page.source, "turns": turns.collect::<Vec<_>>(), "nextCursor": next,
        "latestVisibleAt": page.latest_visible_at().map_or(0, Timestamp::millis)})
}
