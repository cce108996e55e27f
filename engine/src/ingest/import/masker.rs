//! Masks records before they are stored.
//!
//! Three things are masked: what the importer's rules find; texts that were redacted before, known
//! by keyed fingerprints; and in a new version of a file, the lines that are masked in an earlier one.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use bytes::Bytes;
use turnseal_core::{Record, RecordKind, Seq, SessionId, SourceRole};
use turnseal_formats::{Identity, before_open_text};
use turnseal_log::Patch;
use turnseal_secrets::{Finder, Fingerprints, MaskedLines, Scan, Scanner};

use super::candidate::Candidate;
use super::found_secrets::FoundSecrets;
use super::job::Job;
use super::masked::Masked;
use super::policy::Policy;
use super::reader::{FileReader, is_unfinished};
use crate::Result;
use crate::integrity::{BUILTIN, count_actions_in, echoes, may_hide_command};
use crate::read::Extent;

/// A file that is not cut at lines is masked this much at a time, so that no cut splits a secret.
const UNCUT_BYTES_MAX: usize = 64 << 20;

pub(super) struct TrackMasker<'a> {
    policy: &'a Policy,
    session: SessionId,
    own: Option<Fingerprints>,
    earlier: MaskedLines,
    /// The names of the session and of its parent.
    family: Vec<String>,
    remembered: Option<Fingerprints>,
    /// What the rules have found in this track so far.
    found: FoundSecrets,
    /// The stored start of a line whose rest is coming.
    unfinished: Option<Record>,
}

/// Masks whole lines that come from a stream or a hook, and not from a file.
pub(in crate::ingest) fn mask_lines(
    policy: &Policy,
    identity: &Identity,
    records: &mut [Record],
) -> Masked {
    TrackMasker::new(policy, &identity.session, identity.parent.as_ref()).mask(records)
}

impl<'a> TrackMasker<'a> {
    fn new(policy: &'a Policy, session: &SessionId, parent: Option<&SessionId>) -> Self {
        let family = Vec::from_iter([session].into_iter().chain(parent).map(SessionId::to_string));
        Self {
            policy,
            session: session.clone(),
            own: policy.blocklist.texts(Some(session)),
            earlier: MaskedLines::default(),
            remembered: policy
                .remembered
                .of(family.iter().map(String::as_str))
                .map(|(blocked, _)| blocked),
            family,
            found: FoundSecrets::default(),
            unfinished: None,
        }
    }

    /// A masker for the next records of `track`.
    pub(super) async fn for_track(policy: &'a Policy, job: &Job, track: &Extent) -> Result<Self> {
        let parent = track.source.as_ref().and_then(|source| source.parent.as_ref());
        let mut masker = Self::new(policy, &job.session, parent);
        let records = || policy.journal().records(&job.session);
        let mut stored = records();
        let others = job.layout.extents.iter().filter(|other| other.id != track.id);
        for extent in others.filter(|extent| extent.masked > 0) {
            let keep = |_, record: &Record| {
                if record.is_masked
                    && (record.track, record.kind) == (extent.id, RecordKind::NATIVE)
                {
                    masker.earlier.insert(&record.payload);
                }
            };
            stored.each(extent.seqs(), keep).await?;
        }
        if let Some(run) = track.runs.last().filter(|_| !masker.finders().is_empty()) {
            let keep = |_, last: &Record| {
                masker.unfinished = Some(last.clone()).filter(|last| !last.payload.ends_with(b"\n"))
            };
            records().each(run.end - 1..run.end, keep).await?;
        }
        Ok(masker)
    }

    fn finders(&self) -> Vec<Finder<'_>> {
        let blocked = self.policy.everywhere.iter().chain(&self.own).chain(&self.remembered);
        let blocked = blocked.chain(&self.policy.found.echoes).chain(&self.found.echoes);
        let blocked = blocked.map(Finder::Fingerprints);
        self.policy.options.mask.iter().map(Finder::Rules).chain(blocked).collect()
    }

    /// The next payloads to mask together.
    pub(super) fn next_block(
        &self,
        reader: &mut FileReader,
        file: &Candidate,
        role: SourceRole,
    ) -> io::Result<Vec<Bytes>> {
        let mut payloads = reader.next_block()?;
        if role == SourceRole::Stream && !self.finders().is_empty() {
            while let Some(open) = before_open_text(payloads.iter().map(|line| &line[..]))
                && payloads.iter().map(Bytes::len).sum::<usize>() < UNCUT_BYTES_MAX
            {
                let more = reader.next_block()?;
                if more.is_empty() {
                    payloads.truncate(if file.is_fresh() { open } else { usize::MAX });
                    break;
                }
                payloads.extend(more);
            }
        }
        if role.is_conversation() {
            // Half a secret is no match for a rule, so a line that is still being written waits.
            payloads.pop_if(|last| self.policy.options.mask.is_some() && is_unfinished(last));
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

    /// The records are numbered from 1.
    fn scan(&self, records: &[Record], finders: Vec<Finder>) -> Scan {
        let mut scanner = Scanner::new(finders);
        self.unfinished.iter().for_each(|record| scanner.feed(0, record));
        (1..).zip(records).for_each(|(place, record)| scanner.feed(place, record));
        scanner.finish()
    }

    pub(super) fn mask(&mut self, records: &mut [Record]) -> Masked {
        for record in records.iter_mut().filter(|record| record.kind == RecordKind::NATIVE) {
            if let Some(payload) = self.earlier.mask(&record.payload) {
                *record = record.masked(payload);
            }
        }
        let (payloads, mut secrets) = self.masked_payloads(records);
        secrets.retain(|text| {
            self.found.texts.get(text) == Some(&true)
                && !self.policy.remembered.has(&self.family, text)
        });
        let mut not_secrets = self.not_secrets(records, &payloads);
        let syntax = payloads.iter().map(|(number, masked)| (*number as usize - 1, masked));
        let syntax =
            syntax.filter(|(place, masked)| may_hide_command(&records[*place].payload, masked));
        let syntax = Vec::from_iter(syntax.map(|(place, _)| place));
        let is_suspect = !not_secrets.is_empty() || !syntax.is_empty();
        let before = is_suspect.then(|| count_actions_in(records));
        for (place, payload) in payloads {
            let record = &mut records[place as usize - 1];
            *record = record.masked(payload);
        }
        let gone = before.and_then(|before| before.checked_sub(count_actions_in(records)));
        self.unfinished = None;
        let count = records.iter().filter(|record| record.is_masked).count() as u64;
        let actions = gone.filter(|gone| *gone > 0);
        not_secrets.extend(syntax.into_iter().filter(|_| actions.is_some()));
        Masked { count, not_secrets, actions, secrets: (self.family.clone(), secrets) }
    }

    /// The masked payloads, and the texts that the rules have found for the first time.
    fn masked_payloads(&mut self, records: &[Record]) -> (BTreeMap<Seq, Bytes>, Vec<Vec<u8>>) {
        if self.finders().is_empty() {
            return Default::default();
        }
        let mut scan = self.scan(records, self.finders());
        let new = self.found.note(scan.finds.iter(), self.policy.options.mask.as_ref());
        if !new.is_empty() {
            self.found = std::mem::take(&mut self.found).fingerprinted();
            scan = self.scan(records, self.finders());
        }
        (scan.masked.split_off(&1), new)
    }

    /// The places of the records whose `masked` payloads hide more than the built-in rules find.
    fn not_secrets(&self, records: &[Record], masked: &BTreeMap<Seq, Bytes>) -> BTreeSet<usize> {
        let Policy { options, blocklist, .. } = self.policy;
        let has_own_rules = options.mask.iter().any(|rules| rules.has_own_rules());
        if masked.is_empty() || !has_own_rules && !blocklist.has_more_than_secrets(&self.session) {
            return BTreeSet::new();
        }
        let found =
            Vec::from_iter(self.found.secrets().chain(self.policy.found.secrets()).cloned());
        let known = [echoes(&found), blocklist.secrets(&self.session)];
        let known = known.iter().flatten().chain(&self.remembered);
        let finders = known.map(Finder::Fingerprints).chain([Finder::Rules(&BUILTIN)]);
        let exempt = self.scan(records, finders.collect()).masked;
        let hides_more = |(number, payload): (&Seq, &Bytes)| {
            let place = *number as usize - 1;
            let shown = exempt.get(number).unwrap_or(&records[place].payload);
            Patch::between(shown, payload).map(|_| place)
        };
        masked.iter().filter_map(hides_more).collect()
    }
}
