//! Companions: files that an agent keeps beside a transcript, and rewrites, to describe its session.

use turnseal_core::{FormatCode, SourceRole};

use crate::identity::Identity;

/// Reads the first bytes of the file at a path.
pub(crate) type ReadStart<'a> = &'a dyn Fn(&str) -> Option<Vec<u8>>;

/// One kind of companion. Its path is the transcript's, with another ending.
pub(crate) struct Companion {
    pub(crate) transcript_ending: &'static str,
    pub(crate) ending: &'static str,
    pub(crate) code: FormatCode,
    /// Its [`Identity::key`], given the transcript's path.
    pub(crate) key: fn(&str, ReadStart) -> String,
}

impl Companion {
    pub(crate) const fn new(
        transcript_ending: &'static str,
        ending: &'static str,
        code: FormatCode,
    ) -> Self {
        Self { transcript_ending, ending, code, key: |_, _| "metadata".to_owned() }
    }

    pub(crate) fn beside(&self, transcript: &str) -> Option<String> {
        with_ending(transcript, self.transcript_ending, self.ending)
    }

    pub(crate) fn transcript_of(&self, companion: &str) -> Option<String> {
        with_ending(companion, self.ending, self.transcript_ending)
    }

    pub(crate) fn identity(&self, path: &str, transcript: &Identity, read: ReadStart) -> Identity {
        let (role, key) = (SourceRole::Metadata, (self.key)(path, read));
        Identity { format: self.code, role, key, ..transcript.clone() }
    }
}

fn with_ending(path: &str, old: &str, new: &str) -> Option<String> {
    let (start, ending) = path.split_at_checked(path.len().checked_sub(old.len())?)?;
    let is_same =
        ending.bytes().zip(old.bytes()).all(|pair| pair.0 == pair.1 || pair == (b'\\', b'/'));
    is_same.then(|| turnseal_core::path::resolve("", &format!("{start}{new}")))
}
