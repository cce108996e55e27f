//! The [`Store`] in a PostgreSQL database. It holds the same frames as files do, one in each row.
//!
//! All work runs on this module's own runtime, so that a store outlives the runtime that opened it,
//! and an append completes even if its caller stops waiting.
//!
//! A client can be stopped at any moment, so a write is worked out without a lock and then stored on
//! condition that nothing has changed (`writes`, `retry`). `client` says what a stopped one holds.

mod address;
mod append;
mod chain;
mod changes;
mod client;
mod error;
mod exchange;
mod frames;
mod hosts;
mod ledger;
mod libpq;
mod link;
mod locks;
mod maintenance;
mod monitor;
mod password_file;
mod pool;
mod retry;
mod schema;
#[cfg(feature = "testkit")]
mod scratch;
mod service_file;
mod settings;
mod store;
mod tables;
#[cfg(test)]
mod tests;
mod tls;
mod url;
mod verifier;
mod writes;

use std::collections::BTreeSet;
use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock, Mutex};

use tokio::runtime::Runtime;
use turnseal_core::{LogId, Origin};

use self::address::Address;
use self::error::failure;
use self::pool::{Lease, Pool};
#[cfg(feature = "testkit")]
pub use self::scratch::ScratchDatabase;
pub use self::url::without_secrets;
use crate::{Error, IfAbsent, Patience, Result, SigningKey, Store};

static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 8));
    tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()
});

struct PostgresBackend {
    runtime: &'static Runtime,
    pool: Pool,
    origin: Origin,
    key: SigningKey,
    is_synced: bool,
    unconfirmed: Mutex<BTreeSet<LogId>>,
    confirming: tokio::sync::Mutex<()>,
    is_announcing: AtomicBool,
    locks: locks::Session,
}

/// Opens the store in the schema `turnseal` of the database at `url`, and brings that schema up to date.
///
/// Any number of machines can use it at once. Settings are libpq's: what the URL leaves out comes from
/// the service file, then from the process's `PG…` variables, then from defaults such as `~/.pgpass`
/// and `~/.postgresql/root.crt`. All are read once, here. `pool=N` bounds the store's connections.
///
/// It is stricter than libpq. Beyond loopback it takes TLS unless `sslmode` is `disable`, TLS always
/// checks the certificate and the host's name, and a protection that it cannot give is an error.
pub fn postgres(url: &str, if_absent: IfAbsent) -> Result<Arc<dyn Store>> {
    postgres_with(url, if_absent, Patience::default())
}

/// Like [`postgres`], with a [`Patience`] that already applies to connecting.
pub fn postgres_with(url: &str, if_absent: IfAbsent, patience: Patience) -> Result<Arc<dyn Store>> {
    open(Address::parse(url)?, if_absent, patience)
}

fn open(address: Address, if_absent: IfAbsent, patience: Patience) -> Result<Arc<dyn Store>> {
    let (place, passed_over) = (address.place.clone(), address.passed_over.clone());
    let explain = |error| match (error, passed_over) {
        // Only the driver's message tells this failure from others.
        (Error::Io { cause, .. }, Some(why)) if cause.to_string().contains("password missing") => {
            failure(io::ErrorKind::Other, format!("password missing; {why}"))
        }
        (error, _) => error,
    };
    let backend = wait(PostgresBackend::open(Pool::new(address, patience), if_absent))
        .map_err(|e| explain(e).at(&place))?;
    Ok(Arc::new(store::Postgres(Arc::new(backend))))
}

fn runtime() -> Result<&'static Runtime> {
    let failed = |cause: &io::Error| Error::io("start", "threads", cause.kind().into());
    RUNTIME.as_ref().map_err(failed)
}

/// Runs `work` on this module's runtime and blocks until it is done, even inside another runtime.
fn wait<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    let (done, result) = std::sync::mpsc::channel();
    runtime()?.spawn(async move { done.send(work.await).is_ok() });
    result.recv().map_err(|cause| Error::io("use", "PostgreSQL", io::Error::other(cause)))?
}

impl PostgresBackend {
    async fn open(pool: Pool, if_absent: IfAbsent) -> Result<Self> {
        let (origin, key, is_synced) = schema::open(&pool, if_absent).await?;
        Ok(Self {
            runtime: runtime()?,
            pool,
            origin,
            key,
            is_synced,
            unconfirmed: Mutex::default(),
            confirming: tokio::sync::Mutex::default(),
            is_announcing: AtomicBool::new(false),
            locks: locks::Session::default(),
        })
    }

    async fn client(&self) -> Result<Lease<'_>> {
        self.pool.get().await
    }

    fn patience(&self) -> &Patience {
        self.pool.monitor.silence.patience()
    }

    async fn run<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(Arc<Self>) -> F,
    ) -> Result<T> {
        let done = self.runtime.spawn(work(self.clone())).await;
        done.unwrap_or_else(|cause| Err(failure(io::ErrorKind::Other, cause.to_string())))
            .map_err(|e| e.at(&self.pool.monitor.address.place))
    }
}
