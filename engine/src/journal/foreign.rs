//! Logs that came from other stores. This store cannot extend them, so it keeps its own amendments
//! to each in an amendment log.

use turnseal_core::{LogId, Seq};
use turnseal_log::{AmendmentLog, amendment_log};

use super::logs::Journal;
use crate::Result;

impl Journal {
    pub(crate) fn foreign_origin(&self, log: &LogId) -> Option<String> {
        (log.origin != self.store.origin()).then(|| log.origin.to_string())
    }

    /// Reads the amendment log of `log`. It is empty for this store's own logs.
    pub(crate) async fn amendment_log(&self, log: &LogId) -> Result<AmendmentLog> {
        let mut found = AmendmentLog::default();
        if log.origin != self.store.origin() {
            let mut records = self.records_of(&self.log(&amendment_log(log)));
            records.each(0..Seq::MAX, |seq, record| found.take(seq, record)).await?;
        }
        Ok(found)
    }

    /// The size of the amendment log of `log`, which is 0 for this store's own logs.
    pub(crate) async fn amended_here(&self, log: &LogId) -> Result<Seq> {
        match log.origin == self.store.origin() {
            true => Ok(0),
            false => self.size(&amendment_log(log)).await,
        }
    }
}
