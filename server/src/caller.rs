//! The authenticated caller of a request, and the check that their role may use its route.

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use turnseal::team::{Pusher, Role};

use crate::failure::Code;

/// The holder of a valid token.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) name: String,
    pub(crate) role: Role,
    /// A stored token's secret, by which a stream learns that it has been revoked.
    pub(crate) secret: Option<String>,
    /// Set for the holder of a local server's own token.
    pub(crate) local: Option<LocalKeys>,
}

/// What lets a page go on after its server has restarted.
#[derive(Clone, serde::Serialize, schemars::JsonSchema)]
pub(crate) struct LocalKeys {
    /// The token in the server's URL.
    pub(crate) token: String,
    /// A token that a server which restarts within ten minutes takes too. Keep it in memory only.
    pub(crate) reconnection_key: String,
}

/// A route's name, for logs and metrics, and the roles that may use it besides admin.
#[derive(Clone, Copy)]
pub(crate) struct Permit {
    pub(crate) route: &'static str,
    pub(crate) roles: &'static [Role],
}

impl Caller {
    pub(crate) fn pusher(&self) -> Pusher<'_> {
        Pusher { name: &self.name, is_admin: self.role == Role::Admin }
    }
}

pub(crate) async fn permit(State(permit): State<Permit>, request: Request, next: Next) -> Response {
    let mut response = match request.extensions().get() {
        Some(Caller { role, .. }) if *role == Role::Admin || permit.roles.contains(role) => {
            next.run(request).await
        }
        Some(Caller { role, .. }) => Code::Forbidden
            .with(format_args!("a token with the role {role} may not do this"))
            .into_response(),
        None => Code::Unauthorized.with("a token is needed").into_response(),
    };
    response.extensions_mut().insert(permit);
    response
}
