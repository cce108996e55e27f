//! Keeping text out of the store as files come in.
//!
//! Three things are masked: what the importer's rules find; texts that were redacted before, known
//! by keyed fingerprints; and in a new version of a file, the lines that are masked in an earlier one.

use std::collections::HashMap;
use std::io;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use turnseal_core::{Record, RecordKind, Seq, SessionId, SourceRole};
use turnseal_log::{Append, SigningKey};
use turnseal_secrets::{Bar, Barred, Finder, Scanner, stands_for};

use super::reader::Reader;
use super::session::Job;
use crate::model::Extent;
use crate::recorder::{now, storable};
use crate::{Event, NativeBytes, Recorder, Result, Rules};

const LOG: &str = "/barred";
const BARS_PER_RECORD_MAX: usize = 10_000;
/// A file that is not cut at lines is masked this much at a time, so that no cut splits a secret.
const UNCUT_BYTES_MAX: usize = 64 << 20;

#[derive(Serialize, Deserialize)]
struct Bars {
    /// `None` for every session.
    sessions: Option<Vec<SessionId>>,
    bars: Vec<Bar>,
}

fn no_bars(key: &SigningKey) -> Barred {
    Barred::new(key.derive("barred text"))
}

/// Keeps these texts out of later imports into `sessions`, or into any. Without keys it cannot, as
/// a fingerprint that anyone could make would let them test guesses.
pub(crate) async fn store_bars(
    recorder: &Recorder,
    sessions: Option<Vec<SessionId>>,
    texts: &[Vec<u8>],
) -> Result<()> {
    let Some(keys) = recorder.keys.as_ref().filter(|_| !texts.is_empty()) else { return Ok(()) };
    let barred = no_bars(&keys.signing_key(recorder.store.origin())?);
    for texts in texts.chunks(BARS_PER_RECORD_MAX) {
        let bars = Bars {
            sessions: sessions.clone(),
            bars: texts.iter().filter_map(|text| barred.bar(text)).collect(),
        };
        let event = Event::Custom {
            name: "barred".to_owned(),
            data: serde_json::to_value(bars).unwrap_or_default(),
        };
        recorder.write(Append::new(LOG, vec![storable(now(), &event)?])).await?;
    }
    Ok(())
}

pub(super) struct Guard {
    rules: Option<Rules>,
    everywhere: Option<Barred>,
    key: Option<SigningKey>,
    scoped: Vec<Bars>,
}

/// The guard for one file.
pub(super) struct Masker<'a> {
    guard: &'a Guard,
    own: Option<Barred>,
    /// The session's masked lines without their ends, by length.
    earlier: HashMap<usize, Vec<Bytes>>,
}

impl Guard {
    pub(super) async fn load(recorder: &Recorder, rules: Option<Rules>) -> Result<Self> {
        let mut all: Vec<Bars> = Vec::new();
        let take = |_, record: &Record| {
            if let Ok(Event::Custom { data, .. }) = serde_json::from_slice(&record.payload) {
                all.extend(serde_json::from_value(data).ok());
            }
        };
        let mut records = recorder.records_of(&recorder.log(LOG));
        records.each(0..Seq::MAX, take).await?;
        records.ensure_whole()?;
        let key = match &recorder.keys {
            Some(keys) if !all.is_empty() => keys.existing_key(recorder.store.origin())?,
            _ => None,
        };
        let mut guard = Self { rules, everywhere: None, key, scoped: Vec::new() };
        guard.everywhere = guard.barred(all.iter().filter(|bars| bars.sessions.is_none()));
        all.retain(|bars| bars.sessions.is_some());
        Ok(Self { scoped: all, ..guard })
    }

    fn barred<'a>(&self, lists: impl Iterator<Item = &'a Bars>) -> Option<Barred> {
        let mut bars = lists.flat_map(|list| &list.bars).peekable();
        let mut barred = bars.peek().and(self.key.as_ref()).map(no_bars)?;
        bars.for_each(|bar| barred.insert(bar.clone()));
        Some(barred)
    }

    pub(super) async fn masker(
        &self,
        recorder: &Recorder,
        job: &Job,
        strand: &Extent,
    ) -> Result<Masker<'_>> {
        let is_own = |bars: &&Bars| bars.sessions.iter().flatten().any(|id| *id == job.session);
        let mut earlier = HashMap::<usize, Vec<Bytes>>::new();
        for extent in
            job.extents.iter().filter(|extent| extent.masked > 0 && extent.id != strand.id)
        {
            let mut stored = NativeBytes::new(recorder.records(&job.session), extent);
            while let Some(records) = stored.next_records().await? {
                for record in records.iter().filter(|record| record.is_masked) {
                    let line = Bytes::copy_from_slice(record.payload.trim_ascii());
                    earlier.entry(line.len()).or_default().push(line);
                }
            }
        }
        Ok(Masker { guard: self, own: self.barred(self.scoped.iter().filter(is_own)), earlier })
    }
}

impl Masker<'_> {
    fn finders(&self) -> Vec<Finder<'_>> {
        let barred = self.guard.everywhere.iter().chain(&self.own).map(Finder::Barred);
        self.guard.rules.iter().map(Finder::Rules).chain(barred).collect()
    }

    /// The next payloads to mask together.
    pub(super) fn next_block(
        &self,
        reader: &mut Reader,
        role: SourceRole,
    ) -> io::Result<Vec<Bytes>> {
        let mut payloads = reader.next_block()?;
        if role == SourceRole::Transcript {
            // Half a secret is no match for a rule, so a line that is still being written waits.
            payloads.pop_if(|last| self.guard.rules.is_some() && is_unfinished(last));
        } else if !self.finders().is_empty() {
            while payloads.iter().map(Bytes::len).sum::<usize>() < UNCUT_BYTES_MAX
                && let more = reader.next_block()?
                && !more.is_empty()
            {
                payloads.extend(more);
            }
        }
        Ok(payloads)
    }

    /// Masks the records, and returns how many it changed.
    pub(super) fn mask(&self, records: &mut [Record]) -> u64 {
        for record in
            records.iter_mut().filter(|r| r.kind == RecordKind::NATIVE && !self.earlier.is_empty())
        {
            let start = record.payload.len() - record.payload.trim_ascii_start().len();
            let line = start..start + record.payload.trim_ascii().len();
            let mut known = self.earlier.get(&line.len()).into_iter().flatten();
            if let Some(masked) =
                known.find(|masked| stands_for(masked, &record.payload[line.clone()]))
            {
                let payload =
                    [&record.payload[..line.start], masked, &record.payload[line.end..]].concat();
                *record = record.masked(payload.into());
            }
        }
        if let finders = self.finders()
            && !finders.is_empty()
        {
            let mut scanner = Scanner::new(finders);
            (0..).zip(&*records).for_each(|(place, record)| scanner.feed(place, record));
            for (place, payload) in scanner.finish().masked {
                records[place as usize] = records[place as usize].masked(payload);
            }
        }
        records.iter().filter(|record| record.is_masked).count() as u64
    }
}

fn is_unfinished(line: &[u8]) -> bool {
    let text = || line.iter().copied().filter(|byte| matches!(byte, 1..0x80)).collect::<Vec<u8>>();
    !line.ends_with(b"\n")
        && !line.ends_with(b"\n\0")
        && serde_json::from_slice::<serde::de::IgnoredAny>(&text())
            .is_err_and(|error| error.is_eof())
}
