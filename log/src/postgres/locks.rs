//! Named locks, as advisory locks on one connection. The server frees them when it closes.
//!
//! A holder can lose its connection, and so its lock, without noticing. Each acquisition therefore
//! writes a fencing token, and an append under a fence commits only while its token is the latest.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::Mutex;

use super::PostgresBackend;
use super::client::Client;
use super::retry::lock_number;
use crate::{Error, Fence, Hash, Lock, Result};

const RECONNECT_PAUSE: Duration = Duration::from_millis(500);
/// How long dropping a lock waits for the server to have freed it.
const RELEASE_WAIT: Duration = Duration::from_secs(5);
const TRY: &str = "select pg_try_advisory_lock($1)";
const UNLOCK: &str = "select pg_advisory_unlock($1)";

#[derive(Default)]
pub(super) struct Session(Mutex<Holdings>);

#[derive(Default)]
struct Holdings {
    client: Option<Client>,
    /// The locks that this store holds. PostgreSQL would grant them again to the same connection.
    tokens: HashMap<String, i64>,
}

/// A held lock.
pub(super) struct Held {
    store: Arc<PostgresBackend>,
    fence: Fence,
    /// False while it may be dropped on the store's own runtime, which must not block.
    waits: bool,
}

pub(super) fn row_name(name: &str) -> Vec<u8> {
    Hash::of(&[name.as_bytes()]).half().to_vec()
}

/// Fails unless the fence is current. The write that follows checks it again.
pub(super) async fn check(client: &Client, fence: &Fence) -> Result<()> {
    const FIND: &str = "select from turnseal.locks where name = $1 and token = $2";
    let found = client.query_opt(FIND, &[&row_name(&fence.name), &(fence.token as i64)]).await?;
    found.map(drop).ok_or_else(|| Error::Fenced(fence.name.clone()))
}

impl Holdings {
    /// The connection. After a reconnect, it retakes each lock that nobody else has taken.
    async fn client(&mut self, store: &Arc<PostgresBackend>) -> Result<&Client> {
        if let Some(client) = self.client.take().filter(|client| client.link.is_reusable()) {
            return Ok(self.client.insert(client));
        }
        let client = Client::open(&store.pool.monitor).await?;
        let again =
            "select pg_try_advisory_lock($3) from turnseal.locks where name = $1 and token = $2";
        for (name, token) in &self.tokens {
            client.query(again, &[&row_name(name), token, &lock_number("lock", name)]).await?;
        }
        let (ended, weak) = (client.link.ended(), Arc::downgrade(store));
        tokio::spawn(async move {
            ended.await;
            regain(weak).await;
        });
        Ok(self.client.insert(client))
    }
}

fn regain(store: Weak<PostgresBackend>) -> std::pin::Pin<Box<dyn Future<Output = ()> + Send>> {
    Box::pin(async move {
        while let Some(store) = store.upgrade() {
            let mut held = store.locks.0.lock().await;
            if held.tokens.is_empty() || held.client(&store).await.is_ok() {
                return;
            }
            drop(held);
            tokio::time::sleep(RECONNECT_PAUSE).await;
        }
    })
}

impl PostgresBackend {
    pub(super) async fn try_lock(self: Arc<Self>, name: String) -> Result<Option<Held>> {
        const TAKE: &str = "
            insert into turnseal.locks values ($1, nextval('turnseal.lock_tokens'))
            on conflict (name) do update set token = excluded.token returning token";
        let mut held = self.locks.0.lock().await;
        if held.tokens.contains_key(&name) {
            return Ok(None);
        }
        let (client, number) = (held.client(&self).await?, lock_number("lock", &name));
        if !client.query_one(TRY, &[&number]).await?.try_get::<_, bool>(0)? {
            return Ok(None);
        }
        let token: i64 = match client.query_one(TAKE, &[&row_name(&name)]).await {
            Ok(row) => row.try_get(0)?,
            Err(error) => return client.query(UNLOCK, &[&number]).await.and(Err(error)),
        };
        held.tokens.insert(name.clone(), token);
        Ok(Some(Held {
            store: self.clone(),
            fence: Fence { name, token: token as u64 },
            waits: false,
        }))
    }

    pub(super) async fn is_locked(self: Arc<Self>, name: String) -> Result<bool> {
        const FIND: &str = "
            select from pg_locks
            where locktype = 'advisory' and granted and objsubid = 1
                and database = (select oid from pg_database where datname = current_database())
                and (classid::bigint << 32 | objid::bigint) = $1";
        let client = self.client().await?;
        Ok(!client.query(FIND, &[&lock_number("lock", &name)]).await?.is_empty())
    }

    async fn release(self: Arc<Self>, Fence { name, token }: Fence) -> Result<()> {
        let mut held = self.locks.0.lock().await;
        held.tokens.remove(&name);
        let client = held.client(&self).await?;
        let forget = "delete from turnseal.locks where name = $1 and token = $2";
        let forgotten = client.query(forget, &[&row_name(&name), &(token as i64)]).await;
        client.query(UNLOCK, &[&lock_number("lock", &name)]).await.and(forgotten).map(drop)
    }
}

impl Held {
    pub(super) fn into_lock(mut self) -> Lock {
        self.waits = true;
        Lock::new(self.fence.clone(), self)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let (done, freed) = std::sync::mpsc::channel();
        let release = self.store.clone().release(self.fence.clone());
        self.store.runtime.spawn(async move { done.send(release.await.is_ok()) });
        if self.waits {
            // Without a connection the lock is free already.
            let _ = freed.recv_timeout(RELEASE_WAIT);
        }
    }
}
