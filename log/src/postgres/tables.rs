//! The cache tables of the PostgreSQL store, which all machines share.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use tokio_postgres::types::Type;
use turnseal_core::LogId;

use super::PostgresBackend;
use super::client::{Client, Step};
use crate::{Error, Result, Row, Tables};

/// A write of more than this is split, between the rows of different keys.
const WRITE_BYTES: usize = 16 << 20;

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
pub(super) async fn purge_and_commit(client: &Client, logs: &[LogId]) -> Result<()> {
    let keys = logs.iter().map(|log| [&log.origin.0[..], log.name.as_bytes()].concat());
    let keys: Vec<Vec<u8>> = keys.chain([Vec::new()]).collect();
    let steps: [Step<'_>; 3] = [
        ("update turnseal.store set epoch = epoch + 1, is_unscrubbed = true", Vec::new()),
        ("delete from turnseal.cache where key = any($1)", vec![(&keys, Type::BYTEA_ARRAY)]),
        // Earlier versions keep snapshots here under other keys, where no purge has found them.
        ("delete from turnseal.cache where name = 'projection'", Vec::new()),
    ];
    client.at_once(&steps).await.map(drop)
}

/// Rows of `cache`.
#[derive(Default)]
struct Columns {
    keys: Vec<Vec<u8>>,
    names: Vec<&'static str>,
    values: Vec<Option<Vec<u8>>>,
}

impl Columns {
    /// Writes nothing unless the store is still in `epoch`, and is not being purged.
    async fn write(&self, client: &Client, epoch: i64) -> Result<()> {
        const UNSYNCED: &str = "select set_config('synchronous_commit', 'off', true)";
        const WRITE: &str = "
            with allowed as materialized (select from turnseal.store where epoch = $4 for share skip locked),
            new as (select new.* from allowed, unnest($1, $2, $3) as new (key, name, value)),
            gone as (
                delete from turnseal.cache using new
                where new.value is null and cache.key = any($1) and (cache.key, cache.name) = (new.key, new.name))
            insert into turnseal.cache select * from new where value is not null
            on conflict (key, name) do update set value = excluded.value";
        let write: Step<'_> = (
            WRITE,
            vec![
                (&self.keys, Type::BYTEA_ARRAY),
                (&self.names, Type::TEXT_ARRAY),
                (&self.values, Type::BYTEA_ARRAY),
                (&epoch, Type::INT8),
            ],
        );
        client.at_once(&[(UNSYNCED, Vec::new()), write]).await.map(drop)
    }
}

#[async_trait]
impl Tables for Cache {
    async fn get_many(
        &self,
        table: &'static str,
        keys: Vec<Vec<u8>>,
    ) -> Result<Vec<Option<Vec<u8>>>> {
        const READ: &str = "
            select (select value from turnseal.cache where key = wanted and name = $1)
            from unnest($2::bytea[]) with ordinality as keys (wanted, place) order by place";
        let read = |store: Arc<PostgresBackend>| async move {
            let rows = store.client().await?.query(READ, &[&table, &keys]).await?;
            rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
        };
        self.store.run(read).await
    }

    async fn scan(&self, table: &'static str) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        const READ: &str = "select key, value from turnseal.cache where name = $1 order by key";
        let read = |store: Arc<PostgresBackend>| async move {
            let rows = store.client().await?.query_planned(READ, &[&table]).await?;
            rows.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect()
        };
        self.store.run(read).await
    }

    async fn write(&self, rows: Vec<Row>) -> Result<()> {
        let Some(epoch) = self.epoch.filter(|_| !rows.is_empty()) else { return Ok(()) };
        // In key order, so that two writers cannot deadlock.
        let rows: BTreeMap<_, _> =
            rows.into_iter().map(|row| ((row.key, row.table), row.value)).collect();
        let write = |store: Arc<PostgresBackend>| async move {
            let (client, mut columns, mut bytes) = (store.client().await?, Columns::default(), 0);
            for ((key, name), value) in rows {
                if bytes >= WRITE_BYTES && columns.keys.last() != Some(&key) {
                    std::mem::take(&mut columns).write(&client, epoch).await?;
                    bytes = 0;
                }
                bytes += key.len() + value.as_ref().map_or(0, Vec::len);
                columns.keys.push(key);
                columns.names.push(name);
                columns.values.push(value);
            }
            columns.write(&client, epoch).await
        };
        match self.store.run(write).await {
            // Readers write these rows, and do better to lose them than to wait.
            Err(Error::Busy { .. }) => Ok(()),
            written => written,
        }
    }
}
