//! Keeping text that a store has redacted out of what later arrives, as a fork or a resume repeats it.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use turnseal_core::{LogId, Seq};
use turnseal_log::Destroy;
use turnseal_secrets::{Finder, Fingerprints, Scanner};

use crate::blocklist::Blocklist;
use crate::import::LOCK;
use crate::{Order, Recorder, Result};

/// A text may begin in the deltas of an earlier delivery.
const RECORDS_BEFORE: u64 = 256;

impl Recorder {
    /// Masks the blocked texts in these new records of other origins' logs.
    pub(super) async fn mask_blocked(
        &self,
        blocklist: &Blocklist,
        arrived: Vec<(LogId, Range<Seq>)>,
    ) -> Result<()> {
        let everywhere = blocklist.texts(None);
        for (log, seqs) in arrived.into_iter().filter(|(log, _)| log.origin != self.store.origin())
        {
            let own = log.name.parse().ok().and_then(|session| blocklist.texts(Some(&session)));
            let blocked = Vec::from_iter(everywhere.iter().chain(&own));
            let seqs = seqs.start.saturating_sub(RECORDS_BEFORE)..seqs.end;
            if blocked.is_empty()
                || self.find_blocked(&log, seqs.clone(), &blocked).await?.is_empty()
            {
                continue;
            }
            // Another redaction may have changed those records meanwhile.
            let _lock = self.wait_for_lock(LOCK, || ()).await?;
            let masked = self.find_blocked(&log, seqs, &blocked).await?;
            if !masked.is_empty() {
                let mut order = Order::by("turnseal");
                order.reason = Some("they repeat text that was redacted here".to_owned());
                let secrets = self.secrets_in(std::slice::from_ref(&log), None).await?;
                let sign_off = self.sign_off(&order).await?;
                self.amend(&log, Destroy::Masking(masked), sign_off, &secrets).await?;
            }
        }
        Ok(())
    }

    async fn find_blocked(
        &self,
        log: &LogId,
        seqs: Range<Seq>,
        blocked: &[&Fingerprints],
    ) -> Result<BTreeMap<Seq, Bytes>> {
        let mut scanner = Scanner::new(blocked.iter().copied().map(Finder::Fingerprints).collect());
        self.records_of(log).each(seqs, |seq, record| scanner.feed(seq, record)).await?;
        Ok(scanner.finish().masked)
    }
}
