//! Who orders an erasure, a repair or a change of key, and why.

use std::fmt::Debug;

use turnseal_log::SignOff;

use super::masker::{BUILTIN, masked_text};
use crate::journal::logs::now;

/// Who asks for something to be destroyed and why, as the log will say for good.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Order {
    /// A name. Nothing checks it.
    pub by: String,
    /// The reason. Secrets in it are masked.
    pub reason: Option<String>,
    /// Whether only to tell what would be destroyed.
    pub dry_run: bool,
    /// Whether sessions are forgotten only for their age. An audit then takes no signed forgetting of
    /// one that has been idle for a day for an erasure of evidence.
    pub is_retention: bool,
}

impl Order {
    /// An order by this person or program.
    pub fn by(name: impl Into<String>) -> Self {
        Self { by: name.into(), ..Self::default() }
    }

    pub(crate) fn unsigned_sign_off(&self) -> SignOff {
        let mut sign_off = SignOff::new(now(), masked_text(&self.by, &BUILTIN));
        sign_off.reason = self.reason.as_ref().map(|reason| masked_text(reason, &BUILTIN));
        sign_off
    }
}
