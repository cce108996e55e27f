//! The cache tables of the PostgreSQL store, which all machines share.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use deadpool_postgres::Transaction;
use turnseal_core::LogId;

use super::PostgresBackend;
use crate::{Result, Row, Tables};

pub(super) struct Cache {
    store: Arc<PostgresBackend>,
    /// The store's epoch when the handle was made, or `None` for a handle that writes nothing.
    epoch: Option<i64>,
}

impl Cache {
    pub(super) async fn writable(store: Arc<PostgresBackend>) -> Result<Self> {
        let epoch =
            store.client().await?.query_one("select epoch from turnseal.store", &[]).await?;
        Ok(Self { epoch: Some(epoch.try_get(0)?), store })
    }

    pub(super) fn read_only(store: Arc<PostgresBackend>) -> Self {
        Self { store, epoch: None }
    }
}

/// Deletes the rows that may quote these logs. Raising the epoch rejects writes still in flight.
pub(super) async fn purge(change: &Transaction<'_>, logs: &[LogId]) -> Result<()> {
    let keys = logs.iter().map(|log| [&log.origin.0[..], log.name.as_bytes()].concat());
    let keys: Vec<Vec<u8>> = keys.chain([Vec::new()]).collect();
    change
        .execute("update turnseal.store set epoch = epoch + 1, is_unscrubbed = true", &[])
        .await?;
    change.execute("delete from turnseal.cache where key = any($1)", &[&keys]).await?;
    Ok(())
}

#[async_trait]
impl Tables for Cache {
    async fn get(&self, table: &'static str, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.get_many(table, vec![key.to_vec()]).await?.pop().flatten())
    }

    async fn get_many(
        &self,
        table: &'static str,
        keys: Vec<Vec<u8>>,
    ) -> Result<Vec<Option<Vec<u8>>>> {
        const READ: &str = "
            select (select value from turnseal.cache where key = wanted and name = $1)
            from unnest($2::bytea[]) with ordinality as keys (wanted, place) order by place";
        let read = |store: Arc<PostgresBackend>| async move {
            let client = store.client().await?;
            let rows = client.query(&client.prepare_cached(READ).await?, &[&table, &keys]).await?;
            rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
        };
        self.store.run(read).await
    }

    async fn scan(&self, table: &'static str) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        const READ: &str = "select key, value from turnseal.cache where name = $1 order by key";
        let read = |store: Arc<PostgresBackend>| async move {
            let rows = store.client().await?.query(READ, &[&table]).await?;
            rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
        };
        self.store.run(read).await
    }

    async fn write(&self, rows: Vec<Row>) -> Result<()> {
        const GUARD: &str = "select from turnseal.store where epoch = $1 for share";
        const WRITE: &str = "
            with new as (select * from unnest($1::bytea[], $2::text[], $3::bytea[]) as new (key, name, value)),
            gone as (
                delete from turnseal.cache using new
                where new.value is null and cache.key = any($1) and (cache.key, cache.name) = (new.key, new.name))
            insert into turnseal.cache select * from new where value is not null
            on conflict (key, name) do update set value = excluded.value";
        let Some(epoch) = self.epoch.filter(|_| !rows.is_empty()) else { return Ok(()) };
        // In key order, so that two writers cannot deadlock.
        let rows: BTreeMap<_, _> =
            rows.into_iter().map(|row| ((row.key, row.table), row.value)).collect();
        let write = |store: Arc<PostgresBackend>| async move {
            let (keys, names): (Vec<_>, Vec<_>) =
                rows.keys().map(|(key, name)| (key, *name)).unzip();
            let mut client = store.client().await?;
            let change = client.transaction().await?;
            change.batch_execute("set local synchronous_commit = off").await?;
            if change.query_opt(&change.prepare_cached(GUARD).await?, &[&epoch]).await?.is_some() {
                let values: Vec<_> = rows.values().collect();
                change
                    .execute(&change.prepare_cached(WRITE).await?, &[&keys, &names, &values])
                    .await?;
            }
            Ok(change.commit().await?)
        };
        self.store.run(write).await
    }
}
