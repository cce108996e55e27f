//! Process groups that end with the process that started them, even if that is killed.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// It kills its group unless it reads a line, after a moment for git to remove its locks.
/// Outside the terminal's group, a program that asks the
/// terminal would be stopped for good, so that ends the group too.
const WATCHER: &str = r#"trap '' HUP INT TERM
trap 'echo "it asked for input from the terminal" >&2; kill -s KILL 0' TTIN TTOU
read -r _ || { kill -s TERM 0; sleep 0.1; kill -s KILL 0; }"#;

/// A program with all that it starts. They are killed when this is dropped or this process dies.
pub struct ProcessGroup(Child);

impl ProcessGroup {
    /// A group for `command` to start in. `errors` gets the reason if the group has to end early.
    pub fn around(command: &mut Command, errors: Stdio) -> io::Result<Self> {
        let mut watcher = Command::new("sh");
        watcher.args(["-c", WATCHER]).process_group(0);
        let watcher = watcher.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(errors).spawn()?;
        command.process_group(watcher.id().cast_signed());
        Ok(Self(watcher))
    }

    /// Notes the id of the started program.
    pub fn started(&mut self, _id: Option<u32>) {}

    /// Lets the processes that are left run on.
    pub fn release(mut self) {
        let _ = self.0.stdin.as_mut().map(|input| input.write_all(b"\n"));
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // Waiting closes the watcher's input first.
        let _ = self.0.wait();
    }
}
