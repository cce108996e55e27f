//! Appends to a log: it reads the log's end, and writes after it unless the log has changed.

use std::ops::Range;
use std::sync::Arc;

use turnseal_core::{LogId, Seq};

use super::client::Client;
use super::frames::{self, id_of};
use super::retry::Wanted;
use super::writes::Writes;
use super::{PostgresBackend, locks};
use crate::chunk::Keyed;
use crate::threads::{blocking, locked};
use crate::{Append, Chunk, Result};

/// Below this size, hashing and compressing in place is faster than waking another thread.
const INLINE_BYTES: u64 = 16 << 10;

impl PostgresBackend {
    pub(super) async fn append(self: Arc<Self>, append: Append) -> Result<Range<Seq>> {
        append.check_limits()?;
        let id = LogId { origin: self.origin, name: append.name.clone() };
        let (store, append, id, logs) = (&self, &append, &id, std::slice::from_ref(&id));
        let attempt = |is_starved| async move {
            let client = store.client().await?;
            let work = store.try_append(&client, id, append);
            if is_starved { frames::holding(&client, logs, work).await } else { work.await }
        };
        let (seqs, changed) = self.pool.patiently(Wanted::Logs(logs), attempt).await?;
        self.note_changed(changed);
        Ok(seqs)
    }

    async fn try_append(
        &self,
        client: &Client,
        id: &LogId,
        append: &Append,
    ) -> Result<Option<(Range<Seq>, Vec<LogId>)>> {
        let mut log = frames::find(client, self.origin, std::slice::from_ref(id)).await?.log(id)?;
        if let Some(fence) = &append.fence {
            locks::check(client, fence).await?;
        }
        let (key, first) = (append.hashed_key(), log.state.end.size());
        if let Some(key) = key
            && let Some(seqs) = keyed(client, id, key).await?
        {
            return Ok(Some((seqs, Vec::new())));
        }
        let seqs = append.check_place(first, log.state.is_closed)?;
        if seqs.is_empty() {
            return Ok(Some((seqs, Vec::new())));
        }
        let (bytes, was_closed) = (append.stored_bytes(), log.state.is_closed);
        let empty = match append.seal {
            true => Chunk::open(id.clone(), log.state.end.clone())?,
            false => log.state.next_chunk(id, bytes)?,
        };
        let key = key.map(|key| Keyed { key, records: seqs.clone() });
        let (records, keys) = (append.records.clone(), Vec::from_iter(key.clone()));
        let seal = move || Chunk { records, ..empty }.seal(keys, was_closed);
        let sealed = if bytes < INLINE_BYTES { seal()? } else { blocking(seal).await? };
        let mut writes = Writes::default();
        (writes.fence, writes.key) = (append.fence.clone(), key);
        writes.push(&mut log, &sealed)?;
        Ok(writes.store(client, self.origin).await?.map(|changed| (seqs, changed)))
    }

    pub(super) fn note_changed(self: &Arc<Self>, logs: Vec<LogId>) {
        if !logs.is_empty() {
            locked(&self.unconfirmed).extend(logs);
            self.announce();
        }
    }
}

async fn keyed(client: &Client, log: &LogId, key: [u8; 16]) -> Result<Option<Range<Seq>>> {
    const FIND: &str = "select first, next from turnseal.keys where log = $1 and key = $2";
    let Some(row) = client.query_opt(FIND, &[&id_of(log), &&key[..]]).await? else {
        return Ok(None);
    };
    let (first, next): (i64, i64) = (row.try_get(0)?, row.try_get(1)?);
    Ok(Some(first as u64..next as u64))
}
