//! The middleware in front of every route. It checks the host, origin and token, limits the time,
//! logs the request, and adds the security headers.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::http::uri::Authority;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use turnseal::team::Role;

use crate::api::{HEALTH, METRICS, PARCELS, SYNC, SYNC_TIME_MAX};
use crate::app::App;
use crate::caller::{Caller, LocalKeys, Permit};
use crate::error::Error;
use crate::failure::{Code, Failure};
use crate::settings::Access;

const CHALLENGE: &str = "turnseal-challenge";
const TOKEN_CHARS_MIN: usize = 16;
/// The time allowed until a response's headers. A stream may go on after that.
const ANSWER_TIME_MAX: Duration = Duration::from_secs(120);
const HEADERS: [(&str, &str); 5] = [
    ("cache-control", "no-store"),
    ("content-security-policy", "default-src 'none'; frame-ancestors 'none'; sandbox"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

/// Marks a request that came beyond the limit on connections, where only health checks are answered.
#[derive(Clone)]
pub(crate) struct Surplus;

pub(crate) struct Guard {
    /// An admin's token that is in no store.
    token: Option<String>,
    /// On a local server, a second such token. Pages keep it in memory only, where no page that another
    /// program serves on this port can read it. So it can outlast a restart.
    pub(crate) reconnection_key: Option<String>,
    /// The host and port of the public URL.
    public: Option<String>,
    /// The path of the public URL, which is empty or begins with a slash.
    pub(crate) prefix: String,
    has_tls: bool,
}

impl Guard {
    pub(crate) fn new(access: &Access) -> Result<Self, Error> {
        let public = access.public_url.as_deref().map(|url| split(url).ok_or(Error::PublicUrl));
        let (public, prefix) = public.transpose()?.unzip();
        let mut guard = Self {
            token: access.token.clone(),
            reconnection_key: None,
            public,
            prefix: prefix.unwrap_or_default(),
            has_tls: access.tls.is_some(),
        };
        if guard.is_local() && !access.listen.ip().is_loopback() {
            return Err(Error::Exposed(access.listen));
        } else if guard.is_local() && guard.token.is_none() {
            guard.token = Some(new_token()?);
            let kept = access.reconnection_key.clone().filter(|key| key.len() >= TOKEN_CHARS_MIN);
            guard.reconnection_key = Some(kept.map_or_else(new_token, Ok)?);
        } else if guard.is_local() {
            guard.reconnection_key = guard.token.clone();
        }

        if guard
            .token
            .as_ref()
            .is_some_and(|token| token.len() < TOKEN_CHARS_MIN || !token.bytes().all(is_plain))
        {
            return Err(Error::Token);
        }
        Ok(guard)
    }

    /// Whether the server is offered to this machine alone.
    pub(crate) fn is_local(&self) -> bool {
        self.public.is_none() && !self.has_tls
    }

    /// The URL to print. That of a server for other machines ends up in logs, so it holds no token.
    pub(crate) fn url(&self, address: SocketAddr) -> String {
        match (&self.public, &self.token) {
            (None, Some(token)) if !self.has_tls => format!("http://{address}/?token={token}"),
            (None, _) => format!("https://{address}/"),
            (Some(public), _) => format!("https://{public}{}/", self.prefix),
        }
    }

    fn check_site(&self, request: &Request) -> Result<(), Failure> {
        // Against DNS rebinding, the host must be loopback or the public name. Under TLS the
        // certificate does that job, and monitors may use any address.
        let host = text(request, header::HOST).unwrap_or("").to_ascii_lowercase();
        let is_any_host = self.has_tls
            || self.public.is_some() && [HEALTH, METRICS].contains(&request.uri().path());
        if !is_any_host && !is_loopback(&host) && self.public.as_ref() != Some(&host) {
            return Err(Code::Forbidden.with("the Host header names another server"));
        }
        let is_own = |origin: &str| match origin.split_once("://") {
            Some(("http", site)) => is_loopback(&host) && site == host,
            Some(("https", site)) => {
                self.public.as_deref() == Some(site) || self.has_tls && site == host
            }
            _ => false,
        };
        match text(request, header::ORIGIN).is_none_or(is_own) {
            true => Ok(()),
            false => Err(Code::Forbidden.with("the request comes from another site's page")),
        }
    }

    /// Shows a page that this server knows the reconnection key, before the page sends that. Whoever took the
    /// port during a restart cannot give it.
    fn proof(&self, request: &Request) -> Option<HeaderValue> {
        let key = self.reconnection_key.as_ref()?;
        let digest = Sha256::new()
            .chain_update(request.headers().get(CHALLENGE)?)
            .chain_update(key)
            .finalize();
        hex::encode(digest).try_into().ok()
    }

    async fn caller(&self, app: &App, secret: Option<String>) -> Result<Caller, Failure> {
        let secret = secret.unwrap_or_default();
        if self
            .token
            .iter()
            .chain(&self.reconnection_key)
            .any(|own| secret.as_bytes().ct_eq(own.as_bytes()).into())
        {
            let local = self
                .token
                .clone()
                .zip(self.reconnection_key.clone())
                .map(|(token, reconnection_key)| LocalKeys { token, reconnection_key });
            return Ok(Caller {
                name: "server".to_owned(),
                role: Role::Admin,
                secret: None,
                local,
            });
        }
        // The caller is not authenticated yet, so the cause is only logged.
        let token = app.recorder.team().authenticate(&secret).await.map_err(|error| {
            tracing::error!(%error, "cannot check a token");
            Code::Unavailable.with("the store does not answer")
        })?;
        let wrong = match self.is_local() && !secret.starts_with("turnseal_") {
            true => "the token is missing or wrong; it is in the URL that `turnseal serve` printed",
            false => "the token is missing, wrong or revoked; `turnseal token create` makes one",
        };
        let token = token.ok_or_else(|| Code::Unauthorized.with(wrong))?;
        Ok(Caller { name: token.name, role: token.role, secret: Some(secret), local: None })
    }
}

fn text(request: &Request, name: HeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or(""))
}

fn secret(request: &Request) -> Option<String> {
    let bearer = text(request, header::AUTHORIZATION).and_then(|value| value.split_once(' '));
    let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let mut query = request.uri().query().unwrap_or("").split('&');
    let given = bearer
        .map(|(_, token)| token)
        .or_else(|| query.find_map(|pair| pair.strip_prefix("token=")));
    given.map(str::to_owned)
}

pub(crate) async fn admit(
    State((guard, app)): State<(Arc<Guard>, App)>,
    mut request: Request,
    next: Next,
) -> Response {
    // The query is not logged: it may hold a token, or what someone searched for.
    let (began, method, path) =
        (Instant::now(), request.method().clone(), request.uri().path().to_owned());
    let (mut token, proof) = (None, guard.proof(&request));
    let answer = async {
        guard.check_site(&request)?;
        if path != HEALTH && request.extensions().get::<Surplus>().is_some() {
            return Err(Code::Unavailable.with("too many connections are open; try again"));
        }
        // The page holds no data, and a browser that reloads it brings no token.
        if path != "/" && path != HEALTH {
            let caller = guard.caller(&app, secret(&request)).await?;
            token = Some(caller.name.clone());
            request.extensions_mut().insert(caller);
        }
        request.extensions_mut().insert(app.clone());
        Ok::<_, Failure>(next.run(request).await)
    };
    let limit = match &*path {
        // It keeps its own time, so that a delivery may take as long as its line needs.
        PARCELS => Duration::MAX,
        path if path.starts_with(SYNC) => SYNC_TIME_MAX,
        _ => ANSWER_TIME_MAX,
    };
    let too_long = |_| Err(Code::Unavailable.with("the answer took too long; narrow the question"));
    let response =
        tokio::time::timeout(limit, answer).await.unwrap_or_else(too_long).into_response();
    let route = response.extensions().get::<Permit>().map_or("other", |permit| permit.route);
    let mut response = app.unsent.count(response).await.into_response();
    let (status, took) = (response.status().as_u16(), began.elapsed());
    if path != HEALTH {
        app.metrics.count(route, status, took);
        tracing::info!(%method, path, route, status, token, ms = took.as_millis() as u64, "request");
    }
    response
        .headers_mut()
        .extend(proof.map(|proof| (HeaderName::from_static("turnseal-proof"), proof)));
    for (name, value) in HEADERS {
        let entry = response.headers_mut().entry(HeaderName::from_static(name));
        entry.or_insert(HeaderValue::from_static(value));
    }
    response
}

fn new_token() -> Result<String, Error> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|cause| Error::Random(cause.to_string()))?;
    Ok(hex::encode(bytes))
}

fn is_plain(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte)
}

/// The authority and the path of a public URL.
fn split(url: &str) -> Option<(String, String)> {
    let (scheme, rest) = url.trim_end_matches('/').split_once("://")?;
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let is_valid = scheme.eq_ignore_ascii_case("https")
        && authority.parse::<Authority>().is_ok()
        && !authority.contains('@')
        && path.split('/').skip(1).all(|part| !part.is_empty() && part.bytes().all(is_plain));
    is_valid.then(|| {
        (authority.to_ascii_lowercase().trim_end_matches(":443").to_owned(), path.to_owned())
    })
}

/// Any port will do, as a tunnel can change it.
fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        !host.contains('@')
            && (name == "localhost" || name.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback()))
    })
}
