//! The routes that carry the host protocol.

use axum::Extension;
use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use hyper_util::rt::TokioIo;
use schemars::SchemaGenerator;
use serde_json::{Value, json};

use super::append::body;
use super::handler::{Input, Inputs};
use crate::answer::{Answer, JSON};
use crate::app::App;
use crate::caller::Caller;
use crate::failure::{Code, Failure, Result};
use crate::rpc::{Connection, serve_lines};

const PROTOCOL: &str = "turnseal-rpc";

impl Input for Request {}

/// A JSON-RPC message.
pub(super) struct Message(axum::body::Bytes);

impl Input for Message {
    fn describe(inputs: &mut Inputs) {
        inputs.body = Some(json!({ JSON: {"schema": {}} }));
    }
}

impl FromRequest<()> for Message {
    type Rejection = Failure;

    async fn from_request(request: Request, (): &()) -> Result<Self> {
        body(request).await.map(Self)
    }
}

/// A JSON-RPC answer, or the switch to a connection that carries them.
pub(super) struct Reply(Response);

impl Answer for Reply {
    fn content(_: &mut SchemaGenerator) -> Value {
        json!({ JSON: {"schema": {}} })
    }

    fn respond(self) -> Response {
        self.0
    }
}

pub(super) async fn call(app: App, Message(message): Message) -> Result<Reply> {
    let answer = Connection::new(&app.recorder, app.is_local).answer_once(&message).await;
    app.hub.count_news();
    Ok(Reply(
        ([(header::CONTENT_TYPE, JSON)], answer.unwrap_or_else(|| "null".to_owned()))
            .into_response(),
    ))
}

pub(super) async fn connect(
    app: App,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Result<Reply> {
    if request.headers().get(header::UPGRADE).is_none_or(|protocol| protocol != PROTOCOL) {
        return Err(Code::Invalid.with(format_args!(
            "send `Connection: Upgrade` and `Upgrade: {PROTOCOL}`, also through a proxy"
        )));
    }
    let crowded = |_| Code::Unavailable.with("too many streams are open; try again");
    let seat = app.streams.clone().try_acquire_owned().map_err(crowded)?;
    tokio::spawn(async move {
        if let Ok(stream) = hyper::upgrade::on(request).await {
            let (input, output) = tokio::io::split(TokioIo::new(stream));
            let connection = Connection::new(&app.recorder, app.is_local);
            // A client that disconnects is no error.
            let _ = serve_lines(connection, input, output, app.end_of_streams(caller)).await;
        }
        drop(seat);
    });
    let headers = [(header::CONNECTION, "upgrade"), (header::UPGRADE, PROTOCOL)];
    Ok(Reply((StatusCode::SWITCHING_PROTOCOLS, headers).into_response()))
}
