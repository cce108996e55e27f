//! The ledger's rows, and the log lists and surveys that compare the ledger with the logs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use deadpool_postgres::GenericClient;
use turnseal_core::LogId;

use super::frames::{State, id_of, sized};
use super::{PostgresBackend, locks};
use crate::frame::{self, Kind};
use crate::ledger::{Entry, Page, paged};
use crate::threads::locked;
use crate::{Damage, Ledger, LogList, LogSurvey, Nature, Result, Survey};

fn decode(frame: &[u8]) -> Result<Option<Page>> {
    frame::check_version(frame, "the ledger")?;
    Ok(frame::decode::<Page>(Kind::Page, frame).map(|(page, _)| page).filter(Page::is_sound))
}

fn corrupt(first: i64) -> Damage {
    Damage::new(Nature::Accident, format!("the ledger's page from entry {first} is corrupt"))
}

/// The pages that can be read, and what is wrong with the others.
pub(super) async fn pages(client: &impl GenericClient) -> Result<(Vec<Page>, Vec<Damage>)> {
    let (mut pages, mut damage) = (Vec::new(), Vec::new());
    for row in client.query("select first, page from turnseal.ledger order by first", &[]).await? {
        match decode(row.try_get(1)?)? {
            Some(page) => pages.push(page),
            None => damage.push(corrupt(row.try_get(0)?)),
        }
    }
    Ok((pages, damage))
}

/// Takes the lock for writing pages, which is held until the transaction ends.
pub(super) async fn lock(change: &impl GenericClient) -> Result<()> {
    let take = change.prepare_cached("select pg_advisory_xact_lock($1)").await?;
    Ok(change.execute(&take, &[&locks::number("ledger", "")]).await.map(drop)?)
}

pub(super) async fn insert(change: &impl GenericClient, pages: Vec<Page>) -> Result<()> {
    let insert = change.prepare_cached("insert into turnseal.ledger values ($1, $2)").await?;
    for page in pages {
        change
            .execute(
                &insert,
                &[&(page.start.size() as i64), &frame::encode(Kind::Page, &page, &[])?],
            )
            .await?;
    }
    Ok(())
}

impl PostgresBackend {
    pub(super) async fn confirm(self: Arc<Self>, also: Vec<LogId>) -> Result<()> {
        let mut logs = std::mem::take(&mut *locked(&self.unconfirmed));
        logs.extend(also);
        if logs.is_empty() {
            return Ok(());
        }
        self.record(&logs).await.inspect_err(|_| locked(&self.unconfirmed).extend(logs))
    }

    async fn record(&self, logs: &BTreeSet<LogId>) -> Result<()> {
        const HEADS: &str = "
            with heads as (select * from turnseal.logs where id = any($1) and size > 0),
            noted as (
                insert into turnseal.confirmed select id, size from heads
                on conflict (log) do update set size = excluded.size)
            select origin, name, size, state from heads order by origin, name";
        const LAST: &str = "select first, page from turnseal.ledger order by first desc limit 1";
        let mut client = self.client().await?;
        let change = client.transaction().await?;
        lock(&change).await?;
        let (ids, mut entries) = (Vec::from_iter(logs.iter().map(id_of)), Vec::new());
        for row in change.query(&change.prepare_cached(HEADS).await?, &[&ids]).await? {
            let (log, _) = sized(&row)?;
            entries.push(Entry::new(log.clone(), State::of(&log, &row)?.end)?);
        }
        let end = match change.query_opt(&change.prepare_cached(LAST).await?, &[]).await? {
            Some(row) => decode(row.try_get(1)?)?.ok_or(corrupt(row.try_get(0)?))?.end(),
            None => Default::default(),
        };
        insert(&change, paged(self.origin, end, &entries)).await?;
        Ok(change.commit().await?)
    }

    pub(super) async fn ledger(self: Arc<Self>) -> Result<Ledger> {
        Ok(Ledger::new(self.origin, pages(&self.client().await?).await?.0))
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
        let (pages, mut damage) = pages(&client).await?;
        let ledger = Ledger::new(self.origin, pages);
        damage.extend(ledger.damage().cloned());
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
