//! Looking through all files before any is masked. A subagent's file can hold a bare password that
//! only its parent's names, and a line can hold one that only a later block does.

use std::collections::BTreeMap;
use std::io;

use turnseal_core::{Record, Timestamp, TrackId};
use turnseal_secrets::{Find, Finder, Fingerprints, Rules, Scanner};

use super::reader::FileReader;
use super::session::{File, Job};
use crate::Result;
use crate::integrity::masker::echoes;
use crate::parallel::parallel;

/// Secrets that are masked wherever they stand.
#[derive(Default)]
pub(super) struct Foreseen {
    /// Each with whether a built-in rule found it.
    pub(super) texts: BTreeMap<Vec<u8>, bool>,
    pub(super) echoes: Option<Fingerprints>,
}

impl Foreseen {
    pub(super) async fn in_files(jobs: &[Job], rules: &Rules) -> Result<Self> {
        let (files, own) =
            (Vec::from_iter(jobs.iter().flat_map(Job::files).cloned()), rules.clone());
        // The import reports a file that cannot be read.
        let mut results = parallel(files, async move |file| finds(&file, &own).unwrap_or_default());
        let mut foreseen = Self::default();
        while let Some(finds) = results.next().await? {
            foreseen.note(finds.iter().filter(|find| find.is_unmistakable()), Some(rules));
        }
        Ok(foreseen.settled())
    }

    /// Takes in what rules have found, and returns the texts that are new.
    pub(super) fn note<'a>(
        &mut self,
        finds: impl Iterator<Item = &'a Find>,
        rules: Option<&Rules>,
    ) -> Vec<Vec<u8>> {
        let mut new = Vec::new();
        for find in finds.filter(|find| find.is_distinctive() && !find.is_known_text()) {
            new.extend((!self.texts.contains_key(&find.text)).then(|| find.text.clone()));
            let is_secret = rules.is_none_or(|rules| !rules.is_own(&find.rule));
            *self.texts.entry(find.text.clone()).or_default() |= is_secret;
        }
        new
    }

    /// With `echoes` made for all that has been noted.
    pub(super) fn settled(self) -> Self {
        Self { echoes: echoes(&Vec::from_iter(self.texts.keys().cloned())), ..self }
    }

    /// Those that built-in rules found.
    pub(super) fn secrets(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.texts.iter().filter(|(_, is_secret)| **is_secret).map(|(text, _)| text)
    }
}

fn finds((file, identity): &File, rules: &Rules) -> io::Result<Vec<Find>> {
    let (mut reader, mut scanner) =
        (FileReader::open(file, identity.role)?, Scanner::new(vec![Finder::Rules(rules)]));
    let (track, mut seqs) = (TrackId { source: 1, generation: 1 }, 0..);
    while let block = reader.next_block()?
        && !block.is_empty()
    {
        for (payload, seq) in block.into_iter().zip(&mut seqs) {
            scanner
                .feed(seq, &Record::native(Timestamp::default(), identity.format, track, payload));
        }
    }
    Ok(scanner.finish().finds)
}
