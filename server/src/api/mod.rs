//! The HTTP API. Each route is one handler, whose signature also gives its OpenAPI description.

mod append;
mod blame;
mod decisions;
mod export;
mod filter;
mod handler;
mod host;
mod list;
mod operations;
mod params;
mod queries;
mod review;
mod routes;
mod session;
mod store;
mod streams;
mod sync;
mod usage;

use axum::Router;
use serde_json::Value;
use turnseal::team::Role;

use self::routes::Routes;
pub(crate) use self::sync::SYNC_TIME_MAX;
use crate::app::App;

pub(crate) const HEALTH: &str = "/healthz";
pub(crate) const METRICS: &str = "/metrics";
/// What the paths of push and pull begin with.
pub(crate) const SYNC: &str = "/api/sync/";
pub(crate) const PARCELS: &str = "/api/sync/parcels";

#[rustfmt::skip]
fn routes() -> Routes {
    let mut api = Routes::new();
    api.roles = Some(&[Role::Read]);
    api.read(("/api/sessions", "list", "Sessions, newest first"), list::sessions);
    api.read(("/api/facets", "facets", "The values that filters can take"), list::facets);
    api.read(("/api/sessions/{session}", "session", "A session and its outline"), session::outline);
    api.read(("/api/sessions/{session}/turns", "turns", "A page of turns"), session::turns);
    api.read(("/api/sessions/{session}/events", "events", "A page of events"), session::events);
    api.read(("/api/sessions/{session}/stream", "follow", "A session's events: those stored, then those that come"), streams::session);
    api.read(("/api/sessions/{session}/records/{seq}", "record", "One record as stored"), session::record);
    api.read(("/api/sessions/{session}/environment", "environment", "A session's checkouts"), session::environment);
    api.read(("/api/sessions/{session}/diff", "diff", "What a session changed, as a patch"), queries::diff);
    api.download(("/api/sessions/{session}/export", "export", "A session as a file"), export::session);
    api.read(("/api/sessions/{session}/scenes", "scenes", "Turns laid out for display"), session::scenes);
    api.read(("/api/sessions/{session}/scenes/{turn}/items/{item}", "item", "One item of a scene, uncut"), session::item);
    api.read(("/api/sessions/{session}/timeline", "timeline", "The steps of a replay"), session::timeline);
    api.read(("/api/changes", "changes", "News of sessions that grow"), streams::changes);
    api.read(("/api/search", "search", "Items that hold a text"), queries::search);
    api.read(("/api/activity", "activity", "What ran and what changed"), queries::activity);
    api.read(("/api/commands", "commands", "Shell commands"), queries::commands);
    api.read(("/api/files", "files", "Changes to files"), queries::files);
    api.read(("/api/paths", "paths", "Changed files, latest first"), queries::paths);
    api.read(("/api/blame", "blame", "Who wrote each line of a file"), blame::file);
    api.read(("/api/review", "review", "What agents did for some commits"), review::range);
    api.read(("/api/audit", "audit", "Findings, gravest first"), queries::audit);
    api.read(("/api/secrets", "secrets", "Keys, tokens and passwords"), queries::secrets);
    api.read(("/api/failures", "failures", "Turns that went wrong"), queries::failures);
    api.read(("/api/responses", "responses", "The responses behind the usage"), usage::responses);
    api.read(("/api/verify", "verify", "Check every byte"), store::verify);
    api.read(("/api/origins", "origins", "The stores that have pushed, and what was refused"), sync::origins);
    api.read(("/api/erasures", "erasures", "Erasures that await a decision, or had one"), decisions::erasures);
    api.post(("/api/sync/fetch", "fetch", "Slices of the logs that a pull lacks"), sync::fetch);

    api.roles = Some(&[Role::Push, Role::Read]);
    api.read(("/api/sync/inventory", "inventory", "How much of each log is here"), sync::inventory);

    api.roles = Some(&[Role::Push]);
    api.post(("/api/sync/witness", "witness", "Have a checkpoint countersigned"), sync::witness);
    api.post((PARCELS, "parcels", "Deliver records under that checkpoint"), sync::slices);

    api.roles = Some(&[Role::Read, Role::Usage]);
    api.read(("/api/usage", "usage", "Tokens and cost"), usage::totals);
    api.get((METRICS, "metrics", "Counters for Prometheus"), operations::metrics);

    api.roles = None;
    api.get((HEALTH, "health", "Whether the store takes writes"), operations::health);

    api.roles = Some(&[Role::Push, Role::Read, Role::Usage]);
    api.get(("/api/me", "me", "What this token allows"), operations::me);
    api.read(("/api/openapi.json", "openapi", "This document"), async |_: App| Ok(openapi()));

    api.roles = Some(&[]);
    api.post(("/api/sessions/{session}/events", "append", "Append events, all or none"), append::events);
    api.post(("/api/host", "call", "One call of the host protocol"), host::call);
    api.get(("/api/host", "connect", "Upgrade to a connection of the host protocol"), host::connect);
    api.post(("/api/sessions/{session}/decisions", "decide", "Approve or deny a host's request"), decisions::approval);
    api.read(("/api/erasures/{erasure}", "loss", "What an erasure would mask"), decisions::loss);
    api.post(("/api/erasures", "judge", "Accept or refuse an erasure"), decisions::erasure);
    api.read(("/api/kv", "kv", "Keys and values"), store::keys);
    api
}

pub(crate) fn router() -> Router {
    routes().into_router()
}

/// The OpenAPI 3.1 description of the HTTP API.
pub fn openapi() -> Value {
    routes().into_document()
}
