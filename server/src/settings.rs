//! What a server is started with: its prices and rules, and who may reach it.

use std::net::SocketAddr;

use jiff::tz::TimeZone;
use turnseal::reports::InvalidAuditRules;
use turnseal::{AuditRules, Prices, Rules};

use crate::tls::Tls;

/// The prices, rules and defaults that a server answers with.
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
    pub sources: Option<turnseal::ingest::Sources>,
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
    /// An admin's token, besides those in the store. A server for this machine alone generates
    /// one if none is given.
    pub token: Option<String>,
    /// The [key](crate::Server::reconnection_key) of an earlier server at this address, whose open pages may
    /// then reconnect.
    pub reconnection_key: Option<String>,
    /// The `https` URL, with any path, at which a proxy offers the server. Beyond loopback, this or `tls` is required.
    pub public_url: Option<String>,
    /// The certificate with which the server itself speaks TLS.
    pub tls: Option<Tls>,
}

impl Access {
    /// Access at this address, for this machine alone.
    pub fn new(listen: SocketAddr) -> Self {
        Self { listen, token: None, reconnection_key: None, public_url: None, tls: None }
    }
}
