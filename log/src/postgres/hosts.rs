//! Tries a database's hosts in turn. The driver could, but only with one password for them all.

use std::pin::Pin;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_postgres::config::LoadBalanceHosts;
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Connection, Error, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::leaf::random;

type Stream = <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream;

/// Never empty.
#[derive(Clone)]
pub(super) struct Hosts(pub(super) Vec<Host>);

#[derive(Clone)]
pub(super) struct Host {
    pub(super) config: Config,
    /// For connecting and logging in together; the driver's own limit ends once TCP is up.
    pub(super) patience: Option<Duration>,
}

impl Hosts {
    /// How long to wait for [`Self::connect`], which does not itself give up on the last host.
    pub(super) fn patience(&self) -> Option<Duration> {
        self.0.iter().map(|host| host.patience).sum()
    }

    pub(super) async fn connect(
        &self,
        tls: MakeRustlsConnect,
    ) -> Result<(Client, Connection<Socket, Stream>), Error> {
        let mut hosts: Vec<_> = self.0.iter().collect();
        if hosts.iter().any(|host| host.config.get_load_balance_hosts() == LoadBalanceHosts::Random)
        {
            hosts.sort_by_cached_key(|_| random::<8>().ok());
        }
        let none = Config::new();
        let last = hosts.pop().map_or(&none, |host| &host.config);
        for Host { config, patience } in hosts {
            let attempt = config.connect(tls.clone());
            match tokio::time::timeout(patience.unwrap_or(Duration::MAX), attempt).await {
                Ok(Ok(connected)) => return Ok(connected),
                Ok(Err(error)) if is_final(&error) => return Err(error),
                _ => {}
            }
        }
        last.connect(tls).await
    }
}

/// A refused login is not retried on the other hosts.
fn is_final(error: &Error) -> bool {
    error.code().is_some_and(|code| *code != SqlState::CANNOT_CONNECT_NOW)
}

/// Makes the pool's connections.
pub(super) struct Connector(pub(super) Hosts, pub(super) MakeRustlsConnect);

impl deadpool_postgres::Connect for Connector {
    fn connect(
        &self,
        _: &Config,
    ) -> Pin<Box<dyn Future<Output = Result<(Client, JoinHandle<()>), Error>> + Send + '_>> {
        Box::pin(async {
            let (client, connection) = self.0.connect(self.1.clone()).await?;
            // The client reports a broken connection at its next use.
            Ok((client, tokio::spawn(async { drop(connection.await) })))
        })
    }
}
