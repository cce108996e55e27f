//! Destroys payloads, repairs damage and makes backups, for the PostgreSQL store.

use std::path::PathBuf;
use std::sync::Arc;

use turnseal_core::{LogId, Origin};

use super::client::Client;
use super::frames::{self, Stored, id_of, sized};
use super::retry::Wanted;
use super::writes::Writes;
use super::{PostgresBackend, ledger, tables};
use crate::files::{Backup, is_right_chunk};
use crate::merkle::Frontier;
use crate::sealed::Sealed;
use crate::threads::blocking;
use crate::{Chunk, Damage, Destroy, Error, LogCheck, Repairs, Result, Scrubbed, SignOff, frame};

impl PostgresBackend {
    pub(super) async fn destroy(
        self: Arc<Self>,
        id: LogId,
        which: Destroy,
        sign_off: SignOff,
    ) -> Result<()> {
        let (store, which, sign_off) = (&self, &which, &sign_off);
        let (id, logs) = (&id, std::slice::from_ref(&id));
        // It locks first, or a session that is being written could never be redacted.
        let attempt = |_| async move {
            let client = store.client().await?;
            let work = store.try_destroying(&client, id, which.clone(), sign_off.clone());
            frames::holding(&client, logs, work).await
        };
        self.note_changed(vec![self.pool.patiently(Wanted::Logs(logs), attempt).await?]);
        Ok(())
    }

    /// Returns the log that got the amendment.
    async fn try_destroying(
        &self,
        client: &Client,
        id: &LogId,
        which: Destroy,
        sign_off: SignOff,
    ) -> Result<Option<LogId>> {
        let (old, of) = (frames::frames(client, id, 0).await?, id.clone());
        let (new, amendment) = blocking(move || which.apply(&of, &old, &sign_off)).await?;
        let (own, mut writes) = (self.amendment_log_of(id), Writes::default());
        let found = frames::find(client, self.origin, &[id.clone(), own.clone()]).await?;
        let mut log = found.log(id)?;
        writes.replace(&mut log, &new)?;
        if id.origin != self.origin {
            log = found.log(&own)?;
        }
        writes.append(&mut log, vec![amendment])?;
        if writes.store(client, self.origin).await?.is_none() {
            return Ok(None);
        }
        tables::purge_and_commit(client, std::slice::from_ref(id)).await?;
        Ok(Some(log.id))
    }

    /// Destroying has already emptied the cache. Old row versions and the write-ahead log remain
    /// until the server reuses them.
    pub(super) async fn scrub(self: Arc<Self>) -> Result<Scrubbed> {
        const ASK: &str = "select from turnseal.store where is_unscrubbed";
        const CLEAR: &str = "update turnseal.store set is_unscrubbed = false";
        let client = self.client().await?;
        let lingers = client.query_opt(ASK, &[]).await?.is_some();
        if lingers {
            client.batch(CLEAR).await?;
        }
        Ok(Scrubbed { had_aside: false, lingers })
    }

    pub(super) async fn repair(self: Arc<Self>, sign_off: SignOff) -> Result<Repairs> {
        const CLEAR: &str =
            "update turnseal.store set epoch = epoch + 1; delete from turnseal.cache";
        let logs = self.clone().survey().await?.logs;
        let (ledger, lost) = self.repair_ledger().await?;
        let mut repairs = Repairs { lost, mended: Vec::new() };
        let mut confirmed = std::collections::HashMap::new();
        let mut entries = ledger.entries;
        entries.sort_by_key(|entry| entry.frontier.size());
        confirmed.extend(entries.into_iter().map(|entry| (entry.log, entry.frontier)));
        for found in logs {
            let (store, id, logs) = (&self, &found.log, std::slice::from_ref(&found.log));
            let sign_off = (id.origin == self.origin).then_some(&sign_off);
            let confirmed = confirmed.get(id);
            let attempt = |_| async move {
                let client = store.client().await?;
                let work = repair_log(&client, store.origin, id, confirmed.cloned(), sign_off);
                frames::holding(&client, logs, work).await
            };
            let (done, changed) = self.pool.patiently(Wanted::Logs(logs), attempt).await?;
            repairs.mended.extend(done.mended);
            repairs.lost.extend(done.lost);
            self.note_changed(changed);
        }
        self.client().await?.batch(CLEAR).await?;
        Ok(repairs)
    }

    pub(super) async fn backup(self: Arc<Self>, folder: PathBuf) -> Result<()> {
        let client = self.client().await?;
        client.transaction(self.copy(&client, folder)).await
    }

    /// Only a change of the schema waits for it, or makes it wait.
    async fn copy(&self, snapshot: &Client, folder: PathBuf) -> Result<()> {
        let limit = self.patience().limit().as_millis().clamp(1, i32::MAX as u128);
        let mode = "set transaction isolation level repeatable read, read only";
        snapshot.batch(&format!("{mode}; set local lock_timeout = {limit}")).await?;
        let format = super::schema::format(snapshot).await?;
        let (origin, pages) = (self.origin, ledger::pages(snapshot).await?.0);
        let backup = Arc::new(blocking(move || Backup::begin(&folder, origin, pages)).await?);
        for row in snapshot
            .query("select origin, name, size from turnseal.logs where size > 0", &[])
            .await?
        {
            let ((log, _), backup) = (sized(&row)?, backup.clone());
            let (rows, _) = frames::stored(snapshot, &log, 0).await?;
            blocking(move || backup.add(&log, rows.iter().map(|row| &row.frame[..]))).await?;
        }
        blocking(move || backup.finish(format)).await
    }
}

/// Corrects single bad bytes, and writes gaps for lost records. Without `sign_off` the log is
/// another store's, and is flagged for the next push to replace. Returns what it did, and the log
/// if that changed.
async fn repair_log(
    client: &Client,
    origin: Origin,
    id: &LogId,
    confirmed: Option<Frontier>,
    sign_off: Option<&SignOff>,
) -> Result<Option<(Repairs, Vec<LogId>)>> {
    const FLAG: &str = "update turnseal.logs set is_damaged = true where id = $1";
    let row = frames::find(client, origin, std::slice::from_ref(id)).await?;
    let found = match row.log(id) {
        Err(Error::Damaged(_)) => None,
        log => Some(log?.state.end),
    };
    let (rows, size) = frames::stored(client, id, 0).await?;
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
        return Ok(Some(Default::default()));
    }
    if sign_off.is_none() && !lost.is_empty() {
        client.query(FLAG, &[&id_of(id)]).await?;
        return Ok(Some((Repairs { lost, mended: Vec::new() }, Vec::new())));
    }
    let (mut log, mut writes) = (row.emptied(id)?, Writes::default());
    writes.replace(&mut log, &frames)?;
    if let Some(sign_off) = sign_off.filter(|_| !lost.is_empty()) {
        writes.append(&mut log, log_check.owed(sign_off))?;
    }
    Ok(writes.store(client, origin).await?.map(|changed| (Repairs { lost, mended }, changed)))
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
