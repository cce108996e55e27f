//! Turns libpq's settings into the servers to connect to, and their options.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{
    ChannelBinding, LoadBalanceHosts, SslMode, SslNegotiation, TargetSessionAttrs,
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::hosts::{Host, Hosts};
use super::libpq::Environment;
use super::password_file::PasswordFile;
use super::settings::Settings;
use super::tls;
use super::url::without_secrets;
use crate::{Error, Result};

const POOL_SIZE: usize = 16;
const PORT: u16 = 5432;
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Address {
    pub(super) config: Hosts,
    pub(super) tls: MakeRustlsConnect,
    pub(super) pool_size: usize,
    /// The URL without secrets, for error messages.
    pub(super) place: String,
    /// Why the password file was not used, for when a server asks for a password.
    pub(super) passed_over: Option<String>,
}

impl Address {
    pub(super) fn parse(url: &str) -> Result<Self> {
        Self::resolve(url, &|name| std::env::var_os(name))
    }

    pub(super) fn resolve(url: &str, environment: Environment<'_>) -> Result<Self> {
        let place = without_secrets(url);
        Settings::gather(url, environment)
            .and_then(|settings| Self::new(&settings, place.clone()))
            .map_err(|cause| Error::Invalid(format!("{place}: {cause}")))
    }

    fn new(settings: &Settings, place: String) -> Result<Self, String> {
        let pool_size = settings.number("pool")?.unwrap_or(POOL_SIZE);
        if !(2..=1000).contains(&pool_size) {
            return Err("pool must be from 2 to 1000".into());
        }
        let servers = Server::list(settings)?;
        refuse_the_unsupported(settings, &servers)?;
        let (mut common, mode) = (common(settings)?, tls_mode(settings, &servers)?);
        let timeout = settings.number::<i32>("connect_timeout")?;
        // libpq waits for ever at zero and below, and otherwise for at least two seconds.
        let limit = timeout.map_or(Some(PATIENCE), |seconds| {
            (seconds > 0).then(|| Duration::from_secs(seconds.max(2).unsigned_abs().into()))
        });
        if let Some(limit) = limit {
            common.connect_timeout(limit);
        }
        let passwords = match settings.get("password") {
            Some(_) => Ok(PasswordFile::default()),
            None => PasswordFile::read(settings),
        };
        let hosts = servers.iter().map(|server| {
            let mut config = server.config(&common, mode);
            if let Some(password) = passwords.as_ref().ok().and_then(|p| server.find(p, &common)) {
                config.password(password);
            }
            let limit = limit.map_or(Duration::MAX, |limit| limit * server.likely_addresses());
            Host { config, patience: timeout.map(|_| limit) }
        });
        let config = Hosts(hosts.collect());
        let tls = if mode == SslMode::Disable { tls::unused() } else { tls::connector(settings) }?;
        Ok(Self { config, tls, pool_size, place, passed_over: passwords.err() })
    }
}

struct Server<'a> {
    /// A host, or a socket's folder. The certificate and the password file are matched against it.
    name: &'a str,
    address: Option<IpAddr>,
    port: u16,
}

impl<'a> Server<'a> {
    fn list(settings: &'a Settings) -> Result<Vec<Self>, String> {
        let [names, addresses, ports] = ["host", "hostaddr", "port"].map(|of| settings.list(of));
        let count = names.len().max(addresses.len()).max(1);
        if ![0, count].contains(&names.len()) || ![0, count].contains(&addresses.len()) {
            return Err(settings.refusal("hostaddr", "must list one address for each host"));
        }
        if ![0, 1, count].contains(&ports.len()) {
            return Err(settings.refusal("port", "must be one port, or one for each host"));
        }
        let server = |at: usize| {
            let item = |list: &[&'a str]| {
                list.get(at).or(list.first()).copied().filter(|item| !item.is_empty())
            };
            let address = item(&addresses).map(str::parse).transpose();
            let port = item(&ports).map_or(Some(PORT), |port| port.trim().parse().ok());
            let name = item(&names).or(item(&addresses)).unwrap_or(default_host());
            if name.starts_with('@') {
                return Err(settings.refusal("host", "is an abstract socket; name a folder"));
            }
            Ok(Self {
                name,
                address: address.map_err(|_| settings.refusal("hostaddr", "is no IP address"))?,
                port: port
                    .filter(|port| *port > 0)
                    .ok_or_else(|| settings.refusal("port", "must be from 1 to 65535"))?,
            })
        };
        (0..count).map(server).collect()
    }

    fn is_socket(&self) -> bool {
        cfg!(unix) && self.address.is_none() && self.name.starts_with('/')
    }

    fn ip(&self) -> Option<IpAddr> {
        self.address.or(self.name.parse().ok())
    }

    fn is_on_this_machine(&self) -> bool {
        self.ip().map_or(self.name == "localhost" || self.is_socket(), |ip| ip.is_loopback())
    }

    /// The time limit is for each address, and a name often has one for IPv6 and one for IPv4.
    fn likely_addresses(&self) -> u32 {
        if self.is_socket() || self.ip().is_some() { 1 } else { 2 }
    }

    fn config(&self, common: &Config, mode: SslMode) -> Config {
        let mut config = common.clone();
        config.host(self.name).port(self.port);
        config.ssl_mode(if self.is_socket() { SslMode::Disable } else { mode });
        if let Some(address) = self.address {
            config.hostaddr(address);
        }
        config
    }

    fn find(&self, passwords: &PasswordFile, login: &Config) -> Option<Vec<u8>> {
        let name = if self.name == default_host() { "localhost" } else { self.name };
        passwords.find([name, &self.port.to_string(), login.get_dbname()?, login.get_user()?])
    }
}

/// libpq has this compiled in: most Linux packages have the first folder, and other builds `/tmp`.
fn default_host() -> &'static str {
    const PACKAGED: &str = "/var/run/postgresql";
    match cfg!(unix) {
        true if Path::new(PACKAGED).is_dir() => PACKAGED,
        true => "/tmp",
        false => "localhost",
    }
}

/// Refuses settings that ask for a protection which the driver cannot give.
fn refuse_the_unsupported(settings: &Settings, servers: &[Server<'_>]) -> Result<(), String> {
    settings.choice("gssencmode", &[("disable", ()), ("prefer", ())])?;
    settings.choice("min_protocol_version", &[("3.0", ())])?;
    settings.choice("sslcertmode", &[("disable", ()), ("allow", ())])?;
    if settings.get("require_auth").is_some() {
        let reason = "is not supported; channel_binding=require insists on SCRAM over TLS";
        return Err(settings.refusal("require_auth", reason));
    }
    if settings.get("requirepeer").is_some() && servers.iter().any(Server::is_socket) {
        return Err(settings.refusal("requirepeer", "is not supported"));
    }
    Ok(())
}

/// TLS is required for any other machine unless `sslmode=disable`, which prevents a downgrade.
fn tls_mode(settings: &Settings, servers: &[Server<'_>]) -> Result<SslMode, String> {
    use SslMode::{Disable, Prefer, Require};
    let modes = [
        ("disable", Disable),
        ("allow", Prefer),
        ("prefer", Prefer),
        ("require", Require),
        ("verify-ca", Require),
        ("verify-full", Require),
    ];
    let mode = settings.choice("sslmode", &modes)?;
    let is = |name, word| settings.get(name).is_some_and(|is| is.eq_ignore_ascii_case(word));
    let needs =
        [("sslrootcert", "system"), ("sslnegotiation", "direct"), ("channel_binding", "require")];
    let need = needs.into_iter().find(|(name, word)| is(name, word));
    let names_a_file = ["sslrootcert", "sslcert", "sslkey", "sslcrl", "sslcrldir"]
        .iter()
        .any(|name| settings.get(name).is_some());
    Ok(match (mode.unwrap_or(Prefer), need) {
        (Disable, Some((name, word))) => {
            return Err(settings.refusal("sslmode", &format!("is disable, but {name} is {word}")));
        }
        (Disable, None) => Disable,
        _ if servers.iter().all(Server::is_socket) => Disable,
        (Prefer, None) if servers.iter().all(Server::is_on_this_machine) => {
            // A local server often has a certificate that nobody trusts, so it is not asked for one.
            if names_a_file { Prefer } else { Disable }
        }
        _ => Require,
    })
}

/// The options that all hosts share.
fn common(settings: &Settings) -> Result<Config, String> {
    let mut config = Config::new();
    let user = match settings.get("user") {
        Some(user) => user.to_owned(),
        None => whoami::username().map_err(|cause| format!("no user is named: {cause}"))?,
    };
    config.dbname(settings.get("dbname").unwrap_or(&user)).user(user);
    if let Some(password) = settings.get("password") {
        config.password(password);
    }
    if let Some(options) = settings.get("options") {
        config.options(options);
    }
    let name = settings.get("application_name").or(settings.get("fallback_application_name"));
    config.application_name(name.unwrap_or("turnseal"));

    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    if let Some(binding) = settings.choice("channel_binding", &bindings)? {
        config.channel_binding(binding);
    }
    let ways = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
    config.ssl_negotiation(settings.choice("sslnegotiation", &ways)?.unwrap_or_default());
    // The driver asks only whether a server takes writes, which no standby does.
    let targets = [
        ("any", TargetSessionAttrs::Any),
        ("read-write", TargetSessionAttrs::ReadWrite),
        ("primary", TargetSessionAttrs::ReadWrite),
        ("read-only", TargetSessionAttrs::ReadOnly),
    ];
    if let Some(target) = settings.choice("target_session_attrs", &targets)? {
        config.target_session_attrs(target);
    }
    let orders = [("disable", LoadBalanceHosts::Disable), ("random", LoadBalanceHosts::Random)];
    if let Some(order) = settings.choice("load_balance_hosts", &orders)? {
        config.load_balance_hosts(order);
    }
    keep_alive(settings, &mut config)?;
    Ok(config)
}

/// The defaults notice a vanished server within a minute. Zero asks for the system's, which take hours.
fn keep_alive(settings: &Settings, config: &mut Config) -> Result<(), String> {
    let positive = |name, default: u64| {
        let number = settings.number::<i32>(name)?;
        let number = number.map_or(default, |number| number.max(0).unsigned_abs().into());
        Ok::<_, String>(Some(number).filter(|number| *number > 0))
    };
    config.keepalives(settings.number::<i32>("keepalives")? != Some(0));
    if let Some(seconds) = positive("keepalives_idle", PATIENCE.as_secs())? {
        config.keepalives_idle(Duration::from_secs(seconds));
    }
    if let Some(seconds) = positive("keepalives_interval", PATIENCE.as_secs())? {
        config.keepalives_interval(Duration::from_secs(seconds));
    }
    if let Some(count) = positive("keepalives_count", 3)? {
        config.keepalives_retries(count as u32);
    }
    if let Some(milliseconds) = positive("tcp_user_timeout", 0)? {
        config.tcp_user_timeout(Duration::from_millis(milliseconds));
    }
    Ok(())
}
