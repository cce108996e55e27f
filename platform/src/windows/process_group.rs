//! Process trees on Windows, which end when they are dropped.

use std::io;
use std::process::{Command, Stdio};

/// A program with all that it starts. They are killed when this is dropped.
pub struct ProcessGroup(Option<u32>);

impl ProcessGroup {
    /// A group for `command` to start in.
    pub fn around(_command: &mut Command, _errors: Stdio) -> io::Result<Self> {
        Ok(Self(None))
    }

    /// Notes the id of the started program.
    pub fn started(&mut self, id: Option<u32>) {
        self.0 = id;
    }

    /// Lets the processes that are left run on.
    pub fn release(mut self) {
        self.0 = None;
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(id) = self.0 {
            let _ = Command::new("taskkill").args(["/T", "/F", "/PID", &id.to_string()]).output();
        }
    }
}
