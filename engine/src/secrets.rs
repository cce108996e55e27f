//! Finding secrets in a store, and masking them on the way out.

mod family;
mod gate;
mod known;
mod leaks;
mod masks;
mod pass;
mod patch;
mod remembered;
mod search;
mod unfinished;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use serde::Serialize;
use turnseal_core::{FormatCode, LogId, Record, Seq, SessionId, Timestamp, TrackId};
use turnseal_log::Damage;
use turnseal_secrets::{Find, Finder, Rules, Scan, Scanner};

pub(crate) use self::gate::Gate;
pub(crate) use self::leaks::Leak;
pub(crate) use self::masks::Masks;
pub(crate) use self::patch::Patch;
pub(crate) use self::remembered::Remembered;
use crate::model::Catalog;
use crate::parallel::parallel;
use crate::query::Scope;
use crate::views::Focus;
use crate::{Coverage, Filter, Recorder, Result};

pub(crate) static BUILTIN: LazyLock<Rules> = LazyLock::new(Rules::builtin);

/// One place where a secret lies.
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
    /// Its first few characters if it is long, and its length; or that it arrived masked.
    pub masked: String,
    /// The key of the JSON field that it lies in.
    pub field: Option<String>,
    /// The same for each place of one secret within one answer, from 1.
    pub number: usize,
}

/// The secrets in a store or a session.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Secrets {
    /// By session, and then in order.
    pub rows: Vec<Secret>,
    /// Records that could not be searched.
    pub damage: Vec<Damage>,
    /// All that the answer could not see.
    pub coverage: Coverage,
}

/// A log to search.
#[derive(Clone)]
pub(crate) struct Target {
    pub(crate) name: String,
    pub(crate) log: LogId,
    pub(crate) size: Seq,
    /// How often this store has amended it, if it is another's.
    pub(crate) amended_here: Seq,
}

impl Target {
    pub(crate) fn of(catalog: &Catalog, id: &SessionId) -> Result<Self> {
        let ((size, overview), log) = (catalog.get(id)?, catalog.log(id)?.clone());
        Ok(Self { name: id.to_string(), log, size: *size, amended_here: overview.amended_here })
    }
}

impl Scope {
    pub(crate) fn targets(&self) -> Result<Vec<Target>> {
        self.sessions.iter().map(|session| Target::of(&self.catalog, &session.id)).collect()
    }
}

impl Recorder {
    /// Searches every field of every record, of a session and its subagents' or of the whole store.
    /// A filter chooses sessions, each of which is searched whole.
    pub async fn secrets(&self, filter: impl Into<Filter>, rules: &Rules) -> Result<Secrets> {
        let filter = Filter { subagents: true, ..filter.into() };
        let scope = self.exact().scope(&filter).await?;
        let (mut coverage, mut targets) = (scope.coverage(), scope.targets()?);
        drop(scope);
        if !filter.is_narrow() {
            targets = self.targets(filter.session.as_deref()).await?;
        }
        let (leaks, damage) = self.leaks(targets, rules).await?;
        let (mut numbers, mut rows) = (HashMap::new(), Vec::new());
        for (session, leaks) in leaks {
            for Leak { seq, rule, hint, field, identity } in leaks {
                let (session, next) = (session.clone(), numbers.len() + 1);
                let number = *numbers.entry(identity).or_insert(next);
                rows.push(Secret { session, seq, rule, masked: hint, field, number });
            }
        }
        // It reads every field of every record, whatever that means.
        (coverage.unknown_lines, coverage.unknown_calls) = (0, 0);
        coverage.damaged |= !damage.is_empty();
        Ok(Secrets { rows, damage, coverage })
    }

    /// What masks any text that is quoted from these sessions, as an export of them would.
    pub async fn masker(
        &self,
        sessions: impl IntoIterator<Item = &SessionId>,
        rules: &Rules,
    ) -> Result<Masker> {
        let sessions = BTreeSet::from_iter(sessions);
        let names: Vec<_> = sessions.iter().map(|id| id.as_str()).collect();
        let catalog = Catalog::on(self, Focus::Named(&names)).await?;
        let (relations, sessions) = (catalog.relations().await?, Vec::from_iter(sessions));
        Ok(self.masks_in(&catalog, &relations, &sessions, rules).await?.masker())
    }

    /// The logs of a session and its subagents, or all that hold anyone's text.
    pub(crate) async fn targets(&self, session: Option<&str>) -> Result<Vec<Target>> {
        let catalog = Catalog::on(self, Focus::of(&Filter::default(), session.as_slice())).await?;
        let ids = match session {
            Some(query) => catalog.family(&catalog.resolve(query)?),
            None => catalog.sessions.keys().cloned().collect(),
        };
        let mut targets =
            ids.iter().map(|id| Target::of(&catalog, id)).collect::<Result<Vec<_>>>()?;
        if session.is_none() {
            let name = crate::kv::LOG;
            targets.push(Target {
                name: name.to_owned(),
                log: self.log(name),
                size: self.size(name).await?,
                amended_here: 0,
            });
        }
        targets.sort_by_key(|target| std::cmp::Reverse(target.size));
        Ok(targets)
    }

    /// What `rules` find in each log that has anything.
    pub(crate) async fn find_all(
        &self,
        targets: Vec<Target>,
        rules: &Rules,
    ) -> Result<(BTreeMap<String, Vec<Find>>, Vec<Damage>)> {
        let (recorder, rules) = (self.clone(), rules.clone());
        let mut results = parallel(targets, async move |target: Target| {
            let scanned = recorder.scan(&target, vec![Finder::Rules(&rules)], |_| true).await;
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

    /// Searches the records that `is_wanted` takes, and tells which could not be read.
    pub(crate) async fn scan(
        &self,
        target: &Target,
        finders: Vec<Finder<'_>>,
        is_wanted: impl Fn(Seq) -> bool,
    ) -> Result<(Scan, Vec<Damage>)> {
        let (mut scanner, mut records) = (Scanner::new(finders), self.records_of(&target.log));
        let feed = |seq, record: &Record| {
            if is_wanted(seq) {
                scanner.feed(seq, record);
            }
        };
        records.each(0..target.size, feed).await?;
        Ok((scanner.finish(), records.lost))
    }
}

/// The texts that would be the same secret wherever they stood, each once.
pub(crate) fn distinctive<'a>(finds: impl IntoIterator<Item = &'a Find>) -> Vec<Vec<u8>> {
    let texts = finds.into_iter().filter(|find| find.is_distinctive()).map(|find| &find.text);
    texts.collect::<BTreeSet<_>>().into_iter().cloned().collect()
}

/// Finds these texts where no rule would, as a password is found once `PASSWORD=` has named it.
pub(crate) fn echoes(texts: &[Vec<u8>]) -> Option<turnseal_secrets::Fingerprints> {
    (!texts.is_empty())
        .then(|| turnseal_secrets::Fingerprints::of(texts))
        .filter(|blocked| !blocked.is_empty())
}

/// `text` with what `rules` find masked.
pub(crate) fn masked_text(text: &str, rules: &Rules) -> String {
    masked_by(text, vec![Finder::Rules(rules)])
}

/// Masks any text. [`Recorder::masker`] makes one that also knows the secrets of some sessions.
pub struct Masker {
    rules: Rules,
    echoes: Option<turnseal_secrets::Fingerprints>,
}

impl Masker {
    /// One for what `rules` find.
    pub fn new(rules: &Rules) -> Self {
        Self::knowing(rules, &[])
    }

    fn knowing(rules: &Rules, texts: &[Vec<u8>]) -> Self {
        Self { rules: rules.clone(), echoes: echoes(texts) }
    }

    /// `text` with its secrets masked. Its lines stay, and JSON stays JSON.
    pub fn mask(&self, text: &str) -> String {
        masked_by(
            text,
            self.echoes
                .iter()
                .map(Finder::Fingerprints)
                .chain([Finder::Rules(&self.rules)])
                .collect(),
        )
    }
}

fn masked_by(text: &str, finders: Vec<Finder>) -> String {
    let mut scanner = Scanner::new(finders);
    let (at, bytes) = (Timestamp::default(), text.as_bytes().to_vec().into());
    scanner.feed(0, &Record::native(at, FormatCode::NONE, TrackId::TYPED, bytes));
    match scanner.finish().masked.get(&0) {
        Some(masked) => String::from_utf8_lossy(masked).into_owned(),
        None => text.to_owned(),
    }
}
