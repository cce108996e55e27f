//! Reads, makes and locks the rows of the tables `logs` and `frames`.

use std::collections::HashMap;
use std::ops::Range;

use bincode::Options;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio_postgres::Row;
use turnseal_core::{LogId, Origin, Record, Seq};

use super::client::Client;
use crate::chunk::{Opening, TAIL_BYTES_MAX};
use crate::leaf::{Seed, stem};
use crate::merkle::Frontier;
use crate::sealed::{Sealed, pieces};
use crate::{Chunk, Damage, Error, Nature, Result, frame};

/// A log's row, as it was read.
pub(super) struct Log {
    pub(super) id: LogId,
    pub(super) state: State,
    pub(super) is_damaged: bool,
    /// It rises with every write. `None` if there is no row yet.
    pub(super) version: Option<i64>,
}

/// Some rows of `logs`, by id.
pub(super) struct Found(HashMap<Vec<u8>, Row>);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct State {
    pub(super) end: Frontier,
    pub(super) is_closed: bool,
    pub(super) tail: Option<Tail>,
}

/// The last chunk, while further frames can still continue it with the same seed.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Tail {
    pub(super) seed: Seed,
    pub(super) first: Seq,
    pub(super) bytes: u64,
    pub(super) rows: u32,
}

/// A row of `frames`.
pub(super) struct Stored {
    pub(super) seqs: Range<Seq>,
    pub(super) frame: Bytes,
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

/// Reads the rows of `logs`. It fails if the schema was dropped, and now holds another store than
/// that of `origin`.
pub(super) async fn find(client: &Client, origin: Origin, logs: &[LogId]) -> Result<Found> {
    const FIND: &str = "
        select id, size, state, is_damaged, version from turnseal.store
        left join turnseal.logs on id = any($1) where store.origin = $2";
    let ids = Vec::from_iter(logs.iter().map(id_of));
    let (rows, mut found) = (client.query(FIND, &[&ids, &&origin.0[..]]).await?, HashMap::new());
    if rows.is_empty() {
        let place = client.monitor.address.place.clone();
        return Err(Error::Moved { place, cause: "replaced" });
    }
    for row in rows {
        found.extend(row.try_get::<_, Option<Vec<u8>>>("id")?.map(|id| (id, row)));
    }
    Ok(Found(found))
}

impl Found {
    /// The log, which is empty if it has no row.
    pub(super) fn log(&self, id: &LogId) -> Result<Log> {
        let state = self.0.get(&id_of(id)).map(|row| State::of(id, row)).transpose()?;
        Ok(Log { state: state.unwrap_or_default(), ..self.emptied(id)? })
    }

    /// The log without its state, for writing it anew.
    pub(super) fn emptied(&self, id: &LogId) -> Result<Log> {
        let row = self.0.get(&id_of(id));
        Ok(Log {
            id: id.clone(),
            state: State::default(),
            is_damaged: row.map_or(Ok(false), |row| row.try_get("is_damaged"))?,
            version: row.map(|row| row.try_get("version")).transpose()?,
        })
    }

    pub(super) fn size(&self, id: &LogId) -> Result<i64> {
        Ok(self.0.get(&id_of(id)).map_or(Ok(0), |row| row.try_get("size"))?)
    }
}

/// Makes empty rows for those of `logs` that have none. By itself that need not be synced, since
/// the first write to a row syncs all that came before.
pub(super) async fn make(client: &Client, logs: &[LogId]) -> Result<()> {
    const MAKE: &str = "
        insert into turnseal.logs (id, origin, name)
        select * from unnest($1::bytea[], $2::bytea[], $3::bytea[]) as new (id)
        where case when $4 then true else set_config('synchronous_commit', 'off', true) = 'off' end
            and not exists (select from turnseal.logs where logs.id = any($1) and logs.id = new.id)
        order by 1 on conflict do nothing";
    if logs.is_empty() {
        return Ok(());
    }
    let ids: Vec<_> = logs.iter().map(id_of).collect();
    let origins: Vec<_> = logs.iter().map(|log| &log.origin.0[..]).collect();
    let names: Vec<_> = logs.iter().map(|log| log.name.as_bytes()).collect();
    client.query(MAKE, &[&ids, &origins, &names, &client.is_in_transaction()]).await.map(drop)
}

/// Runs `work` in a transaction that has locked `logs`, which must differ. Returns `None` if
/// another writer holds one of them.
pub(super) async fn holding<T>(
    client: &Client,
    logs: &[LogId],
    work: impl Future<Output = Result<Option<T>>>,
) -> Result<Option<T>> {
    const TAKE: &str = "select from turnseal.logs where id = any($1) for update skip locked";
    make(client, logs).await?;
    let ids = Vec::from_iter(logs.iter().map(id_of));
    let locked = async {
        let taken = client.query(TAKE, &[&ids]).await?.len();
        if taken == ids.len() { work.await } else { Ok(None) }
    };
    Box::pin(client.transaction(locked)).await
}

impl Stored {
    pub(super) fn of(row: &Row) -> Result<Self> {
        let (first, next): (i64, i64) = (row.try_get("first")?, row.try_get("next")?);
        Ok(Self {
            seqs: first as u64..next as u64,
            frame: Bytes::copy_from_slice(row.try_get("frame")?),
        })
    }

    pub(super) fn encode(sealed: &Sealed) -> Result<Self> {
        Ok(Self { seqs: sealed.seqs(), frame: sealed.encode()?.into() })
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
pub(super) async fn stored(client: &Client, log: &LogId, from: Seq) -> Result<(Vec<Stored>, u64)> {
    const READ: &str = "
        select size, first, next, frame from turnseal.logs
        left join turnseal.frames on log = $1 and next > $2 where id = $1 order by first";
    let rows = client.query(READ, &[&id_of(log), &(from as i64)]).await?;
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
pub(super) async fn frames(client: &Client, log: &LogId, from: Seq) -> Result<Vec<Sealed>> {
    decode_all(log, from, stored(client, log, from).await?)
}

/// Like [`frames`], with the records that the log `amendments` had at the same moment.
pub(super) async fn with_amendments(
    client: &Client,
    log: &LogId,
    from: Seq,
    amendments: &LogId,
) -> Result<(Vec<Sealed>, Vec<Record>)> {
    const READ: &str = "
        select true as is_log, size, first, next, frame from turnseal.logs
        left join turnseal.frames on log = $1 and next > $2 where id = $1
        union all select false, size, first, next, frame from turnseal.logs
        left join turnseal.frames on log = $3 where id = $3 order by first";
    let rows = client.query(READ, &[&id_of(log), &(from as i64), &id_of(amendments)]).await?;
    let (own, others) = rows.into_iter().partition(|row| row.try_get("is_log").unwrap_or(true));
    let frames = decode_all(log, from, with_size(own)?)?;
    Ok((frames, records(&decode_all(amendments, 0, with_size(others)?)?)?))
}

fn decode_all(log: &LogId, from: Seq, (rows, size): (Vec<Stored>, u64)) -> Result<Vec<Sealed>> {
    let frames = rows.iter().map(|row| row.decode(log)).collect::<Result<Vec<_>>>()?;
    crate::sealed::check_unbroken(log, &frames, from..size).map(|()| frames)
}

pub(super) fn records(frames: &[Sealed]) -> Result<Vec<Record>> {
    let chunks = frames.iter().map(Sealed::open).collect::<Result<Vec<_>>>()?;
    Ok(chunks.into_iter().flat_map(|chunk| chunk.records).collect())
}

/// The valid frames of the chunk that holds record `seq`; none past the end of the log.
pub(super) async fn around(client: &Client, log: &LogId, seq: Seq) -> Result<Vec<Sealed>> {
    const READ: &str = "
        select size, first, next, frame from turnseal.logs
        left join turnseal.frames on log = $1 and $2 < size
            and chunk = (select max(chunk) from turnseal.frames where log = $1 and chunk <= $2)
        where id = $1 order by first";
    const NEXT: &str = "select min(first) from turnseal.frames where log = $1 and first > $2";
    let (id, at) = (id_of(log), i64::try_from(seq).unwrap_or(i64::MAX));
    let (rows, size) = with_size(client.query(READ, &[&id, &at]).await?)?;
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
