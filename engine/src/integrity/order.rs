//! Who orders an erasure, a repair or a change of key, and why.

use turnseal_log::SignOff;

use super::masker::{BUILTIN, masked_text};
use crate::Result;
use crate::journal::now;

/// Who orders an erasure, a repair or a new key, and why. The log keeps this permanently.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Order {
    /// The name of the person or program. Nothing checks it.
    pub by: String,
    /// The reason. Secrets in it are masked.
    pub reason: Option<String>,
    /// Whether `redact` and `forget` only report what they would destroy. Other calls refuse it.
    pub dry_run: bool,
    /// Whether sessions are forgotten only for their age. An audit does not report such a
    /// forgetting, if it is signed and the session had been idle for a day.
    pub is_retention: bool,
}

impl Order {
    /// An order by this person or program.
    pub fn by(name: impl Into<String>) -> Self {
        Self { by: name.into(), ..Self::default() }
    }

    /// For a call that has no dry run, and must not act on an order that asks for one.
    pub(crate) fn refuse_dry_run(&self) -> Result<()> {
        let cause = "only redact and forget have a dry run, so nothing was done";
        if self.dry_run { Err(turnseal_log::Error::Invalid(cause.into()).into()) } else { Ok(()) }
    }

    pub(crate) fn unsigned_sign_off(&self) -> SignOff {
        let mut sign_off = SignOff::new(now(), masked_text(&self.by, &BUILTIN));
        sign_off.reason = self.reason.as_ref().map(|reason| masked_text(reason, &BUILTIN));
        sign_off
    }
}
