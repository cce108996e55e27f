//! Searching families of sessions for secrets, with the results cached in a table.
//!
//! Each log is searched by the rules. If its family holds secrets, a second pass looks for repeats
//! of those. A cached row says how far each pass has come, and the next search resumes there.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use turnseal_core::LogId;
use turnseal_log::{Damage, Tables};
use turnseal_secrets::{Finder, Fingerprints, Rules};

use super::known::Known;
use super::pass::Pass;
use super::remembered::Remembered;
use super::targets::Target;
use crate::integrity::keys::keyring::Keyring;
use crate::journal::{Journal, decode, digest, key, read_rows, row};
use crate::parallel::parallel;
use crate::{Error, Result};

const TABLE: &str = "secrets";

pub(crate) struct Search {
    journal: Journal,
    /// Opened before any log is searched, so that no row can bring a redacted secret back.
    tables: Arc<dyn Tables>,
    pub(crate) rules: Rules,
    pub(crate) families: Vec<Vec<Target>>,
    pub(crate) logs: HashMap<LogId, Searched>,
}

/// The cached results for one log.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Searched {
    pub(crate) by_rules: Pass,
    pub(crate) with_repeats: Pass,
    /// The digest of the family's secrets that `with_repeats` looked for.
    known: u64,
    #[serde(skip)]
    pub(crate) lost: Vec<Damage>,
    /// The secrets that the store remembers of its family.
    #[serde(skip)]
    pub(crate) remembered: Option<Arc<Fingerprints>>,
    /// A digest of all that the row depends on, besides the log.
    #[serde(skip)]
    stamp: u64,
    #[serde(skip)]
    is_unsaved: bool,
}

impl Search {
    /// Starts from the cached results of earlier searches.
    pub(crate) async fn begin(
        keyring: &Keyring,
        rules: &Rules,
        families: Vec<Vec<Target>>,
    ) -> Result<Self> {
        let (tables, targets) = (keyring.journal.store.tables().await?, families.iter().flatten());
        let keys = Vec::from_iter(targets.map(|target| key(&target.log)));
        let rows = read_rows(&keyring.journal, &*tables, TABLE, keys).await?;
        let (rules_digest, mut logs) = (rules.digest(), HashMap::new());
        let (all, mut rows) = (Remembered::load(keyring).await?, rows.into_iter());
        for family in &families {
            let (remembered, known) = all.of(family.iter().map(|target| &*target.log.name)).unzip();
            let remembered = remembered.map(Arc::new);
            for (target, bytes) in family.iter().zip(&mut rows) {
                let stamp = digest(&(rules_digest, target.amended_here, known));
                let searched = bytes.and_then(|bytes| decode::<Searched>(&bytes, |of| of == stamp));
                let searched = searched.filter(|searched| searched.by_rules.size <= target.size);
                let (remembered, searched) = (remembered.clone(), searched.unwrap_or_default());
                logs.insert(target.log.clone(), Searched { remembered, stamp, ..searched });
            }
        }
        Ok(Self { journal: keyring.journal.clone(), tables, rules: rules.clone(), families, logs })
    }

    pub(crate) async fn find_by_rules(&mut self) -> Result<()> {
        let mut due = Vec::new();
        for target in self.families.iter().flatten() {
            if self.logs.get(&target.log).is_some_and(|log| log.by_rules.size < target.size) {
                due.push((target.clone(), None));
            }
        }
        self.extend(due).await
    }

    /// Searches each of these logs for repeats of its family's secrets.
    pub(crate) async fn find_repeats(&mut self, known: &HashMap<LogId, Arc<Known>>) -> Result<()> {
        let mut due = Vec::new();
        for target in self.families.iter().flatten() {
            let Some(known) = known.get(&target.log).filter(|known| !known.is_empty()) else {
                continue;
            };
            let Some(searched) = self.logs.get_mut(&target.log) else { continue };
            if searched.known != known.digest {
                (searched.known, searched.with_repeats) = (known.digest, Pass::default());
            }
            if searched.with_repeats.size < target.size {
                due.push((target.clone(), Some(known.clone())));
            }
        }
        self.extend(due).await
    }

    /// Brings one pass of each log up to date: the second if given known secrets, else the first.
    async fn extend(&mut self, mut due: Vec<(Target, Option<Arc<Known>>)>) -> Result<()> {
        if due.is_empty() {
            return Ok(());
        }
        due.sort_by_key(|(target, _)| std::cmp::Reverse(target.size));
        let mut jobs = Vec::new();
        for (target, known) in due {
            jobs.push((self.logs.remove(&target.log).unwrap_or_default(), target, known));
        }
        let (journal, rules) = (self.journal.clone(), self.rules.clone());
        let mut results = parallel(jobs, async move |(mut searched, target, known)| {
            let mut records = journal.records_of(&target.log);
            let repeats = known.as_ref().map(|known| known.repeats()).unwrap_or_default();
            // A remembered secret that the first pass found is in `known` for the second.
            let remembered = searched.remembered.clone().filter(|_| known.is_none());
            let finders = [Finder::Rules(&rules)].into_iter().chain(repeats.finders());
            let finders = finders.chain(remembered.as_deref().map(Finder::Fingerprints));
            let pass =
                if known.is_some() { &mut searched.with_repeats } else { &mut searched.by_rules };
            pass.extend(&mut records, target.size, finders.collect()).await?;
            searched.lost.extend(records.lost);
            searched.is_unsaved = true;
            Ok::<_, Error>((target.log, searched))
        });
        while let Some(result) = results.next().await? {
            let (log, searched) = result?;
            self.logs.insert(log, searched);
        }
        Ok(())
    }

    /// Caches the new results, except those of damaged logs.
    pub(crate) async fn save(&self) -> Result<()> {
        let unsaved = self.logs.iter().filter(|(_, log)| log.is_unsaved && log.lost.is_empty());
        let rows = unsaved.map(|(log, searched)| row(TABLE, &key(log), searched.stamp, searched));
        let rows = Vec::from_iter(rows);
        Ok(self.tables.write(rows).await?)
    }
}
