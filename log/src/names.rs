//! The names in a store's folder that several modules need. `docs/reference/storage-format.md`
//! lists them all.

pub(crate) const MARKER: &str = "turnseal-store";
pub(crate) const LEDGER_COPY: &str = "ledger-copy";
/// The folder of bytes that recovery or a repair took out of use.
pub(crate) const TORN: &str = "torn";
