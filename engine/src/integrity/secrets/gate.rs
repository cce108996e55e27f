//! Masking a log that is still being written, by holding back what may be the start of a secret.

use std::time::{Duration, Instant};

use turnseal_core::{Address, Entry, Event, LogId, Seq};
use turnseal_secrets::Rules;

use super::masks::{Masks, masks};
use super::unfinished::Unfinished;
use crate::Result;
use crate::integrity::Integrity;
use crate::journal::{Follower, Overlay};

/// How often to look for new relatives, while only deltas arrive and no relative grows.
const FAMILY_KEPT_FOR: Duration = Duration::from_secs(1);
/// After this long without an event, a writer counts as having paused.
const PAUSE: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_millis(10);

/// Reads ahead of a subscription, and tells it how far it may read and what to mask.
pub(crate) struct Gate {
    integrity: Integrity,
    log: LogId,
    rules: Rules,
    ahead: Follower,
    /// The events that `ahead` has read and the masks do not cover yet.
    unjudged: Vec<Entry>,
    masks: Option<(Instant, Masks)>,
    unfinished: Unfinished,
    heard_at: Instant,
}

impl Gate {
    pub(crate) fn new(integrity: &Integrity, log: LogId, from: Address, rules: &Rules) -> Self {
        Self {
            ahead: Follower::new(&integrity.journal, log.clone(), from),
            integrity: integrity.clone(),
            log,
            rules: rules.clone(),
            unjudged: Vec::new(),
            masks: None,
            unfinished: Unfinished::default(),
            heard_at: Instant::now(),
        }
    }

    /// Reads further, and returns whether the [opening](Gate::opening) may have changed. While a
    /// text may end in a secret, it waits for more or for a pause. It is cancel-safe.
    pub(crate) async fn advance(&mut self) -> Result<bool> {
        while self.unjudged.is_empty() {
            self.unjudged = self.ahead.take().await?;
            let Some((_, masks)) = self.masks.as_ref().filter(|_| self.unjudged.is_empty()) else {
                break;
            };
            if !self.unfinished.has_doubts() {
                break;
            } else if self.heard_at.elapsed() >= PAUSE {
                self.unfinished.settle_doubts(&masks.masker(), &masks.known_texts(&self.log));
                return Ok(true);
            }
            tokio::time::sleep(POLL).await;
        }
        if self.unjudged.is_empty() {
            return Ok(false);
        }
        let masks = self.masks_of_all_read().await?;
        let known = masks.1.known_texts(&self.log);
        self.unjudged.drain(..).for_each(|entry| self.unfinished.take(&entry, &known));
        (self.masks, self.heard_at) = (Some(masks), Instant::now());
        Ok(true)
    }

    /// The first record that may not be read yet, and the masks of those before it.
    pub(crate) fn opening(&self) -> (Seq, Overlay) {
        let Some((_, masks)) = self.masks.as_ref().filter(|_| self.unjudged.is_empty()) else {
            return Default::default();
        };
        let end = self.unfinished.waits_from().unwrap_or(self.ahead.next);
        (end.min(masks.size(&self.log)), masks.overlay(&self.log).unwrap_or_default())
    }

    async fn masks_of_all_read(&mut self) -> Result<(Instant, Masks)> {
        let size = self.ahead.next;
        let is_delta = |entry: &Entry| {
            matches!(entry.event, Event::TextDelta { .. } | Event::ReasoningDelta { .. })
        };
        if let Some((since, mut masks)) = self.masks.take() {
            let has_same_family =
                since.elapsed() < FAMILY_KEPT_FOR && self.unjudged.iter().all(is_delta);
            if masks.size(&self.log) >= size && since.elapsed() < FAMILY_KEPT_FOR
                || has_same_family && masks.extend(&self.integrity.journal, &self.log, size).await?
            {
                return Ok((since, masks));
            }
        }
        let masks = masks(&self.integrity, std::slice::from_ref(&self.log), &self.rules).await?;
        Ok((Instant::now(), masks))
    }
}
