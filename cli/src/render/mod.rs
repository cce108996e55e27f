//! Text for people. Every piece of session text passes through [`safe`] on its way out.

pub(crate) mod csv;
pub(crate) mod feed;
pub(crate) mod player;
pub(crate) mod safe;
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
