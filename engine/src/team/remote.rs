//! The HTTP client that makes a server a [`Peer`].
//!
//! A request lasts for as long as its bytes move, or the server answers a health check beside it.

use std::io::{self, Read};
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use turnseal_core::Origin;
use turnseal_log::{Checkpoint, LogSlice, Patience, Silence};
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, SendBody};

use super::peer::{Claim, Fetched, Inventory, Peer, SliceOutcome, Want};
use crate::{Error, Result};

const CONNECT_WAIT: Duration = Duration::from_secs(15);
/// A server answers or refuses within ten minutes, so a connection that is silent for longer is lost.
const ANSWER_WAIT: Duration = Duration::from_secs(660);
const PROBE_AFTER: Duration = Duration::from_millis(300);
const PROBE_WAIT: Duration = Duration::from_secs(10);
const JSON: &str = "application/json";

/// A client of a `turnseal serve` server.
#[derive(Clone)]
pub struct Remote {
    agent: Agent,
    url: String,
    authorization: String,
    silence: Arc<Silence>,
}

/// Counts each read as a sign of life.
struct Counted<'a, R>(R, &'a AtomicU64);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|_| {
            self.1.fetch_add(1, Ordering::Relaxed);
        })
    }
}

fn silence(patience: Patience, url: &str) -> Arc<Silence> {
    Arc::new(Silence::new(patience, format!("the server {url}")))
}

/// Runs `work` on a plain thread, as the runtime would wait at shutdown for a task on a silent server.
async fn on_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let (answer, answered) = tokio::sync::oneshot::channel();
    let thread = std::thread::Builder::new().spawn(move || answer.send(work()).is_ok());
    thread.map_err(|_| Error::Worker)?;
    answered.await.map_err(|_| Error::Worker)
}

impl Remote {
    /// The server at `url`, which must be `https` unless it is on this machine. Its certificate
    /// must be one that the system trusts, or that `SSL_CERT_FILE` names.
    pub fn new(url: &str, token: &str) -> Result<Self> {
        let url = url.trim_end_matches('/').to_owned();
        let fail = |url: &str, cause: &str| Error::Remote {
            url: url.to_owned(),
            status: None,
            cause: cause.to_owned(),
        };
        if url.contains(['@', '?', '#']) {
            return Err(fail("the server", "its URL takes no user, token or parameter"));
        }
        let uri: Uri = url.parse().map_err(|_| fail(&url, "it is not a URL"))?;
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let is_near = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let roots = match uri.scheme_str() {
            Some("https") => rustls_native_certs::load_native_certs().certs,
            Some("http") if is_near => Vec::new(),
            _ => {
                return Err(fail(
                    &url,
                    "beyond this machine it must be https, as a token and sessions go there",
                ));
            }
        };
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(fail(&url, "the token holds a space or a character that no token has"));
        }
        let roots = roots.iter().map(|root| Certificate::from_der(root).to_owned());
        #[allow(deprecated, reason = "the other provider takes minutes to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::from(roots))
            .unversioned_rustls_crypto_provider(provider);
        let mut config = Agent::config_builder()
            .tls_config(tls.build())
            .http_status_as_error(false)
            .max_redirects(0)
            .user_agent(concat!("turnseal/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(Some(CONNECT_WAIT))
            .timeout_per_read(Some(ANSWER_WAIT))
            .timeout_per_write(Some(ANSWER_WAIT));
        if is_near {
            config = config.proxy(None);
        }
        let (authorization, silence) =
            (format!("Bearer {token}"), silence(Patience::default(), &url));
        Ok(Self { agent: config.build().into(), url, authorization, silence })
    }

    /// Sets how long the server may be silent, and who is told of that.
    pub fn with_patience(self, patience: Patience) -> Self {
        Self { silence: silence(patience, &self.url), ..self }
    }

    fn failure(&self, status: Option<u16>, cause: impl ToString) -> Error {
        Error::Remote { url: self.url.clone(), status, cause: cause.to_string() }
    }

    fn send(
        &self,
        path: &str,
        body: Option<(&str, Vec<u8>)>,
        signs: &AtomicU64,
    ) -> Result<Vec<u8>> {
        let url = format!("{}/api/sync/{path}", self.url);
        let response = match body {
            Some((kind, bytes)) => self
                .agent
                .post(url)
                .header("authorization", &self.authorization)
                .content_type(kind)
                .header("content-length", bytes.len())
                .send(SendBody::from_reader(&mut Counted(&bytes[..], signs))),
            None => self.agent.get(url).header("authorization", &self.authorization).call(),
        };
        let mut response = response.map_err(|cause| self.failure(None, cause))?;
        let (status, mut bytes) = (response.status(), Vec::new());
        let body = response.body_mut().with_config().limit(LogSlice::BYTES_MAX as u64).reader();
        Counted(body, signs).read_to_end(&mut bytes).map_err(|cause| self.failure(None, cause))?;
        if status.is_success() {
            return Ok(bytes);
        }
        let said: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let cause = said["message"].as_str().map_or_else(|| status.to_string(), str::to_owned);
        Err(self.failure(Some(status.as_u16()), cause))
    }

    async fn call(&self, path: String, body: Option<(&'static str, Vec<u8>)>) -> Result<Vec<u8>> {
        let (signs, limit) = (Arc::new(AtomicU64::new(0)), self.silence.limit());
        let (remote, counted) = (self.clone(), signs.clone());
        let answer = async { on_thread(move || remote.send(&path, body, &counted)).await? };
        let answer = tokio::select! {
            answer = self.silence.outwait(limit, || signs.load(Ordering::Relaxed), answer) => answer,
            () = self.probe(&signs) => None,
        };
        let silent = || format!("the server did not answer for {} s", limit.as_secs());
        answer.unwrap_or_else(|| Err(self.failure(None, silent())))
    }

    /// While `signs` stands still, counts each answer to a health check as one. Even a sick server
    /// will say what became of the request. It never ends.
    async fn probe(&self, signs: &AtomicU64) {
        loop {
            let before = signs.load(Ordering::Relaxed);
            tokio::time::sleep(PROBE_AFTER).await;
            if signs.load(Ordering::Relaxed) != before {
                continue;
            }
            let (agent, url) = (self.agent.clone(), format!("{}/healthz", self.url));
            let ask = move || {
                let request = agent.get(url).config().timeout_global(Some(PROBE_WAIT)).build();
                request.call().and_then(|mut answer| answer.body_mut().read_to_vec()).is_ok()
            };
            signs.fetch_add(on_thread(ask).await.unwrap_or(false).into(), Ordering::Relaxed);
        }
    }

    fn parse<T: DeserializeOwned>(&self, bytes: &[u8], field: &str) -> Result<T> {
        let take = |mut all: Value| all.pointer_mut(field).map(Value::take).unwrap_or_default();
        let parsed = serde_json::from_slice(bytes).map(take).and_then(serde_json::from_value);
        parsed.map_err(|cause| {
            self.failure(Some(200), format!("that is no answer of a turnseal server: {cause}"))
        })
    }
}

#[async_trait]
impl Peer for Remote {
    async fn inventory(&self, of: Option<Origin>) -> Result<Inventory> {
        let path = of.map_or("inventory".to_owned(), |origin| format!("inventory?origin={origin}"));
        self.parse(&self.call(path, None).await?, "")
    }

    async fn witness(&self, claim: Claim) -> Result<Checkpoint> {
        let body = serde_json::to_vec(&claim).unwrap_or_default();
        let answer = self.call("witness".to_owned(), Some((JSON, body))).await?;
        Ok(self.parse::<String>(&answer, "/checkpoint")?.parse()?)
    }

    async fn receive(&self, slices: Vec<LogSlice>) -> Result<Vec<SliceOutcome>> {
        let body = ("application/octet-stream", LogSlice::encode(&slices)?);
        self.parse(&self.call("parcels".to_owned(), Some(body)).await?, "/outcomes")
    }

    async fn fetch(&self, wants: &[Want]) -> Result<Fetched> {
        let body = json!({ "wants": wants }).to_string().into_bytes();
        Fetched::decode(self.call("fetch".to_owned(), Some((JSON, body))).await?.into())
    }
}
