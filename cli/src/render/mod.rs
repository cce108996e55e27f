//! Lays out text for people: tables, transcripts, numbers and colours. All text from a session
//! passes through [`crate::output::safe`] before it is printed.

pub(crate) mod diff;
pub(crate) mod feed;
pub(crate) mod player;
pub(crate) mod table;
pub(crate) mod transcript;
pub(crate) mod words;

use anstyle::{AnsiColor, Style};

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const RED: Style = AnsiColor::Red.on_default();
pub(crate) const GREEN: Style = AnsiColor::Green.on_default();
pub(crate) const YELLOW: Style = AnsiColor::Yellow.on_default();
pub(crate) const CYAN: Style = AnsiColor::Cyan.on_default();
