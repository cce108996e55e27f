//! The [`Store`] in a PostgreSQL database. It holds the same frames as files do, one in each row.
//!
//! All work runs on this module's own runtime, so that a store outlives the runtime that opened it,
//! and an append completes even if its caller stops waiting.

mod address;
mod append;
mod chain;
mod changes;
mod exchange;
mod frames;
mod hosts;
mod ledger;
mod libpq;
mod locks;
mod maintenance;
mod password_file;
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

use std::collections::BTreeSet;
use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use deadpool_postgres::{
    Hook, HookError, Manager, ManagerConfig, Object, Pool, PoolError, TimeoutType, Transaction,
};
use tokio::runtime::Runtime;
use tokio_postgres::{Config, IsolationLevel};
use turnseal_core::{LogId, Origin};

use self::address::Address;
use self::hosts::Connector;
#[cfg(feature = "testkit")]
pub use self::scratch::ScratchDatabase;
pub use self::url::without_secrets;
use crate::{Error, IfAbsent, Patience, Result, SigningKey, Store};

const POOL_WAIT: Duration = Duration::from_secs(60);
/// Session settings: a commit must be on disk when it is acknowledged, and a client that vanishes
/// must lose its locks soon.
const SESSION: &str = "
    select set_config('synchronous_commit', 'on', false)
    where current_setting('synchronous_commit') = 'off';
    set default_transaction_isolation = 'read committed';
    set jit = off; set bytea_output = hex;
    set tcp_keepalives_idle = 10; set tcp_keepalives_interval = 5; set tcp_keepalives_count = 4";

static RUNTIME: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 8));
    tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()
});

struct PostgresBackend {
    address: Address,
    runtime: &'static Runtime,
    pool: Pool,
    origin: Origin,
    key: SigningKey,
    is_synced: bool,
    patience: Patience,
    unconfirmed: Mutex<BTreeSet<LogId>>,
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
    open(Address::parse(url)?, if_absent)
}

fn open(address: Address, if_absent: IfAbsent) -> Result<Arc<dyn Store>> {
    let (place, passed_over) = (address.place.clone(), address.passed_over.clone());
    let explain = |error| match (error, passed_over) {
        // Only the driver's message tells this failure from others.
        (Error::Io { cause, .. }, Some(why)) if cause.to_string().contains("password missing") => {
            failure(format!("password missing; {why}"))
        }
        (error, _) => error,
    };
    let backend =
        wait(PostgresBackend::open(address, if_absent)).map_err(|e| explain(e).at(&place))?;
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
    async fn open(address: Address, if_absent: IfAbsent) -> Result<Self> {
        let prepare = Hook::async_fn(|client, _| {
            Box::pin(async { client.batch_execute(SESSION).await.map_err(HookError::Backend) })
        });
        let connector = Connector(address.config.clone(), address.tls.clone());
        let manager = Manager::from_connect(Config::new(), connector, ManagerConfig::default());
        let pool = Pool::builder(manager)
            .max_size(address.pool_size)
            .runtime(deadpool_postgres::Runtime::Tokio1)
            .wait_timeout(Some(POOL_WAIT))
            .create_timeout(address.config.patience())
            .post_create(prepare)
            .build()
            .map_err(|cause| failure(cause.to_string()))?;
        let (origin, key, is_synced) =
            schema::open(&mut pool.get().await?, &address.place, if_absent).await?;
        Ok(Self {
            address,
            runtime: runtime()?,
            pool,
            origin,
            key,
            is_synced,
            patience: Patience::default(),
            unconfirmed: Mutex::default(),
            is_announcing: AtomicBool::new(false),
            locks: locks::Session::default(),
        })
    }

    async fn client(&self) -> Result<Object> {
        Ok(self.pool.get().await?)
    }

    async fn run<T: Send + 'static, F: Future<Output = Result<T>> + Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(Arc<Self>) -> F,
    ) -> Result<T> {
        let done = self.runtime.spawn(work(self.clone())).await;
        done.unwrap_or_else(|cause| Err(failure(cause.to_string())))
            .map_err(|e| e.at(&self.address.place))
    }
}

/// A database error. [`Error::at`] fills in the place.
fn failure(cause: String) -> Error {
    Error::Io { action: "use", place: String::new(), cause: io::Error::other(cause) }
}

fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

impl Error {
    fn at(mut self, database: &str) -> Self {
        if let Self::Io { place, .. } = &mut self
            && place.is_empty()
        {
            database.clone_into(place);
        }
        self
    }
}

#[doc(hidden)]
impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        failure(describe(&error))
    }
}

#[doc(hidden)]
impl From<PoolError> for Error {
    fn from(error: PoolError) -> Self {
        match error {
            PoolError::Backend(error) => error.into(),
            PoolError::Timeout(TimeoutType::Create) => {
                failure("the server did not answer within connect_timeout".into())
            }
            other => failure(other.to_string()),
        }
    }
}

/// A transaction that sees the database as it was at one moment.
async fn snapshot(client: &mut Object) -> Result<Transaction<'_>> {
    Ok(client.build_transaction().isolation_level(IsolationLevel::RepeatableRead).start().await?)
}
