//! Any text as a command line. Reading it ends, and quoting it makes it one harmless argument.
#![no_main]

use libfuzzer_sys::fuzz_target;
use turnseal_shell::Script;

fuzz_target!(|input: &[u8]| {
    let line = String::from_utf8_lossy(input);
    let script = Script::parse(&line, "/app");
    for command in &script.commands {
        assert!(script.commands.get(command.runs_output_of.clone()).is_some());
    }
    let quoted = Script::parse(&format!("echo '{}'", line.replace('\'', "")), "/app");
    assert!(quoted.problem.is_some() || quoted.commands.len() == 1);
});
