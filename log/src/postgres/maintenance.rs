//! Destroys payloads, repairs damage and makes backups, for the PostgreSQL store.

use std::path::PathBuf;
use std::sync::Arc;

use deadpool_postgres::Transaction;
use turnseal_core::LogId;

use super::frames::{self, Log, Stored, Writes, id_of, sized};
use super::{PostgresBackend, ledger, snapshot, tables};
use crate::files::{Backup, is_right_chunk};
use crate::ledger::paged;
use crate::merkle::Frontier;
use crate::sealed::Sealed;
use crate::threads::blocking;
use crate::{
    Chunk, Damage, Destroy, Error, Ledger, LogCheck, Repairs, Result, Scrubbed, SignOff, frame,
};

impl PostgresBackend {
    pub(super) async fn destroy(
        self: Arc<Self>,
        id: LogId,
        which: Destroy,
        sign_off: SignOff,
    ) -> Result<()> {
        let mut client = self.client().await?;
        let change = client.transaction().await?;
        let mut log = frames::lock_one(&change, &id).await?;
        let (old, of) = (frames::frames(&change, &id, 0).await?, id.clone());
        let (new, amendment) = blocking(move || which.apply(&of, &old, &sign_off)).await?;
        let mut writes = Writes::default();
        writes.replace(&change, &mut log, &new).await?;
        if id.origin != self.origin {
            log = frames::lock_one(&change, &self.amendment_log_of(&id)).await?;
        }
        writes.append(&mut log, vec![amendment])?;
        tables::purge(&change, &[id]).await?;
        writes.commit(change).await?;
        self.note_changed([log.id]);
        Ok(())
    }

    /// Destroying has already emptied the cache. Old row versions and the write-ahead log remain
    /// until the server reuses them.
    pub(super) async fn scrub(self: Arc<Self>) -> Result<Scrubbed> {
        let clear = "update turnseal.store set is_unscrubbed = false where is_unscrubbed";
        Ok(Scrubbed {
            had_aside: false,
            lingers: self.client().await?.execute(clear, &[]).await? > 0,
        })
    }

    pub(super) async fn repair(self: Arc<Self>, sign_off: SignOff) -> Result<Repairs> {
        let (mut repairs, logs) = (Repairs::default(), self.clone().survey().await?.logs);
        let mut client = self.client().await?;
        let change = client.transaction().await?;
        let ledger = self.repair_ledger(&change, &mut repairs).await?;
        change.commit().await?;
        let mut confirmed = std::collections::HashMap::new();
        let mut entries = ledger.entries;
        entries.sort_by_key(|entry| entry.frontier.size());
        confirmed.extend(entries.into_iter().map(|entry| (entry.log, entry.frontier)));
        for id in logs.into_iter().map(|found| found.log) {
            let (change, confirmed) = (client.transaction().await?, confirmed.remove(&id));
            let sign_off = (id.origin == self.origin).then_some(&sign_off);
            if repair_log(change, &id, confirmed, sign_off, &mut repairs).await? {
                self.note_changed([id]);
            }
        }
        client
            .batch_execute(
                "update turnseal.store set epoch = epoch + 1; delete from turnseal.cache",
            )
            .await?;
        Ok(repairs)
    }

    /// Drops lost entries and rehashes the rest, so that later checkpoints fail and new ones can be
    /// made.
    async fn repair_ledger(
        &self,
        change: &Transaction<'_>,
        repairs: &mut Repairs,
    ) -> Result<Ledger> {
        ledger::lock(change).await?;
        let (pages, mut damage) = ledger::pages(change).await?;
        let found = Ledger::new(self.origin, pages);
        damage.extend(found.damage().cloned());
        if !damage.is_empty() {
            change
                .batch_execute("delete from turnseal.ledger; delete from turnseal.confirmed")
                .await?;
            ledger::insert(change, paged(self.origin, Frontier::default(), &found.entries)).await?;
            repairs.lost.extend(damage);
        }
        Ok(found)
    }

    pub(super) async fn backup(self: Arc<Self>, folder: PathBuf) -> Result<()> {
        let mut client = self.client().await?;
        let snapshot = snapshot(&mut client).await?;
        let format = super::schema::format(&snapshot).await?;
        let (origin, pages) = (self.origin, ledger::pages(&snapshot).await?.0);
        let backup = Arc::new(blocking(move || Backup::begin(&folder, origin, pages)).await?);
        for row in snapshot
            .query("select origin, name, size from turnseal.logs where size > 0", &[])
            .await?
        {
            let ((log, _), backup) = (sized(&row)?, backup.clone());
            let (rows, _) = frames::stored(&snapshot, &log, 0).await?;
            blocking(move || backup.add(&log, rows.iter().map(|row| &row.frame[..]))).await?;
        }
        blocking(move || backup.finish(format)).await
    }
}

/// Corrects single bad bytes, and writes gaps for lost records. Without `sign_off` the log is
/// another store's, and is flagged for the next push to replace. Returns whether the log changed.
async fn repair_log(
    change: Transaction<'_>,
    id: &LogId,
    confirmed: Option<Frontier>,
    sign_off: Option<&SignOff>,
    repairs: &mut Repairs,
) -> Result<bool> {
    let found = match frames::lock_one(&change, id).await {
        Err(Error::Damaged(_)) => None,
        locked => Some(locked?.state.end),
    };
    let (rows, size) = frames::stored(&change, id, 0).await?;
    let (mut frames, mut mended, mut lost) = (Vec::<Sealed>::new(), Vec::new(), Vec::new());
    let (mut log_check, mut end) = (LogCheck::new(id.clone(), Vec::new()), Frontier::default());
    let mut skip_to = |frames: &mut Vec<Sealed>, log_check: &mut LogCheck, from, to| {
        let gap = Chunk::gap(id.clone(), from, to);
        if gap.is_gap() {
            lost.push(Damage::missing(id, gap.seqs()));
            log_check.check(&gap);
            frames.push(gap.seal_after(Vec::new(), frames)?);
        }
        Ok::<_, Error>(())
    };
    for row in rows {
        let Some((sealed, chunk)) = readable(id, row, &mut mended)? else { continue };
        skip_to(&mut frames, &mut log_check, end, sealed.meta.opening.start.clone())?;
        log_check.check(&chunk);
        end = sealed.meta.end.clone();
        frames.push(sealed);
    }
    let known = [confirmed, found.clone(), Some(end.clone())]
        .into_iter()
        .flatten()
        .max_by_key(Frontier::size);
    skip_to(&mut frames, &mut log_check, end.clone(), known.unwrap_or_default().padded(size))?;
    if lost.is_empty() && mended.is_empty() && found == Some(end) {
        return Ok(false);
    }
    let mut log = Log { id: id.clone(), state: Default::default(), is_damaged: false };
    let (mut writes, is_left) = (Writes::default(), sign_off.is_none() && !lost.is_empty());
    if is_left {
        change
            .execute("update turnseal.logs set is_damaged = true where id = $1", &[&id_of(id)])
            .await?;
    } else {
        writes.replace(&change, &mut log, &frames).await?;
        repairs.mended.extend(mended);
    }
    if let Some(sign_off) = sign_off.filter(|_| !lost.is_empty()) {
        writes.append(&mut log, log_check.owed(sign_off))?;
    }
    repairs.lost.extend(lost);
    writes.commit(change).await.map(|()| !is_left)
}

fn readable(log: &LogId, row: Stored, mended: &mut Vec<Damage>) -> Result<Option<(Sealed, Chunk)>> {
    let open =
        |row: &Stored| row.decode(log).and_then(|sealed| Ok((sealed.clone(), sealed.open()?)));
    match open(&row) {
        Err(Error::Damaged(damage)) => {
            let mut bytes = row.frame.to_vec();
            frame::correct(&mut bytes, is_right_chunk);
            let corrected = open(&Stored { frame: bytes.into(), ..row }).ok();
            mended.extend(corrected.is_some().then_some(*damage));
            Ok(corrected)
        }
        opened => opened.map(Some),
    }
}
