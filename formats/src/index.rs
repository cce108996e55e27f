//! A file in which an agent describes all its sessions, each line one of them.

use turnseal_core::{Timestamp, path};

use crate::json::{Json, Parser};
use crate::{FORMATS, Identity};

/// The session that a line describes, and when it was written.
type Owner = (Identity, Option<Timestamp>);

pub(crate) struct Layout {
    pub(crate) file: &'static str,
    pub(crate) owner: fn(Json) -> Option<Owner>,
}

/// Deals the lines of an agent's index out to its sessions.
pub struct Index {
    layout: &'static Layout,
    parser: Parser,
}

impl Index {
    /// The reader of the file at `path`, if that is named as an agent's index is.
    pub fn at(path: &str) -> Option<Self> {
        let mut layouts = FORMATS.iter().filter_map(|format| format.index.as_ref());
        let layout = layouts.find(|layout| layout.file == path::file_name(path))?;
        Some(Self { layout, parser: Parser::default() })
    }

    /// The session that `line` describes, and when it was written.
    pub fn owner(&mut self, line: &[u8]) -> Option<Owner> {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii();
        self.parser.object(line, self.layout.owner).ok()?
    }
}
