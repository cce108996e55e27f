//! Collects the secrets in all files of an import before any file is masked. A password can appear
//! bare in a subagent's file or an early line, and be recognisable only in the parent's file or a
//! later line.

use std::collections::BTreeMap;
use std::io;

use turnseal_core::{Record, Timestamp, TrackId};
use turnseal_secrets::{Find, Finder, Fingerprints, Rules, Scanner};

use super::candidate::SessionFile;
use super::job::Job;
use super::reader::FileReader;
use crate::Result;
use crate::integrity::echoes;
use crate::parallel::parallel;

/// Secrets that are masked wherever they stand.
#[derive(Default)]
pub(super) struct FoundSecrets {
    /// The secrets, each with whether a built-in rule found it.
    pub(super) texts: BTreeMap<Vec<u8>, bool>,
    pub(super) echoes: Option<Fingerprints>,
}

impl FoundSecrets {
    pub(super) async fn in_files(jobs: &[Job], rules: &Rules) -> Result<Self> {
        let (files, own) =
            (Vec::from_iter(jobs.iter().flat_map(|job| &job.files).cloned()), rules.clone());
        // The import reports a file that cannot be read.
        let mut results = parallel(files, async move |file| finds(&file, &own).unwrap_or_default());
        let mut found = Self::default();
        while let Some(finds) = results.next().await? {
            found.note(finds.iter().filter(|find| find.is_unmistakable()), Some(rules));
        }
        Ok(found.fingerprinted())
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

    /// Makes `echoes` from all the texts that have been noted.
    pub(super) fn fingerprinted(self) -> Self {
        Self { echoes: echoes(&Vec::from_iter(self.texts.keys().cloned())), ..self }
    }

    /// The texts that built-in rules found.
    pub(super) fn secrets(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.texts.iter().filter(|(_, is_secret)| **is_secret).map(|(text, _)| text)
    }
}

fn finds((file, identity): &SessionFile, rules: &Rules) -> io::Result<Vec<Find>> {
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
