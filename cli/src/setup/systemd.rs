//! The unit file of a systemd user service.

use super::target::{NOTICE, Target};

pub(super) const UNIT: &str = "turnseal-watch.service";
/// systemd refuses a program whose path has a quote or a backslash, however it is escaped, and
/// treats its `$` unlike an argument's. A shell can start such a program, and is replaced by it.
const THROUGH_SHELL: [&str; 3] = ["/bin/sh", "-c", r#"exec "$0" "$@""#];

pub(super) fn unit(target: &Target) -> String {
    let shell =
        THROUGH_SHELL.into_iter().filter(|_| target.program.contains(['"', '\'', '\\', '$']));
    let words = shell.chain(target.words("watch")).map(|word| quoted(&word.replace('$', "$$")));
    let command = words.collect::<Vec<_>>().join(" ");
    let variable =
        |(name, value): &_| format!("Environment={}\n", quoted(&format!("{name}={value}")));
    let variables: String = target.variables.iter().map(variable).collect();
    format!(
        "# {NOTICE}
[Unit]
Description=turnseal: record coding agents' sessions

[Service]
ExecStart={command}
{variables}Restart=on-failure
RestartSec=10
Nice=10
IOSchedulingClass=best-effort
IOSchedulingPriority=7

[Install]
WantedBy=default.target
"
    )
}

/// The command of a unit that [`unit`] wrote.
pub(super) fn words(unit: &str) -> Option<Vec<String>> {
    let line = unit.lines().find_map(|line| line.strip_prefix("ExecStart="))?;
    let words = shlex::split(&line.replace("%%", "%").replace("$$", "$"))?;
    Some(words.strip_prefix(&THROUGH_SHELL.map(str::to_owned)).unwrap_or(&words).to_vec())
}

fn quoted(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dollar_is_doubled_in_a_command_but_not_in_a_variable() {
        let variables = vec![("CODEX_HOME".to_owned(), r#"/$a "5%""#.to_owned())];
        let target =
            Target { program: "/it's/turnseal".into(), store: r"/$b\ 5%".into(), variables };
        let expected = r#"
ExecStart="/bin/sh" "-c" "exec \"$$0\" \"$$@\"" "/it's/turnseal" "watch" "--store" "/$$b\\ 5%%"
Environment="CODEX_HOME=/$a \"5%%\""
"#;
        assert!(unit(&target).contains(expected), "{}", unit(&target));
    }
}
