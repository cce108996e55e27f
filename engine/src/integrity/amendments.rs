//! Reading a store's amendments, each with its signer and the records that it affects.

use std::ops::Range;

use sha2::{Digest, Sha256};
use turnseal_core::{Amendment, LogId, Record, RecordKind, Seq};
use turnseal_log::{
    AmendmentLog, Tables, VerifyingKey, amendment_id, amendment_log_subject, signer,
};

use crate::Result;
use crate::journal::{Journal, Pages};
use crate::read::{Amended, Catalog, Overview};

/// The table of where the amendments of internal logs lie.
pub(crate) const PLACES: &str = "amendments";

#[derive(Clone)]
pub(crate) struct StoredAmendment {
    /// The log that it amends.
    pub(crate) log: LogId,
    pub(crate) is_in_amendment_log: bool,
    /// Its sequence number in that log, or in the amendment log.
    pub(crate) seq: Seq,
    pub(crate) record: Record,
    pub(crate) amendment: Amendment,
    pub(crate) signer: Option<VerifyingKey>,
    /// The records on which it has effect in this store.
    pub(crate) in_effect: Vec<Range<Seq>>,
}

/// An id for an amendment to `log` that is unique in the store.
pub(crate) fn id_in_store(log: &LogId, amendment_id: &str) -> String {
    let hash = Sha256::new().chain_update(log.origin.0).chain_update(amendment_id);
    hex::encode(&hash.chain_update(&log.name).finalize()[..16])
}

impl StoredAmendment {
    pub(crate) fn in_log(
        log: &LogId,
        seq: Seq,
        record: &Record,
        amendment_log: &AmendmentLog,
    ) -> Option<Self> {
        let amendment = Amendment::of(record)?;
        let in_effect = amendment_log.in_effect(&amendment_id(record), &amendment.records);
        Some(Self {
            log: log.clone(),
            is_in_amendment_log: false,
            seq,
            record: Record { payload: record.payload.to_vec().into(), ..*record },
            amendment,
            signer: signer(log, record),
            in_effect: in_effect.into_iter().collect(),
        })
    }

    pub(crate) fn in_amendment_log(log: &LogId, amendment_log: &AmendmentLog) -> Vec<Self> {
        let stored = |(seq, record): &(Seq, Record)| {
            Some(Self {
                is_in_amendment_log: true,
                ..Self::in_log(log, *seq, record, amendment_log)?
            })
        };
        amendment_log.amendments.iter().filter_map(stored).collect()
    }

    /// The amendment as a summary shows it, with only the records that it affects in this store.
    pub(crate) fn shown(&self) -> Amended {
        Amended::new(self.seq, &self.record, self.amendment.clone()).only(self.in_effect.clone())
    }

    pub(crate) fn id(&self) -> String {
        id_in_store(&self.log, &amendment_id(&self.record))
    }
}

/// Every amendment that has effect on one session.
pub(crate) async fn amendments_of(
    journal: &Journal,
    log: &LogId,
    overview: &Overview,
) -> Result<Vec<StoredAmendment>> {
    let amendment_log = match overview.amended_here {
        0 => AmendmentLog::default(),
        _ => journal.amendment_log(log).await?,
    };
    let (mut records, mut found) = (journal.records_of(log), Vec::new());
    for amended in &overview.amendments {
        // If the amendment lies in the amendment log, `seq` here is some other record or none.
        let take = |seq, record: &Record| {
            let stored = StoredAmendment::in_log(log, seq, record, &amendment_log);
            found.extend(stored.filter(|_| amendment_id(record) == amended.id));
        };
        records.each(amended.seq..amended.seq + 1, take).await?;
    }
    found.extend(StoredAmendment::in_amendment_log(log, &amendment_log));
    found.retain(|stored| !stored.in_effect.is_empty());
    Ok(found)
}

/// The amendments in this store's own logs, including its amendment logs.
///
/// For sessions it trusts the read models, which verification checks.
pub(crate) async fn stored_amendments(journal: &Journal) -> Result<Vec<StoredAmendment>> {
    let (mut found, none) = (Vec::new(), AmendmentLog::default());
    let sessions = Catalog::open(journal).await?.into_own();
    let others = journal.store.sizes(Some(journal.store.origin()), "/").await?;
    for (id, (_, overview)) in sessions.iter().filter(|(_, (_, o))| !o.amendments.is_empty()) {
        found.extend(amendments_of(journal, &journal.log(id.as_str()), overview).await?);
    }
    for (log, size) in others {
        if let Some(subject) = amendment_log_subject(&log.name) {
            found.extend(StoredAmendment::in_amendment_log(
                &subject,
                &journal.amendment_log(&subject).await?,
            ));
            continue;
        }
        let mut records = journal.records_of(&log);
        for seq in places(journal, &log, size).await? {
            let take = |seq, record: &Record| {
                found.extend(StoredAmendment::in_log(&log, seq, record, &none));
            };
            records.each(seq..seq + 1, take).await?;
        }
    }
    Ok(found)
}

/// Where the amendments of an internal log lie. A long one is read only past the cached places.
async fn places(journal: &Journal, log: &LogId, size: Seq) -> Result<Vec<Seq>> {
    const UNSAVED_RECORDS_MAX: Seq = 500;
    let (cache, mut known) = (Pages { name: PLACES, log: log.clone() }, None);
    if size >= UNSAVED_RECORDS_MAX {
        known = cache.root::<Vec<Seq>>(&*journal.store.tables().await?, size).await?;
    }
    let (saved, mut places) = known.unwrap_or_default();
    // A damaged log is listed with a size of 0.
    places.extend(places_in(journal, log, saved..if size == 0 { Seq::MAX } else { size }).await?);
    if size - saved >= UNSAVED_RECORDS_MAX {
        cache.save(journal, size, &places, Vec::new()).await?;
    }
    Ok(places)
}

async fn places_in(journal: &Journal, log: &LogId, seqs: Range<Seq>) -> Result<Vec<Seq>> {
    let mut places = Vec::new();
    let take =
        |seq, record: &Record| places.extend((record.kind == RecordKind::AMENDMENT).then_some(seq));
    journal.records_of(log).each(seqs, take).await.map(|()| places)
}

/// Whether the cached places, if there are any, differ from those in the log.
pub(crate) async fn are_places_wrong(
    journal: &Journal,
    log: &LogId,
    tables: &dyn Tables,
    size: Seq,
) -> Result<bool> {
    match (Pages { name: PLACES, log: log.clone() }).root::<Vec<Seq>>(tables, size).await? {
        Some((saved, places)) => Ok(places != places_in(journal, log, 0..saved).await?),
        None => Ok(false),
    }
}
