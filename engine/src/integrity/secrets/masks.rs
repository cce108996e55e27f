//! Working out what to mask in sessions, from the secrets of their whole families.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use turnseal_core::{Address, LogId, Record, Seq, SessionId};
use turnseal_log::Damage;
use turnseal_secrets::{Find, Finder, Fingerprints, Rules, Scan};

use super::family::families;
use super::known::{Known, Repeats};
use super::pass::Pass;
use super::search::{Search, Searched};
use super::targets::Target;
use super::unfinished::Unfinished;
use crate::integrity::Integrity;
use crate::integrity::keys::keyring::Keyring;
use crate::integrity::masker::Masker;
use crate::journal::{Follower, Journal, Overlay};
use crate::read::{Catalog, Focus, Relations};
use crate::{Error, Result};

/// The secrets of some logs. It holds no lock, and many tasks can use it at once.
pub(crate) struct Masks {
    rules: Rules,
    logs: HashMap<LogId, LogMasks>,
    /// Those logs and all their relatives, as they were searched.
    families: Vec<Vec<Target>>,
}

struct LogMasks {
    /// What the rules alone found.
    by_rules: Vec<Find>,
    pass: Pass,
    known: Arc<Known>,
    remembered: Option<Arc<Fingerprints>>,
    lost: Vec<Damage>,
}

/// Finds the secrets of these logs, of any origin. It reads only what no earlier search covered.
pub(crate) async fn masks(integrity: &Integrity, logs: &[LogId], rules: &Rules) -> Result<Masks> {
    let names = Vec::from_iter(logs.iter().map(|log| log.name.as_str()));
    let focus = if names.len() > Masks::NAMES_MAX { Focus::All } else { Focus::Named(&names) };
    let catalog = integrity.reader.catalog(focus).await?;
    let mut ids = HashMap::new();
    for id in catalog.sessions.keys() {
        ids.insert(catalog.log(id)?, id);
    }
    let relations = catalog.relations().await?;
    let sessions = logs.iter().filter_map(|log| ids.get(log).copied());
    let mut families = families(&catalog, &relations, sessions)?;
    for log in logs.iter().filter(|log| !ids.contains_key(log)) {
        families.push(vec![target_of(&integrity.journal, log).await?]);
    }
    let search = Search::begin(&integrity.keyring, rules, families).await?;
    drop(catalog);
    Masks::of(search, logs.iter()).await
}

/// Like [`masks`], for sessions of a catalog that is already open.
pub(crate) async fn masks_in(
    keyring: &Keyring,
    catalog: &Catalog,
    relations: &Relations,
    sessions: &[&SessionId],
    rules: &Rules,
) -> Result<Masks> {
    let families = families(catalog, relations, sessions.iter().copied())?;
    let logs = sessions.iter().map(|id| catalog.log(id)).collect::<Result<Vec<_>>>()?;
    Masks::of(Search::begin(keyring, rules, families).await?, logs.into_iter()).await
}

async fn target_of(journal: &Journal, log: &LogId) -> Result<Target> {
    let (size, amended_here) = (journal.store.size(log).await?, journal.amended_here(log).await?);
    Ok(Target { name: log.name.clone(), log: log.clone(), size, amended_here })
}

impl Masks {
    /// For more logs than this, listing all logs is quicker than selecting by name.
    const NAMES_MAX: usize = 64;

    async fn of(mut search: Search, wanted: impl Iterator<Item = &LogId>) -> Result<Self> {
        search.find_by_rules().await?;
        let mut known = HashMap::new();
        for family in &search.families {
            let searched = family.iter().filter_map(|target| search.logs.get(&target.log));
            let shared = Arc::new(Known::of(searched.flat_map(|log| log.by_rules.finds())));
            known.extend(family.iter().map(|target| (target.log.clone(), shared.clone())));
        }
        let known: HashMap<_, _> = wanted.filter_map(|log| known.remove_entry(log)).collect();
        search.find_repeats(&known).await?;
        search.save().await?;
        let Search { rules, mut logs, families, .. } = search;
        let masks = |(log, known): (LogId, Arc<Known>)| {
            let Searched { by_rules, with_repeats, lost, remembered, .. } = logs.remove(&log)?;
            let finds = by_rules
                .finds()
                .filter(|find| rules.names().any(|name| name == find.rule))
                .cloned()
                .collect();
            let pass = if known.is_empty() { by_rules } else { with_repeats };
            Some((log, LogMasks { by_rules: finds, pass, known, lost, remembered }))
        };
        let logs = known.into_iter().filter_map(masks).collect();
        Ok(Self { rules, families, logs })
    }

    /// The secrets that begin in `seqs`, and the masked payload of each record there that holds
    /// part of one. A repeated secret gets the name of the rule that first found it.
    ///
    /// Records that have not been searched are searched now. It fails if any of `seqs` is lost.
    pub(crate) async fn scan(
        &self,
        integrity: &Integrity,
        log: &LogId,
        seqs: Range<Seq>,
    ) -> Result<Scan> {
        let later;
        let mut found = self.logs.get(log).filter(|masks| masks.pass.size >= seqs.end);
        if found.is_none() {
            later = masks(integrity, std::slice::from_ref(log), &self.rules).await?;
            found = later.logs.get(log);
        }
        let LogMasks { pass, known, lost, .. } = found.ok_or(Error::Worker)?;
        let is_among_them = |damage: &&Damage| {
            damage
                .records
                .as_ref()
                .is_none_or(|lost| lost.start < seqs.end && seqs.start < lost.end)
        };
        if let Some(damage) = lost.iter().find(is_among_them) {
            return Err(turnseal_log::Error::from(damage.clone()).into());
        }
        let (mut scan, mut records) = (Scan::default(), integrity.journal.records_of(log));
        for (seq, holder) in pass.holders.range(seqs.start..seqs.end.max(seqs.start)) {
            let mask = |seq, record: &Record| {
                let masked = holder.patch.apply(record).payload;
                scan.masked.extend((masked != record.payload).then_some((seq, masked)));
            };
            records.each(*seq..seq + 1, mask).await?;
            scan.finds.extend(holder.finds.iter().cloned());
        }
        for find in &mut scan.finds {
            if self.rules.names().all(|name| name != find.rule) {
                find.rule = known.rule_of(&find.text).unwrap_or(&find.rule).clone();
            }
        }
        records.ensure_whole().map(|()| scan)
    }

    /// Searches a log's new records up to `size`, without opening the catalog. If a relative has
    /// grown or the family has a new secret, it returns false, and the masks must be made anew.
    pub(crate) async fn extend(
        &mut self,
        journal: &Journal,
        log: &LogId,
        size: Seq,
    ) -> Result<bool> {
        for relative in self.families.iter().flatten().filter(|relative| relative.log != *log) {
            if journal.store.size(&relative.log).await? != relative.size {
                return Ok(false);
            }
        }
        let Some(LogMasks { pass, known, remembered, .. }) = self.logs.get_mut(log) else {
            return Ok(false);
        };
        let (repeats, mut records) = (known.repeats(), journal.records_of(log));
        let mut finders = vec![Finder::Rules(&self.rules)];
        finders.extend(repeats.finders().chain(remembered.as_deref().map(Finder::Fingerprints)));
        pass.extend(&mut records, size, finders).await?;
        let mut by_rules =
            pass.finds().filter(|find| self.rules.names().any(|name| name == find.rule));
        Ok(by_rules.all(|find| known.has(&find.text)))
    }

    /// Whether a log's records from `from` on end in the start of a secret that no rule finds yet.
    pub(crate) async fn ends_within_secret(
        &self,
        journal: &Journal,
        log: &LogId,
        from: Seq,
    ) -> Result<bool> {
        let (start, known) = (Address { seq: from, index: 0 }, self.known_texts(log));
        let mut events = Follower::new(journal, log.clone(), start);
        let mut unfinished = Unfinished::default();
        while let entries = events.take().await?
            && !entries.is_empty()
        {
            entries.iter().for_each(|entry| unfinished.take(entry, &known));
        }
        Ok(unfinished.shows_start_of_secret(&self.masker_of(log), &known))
    }

    /// How many of a log's records have been searched.
    pub(crate) fn size(&self, log: &LogId) -> Seq {
        self.logs.get(log).map_or(0, |masks| masks.pass.size)
    }

    /// The secrets that are masked wherever they occur in a log.
    pub(crate) fn known_texts(&self, log: &LogId) -> Vec<Vec<u8>> {
        self.logs.get(log).map(|masks| masks.known.texts()).unwrap_or_default()
    }

    /// Whether this text is a secret of the family of one of the logs.
    pub(crate) fn knows(&self, text: &[u8]) -> bool {
        self.logs.values().any(|masks| masks.known.has(text))
    }

    pub(crate) fn repeats(&self, log: &LogId) -> Repeats {
        self.logs.get(log).map(|masks| masks.known.repeats()).unwrap_or_default()
    }

    /// What the rules find in each of these logs, and the damage that could not be searched.
    pub(crate) fn found(&self, targets: &[Target]) -> (BTreeMap<String, Vec<Find>>, Vec<Damage>) {
        let each =
            || targets.iter().filter_map(|target| Some((target, self.logs.get(&target.log)?)));
        let found = each()
            .filter(|(_, own)| !own.by_rules.is_empty())
            .map(|(target, own)| (target.name.clone(), own.by_rules.clone()));
        (found.collect(), each().flat_map(|(_, own)| own.lost.clone()).collect())
    }

    /// The repeats in a log of its family's secrets, where no rule finds them.
    pub(crate) fn repeated(&self, log: &LogId) -> Vec<Find> {
        let Some(LogMasks { pass, known, .. }) = self.logs.get(log) else { return Vec::new() };
        let repeated = pass.finds().filter(|find| self.rules.names().all(|name| name != find.rule));
        let named = |find: &Find| {
            let mut named = find.clone();
            named.rule = known.rule_of(&find.text).unwrap_or(&find.rule).clone();
            named
        };
        repeated.map(named).collect()
    }

    /// The names of each family's sessions, and its distinctive secrets.
    pub(crate) fn by_family(&self) -> impl Iterator<Item = (Vec<String>, Vec<Vec<u8>>)> {
        self.families.iter().filter_map(|family| {
            let masks = family.iter().find_map(|target| self.logs.get(&target.log))?;
            let names = family.iter().map(|target| target.log.name.clone());
            Some((names.collect(), masks.known.texts()))
        })
    }

    pub(crate) fn overlay(&self, log: &LogId) -> Option<Overlay> {
        let holders = &self.logs.get(log)?.pass.holders;
        let patches = holders.iter().map(|(seq, holder)| (*seq, holder.patch.clone()));
        (!holders.is_empty()).then(|| Arc::new(patches.collect()))
    }

    /// A masker for text quoted from one log.
    pub(crate) fn masker_of(&self, log: &LogId) -> Masker {
        Masker::knowing(&self.rules, &self.known_texts(log))
    }

    /// A masker for text quoted from any of these logs.
    pub(crate) fn masker(&self) -> Masker {
        let texts = BTreeSet::from_iter(self.logs.values().flat_map(|masks| masks.known.texts()));
        Masker::knowing(&self.rules, &Vec::from_iter(texts))
    }
}
