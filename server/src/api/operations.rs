//! The routes for operators: metrics and the health check.

use std::time::Duration;

use axum::http::header;
use axum::response::{IntoResponse, Response};
use schemars::SchemaGenerator;
use serde_json::{Value, json};

use crate::answer::Answer;
use crate::app::App;
use crate::failure::{Code, Result};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const HEALTH_WAIT: Duration = Duration::from_secs(5);

/// Metrics as Prometheus reads them.
pub(super) struct Exposition(String);

impl Answer for Exposition {
    fn content(_: &mut SchemaGenerator) -> Value {
        json!({ "application/openmetrics-text": {} })
    }

    fn respond(self) -> Response {
        ([(header::CONTENT_TYPE, OPEN_METRICS)], self.0).into_response()
    }
}

pub(super) async fn metrics(app: App) -> Result<Exposition> {
    Ok(Exposition(app.metrics.text()))
}

/// Anyone may ask, so the answer does not say what is wrong; the log does.
pub(super) async fn health(app: App) -> Result<Value> {
    let probe = turnseal::SessionId::derive(&["health"]);
    match tokio::time::timeout(HEALTH_WAIT, app.recorder.next_seq(&probe)).await {
        Ok(Ok(_)) => return Ok(json!({ "status": "ok" })),
        Ok(Err(error)) => tracing::error!(%error, "the store does not answer"),
        Err(_) => tracing::error!("the store does not answer"),
    }
    Err(Code::Unavailable.with("the store does not answer"))
}
