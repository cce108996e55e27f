//! Where a database is and how to reach it, from a URL.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{Error, Result};

const POOL_SIZE: usize = 16;
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Address {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
    pub(super) pool_size: usize,
    /// For messages.
    pub(super) place: String,
}

/// A URL without its password and parameters, fit for a message or a log.
pub fn without_secrets(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let (user, rest) = match rest.rsplit_once('@') {
        Some((user, rest)) => (format!("{}@", user.split([':', '?']).next().unwrap_or(user)), rest),
        None => (String::new(), rest),
    };
    format!("{scheme}://{user}{}", rest.split('?').next().unwrap_or(rest))
}

impl Address {
    pub(super) fn parse(url: &str) -> Result<Self> {
        let place = without_secrets(url);
        let invalid = |cause: String| Error::Invalid(format!("{place}: {cause}"));
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut mode, mut roots, mut pool_size, mut others) =
            ("prefer", None, POOL_SIZE, Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=') {
                Some(("sslmode", value)) => mode = value,
                Some(("sslrootcert", "system")) => roots = None,
                Some(("sslrootcert", file)) => {
                    roots = Some(percent_decode_str(file).decode_utf8_lossy())
                }
                Some(("pool", size)) => {
                    let size = size.parse().ok().filter(|size| (2..=1000).contains(size));
                    pool_size =
                        size.ok_or_else(|| invalid("pool must be from 2 to 1000".into()))?;
                }
                _ => others.push(pair),
            }
        }
        let url = format!("{base}?{}", others.join("&"));
        let parsed = url.trim_end_matches('?').parse::<Config>();
        let mut config = parsed.map_err(|cause| invalid(super::describe(&cause)))?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            return Err(invalid("the URL names no host; for a socket add ?host=FOLDER".into()));
        }
        let is_plain = match mode {
            "disable" => true,
            "allow" | "prefer" => is_on_this_machine(&config),
            "require" | "verify-ca" | "verify-full" => false,
            _ => return Err(invalid(format!("{mode} is no sslmode; use verify-full or disable"))),
        };
        config.ssl_mode(if is_plain { SslMode::Disable } else { SslMode::Require });
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(PATIENCE);
        }
        if config.get_application_name().is_none() {
            config.application_name("turnseal");
        }
        config.keepalives_idle(PATIENCE).keepalives_interval(PATIENCE).keepalives_retries(3);
        let tls = tls(roots.as_deref(), is_plain).map_err(invalid)?;
        Ok(Self { config, tls, pool_size, place })
    }
}

fn is_on_this_machine(config: &Config) -> bool {
    let is_near = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
        }
        #[allow(unreachable_patterns, reason = "only some systems have sockets")]
        _ => true,
    };
    config.get_hosts().iter().all(is_near) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

/// Trusts the certificates in the file `roots`, or else the system's.
fn tls(roots: Option<&str>, is_unused: bool) -> Result<MakeRustlsConnect, String> {
    let certificates = match roots {
        _ if is_unused => Vec::new(),
        Some(file) => CertificateDer::pem_file_iter(file)
            .and_then(Iterator::collect)
            .map_err(|cause| format!("cannot read sslrootcert {file}: {cause}"))?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut store = rustls::RootCertStore::empty();
    store.add_parsable_certificates(certificates);
    #[allow(deprecated, reason = "the other provider takes minutes to build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|cause| cause.to_string())?;
    Ok(MakeRustlsConnect::new(builder.with_root_certificates(store).with_no_client_auth()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_required_beyond_this_machine_unless_it_is_declined() {
        for (url, mode) in [
            ("postgres://u@db.example/t", SslMode::Require),
            ("postgres://u@db.example/t?sslmode=prefer", SslMode::Require),
            ("postgres://u@db.example/t?sslmode=disable&pool=4", SslMode::Disable),
            ("postgres://u@localhost,db.example/t", SslMode::Require),
            ("postgres://u@localhost/t?hostaddr=192.0.2.1", SslMode::Require),
            ("postgres://u@127.0.0.1:5/t", SslMode::Disable),
            ("postgres://u@localhost/t?sslmode=verify-full", SslMode::Require),
        ] {
            assert_eq!(Address::parse(url).unwrap().config.get_ssl_mode(), mode, "{url}");
        }
    }

    #[test]
    fn no_message_shows_a_password() {
        for url in [
            "postgres://u:hunter2@h/t?sslmode=x",
            "postgres://u:hun@te?r2@h:port/t",
            "postgres://h/t?password=hunter2&nonsense=1",
        ] {
            let message = Address::parse(url).err().unwrap().to_string();
            assert!(!message.contains("hun") && !message.contains("r2"), "{message}");
        }
    }
}
