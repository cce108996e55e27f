//! Caching a large projection in pages, so that a process reads only those that it needs.
//!
//! A *root* row says how many records were folded, and gives the digest of each page. A page that
//! is lost, or was written for another root, is a miss. Every row has the log for its key, which
//! lets the store delete it at a redaction, so each page has a table of its own.

use serde::Serialize;
use serde::de::DeserializeOwned;
use turnseal_core::{LogId, Seq};
use turnseal_log::{Row, Tables};

use super::cache::{decode, digest, key, row, table};
use super::logs::Journal;
use crate::Result;

/// The rows of one projection of one log.
pub(crate) struct Pages {
    pub(crate) name: &'static str,
    pub(crate) log: LogId,
}

impl Pages {
    /// Whether a reader of `size` records would go on from a root that was stored at `saved`. A
    /// root from before an amendment is never used.
    pub(crate) async fn is_in_use(&self, journal: &Journal, saved: Seq, size: Seq) -> Result<bool> {
        let mut records = journal.records_of(&self.log);
        Ok(saved > 0 && records.each_unless_amended(saved..size, |_, _| ()).await?)
    }

    /// The root, and the size of the log that it describes, unless that is over `size_max`.
    pub(crate) async fn root<R: DeserializeOwned>(
        &self,
        tables: &dyn Tables,
        size_max: Seq,
    ) -> Result<Option<(Seq, R)>> {
        let bytes = tables.get(self.name, &key(&self.log)).await?;
        let root = bytes.and_then(|bytes| decode::<(Seq, R)>(&bytes, |_| true));
        Ok(root.filter(|(size, _)| *size <= size_max))
    }

    pub(crate) async fn page<T: DeserializeOwned>(
        &self,
        tables: &dyn Tables,
        number: usize,
        digest: u64,
    ) -> Result<Option<T>> {
        let bytes = tables.get(self.table(number), &key(&self.log)).await?;
        Ok(bytes.and_then(|bytes| decode(&bytes, |stamp| stamp == digest)))
    }

    pub(crate) fn row(&self, number: usize, page: &impl Serialize) -> Row {
        row(self.table(number), &key(&self.log), digest(page), page)
    }

    /// Stores the root as of `size` records, with the rows of the pages that have changed.
    pub(crate) async fn save(
        &self,
        journal: &Journal,
        size: Seq,
        root: &(impl Serialize + Sync),
        mut rows: Vec<Row>,
    ) -> Result<()> {
        rows.push(row(self.name, &key(&self.log), 0, &(size, root)));
        let tables = journal.store.tables().await?;
        // The rows must not bring back what a redaction has meanwhile removed from the tables.
        if journal.records_of(&self.log).each_unless_amended(size..Seq::MAX, |_, _| ()).await? {
            tables.write(rows).await?;
        }
        Ok(())
    }

    fn table(&self, number: usize) -> &'static str {
        table(format!("{}-{number}", self.name))
    }
}
