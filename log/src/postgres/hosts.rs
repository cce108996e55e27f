//! Tries a database's hosts in turn. The driver could, but only with one password for them all.

use std::io::ErrorKind;
use std::time::Duration;

use tokio_postgres::config::LoadBalanceHosts;
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Connection, Error, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::error::{failure, silent};
use crate::leaf::random;
use crate::{Result, Silence};

type Stream = <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream;

/// Never empty.
pub(super) struct Hosts(pub(super) Vec<Host>);

pub(super) struct Host {
    pub(super) config: Config,
    /// What `connect_timeout` allows for connecting and logging in together, if it is given. The
    /// driver's own limit ends once TCP is up.
    pub(super) patience: Option<Duration>,
}

impl Hosts {
    pub(super) async fn connect(
        &self,
        tls: &MakeRustlsConnect,
        silence: &Silence,
    ) -> Result<(Client, Connection<Socket, Stream>)> {
        let mut hosts: Vec<_> = self.0.iter().collect();
        if hosts.iter().any(|host| host.config.get_load_balance_hosts() == LoadBalanceHosts::Random)
        {
            hosts.sort_by_cached_key(|_| random::<8>().ok());
        }
        let limit = silence.limit();
        let mut last = silent(limit);
        for Host { config, patience } in hosts {
            let attempt = config.connect(tls.clone());
            last = match silence.outwait(patience.unwrap_or(limit), || 0, attempt).await {
                Some(Ok(connected)) => return Ok(connected),
                Some(Err(error)) if is_final(&error) => return Err(error.into()),
                Some(Err(error)) => error.into(),
                None if patience.is_some() => {
                    failure(ErrorKind::TimedOut, "the server did not answer within connect_timeout")
                }
                None => silent(limit),
            };
        }
        Err(last)
    }
}

/// A refused login is not retried on the other hosts.
fn is_final(error: &Error) -> bool {
    error.code().is_some_and(|code| *code != SqlState::CANNOT_CONNECT_NOW)
}
