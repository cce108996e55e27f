//! The handle through which sessions are read.

use std::sync::Arc;

use super::catalog::Catalog;
use super::catalog::masking::Masking;
use super::index::{Focus, SessionIndex};
use crate::Result;
use crate::journal::Journal;

/// A store's sessions, with the settings for naming and masking them.
#[derive(Clone)]
pub(crate) struct Reader {
    pub(crate) journal: Journal,
    pub(crate) index: SessionIndex,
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
            Some(selection) => Catalog::over(&self.journal, selection).await?,
            None => Catalog::open(&self.journal).await?,
        };
        self.index.heed(&catalog).await?;
        catalog.takes_prefixes = self.takes_prefixes;
        catalog.with_watched().await
    }
}
