//! Implements [`Store`] and [`Sql`] for PostgreSQL.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use tokio_postgres::types::Type;
use turnseal_core::{LogId, Origin, Seq};

use super::client::Step;
use super::frames::{self, State, id_of, sized};
use super::locks::Held;
use super::retry::Wanted;
use super::tables::Cache;
use super::{PostgresBackend, schema};
use crate::sealed::join;
use crate::threads::blocking;
use crate::{
    Append, Changes, Chunk, Destroy, Head, Ledger, Lock, LogList, LogSlice, Patience, Promises,
    Provenance, Receipt, Repairs, Result, Scrubbed, SignOff, SigningKey, SourceReader, Sql, Store,
    Survey, Tables,
};

pub(super) struct Postgres(pub(super) Arc<PostgresBackend>);

impl Postgres {
    async fn row(&self, log: &LogId) -> Result<Option<tokio_postgres::Row>> {
        let id = id_of(log);
        let read = |store: Arc<PostgresBackend>| async move {
            let read = "select size, state from turnseal.logs where id = $1";
            store.client().await?.query_opt(read, &[&id]).await
        };
        self.0.run(read).await
    }
}

#[async_trait]
impl Store for Postgres {
    fn origin(&self) -> Origin {
        self.0.origin
    }

    fn promises(&self) -> Promises {
        Promises { survives_kill: true, survives_power_loss: self.0.is_synced, multi_process: true }
    }

    fn patience(&self) -> &Patience {
        self.0.patience()
    }

    async fn check_writable(&self) -> Result<()> {
        self.0
            .run(|store| async move { store.pool.monitor.check_writable(store.origin).await })
            .await
    }

    async fn format(&self) -> Result<u8> {
        self.0.run(|store| async move { schema::format(&*store.client().await?).await }).await
    }

    async fn upgrade(&self) -> Result<()> {
        self.0.run(|store| async move { schema::upgrade(&*store.client().await?).await }).await
    }

    fn signing_key(&self) -> Option<SigningKey> {
        Some(self.0.key.clone())
    }

    fn sql(&self) -> Option<&dyn Sql> {
        Some(self)
    }

    async fn append(&self, append: Append) -> Result<Range<Seq>> {
        self.0.run(|store| store.append(append)).await
    }

    async fn read(&self, log: &LogId, seq: Seq) -> Result<Option<Arc<Chunk>>> {
        let log = log.clone();
        let read = |store: Arc<PostgresBackend>| async move {
            let pieces = frames::around(&*store.client().await?, &log, seq).await?;
            if pieces.is_empty() {
                return Ok(None);
            }
            blocking(move || Ok(Some(Arc::new(join(&pieces)?.0)))).await
        };
        self.0.run(read).await
    }

    async fn size(&self, log: &LogId) -> Result<u64> {
        Ok(self.row(log).await?.map_or(Ok(0), |row| row.try_get::<_, i64>("size"))? as u64)
    }

    async fn head(&self, log: &LogId) -> Result<Head> {
        let state = self.row(log).await?.map(|row| State::of(log, &row)).transpose()?;
        Ok(state.unwrap_or_default().end.head())
    }

    async fn list_logs(&self) -> Result<LogList> {
        self.0.run(PostgresBackend::list_logs).await
    }

    async fn sizes(&self, of: Option<Origin>, prefix: &str) -> Result<Vec<(LogId, u64)>> {
        // No byte of UTF-8 is 0xFF.
        const READ: &str = r"
            select origin, name, case when is_damaged then 0 else size end as size from turnseal.logs
            where ($1::bytea is null or origin = $1) and name >= $2 and name < $2 || '\xff' and size > 0
            order by origin, name";
        let (of, prefix) = (of.map(|origin| origin.0.to_vec()), prefix.as_bytes().to_vec());
        let read = |store: Arc<PostgresBackend>| async move {
            let rows = store.client().await?.query_planned(READ, &[&of, &prefix]).await?;
            rows.iter().map(sized).collect()
        };
        self.0.run(read).await
    }

    async fn changes(&self) -> Result<Box<dyn Changes>> {
        Ok(Box::new(self.0.run(PostgresBackend::listen).await?))
    }

    async fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        Ok(self.0.run(|store| store.try_lock(name.to_owned())).await?.map(Held::into_lock))
    }

    async fn is_locked(&self, name: &str) -> Result<bool> {
        self.0.run(|store| store.is_locked(name.to_owned())).await
    }

    async fn tables(&self) -> Result<Arc<dyn Tables>> {
        Ok(Arc::new(self.0.run(Cache::writable).await?))
    }

    async fn tables_copy(&self) -> Result<Arc<dyn Tables>> {
        Ok(Arc::new(Cache::read_only(self.0.clone())))
    }

    async fn survey(&self) -> Result<Survey> {
        self.0.run(PostgresBackend::survey).await
    }

    async fn confirm(&self, also: Vec<LogId>) -> Result<()> {
        self.0.run(|store| store.confirm(also)).await
    }

    async fn ledger(&self) -> Result<Ledger> {
        self.0.run(PostgresBackend::ledger).await
    }

    async fn ledger_from(&self, first: u64) -> Result<Ledger> {
        self.0.run(|store| store.ledger_from(first)).await
    }

    async fn destroy(&self, log: &LogId, which: Destroy, sign_off: SignOff) -> Result<()> {
        self.0.run(|store| store.destroy(log.clone(), which, sign_off)).await
    }

    async fn scrub(&self, _all_aside: bool) -> Result<Scrubbed> {
        self.0.run(PostgresBackend::scrub).await
    }

    async fn repair(&self, sign_off: SignOff, _files: SourceReader) -> Result<Repairs> {
        self.0.run(|store| store.repair(sign_off)).await
    }

    async fn slice(&self, log: &LogId, from: Seq, proof: Option<Provenance>) -> Result<LogSlice> {
        self.0.run(|store| store.slice(log.clone(), from, proof)).await
    }

    async fn receive(&self, slices: Vec<LogSlice>) -> Result<Vec<Result<Receipt>>> {
        self.0.run(|store| store.receive(slices)).await
    }

    async fn backup(&self, folder: PathBuf) -> Result<()> {
        self.0.run(|store| store.backup(folder)).await
    }
}

#[async_trait]
impl Sql for Postgres {
    async fn migrate(&self, part: &'static str, steps: &'static [&'static str]) -> Result<()> {
        let migrate = |store: Arc<PostgresBackend>| async move {
            schema::migrate(&store.pool, part, steps).await
        };
        self.0.run(migrate).await
    }

    async fn run(&self, statements: Vec<(&'static str, String)>) -> Result<Vec<String>> {
        let run = |store: Arc<PostgresBackend>| async move {
            let mut steps = Vec::<Step<'_>>::new();
            for (statement, input) in &statements {
                steps.push((statement, vec![(input, Type::TEXT)]));
            }
            let (pool, steps) = (&store.pool, &steps);
            let attempt = |_| async move { pool.get().await?.at_once(steps).await.map(Some) };
            pool.patiently(Wanted::Rows, attempt).await
        };
        self.0.run(run).await
    }
}
