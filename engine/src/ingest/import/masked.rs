//! Appends masked records, and notes in the log what the masks hide.

use std::collections::BTreeSet;
use std::ops::Range;

use turnseal_core::{Amendment, Contents, Event, Fate, Record, Seq, SessionId};
use turnseal_log::{Append, record_set};

use crate::Result;
use crate::integrity::{Keyring, remembered};
use crate::journal::now;

/// An append of an agent's records. A closed session accepts it too, and stays closed.
pub(in crate::ingest) fn appending(session: &SessionId, records: Vec<Record>) -> Append {
    let mut append = Append::new(session.as_str(), records);
    append.past_tombstone = true;
    append
}

/// What masking did to some records.
#[derive(Default)]
pub(in crate::ingest) struct Masked {
    /// How many of them have masks.
    pub(super) count: u64,
    /// The positions of the records in which masks hide more than the built-in rules find.
    pub(in crate::ingest) not_secrets: BTreeSet<usize>,
    /// How many commands, edits and approvals it made unreadable.
    pub(super) actions: Option<u64>,
    /// The names of a session and its parent, and the secrets to remember for them.
    pub(super) secrets: (Vec<String>, Vec<Vec<u8>>),
}

impl Masked {
    /// Splits off the part that concerns the first `count` records.
    pub(in crate::ingest) fn take_first(&mut self, count: usize) -> Self {
        let rest = self.not_secrets.split_off(&count).into_iter().map(|place| place - count);
        let not_secrets = std::mem::replace(&mut self.not_secrets, rest.collect());
        let actions = self.actions.take_if(|_| !not_secrets.is_empty());
        Self { count: 0, not_secrets, actions, secrets: std::mem::take(&mut self.secrets) }
    }

    /// Appends the records, and then notes what was masked in them.
    pub(in crate::ingest) async fn write(
        &self,
        keyring: &Keyring,
        append: Append,
    ) -> Result<Range<Seq>> {
        let name = append.name.clone();
        let seqs = keyring.journal.write(append).await?;
        self.note(keyring, &name, seqs.start).await.map(|()| seqs)
    }

    /// Notes what was masked in records that have been stored from `first` on.
    pub(in crate::ingest) async fn note(
        &self,
        keyring: &Keyring,
        log: &str,
        first: Seq,
    ) -> Result<()> {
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
