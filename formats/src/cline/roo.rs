//! Roo Code, whose tasks are laid out as those of Cline's earlier versions. So are those of Kilo
//! Code's earlier versions.

pub(crate) use super::Reader;
use super::{ROO_TASK, ROO_USAGE, TASK_FILES, TASK_NAME, USAGE_NAME};
use crate::companions::Companion;
use crate::counts;
use crate::format::{Elsewhere, Format, Home, in_settings};

const AGENT: &str = "roo";
/// The folders of the extensions that write such tasks, each with its agent.
pub(super) const EXTENSIONS: [(&str, &str); 2] =
    [("rooveterinaryinc.roo-cline", AGENT), ("kilocode.kilo-code", "kilo")];
pub(crate) const COMPANIONS: &[Companion] = &[Companion::new(TASK_NAME, USAGE_NAME, ROO_USAGE)];

pub(crate) const FORMAT: Format = Format {
    home: Some(Home {
        folder: in_settings!("Code/User/globalStorage/rooveterinaryinc.roo-cline"),
        moved_by: None,
        session_folders: &["tasks"],
    }),
    elsewhere: &[
        Elsewhere::Editors("globalStorage/rooveterinaryinc.roo-cline/tasks"),
        Elsewhere::Settings("Cursor/User/globalStorage/rooveterinaryinc.roo-cline/tasks"),
    ],
    aliases: &["roo-code", "roo code"],
    companions: COMPANIONS,
    crowded_folders: &[
        ("rooveterinaryinc.roo-cline/tasks/*", TASK_FILES),
        ("kilocode.kilo-code/tasks/*", TASK_FILES),
    ],
    recorded: counts::where_given,
    ..Format::new(AGENT, &[ROO_TASK, ROO_USAGE])
};
