//! The ledger's rows, and the log lists and surveys that compare the ledger with the logs.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio_postgres::types::Type;
use turnseal_core::{LogId, Origin};

use super::PostgresBackend;
use super::client::{Client, Step};
use super::frames::{State, id_of, sized};
use super::retry::{Wanted, lock_number};
use crate::frame::{self, Kind};
use crate::ledger::{Entry, Page, paged};
use crate::merkle::Frontier;
use crate::threads::locked;
use crate::{Damage, Ledger, LogList, LogSurvey, Nature, Result, Survey};

/// Takes the lock for writing pages, which is held until the transaction ends.
const LOCK: &str = "select pg_advisory_xact_lock($1)";
/// How many heads one write adds.
const HEADS_MAX: usize = 4096;

fn decode(frame: &[u8]) -> Result<Option<Page>> {
    frame::check_version(frame, "the ledger")?;
    Ok(frame::decode::<Page>(Kind::Page, frame).map(|(page, _)| page).filter(Page::is_sound))
}

fn corrupt(first: i64) -> Damage {
    Damage::new(Nature::Accident, format!("the ledger's page from entry {first} is corrupt"))
}

/// The pages that can be read, and what is wrong with the others.
pub(super) async fn pages(client: &Client) -> Result<(Vec<Page>, Vec<Damage>)> {
    let (mut pages, mut damage) = (Vec::new(), Vec::new());
    for row in client.query("select first, page from turnseal.ledger order by first", &[]).await? {
        match decode(row.try_get(1)?)? {
            Some(page) => pages.push(page),
            None => damage.push(corrupt(row.try_get(0)?)),
        }
    }
    Ok((pages, damage))
}

/// The ledger, and the damage in it.
async fn checked(client: &Client, origin: Origin) -> Result<(Ledger, Vec<Damage>)> {
    let (pages, mut damage) = pages(client).await?;
    let ledger = Ledger::new(origin, pages);
    damage.extend(ledger.damage().cloned());
    Ok((ledger, damage))
}

async fn holding<T>(client: &Client, work: impl Future<Output = Result<T>>) -> Result<T> {
    let locked = async {
        client.query(LOCK, &[&lock_number("ledger", "")]).await?;
        work.await
    };
    Box::pin(client.transaction(locked)).await
}

impl PostgresBackend {
    pub(super) async fn confirm(self: Arc<Self>, also: Vec<LogId>) -> Result<()> {
        locked(&self.unconfirmed).extend(also);
        self.pool.patiently(Wanted::Ledger, |is_starved| self.try_confirming(is_starved)).await
    }

    /// This process's tasks take turns, so that they do not race each other, and each writes for all.
    async fn try_confirming(&self, is_starved: bool) -> Result<Option<()>> {
        let _turn = self.confirming.lock().await;
        let mut logs = Vec::from_iter(std::mem::take(&mut *locked(&self.unconfirmed)));
        let record = async {
            while !logs.is_empty() {
                let (client, count) = (self.client().await?, logs.len().min(HEADS_MAX));
                let work = self.record(&client, &logs[..count]);
                if !if is_starved { holding(&client, work).await? } else { work.await? } {
                    return Ok(None);
                }
                logs.drain(..count);
            }
            Ok(Some(()))
        };
        let recorded = record.await;
        locked(&self.unconfirmed).extend(logs);
        recorded
    }

    /// Adds the heads of `logs` after the last page, unless another has become the last.
    async fn record(&self, client: &Client, logs: &[LogId]) -> Result<bool> {
        const LAST: &str = "
            select first, page, sha256(page) from turnseal.ledger order by first desc limit 1";
        const HEADS: &str = "
            select origin, name, size, state from turnseal.logs where id = any($1) and size > 0
            order by origin, name";
        const ADD: &str = "
            with allowed as (select where $1 = coalesce(
                (select sha256(page) from turnseal.ledger order by first desc limit 1), '')),
            added as (insert into turnseal.ledger select new.* from allowed, unnest($2, $3) as new),
            noted as (
                insert into turnseal.confirmed select new.* from allowed, unnest($4, $5) as new
                on conflict (log) do update set size = excluded.size)
            select true from allowed";
        // The heads are read second, so that none is older than one in the ledger.
        let (end, last): (Frontier, Vec<u8>) = match client.query_opt(LAST, &[]).await? {
            Some(row) => {
                (decode(row.try_get(1)?)?.ok_or(corrupt(row.try_get(0)?))?.end(), row.try_get(2)?)
            }
            None => Default::default(),
        };
        let wanted = Vec::from_iter(logs.iter().map(id_of));
        let (mut ids, mut sizes, mut entries) = (Vec::new(), Vec::new(), Vec::new());
        for row in client.query(HEADS, &[&wanted]).await? {
            let (log, size) = sized(&row)?;
            ids.push(id_of(&log));
            sizes.push(size as i64);
            entries.push(Entry::new(log.clone(), State::of(&log, &row)?.end)?);
        }
        let (mut firsts, mut pages) = (Vec::new(), Vec::new());
        for page in paged(self.origin, end, &entries) {
            firsts.push(page.start.size() as i64);
            pages.push(frame::encode(Kind::Page, &page, &[])?);
        }
        let number = lock_number("ledger", "");
        let steps: [Step<'_>; 2] = [
            (LOCK, vec![(&number, Type::INT8)]),
            (
                ADD,
                vec![
                    (&last, Type::BYTEA),
                    (&firsts, Type::INT8_ARRAY),
                    (&pages, Type::BYTEA_ARRAY),
                    (&ids, Type::BYTEA_ARRAY),
                    (&sizes, Type::INT8_ARRAY),
                ],
            ),
        ];
        Ok(!client.at_once(&steps).await?.is_empty())
    }

    /// Drops lost entries and rehashes the rest, so that later checkpoints fail and new ones can be
    /// made. Returns the ledger as it was, and its damage. A sound one is not locked.
    pub(super) async fn repair_ledger(&self) -> Result<(Ledger, Vec<Damage>)> {
        const CLEAR: &str = "delete from turnseal.ledger; delete from turnseal.confirmed";
        const INSERT: &str = "insert into turnseal.ledger values ($1, $2)";
        let attempt = |_| async move {
            let client = self.client().await?;
            let found = checked(&client, self.origin).await?;
            if found.1.is_empty() {
                return Ok(Some(found));
            }
            let rewrite = async {
                let (ledger, damage) = checked(&client, self.origin).await?;
                client.batch(CLEAR).await?;
                for page in paged(self.origin, Frontier::default(), &ledger.entries) {
                    let (first, page) =
                        (page.start.size() as i64, frame::encode(Kind::Page, &page, &[])?);
                    client.query(INSERT, &[&first, &page]).await?;
                }
                Ok(Some((ledger, damage)))
            };
            holding(&client, rewrite).await
        };
        self.pool.patiently(Wanted::Ledger, attempt).await
    }

    pub(super) async fn ledger(self: Arc<Self>) -> Result<Ledger> {
        Ok(Ledger::new(self.origin, pages(&*self.client().await?).await?.0))
    }

    pub(super) async fn ledger_from(self: Arc<Self>, first: u64) -> Result<Ledger> {
        const READ: &str = "
            select page from turnseal.ledger
            where first >= (select max(first) from turnseal.ledger where first <= $1)
            order by first";
        let first = i64::try_from(first).unwrap_or(i64::MAX);
        let rows = self.client().await?.query(READ, &[&first]).await?;
        let pages: Result<Option<_>> = rows.iter().map(|row| decode(row.try_get(0)?)).collect();
        match pages?.and_then(|pages| Ledger::ending_in(self.origin, pages)) {
            Some(ledger) => Ok(ledger),
            None => self.ledger().await,
        }
    }

    pub(super) async fn list_logs(self: Arc<Self>) -> Result<LogList> {
        const READ: &str = "
            select origin, name, logs.size, coalesce(confirmed.size, 0) < logs.size and not is_damaged as is_new
            from turnseal.logs left join turnseal.confirmed on log = id where logs.size > 0";
        let mut log_list = LogList::default();
        for row in self.client().await?.query(READ, &[]).await? {
            let (log, size) = sized(&row)?;
            log_list.unconfirmed.extend(row.try_get::<_, bool>("is_new")?.then(|| log.clone()));
            log_list.logs.push((log, size));
        }
        log_list.logs.sort_unstable();
        Ok(log_list)
    }

    pub(super) async fn survey(self: Arc<Self>) -> Result<Survey> {
        let client = self.client().await?;
        let (ledger, mut damage) = checked(&client, self.origin).await?;
        let mut logs: BTreeMap<_, _> =
            ledger.heads(u64::MAX).into_iter().map(|(log, heads)| (log, (0, heads))).collect();
        for row in client
            .query("select origin, name, size, state from turnseal.logs where size > 0", &[])
            .await?
        {
            let (log, size) = sized(&row)?;
            if let Err(crate::Error::Damaged(found)) = State::of(&log, &row) {
                damage.push(*found);
            }
            logs.entry(log).or_default().0 = size;
        }
        let logs =
            logs.into_iter().map(|(log, (size, confirmed))| LogSurvey { log, size, confirmed });
        let is_unscrubbed =
            client.query_one("select is_unscrubbed from turnseal.store", &[]).await?.try_get(0)?;
        Ok(Survey { logs: logs.collect(), damage, torn: Vec::new(), is_unscrubbed, ledger })
    }
}
