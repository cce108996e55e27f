//! Reads and writes the rows of the tables `logs` and `frames`.

use std::collections::HashMap;
use std::ops::Range;

use bincode::Options;
use bytes::Bytes;
use deadpool_postgres::{GenericClient, Transaction};
use serde::{Deserialize, Serialize};
use tokio_postgres::Row;
use turnseal_core::{LogId, Origin, Record, Seq};

use crate::chunk::{Keyed, Opening, TAIL_BYTES_MAX};
use crate::leaf::{Seed, stem};
use crate::merkle::Frontier;
use crate::sealed::{Sealed, join, pieces};
use crate::{Chunk, Damage, Nature, Result, frame};

/// A tail's rows are merged into one when there are this many.
const TAIL_ROWS_MAX: u32 = 64;

/// A log's row, locked until the transaction ends.
pub(super) struct Log {
    pub(super) id: LogId,
    pub(super) state: State,
    pub(super) is_damaged: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct State {
    pub(super) end: Frontier,
    pub(super) is_closed: bool,
    tail: Option<Tail>,
}

/// The last chunk, while further frames can still continue it with the same seed.
#[derive(Clone, Serialize, Deserialize)]
struct Tail {
    seed: Seed,
    first: Seq,
    bytes: u64,
    rows: u32,
}

/// A row of `frames`.
pub(super) struct Stored {
    pub(super) seqs: Range<Seq>,
    pub(super) frame: Bytes,
}

/// New rows of `frames`.
#[derive(Default)]
struct Columns {
    logs: Vec<Vec<u8>>,
    chunks: Vec<i64>,
    firsts: Vec<i64>,
    nexts: Vec<i64>,
    frames: Vec<Vec<u8>>,
}

/// The pending writes of a transaction, batched into two statements for any number of logs.
#[derive(Default)]
pub(super) struct Writes {
    frames: Columns,
    logs: HashMap<Vec<u8>, State>,
    /// Chunks whose rows are to be merged.
    joins: Vec<(LogId, Seq)>,
}

pub(super) fn id_of(log: &LogId) -> Vec<u8> {
    stem(log).to_vec()
}

pub(super) fn origin_of(bytes: &[u8]) -> Result<Origin> {
    let wrong = |_| Damage::new(Nature::Rewrite, "an origin in the database is not 16 bytes long");
    Ok(Origin(bytes.try_into().map_err(wrong)?))
}

/// The log and size of a row that has `origin`, `name` and `size`.
pub(super) fn sized(row: &Row) -> Result<(LogId, u64)> {
    let name = String::from_utf8_lossy(row.try_get("name")?).into_owned();
    Ok((
        LogId { origin: origin_of(row.try_get("origin")?)?, name },
        row.try_get::<_, i64>("size")? as u64,
    ))
}

impl State {
    /// From a row that has `state` and `size`.
    pub(super) fn of(log: &LogId, row: &Row) -> Result<Self> {
        let (bytes, size): (&[u8], i64) = (row.try_get("state")?, row.try_get("size")?);
        let state = if bytes.is_empty() {
            Some(Self::default())
        } else {
            frame::codec().deserialize(bytes).ok()
        };
        let is_sound = |state: &Self| state.end.is_sound() && state.end.size() == size as u64;
        let cause = "the log's row in the database is not as it was written";
        Ok(state.filter(is_sound).ok_or(Damage::of(log, 0..size as u64, Nature::Rewrite, cause))?)
    }

    /// An empty chunk for the next `bytes` of records. It continues the tail if they fit there.
    pub(super) fn next_chunk(&self, log: &LogId, bytes: u64) -> Result<Chunk> {
        match self.tail.as_ref().filter(|tail| tail.bytes + bytes <= TAIL_BYTES_MAX) {
            Some(Tail { seed, .. }) => Ok(Chunk::empty(Opening {
                log: log.clone(),
                seed: Some(*seed),
                start: self.end.clone(),
            })),
            None => Chunk::open(log.clone(), self.end.clone()),
        }
    }
}

/// Locks the rows of logs, making those that are absent. Taking them in one order rules out deadlock.
pub(super) async fn lock(
    change: &Transaction<'_>,
    logs: &[LogId],
) -> Result<HashMap<LogId, Result<Log>>> {
    const MAKE: &str = "
        insert into turnseal.logs (id, origin, name)
        select * from unnest($1::bytea[], $2::bytea[], $3::bytea[]) order by 1 on conflict do nothing";
    const TAKE: &str = "
        select origin, name, size, state, is_damaged from turnseal.logs
        where id = any($1) order by id for update";
    let ids: Vec<_> = logs.iter().map(id_of).collect();
    let origins: Vec<_> = logs.iter().map(|log| &log.origin.0[..]).collect();
    let names: Vec<_> = logs.iter().map(|log| log.name.as_bytes()).collect();
    change.execute(&change.prepare_cached(MAKE).await?, &[&ids, &origins, &names]).await?;
    let rows = change.query(&change.prepare_cached(TAKE).await?, &[&ids]).await?;
    let log = |row: &Row| {
        let ((id, _), is_damaged) = (sized(row)?, row.try_get("is_damaged")?);
        Ok((id.clone(), State::of(&id, row).map(|state| Log { id, state, is_damaged })))
    };
    rows.iter().map(log).collect()
}

pub(super) async fn lock_one(change: &Transaction<'_>, log: &LogId) -> Result<Log> {
    let locked = lock(change, std::slice::from_ref(log)).await?.remove(log);
    locked.unwrap_or_else(|| Err(Damage::missing(log, 0..1).into()))
}

impl Stored {
    pub(super) fn of(row: &Row) -> Result<Self> {
        let (first, next): (i64, i64) = (row.try_get("first")?, row.try_get("next")?);
        Ok(Self {
            seqs: first as u64..next as u64,
            frame: Bytes::copy_from_slice(row.try_get("frame")?),
        })
    }

    pub(super) fn decode(&self, log: &LogId) -> Result<Sealed> {
        frame::check_version(&self.frame, &log.name)?;
        let fail = |nature, cause| Err(Damage::of(log, self.seqs.clone(), nature, cause).into());
        match Sealed::decode(self.frame.clone()) {
            Some(sealed) if sealed.seqs() == self.seqs => Ok(sealed),
            Some(_) => fail(Nature::Rewrite, "their row in the database holds another frame"),
            None => fail(Nature::Accident, "their frame in the database fails its CRC"),
        }
    }
}

/// The rows that hold a log's records from `from` on, and its size at the same moment.
pub(super) async fn stored(
    client: &impl GenericClient,
    log: &LogId,
    from: Seq,
) -> Result<(Vec<Stored>, u64)> {
    const READ: &str = "
        select size, first, next, frame from turnseal.logs
        left join turnseal.frames on log = $1 and next > $2 where id = $1 order by first";
    let rows =
        client.query(&client.prepare_cached(READ).await?, &[&id_of(log), &(from as i64)]).await?;
    with_size(rows)
}

fn with_size(rows: Vec<Row>) -> Result<(Vec<Stored>, u64)> {
    let size = rows.first().map_or(Ok(0), |row| row.try_get::<_, i64>("size"))?;
    let is_frame = |row: &Row| row.try_get::<_, i64>("first").is_ok();
    Ok((
        rows.into_iter().filter(is_frame).map(|row| Stored::of(&row)).collect::<Result<_>>()?,
        size as u64,
    ))
}

/// The frames that hold the records from `from` on. It fails if one is lost.
pub(super) async fn frames(
    client: &impl GenericClient,
    log: &LogId,
    from: Seq,
) -> Result<Vec<Sealed>> {
    let (rows, size) = stored(client, log, from).await?;
    let frames = rows.iter().map(|row| row.decode(log)).collect::<Result<Vec<_>>>()?;
    crate::sealed::check_unbroken(log, &frames, from..size).map(|()| frames)
}

pub(super) async fn records(client: &impl GenericClient, log: &LogId) -> Result<Vec<Record>> {
    let chunks =
        frames(client, log, 0).await?.iter().map(Sealed::open).collect::<Result<Vec<_>>>()?;
    Ok(chunks.into_iter().flat_map(|chunk| chunk.records).collect())
}

/// The valid frames of the chunk that holds record `seq`; none past the end of the log.
pub(super) async fn around(
    client: &impl GenericClient,
    log: &LogId,
    seq: Seq,
) -> Result<Vec<Sealed>> {
    const READ: &str = "
        select size, first, next, frame from turnseal.logs
        left join turnseal.frames on log = $1 and $2 < size
            and chunk = (select max(chunk) from turnseal.frames where log = $1 and chunk <= $2)
        where id = $1 order by first";
    const NEXT: &str = "select min(first) from turnseal.frames where log = $1 and first > $2";
    let (id, at) = (id_of(log), i64::try_from(seq).unwrap_or(i64::MAX));
    let (rows, size) =
        with_size(client.query(&client.prepare_cached(READ).await?, &[&id, &at]).await?)?;
    if seq >= size {
        return Ok(Vec::new());
    }
    let mut sound = Vec::new();
    for row in &rows {
        match row.decode(log) {
            Ok(sealed) => sound.push(sealed),
            Err(error) if row.seqs.contains(&seq) => return Err(error),
            Err(_) => {}
        }
    }
    if let Some(found) =
        pieces(&sound).find(|run| run.iter().any(|piece| piece.seqs().contains(&seq)))
    {
        return Ok(found.to_vec());
    }
    let next: Option<i64> = client.query_one(NEXT, &[&id, &at]).await?.try_get(0)?;
    Err(Damage::missing(log, seq..next.map_or(size, |next| next as u64)).into())
}

impl Writes {
    /// Adds a frame after the log's last.
    pub(super) fn push(&mut self, log: &mut Log, sealed: &Sealed) -> Result<()> {
        let (meta, seqs) = (&sealed.meta, sealed.seqs());
        let goes_on =
            |tail: &Tail| Some(tail.seed) == meta.opening.seed && tail.bytes <= TAIL_BYTES_MAX;
        if let Some(ended) =
            log.state.tail.take_if(|tail| !goes_on(tail)).filter(|tail| tail.rows > 1)
        {
            self.joins.push((log.id.clone(), ended.first));
        }
        let begun =
            meta.opening.seed.map(|seed| Tail { seed, first: seqs.start, bytes: 0, rows: 0 });
        let mut tail = log.state.tail.take().or(begun);
        if let Some(tail) = &mut tail {
            (tail.bytes, tail.rows) = (tail.bytes + u64::from(meta.plain_bytes), tail.rows + 1);
            if tail.rows == TAIL_ROWS_MAX {
                self.joins.push((log.id.clone(), tail.first));
                tail.rows = 1;
            }
        }
        self.add_row(&log.id, tail.as_ref().map_or(seqs.start, |tail| tail.first), sealed)?;
        log.state = State { end: meta.end.clone(), is_closed: meta.is_closed, tail };
        self.logs.insert(id_of(&log.id), log.state.clone());
        Ok(())
    }

    /// Adds a chunk of new records.
    pub(super) fn append(&mut self, log: &mut Log, records: Vec<Record>) -> Result<()> {
        let chunk = Chunk { records, ..Chunk::open(log.id.clone(), log.state.end.clone())? };
        self.push(log, &chunk.seal(Vec::<Keyed>::new(), log.state.is_closed)?)
    }

    /// Puts `frames` in place of all that the log has.
    pub(super) async fn replace(
        &mut self,
        change: &Transaction<'_>,
        log: &mut Log,
        frames: &[Sealed],
    ) -> Result<()> {
        let id = id_of(&log.id);
        change.execute("delete from turnseal.frames where log = $1", &[&id]).await?;
        change.execute("update turnseal.logs set is_damaged = false where id = $1", &[&id]).await?;
        log.state = State::default();
        frames.iter().try_for_each(|frame| self.push(log, frame))
    }

    fn add_row(&mut self, log: &LogId, chunk: Seq, sealed: &Sealed) -> Result<()> {
        let Columns { logs, chunks, firsts, nexts, frames } = &mut self.frames;
        logs.push(id_of(log));
        chunks.push(chunk as i64);
        firsts.push(sealed.seqs().start as i64);
        nexts.push(sealed.seqs().end as i64);
        frames.push(sealed.encode()?);
        Ok(())
    }

    async fn insert_rows(&mut self, change: &Transaction<'_>) -> Result<()> {
        const INSERT: &str = "
            insert into turnseal.frames
            select * from unnest($1::bytea[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bytea[])";
        /// A message to the server holds 1 GiB at most.
        const STATEMENT_BYTES: usize = 64 << 20;
        let Columns { logs, chunks, firsts, nexts, frames } = std::mem::take(&mut self.frames);
        let (mut start, mut bytes) = (0, 0);
        for (at, frame) in frames.iter().enumerate() {
            bytes += frame.len();
            if bytes >= STATEMENT_BYTES || at + 1 == frames.len() {
                let (insert, run) = (change.prepare_cached(INSERT).await?, start..=at);
                let places = (&chunks[run.clone()], &firsts[run.clone()], &nexts[run.clone()]);
                let (logs, frames) = (&logs[run.clone()], &frames[run]);
                change.execute(&insert, &[&logs, &places.0, &places.1, &places.2, &frames]).await?;
                (start, bytes) = (at + 1, 0);
            }
        }
        Ok(())
    }

    /// Writes it all, and commits.
    pub(super) async fn commit(mut self, change: Transaction<'_>) -> Result<()> {
        const UPDATE: &str = "
            update turnseal.logs
            set size = new.size, state = new.state, version = version + 1, changed = pg_current_xact_id()
            from unnest($1::bytea[], $2::bigint[], $3::bytea[]) as new (id, size, state)
            where logs.id = any($1) and logs.id = new.id";
        self.insert_rows(&change).await?;
        self.joins.dedup();
        for (log, chunk) in std::mem::take(&mut self.joins) {
            self.join(&change, &log, chunk).await?;
        }
        self.insert_rows(&change).await?;
        let ids: Vec<_> = self.logs.keys().collect();
        let sizes: Vec<_> = self.logs.values().map(|state| state.end.size() as i64).collect();
        let states = self.logs.values().map(frame::to_bytes).collect::<Result<Vec<_>>>()?;
        change.execute(&change.prepare_cached(UPDATE).await?, &[&ids, &sizes, &states]).await?;
        Ok(change.commit().await?)
    }

    /// Merges a chunk's rows into one. Damaged rows are left for a repair to find.
    async fn join(&mut self, change: &Transaction<'_>, log: &LogId, chunk: Seq) -> Result<()> {
        const READ: &str =
            "select * from turnseal.frames where log = $1 and chunk = $2 order by first";
        const DELETE: &str = "delete from turnseal.frames where log = $1 and chunk = $2";
        let (id, first) = (id_of(log), chunk as i64);
        let rows = change.query(&change.prepare_cached(READ).await?, &[&id, &first]).await?;
        let sound = rows.iter().map(|row| Stored::of(row)?.decode(log)).collect::<Result<Vec<_>>>();
        if let Some(sound) =
            sound.ok().filter(|sound| sound.len() > 1 && pieces(sound).count() == 1)
            && let Ok((joined, keys)) = join(&sound)
        {
            let is_closed = sound.last().is_some_and(|last| last.meta.is_closed);
            change.execute(&change.prepare_cached(DELETE).await?, &[&id, &first]).await?;
            self.add_row(log, chunk, &joined.seal(keys, is_closed)?)?;
        }
        Ok(())
    }
}
