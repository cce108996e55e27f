//! Moves the payloads that `turnseal hook` has left in the inbox into the store.

use std::convert::Infallible;
use std::fmt::Display;
use std::time::Duration;

use anyhow::{Context, Result};
use turnseal::live::Inbox;
use turnseal::store::{Error as StoreError, IfAbsent};
use turnseal::{Error, Recorder, Rules};

use super::outage::{Outage, RETRY};
use crate::flags::rules::MaskArgs;
use crate::output::warning;
use crate::store::Location;

const WAITING: &str = "what hooks have left is still waiting";

/// Empties the inbox before a command reads the store. A failure is only a warning, and a stopped
/// writer is one.
pub(crate) async fn collect(store: &Location, mask: &MaskArgs) {
    empty(&store.impatient(), mask).await.unwrap_or_else(|error| warn_of(&error));
}

/// Empties the inbox before an erasure. That must not overtake a stopped collector, which would
/// store the erased text when it resumed.
pub(crate) async fn collect_before_erasing(store: &Location) -> Result<()> {
    let Err(error) = empty(store, &MaskArgs::usual()).await else { return Ok(()) };
    if matches!(error.downcast_ref(), Some(Error::Store(StoreError::Busy { .. }))) {
        return Err(error).context(WAITING);
    }
    warn_of(&error);
    Ok(())
}

async fn empty(store: &Location, mask: &MaskArgs) -> Result<()> {
    let Some(inbox) = store.inbox().ok().filter(Inbox::is_waiting) else { return Ok(()) };
    let recorder = store.open(IfAbsent::Create)?;
    recorder.collect(&inbox, mask.rules()?.as_ref()).await?;
    Ok(recorder.close().await?)
}

/// Keeps the inbox empty for a command that keeps running, in case no `watch` does. After a fault
/// that cannot pass, it warns and does no more.
pub(crate) async fn keep_collecting(
    recorder: &Recorder,
    inbox: &Inbox,
    mask: Option<&Rules>,
    tick: Duration,
) -> Infallible {
    let mut outage = Outage::default();
    loop {
        tokio::time::sleep(if outage.is_on() { RETRY } else { tick }).await;
        if let Err(error) = outage.ride(recorder.collect_if_idle(inbox, mask).await) {
            warn_of(&error);
            return std::future::pending().await;
        }
    }
}

fn warn_of(error: &impl Display) {
    warning!("{WAITING}: {error:#}");
}
