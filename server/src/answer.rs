//! What a handler returns, and how it becomes a response and an OpenAPI description.

use axum::http::header;
use axum::response::{IntoResponse, Response};
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Value, json};

pub(crate) const JSON: &str = "application/json";
pub(crate) const BINARY: &str = "application/octet-stream";

/// A response body. Anything that serializes is sent as JSON.
pub(crate) trait Answer {
    /// OpenAPI's map from media type to schema.
    fn content(schemas: &mut SchemaGenerator) -> Value;
    fn respond(self) -> Response;
}

impl<T: Serialize + JsonSchema> Answer for T {
    fn content(schemas: &mut SchemaGenerator) -> Value {
        json!({ JSON: { "schema": schemas.subschema_for::<T>() } })
    }

    fn respond(self) -> Response {
        let body = serde_json::to_vec(&self).unwrap_or_default();
        ([(header::CONTENT_TYPE, JSON)], body).into_response()
    }
}
