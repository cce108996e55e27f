//! Sends and receives log slices, for the PostgreSQL store.
//!
//! Slices that only extend their logs are stored together, in one statement. One that overlaps its
//! log may rewrite it, and gets a transaction of its own.

use std::collections::HashSet;
use std::sync::Arc;

use turnseal_core::{LogId, Record, Seq};

use super::client::Client;
use super::frames::{self, Found, Log};
use super::retry::Wanted;
use super::writes::Writes;
use super::{PostgresBackend, ledger, tables};
use crate::slice::{Change, Checked, Fit};
use crate::threads::blocking;
use crate::{Error, Ledger, LogSlice, Provenance, Receipt, Result, amendment_log};

/// What became of a slice; `None` if it overlaps its log, which was not locked.
type Outcome = Option<Result<Receipt>>;

/// One try at storing slices, at most one for each log.
struct Delivery<'a> {
    store: &'a PostgresBackend,
    client: &'a Client,
    found: Found,
    writes: Writes,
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
        let (client, own) = (self.client().await?, self.amendment_log_of(&log));
        let (frames, amendments) = frames::with_amendments(&client, &log, from, &own).await?;
        drop(client);
        let (amendment_log, is_open) = (amendments.iter().collect(), log.origin == self.origin);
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
            run.push(slice.map(Arc::new));
        }
        receipts.extend(self.deliver(run).await?);
        Ok(receipts)
    }

    async fn deliver(
        self: &Arc<Self>,
        slices: Vec<Result<Arc<Checked>>>,
    ) -> Result<Vec<Result<Receipt>>> {
        let sound = Vec::from_iter(slices.iter().flatten().cloned());
        let (mut outcomes, mut receipts) =
            (self.take_all(&sound, false).await?.into_iter(), Vec::new());
        for slice in slices {
            let outcome = match slice {
                Err(error) => Some(Err(error)),
                Ok(slice) => match outcomes.next().flatten() {
                    None => self.take_all(&[slice], true).await?.pop().flatten(),
                    outcome => outcome,
                },
            };
            receipts.extend(outcome);
        }
        Ok(receipts)
    }

    /// With `locks`, every slice has an outcome.
    async fn take_all(
        self: &Arc<Self>,
        slices: &[Arc<Checked>],
        locks: bool,
    ) -> Result<Vec<Outcome>> {
        let logs = Vec::from_iter(slices.iter().map(|slice| slice.log().clone()));
        let logs = &logs[..];
        let attempt = |is_starved: bool| async move {
            let client = self.client().await?;
            let work = self.try_taking(&client, slices, logs);
            if locks || is_starved {
                frames::holding(&client, logs, work).await
            } else {
                work.await
            }
        };
        let (outcomes, changed) = self.pool.patiently(Wanted::Logs(logs), attempt).await?;
        self.note_changed(changed);
        Ok(outcomes)
    }

    async fn try_taking(
        &self,
        client: &Client,
        slices: &[Arc<Checked>],
        logs: &[LogId],
    ) -> Result<Option<(Vec<Outcome>, Vec<LogId>)>> {
        let mut needed = Vec::from_iter(logs.iter().map(|log| self.amendment_log_of(log)));
        needed.extend_from_slice(logs);
        let found = frames::find(client, self.origin, &needed).await?;
        let (writes, destroyed, mut outcomes) = (Writes::default(), Vec::new(), Vec::new());
        let mut delivery = Delivery { store: self, client, found, writes, destroyed };
        for slice in slices {
            match delivery.take(slice.clone()).await {
                // A statement has failed, and with it every slice.
                Err(error @ (Error::Io { .. } | Error::Busy { .. })) => return Err(error),
                outcome => outcomes.push(outcome.transpose()),
            }
        }
        let Some(changed) = delivery.writes.store(client, self.origin).await? else {
            return Ok(None);
        };
        if !delivery.destroyed.is_empty() {
            tables::purge_and_commit(client, &delivery.destroyed).await?;
        }
        Ok(Some((outcomes, changed)))
    }
}

impl Delivery<'_> {
    async fn take(&mut self, slice: Arc<Checked>) -> Result<Option<Receipt>> {
        let (mut log, own) =
            (self.found.log(slice.log())?, self.store.amendment_log_of(slice.log()));
        let amendment_log = match self.found.size(&own)? {
            0 => Vec::new(),
            _ => frames::records(&frames::frames(self.client, &own, 0).await?)?,
        };
        let (change, is_whole) = match slice.fit(&log.state.end, &amendment_log)? {
            Fit::Settled(receipt) => return Ok(Some(receipt)),
            Fit::Extends(_) if log.id.origin == self.store.origin => return Err(slice.not_ours()),
            Fit::Extends(_) if log.is_damaged => return Ok(Some(Receipt::WantsWhole)),
            Fit::Extends(change) => (Some(change), false),
            Fit::Overlaps if !self.client.is_in_transaction() => return Ok(None),
            Fit::Overlaps => (self.merge(&log, slice, amendment_log).await?, true),
        };
        let Some(Change { frames, before, after, has_replaced, receipt }) = change else {
            return Ok(Some(Receipt::Known));
        };
        let amendments = [before, after].concat();
        if !amendments.is_empty() {
            self.writes.append(&mut self.found.log(&own)?, amendments)?;
        }
        match is_whole {
            true => self.writes.replace(&mut log, &frames)?,
            false => frames.iter().try_for_each(|frame| self.writes.push(&mut log, frame))?,
        }
        self.destroyed.extend(has_replaced.then_some(log.id));
        Ok(Some(receipt))
    }

    /// Merges a whole copy into the log, or restores a damaged log from it.
    async fn merge(
        &self,
        log: &Log,
        slice: Arc<Checked>,
        amendment_log: Vec<Record>,
    ) -> Result<Option<Change>> {
        let (is_own, size) = (log.id.origin == self.store.origin, log.state.end.size());
        match frames::frames(self.client, &log.id, 0).await {
            Ok(held) => return blocking(move || slice.merge(&held, &amendment_log, is_own)).await,
            Err(Error::Damaged(_)) => {}
            Err(error) => return Err(error),
        }
        let ledger = Ledger::new(self.store.origin, ledger::pages(self.client).await?.0);
        let heads = ledger.heads(u64::MAX).remove(&log.id).unwrap_or_default();
        let (rows, _) = frames::stored(self.client, &log.id, 0).await?;
        let readable = Vec::from_iter(rows.iter().filter_map(|row| row.decode(&log.id).ok()));
        let known = (size, heads.into_iter().max_by_key(|head| head.size));
        blocking(move || slice.restore(known, &readable, &amendment_log, is_own).map(Some)).await
    }
}
