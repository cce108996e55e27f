//! Reports appends: NOTIFY wakes a listener, which then queries for the logs that have changed.
//!
//! The query does not depend on the notification, so a lost one only delays the report. A listener
//! that is stopped loses its connection once the socket is full, which frees the server's queue. Even a
//! full queue fails no append, as NOTIFY is no part of one.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Notify;
use tokio::task::AbortHandle;
use tokio_postgres::AsyncMessage;
use turnseal_core::{LogId, Seq};

use super::PostgresBackend;
use super::frames::sized;
use super::link::SETTINGS;
use super::monitor::Monitor;
use crate::{Changes, Result};

const CATCH_UP: Duration = Duration::from_secs(1);

pub(super) struct Listener {
    store: Arc<PostgresBackend>,
    woken: Arc<Notify>,
    tasks: [AbortHandle; 2],
    /// Every transaction before this one had ended at the time of the last query.
    horizon: String,
    /// The log versions that the last query reported. A slow transaction makes them appear again.
    told: HashMap<LogId, i64>,
}

impl PostgresBackend {
    /// Sends NOTIFY outside the append's transaction, since transactions that notify commit
    /// serially.
    pub(super) fn announce(self: &Arc<Self>) {
        if !self.is_announcing.swap(true, Ordering::AcqRel) {
            let store = self.clone();
            self.runtime.spawn(async move {
                let client = store.client().await;
                store.is_announcing.store(false, Ordering::Release);
                client?.batch("notify turnseal").await
            });
        }
    }

    pub(super) async fn listen(self: Arc<Self>) -> Result<Listener> {
        let now = "select pg_snapshot_xmin(pg_current_snapshot())::text";
        let horizon = self.client().await?.query_one(now, &[]).await?.try_get(0)?;
        let woken = Arc::new(Notify::new());
        let (store, heard, due) = (self.clone(), woken.clone(), woken.clone());
        let hear = tokio::spawn(async move {
            loop {
                let _ = store.hear(&heard).await;
                tokio::time::sleep(CATCH_UP).await;
            }
        });
        let catch_up = tokio::spawn(async move {
            loop {
                tokio::time::sleep(CATCH_UP).await;
                due.notify_one();
            }
        });
        let tasks = [hear.abort_handle(), catch_up.abort_handle()];
        Ok(Listener { store: self, woken, tasks, horizon, told: HashMap::new() })
    }

    /// Listens for notifications until the connection ends.
    async fn hear(&self, woken: &Notify) -> Result<()> {
        let Monitor { address, silence, .. } = &*self.pool.monitor;
        let (client, mut connection) = address.config.connect(&address.tls, silence).await?;
        let messages = async {
            while let Some(message) = std::future::poll_fn(|cx| connection.poll_message(cx)).await {
                if let AsyncMessage::Notification(_) = message? {
                    woken.notify_one();
                }
            }
            Ok(())
        };
        // Changes from before the LISTEN must be reported too.
        let listen = format!("{SETTINGS}; listen turnseal");
        let listen = async { client.batch_execute(&listen).await.map(|()| woken.notify_one()) };
        Ok(tokio::try_join!(messages, listen).map(drop)?)
    }
}

#[async_trait]
impl Changes for Listener {
    async fn wait(&mut self) {
        self.woken.notified().await;
    }

    async fn take(&mut self) -> Result<Vec<(LogId, Seq)>> {
        // The upper bound leaves out the numbers that a dump brought from another cluster.
        const ASK: &str = "
            select pg_snapshot_xmin(now)::text as horizon, origin, name, size, version
            from pg_current_snapshot() as now left join turnseal.logs
                on changed >= $1::text::xid8 and changed < pg_snapshot_xmax(now) and size > 0";
        let horizon = self.horizon.clone();
        let ask = |store: Arc<PostgresBackend>| async move {
            store.client().await?.query(ASK, &[&horizon]).await
        };
        // The database may be restarting. The horizon stays, so the next query misses nothing.
        let Ok(rows) = self.store.run(ask).await else { return Ok(Vec::new()) };
        let (mut news, mut told) = (Vec::new(), HashMap::new());
        for row in rows {
            self.horizon = row.try_get("horizon")?;
            let Some(version) = row.try_get("version")? else { continue };
            let (log, size) = sized(&row)?;
            if self.told.get(&log) != Some(&version) {
                news.push((log.clone(), size));
            }
            told.insert(log, version);
        }
        self.told = told;
        Ok(news)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.tasks.iter().for_each(AbortHandle::abort);
    }
}
