//! The environment variables of PowerShell and cmd, whose names ignore case.

pub(crate) mod cmd;
pub(crate) mod cmdlets;
pub(crate) mod powershell;
pub(crate) mod programs;

use crate::walk::{Value, Walk};

impl Walk {
    /// An environment variable that the line has set, or that names a well-known folder.
    fn windows_variable(&self, name: &str) -> Option<Value> {
        let name = name.to_ascii_uppercase();
        let below_home = |folder| Value::of(format!("{}{folder}", self.home));
        self.variable(&name).or(match &*name {
            "USERPROFILE" | "HOMEPATH" => Some(below_home("")),
            "APPDATA" => Some(below_home(r"\AppData\Roaming")),
            "LOCALAPPDATA" => Some(below_home(r"\AppData\Local")),
            "TEMP" | "TMP" => Some(Value::of("$TEMP")),
            "SYSTEMROOT" | "WINDIR" => Some(Value::of(r"C:\Windows")),
            "SYSTEMDRIVE" | "HOMEDRIVE" => Some(Value::of("C:")),
            "PROGRAMFILES" => Some(Value::of(r"C:\Program Files")),
            "PROGRAMDATA" => Some(Value::of(r"C:\ProgramData")),
            "CD" => self.variable("PWD"),
            _ => None,
        })
    }

    fn set_windows_variable(&mut self, name: &str, value: Value) {
        self.shell.variables.insert(name.to_ascii_uppercase().into(), value.into());
    }
}

/// Converts a Windows path to forward slashes, unless it is on a network share.
pub(crate) fn slashed(file: &str) -> String {
    match file.strip_prefix(r"\\?\").unwrap_or(file) {
        share if share.starts_with(r"\\") => share.to_owned(),
        drive if drive.len() == 2 && drive.ends_with(':') => format!("{drive}/"),
        file => file.replace('\\', "/"),
    }
}
