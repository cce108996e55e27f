//! Following a session's events as they are appended, masked if the recorder masks.

use turnseal_core::{Address, Entry, LogId, Seq};

use super::gate::Gate;
use crate::integrity::Integrity;
use crate::journal::{Follower, Journal, TrackEntry};
use crate::{Result, boxed};

/// A session's durable events, in order and each once: first those stored, then new ones.
///
/// It reads the log at its own pace and holds one chunk, so a slow reader stalls nobody.
///
/// With masking, a delta in which a secret may have begun is held back until the next ones arrive.
pub struct Subscription {
    follower: Follower,
    gate: Option<Box<Gate>>,
}

impl Subscription {
    /// It masks if `integrity` has rules.
    pub(crate) fn new(integrity: &Integrity, log: LogId, from: Seq) -> Self {
        let from = Address { seq: from, index: 0 };
        let gate = |rules| Box::new(Gate::new(integrity, log.clone(), from, rules));
        Self {
            gate: integrity.rules.as_deref().map(gate),
            ..Self::exact(&integrity.journal, log, from)
        }
    }

    pub(crate) fn exact(journal: &Journal, log: LogId, from: Address) -> Self {
        Self { follower: Follower::new(journal, log, from), gate: None }
    }

    /// Waits for the next event. Dropping the future loses none.
    pub async fn next(&mut self) -> Result<Entry> {
        let journal = self.follower.journal.clone();
        loop {
            let appended = journal.news();
            match self.try_next().await? {
                Some(entry) => return Ok(entry),
                None => appended.await,
            }
        }
    }

    /// The next event if it is already stored.
    pub async fn try_next(&mut self) -> Result<Option<Entry>> {
        self.read().await?;
        Ok(self.follower.ready.pop_front().map(|row| row.entry))
    }

    pub(crate) async fn take_stored(&mut self) -> Result<Vec<TrackEntry>> {
        self.read().await?;
        Ok(std::mem::take(&mut self.follower.ready).into())
    }

    pub(crate) fn position(&self) -> Seq {
        self.follower.next
    }

    #[boxed]
    async fn read(&mut self) -> Result<()> {
        if !self.follower.ready.is_empty() {
            return Ok(());
        }
        while let Some((end, overlay)) = self.gate.as_ref().map(|gate| gate.opening()) {
            self.follower.records.set_overlay(overlay);
            self.follower.read_before(end).await?;
            let Some(gate) = self.gate.as_mut().filter(|_| self.follower.ready.is_empty()) else {
                return Ok(());
            };
            if !gate.advance().await? {
                return Ok(());
            }
        }
        self.follower.read_before(Seq::MAX).await
    }
}
