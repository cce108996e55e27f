//! Roo Code, whose tasks are laid out as those of Cline's earlier versions.

pub(crate) use super::Reader;
use super::{ROO_TASK, ROO_USAGE, TASK_FILES, TASK_NAME, USAGE_NAME};
use crate::companions::Companion;
use crate::counts;
use crate::format::{Elsewhere, Format, Home, in_settings};

pub(super) const AGENT: &str = "roo";
/// The name of its folder in an editor's.
pub(super) const EXTENSION: &str = "rooveterinaryinc.roo-cline";

pub(crate) const FORMAT: Format = Format {
    home: Some(Home {
        folder: in_settings!("Code/User/globalStorage/rooveterinaryinc.roo-cline"),
        moved_by: None,
        session_folders: &["tasks"],
    }),
    elsewhere: &[
        Elsewhere::Settings("Code/User/globalStorage/rooveterinaryinc.roo-cline/tasks"),
        Elsewhere::Settings("Cursor/User/globalStorage/rooveterinaryinc.roo-cline/tasks"),
    ],
    aliases: &["roo-code", "roo code"],
    companions: &[Companion::new(TASK_NAME, USAGE_NAME, ROO_USAGE)],
    crowded_folders: &[("rooveterinaryinc.roo-cline/tasks/*", TASK_FILES)],
    recorded: counts::where_given,
    ..Format::new(AGENT, &[ROO_TASK, ROO_USAGE])
};
