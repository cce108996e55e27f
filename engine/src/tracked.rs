//! Projections that keep up with a log, and their snapshots.

use turnseal_core::{Address, Entry, Event, Seq, Timestamp, TrackId};
use turnseal_formats::Decoder;
use turnseal_log::Tables;
use turnseal_projections::Projection;

use crate::model::{decode, row};
use crate::records::Records;
use crate::{Recorder, Result, SessionId};

const TABLE: &str = "projection";
/// Fewer records than this are folded sooner than the tables are opened.
const SNAPSHOT_RECORDS_MIN: Seq = 2000;

/// A projection of one log's typed events, as of `size` records.
pub(crate) struct Projector<P> {
    pub(crate) state: P,
    pub(crate) size: Seq,
    log: String,
    /// Names the projection, and its version, among the log's snapshots.
    name: String,
    saved: Seq,
}

impl<P: Projection> Projector<P> {
    pub(crate) fn new(log: &str, name: &str) -> Self {
        Self { state: P::default(), size: 0, log: log.to_owned(), name: name.to_owned(), saved: 0 }
    }

    /// Takes in whatever the log has gained. It fails rather than skip a lost record.
    pub(crate) async fn catch_up(&mut self, recorder: &Recorder) -> Result<&P> {
        let size = recorder.size(&self.log).await?;
        if self.size == 0 && size >= SNAPSHOT_RECORDS_MIN {
            self.restore(&*recorder.store.tables().await?, size).await?;
        }
        self.fold_to(recorder, size).await?;
        Ok(&self.state)
    }

    /// Takes in the events that were just appended at `size`.
    pub(crate) fn apply(&mut self, events: impl IntoIterator<Item = (Timestamp, Event)>) {
        for (at, event) in events {
            self.state.apply(&Entry { address: Address { seq: self.size, index: 0 }, at, event });
            self.size += 1;
        }
    }

    /// Stores a snapshot, if enough has happened since the last to be worth it.
    pub(crate) async fn save(&mut self, recorder: &Recorder) -> Result<()> {
        if self.size - self.saved >= SNAPSHOT_RECORDS_MIN
            && let Ok(json) = serde_json::to_string(&self.state)
        {
            let tables = recorder.store.tables().await?;
            // A state that is behind the log may hold what a redaction has since scrubbed from the tables.
            if recorder.size(&self.log).await? == self.size {
                tables.write(vec![row(TABLE, &self.key(), 0, &(self.size, json))]).await?;
            }
            self.saved = self.size;
        }
        Ok(())
    }

    /// Whether the stored snapshot, if there is one, differs from a fold of the log.
    pub(crate) async fn is_snapshot_wrong(
        log: &str,
        name: &str,
        recorder: &Recorder,
        tables: &dyn Tables,
        size: Seq,
    ) -> Result<bool>
    where
        P: PartialEq,
    {
        let (mut cached, mut folded) = (Self::new(log, name), Self::new(log, name));
        cached.restore(tables, size).await?;
        let size = if cached.size > 0 { size } else { 0 };
        cached.fold_to(recorder, size).await?;
        folded.fold_to(recorder, size).await?;
        Ok(cached.state != folded.state)
    }

    async fn restore(&mut self, tables: &dyn Tables, size_max: Seq) -> Result<()> {
        let cached = tables
            .get(TABLE, &self.key())
            .await?
            .and_then(|bytes| decode::<(Seq, String)>(&bytes, |_| true));
        if let Some((size, json)) = cached.filter(|(size, _)| *size <= size_max)
            && let Ok(state) = serde_json::from_str(&json)
        {
            (self.state, self.size, self.saved) = (state, size, size);
        }
        Ok(())
    }

    async fn fold_to(&mut self, recorder: &Recorder, size: Seq) -> Result<()> {
        let (mut records, mut seqs) =
            (Records::new(recorder.store.clone(), recorder.log(&self.log)), self.size..size);
        let (mut decoder, mut entries) = (Decoder::default(), Vec::new());
        let mut is_resumed = self.size > 0;
        while let Some(stretch) = records.next(&mut seqs).await? {
            records.ensure_whole()?;
            if is_resumed && stretch.is_amended() {
                (self.state, self.size, self.saved) = (P::default(), 0, 0);
                (seqs, is_resumed) = (0..size, false);
                continue;
            }
            for (seq, record) in stretch.iter().filter(|(_, record)| record.track == TrackId::TYPED)
            {
                decoder.decode(seq, record, &mut entries);
                entries.drain(..).for_each(|entry| self.state.apply(&entry));
            }
            self.size = seqs.start;
        }
        records.ensure_whole()
    }

    fn key(&self) -> Vec<u8> {
        [self.log.as_bytes(), &[0], self.name.as_bytes()].concat()
    }
}

impl Recorder {
    /// A projection of your own over the events appended to a session.
    ///
    /// A long session is resumed from a snapshot kept under `name`, so change the name whenever the
    /// projection's meaning changes. For imported events, or an earlier state, see [`Session::fold`].
    ///
    /// [`Session::fold`]: crate::Session::fold
    pub async fn project<P: Projection>(&self, session: &SessionId, name: &str) -> Result<P> {
        self.require(session).await?;
        let mut projector = Projector::<P>::new(session.as_str(), &format!("host/{name}"));
        projector.catch_up(self).await?;
        projector.save(self).await?;
        Ok(projector.state)
    }
}
