//! Masking the records of one file before they are stored.
//!
//! Three things are masked: what the importer's rules find; texts that were redacted before, known
//! by keyed fingerprints; and in a new version of a file, the lines that are masked in an earlier one.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;

use bytes::Bytes;
use turnseal_core::{
    Amendment, Contents, Event, Fate, RECORD_BYTES_MAX, Record, RecordKind, Seq, SessionId,
    SourceRole,
};
use turnseal_formats::before_open_text;
use turnseal_log::{Append, Patch, record_set};
use turnseal_secrets::{Finder, Fingerprints, MaskedLines, Scan, Scanner};

use super::files::Candidate;
use super::foreseen::Foreseen;
use super::guard::Guard;
use super::reader::FileReader;
use crate::Result;
use crate::integrity::amend::actions::{count_actions_in, may_hide_command};
use crate::integrity::keys::keyring::Keyring;
use crate::integrity::masker::{BUILTIN, echoes};
use crate::integrity::secrets::remembered;
use crate::journal::logs::now;

/// A file that is not cut at lines is masked this much at a time, so that no cut splits a secret.
const UNCUT_BYTES_MAX: usize = 64 << 20;

pub(super) struct Masker<'a> {
    guard: &'a Guard,
    session: SessionId,
    own: Option<Fingerprints>,
    pub(super) earlier: MaskedLines,
    /// Its session and that one's parent.
    family: Vec<String>,
    remembered: Option<Fingerprints>,
    /// What the rules have found in it so far.
    found: Foreseen,
    /// The stored start of a line whose rest is coming.
    pub(super) unfinished: Option<Record>,
}

/// What masking did to some records.
#[derive(Default)]
pub(crate) struct Masked {
    /// How many of them have masks.
    pub(crate) count: u64,
    /// The places of those in which it hid more than the built-in rules find.
    pub(crate) not_secrets: BTreeSet<usize>,
    /// How many commands, edits and approvals it made unreadable.
    actions: Option<u64>,
    /// The sessions for which to remember some secrets, and those.
    secrets: (Vec<String>, Vec<Vec<u8>>),
}

impl Masked {
    /// Takes off what it says of the first `count` records.
    pub(crate) fn take_first(&mut self, count: usize) -> Self {
        let rest = self.not_secrets.split_off(&count).into_iter().map(|place| place - count);
        let not_secrets = std::mem::replace(&mut self.not_secrets, rest.collect());
        let actions = self.actions.take_if(|_| !not_secrets.is_empty());
        Self { count: 0, not_secrets, actions, secrets: std::mem::take(&mut self.secrets) }
    }

    /// Appends the records, and puts on record what was masked in them.
    pub(crate) async fn write(&self, keyring: &Keyring, append: Append) -> Result<Range<Seq>> {
        let name = append.name.clone();
        let seqs = keyring.journal.write(append).await?;
        self.note(keyring, &name, seqs.start).await.map(|()| seqs)
    }

    /// Does the latter for records that have been stored from `first` on.
    pub(crate) async fn note(&self, keyring: &Keyring, log: &str, first: Seq) -> Result<()> {
        remembered::remember(keyring, self.secrets.0.clone(), &self.secrets.1).await?;
        let seqs = self.not_secrets.iter().map(|place| first + *place as Seq);
        let runs = Vec::from_iter(record_set(&Vec::from_iter(seqs.map(|seq| seq..seq + 1))));
        if runs.is_empty() {
            return Ok(());
        }
        let mut amendment = Amendment::new(Fate::MaskedOnImport, "turnseal", runs.clone());
        amendment.contents =
            Some(Contents { not_secrets: runs, actions: self.actions, ..Contents::default() });
        let mut append = Append::new(log, vec![Record::event(now(), &Event::Amended(amendment))]);
        append.past_tombstone = true;
        keyring.journal.write(append).await.map(drop)
    }
}

impl<'a> Masker<'a> {
    pub(super) fn new(guard: &'a Guard, session: &SessionId, parent: Option<&SessionId>) -> Self {
        let family = Vec::from_iter([session].into_iter().chain(parent).map(SessionId::to_string));
        Self {
            guard,
            session: session.clone(),
            own: guard.blocklist.texts(Some(session)),
            earlier: MaskedLines::default(),
            remembered: guard
                .remembered
                .of(family.iter().map(String::as_str))
                .map(|(blocked, _)| blocked),
            family,
            found: Foreseen::default(),
            unfinished: None,
        }
    }

    pub(super) fn finders(&self) -> Vec<Finder<'_>> {
        let blocked = self.guard.everywhere.iter().chain(&self.own).chain(&self.remembered);
        let blocked = blocked.chain(&self.guard.foreseen.echoes).chain(&self.found.echoes);
        let blocked = blocked.map(Finder::Fingerprints);
        self.guard.options.mask.iter().map(Finder::Rules).chain(blocked).collect()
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
            payloads.pop_if(|last| self.guard.options.mask.is_some() && is_unfinished(last));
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
                && !self.guard.remembered.has(&self.family, text)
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
        let new = self.found.note(scan.finds.iter(), self.guard.options.mask.as_ref());
        if !new.is_empty() {
            self.found = std::mem::take(&mut self.found).settled();
            scan = self.scan(records, self.finders());
        }
        (scan.masked.split_off(&1), new)
    }

    /// The places of the records whose `masked` payloads hide more than the built-in rules find.
    fn not_secrets(&self, records: &[Record], masked: &BTreeMap<Seq, Bytes>) -> BTreeSet<usize> {
        let Guard { options, blocklist, .. } = self.guard;
        let has_own_rules = options.mask.iter().any(|rules| rules.has_own_rules());
        if masked.is_empty() || !has_own_rules && !blocklist.has_more_than_secrets(&self.session) {
            return BTreeSet::new();
        }
        let found =
            Vec::from_iter(self.found.secrets().chain(self.guard.foreseen.secrets()).cloned());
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

pub(super) fn is_unfinished(line: &[u8]) -> bool {
    let text = || line.iter().copied().filter(|byte| matches!(byte, 1..0x80)).collect::<Vec<u8>>();
    // A full record is the start of a longer line, whose rest follows at once.
    line.len() < RECORD_BYTES_MAX
        && !line.ends_with(b"\n")
        && !line.ends_with(b"\n\0")
        && serde_json::from_slice::<serde::de::IgnoredAny>(&text())
            .is_err_and(|error| error.is_eof())
}
