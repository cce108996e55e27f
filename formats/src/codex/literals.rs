//! Finds the literal commands in a code-mode program: JavaScript that the model writes to call
//! tools. Some of its calls leave no other record.

/// A call of `write_stdin` that types something.
pub(super) struct Typing {
    pub(super) process: Option<i32>,
    /// Absent if the program computes them.
    pub(super) keys: Option<String>,
}

/// The commands that are literals.
pub(super) fn commands(program: &str) -> Vec<String> {
    let command = |(name, arguments)| match name {
        "exec_command" => literal(value_of("cmd", arguments)?),
        "shell_command" => literal(value_of("command", arguments)?),
        _ => None,
    };
    calls(program).filter_map(command).collect()
}

pub(super) fn typings(program: &str) -> impl Iterator<Item = Typing> {
    let typing = |(_, arguments): (_, &str)| {
        let process = value_of("session_id", arguments).and_then(crate::text::leading_number);
        let own = arguments.split("tools.").next().filter(|own| own.contains("chars"));
        own.map(|_| Typing { process, keys: value_of("chars", arguments).and_then(literal) })
    };
    calls(program).filter(|(name, _)| *name == "write_stdin").filter_map(typing)
}

/// Each tool's name, with the program from its arguments on.
fn calls(program: &str) -> impl Iterator<Item = (&str, &str)> {
    program.match_indices("tools.").filter_map(|(at, prefix)| {
        let rest = &program[at + prefix.len()..];
        let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?;
        Some((&rest[..end], rest[end..].strip_prefix('(')?))
    })
}

/// What follows a key that comes before the next call.
fn value_of<'a>(key: &str, arguments: &'a str) -> Option<&'a str> {
    let own = arguments.split("tools.").next()?;
    own.match_indices(key).find_map(|(at, _)| {
        let rest = arguments[at + key.len()..].trim_start_matches(['"', '\'']);
        Some(rest.trim_start().strip_prefix(':')?.trim_start())
    })
}

/// The JavaScript string that `text` starts with, if nothing is added to it or put into it.
fn literal(text: &str) -> Option<String> {
    let (mut chars, mut string) = (text.chars(), String::new());
    let quote = chars.next().filter(|quote| ['"', '\'', '`'].contains(quote))?;
    loop {
        match chars.next()? {
            end if end == quote => break,
            '$' if quote == '`' && chars.as_str().starts_with('{') => return None,
            '\\' => string.extend(escaped(&mut chars)?),
            other => string.push(other),
        }
    }
    chars.as_str().trim_start().starts_with([',', '}']).then_some(string)
}

/// What an escape stands for, which is nothing for a line's continuation.
fn escaped(chars: &mut std::str::Chars) -> Option<Option<char>> {
    let kind = chars.next()?;
    let digits: String = match kind {
        'u' if chars.as_str().starts_with('{') => chars.skip(1).take_while(|c| *c != '}').collect(),
        'u' => chars.take(4).collect(),
        'x' => chars.take(2).collect(),
        '\n' => return Some(None),
        'n' => return Some(Some('\n')),
        'r' => return Some(Some('\r')),
        't' => return Some(Some('\t')),
        'b' => return Some(Some('\u{8}')),
        other => return Some(Some(other)),
    };
    let code = u32::from_str_radix(&digits, 16).ok()?;
    Some(Some(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)))
}
