//! The handle through which sessions are read.

use std::sync::Arc;

use super::catalog::Catalog;
use super::catalog::masking::Masking;
use super::index::Focus;
use super::index::sql::SqlIndex;
use crate::Result;
use crate::journal::Journal;

/// A store's sessions, with the settings for naming and masking them.
#[derive(Clone)]
pub(crate) struct Reader {
    pub(crate) journal: Journal,
    pub(crate) index: SqlIndex,
    pub(crate) masking: Option<Arc<dyn Masking>>,
    /// Whether a unique prefix names a session too.
    pub(crate) takes_prefixes: bool,
}

impl Reader {
    pub(crate) fn exact(&self) -> Self {
        Self { masking: None, ..self.clone() }
    }

    /// A catalog of at least the sessions in `focus`, and all that are related to them.
    pub(crate) async fn catalog(&self, focus: Focus<'_>) -> Result<Catalog> {
        let mut catalog = match self.index.select(focus).await? {
            Some((logs, whole)) => Catalog::over(&self.journal, logs, whole).await?,
            None => Catalog::open(&self.journal).await?,
        };
        catalog.takes_prefixes = self.takes_prefixes;
        Ok(catalog)
    }
}
