//! Choosing logs to search for secrets, and searching each of them once.

use std::collections::BTreeMap;

use turnseal_core::{LogId, Record, Seq, SessionId};
use turnseal_log::Damage;
use turnseal_secrets::{Find, Finder, Rules, Scan, Scanner};

use crate::Result;
use crate::journal::{Journal, KV_LOG};
use crate::parallel::parallel;
use crate::read::{Catalog, Filter, Focus, Reader, Scope};

#[derive(Clone)]
pub(crate) struct Target {
    pub(crate) name: String,
    pub(crate) log: LogId,
    pub(crate) size: Seq,
    /// For another store's log, the size of its amendment log.
    pub(crate) amended_here: Seq,
}

impl Target {
    pub(crate) fn of(catalog: &Catalog, id: &SessionId) -> Result<Self> {
        let ((size, overview), log) = (catalog.get(id)?, catalog.log(id)?.clone());
        Ok(Self { name: id.to_string(), log, size: *size, amended_here: overview.amended_here })
    }
}

pub(crate) fn targets_in(scope: &Scope) -> Result<Vec<Target>> {
    scope.sessions.iter().map(|session| Target::of(&scope.catalog, &session.id)).collect()
}

/// The logs of a session and its subagents, or with `None` every session's log and `/kv`.
pub(crate) async fn targets(reader: &Reader, session: Option<&str>) -> Result<Vec<Target>> {
    let catalog = reader.catalog(Focus::of(&Filter::default(), session.as_slice())).await?;
    let ids = match session {
        Some(query) => catalog.family(&catalog.resolve(query)?),
        None => catalog.sessions.keys().cloned().collect(),
    };
    let mut targets = ids.iter().map(|id| Target::of(&catalog, id)).collect::<Result<Vec<_>>>()?;
    if session.is_none() {
        let name = KV_LOG;
        targets.push(Target {
            name: name.to_owned(),
            log: reader.journal.log(name),
            size: reader.journal.size(name).await?,
            amended_here: 0,
        });
    }
    targets.sort_by_key(|target| std::cmp::Reverse(target.size));
    Ok(targets)
}

/// What `rules` find in each log, and the damage that could not be searched.
pub(crate) async fn find_all(
    journal: &Journal,
    targets: Vec<Target>,
    rules: &Rules,
) -> Result<(BTreeMap<String, Vec<Find>>, Vec<Damage>)> {
    let (journal, rules) = (journal.clone(), rules.clone());
    let mut results = parallel(targets, async move |target: Target| {
        let scanned = scan(&journal, &target, vec![Finder::Rules(&rules)], |_| true).await;
        scanned.map(|(scan, lost)| (target.name, scan.finds, lost))
    });
    let (mut found, mut damage) = (BTreeMap::new(), Vec::new());
    while let Some(result) = results.next().await? {
        let (name, finds, lost) = result?;
        found.extend((!finds.is_empty()).then_some((name, finds)));
        damage.extend(lost);
    }
    Ok((found, damage))
}

/// Searches the records that `is_wanted` accepts. Also returns those that could not be read.
pub(crate) async fn scan(
    journal: &Journal,
    target: &Target,
    finders: Vec<Finder<'_>>,
    is_wanted: impl Fn(Seq) -> bool,
) -> Result<(Scan, Vec<Damage>)> {
    let (mut scanner, mut records) = (Scanner::new(finders), journal.records_of(&target.log));
    let feed = |seq, record: &Record| {
        if is_wanted(seq) {
            scanner.feed(seq, record);
        }
    };
    records.each(0..target.size, feed).await?;
    Ok((scanner.finish(), records.lost))
}
