//! `turnseal hook`, and taking its payloads into the store.

use std::io::Read;

use anyhow::Result;
use turnseal::live::Inbox;
use turnseal::store::IfAbsent;
use turnseal::{RECORD_BYTES_MAX, Rules};

use crate::config::{MaskArgs, RulesArgs};
use crate::output::warn;
use crate::store::Location;

/// It prints nothing and cannot fail: output would reach the model, and status 2 would block its call.
pub(crate) fn run(store: &Location) {
    let mut payload = Vec::new();
    let mut input = super::decoded(std::io::stdin()).take(RECORD_BYTES_MAX as u64);
    if input.read_to_end(&mut payload).is_ok() && payload.trim_ascii().starts_with(b"{") {
        let _ = store.inbox().map(|inbox| match masking(&inbox) {
            Some(rules) => inbox.put_masked(&payload, &rules),
            None => inbox.put(&payload),
        });
    }
    // The agent must not meet a closed pipe.
    let _ = std::io::copy(&mut input.into_inner(), &mut std::io::sink());
}

/// The rules to mask by, if a watcher or the rules file asks for that. A file that cannot be read may ask.
fn masking(inbox: &Inbox) -> Option<Rules> {
    let asked = match inbox.masking() {
        Some(file) => file.map_or_else(RulesArgs::usual, RulesArgs::in_file).load().map(Some),
        None => MaskArgs::usual().rules(),
    };
    asked.unwrap_or_else(|_| Some(Rules::builtin()))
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
