//! The secrets that a store reports: those in its records, and those masked on their way to it.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use turnseal_core::{Fate, LogId, Seq};
use turnseal_log::{Damage, record_set};
use turnseal_secrets::{Find, Rules};

use super::masks::masks;
use super::targets;
use super::targets::Target;
use crate::Result;
use crate::integrity::Integrity;
use crate::integrity::amendments::StoredAmendment;
use crate::integrity::masker::Masker;
use crate::journal::Journal;

const IN_TRANSIT: &str = "(masked by its sender)";

/// One occurrence of a secret, which is stored or was masked in transit.
pub(crate) struct Leak {
    pub(crate) seq: Seq,
    pub(crate) rule: String,
    /// The part of the secret that may be shown.
    pub(crate) hint: String,
    pub(crate) field: Option<String>,
    /// Equal for all occurrences of one secret. Of a secret that arrived masked only the rule is
    /// known, so those with the same rule and session count as one.
    pub(crate) identity: Vec<u8>,
}

impl Secret {
    /// Whether its sender masked it, so that this store does not hold it.
    pub fn arrived_masked(&self) -> bool {
        self.masked == IN_TRANSIT
    }
}

impl From<Find> for Leak {
    fn from(find: Find) -> Self {
        let (hint, Find { seq, rule, field, text, .. }) = (find.hint(), find);
        Self { seq, rule, hint, field, identity: text }
    }
}

/// The secrets of each log that has any, in order, and the damage that could not be searched.
/// Verification does not check the cache of the masks, so a gate does not trust it.
pub(crate) async fn leaks(
    integrity: &Integrity,
    targets: Vec<Target>,
    rules: &Rules,
    trusts_cache: bool,
) -> Result<(BTreeMap<String, Vec<Leak>>, Vec<Damage>)> {
    let mut leaks = BTreeMap::<_, Vec<Leak>>::new();
    for Target { name, log, .. } in targets.iter().filter(|target| target.amended_here > 0) {
        for (seq, rule) in secrets_masked_in_transit(&integrity.journal, log).await? {
            let (hint, identity) = (IN_TRANSIT.to_owned(), format!("\0{name}\0{rule}").into());
            let leak = Leak { seq, rule, hint, field: None, identity };
            leaks.entry(name.clone()).or_default().push(leak);
        }
    }
    let logs = Vec::from_iter(targets.iter().map(|target| target.log.clone()));
    let masks = masks(integrity, &logs, rules).await?;
    let (mut found, damage) = match trusts_cache {
        true => masks.found(&targets),
        false => targets::find_all(&integrity.journal, targets.clone(), rules).await?,
    };
    // A secret that only a relative reveals is reported where these logs repeat it.
    let told: HashSet<Vec<u8>> = found.values().flatten().map(|find| find.text.clone()).collect();
    let forms = Masker::knowing(rules, &Vec::from_iter(told.iter().cloned()));
    let is_told = |text: &[u8]| {
        let shown = String::from_utf8_lossy(text);
        told.contains(text) || forms.mask(&shown) != shown
    };
    for Target { name, log, .. } in &targets {
        let repeated = masks.repeated(log).into_iter().filter(|find| !is_told(&find.text));
        repeated.for_each(|find| found.entry(name.clone()).or_default().push(find));
    }
    for (name, finds) in found {
        let leaks = leaks.entry(name).or_default();
        leaks.extend(finds.into_iter().map(Leak::from));
        leaks.sort_by_key(|leak| leak.seq);
    }
    Ok((leaks, damage))
}

/// One occurrence of a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Secret {
    /// The session, or `/kv` for the store's keys and values.
    pub session: String,
    /// The record that it begins in.
    pub seq: Seq,
    /// The rule that found it.
    pub rule: String,
    /// Its length, and its first characters if it is long; or a note that it arrived masked.
    pub masked: String,
    /// The key of the JSON field that it lies in.
    pub field: Option<String>,
    /// Numbers the distinct secrets of one answer, from 1. Occurrences of one secret share it.
    pub number: usize,
}

/// The record and the rule of each secret that was masked on its way to this store, in order.
pub(crate) async fn secrets_masked_in_transit(
    journal: &Journal,
    log: &LogId,
) -> Result<Vec<(Seq, String)>> {
    let mut found = Vec::new();
    for stored in StoredAmendment::in_amendment_log(log, &journal.amendment_log(log).await?) {
        let in_effect = record_set(&stored.in_effect);
        match stored.amendment.fate {
            Fate::Forgotten => found.retain(|(seq, _)| !in_effect.contains(seq)),
            Fate::MaskedInTransit => {
                let secrets = stored.amendment.contents.unwrap_or_default().secrets;
                found.extend(secrets.into_iter().filter(|(seq, _)| in_effect.contains(seq)));
            }
            _ => {}
        }
    }
    found.sort();
    found.dedup();
    Ok(found)
}
