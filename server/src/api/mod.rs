//! The routes. Each is declared once, which gives both its handler and its OpenAPI description.

mod append;
mod blame;
mod export;
mod filter;
mod list;
mod operations;
mod params;
mod queries;
mod session;
mod store;
mod streams;
mod sync;
mod table;

use std::sync::Arc;

use axum::Router;
use serde_json::{Value, json};
use turnseal::team::{Claim, Role};

use self::params::inline;
pub(crate) use self::table::json;
use self::table::{JSON, Table};
use crate::app::App;

pub(crate) const HEALTH: &str = "/healthz";
pub(crate) const METRICS: &str = "/metrics";
/// What the paths of push and pull begin with.
pub(crate) const SYNC: &str = "/api/sync/";

fn table() -> Table {
    let mut table = Table::new();
    table.roles = &[Role::Read];
    reading(&mut table);
    table.read(
        "/api/origins",
        "origins",
        "The stores that have pushed, and what was refused",
        sync::origins,
    );
    let wants = json!({ JSON: {"schema": inline::<sync::Wants>()} });
    table.post(
        ("/api/sync/fetch", "fetch", "Parcels of the logs that a pull lacks"),
        wants,
        sync::fetch,
    );

    table.roles = &[Role::Push, Role::Read];
    table.read_as(
        "/api/sync/inventory",
        "inventory",
        "How much of each log is here",
        sync::inventory,
    );

    table.roles = &[Role::Push];
    let claim = json!({ JSON: {"schema": inline::<Claim>()} });
    table.post(
        ("/api/sync/witness", "witness", "Have a checkpoint countersigned"),
        claim,
        sync::witness,
    );
    let slices = json!({ sync::BINARY: {"schema": {"type": "string", "format": "binary"}} });
    table.post(
        ("/api/sync/parcels", "parcels", "Deliver records under that checkpoint"),
        slices,
        sync::slices,
    );

    table.roles = &[Role::Read, Role::Usage];
    table.read_as("/api/usage", "usage", "Tokens and cost", queries::usage);
    table.operations();

    table.roles = &[Role::Push, Role::Read, Role::Usage];
    table.read(
        "/api/openapi.json",
        "openapi",
        "This document",
        async |_: &App, params::None {}| Ok(openapi()),
    );

    table.roles = &[];
    table.append(
        "/api/sessions/{session}/events",
        "append",
        "Append events, all or none",
        append::events,
    );
    table.read("/api/kv", "kv", "Keys and values", store::keys);
    table
}

fn reading(table: &mut Table) {
    table.read("/api/sessions", "list", "Sessions, newest first", list::sessions);
    table.read("/api/facets", "facets", "The values that filters can take", list::facets);
    table.read("/api/sessions/{session}", "session", "A session and its outline", session::outline);
    table.read("/api/sessions/{session}/turns", "turns", "A page of turns", session::turns);
    table.read("/api/sessions/{session}/events", "events", "A page of events", session::events);
    table.stream::<_, turnseal::Entry>(
        "/api/sessions/{session}/stream",
        "follow",
        "A session's events: those stored, then those that come",
        streams::session,
    );
    table.read(
        "/api/sessions/{session}/records/{seq}",
        "record",
        "One record as stored",
        session::record,
    );
    table.read(
        "/api/sessions/{session}/environment",
        "environment",
        "A session's checkouts",
        session::environment,
    );
    table.read(
        "/api/sessions/{session}/diff",
        "diff",
        "What a session changed, as a patch",
        queries::diff,
    );
    table.read("/api/sessions/{session}/export", "export", "A session as a file", export::session);
    table.read(
        "/api/sessions/{session}/scenes",
        "scenes",
        "Turns laid out for display",
        session::scenes,
    );
    table.read(
        "/api/sessions/{session}/scenes/{turn}/items/{item}",
        "item",
        "One item of a scene, uncut",
        session::item,
    );
    table.read(
        "/api/sessions/{session}/timeline",
        "timeline",
        "The steps of a replay",
        session::timeline,
    );
    table.stream::<_, crate::hub::Change>(
        "/api/changes",
        "changes",
        "News of sessions that grow",
        streams::changes,
    );
    table.read("/api/search", "search", "Items that hold a text", queries::search);
    table.read("/api/activity", "activity", "What ran and what changed", queries::activity);
    table.read("/api/commands", "commands", "Shell commands", queries::commands);
    table.read("/api/files", "files", "Changes to files", queries::files);
    table.read("/api/paths", "paths", "Changed files, latest first", queries::paths);
    table.read("/api/blame", "blame", "Who wrote each line of a file", blame::file);
    table.read("/api/audit", "audit", "Findings, gravest first", queries::audit);
    table.read("/api/secrets", "secrets", "Keys, tokens and passwords", queries::secrets);
    table.read("/api/failures", "failures", "Turns that went wrong", queries::failures);
    table.read("/api/responses", "responses", "The responses behind the usage", queries::responses);
    table.read("/api/verify", "verify", "Check every byte", store::verify);
}

pub(crate) fn router() -> Router<Arc<App>> {
    table().into_router()
}

/// The OpenAPI 3.1 description of the HTTP API.
pub fn openapi() -> Value {
    table().into_document()
}
