//! Reads an agent's index: one file that describes all its sessions, a line at a time.

use turnseal_core::path;

use crate::format::{IndexFile, Owner};
use crate::json::Parser;
use crate::lines::Encoding;
use crate::registry::FORMATS;

/// Assigns each line of an agent's index to its session.
pub struct Index {
    file: &'static IndexFile,
    parser: Parser,
}

impl Index {
    /// The reader of the file at `path`, if that is named as an agent's index is.
    pub fn at(path: &str) -> Option<Self> {
        let mut files = FORMATS.iter().filter_map(|format| format.index.as_ref());
        let file = files.find(|file| file.name == path::file_name(path))?;
        Some(Self { file, parser: Parser::default() })
    }

    /// The session that `line` describes, and when it was written.
    pub fn owner(&mut self, line: &[u8]) -> Option<Owner> {
        self.parser.object(&Encoding::Utf8.text(line), self.file.owner).ok()?
    }
}
