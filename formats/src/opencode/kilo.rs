//! Kilo Code, which writes OpenCode's formats under its own name and version numbers.

use turnseal_core::FormatCode;

pub(crate) use super::Reader;
use crate::json::Json;

pub(super) const AGENT: &str = "kilo";
pub(super) const DATABASE: FormatCode = FormatCode(25);
pub(super) const TREE: FormatCode = FormatCode(26);
pub(super) const EXPORT: FormatCode = FormatCode(27);
/// The first major version that is Kilo Code's and not OpenCode's.
pub(super) const SINCE: u32 = 7;

pub(crate) use super::KILO as FORMAT;

/// Whether a session's version is one of Kilo Code's.
pub(super) fn is_own(info: Json) -> bool {
    info.text("version").and_then(|version| version.split('.').next()?.parse().ok()) >= Some(SINCE)
}
