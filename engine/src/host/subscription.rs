//! Following a session.

use std::collections::{HashMap, VecDeque};

use turnseal_core::{Address, Entry, LogId, Seq, SessionId, TrackId};
use turnseal_formats::Decoder;

use super::news;
use crate::records::Records;
use crate::secrets::Gate;
use crate::{Recorder, Result, TrackEntry};

/// A session's durable events, in order and each once: first those stored, then those that come.
///
/// It reads the log at its own pace and holds one chunk, so a slow reader stalls nobody.
///
/// On a recorder that masks, a delta in which a secret may have begun waits for the next ones.
pub struct Subscription {
    recorder: Recorder,
    log: LogId,
    records: Records,
    from: Address,
    next: Seq,
    is_from_start: bool,
    decoders: HashMap<TrackId, Decoder>,
    ready: VecDeque<TrackEntry>,
    gate: Option<Box<Gate>>,
}

impl Recorder {
    /// Follows a session, which need not exist yet, from record `from` on.
    pub fn subscribe(&self, session: &SessionId, from: Seq) -> Subscription {
        Subscription::new(self, session, Address { seq: from, index: 0 })
    }
}

impl Subscription {
    pub(super) fn new(recorder: &Recorder, session: &SessionId, from: Address) -> Self {
        Self::of_log(recorder, recorder.log(session.as_str()), from)
    }

    pub(crate) fn of_log(recorder: &Recorder, log: LogId, from: Address) -> Self {
        let gate = |rules| Box::new(Gate::new(recorder, log.clone(), from, rules));
        Self {
            gate: recorder.masking.as_deref().map(gate),
            recorder: recorder.clone(),
            records: recorder.records_of(&log),
            log,
            from,
            next: from.seq,
            is_from_start: from.seq == 0,
            decoders: HashMap::new(),
            ready: VecDeque::new(),
        }
    }

    /// Waits for the next event. Dropping the future loses none.
    pub async fn next(&mut self) -> Result<Entry> {
        let recorder = self.recorder.clone();
        loop {
            let appended = recorder.shared.appended.notified();
            match self.try_next().await? {
                Some(entry) => return Ok(entry),
                None => news(appended).await,
            }
        }
    }

    /// The next event if it is already stored.
    pub async fn try_next(&mut self) -> Result<Option<Entry>> {
        self.read().await?;
        Ok(self.ready.pop_front().map(|row| row.entry))
    }

    /// The next events that are already stored, up to a chunk's worth.
    pub(crate) async fn take_stored(&mut self) -> Result<Vec<TrackEntry>> {
        self.read().await?;
        Ok(std::mem::take(&mut self.ready).into())
    }

    /// The first record that has not been read.
    pub(crate) fn position(&self) -> Seq {
        self.next
    }

    /// Like [`Subscription::take_stored`], for one that has no gate.
    pub(crate) async fn take_exact(&mut self) -> Result<Vec<Entry>> {
        self.read_before(Seq::MAX).await?;
        Ok(self.ready.drain(..).map(|row| row.entry).collect())
    }

    async fn read(&mut self) -> Result<()> {
        if !self.ready.is_empty() {
            return Ok(());
        }
        while let Some((end, overlay)) = self.gate.as_ref().map(|gate| gate.opening()) {
            self.records.set_overlay(overlay);
            self.read_before(end).await?;
            let Some(gate) = self.gate.as_mut().filter(|_| self.ready.is_empty()) else {
                return Ok(());
            };
            if !gate.advance().await? {
                return Ok(());
            }
        }
        self.read_before(Seq::MAX).await
    }

    async fn read_before(&mut self, end: Seq) -> Result<()> {
        while self.ready.is_empty() {
            let mut seqs = self.next..end.min(self.recorder.store.size(&self.log).await?);
            let stretch = self.records.next(&mut seqs).await?;
            self.records.ensure_whole()?;
            let Some(stretch) = stretch else { break };
            // A line of an agent's file means nothing without those before it.
            if !self.is_from_start
                && stretch.iter().any(|(_, record)| record.track != TrackId::TYPED)
            {
                (self.from, self.next) = (self.from.max(Address { seq: self.next, index: 0 }), 0);
                (self.is_from_start, self.decoders) = (true, HashMap::new());
                continue;
            }
            let mut entries = Vec::new();
            for (seq, record) in stretch.iter() {
                self.decoders.entry(record.track).or_default().decode(seq, record, &mut entries);
                let new = entries.drain(..).filter(|entry| entry.address >= self.from);
                self.ready.extend(new.map(|entry| TrackEntry { entry, track: record.track }));
            }
            self.next = seqs.start;
        }
        Ok(())
    }
}
