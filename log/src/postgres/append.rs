//! Appends to a log in one transaction, which locks the log's row.

use std::ops::Range;
use std::sync::Arc;

use deadpool_postgres::Transaction;
use turnseal_core::{LogId, Seq};

use super::frames::{self, Writes, id_of};
use super::{PostgresBackend, locks};
use crate::chunk::Keyed;
use crate::threads::{blocking, locked};
use crate::{Append, Chunk, Error, Result};

/// Below this size, hashing and compressing in place is faster than waking another thread.
const INLINE_BYTES: u64 = 16 << 10;

impl PostgresBackend {
    pub(super) async fn append(self: Arc<Self>, append: Append) -> Result<Range<Seq>> {
        append.check_limits()?;
        let id = LogId { origin: self.origin, name: append.name.clone() };
        let mut client = self.client().await?;
        let change = client.transaction().await?;
        let (mut log, ()) =
            tokio::try_join!(frames::lock_one(&change, &id), self.check_origin(&change))?;
        if let Some(fence) = &append.fence {
            locks::check(&change, fence).await?;
        }
        let (key, first) = (append.hashed_key(), log.state.end.size());
        if let Some(key) = key
            && let Some(seqs) = keyed(&change, &id, key).await?
        {
            return Ok(seqs);
        }
        let seqs = append.check_place(first, log.state.is_closed)?;
        if seqs.is_empty() {
            return Ok(seqs);
        }
        let (bytes, was_closed) = (append.stored_bytes(), log.state.is_closed);
        let empty = match append.seal {
            true => Chunk::open(id.clone(), log.state.end.clone())?,
            false => log.state.next_chunk(&id, bytes)?,
        };
        let keys = Vec::from_iter(key.map(|key| Keyed { key, records: seqs.clone() }));
        let seal = move || Chunk { records: append.records, ..empty }.seal(keys, was_closed);
        let sealed = if bytes < INLINE_BYTES { seal()? } else { blocking(seal).await? };
        if let Some(key) = key {
            let insert =
                change.prepare_cached("insert into turnseal.keys values ($1, $2, $3, $4)").await?;
            change
                .execute(
                    &insert,
                    &[&id_of(&id), &&key[..], &(seqs.start as i64), &(seqs.end as i64)],
                )
                .await?;
        }
        let mut writes = Writes::default();
        writes.push(&mut log, &sealed)?;
        writes.commit(change).await?;
        self.note_changed([id]);
        Ok(seqs)
    }

    /// Fails if the schema was dropped and another store created in it since this one was opened.
    pub(super) async fn check_origin(&self, change: &Transaction<'_>) -> Result<()> {
        let find = change.prepare_cached("select from turnseal.store where origin = $1").await?;
        let replaced = || Error::Moved { place: self.address.place.clone(), cause: "replaced" };
        change.query_opt(&find, &[&&self.origin.0[..]]).await?.map(drop).ok_or_else(replaced)
    }

    pub(super) fn note_changed(self: &Arc<Self>, logs: impl IntoIterator<Item = LogId>) {
        locked(&self.unconfirmed).extend(logs);
        self.announce();
    }
}

async fn keyed(change: &Transaction<'_>, log: &LogId, key: [u8; 16]) -> Result<Option<Range<Seq>>> {
    let find = change
        .prepare_cached("select first, next from turnseal.keys where log = $1 and key = $2")
        .await?;
    let Some(row) = change.query_opt(&find, &[&id_of(log), &&key[..]]).await? else {
        return Ok(None);
    };
    let (first, next): (i64, i64) = (row.try_get(0)?, row.try_get(1)?);
    Ok::<_, Error>(Some(first as u64..next as u64))
}
