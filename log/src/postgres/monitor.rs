//! Waits for the server's answers, and tells a long statement from a server that has stopped.
//!
//! When a connection falls silent, a spare one asks whether its process on the server is at work.

use std::io::ErrorKind;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio_postgres::SimpleQueryMessage;
use turnseal_core::Origin;

use super::address::Address;
use super::error::{failure, silent};
use super::link::Link;
use crate::{Error, Patience, Result, Silence};

const PROBE_AFTER: Duration = Duration::from_millis(300);
const PROBE_TIME_MAX: Duration = Duration::from_secs(5);

pub(super) struct Monitor {
    pub(super) address: Address,
    pub(super) silence: Silence,
    /// Rises whenever any connection shows a sign of life.
    pub(super) signs: AtomicU64,
    spare: Mutex<Option<Link>>,
    /// Whether a statement has met a full disk, and no trial write has succeeded since.
    was_full: AtomicBool,
}

impl Monitor {
    pub(super) fn new(address: Address, patience: Patience) -> Self {
        let silence = Silence::new(patience, format!("the database {}", address.place));
        let (signs, spare, was_full) = Default::default();
        Self { address, silence, signs, spare, was_full }
    }

    /// Awaits the answer to a request on `link`, and closes the link if the server stays silent.
    pub(super) async fn answer<T>(
        &self,
        link: &Link,
        request: impl Future<Output = Result<T, tokio_postgres::Error>>,
    ) -> Result<T> {
        let (limit, signs) = (self.silence.limit(), || link.signs.load(Ordering::Relaxed));
        let answer = tokio::select! {
            answer = self.silence.outwait(limit, signs, request) => answer,
            () = self.probe(link) => None,
        };
        let Some(answer) = answer else {
            link.close();
            return Err(silent(limit));
        };
        if answer.is_ok() {
            self.signs.fetch_add(1, Ordering::Relaxed);
        }
        answer.map_err(Error::from).inspect_err(|error| {
            if matches!(error, Error::Io { cause, .. } if cause.kind() == ErrorKind::StorageFull) {
                self.was_full.store(true, Ordering::Relaxed);
            }
        })
    }

    /// Counts it as a sign of life while the link's process waits for anything but its client. It
    /// never ends.
    async fn probe(&self, link: &Link) {
        const AT_WORK: &str =
            "select true from pg_stat_activity where wait_event_type is distinct from 'Client'";
        loop {
            let before = link.signs.load(Ordering::Relaxed);
            tokio::time::sleep(PROBE_AFTER).await;
            let ask = format!("{AT_WORK} and pid = {}", link.pid);
            if link.signs.load(Ordering::Relaxed) != before
                || matches!(Box::pin(self.ask_aside(&ask)).await, Ok(Some(_)))
            {
                link.signs.fetch_add(1, Ordering::Relaxed);
                self.signs.fetch_add(1, Ordering::Relaxed);
            }
        }
    }

    /// Runs SQL on the spare connection, and returns its first value.
    async fn ask_aside(&self, sql: &str) -> Result<Option<String>> {
        let mut spare = self.spare.lock().await;
        // Taken out, so that it is closed if this fails or is dropped.
        let link = match spare.take().filter(Link::is_reusable) {
            Some(link) => link,
            None => Link::open(&self.address, &self.silence).await?,
        };
        let said = tokio::time::timeout(PROBE_TIME_MAX, link.driver.simple_query(sql)).await;
        let said = said.map_err(|_| silent(PROBE_TIME_MAX))??;
        *spare = Some(link);
        Ok(said.iter().find_map(|said| match said {
            SimpleQueryMessage::Row(row) => Some(row.try_get(0).ok()??.to_owned()),
            _ => None,
        }))
    }

    /// Fails unless the database answers, holds this store and takes writes. It needs no pooled
    /// connection.
    pub(super) async fn check_writable(&self, origin: Origin) -> Result<()> {
        const TRIAL: &str = "
            begin; insert into turnseal.frames
            values (int4send(pg_backend_pid()), 0, 0, 0, repeat('x', 1 << 20)::bytea); rollback";
        let ask = format!(
            "select current_setting('transaction_read_only') from turnseal.store
            where origin = decode('{}', 'hex')",
            hex::encode(origin.0)
        );
        match self.ask_aside(&ask).await?.as_deref() {
            Some("off") => {}
            Some(_) => return Err(failure(ErrorKind::Other, "the database is read-only")),
            None => {
                return Err(Error::Moved { place: self.address.place.clone(), cause: "replaced" });
            }
        }
        if self.was_full.load(Ordering::Relaxed) {
            self.ask_aside(TRIAL).await?;
            self.was_full.store(false, Ordering::Relaxed);
        }
        Ok(())
    }
}
