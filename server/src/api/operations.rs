//! The routes for operators: metrics, the health check, and what a token allows.

use axum::Extension;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Value, json};
use turnseal::team::Role;

use crate::answer::Answer;
use crate::app::App;
use crate::caller::{Caller, LocalKeys};
use crate::failure::{Code, Result};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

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
    match app.health.is_good(&app.recorder).await {
        true => Ok(json!({ "status": "ok" })),
        false => Err(Code::Unavailable.with("the store does not answer, or cannot be written")),
    }
}

/// The holder of a token, and what the server offers them.
#[derive(Serialize, JsonSchema)]
pub(super) struct Me {
    name: String,
    role: Role,
    /// Whether the server is for this machine alone, and so reads its files and repositories.
    is_local: bool,
    /// Whether secrets are masked for a request that does not say.
    masks: bool,
    local: Option<LocalKeys>,
}

pub(super) async fn me(
    app: App,
    Extension(Caller { name, role, local, .. }): Extension<Caller>,
) -> Result<Me> {
    Ok(Me { name, role, local, is_local: app.is_local, masks: app.settings.masks })
}
