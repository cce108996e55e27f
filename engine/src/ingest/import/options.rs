//! The options of an import.

use std::collections::BTreeSet;

use turnseal_core::SessionId;
use turnseal_log::VerifyingKey;
use turnseal_secrets::Rules;

/// How to import.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// Masks what these rules find before it is stored. Bundles are stored as they are.
    pub mask: Option<Rules>,
    /// The key that any bundle must be signed by.
    pub key: Option<VerifyingKey>,
    /// Imports a file again even where damage has destroyed the masks of a redaction, although the
    /// redacted text can then come back.
    pub even_redacted: bool,
    /// Only reports what would be imported.
    pub dry_run: bool,
    /// Whether a program found the paths, and no user named them. Then a file that is no session is
    /// not a failure.
    pub is_sweep: bool,
    /// Restricts the import to these sessions.
    pub(in crate::ingest) only: Option<BTreeSet<SessionId>>,
}
