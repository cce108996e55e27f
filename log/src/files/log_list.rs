//! Lists a store's logs: quickly from the index, or thoroughly from the files.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use bincode::Options;
use serde::{Deserialize, Serialize};
use turnseal_core::LogId;

use super::FileBackend;
use super::ledger_files::Found;
use super::log_files::LogFiles;
use super::stem::{Lengths, Stem, list_logs};
use crate::disk::File;
use crate::index::Handle;
use crate::{Damage, Growth, LogList, LogSurvey, Nature, Result, Row, Survey, frame};

const TABLE: &str = "catalogue";
/// The first format whose writers all keep `pending/`.
const PENDING_FORMAT: u8 = 3;

/// An index row: the size of an undamaged log while its files have these lengths.
#[derive(PartialEq, Serialize, Deserialize)]
struct Entry {
    lengths: Lengths,
    log: LogId,
    size: u64,
}

fn entries(rows: Vec<(Vec<u8>, Vec<u8>)>) -> HashMap<Vec<u8>, Entry> {
    let entry = |(key, value): (_, Vec<u8>)| Some((key, frame::codec().deserialize(&value).ok()?));
    rows.into_iter().filter_map(entry).collect()
}

fn entry_of(files: &LogFiles) -> Option<Entry> {
    Some(Entry { lengths: files.sound_lengths()?, log: files.log()?.clone(), size: files.size() })
}

impl FileBackend {
    /// The logs that have files, and those that the ledger names.
    pub(super) fn all_logs(&self) -> Result<BTreeMap<Stem, Lengths>> {
        self.with_files(self.ledger.latest(|latest| latest.keys().copied().collect::<Vec<_>>())?)
    }

    /// The logs that have files, and `named`.
    fn with_files(&self, named: impl IntoIterator<Item = Stem>) -> Result<BTreeMap<Stem, Lengths>> {
        let mut logs: BTreeMap<_, _> =
            named.into_iter().map(|stem| (stem, Lengths::default())).collect();
        logs.extend(list_logs(&self.disk)?);
        Ok(logs)
    }

    pub(super) fn list_logs(&self) -> Result<LogList> {
        let confirmed = self.ledger.sizes()?;
        let (logs, tables) = (self.with_files(confirmed.keys().copied())?, self.index.tables());
        let mut known = entries(tables.rows(TABLE, &[], usize::MAX));
        let (mut listed, rows) = self.list(logs, |stem| known.remove(&stem.0[..]), &confirmed)?;
        tables.put(rows);
        let confirmed_size = |stem: &Stem| confirmed.get(stem).copied().unwrap_or(0);
        let ahead = listed.logs.iter().filter(|(log, size)| *size > confirmed_size(&Stem::of(log)));
        let ahead = Vec::from_iter(ahead.map(|(log, _)| log));
        // A writer that died, or wrote nothing, can have left a file for a log that is not ahead.
        let mut idle = BTreeSet::from_iter(self.pending()?.into_iter().map(|(stem, _)| stem));
        for log in &ahead {
            idle.remove(&Stem::of(log));
        }
        for (stem, file) in self.take_pending(&idle) {
            let _ = self.with_log(stem, |files| match files.size() <= confirmed_size(&stem) {
                true if !files.is_being_written() => file.remove(),
                _ => Ok(()),
            });
        }
        let is_sound = |log: &&LogId| listed.damage.iter().all(|one| one.log.as_ref() != Some(log));
        listed.unconfirmed = ahead.into_iter().filter(is_sound).cloned().collect();
        Ok(listed)
    }

    pub(super) fn list_only(&self, logs: &BTreeSet<LogId>) -> Result<LogList> {
        let tables = self.index.tables();
        let (listed, rows) =
            self.list_stems(logs.iter().map(Stem::of), &tables, &HashMap::new())?;
        tables.put(rows);
        Ok(listed)
    }

    pub(super) fn grown_since(&self, bookmark: &[u8]) -> Result<Option<Growth>> {
        if !self.promises.multi_process || super::marker::format(&self.disk)? < PENDING_FORMAT {
            return Ok(None);
        }
        // In this order, as a log's file goes only once its head is in the ledger.
        // A listing can miss a file while it is renamed, which happens to each only once.
        let pending =
            [self.pending()?, self.pending()?].into_iter().flatten().map(|(stem, _)| stem);
        let (pages, bookmark) = self.ledger.pages_since(bookmark)?;
        let Some(pages) = pages else { return Ok(Some(Growth { logs: None, bookmark })) };
        let heads = pages.iter().flat_map(|page| &page.entries);
        let confirmed = HashMap::from_iter(heads.map(|e| (Stem::of(&e.log), e.frontier.size())));
        let stems = pending.chain(confirmed.keys().copied());
        let (listed, _) = self.list_stems(stems, &self.index.copy(), &confirmed)?;
        Ok(Some(Growth { logs: Some(listed), bookmark }))
    }

    fn list_stems(
        &self,
        stems: impl Iterator<Item = Stem>,
        tables: &Handle,
        confirmed: &HashMap<Stem, u64>,
    ) -> Result<(LogList, Vec<Row>)> {
        let file = |stem: Stem, kind| File::new(&self.disk, stem.file(kind)).stat();
        // The tail first: a seal moves records from it to the segment.
        let lengths = |stem| {
            let tail = file(stem, "tail")?.len;
            Ok((stem, (file(stem, "seg")?, tail)))
        };
        let known = |stem: Stem| frame::codec().deserialize(&tables.value(TABLE, &stem.0)?).ok();
        self.list(stems.map(lengths).collect::<Result<_>>()?, known, confirmed)
    }

    /// Reads the logs whose `known` entries are outdated. Also returns the rows that update those.
    fn list(
        &self,
        logs: BTreeMap<Stem, Lengths>,
        mut known: impl FnMut(Stem) -> Option<Entry>,
        confirmed: &HashMap<Stem, u64>,
    ) -> Result<(LogList, Vec<Row>)> {
        let (mut listed, mut rows) = (LogList::default(), Vec::new());
        for (stem, lengths) in logs {
            let (entry, confirmed) = (known(stem), confirmed.get(&stem).copied().unwrap_or(0));
            let is_known = entry.is_some();
            if let Some(entry) =
                entry.filter(|entry| entry.lengths == lengths && entry.size >= confirmed)
            {
                listed.logs.push((entry.log, entry.size));
                continue;
            }
            self.with_log(stem, |files| {
                let value = entry_of(files).map(|entry| frame::to_bytes(&entry)).transpose()?;
                if is_known || value.is_some() {
                    rows.push(Row { table: TABLE, key: stem.0.to_vec(), value });
                }
                listed.logs.extend(files.log().map(|log| (log.clone(), files.size())));
                listed.damage.extend_from_slice(files.damage());
                Ok(())
            })?;
        }
        listed.logs.retain(|(_, size)| *size > 0);
        listed.logs.sort();
        Ok((listed, rows))
    }

    pub(super) fn survey(&self) -> Result<Survey> {
        // The ledger is read first: logs only grow, so none can then be shorter than its head.
        let Found { ledger, damage, torn } = self.ledger.read(self.origin)?;
        let mut confirmed = ledger.heads(ledger.size());
        let known = entries(self.index.copy().rows(TABLE, &[], usize::MAX));
        let is_unscrubbed = self.unscrubbed().len()? > 0;
        let mut survey = Survey { logs: Vec::new(), damage, torn, is_unscrubbed, ledger };
        self.forget_logs();
        let logs = self.all_logs()?;
        survey.damage.extend(super::marker::damage(&self.disk)?);
        survey.damage.extend(self.ledger.check_summary()?);
        survey.damage.extend(self.ledger.missing()?.filter(|_| !logs.is_empty()));
        for stem in logs.into_keys() {
            self.with_log(stem, |files| {
                survey.damage.extend_from_slice(files.damage());
                survey.torn.extend(files.torn());
                let Some(log) = files.log() else { return Ok(()) };
                if let (Some(known), Some(actual)) = (known.get(&stem.0[..]), entry_of(files))
                    && known.lengths == actual.lengths
                    && *known != actual
                {
                    survey.damage.push(Damage::of(
                        log,
                        0..actual.size,
                        Nature::Rewrite,
                        "the index lists other records",
                    ));
                }
                let confirmed = confirmed.remove(log).unwrap_or_default();
                survey.logs.push(LogSurvey { log: log.clone(), size: files.size(), confirmed });
                Ok(())
            })?;
        }
        // A log that the ledger names must be checked even if its files are gone.
        survey.logs.extend(confirmed.into_iter().map(|(log, confirmed)| LogSurvey {
            log,
            size: 0,
            confirmed,
        }));
        survey.logs.sort_by(|a, b| a.log.cmp(&b.log));
        Ok(survey)
    }
}
