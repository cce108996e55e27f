//! Works out what a Bash, PowerShell or cmd line would run, read and change, and checks that
//! against audit rules.
//!
//! Nothing is executed, and no file is opened. Every branch is assumed to run, so the result is
//! what a line can do, not what it did.
//!
//! ```
//! use turnseal_shell::{Effect, Script};
//!
//! let script = Script::parse(r#"cd build && sudo sh -c 'rm -rf cache'; echo "rm -rf /""#, "/app");
//! let programs: Vec<_> = script.commands.iter().map(|command| &command.program).collect();
//! assert_eq!(programs, ["cd", "sudo", "sh", "rm", "echo"]);
//! let file = &script.commands[3].files[0];
//! assert_eq!((file.effect, &*file.abs_path), (Effect::Delete, "/app/build/cache"));
//! ```

mod cursor;
mod dialect;
mod options;
#[cfg(feature = "rules")]
mod own_folders;
mod paths;
mod programs;
mod purpose;
#[cfg(feature = "rules")]
mod rules;
mod run;
mod script;
mod syntax;
mod value;
mod walk;

#[cfg(feature = "rules")]
pub use own_folders::OwnFolders;
pub use paths::locate;
#[cfg(feature = "rules")]
pub use rules::{AuditRule, AuditRules, Fact, Incident, InvalidAuditRules, Severity};
pub use script::{Access, Command, Effect, Problem, Script};
