//! Sends and receives log slices, for the PostgreSQL store. Many are received in one transaction.

use std::collections::HashSet;
use std::sync::Arc;

use deadpool_postgres::Transaction;
use turnseal_core::{LogId, Record, Seq};

use super::frames::{self, Log, Writes, id_of};
use super::{PostgresBackend, ledger, snapshot, tables};
use crate::slice::{Change, Checked, Fit};
use crate::threads::blocking;
use crate::{Error, Ledger, LogSlice, Provenance, Receipt, Result, amendment_log};

/// A transaction that receives slices, at most one for each log.
struct Delivery<'a> {
    store: &'a PostgresBackend,
    change: Transaction<'a>,
    writes: Writes,
    changed: Vec<LogId>,
    destroyed: Vec<LogId>,
}

impl PostgresBackend {
    pub(super) fn amendment_log_of(&self, log: &LogId) -> LogId {
        LogId { origin: self.origin, name: amendment_log(log) }
    }

    pub(super) async fn slice(
        self: Arc<Self>,
        log: LogId,
        from: Seq,
        proof: Option<Provenance>,
    ) -> Result<LogSlice> {
        let mut client = self.client().await?;
        let snapshot = snapshot(&mut client).await?;
        let frames = frames::frames(&snapshot, &log, from).await?;
        let amendment_log =
            frames::records(&snapshot, &self.amendment_log_of(&log)).await?.iter().collect();
        let is_open = log.origin == self.origin;
        let mut slice =
            blocking(move || LogSlice::from_frames(&log, frames, from, proof, &amendment_log))
                .await?;
        slice.is_open = is_open;
        Ok(slice)
    }

    pub(super) async fn receive(
        self: Arc<Self>,
        slices: Vec<LogSlice>,
    ) -> Result<Vec<Result<Receipt>>> {
        let checked = blocking(|| Ok(LogSlice::check_all(slices))).await?;
        let (mut receipts, mut run, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for slice in checked {
            if slice.as_ref().is_ok_and(|slice| seen.contains(slice.log())) {
                receipts.extend(self.deliver(std::mem::take(&mut run)).await?);
                seen.clear();
            }
            seen.extend(slice.as_ref().map(|slice| slice.log().clone()));
            run.push(slice);
        }
        receipts.extend(self.deliver(run).await?);
        Ok(receipts)
    }

    async fn deliver(
        self: &Arc<Self>,
        slices: Vec<Result<Checked>>,
    ) -> Result<Vec<Result<Receipt>>> {
        const AMENDED: &str = "select id from turnseal.logs where id = any($1) and size > 0";
        let ids: Vec<_> = slices.iter().flatten().map(|slice| slice.log().clone()).collect();
        let mut client = self.client().await?;
        let change = client.transaction().await?;
        self.check_origin(&change).await?;
        let mut logs = frames::lock(&change, &ids).await?;
        let amendment_logs: Vec<_> =
            ids.iter().map(|log| id_of(&self.amendment_log_of(log))).collect();
        let amended =
            change.query(&change.prepare_cached(AMENDED).await?, &[&amendment_logs]).await?;
        let amended =
            amended.iter().map(|row| row.try_get(0)).collect::<Result<HashSet<Vec<u8>>, _>>()?;

        let mut delivery = Delivery {
            store: self,
            change,
            writes: Writes::default(),
            changed: Vec::new(),
            destroyed: Vec::new(),
        };
        let mut receipts = Vec::new();
        for slice in slices {
            let taken = async {
                let slice = slice?;
                let log = logs
                    .remove(slice.log())
                    .unwrap_or_else(|| Err(Error::Forked(slice.log().clone())))?;
                let own = self.amendment_log_of(&log.id);
                let amendment_log = match amended.contains(&id_of(&own)) {
                    true => frames::records(&delivery.change, &own).await?,
                    false => Vec::new(),
                };
                delivery.take(log, slice, amendment_log).await
            };
            match taken.await {
                // The transaction has failed, and with it every slice.
                Err(error @ Error::Io { .. }) => return Err(error),
                receipt => receipts.push(receipt),
            }
        }
        let Delivery { change, writes, changed, destroyed, .. } = delivery;
        if !destroyed.is_empty() {
            tables::purge(&change, &destroyed).await?;
        }
        if !changed.is_empty() {
            writes.commit(change).await?;
            self.note_changed(changed);
        }
        Ok(receipts)
    }
}

impl Delivery<'_> {
    async fn take(
        &mut self,
        mut log: Log,
        slice: Checked,
        amendment_log: Vec<Record>,
    ) -> Result<Receipt> {
        let (is_own, size) = (log.id.origin == self.store.origin, log.state.end.size());
        let (change, is_whole) = match slice.fit(&log.state.end, &amendment_log)? {
            Fit::Settled(receipt) => return Ok(receipt),
            Fit::Extends(_) if is_own => return Err(slice.not_ours()),
            Fit::Extends(_) if log.is_damaged => return Ok(Receipt::WantsWhole),
            Fit::Extends(change) => (Some(change), false),
            Fit::Overlaps => match frames::frames(&self.change, &log.id, 0).await {
                Ok(held) => {
                    (blocking(move || slice.merge(&held, &amendment_log, is_own)).await?, true)
                }
                Err(Error::Damaged(_)) => {
                    let ledger =
                        Ledger::new(self.store.origin, ledger::pages(&self.change).await?.0);
                    let heads = ledger.heads(u64::MAX).remove(&log.id).unwrap_or_default();
                    let (rows, _) = frames::stored(&self.change, &log.id, 0).await?;
                    let readable =
                        Vec::from_iter(rows.iter().filter_map(|row| row.decode(&log.id).ok()));
                    let confirmed = heads.into_iter().max_by_key(|head| head.size);
                    (
                        Some(
                            blocking(move || {
                                slice.restore((size, confirmed), &readable, &amendment_log, is_own)
                            })
                            .await?,
                        ),
                        true,
                    )
                }
                Err(error) => return Err(error),
            },
        };
        let Some(Change { frames, before, after, has_replaced, receipt }) = change else {
            return Ok(Receipt::Known);
        };
        let amendments = [before, after].concat();
        if !amendments.is_empty() {
            let mut own =
                frames::lock_one(&self.change, &self.store.amendment_log_of(&log.id)).await?;
            self.writes.append(&mut own, amendments)?;
            self.changed.push(own.id);
        }
        match is_whole {
            true => self.writes.replace(&self.change, &mut log, &frames).await?,
            false => frames.iter().try_for_each(|frame| self.writes.push(&mut log, frame))?,
        }
        self.destroyed.extend(has_replaced.then(|| log.id.clone()));
        self.changed.push(log.id);
        Ok(receipt)
    }
}
