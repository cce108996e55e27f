//! The repository that the sample session worked in.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

const TABLE: &str = r#""""Prints tide tables."""


HARBOUR = "Falmouth"


def clock(minutes):
    hour, minute = divmod(minutes, 60)
    return f"{hour:02}:{minute:02}"
"#;

/// Makes it at `folder`, with a commit from before the session and the session's own.
pub(super) fn create(folder: &Path) -> Result<()> {
    if folder.exists() {
        return Ok(());
    }
    let draft = tempfile::tempdir_in(folder.with_file_name(""))?;
    let fixed = TABLE.replace("(minutes, 60)", "(minutes % (24 * 60), 60)");
    for (text, subject, at) in [
        (TABLE, "Print a tide table", "2026-03-13T16:00:00Z"),
        (&fixed, "Wrap tide times at midnight", "2026-03-14T09:27:43Z"),
    ] {
        std::fs::write(draft.path().join("table.py"), text)?;
        for words in [&["init", "-b", "main"][..], &["add", "table.py"], &["commit", "-m", subject]]
        {
            git(draft.path(), words, at)?;
        }
    }
    Ok(turnseal_platform::rename(draft.path(), folder)?)
}

/// Runs git without the user's settings, which could sign, run hooks or name another repository.
fn git(folder: &Path, words: &[&str], at: &str) -> Result<()> {
    let mut git = Command::new("git");
    git.env_clear()
        .envs(std::env::vars_os().filter(|(name, _)| !name.to_string_lossy().starts_with("GIT_")));
    git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_CONFIG_GLOBAL", folder.join("none"));
    git.env("GIT_AUTHOR_DATE", at).env("GIT_COMMITTER_DATE", at);
    git.args(["-c", "user.name=turnseal demo", "-c", "user.email=demo@example.com"]).args(words);
    let output = git.current_dir(folder).stdin(Stdio::null()).output().context("cannot run git")?;
    ensure!(
        output.status.success(),
        "git failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(())
}
