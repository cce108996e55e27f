//! Command lines and their results, in the several ways that Codex writes them.

use turnseal_core::path;

use crate::json::{Json, embedded};
use crate::text::leading_number;

/// The script of a command: a string as it is, the script of `sh -c`, or an argv with POSIX quoting.
pub(crate) fn script(command: Json) -> Option<String> {
    let argv: Vec<&str> = command.items().filter_map(Json::str).collect();
    match argv[..] {
        [] => command.str().filter(|text| !text.is_empty()).map(str::to_owned),
        [shell, "-lc" | "-c", script] if is_shell(shell) => Some(script.to_owned()),
        _ => Some(argv.into_iter().map(quoted).collect::<Vec<_>>().join(" ")),
    }
}

/// The script of a command line that is one quoted `sh -c`; any other line as it is.
pub(crate) fn unwrapped(line: &str) -> String {
    match shlex::split(line).as_deref() {
        Some([shell, flag, script]) if is_shell(shell) && (flag == "-lc" || flag == "-c") => {
            script.clone()
        }
        _ => line.to_owned(),
    }
}

fn is_shell(program: &str) -> bool {
    matches!(path::file_name(program), "bash" | "zsh" | "sh")
}

pub(super) fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_@%+=:,./-".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r#"'"'"'"#))
    }
}

/// A folder, which newer versions write as a `file:` URL.
pub(crate) fn folder(text: &str) -> String {
    let Some(encoded) = text.strip_prefix("file://") else { return text.to_owned() };
    let decoded = percent_encoding::percent_decode_str(encoded).decode_utf8_lossy();
    let drive = decoded.strip_prefix('/').filter(|rest| rest.get(1..2) == Some(":"));
    drive.unwrap_or(&decoded).to_owned()
}

/// What a call returned.
#[derive(Default)]
pub(super) struct Output {
    pub(super) text: String,
    pub(super) exit_code: Option<i32>,
    /// The id under which a command that has not exited can be polled.
    pub(super) process: Option<i32>,
}

impl Output {
    /// Takes apart JSON in a string, or text under a header that ends in `Output:`.
    pub(super) fn new(text: String) -> Self {
        let from_json = embedded(&text, |json| {
            let exit_code = json.get("metadata").get("exit_code").number();
            let text = json.get("output").str().filter(|_| json.get("metadata").exists())?;
            Some(Self { text: text.to_owned(), exit_code, process: None })
        });
        let under_header = || {
            let (header, body) = text.split_once("\nOutput:\n")?;
            let number =
                |label| header.lines().find_map(|line| leading_number(line.strip_prefix(label)?));
            let exit_code = number("Exit code: ").or(number("Process exited with code "));
            let process = number("Process running with session ID ");
            exit_code.or(process).map(|_| Self { text: body.to_owned(), exit_code, process })
        };
        from_json.or_else(under_header).unwrap_or(Self { text, ..Self::default() })
    }
}
