//! Moves the payloads that `turnseal hook` has left in the inbox into the store.

use std::fmt::Display;

use anyhow::Result;
use turnseal::live::Inbox;
use turnseal::store::IfAbsent;
use turnseal::{Recorder, Rules};

use crate::flags::rules::MaskArgs;
use crate::output::warning;
use crate::store::Location;

/// Empties the inbox before a command reads the store. A failure is only a warning.
pub(crate) async fn collect(store: &Location, mask: &MaskArgs) {
    let collect = async || -> Result<()> {
        let Some(inbox) = store.inbox().ok().filter(|inbox| inbox.is_waiting()) else {
            return Ok(());
        };
        let recorder = store.open(IfAbsent::Create)?;
        recorder.collect(&inbox, mask.rules()?.as_ref()).await?;
        Ok(recorder.close().await?)
    };
    if let Err(error) = collect().await {
        warn_of(&error);
    }
}

/// Empties the inbox for a command that keeps running. After a failure it warns and returns false.
pub(crate) async fn try_collect(recorder: &Recorder, inbox: &Inbox, mask: Option<&Rules>) -> bool {
    recorder.collect(inbox, mask).await.inspect_err(warn_of).is_ok()
}

fn warn_of(error: &impl Display) {
    warning!("what hooks have left is still waiting: {error:#}");
}
