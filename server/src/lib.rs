//! The HTTP API and the replay viewer of turnseal.
//!
//! ```
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! use turnseal_server::{Access, Server, Settings};
//!
//! let recorder = turnseal::Recorder::in_memory()?;
//! let access = Access::new("127.0.0.1:0".parse()?);
//! let server = Server::bind(recorder, Settings::builtin()?, access).await?;
//! println!("{}", server.url());
//! tokio::spawn(server.run());
//! # Ok(()) }
//! ```

mod api;
mod app;
mod caller;
mod failure;
mod guard;
mod hub;
mod listen;
mod metrics;
mod offline;
mod page;
mod tls;
mod view;

use std::net::SocketAddr;

use jiff::tz::TimeZone;
use turnseal::{AuditRules, InvalidAuditRules, Prices, Rules};

pub use self::api::openapi;
pub use self::listen::Server;
pub use self::offline::{HtmlExport, HtmlOptions};
pub use self::tls::Tls;

/// How answers are worked out.
#[derive(Clone)]
#[non_exhaustive]
pub struct Settings {
    /// What tokens cost.
    pub prices: Prices,
    /// What an audit looks for.
    pub audit: AuditRules,
    /// What a secret is.
    pub secrets: Rules,
    /// Whether secrets are masked for a request that does not say. By default they are.
    pub masks: bool,
    /// What this machine imports into the store, so that answers can say when that is behind.
    pub sources: Option<turnseal::Sources>,
    /// The zone of dates, for a request that names none.
    pub zone: TimeZone,
}

impl Settings {
    /// These prices and rules, in this time zone.
    pub fn new(prices: Prices, audit: AuditRules, secrets: Rules, zone: TimeZone) -> Self {
        Self { prices, audit, secrets, masks: true, sources: None, zone }
    }

    /// The built-in prices and rules, in the system's time zone.
    pub fn builtin() -> Result<Self, InvalidAuditRules> {
        Ok(Self::new(
            Prices::builtin(),
            AuditRules::builtin()?,
            Rules::builtin(),
            TimeZone::system(),
        ))
    }
}

/// Where a server listens, and whom it answers.
#[derive(Clone)]
#[non_exhaustive]
pub struct Access {
    /// The address. Port 0 takes any that is free.
    pub listen: SocketAddr,
    /// An admin's token, besides those in the store. A server for this machine alone draws one if
    /// there is none.
    pub token: Option<String>,
    /// The `https` origin at which a proxy offers the server. Beyond loopback it takes this or `tls`.
    pub public_url: Option<String>,
    /// The certificate with which the server itself speaks TLS.
    pub tls: Option<Tls>,
}

impl Access {
    /// Access at this address, for this machine alone.
    pub fn new(listen: SocketAddr) -> Self {
        Self { listen, token: None, public_url: None, tls: None }
    }
}

/// Why a server could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Tokens and sessions would cross a network in the clear.
    #[error("{0} is not a loopback address, and neither the server nor a proxy provides TLS")]
    Exposed(SocketAddr),
    /// The public URL has another scheme, or a path.
    #[error("the public URL must be an origin such as https://turnseal.example.com")]
    PublicUrl,
    /// The token could be guessed, or would not pass through a URL.
    #[error(
        "a token has at least 16 characters, all of them letters, digits, '-', '_', '.' or '~'"
    )]
    Token,
    /// A certificate or its key cannot be read, or they do not fit.
    #[error("cannot use {} for TLS: {cause}", path.display())]
    Tls {
        /// The file.
        path: std::path::PathBuf,
        /// What is wrong.
        cause: String,
    },
    /// The system has no randomness for a token.
    #[error("cannot draw a token: {0}")]
    Random(String),
    /// The system refused the address.
    #[error("cannot listen on {address}: {cause}")]
    Listen {
        /// The address.
        address: SocketAddr,
        /// The refusal.
        cause: std::io::Error,
    },
    /// The store refused or failed.
    #[error(transparent)]
    Store(#[from] turnseal::Error),
}
