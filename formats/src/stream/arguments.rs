//! Finding the prompt on an agent's command line, since its output does not repeat it.

use turnseal_core::path;

/// Enough of a command line's grammar to tell the prompt from the options' values.
#[derive(Clone, Copy)]
pub struct Grammar {
    /// The start of the agent's program name. Any words before that belong to a wrapper.
    pub(crate) program: &'static str,
    /// One of these selects the streaming mode.
    pub(crate) modes: &'static [&'static str],
    /// Options that take no value. Any other takes one.
    pub(crate) switches: &'static [&'static str],
    /// Options that take every word up to the next option.
    pub(crate) lists: &'static [&'static str],
    /// Subcommands that take a session's id, unless `--last` stands for it.
    pub(crate) resumes: &'static [&'static str],
}

impl Grammar {
    /// The prompt in these arguments, the program first.
    pub fn prompt(&self, command: &[String]) -> Option<String> {
        let is_program = |word: &String| path::file_name(word).starts_with(self.program);
        let is_option = |word: &String| word.starts_with('-') && word.len() > 1;
        let first = command.iter().position(is_program).unwrap_or(0);
        let mode =
            first + command[first..].iter().position(|word| self.modes.contains(&word.as_str()))?;
        // A mode that is an option can follow the prompt.
        let program =
            command[..mode].iter().rposition(is_program).filter(|_| is_option(&command[mode]));
        let start = program.unwrap_or(mode) + 1;
        let (mut words, mut plain) = (command[start..].iter().peekable(), Vec::new());
        while let Some(word) = words.next() {
            let name = word.as_str();
            if name == "--" {
                plain.extend(words.by_ref().map(String::as_str));
            } else if !is_option(word) {
                plain.push(name);
            } else if self.lists.contains(&name) {
                while words.next_if(|word| !is_option(word)).is_some() {}
            } else if !(name.contains('=')
                || self.modes.contains(&name)
                || self.switches.contains(&name))
            {
                words.next_if(|word| !is_option(word));
            }
        }
        let skipped = match plain.first().is_some_and(|word| self.resumes.contains(word)) {
            true if command.iter().any(|word| word == "--last") => 1,
            true => 2,
            false => 0,
        };
        Some(plain.get(skipped..)?.join(" ")).filter(|text| !matches!(text.trim(), "" | "-"))
    }
}

#[cfg(test)]
mod tests {
    use crate::FORMATS;

    #[test]
    fn the_prompt_is_told_from_options_values_and_wrappers() {
        for (line, expected) in [
            ("claude -p 'fix it' --output-format stream-json --verbose", Some("fix it")),
            ("claude fix --verbose -p --allowedTools Bash Read", Some("fix")),
            ("nice -n 5 /opt/claude --model opus --print --verbose -- -x", Some("-x")),
            ("node cli.js -p --resume 17 --output-format=stream-json", None),
            ("codex -c a=b exec --json -s read-only go", Some("go")),
            ("codex exec --json resume 17 more", Some("more")),
            ("codex exec resume --last more", Some("more")),
            ("codex exec --json -", None),
            ("docker run --rm image opencode run --format json two words", Some("two words")),
        ] {
            let dialects = FORMATS.iter().flat_map(|format| format.dialects);
            let mut grammars = dialects.filter_map(|dialect| dialect.grammar);
            let named = grammars.clone().find(|grammar| line.contains(grammar.program));
            let prompt = named.or(grammars.next()).unwrap().prompt(&shlex::split(line).unwrap());
            assert_eq!(prompt.as_deref(), expected, "{line}");
        }
    }
}
