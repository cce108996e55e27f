//! `turnseal hook`, which leaves a hook's payload in the store's inbox.

use std::io::Read;

use turnseal::Rules;
use turnseal::live::Inbox;
use turnseal::store::RECORD_BYTES_MAX;

use crate::flags::rules::{MaskArgs, RulesArgs};
use crate::input::decoded;
use crate::store::Location;

/// It prints nothing and cannot fail: output would reach the model, and status 2 would block the
/// agent's tool call.
pub(crate) fn run(store: &Location) {
    let mut payload = Vec::new();
    let mut input = decoded(std::io::stdin()).take(RECORD_BYTES_MAX as u64);
    if input.read_to_end(&mut payload).is_ok() && payload.trim_ascii().starts_with(b"{") {
        let _ = store.inbox().map(|inbox| match masking(&inbox) {
            Some(rules) => inbox.put_masked(&payload, &rules),
            None => inbox.put(&payload),
        });
    }
    // The agent must not meet a closed pipe.
    let _ = std::io::copy(&mut input.into_inner(), &mut std::io::sink());
}

/// The rules to mask by, if a watcher or the rules file asks for masking. If the file cannot be
/// read, the built-in rules apply.
fn masking(inbox: &Inbox) -> Option<Rules> {
    let asked = match inbox.masking() {
        Some(file) => file.map_or_else(RulesArgs::usual, RulesArgs::in_file).load().map(Some),
        None => MaskArgs::usual().rules(),
    };
    asked.unwrap_or_else(|_| Some(Rules::builtin()))
}
