//! Projections that keep up with a log, and their snapshots.

use turnseal_core::{Address, Entry, Event, Record, Seq, Timestamp, TrackId};
use turnseal_formats::Decoder;
use turnseal_log::Tables;
use turnseal_projections::Projection;

use super::cache::{decode, key, row, table};
use super::logs::Journal;
use super::records::Resumable;
use crate::Result;

/// The name of the snapshots of a session's [`Lifecycle`](turnseal_projections::Lifecycle).
pub(crate) const LIFECYCLE: &str = "lifecycle";
/// Folding fewer records than this is quicker than opening the tables for a snapshot.
const SNAPSHOT_RECORDS_MIN: Seq = 2000;

/// A projection of one log's typed events, as of `size` records.
pub(crate) struct Projector<P> {
    pub(crate) state: P,
    pub(crate) size: Seq,
    log: String,
    /// The projection's name and version, which gives its snapshots their table.
    name: String,
    saved: Seq,
    decoder: Decoder,
}

impl<P: Projection> Projector<P> {
    pub(crate) fn new(log: &str, name: &str) -> Self {
        let (state, decoder) = Default::default();
        Self { state, size: 0, log: log.to_owned(), name: name.to_owned(), saved: 0, decoder }
    }

    /// Folds in the log's new records. It fails rather than skip a lost record.
    pub(crate) async fn catch_up(&mut self, journal: &Journal) -> Result<&P> {
        let size = journal.size(&self.log).await?;
        if self.size == 0 && size >= SNAPSHOT_RECORDS_MIN {
            self.restore(journal, &*journal.store.tables().await?, size).await?;
        }
        self.fold_to(journal, size).await?;
        Ok(&self.state)
    }

    /// Folds in events that the caller has just appended at `size`.
    pub(crate) fn apply(&mut self, events: impl IntoIterator<Item = (Timestamp, Event)>) {
        for (at, event) in events {
            self.state.apply(&Entry { address: Address { seq: self.size, index: 0 }, at, event });
            self.size += 1;
        }
    }

    /// Stores a snapshot, if enough has happened since the last to be worth it.
    pub(crate) async fn save(&mut self, journal: &Journal) -> Result<()> {
        if self.size - self.saved >= SNAPSHOT_RECORDS_MIN
            && let Ok(json) = serde_json::to_string(&self.state)
        {
            let tables = journal.store.tables().await?;
            // A state that lags the log may hold text that a redaction has since scrubbed. One that
            // comes after this check voids the handle.
            if journal.size(&self.log).await? == self.size {
                let key = key(&journal.log(&self.log));
                tables.write(vec![row(self.table(), &key, 0, &(self.size, json))]).await?;
            }
            self.saved = self.size;
        }
        Ok(())
    }

    /// Whether the stored snapshot, if there is one, differs from a fold of the log.
    pub(crate) async fn is_snapshot_wrong(
        log: &str,
        name: &str,
        journal: &Journal,
        tables: &dyn Tables,
        size: Seq,
    ) -> Result<bool>
    where
        P: PartialEq,
    {
        let (mut cached, mut folded) = (Self::new(log, name), Self::new(log, name));
        cached.restore(journal, tables, size).await?;
        let size = if cached.size > 0 { size } else { 0 };
        cached.fold_to(journal, size).await?;
        folded.fold_to(journal, size).await?;
        Ok(cached.state != folded.state)
    }

    async fn restore(
        &mut self,
        journal: &Journal,
        tables: &dyn Tables,
        size_max: Seq,
    ) -> Result<()> {
        let cached = tables
            .get(self.table(), &key(&journal.log(&self.log)))
            .await?
            .and_then(|bytes| decode::<(Seq, String)>(&bytes, |_| true));
        if let Some((size, json)) = cached.filter(|(size, _)| *size <= size_max)
            && let Ok(state) = serde_json::from_str(&json)
        {
            (self.state, self.size, self.saved) = (state, size, size);
        }
        Ok(())
    }

    async fn fold_to(&mut self, journal: &Journal, size: Seq) -> Result<()> {
        journal.records_of(&journal.log(&self.log)).strict().catch_up(self, size).await
    }

    /// The name cannot be a part of the key, by which a redaction finds the log's rows.
    fn table(&self) -> &'static str {
        table(format!("projection-{}", self.name.escape_default()))
    }
}

impl<P: Projection> Resumable for Projector<P> {
    fn size(&self) -> Seq {
        self.size
    }

    fn feed(&mut self, seq: Seq, record: &Record) {
        self.size = seq + 1;
        if record.track == TrackId::TYPED {
            let mut entries = Vec::new();
            self.decoder.decode(seq, record, &mut entries);
            entries.iter().for_each(|entry| self.state.apply(entry));
        }
    }

    fn reset(&mut self) {
        (self.state, self.size, self.saved) = (P::default(), 0, 0);
    }
}
