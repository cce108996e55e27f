//! Tries a write again until it gets its turn. Between tries it holds no connection, so those who
//! wait for one log leave the pool to the others.

use std::time::{Duration, Instant};

use turnseal_core::LogId;

use super::frames::id_of;
use super::pool::Pool;
use crate::{Error, Hash, Result};

/// A write that has lost this many races locks first, or faster writers would keep it out for ever.
const RACES_MAX: u32 = 12;
const PAUSE_MAX: Duration = Duration::from_secs(1);

/// What a write needs for itself.
#[derive(Clone, Copy)]
pub(super) enum Wanted<'a> {
    Logs(&'a [LogId]),
    Ledger,
    Migration,
    /// Other rows, which no writer holds beyond one message.
    Rows,
}

/// A statement that gives a mark for each of `$holders`, which changes as that one gets on.
macro_rules! marks {
    ($holders:literal) => {
        concat!(
            "select concat_ws(' ', pid, case
                when state = 'active' and coalesce(wait_event_type, '') not in ('Client', 'Lock')
                then clock_timestamp() else state_change end)
            from pg_stat_activity where datname = current_database() and ",
            $holders
        )
    };
}

/// The advisory lock for a name.
pub(super) fn lock_number(purpose: &str, name: &str) -> i64 {
    let hash = Hash::of(&[b"turnseal ", purpose.as_bytes(), &[0], name.as_bytes()]);
    i64::from_le_bytes(std::array::from_fn(|at| hash.0[at]))
}

impl Wanted<'_> {
    fn holder(self) -> String {
        match self {
            Self::Logs([log]) => format!("another writer of {} in the database", log.name),
            Self::Logs(logs) => format!("another writer of one of {} sessions", logs.len()),
            Self::Ledger => "another writer of the database's ledger".to_owned(),
            Self::Migration => "a lock for migrating the database".to_owned(),
            Self::Rows => "a lock in the database".to_owned(),
        }
    }
}

impl Pool {
    /// Repeats `attempt` while it returns `None`, as another writer came first, or fails with
    /// [`Error::Busy`]. Its argument says whether it has been starved, and should lock first.
    pub(super) async fn patiently<T, F: Future<Output = Result<Option<T>>>>(
        &self,
        wanted: Wanted<'_>,
        attempt: impl Fn(bool) -> F,
    ) -> Result<T> {
        let (mut wait, mut before, mut races) = (None, None::<Vec<String>>, 0);
        loop {
            let began = Instant::now();
            let is_blocked = match Box::pin(attempt(races >= RACES_MAX)).await {
                Ok(Some(done)) => return Ok(done),
                Ok(None) => false,
                Err(Error::Busy { .. }) => true,
                Err(error) => return Err(error),
            };
            let (took, marks) = (began.elapsed(), self.marks(wanted).await?);
            let is_stuck = match &before {
                _ if marks.is_empty() => is_blocked,
                Some(before) => marks.iter().any(|mark| before.contains(mark)),
                None => false,
            };
            before = Some(marks);
            let patience = self.monitor.silence.patience();
            let wait = wait.get_or_insert_with(|| patience.wait_for(wanted.holder()));
            if !is_stuck {
                wait.progress();
                races += 1;
            }
            let pause = match wait.pause() {
                // A lost race is no wait, so it is run again even under a limit of zero.
                Err(_) if !is_stuck => Duration::ZERO,
                pause if is_stuck => pause?.max(PAUSE_MAX.min(took * 2)),
                pause => pause?,
            };
            tokio::time::sleep(pause).await;
        }
    }

    /// A mark for each holder of what is wanted. Logs that have none are marked by their versions.
    async fn marks(&self, wanted: Wanted<'_>) -> Result<Vec<String>> {
        const OF_ROWS: &str =
            marks!("backend_xid in (select xmax from turnseal.logs where id = any($1))");
        const OF_LOCK: &str = marks!(
            "pid in (select pid from pg_locks where locktype = 'advisory' and granted
                and (classid::bigint << 32 | objid::bigint) = $1)"
        );
        const VERSIONS: &str =
            "select coalesce(sum(version), 0)::text from turnseal.logs where id = any($1)";
        let client = self.get().await?;
        let rows = match wanted {
            Wanted::Logs(logs) => {
                let ids = Vec::from_iter(logs.iter().map(id_of));
                let holders = client.query(OF_ROWS, &[&ids]).await?;
                if holders.is_empty() { client.query(VERSIONS, &[&ids]).await? } else { holders }
            }
            Wanted::Ledger => client.query(OF_LOCK, &[&lock_number("ledger", "")]).await?,
            Wanted::Migration => client.query(OF_LOCK, &[&lock_number("migration", "")]).await?,
            Wanted::Rows => Vec::new(),
        };
        rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }
}
