//! The [`Store`] trait, which every store implements, and its argument and result types.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use turnseal_core::{LogId, Origin, RECORD_BYTES_MAX, Record, Seq};

use crate::{
    Chunk, Damage, Destroy, Error, Hash, Head, Ledger, LogSlice, Patience, Provenance, Receipt,
    Result, SignOff, SigningKey, SourceReader,
};

/// Append-only logs, named locks and tables for caches.
#[async_trait]
pub trait Store: Send + Sync {
    /// The identity of this store, which names the logs that it extends.
    fn origin(&self) -> Origin;

    /// What an acknowledgement from this store means.
    fn promises(&self) -> Promises;

    /// How long this handle waits for other writers, and whom it tells.
    fn patience(&self) -> &Patience;

    /// Fails if an append would fail now whatever its log, as on a full disk. It changes no log, and
    /// waits for no writer.
    async fn check_writable(&self) -> Result<()>;

    /// The version of its format, which is at most [`FORMAT`](crate::FORMAT).
    async fn format(&self) -> Result<u8>;

    /// Upgrades the store to the current format, after which earlier releases refuse it.
    async fn upgrade(&self) -> Result<()>;

    /// The signing key, if the store keeps it itself because many machines share the store.
    fn signing_key(&self) -> Option<SigningKey> {
        None
    }

    /// The folder of a [local](crate::local) store.
    fn folder(&self) -> Option<PathBuf> {
        None
    }

    /// The store's SQL database, if it lies in one.
    fn sql(&self) -> Option<&dyn Sql> {
        None
    }

    /// Appends all of the records or none, and returns their sequence numbers once they are as
    /// durable as [`Store::promises`] says. Dropping the future does not stop the append.
    ///
    /// After a failure, as on a full disk, the next append recovers and tries afresh.
    async fn append(&self, append: Append) -> Result<Range<Seq>>;

    /// The chunk that holds record `seq`, or `None` past the end of the log.
    ///
    /// Where that chunk is lost, the [`Damage`] names its records, so that a reader can go on
    /// after them.
    async fn read(&self, log: &LogId, seq: Seq) -> Result<Option<Arc<Chunk>>>;

    /// The number of records in a log; 0 if there is no such log.
    async fn size(&self, log: &LogId) -> Result<u64>;

    /// A log's size and root.
    async fn head(&self, log: &LogId) -> Result<Head>;

    /// Every log with its size.
    async fn list_logs(&self) -> Result<LogList>;

    /// Those of these logs that exist, with their sizes.
    async fn list_only(&self, logs: BTreeSet<LogId>) -> Result<LogList> {
        let mut listed = self.list_logs().await?;
        listed.logs.retain(|(log, _)| logs.contains(log));
        Ok(listed)
    }

    /// The logs that may have grown since an earlier call gave `bookmark`, found without looking at
    /// the others; or `None` if the store cannot tell. It writes nothing.
    async fn grown_since(&self, _bookmark: &[u8]) -> Result<Option<Growth>> {
        Ok(None)
    }

    /// The logs of one origin or of all whose names begin with `prefix`, in order of id, each with
    /// its size; 0 for one that is known to be damaged.
    async fn sizes(&self, of: Option<Origin>, prefix: &str) -> Result<Vec<(LogId, u64)>> {
        let LogList { mut logs, damage, .. } = self.list_logs().await?;
        logs.retain(|(log, _)| {
            of.is_none_or(|of| of == log.origin) && log.name.starts_with(prefix)
        });
        for (log, size) in &mut logs {
            if damage.iter().any(|damage| damage.log.as_ref() == Some(log)) {
                *size = 0;
            }
        }
        Ok(logs)
    }

    /// Listens for appends from now on, whichever process makes them.
    async fn changes(&self) -> Result<Box<dyn Changes>>;

    /// Takes the named lock unless someone holds it. It is freed when dropped, or when its
    /// process dies.
    async fn try_lock(&self, name: &str) -> Result<Option<Lock>>;

    /// Whether someone holds the named lock. It writes nothing.
    async fn is_locked(&self, name: &str) -> Result<bool>;

    /// The tables. A handle may miss what others write later, and its own writes are dropped once
    /// [`Store::scrub`] has run. So open it before reading the logs that its rows will quote.
    async fn tables(&self) -> Result<Arc<dyn Tables>>;

    /// The tables as they are now, for reading without a write to the store.
    async fn tables_copy(&self) -> Result<Arc<dyn Tables>>;

    /// Lists the logs and their damage from the stored bytes, ignoring caches. It writes nothing.
    async fn survey(&self) -> Result<Survey>;

    /// Adds to the ledger the head of every log appended to through this handle, and of those in
    /// `also`.
    ///
    /// Call it before exit. Appends are durable without it, but a later truncation is detected only
    /// for records that the ledger covers.
    async fn confirm(&self, also: Vec<LogId>) -> Result<()>;

    /// [`Store::confirm`] for a caller whose work is complete without it. If the ledger's writer
    /// has stalled, it soon returns, and the logs stay in [`LogList::unconfirmed`].
    async fn confirm_unless_busy(&self, also: Vec<LogId>) -> Result<()> {
        self.confirm(also).await
    }

    /// The ledger. It writes nothing.
    async fn ledger(&self) -> Result<Ledger>;

    /// The ledger from entry `first` on, or from an earlier one. That is enough to sign it, and to
    /// compare it with a checkpoint of `first` entries or more.
    async fn ledger_from(&self, _first: u64) -> Result<Ledger> {
        self.ledger().await
    }

    /// Destroys payloads and appends the amendment that says so, both or neither. No root changes.
    ///
    /// Copies may linger in caches until [`Store::scrub`]. A damaged log is refused.
    async fn destroy(&self, log: &LogId, which: Destroy, sign_off: SignOff) -> Result<()>;

    /// Removes what could hold a copy of a destroyed payload: the tables and the bytes in `torn/`.
    /// It does nothing unless a payload was destroyed since it last ran, or `all_aside` is set and
    /// `torn/` is not empty.
    async fn scrub(&self, all_aside: bool) -> Result<Scrubbed>;

    /// Repairs damaged frames, records what cannot be repaired, and empties the tables. It leaves a
    /// rewrite as it is, for a [`LogCheck`](crate::LogCheck) to find.
    async fn repair(&self, sign_off: SignOff, files: SourceReader) -> Result<Repairs>;

    /// A slice of a log from record `from` up to the head of `proof`. For a log from another store,
    /// pass no proof: the slice runs to the end, under the proof that came with the log.
    async fn slice(&self, log: &LogId, from: Seq, proof: Option<Provenance>) -> Result<LogSlice>;

    /// Stores slices from other stores, each whole or not at all, and returns a receipt for each.
    ///
    /// Every record is hashed against the slice's proof; the caller must check whose key signed
    /// that. A slice must agree with the records that the store already has. What the store has
    /// destroyed stays destroyed, and what only the sender has destroyed is [kept](crate::Kept).
    /// One of the store's own logs changes only if it is damaged and the slice matches its head in
    /// the ledger.
    async fn receive(&self, slices: Vec<LogSlice>) -> Result<Vec<Result<Receipt>>>;

    /// Copies the store into an empty `folder`, as a [local](crate::local) store that holds all that
    /// was acknowledged before the call. Writers go on meanwhile.
    async fn backup(&self, folder: PathBuf) -> Result<()>;
}

/// A store's database. See [`Store::sql`].
#[async_trait]
pub trait Sql: Send + Sync {
    /// Runs, in one transaction, the migration steps of `part` that the database has not had yet.
    /// It refuses a database that has had more.
    async fn migrate(&self, part: &'static str, steps: &'static [&'static str]) -> Result<()>;

    /// Runs statements in one transaction, each with its text as `$1`, and returns the one text
    /// column of the last.
    async fn run(&self, statements: Vec<(&'static str, String)>) -> Result<Vec<String>>;
}

/// A subscription to appends. See [`Store::changes`].
#[async_trait]
pub trait Changes: Send {
    /// Waits until a log may have grown. Dropping the future loses no news.
    async fn wait(&mut self);

    /// Each log that may have grown since the last call, with its size.
    async fn take(&mut self) -> Result<Vec<(LogId, Seq)>>;
}

/// What [`Store::scrub`] did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Scrubbed {
    /// Whether it removed bytes that had been set aside.
    pub had_aside: bool,
    /// Whether copies may remain in a database that the store cannot rebuild.
    pub lingers: bool,
}

/// What [`Store::repair`] did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Repairs {
    /// Damage that was undone, with nothing lost.
    pub mended: Vec<Damage>,
    /// What is gone. The bytes that were there have been set aside.
    pub lost: Vec<Damage>,
}

/// Ordered key-value tables for read models.
///
/// They are caches: any write may be lost, and the tables may come back empty. A row that quotes a
/// log's payloads must be keyed by that log's origin and name, or by the empty key, so that the
/// store can delete it when those payloads are destroyed.
#[async_trait]
pub trait Tables: Send + Sync {
    /// The value under `key`.
    async fn get(&self, table: &'static str, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.get_many(table, vec![key.to_vec()]).await?.pop().flatten())
    }

    /// The value under each of `keys`.
    async fn get_many(
        &self,
        table: &'static str,
        keys: Vec<Vec<u8>>,
    ) -> Result<Vec<Option<Vec<u8>>>>;

    /// Every key and value of a table, in key order.
    async fn scan(&self, table: &'static str) -> Result<Vec<(Vec<u8>, Vec<u8>)>>;

    /// The first `count` of them whose keys begin with `prefix`.
    async fn scan_prefix(
        &self,
        table: &'static str,
        prefix: &[u8],
        count: usize,
    ) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
        let rows = self.scan(table).await?.into_iter();
        Ok(rows.filter(|(key, _)| key.starts_with(prefix)).take(count).collect())
    }

    /// Writes rows.
    async fn write(&self, rows: Vec<Row>) -> Result<()>;
}

/// A write to [`Tables`].
#[derive(Clone, Debug)]
pub struct Row {
    /// The table. Its name holds no NUL.
    pub table: &'static str,
    /// The key.
    pub key: Vec<u8>,
    /// The value, or `None` to delete the key.
    pub value: Option<Vec<u8>>,
}

/// What acknowledged records survive, and who may share the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Promises {
    /// They survive the death of the process.
    pub survives_kill: bool,
    /// They survive a power cut, given a disk that honours syncs.
    pub survives_power_loss: bool,
    /// Several processes may have the store open at once.
    pub multi_process: bool,
}

/// Records to add to one of the store's own logs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Append {
    /// The log's name.
    pub name: String,
    /// The records.
    pub records: Vec<Record>,
    /// The sequence number that the first record must get.
    pub expect: Option<Seq>,
    /// An idempotency key. If the log has seen it, the earlier append's sequence numbers are
    /// returned and nothing is written.
    pub key: Option<String>,
    /// A lock that must still be held.
    pub fence: Option<Fence>,
    /// Whether to write the records as a compressed chunk at once, as suits a bulk load.
    pub seal: bool,
    /// Whether to write even though the log is closed by a tombstone.
    pub past_tombstone: bool,
}

impl Append {
    /// The most payload in one append.
    pub const BYTES_MAX: usize = 256 << 20;
    /// The most records in one append.
    pub const RECORDS_MAX: usize = crate::chunk::RECORDS_MAX;
    const NAME_BYTES_MAX: usize = 1024;

    /// An unconditional append.
    pub fn new(name: impl Into<String>, records: Vec<Record>) -> Self {
        Self {
            name: name.into(),
            records,
            expect: None,
            key: None,
            fence: None,
            seal: false,
            past_tombstone: false,
        }
    }

    /// The payloads' size plus an allowance for each envelope, so that tiny records fill a tail
    /// too.
    pub(crate) fn stored_bytes(&self) -> u64 {
        (self.payload_bytes() + 16 * self.records.len()) as u64
    }

    pub(crate) fn hashed_key(&self) -> Option<[u8; 16]> {
        self.key.as_ref().map(|key| Hash::of(&[key.as_bytes()]).half())
    }

    /// The numbers that its records get in a log of `size`, if it may be written there.
    pub(crate) fn check_place(&self, size: Seq, is_closed: bool) -> Result<Range<Seq>> {
        if let Some(expected) = self.expect.filter(|expected| *expected != size) {
            return Err(Error::Conflict { name: self.name.clone(), expected, actual: size });
        }
        if is_closed && !self.past_tombstone {
            return Err(Error::Closed(self.name.clone()));
        }
        Ok(size..size + self.records.len() as u64)
    }

    fn payload_bytes(&self) -> usize {
        self.records.iter().map(|record| record.payload.len()).sum()
    }

    pub(crate) fn check_limits(&self) -> Result<()> {
        let largest = self.records.iter().map(|record| record.payload.len()).max().unwrap_or(0);
        for (what, size, limit) in [
            ("the bytes in a log's name", self.name.len(), Self::NAME_BYTES_MAX),
            ("the bytes in a record", largest, RECORD_BYTES_MAX),
            ("the bytes in an append", self.payload_bytes(), Self::BYTES_MAX),
            ("the records in an append", self.records.len(), Self::RECORDS_MAX),
        ] {
            if size > limit {
                return Err(Error::TooLarge { what, size, limit });
            }
        }
        Ok(())
    }
}

/// A held lock.
pub struct Lock {
    fence: Fence,
    _release: Box<dyn Send + Sync>,
}

impl Lock {
    /// A lock that is held until `release` is dropped.
    pub fn new(fence: Fence, release: impl Send + Sync + 'static) -> Self {
        Self { fence, _release: Box::new(release) }
    }

    /// The fence to put in an [`Append`], so that it is refused once this lock is lost.
    pub fn fence(&self) -> Fence {
        self.fence.clone()
    }
}

/// A fencing token: it identifies one acquisition of a lock.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fence {
    /// The lock.
    pub name: String,
    /// Differs for each acquisition.
    pub token: u64,
}

/// The logs of a store.
#[derive(Debug, Default)]
pub struct LogList {
    /// Each log and its size, in order of id.
    pub logs: Vec<(LogId, u64)>,
    /// The sound logs that have grown since [`Store::confirm`] last covered them.
    pub unconfirmed: Vec<LogId>,
    /// Damage noticed while listing. Finding all of it takes a [`Survey`] and a
    /// [`LogCheck`](crate::LogCheck).
    pub damage: Vec<Damage>,
}

/// The answer of [`Store::grown_since`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Growth {
    /// The logs, or `None` if the bookmark is not one of this ledger's.
    pub logs: Option<LogList>,
    /// The bookmark for the next call.
    pub bookmark: Vec<u8>,
}

/// The state of a store's files or rows. A [`LogCheck`](crate::LogCheck) verifies their records.
#[derive(Debug)]
#[non_exhaustive]
pub struct Survey {
    /// Every log that is stored or that the ledger names, in order of id.
    pub logs: Vec<LogSurvey>,
    /// Damage that a crash cannot explain.
    pub damage: Vec<Damage>,
    /// Last frames that an interrupted write explains. The next append sets their bytes aside.
    pub torn: Vec<Damage>,
    /// Whether payloads were destroyed and [`Store::scrub`] has not finished since.
    pub is_unscrubbed: bool,
    /// The ledger, read before the logs.
    pub ledger: Ledger,
}

/// One log in a [`Survey`].
#[derive(Debug)]
#[non_exhaustive]
pub struct LogSurvey {
    /// The log.
    pub log: LogId,
    /// Its records, lost ones included.
    pub size: u64,
    /// Its heads, as recorded by [`Store::confirm`].
    pub confirmed: Vec<Head>,
}
