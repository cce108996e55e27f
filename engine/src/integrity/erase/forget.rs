//! Forgetting: erasing all that a session holds.

use std::collections::{HashMap, HashSet};

use turnseal_core::{Contents, Fate, SessionId, Timestamp};
use turnseal_log::Destroy;

use super::{Destroyed, DestroyedSession, logs_of};
use crate::integrity::amend::SecretTest;
use crate::integrity::ends::Ends;
use crate::integrity::order::Order;
use crate::integrity::secrets::targets::Target;
use crate::integrity::{Integrity, amend, erase};
use crate::journal::Journal;
use crate::read::{Catalog, Focus, SessionStatus};
use crate::{Error, Result, boxed};

#[boxed]
pub(crate) async fn forget(
    integrity: &Integrity,
    sessions: &[&str],
    order: &Order,
) -> Result<Destroyed> {
    let _lock = erase::lock_unless_dry_run(&integrity.journal, order).await?;
    let (catalog, mut seen, mut targets) =
        (integrity.reader.catalog(Focus::Named(sessions)).await?, HashSet::new(), Vec::new());
    let mut idle = HashMap::new();
    for query in sessions {
        for id in catalog.family(&catalog.resolve(query)?) {
            if seen.insert(id.clone()) && !catalog.get(&id)?.1.is_forgotten() {
                targets.push(Target::of(&catalog, &id)?);
                let tracks = catalog.get(&id)?.1.tracks.iter();
                let last = tracks.filter_map(|track| track.facts.updated_at).max();
                idle.extend(last.filter(|_| order.is_retention).map(|at| (id.to_string(), at)));
            }
        }
    }
    drop(catalog);
    for target in &targets {
        if !integrity.journal.has_no_writer(&target.log, target.size).await? {
            return Err(Error::Running(target.name.parse().map_err(|_| Error::Worker)?));
        }
    }
    let (eraser, sign_off, dry_run) =
        (integrity.clone(), amend::sign_off(&integrity.keyring, order).await?, order.dry_run);
    if !dry_run {
        amend::remember_secrets(integrity, &logs_of(&targets), &[]).await?;
    }
    let forget = async move |target: Target| {
        let is_own = target.log.origin == eraser.journal.store.origin();
        let ends = match target.log.name.parse().ok().filter(|_| is_own && !dry_run) {
            Some(session) => Some(Ends::of(&eraser.journal, &session).await?),
            None => None,
        };
        let (session, records) = (target.name.clone(), target.size);
        let erased = DestroyedSession { session, records, seqs: Vec::new(), ends };
        let (which, mut sign_off) = ((!dry_run).then_some(Destroy::All), sign_off.clone());
        let idle_since = idle.get(&target.name).copied();
        sign_off.contents = Some(Contents { idle_since, ..Contents::default() });
        erase::destroy(&eraser, &target, which, (&sign_off, &SecretTest::All), erased).await
    };
    erase::erase_each(integrity, targets, Fate::Forgotten, dry_run, forget).await
}

#[boxed]
pub(crate) async fn idle_since(journal: &Journal, time: Timestamp) -> Result<Vec<SessionId>> {
    let catalog = Catalog::open(journal).await?;
    let summaries = catalog.summaries(&Default::default());
    let mut busy = HashSet::new();
    for summary in summaries.iter().filter(|summary| summary.status != SessionStatus::Forgotten) {
        if summary.updated_at >= time
            || !journal.has_no_writer(catalog.log(&summary.id)?, summary.records).await?
        {
            busy.insert(&summary.id);
        }
    }
    let is_root = |parent: &Option<SessionId>| {
        parent.as_ref().is_none_or(|id| !catalog.get(id).is_ok_and(|(_, o)| !o.is_forgotten()))
    };
    let roots = summaries.iter().filter(|s| {
        s.status != SessionStatus::Forgotten && !busy.contains(&s.id) && is_root(&s.parent)
    });
    let idle = roots.filter(|root| catalog.family(&root.id).iter().all(|id| !busy.contains(id)));
    Ok(idle.map(|root| root.id.clone()).collect())
}
