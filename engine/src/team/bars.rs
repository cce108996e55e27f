//! Keeping text that a store has redacted out of what later arrives, as a fork or a resume repeats it.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use turnseal_core::{LogId, Seq};
use turnseal_log::Destroy;
use turnseal_secrets::{Barred, Finder, Scanner};

use crate::bars::Bars;
use crate::import::LOCK;
use crate::{Order, Recorder, Result};

/// A text may begin in the deltas of an earlier delivery.
const RECORDS_BEFORE: u64 = 256;

impl Recorder {
    /// Masks the barred texts in these new records of other origins' logs.
    pub(super) async fn mask_barred(
        &self,
        bars: &Bars,
        arrived: Vec<(LogId, Range<Seq>)>,
    ) -> Result<()> {
        let everywhere = bars.texts(None);
        for (log, seqs) in arrived.into_iter().filter(|(log, _)| log.origin != self.store.origin())
        {
            let own = log.name.parse().ok().and_then(|session| bars.texts(Some(&session)));
            let barred = Vec::from_iter(everywhere.iter().chain(&own));
            let seqs = seqs.start.saturating_sub(RECORDS_BEFORE)..seqs.end;
            if barred.is_empty() || self.find_barred(&log, seqs.clone(), &barred).await?.is_empty()
            {
                continue;
            }
            // Another redaction may have changed those records meanwhile.
            let _lock = self.wait_for_lock(LOCK, || ()).await?;
            let masked = self.find_barred(&log, seqs, &barred).await?;
            if !masked.is_empty() {
                let mut order = Order::by("turnseal");
                order.reason = Some("they repeat text that was redacted here".to_owned());
                let secrets = self.secrets_in(std::slice::from_ref(&log), None).await?;
                let warrant = self.warrant(&order).await?;
                self.amend(&log, Destroy::Masking(masked), warrant, &secrets).await?;
            }
        }
        Ok(())
    }

    async fn find_barred(
        &self,
        log: &LogId,
        seqs: Range<Seq>,
        barred: &[&Barred],
    ) -> Result<BTreeMap<Seq, Bytes>> {
        let mut scanner = Scanner::new(barred.iter().copied().map(Finder::Barred).collect());
        self.records_of(log).each(seqs, |seq, record| scanner.feed(seq, record)).await?;
        Ok(scanner.finish().masked)
    }
}
