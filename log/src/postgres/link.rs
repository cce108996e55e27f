//! One connection to the server, with its settings, and a count of its signs of life.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use deadpool_postgres::ClientWrapper;
use tokio::sync::watch;
use tokio::task::AbortHandle;
use tokio_postgres::SimpleQueryMessage;

use super::address::Address;
use super::error::silent;
use crate::{Result, Silence};

/// A commit must be on disk when it is acknowledged. A client that vanishes, or stops reading, must
/// lose its connection soon. A statement must not queue for a lock, as others would queue behind it.
pub(super) const SETTINGS: &str = "
    select set_config('synchronous_commit', 'on', false)
    where current_setting('synchronous_commit') = 'off';
    set default_transaction_isolation = 'read committed';
    set jit = off; set bytea_output = hex; set lock_timeout = 500;
    set tcp_keepalives_idle = 10; set tcp_keepalives_interval = 5; set tcp_keepalives_count = 4;
    set tcp_user_timeout = 30000";

pub(super) struct Link {
    /// The driver's client with its prepared statements. Dropping it closes the connection.
    pub(super) driver: ClientWrapper,
    /// The server's process for this connection.
    pub(super) pid: i32,
    /// Rises whenever the socket is ready, and so for as long as bytes move either way.
    pub(super) signs: Arc<AtomicU64>,
    task: AbortHandle,
    end: watch::Receiver<()>,
    is_retired: AtomicBool,
}

impl Link {
    pub(super) async fn open(address: &Address, silence: &Silence) -> Result<Self> {
        let (client, mut connection) = address.config.connect(&address.tls, silence).await?;
        let (signs, (running, end)) = (Arc::new(AtomicU64::new(0)), watch::channel(()));
        let counted = signs.clone();
        let task = tokio::spawn(async move {
            let _running = running;
            let drive = std::future::poll_fn(|context| {
                counted.fetch_add(1, Ordering::Relaxed);
                Pin::new(&mut connection).poll(context)
            });
            // The client reports a broken connection at its next use.
            drop(drive.await);
        });
        let (task, driver) = (task.abort_handle(), ClientWrapper::new(client, task));
        let (limit, prepare) = (silence.limit(), format!("{SETTINGS}; select pg_backend_pid()"));
        let said = silence.outwait(limit, || 0, driver.simple_query(&prepare)).await;
        let pid = said.ok_or_else(|| silent(limit))??.iter().rev().find_map(|said| match said {
            SimpleQueryMessage::Row(row) => row.try_get(0).ok()??.parse().ok(),
            _ => None,
        });
        let is_retired = AtomicBool::new(false);
        Ok(Self { driver, pid: pid.unwrap_or(0), signs, task, end, is_retired })
    }

    pub(super) fn is_reusable(&self) -> bool {
        !self.is_retired.load(Ordering::Acquire) && !self.driver.is_closed()
    }

    /// Keeps it from being used again once its present user is done.
    pub(super) fn retire(&self) {
        self.is_retired.store(true, Ordering::Release);
    }

    pub(super) fn close(&self) {
        self.retire();
        self.task.abort();
    }

    /// Completes when the connection has ended.
    pub(super) fn ended(&self) -> impl Future<Output = ()> + use<> {
        let mut end = self.end.clone();
        async move { drop(end.changed().await) }
    }
}
