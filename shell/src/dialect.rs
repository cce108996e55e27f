//! Decides which shell a command line is written for: Bash, PowerShell or cmd.

use crate::cursor::Cursor;
use crate::options::is_among;
use crate::paths::{is_on_windows, program_of};
use crate::programs::cmdlets::is_cmdlet;
use crate::programs::wrappers::POSIX_SHELLS;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Dialect {
    #[default]
    Bash,
    PowerShell,
    Cmd,
}

impl Dialect {
    /// The dialect of a shell, of a tool that is named after one, or of a script's extension.
    pub(crate) fn named(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        match &*program_of(&name) {
            "powershell" | "pwsh" | "invoke-expression" => Some(Self::PowerShell),
            "cmd" | "start-process" => Some(Self::Cmd),
            _ if name.ends_with(".ps1") => Some(Self::PowerShell),
            _ if name.ends_with(".bat") || name.ends_with(".cmd") => Some(Self::Cmd),
            shell => is_among(shell, POSIX_SHELLS).then_some(Self::Bash),
        }
    }

    /// The dialect that `cwd` and `shell` suggest, and the one that the line is parsed in.
    pub(crate) fn of(line: &str, cwd: &str, shell: Option<&str>) -> (Self, Self) {
        let usual = if is_on_windows(cwd) { Self::PowerShell } else { Self::Bash };
        match shell.and_then(Self::named) {
            // Some agents call their tool `bash` whichever shell it starts.
            Some(Self::Bash) => (Self::Bash, Self::shown_by(line).unwrap_or(Self::Bash)),
            Some(named) => (named, named),
            None => (usual, Self::shown_by(line).unwrap_or(usual)),
        }
    }

    /// The dialect of the first command that is valid in only one.
    fn shown_by(line: &str) -> Option<Self> {
        // A list of arguments that was joined into a line is quoted as for Bash.
        let first = line.strip_prefix(['"', '\'']).and_then(|rest| rest.split(['"', '\'']).next());
        if first.is_some_and(|program| program.ends_with(".exe")) || line.contains(r"'\''") {
            return Some(Self::Bash);
        }
        let bare = unquoted(line);
        let (before, document) = bare.split_once("<<").unzip();
        let mut commands = before.unwrap_or(&bare).split([';', '|', '&', '(', '{', '\n']);
        commands.find_map(Self::of_command).or(document.map(|_| Self::Bash))
    }

    fn of_command(command: &str) -> Option<Self> {
        const CMD: &str = "del erase rd rmdir dir copy xcopy robocopy move type format";
        let words: Vec<_> = command.split_whitespace().take(8).collect();
        let (first, rest) = words.split_first()?;
        let name = first.to_ascii_lowercase();
        let is_switch =
            |word: &&str| matches!(word.as_bytes(), [b'/', c] if c.is_ascii_alphabetic());
        let is_variable = |word: &&str| word.starts_with('%') && word.matches('%').count() == 2;
        let is_setting = |(name, _): (&str, &str)| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        if is_cmdlet(first)
            || is_among(&name, "iwr irm gci")
            || name == "iex" && rest.is_empty()
            || name.starts_with("$env:")
            || first.starts_with('$') && rest.first() == Some(&"=")
            || first.starts_with('[') && first.contains("]::")
            || is_among(&name, "rm ri del rd rmdir") && rest.contains(&"-Recurse")
        {
            Some(Self::PowerShell)
        } else if name == "reg" && rest.len() > 1
            || name == "if" && rest.iter().take(2).any(|word| *word == "exist")
            || name == "for" && rest.first().is_some_and(|word| word.starts_with(['/', '%']))
            || is_among(&name, CMD) && rest.iter().any(|word| is_switch(word) || is_variable(word))
        {
            Some(Self::Cmd)
        } else {
            let is_bash = is_among(first, "export then fi done esac [ [[")
                || first.split_once('=').is_some_and(is_setting)
                || command.contains("/dev/null");
            is_bash.then_some(Self::Bash)
        }
    }
}

/// `line` without comments, and with nothing between its quotes.
fn unquoted(line: &str) -> String {
    let (mut text, mut bare) = (Cursor::new(line), String::new());
    while let Some(c) = text.take() {
        match c {
            '\'' | '"' => {
                while text.take_while(|next| next != c).ends_with('\\')
                    && c == '"'
                    && text.eat("\"")
                {}
                text.take();
                bare.push('"');
            }
            '#' if bare.is_empty() || bare.ends_with(char::is_whitespace) => {
                text.take_while(|next| next != '\n');
            }
            '\\' if text.eat("\n") => {}
            _ => bare.push(c),
        }
    }
    bare
}
