//! Lists a store's logs: quickly from the index, or thoroughly from the files.

use std::collections::{BTreeMap, HashMap};

use bincode::Options;
use serde::{Deserialize, Serialize};
use turnseal_core::LogId;

use super::FileBackend;
use super::ledger_files::Found;
use super::log_files::LogFiles;
use super::stem::{Lengths, Stem, list_logs};
use crate::{Damage, LogList, LogSurvey, Nature, Result, Row, Survey, frame};

const TABLE: &str = "catalogue";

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
        let (mut log_list, mut rows) = (LogList::default(), Vec::new());
        let confirmed = self.ledger.sizes()?;
        let confirmed_size = |stem: &Stem| confirmed.get(stem).copied().unwrap_or(0);
        let (logs, tables) = (self.with_files(confirmed.keys().copied())?, self.index.tables());
        let mut known = entries(tables.rows(TABLE));
        for (stem, lengths) in logs {
            let is_current =
                |entry: &Entry| entry.lengths == lengths && entry.size >= confirmed_size(&stem);
            let entry = known.remove(&stem.0[..]);
            let is_known = entry.is_some();
            if let Some(entry) = entry.filter(is_current) {
                log_list.logs.push((entry.log, entry.size));
                continue;
            }
            self.with_log(stem, |files| {
                let value = entry_of(files).map(|entry| frame::to_bytes(&entry)).transpose()?;
                if is_known || value.is_some() {
                    rows.push(Row { table: TABLE, key: stem.0.to_vec(), value });
                }
                log_list.logs.extend(files.log().map(|log| (log.clone(), files.size())));
                log_list.damage.extend_from_slice(files.damage());
                Ok(())
            })?;
        }
        tables.put(rows);
        log_list.logs.retain(|(_, size)| *size > 0);
        log_list.logs.sort();
        let is_sound =
            |log: &LogId| log_list.damage.iter().all(|damage| damage.log.as_ref() != Some(log));
        let ahead =
            log_list.logs.iter().filter(|(log, size)| *size > confirmed_size(&Stem::of(log)));
        log_list.unconfirmed = ahead.map(|(log, _)| log.clone()).filter(is_sound).collect();
        Ok(log_list)
    }

    pub(super) fn survey(&self) -> Result<Survey> {
        // The ledger is read first: logs only grow, so none can then be shorter than its head.
        let Found { ledger, damage, torn } = self.ledger.read(self.origin)?;
        let mut confirmed = ledger.heads(ledger.size());
        let known = entries(self.index.copy().rows(TABLE));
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
