//! `turnseal hook`, and taking its payloads into the store.

use std::io::Read;

use anyhow::Result;
use turnseal::RECORD_BYTES_MAX;
use turnseal::store::IfAbsent;

use crate::config::MaskArgs;
use crate::output::warn;
use crate::store::Location;

/// It prints nothing and cannot fail: output would reach the model, and status 2 would block its call.
pub(crate) fn run(store: &Location) {
    let mut payload = Vec::new();
    let mut input = super::decoded(std::io::stdin()).take(RECORD_BYTES_MAX as u64);
    if input.read_to_end(&mut payload).is_ok() && payload.trim_ascii().starts_with(b"{") {
        let _ = store.inbox().map(|inbox| inbox.put(&payload));
    }
    // The agent must not meet a closed pipe.
    let _ = std::io::copy(&mut input.into_inner(), &mut std::io::sink());
}

/// Takes in what hooks have left, so that a command sees it. The command goes on if that fails.
pub(super) async fn collect(store: &Location, mask: &MaskArgs) {
    let collect = async || -> Result<()> {
        let Some(inbox) = store.inbox().ok().filter(|inbox| inbox.is_waiting()) else {
            return Ok(());
        };
        let recorder = store.open(IfAbsent::Create)?;
        recorder.collect(&inbox, mask.rules()?.as_ref()).await?;
        Ok(recorder.close().await?)
    };
    if let Err(error) = collect().await {
        warn("warning", format_args!("what hooks have left is still waiting: {error:#}"));
    }
}
