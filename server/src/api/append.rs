//! The route that appends events to a session.

use std::ops::Range;

use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use turnseal::{Event, JsonText, Presence, Seq, SessionId};

use super::handler::{Input, Inputs};
use super::params::{Params, inline};
use crate::answer::JSON;
use crate::app::{App, may_reply};
use crate::failure::{Code, Failure, Result};

const KEY_HEADER: &str = "Idempotency-Key";
const KEY_BYTES_MAX: usize = 255;
const BODY_BYTES_MAX: usize = 16 << 20;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Question {
    /// The whole id, or a native id. A new id creates the session.
    session: SessionId,
    /// The sequence number that the first event must get.
    expected_seq: Option<Seq>,
    /// If the session has seen this key, nothing is written.
    #[serde(rename = "Idempotency-Key")]
    #[schemars(extend("in" = "header"))]
    key: Option<String>,
}

/// Events that are on disk.
#[derive(Serialize, JsonSchema)]
pub(super) struct Appended {
    session: SessionId,
    /// The sequence number of the first.
    first_seq: Seq,
    /// The one after the last.
    next_seq: Seq,
    /// Whether an earlier request with this key had written them.
    replayed: bool,
}

/// The body of an append: a JSON list of events.
pub(super) struct Batch(Bytes);

impl Input for Batch {
    fn describe(inputs: &mut Inputs) {
        inputs.body = Some(json!({ JSON: {"schema": inline::<Vec<Event>>()} }));
    }
}

impl FromRequest<()> for Batch {
    type Rejection = Failure;

    async fn from_request(request: Request, (): &()) -> Result<Self> {
        body(request).await.map(Self)
    }
}

pub(super) async fn body(request: Request) -> Result<Bytes> {
    axum::body::to_bytes(request.into_body(), BODY_BYTES_MAX).await.map_err(|_| {
        Code::TooLarge
            .with(format_args!("the body is cut off, or over {} MiB", BODY_BYTES_MAX >> 20))
    })
}

pub(super) async fn events(
    app: App,
    Params(question): Params<Question>,
    Batch(body): Batch,
) -> Result<Appended> {
    let key = question.key;
    if key.as_ref().is_some_and(|key| key.len() > KEY_BYTES_MAX) {
        return Err(Code::Invalid.with(format_args!("{KEY_HEADER} is over {KEY_BYTES_MAX} bytes")));
    }
    let session = app.recorder.append_target(question.session).await?;
    let parsed = app.parsers.parse(&session, key.as_deref(), texts(&body)?);
    let (events, parsed) = parsed.map_err(|cause| Code::Invalid.with(cause))?;
    let (is_open, before) =
        (Presence::is_needed_after(&events), app.recorder.next_seq(&session).await?);
    let is_newly_running =
        is_open == Some(true) && !may_reply(&events) && app.attend(&session).await?;
    let written =
        app.recorder.append_checked(&session, &events, question.expected_seq, key.as_deref()).await;
    app.hub.count_news();
    let is_new = written.as_ref().is_ok_and(|seqs| seqs.start >= before);
    match (is_new, is_open) {
        (true, Some(false)) => app.leave(&session),
        (true, Some(true)) => drop(app.attend(&session).await),
        (true, _) => drop(app.renew(&session)),
        (false, _) if is_newly_running => app.leave(&session),
        (false, _) => {}
    }
    let seqs = written?;
    if !is_new && !are_stored(&app, &session, seqs.clone(), &events).await? {
        return Err(
            Code::KeyReused.with(format_args!("this {KEY_HEADER} came with other events before"))
        );
    }
    app.parsers.keep(&session, parsed);
    Ok(Appended { session, first_seq: seqs.start, next_seq: seqs.end, replayed: !is_new })
}

async fn are_stored(
    app: &App,
    session: &SessionId,
    seqs: Range<Seq>,
    events: &[Event],
) -> Result<bool> {
    let mut stored = app.recorder.subscribe(session, seqs.start);
    for event in events {
        if stored.try_next().await?.is_none_or(|entry| entry.event != *event) {
            return Ok(false);
        }
    }
    Ok(seqs.end - seqs.start == events.len() as Seq)
}

fn texts(body: &[u8]) -> Result<impl Iterator<Item = &str>> {
    let body = body.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(body);
    let no_list =
        |cause: String| Code::Invalid.with(format_args!("the body is no JSON list: {cause}"));
    let list = JsonText::new(body).map_err(|cause| no_list(cause.to_string()))?;
    let texts = list.items().ok_or_else(|| no_list("it does not begin with `[`".to_owned()))?;
    Ok(texts.map(JsonText::as_str))
}
