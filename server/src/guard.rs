//! Who is answered, and the headers that keep an answer inert.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::http::uri::Authority;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use crate::failure::{Code, Failure};
use crate::{Access, Error};

const TOKEN_CHARS_MIN: usize = 16;
/// From a request's head to its answer's. A stream goes on after that.
const ANSWER_TIME_MAX: Duration = Duration::from_secs(120);
const HEADERS: [(&str, &str); 5] = [
    ("cache-control", "no-store"),
    ("content-security-policy", "default-src 'none'; frame-ancestors 'none'; sandbox"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

pub(crate) struct Guard {
    token: String,
    /// The host and port of the public URL.
    public: Option<String>,
}

impl Guard {
    pub(crate) fn new(access: &Access) -> Result<Self, Error> {
        let public = access.public_url.as_deref().map(|url| authority(url).ok_or(Error::PublicUrl));
        let public = public.transpose()?;
        if public.is_none() && !access.listen.ip().is_loopback() {
            return Err(Error::Exposed(access.listen));
        }
        let token = access.token.clone().map_or_else(new_token, Ok)?;
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte);
        if token.len() < TOKEN_CHARS_MIN || !token.bytes().all(is_plain) {
            return Err(Error::Token);
        }
        Ok(Self { token, public })
    }

    pub(crate) fn url(&self, address: SocketAddr) -> String {
        match &self.public {
            Some(public) => format!("https://{public}/?token={}", self.token),
            None => format!("http://{address}/?token={}", self.token),
        }
    }

    fn check(&self, request: &Request) -> Result<(), Failure> {
        let text = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or(""));
        // A name that someone else's DNS points at loopback would make their page same-origin.
        let host = text(header::HOST).unwrap_or("").to_ascii_lowercase();
        if !is_loopback(&host) && self.public.as_ref() != Some(&host) {
            return Err(Code::Forbidden.with("the Host header names another server"));
        }
        let is_own = |origin: &str| {
            is_loopback(&host) && origin.strip_prefix("http://") == Some(&host)
                || self.public.is_some()
                    && origin.strip_prefix("https://") == self.public.as_deref()
        };
        if !text(header::ORIGIN).is_none_or(is_own) {
            return Err(Code::Forbidden.with("the request comes from another site's page"));
        }
        // The page holds no data, and a browser that reloads it brings no token.
        if request.uri().path() == "/" {
            return Ok(());
        }
        let bearer = text(header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let mut query = request.uri().query().unwrap_or("").split('&');
        let given = (bearer.map(|(_, token)| token))
            .or_else(|| query.find_map(|pair| pair.strip_prefix("token=")));
        match given.is_some_and(|given| given.as_bytes().ct_eq(self.token.as_bytes()).into()) {
            true => Ok(()),
            false => Err(Code::Unauthorized.with(
                "the token is missing or wrong; it is in the URL that `turnseal serve` printed",
            )),
        }
    }
}

pub(crate) async fn admit(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match guard.check(&request) {
        Ok(()) => {
            tokio::time::timeout(ANSWER_TIME_MAX, next.run(request)).await.unwrap_or_else(|_| {
                Code::Unavailable
                    .with("the answer took too long; narrow the question")
                    .into_response()
            })
        }
        Err(failure) => failure.into_response(),
    };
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

fn authority(url: &str) -> Option<String> {
    let url = url.to_ascii_lowercase();
    let authority = url.strip_prefix("https://")?.trim_end_matches('/');
    let is_valid = authority.parse::<Authority>().is_ok() && !authority.contains('@');
    is_valid.then(|| authority.trim_end_matches(":443").to_owned())
}

/// Any port will do, as a tunnel can change it.
fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        !host.contains('@')
            && (name == "localhost" || name.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback()))
    })
}
