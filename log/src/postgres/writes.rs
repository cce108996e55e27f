//! Writes to logs: worked out without a lock, and stored on condition that the logs have not changed.

use std::collections::BTreeMap;

use turnseal_core::{LogId, Origin, Record, Seq};

use super::client::{Client, Param};
use super::frames::{self, Log, State, Stored, Tail, id_of};
use super::locks;
use crate::chunk::{Keyed, TAIL_BYTES_MAX};
use crate::sealed::{Sealed, join, pieces};
use crate::{Chunk, Fence, Result, frame};

/// A tail's rows are merged into one when there are this many.
const TAIL_ROWS_MAX: u32 = 64;
/// More than this takes a transaction, as a message to the server holds 1 GiB at most.
const STATEMENT_BYTES_MAX: usize = 64 << 20;
/// What a transaction sends at a time, which a slow line carries before the server calls it idle.
const PIECE_BYTES: usize = 256 << 10;

/// Gives a row if it has written. It passes over a log that is locked, as if that had changed.
/// Reading `gone` makes the deletes come before the inserts, which may have the same keys.
const WRITE: &str = "
    with given as (
        select * from unnest($1::bytea[], $2::bigint[], $3::bigint[], $4::bytea[], $5::boolean[])
        as given (id, version, size, state, is_replaced)),
    held as (
        select from turnseal.logs join given using (id, version) where logs.id = any($1)
        for update of logs skip locked),
    allowed as materialized (
        select from turnseal.store where origin = $6 and (select count(*) from held) = cardinality($1)
            and ($7::bytea is null or exists (
                select from turnseal.locks where name = $7 and token = $8 for share))),
    grown as (
        update turnseal.logs set size = given.size, state = given.state, version = logs.version + 1,
            is_damaged = is_damaged and not is_replaced, changed = pg_current_xact_id()
        from given, allowed where logs.id = any($1) and logs.id = given.id),
    keyed as (
        insert into turnseal.keys select $1[1], $9::bytea, $10::bigint, $11::bigint from allowed
        where $9 is not null),
    gone as (
        delete from turnseal.frames
        using allowed, unnest($12::bytea[], $13::bigint[], $14::bigint[]) as old (log, low, high)
        where frames.log = any($12) and frames.log = old.log and chunk between low and high returning 1),
    added as (
        insert into turnseal.frames select new.* from allowed,
            unnest($15::bytea[], $16::bigint[], $17::bigint[], $18::bigint[], $19::bytea[]) as new
        where (select count(*) from gone) >= 0)
    select from allowed";
const INSERT: &str = "
    insert into turnseal.frames
    select * from unnest($1::bytea[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bytea[])";

/// Pending writes to any number of logs.
#[derive(Default)]
pub(super) struct Writes {
    logs: BTreeMap<LogId, Change>,
    /// A lock that must still be held.
    pub(super) fence: Option<Fence>,
    /// An idempotency key, for a write to one log.
    pub(super) key: Option<Keyed>,
}

#[derive(Default)]
struct Change {
    /// As in the [`Log`] that it was worked out from.
    version: Option<i64>,
    state: State,
    is_replaced: bool,
    /// New rows of `frames`, each with its chunk.
    rows: Vec<(Seq, Stored)>,
    /// Chunks whose rows are to be merged.
    joins: Vec<Seq>,
}

/// Rows of `frames`.
#[derive(Default)]
struct Columns<'a> {
    logs: Vec<&'a [u8]>,
    chunks: Vec<i64>,
    firsts: Vec<i64>,
    nexts: Vec<i64>,
    frames: Vec<&'a [u8]>,
    bytes: usize,
}

impl Writes {
    fn change(&mut self, log: &Log) -> &mut Change {
        let change = self.logs.entry(log.id.clone()).or_default();
        change.version = log.version;
        change
    }

    /// Adds a frame after the log's last.
    pub(super) fn push(&mut self, log: &mut Log, sealed: &Sealed) -> Result<()> {
        let (meta, seqs, row) = (&sealed.meta, sealed.seqs(), Stored::encode(sealed)?);
        let change = self.change(log);
        let goes_on =
            |tail: &Tail| Some(tail.seed) == meta.opening.seed && tail.bytes <= TAIL_BYTES_MAX;
        if let Some(ended) =
            log.state.tail.take_if(|tail| !goes_on(tail)).filter(|tail| tail.rows > 1)
        {
            change.joins.push(ended.first);
        }
        let begun =
            meta.opening.seed.map(|seed| Tail { seed, first: seqs.start, bytes: 0, rows: 0 });
        let mut tail = log.state.tail.take().or(begun);
        if let Some(tail) = &mut tail {
            (tail.bytes, tail.rows) = (tail.bytes + u64::from(meta.plain_bytes), tail.rows + 1);
            if tail.rows == TAIL_ROWS_MAX {
                change.joins.push(tail.first);
                tail.rows = 1;
            }
        }
        change.rows.push((tail.as_ref().map_or(seqs.start, |tail| tail.first), row));
        log.state = State { end: meta.end.clone(), is_closed: meta.is_closed, tail };
        change.state = log.state.clone();
        Ok(())
    }

    /// Adds a chunk of new records.
    pub(super) fn append(&mut self, log: &mut Log, records: Vec<Record>) -> Result<()> {
        let chunk = Chunk { records, ..Chunk::open(log.id.clone(), log.state.end.clone())? };
        self.push(log, &chunk.seal(Vec::<Keyed>::new(), log.state.is_closed)?)
    }

    /// Puts `frames` in place of all that the log has.
    pub(super) fn replace(&mut self, log: &mut Log, frames: &[Sealed]) -> Result<()> {
        log.state = State::default();
        *self.change(log) = Change { version: log.version, is_replaced: true, ..Change::default() };
        frames.iter().try_for_each(|frame| self.push(log, frame))
    }

    /// Stores it all and returns the changed logs, or stores nothing and returns `None` if a log has
    /// changed or is locked, the fence is lost, or the store is no longer that of `origin`.
    pub(super) async fn store(
        mut self,
        client: &Client,
        origin: Origin,
    ) -> Result<Option<Vec<LogId>>> {
        if self.logs.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let (mut absent, mut bytes, mut rows) = (Vec::new(), 0, 0);
        for (log, change) in &mut self.logs {
            change.join_chunks(client, log).await?;
            absent.extend(change.version.is_none().then(|| log.clone()));
            bytes += change.rows.iter().map(|(_, row)| row.frame.len()).sum::<usize>();
            rows += change.rows.len();
        }
        frames::make(client, &absent).await?;
        let is_stored = if bytes > STATEMENT_BYTES_MAX && rows > 1 && !client.is_in_transaction() {
            client.transaction(self.send(client, origin)).await?
        } else {
            self.send(client, origin).await?
        };
        Ok(is_stored.then(|| self.logs.into_keys().collect()))
    }

    async fn send(&self, client: &Client, origin: Origin) -> Result<bool> {
        let ids = Vec::from_iter(self.logs.keys().map(id_of));
        let (mut versions, mut sizes, mut states) = (Vec::new(), Vec::new(), Vec::new());
        let (mut replaced, mut old, mut lows, mut highs) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut first, mut later) = (Columns::default(), Vec::<Columns<'_>>::new());
        for (id, change) in ids.iter().zip(self.logs.values()) {
            versions.push(change.version.unwrap_or(0));
            sizes.push(change.state.end.size() as i64);
            states.push(frame::to_bytes(&change.state)?);
            replaced.push(change.is_replaced);
            let joined = change.joins.iter().map(|chunk| (*chunk as i64, *chunk as i64));
            for (low, high) in joined.chain(change.is_replaced.then_some((i64::MIN, i64::MAX))) {
                old.push(id);
                lows.push(low);
                highs.push(high);
            }
            for (chunk, row) in &change.rows {
                let is_full = later.last().is_none_or(|piece| piece.bytes >= PIECE_BYTES);
                later.extend((client.is_in_transaction() && is_full).then(Columns::default));
                later.last_mut().unwrap_or(&mut first).add(id, *chunk, row);
            }
        }
        let (origin, fence, key) = (&origin.0[..], self.fence.as_ref(), self.key.as_ref());
        let lock = fence.map(|fence| locks::row_name(&fence.name));
        let token = fence.map(|fence| fence.token as i64);
        let (start, end) =
            key.map(|key| (key.records.start as i64, key.records.end as i64)).unzip();
        let key = key.map(|key| &key.key[..]);
        let params: &[Param<'_>] = &[
            &ids, &versions, &sizes, &states, &replaced, &origin, &lock, &token, &key, &start,
            &end, &old, &lows, &highs,
        ];
        let params = [params, &first.params()].concat();
        if client.query_opt(WRITE, &params).await?.is_none() {
            return Ok(false);
        }
        for piece in &later {
            if piece.bytes > 4 * PIECE_BYTES {
                client.allow_idling((piece.bytes / PIECE_BYTES) as u32).await?;
            }
            client.query(INSERT, &piece.params()).await?;
            if piece.bytes > 4 * PIECE_BYTES {
                client.allow_idling(1).await?;
            }
        }
        Ok(true)
    }
}

impl Change {
    /// Merges the stored and new rows of each chunk in `joins` into one, and leaves in `joins` those
    /// whose stored rows must go. Damaged rows are left for a repair to find.
    async fn join_chunks(&mut self, client: &Client, log: &LogId) -> Result<()> {
        const READ: &str = "
            select first, next, frame from turnseal.frames where log = $1 and chunk = $2 order by first";
        self.joins.dedup();
        for chunk in std::mem::take(&mut self.joins) {
            let stored = match self.is_replaced {
                true => Vec::new(),
                false => client.query(READ, &[&id_of(log), &(chunk as i64)]).await?,
            };
            let new = self.rows.iter().filter(|(of, _)| *of == chunk);
            let sound = (stored.iter().map(|row| Stored::of(row)?.decode(log)))
                .chain(new.map(|(_, row)| row.decode(log)))
                .collect::<Result<Vec<_>>>();
            if let Some(sound) =
                sound.ok().filter(|sound| sound.len() > 1 && pieces(sound).count() == 1)
                && let Ok((joined, keys)) = join(&sound)
            {
                let is_closed = sound.last().is_some_and(|last| last.meta.is_closed);
                self.rows.retain(|(of, _)| *of != chunk);
                self.rows.push((chunk, Stored::encode(&joined.seal(keys, is_closed)?)?));
                self.joins.extend((!stored.is_empty()).then_some(chunk));
            }
        }
        Ok(())
    }
}

impl<'a> Columns<'a> {
    fn add(&mut self, log: &'a [u8], chunk: Seq, row: &'a Stored) {
        self.logs.push(log);
        self.chunks.push(chunk as i64);
        self.firsts.push(row.seqs.start as i64);
        self.nexts.push(row.seqs.end as i64);
        self.frames.push(&row.frame);
        self.bytes += row.frame.len();
    }

    fn params(&self) -> [Param<'_>; 5] {
        [&self.logs, &self.chunks, &self.firsts, &self.nexts, &self.frames]
    }
}
