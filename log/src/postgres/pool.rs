//! The store's connections, each lent to one task at a time.

use std::io::ErrorKind;
use std::ops::Deref;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use tokio::sync::{Semaphore, SemaphorePermit};

use super::address::Address;
use super::client::Client;
use super::error::{failure, silent};
use super::monitor::Monitor;
use crate::threads::locked;
use crate::{Patience, Result};

pub(super) struct Pool {
    pub(super) monitor: Arc<Monitor>,
    seats: Semaphore,
    idle: Mutex<Vec<Arc<Client>>>,
}

pub(super) struct Lease<'a> {
    pool: &'a Pool,
    client: Arc<Client>,
    _seat: SemaphorePermit<'a>,
}

impl Pool {
    pub(super) fn new(address: Address, patience: Patience) -> Self {
        let seats = Semaphore::new(address.pool_size);
        Self { monitor: Arc::new(Monitor::new(address, patience)), seats, idle: Mutex::default() }
    }

    /// Waits for a free connection for as long as any other shows signs of life.
    pub(super) async fn get(&self) -> Result<Lease<'_>> {
        let seat = match self.seats.try_acquire() {
            Ok(seat) => seat,
            Err(_) => {
                let Monitor { silence, signs, .. } = &*self.monitor;
                let (limit, signs) = (silence.limit(), || signs.load(Ordering::Relaxed));
                // A seat is no answer of the server, so it comes as the error.
                let freed = async { Err::<(), _>(self.seats.acquire().await) };
                let seat = silence.outwait(limit, signs, freed).await.and_then(Result::err);
                let seat = seat.ok_or_else(|| silent(limit))?;
                seat.map_err(|cause| failure(ErrorKind::Other, cause.to_string()))?
            }
        };
        let idle = {
            let mut idle = locked(&self.idle);
            idle.retain(|client| client.link.is_reusable());
            idle.pop()
        };
        let client = match idle {
            Some(client) => client,
            None => Arc::new(Client::open(&self.monitor).await?),
        };
        Ok(Lease { pool: self, client, _seat: seat })
    }
}

impl Deref for Lease<'_> {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if self.client.link.is_reusable() && !self.client.is_in_transaction() {
            locked(&self.pool.idle).push(self.client.clone());
        }
    }
}
