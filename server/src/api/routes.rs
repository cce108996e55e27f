//! Builds the router and the OpenAPI document together, so that they cannot differ.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Extension, Request, State};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::Response;
use axum::routing::{MethodFilter, MethodRouter};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Deserialize;
use serde_json::{Value, json};
use turnseal::team::Role;

use super::handler::{Handler, Input, Inputs};
use super::params::{self, Params};
use crate::answer::Answer;
use crate::app::App;
use crate::caller::{self, Caller, Permit};
use crate::failure::{Code, Failure, Result};

/// A route's path, its name in OpenAPI, logs and metrics, and its summary.
pub(super) type Route = (&'static str, &'static str, &'static str);

pub(super) struct Routes {
    router: Router,
    paths: Value,
    schemas: SchemaGenerator,
    /// The roles besides admin that may use the routes added next. With `None`, they need no token.
    pub(super) roles: Option<&'static [Role]>,
}

/// The parameter that every route that reads has.
#[derive(Deserialize, JsonSchema)]
struct Masking {
    /// Whether secrets are masked. By default they are, except in an export as `native`.
    mask: Option<bool>,
}

impl Routes {
    pub(super) fn new() -> Self {
        let settings = SchemaSettings::draft2020_12()
            .for_serialize()
            .with(|settings| settings.definitions_path = "/components/schemas".into());
        let schemas = settings.into_generator();
        Self { router: Router::new(), paths: json!({}), schemas, roles: Some(&[]) }
    }

    /// Adds a GET route that reads the store. It runs on a worker thread, with secrets masked.
    pub(super) fn read<Args, H: Handler<Args>>(&mut self, route: Route, handler: H) {
        self.add_masked::<Args, H>(route, handler.on(MethodFilter::GET).route_layer(from_fn(work)));
    }

    /// Adds a GET route that reads the store with secrets masked, and finds its own thread.
    pub(super) fn download<Args, H: Handler<Args>>(&mut self, route: Route, handler: H) {
        self.add_masked::<Args, H>(route, handler.on(MethodFilter::GET));
    }

    fn add_masked<Args, H: Handler<Args>>(&mut self, route: Route, handler: MethodRouter) {
        self.add("get", route, handler.route_layer(from_fn(mask)), |inputs, schemas| {
            let content = H::describe(inputs, schemas);
            Params::<Masking>::describe(inputs);
            content
        });
    }

    /// Adds a GET route that shows no session, and so waits for no worker.
    pub(super) fn get<Args, H: Handler<Args>>(&mut self, route: Route, handler: H) {
        self.add("get", route, handler.on(MethodFilter::GET), H::describe);
    }

    /// Adds a POST route, which sees the exact text and waits for no worker.
    pub(super) fn post<Args, H: Handler<Args>>(&mut self, route: Route, handler: H) {
        self.add("post", route, handler.on(MethodFilter::POST), H::describe);
    }

    fn add(
        &mut self,
        method: &str,
        (path, name, summary): Route,
        mut handler: MethodRouter,
        describe: fn(&mut Inputs, &mut SchemaGenerator) -> Value,
    ) {
        let mut inputs = Inputs { path, ..Inputs::default() };
        let responses = json!({
            "200": {"description": summary, "content": describe(&mut inputs, &mut self.schemas)},
            "default": {"description": "Why it was not answered", "content": Failure::content(&mut self.schemas)},
        });
        let roles = self.roles.map(|roles| [roles, &[Role::Admin]].concat()).unwrap_or_default();
        let operation = &mut self.paths[path][method];
        *operation = json!({"operationId": name, "summary": summary, "x-roles": roles,
            "parameters": inputs.parameters, "responses": responses});
        if let Some(content) = inputs.body {
            operation["requestBody"] = json!({"required": true, "content": content});
        }
        if !inputs.parameters.is_empty() {
            handler = handler.route_layer(from_fn_with_state(inputs.parameters.into(), parse));
        }
        match self.roles.map(|roles| Permit { route: name, roles }) {
            Some(permit) => {
                handler = handler.route_layer(from_fn_with_state(permit, caller::permit))
            }
            None => operation["security"] = json!([]),
        }
        self.router = std::mem::take(&mut self.router).route(path, handler);
    }

    pub(super) fn into_router(self) -> Router {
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
}

async fn parse(
    State(known): State<Arc<[Value]>>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    params::parse(&known, &mut parts).await?;
    Ok(next.run(Request::from_parts(parts, body)).await)
}

/// Replaces the request's [`App`] with one that masks, so that no handler can forget to.
async fn mask(
    app: App,
    Extension(Caller { role, .. }): Extension<Caller>,
    Params(Masking { mask }): Params<Masking>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let may_read = matches!(role, Role::Read | Role::Admin);
    if !may_read && mask == Some(false) {
        return Err(Code::Forbidden.with(format!("the role {role} may not ask for exact text")));
    }
    request.extensions_mut().insert(app.reading(mask.or((!may_read).then_some(true))));
    Ok(next.run(request).await)
}

async fn work(app: App, request: Request, next: Next) -> Result<Response> {
    app.work(next.run(request)).await
}
