//! Who runs this program, as the system and git name them.

use std::process::{Command, Stdio};

use turnseal::Person;

pub(crate) fn current() -> Person {
    let settings = git_settings().unwrap_or_default();
    let setting = |variable: &str, key: &str| {
        let last = || settings.split('\0').filter_map(|entry| entry.strip_prefix(key)).next_back();
        std::env::var(variable)
            .ok()
            .or_else(|| last().map(str::to_owned))
            .filter(|text| !text.is_empty())
    };
    Person {
        user: whoami::username().ok(),
        host: whoami::hostname().ok(),
        name: setting("GIT_AUTHOR_NAME", "user.name\n"),
        email: setting("GIT_AUTHOR_EMAIL", "user.email\n"),
    }
}

/// A repository's own settings are left out, as one import takes in the sessions of all projects.
fn git_settings() -> Option<String> {
    let mut git = Command::new("git");
    git.args([
        "config",
        "--global",
        "--includes",
        "--null",
        "--get-regexp",
        r"^user\.(name|email)$",
    ]);
    git.current_dir(turnseal_platform::folders::home_dir()?).stdin(Stdio::null());
    Some(String::from_utf8_lossy(&git.output().ok()?.stdout).into_owned())
}
