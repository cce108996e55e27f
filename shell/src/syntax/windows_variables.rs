//! The environment variables of PowerShell and cmd, whose names ignore case.

use crate::value::Value;
use crate::walk::Walk;

impl Walk {
    /// An environment variable that the line has set, or that names a well-known folder.
    pub(super) fn windows_variable(&self, name: &str) -> Option<Value> {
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

    pub(super) fn set_windows_variable(&mut self, name: &str, value: Value) {
        self.shell.variables.insert(name.to_ascii_uppercase().into(), value.into());
    }
}
