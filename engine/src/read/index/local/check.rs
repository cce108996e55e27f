//! Checking the local session index against one that is built anew.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use turnseal_core::LogId;
use turnseal_log::{LogSurvey, Tables};

use super::rows::{Index, MEMBER, Member, NAME, ORDERS, Root};
use crate::Result;
use crate::journal::Journal;

/// For each name and each place in an order, the logs that a query would load.
type Answers = BTreeMap<Vec<u8>, Arc<BTreeSet<LogId>>>;

/// Whether the stored index could make a query miss a session, or put one in the wrong place.
/// `tables` must be from before the survey of `logs`.
pub(crate) async fn is_wrong(
    journal: &Journal,
    tables: &Arc<dyn Tables>,
    logs: &[LogSurvey],
) -> Result<bool> {
    let Some(root) = Root::read(&**tables).await? else { return Ok(false) };
    let growth = journal.store.grown_since(&root.bookmark).await?;
    let Some(told) = growth.and_then(|growth| growth.logs) else { return Ok(false) };
    let (mut stored, mut built) = (Index::new(tables, Some(root)), Index::new(tables, None));

    let told = BTreeSet::from_iter(told.logs.iter().map(|(log, _)| log));
    let confirmed = |one: &LogSurvey| {
        Some((one.log.clone(), one.confirmed.iter().map(|head| head.size).max()?))
    };
    let untold = logs.iter().filter(|one| !told.contains(&one.log)).filter_map(confirmed);
    let is_behind = !stored.grown(journal, &Vec::from_iter(untold)).await?.is_empty();

    let sizes = Vec::from_iter(logs.iter().map(|one| (one.log.clone(), one.size)));
    for index in [&mut stored, &mut built] {
        let grown = index.grown(journal, &sizes).await?;
        index.update(journal, grown).await?;
    }
    let (found, expected) = (stored.answers().await?, built.answers().await?);
    let mut checked = BTreeSet::new();
    let is_right = stored.root.ordered == built.root.ordered
        && stored.sizes().await? == built.sizes().await?
        && found.keys().eq(expected.keys())
        && found.values().zip(expected.values()).all(|(found, expected)| {
            !checked.insert((Arc::as_ptr(found) as usize, Arc::as_ptr(expected) as usize))
                || found.is_superset(expected)
        });
    // A damaged log breaks both, and is reported by itself.
    Ok(!built.is_broken && (is_behind || stored.is_broken || !is_right))
}

impl Index {
    async fn answers(&mut self) -> Result<Answers> {
        let (mut answers, mut groups) = (Answers::new(), BTreeMap::<u32, Arc<BTreeSet<_>>>::new());
        for kind in ORDERS.into_iter().chain([NAME]) {
            for (key, value) in self.all(kind).await? {
                let Some(number) = self.parse(&value) else { continue };
                if !groups.contains_key(&number)
                    && let Some((now, logs)) = self.groups([number]).await?.pop_first()
                {
                    let logs = groups
                        .entry(now)
                        .or_insert_with(|| Arc::new(logs.into_iter().collect()))
                        .clone();
                    groups.insert(number, logs);
                }
                answers.extend(groups.get(&number).map(|logs| (key, logs.clone())));
            }
        }
        Ok(answers)
    }

    async fn sizes(&mut self) -> Result<Vec<(Vec<u8>, Option<(u64, u64)>)>> {
        let rows = self.all(MEMBER).await?.into_iter();
        Ok(rows.map(|(key, row)| (key, self.parse(&row).map(|one: Member| one.sizes))).collect())
    }
}
