//! Turns typed functions into routes and into their description.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use futures_util::StreamExt;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use turnseal::team::Role;

use super::append::{Appended, KEY_HEADER};
use super::params::{Params, Reading, inline};
use super::streams::{RESUME_HEADER, Stream};
use super::{HEALTH, METRICS, operations};
use crate::app::App;
use crate::caller::{self, Caller, Permit};
use crate::failure::{Code, Failure, Result};

pub(super) const JSON: &str = "application/json";

/// The parameters of a route, from its path and its query string.
pub(super) trait Question: DeserializeOwned + JsonSchema + Send + 'static {}

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Question for T {}

/// What a route gives.
pub(super) trait Answer {
    /// OpenAPI's map from media type to schema.
    fn content(schemas: &mut SchemaGenerator) -> Value;
    fn respond(self) -> Response;
}

impl<T: Serialize + JsonSchema> Answer for T {
    fn content(schemas: &mut SchemaGenerator) -> Value {
        json!({ JSON: { "schema": schemas.subschema_for::<T>() } })
    }

    fn respond(self) -> Response {
        json(&self)
    }
}

pub(crate) fn json(value: &impl Serialize) -> Response {
    ([(header::CONTENT_TYPE, JSON)], serde_json::to_vec(value).unwrap_or_default()).into_response()
}

pub(super) struct Table {
    router: Router<Arc<App>>,
    paths: Value,
    schemas: SchemaGenerator,
    /// Who besides admin may use the routes that are added next.
    pub(super) roles: &'static [Role],
}

impl Table {
    pub(super) fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .for_serialize()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        Self {
            router: Router::new(),
            paths: json!({}),
            schemas: settings.into_generator(),
            roles: &[],
        }
    }

    pub(super) fn read<Q: Question, A: Answer>(
        &mut self,
        path: &str,
        name: &'static str,
        summary: &str,
        answer: impl AsyncFn(&App, Q) -> Result<A> + Copy + Send + Sync + 'static,
    ) {
        self.read_as(path, name, summary, async move |app: &App, _, question| {
            answer(app, question).await
        });
    }

    /// A route whose answer depends on who asks.
    pub(super) fn read_as<Q: Question, A: Answer>(
        &mut self,
        path: &str,
        name: &'static str,
        summary: &str,
        answer: impl AsyncFn(&App, Caller, Q) -> Result<A> + Copy + Send + Sync + 'static,
    ) {
        let (params, content) = (Params::of::<Reading<Q>>(path), A::content(&mut self.schemas));
        self.paths[path]["get"] = self.operation(name, summary, params.described(), content);
        let handler = move |State(app): State<Arc<App>>, mut parts: Parts| async move {
            let caller = Caller::of(&parts.extensions)?;
            let (app, question) = asked(&app, &caller, params.parse(&mut parts).await?)?;
            app.work(async move |app: &App| Ok(answer(app, caller, question).await?.respond()))
                .await
        };
        self.route(path, name, get(handler));
    }

    /// A route of server-sent events, each of which is an `E`.
    pub(super) fn stream<Q: Question, E: JsonSchema>(
        &mut self,
        path: &str,
        name: &'static str,
        summary: &str,
        open: impl AsyncFn(&App, Q, Option<String>) -> Result<Stream> + Copy + Send + Sync + 'static,
    ) {
        let (params, event) = (Params::of::<Reading<Q>>(path), self.schemas.subschema_for::<E>());
        let content = json!({"text/event-stream": {"schema": {"type": "string"}, "x-data": event}});
        let resume = header_param(RESUME_HEADER, "The id of the last event that was received.");
        let described = params.described().into_iter().chain([resume]).collect();
        self.paths[path]["get"] = self.operation(name, summary, described, content);
        let handler = move |State(app): State<Arc<App>>, mut parts: Parts| async move {
            let (caller, last) = (Caller::of(&parts.extensions)?, text(&parts, RESUME_HEADER)?);
            let (app, question) = asked(&app, &caller, params.parse(&mut parts).await?)?;
            let end = Box::pin(app.clone().end_of_streams(caller));
            let stream = app.work(async move |app: &App| open(app, question, last).await).await?;
            Ok::<_, Failure>(
                stream.map(|body| Body::from_stream(body.into_data_stream().take_until(end))),
            )
        };
        self.route(path, name, get(handler));
    }

    /// A route that takes a list of events. It waits for no reader.
    pub(super) fn append<Q: Question, F: Future<Output = Result<Appended>> + Send + 'static>(
        &mut self,
        path: &str,
        name: &'static str,
        summary: &str,
        append: fn(Arc<App>, Q, Option<String>, Body) -> F,
    ) {
        let (params, content) = (Params::of::<Q>(path), Appended::content(&mut self.schemas));
        let key = header_param(KEY_HEADER, "If the session has seen this key, nothing is written.");
        let described = params.described().into_iter().chain([key]).collect();
        let mut operation = self.operation(name, summary, described, content);
        let events = inline::<Vec<turnseal::Event>>();
        operation["requestBody"] =
            json!({"required": true, "content": { JSON: {"schema": events} }});
        self.paths[path]["post"] = operation;
        let handler = move |State(app): State<Arc<App>>, request: Request| async move {
            let (mut parts, body) = request.into_parts();
            let (question, key) = (params.parse(&mut parts).await?, text(&parts, KEY_HEADER)?);
            append(app, question, key, body).await.map(Answer::respond)
        };
        self.route(path, name, post(handler));
    }

    /// A route that takes a body, which `content` describes.
    pub(super) fn post<A: Answer + 'static, F: Future<Output = Result<A>> + Send + 'static>(
        &mut self,
        (path, name, summary): (&str, &'static str, &str),
        content: Value,
        answer: fn(Arc<App>, Caller, Body) -> F,
    ) {
        let answers = A::content(&mut self.schemas);
        let mut operation = self.operation(name, summary, Vec::new(), answers);
        operation["requestBody"] = json!({"required": true, "content": content});
        self.paths[path]["post"] = operation;
        let handler = move |State(app): State<Arc<App>>, request: Request| async move {
            answer(app, Caller::of(request.extensions())?, request.into_body())
                .await
                .map(Answer::respond)
        };
        self.route(path, name, post(handler));
    }

    /// The routes for those who run the server. They wait for no worker.
    pub(super) fn operations(&mut self) {
        let content = operations::Exposition::content(&mut self.schemas);
        self.paths[METRICS]["get"] =
            self.operation("metrics", "Counters for Prometheus", Vec::new(), content);
        self.route(METRICS, "metrics", get(operations::metrics));
        let mut health =
            self.operation("health", "Whether the store answers", Vec::new(), json!({ JSON: {} }));
        (health["security"], health["x-roles"]) = (json!([]), json!([]));
        self.paths[HEALTH]["get"] = health;
        self.router = std::mem::take(&mut self.router).route(HEALTH, get(operations::health));
    }

    pub(super) fn into_router(self) -> Router<Arc<App>> {
        self.router
            .fallback(async || Code::NotFound.with("no such route; /api/openapi.json lists them"))
            .method_not_allowed_fallback(async || {
                Code::MethodNotAllowed.with("not with this method")
            })
    }

    pub(super) fn into_document(mut self) -> Value {
        let info = json!({"title": "turnseal", "version": env!("CARGO_PKG_VERSION"),
            "description": "The flight recorder for coding agents. Answers may gain fields."});
        let schemes = json!({
            "bearer": {"type": "http", "scheme": "bearer"},
            "query": {"type": "apiKey", "in": "query", "name": "token"},
        });
        json!({
            "openapi": "3.1.0",
            "info": info,
            "security": [{"bearer": []}, {"query": []}],
            "paths": self.paths,
            "components": {"securitySchemes": schemes, "schemas": self.schemas.take_definitions(true)},
        })
    }

    fn route(&mut self, path: &str, route: &'static str, method: MethodRouter<Arc<App>>) {
        let permit = axum::middleware::from_fn_with_state(
            Permit { route, roles: self.roles },
            caller::permit,
        );
        self.router = std::mem::take(&mut self.router).route(path, method.route_layer(permit));
    }

    fn operation(
        &mut self,
        name: &'static str,
        summary: &str,
        params: Vec<Value>,
        content: Value,
    ) -> Value {
        let failure = Failure::content(&mut self.schemas);
        let responses = json!({
            "200": {"description": summary, "content": content},
            "default": {"description": "Why it was not answered", "content": failure},
        });
        let roles = [self.roles, &[Role::Admin]].concat();
        json!({
            "operationId": name, "summary": summary, "x-roles": roles, "parameters": params, "responses": responses,
        })
    }
}

/// Every route that reads gets its server from here, and so is masked without asking.
fn asked<Q>(app: &App, caller: &Caller, asked: Reading<Q>) -> Result<(Arc<App>, Q)> {
    let may_read = matches!(caller.role, Role::Read | Role::Admin);
    if !may_read && asked.mask == Some(false) {
        let role = caller.role;
        return Err(
            Code::Forbidden.with(format_args!("the role {role} may not ask for exact text"))
        );
    }
    Ok((app.reading(asked.mask.or((!may_read).then_some(true))), asked.question))
}

fn header_param(name: &str, description: &str) -> Value {
    json!({"name": name, "in": "header", "description": description, "schema": {"type": "string"}})
}

fn text(parts: &Parts, name: &str) -> Result<Option<String>> {
    let value = parts.headers.get(name).filter(|value| !value.is_empty());
    let text = value.map(|value| value.to_str().map(str::to_owned)).transpose();
    text.map_err(|_| Code::Invalid.with(format_args!("{name} must be ASCII")))
}
