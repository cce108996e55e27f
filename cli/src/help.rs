//! The overview that `--help` and `help` print, with the commands grouped by task.

use std::fmt::Write;

/// Every command that is not hidden, by task.
const GROUPS: [(&str, &[&str]); 10] = [
    ("Record", &["import", "watch", "record", "hook", "setup", "doctor", "demo"]),
    ("Read", &["list", "show", "replay", "tail", "search", "events", "serve", "mcp"]),
    ("Audit", &["review", "audit", "activity", "commands", "failures", "usage", "status"]),
    ("Changes", &["files", "diff", "blame", "cat"]),
    ("Prove", &["verify", "checkpoint", "key", "bundle"]),
    ("Erase", &["secrets", "redact", "forget", "erasures"]),
    ("Keep", &["export", "restore", "backup", "detach", "repair"]),
    ("Share", &["push", "pull", "token", "origins"]),
    ("Host", &["rpc", "append", "schema", "title", "fork", "close", "env", "kv", "blob"]),
    ("Install", &["completions", "man"]),
];

/// What `--help` prints, which fits 24 lines of 80 columns.
pub(crate) fn overview() -> String {
    let mut text = "{about}\n\n{usage-heading} {usage}\n\n".to_owned();
    for (task, commands) in GROUPS {
        let _ = writeln!(text, "  {task:<9}{}", commands.join(", "));
    }
    text + "
Options for all: --store STORE, --json, --csv, --no-mask, --tz ZONE
Start with `turnseal import`, or with `turnseal demo` if you have no agent.
`turnseal help` says what each command does, and `turnseal help COMMAND` how.
Exit status: 0 success, 1 a finding such as damage, 2 could not do it."
}

/// What `help` prints: the same, with a line for each command and option.
pub(crate) fn print_commands(cli: clap::Command) -> std::io::Result<()> {
    let mut text = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    for (task, commands) in GROUPS {
        let _ = writeln!(text, "\n{task}:");
        for command in commands.iter().filter_map(|name| cli.find_subcommand(name)) {
            let _ = writeln!(
                text,
                "  {:<13}{}",
                command.get_name(),
                command.get_about().unwrap_or_default()
            );
        }
    }
    cli.help_template(text + "\nOptions for all:\n{options}{after-help}").print_help()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use clap::{CommandFactory, Parser};

    use super::*;
    use crate::cli::Cli;

    /// The words of a line for the shell from `turnseal` on, without what follows the command.
    fn words(line: &str) -> Vec<String> {
        let all = shlex::split(line).unwrap();
        let start = all.iter().rposition(|word| word == "turnseal").unwrap_or(all.len());
        let all = all.into_iter().skip(start);
        all.take_while(|word| !word.starts_with(['|', '>', '<', '&'])).collect()
    }

    #[test]
    fn the_overview_fits_a_screen_and_names_every_command() {
        let help = Cli::command().render_long_help().to_string();
        assert!(
            help.lines().count() < 24 && help.lines().all(|line| line.chars().count() <= 80),
            "{help}"
        );
        let cli = Cli::command();
        let shown = cli
            .get_subcommands()
            .filter(|command| !command.is_hide_set())
            .map(clap::Command::get_name);
        assert_eq!(
            BTreeSet::from_iter(shown),
            GROUPS.iter().flat_map(|(_, names)| names.iter().copied()).collect()
        );
    }

    #[test]
    fn every_command_has_an_example_that_parses() {
        let cli = Cli::command();
        let shown = cli.get_subcommands().filter(|command| !command.is_hide_set());
        let all = shown
            .flat_map(|top| top.get_subcommands().chain([top]).map(|one| (top.get_name(), one)));
        for (name, command) in all {
            let help = command.get_after_help().unwrap_or_default().to_string();
            let example = help
                .split_once("Example")
                .and_then(|(_, rest)| rest.lines().find(|line| line.contains("turnseal ")));
            let words = words(example.unwrap_or_default());
            assert_eq!(words.get(1).map(String::as_str), Some(name), "{help}");
            assert_eq!(
                Cli::try_parse_from(&words).err().map(|error| error.to_string()),
                None,
                "{words:?}"
            );
        }
    }

    #[test]
    fn every_command_line_in_the_docs_parses() {
        let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        let pages = walkdir::WalkDir::new(root.join("docs")).into_iter();
        let pages = pages.map(|entry| entry.unwrap().into_path());
        let (pages, mut count) = (pages.chain([root.join("README.md")]), 0);
        for page in pages.filter(|page| page.extension().is_some_and(|kind| kind == "md")) {
            let text =
                std::fs::read_to_string(&page).unwrap().replace("\r\n", "\n").replace("\\\n", " ");
            let blocks = text.split("```sh\n").skip(1).flat_map(|block| block.split("```").take(1));
            for line in blocks.flat_map(str::lines).filter(|line| line.starts_with("turnseal ")) {
                let error = Cli::try_parse_from(words(line)).err().map(|error| error.to_string());
                assert_eq!(error, None, "{}: {line}", page.display());
                count += 1;
            }
        }
        assert!(count > 30);
    }

    #[test]
    fn the_reference_is_what_the_help_says() {
        let mut cli = Cli::command().term_width(100);
        cli.build();
        let mut page = "# Command reference\n\nGenerated from `--help`. [Commands](commands.md) has the options for all, the JSON and the exit status.\n".to_owned();
        for (task, names) in GROUPS {
            page += &format!("\n## {task}\n");
            for command in names.iter().filter_map(|name| cli.find_subcommand(name)) {
                page += &format!("\n### {}\n", command.get_name());
                for command in [command]
                    .into_iter()
                    .chain(command.get_subcommands().filter(|sub| sub.get_name() != "help"))
                {
                    let help = command.clone().term_width(100).render_help().to_string();
                    let own =
                        help.split("\n\n").filter(|part| !part.starts_with("Options for all:"));
                    let own = Vec::from_iter(own).join("\n\n");
                    page += &format!(
                        "\n```text\n{}\n```\n",
                        Vec::from_iter(own.lines().map(str::trim_end)).join("\n")
                    );
                }
            }
        }
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/reference/help.md");
        if std::env::var_os("INSTA_UPDATE").is_some_and(|value| value == "always") {
            std::fs::write(path, &page).unwrap();
        }
        let kept = std::fs::read_to_string(path).unwrap_or_default().replace("\r\n", "\n");
        assert!(
            kept == page,
            "docs/reference/help.md is out of date; run this test with INSTA_UPDATE=always"
        );
    }
}
