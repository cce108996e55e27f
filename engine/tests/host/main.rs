//! The engine as a host uses it.
#![allow(clippy::unwrap_used, clippy::panic)]

mod commands;
mod consumers;
mod contents;
mod credentials;
mod environment;
mod history;
mod keys;
mod lifecycle;
mod model;
mod paging;
mod processes;
mod races;
mod requests;
mod runners;
mod snapshots;
mod streams;
mod turns;

use turnseal::{Event, Recorder, SessionId, Turn, TurnStatus, Writer};

fn id() -> SessionId {
    "example".parse().unwrap()
}

async fn start() -> (Recorder, Writer) {
    let recorder = Recorder::in_memory().unwrap();
    let writer = recorder.lock(&id()).await.unwrap();
    (recorder, writer)
}

async fn say(writer: &mut Writer, prompt: &str) {
    let mut turn = writer.begin(prompt).await.unwrap();
    turn.text("ok").await.unwrap();
    turn.finish().await.unwrap();
}

async fn turns(recorder: &Recorder) -> Vec<Turn> {
    recorder.page(&id(), None, 500).await.unwrap().turns
}

fn prompts(turns: &[Turn]) -> Vec<&str> {
    turns.iter().map(|turn| turn.items[0].item.text.as_str()).collect()
}

async fn statuses(recorder: &Recorder) -> Vec<TurnStatus> {
    turns(recorder).await.iter().map(|turn| turn.status).collect()
}

async fn events(recorder: &Recorder) -> Vec<Event> {
    let (mut subscription, mut events) = (recorder.subscribe(&id(), 0), Vec::new());
    while let Some(entry) = subscription.try_next().await.unwrap() {
        events.push(entry.event);
    }
    events
}
