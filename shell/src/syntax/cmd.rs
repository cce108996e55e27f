//! Parses cmd's commands, words and quotes, in one pass.

use crate::Effect;
use crate::cursor::Cursor;
use crate::options::{is_among, is_switch};
use crate::run::Call;
use crate::value::{UNKNOWN, Value};
use crate::walk::Walk;

/// Walks a line. Parentheses are skipped, since they only group commands and every branch is taken.
pub(crate) fn read(walk: &mut Walk, line: &str, input: &Value) -> Value {
    let (mut text, mut printed, mut piped) = (Cursor::new(line), Value::default(), None);
    loop {
        text.take_while(|c| c.is_whitespace() || "@()&|".contains(c));
        if text.peek().is_none() || !walk.spend(input.text.len()) {
            return printed;
        }
        let name = { text }.take_while(|c| !c.is_whitespace() && c != '(').to_ascii_lowercase();
        if name == "rem" || name.starts_with(':') {
            text.take_while(|c| c != '\n');
        } else if is_among(&name, "if for else do call start") {
            text.eat(&name);
            prefix(walk, &mut text, &name);
        } else {
            let output = command(walk, &mut text, piped.take().unwrap_or_else(|| input.clone()));
            match text.rest().starts_with('|') && !text.rest().starts_with("||") {
                true => piped = Some(output),
                false => printed.push(&output),
            }
        }
    }
}

/// Skips what lies between a keyword and the command that it runs.
fn prefix(walk: &mut Walk, text: &mut Cursor, keyword: &str) {
    let mut next = |text: &mut Cursor| {
        skip_blanks(text);
        word(walk, text)
    };
    match keyword {
        "if" => {
            let mut first = next(text).to_ascii_lowercase();
            while is_among(&first, "not /i") {
                first = next(text).to_ascii_lowercase();
            }
            if is_among(&first, "exist defined errorlevel") || first.ends_with("==") {
                next(text);
            } else if !first.contains("==") {
                // The operator, which may have the second operand attached.
                let operator = next(text);
                if operator == "==" || !operator.starts_with("==") {
                    next(text);
                }
            }
        }
        "for" => {
            let head = text.take_while(|c| c != '(').to_ascii_lowercase();
            let set = text.take_while(|c| c != ')').trim_start_matches('(').trim();
            let name = head.rsplit('%').next().and_then(|rest| rest.get(..1)).unwrap_or_default();
            let items = match set.strip_prefix('\'') {
                Some(line) => {
                    walk.deeper(|walk| walk.line(line.trim_end_matches('\''), &Value::default()));
                    UNKNOWN.to_owned()
                }
                None if head.contains("/r") && !set.contains([' ', ',']) => format!("./…/{set}"),
                None if !set.contains([' ', ',']) => set.replace('"', ""),
                None => UNKNOWN.to_owned(),
            };
            walk.set_windows_variable(&format!("%{name}"), Value::of(items));
        }
        "start" => loop {
            let mut ahead = *text;
            let word = next(&mut ahead);
            if !word.starts_with('/') && !ahead.since(*text).ends_with("\"\"") {
                break;
            }
            *text = ahead;
        },
        _ => {}
    }
}

fn command(walk: &mut Walk, text: &mut Cursor, input: Value) -> Value {
    let (start, mut call) = (*text, Call { input, ..Call::default() });
    while walk.spend(0) {
        skip_blanks(text);
        if text.peek().is_none_or(|c| "&|)\n".contains(c)) {
            break;
        }
        let mut ahead = *text;
        let stream = ahead.take_while(|c| c.is_ascii_digit());
        let operator = ahead.take_while(|c| "<>".contains(c));
        if operator.is_empty() {
            call.words.push(Value::of(word(walk, text)));
            continue;
        }
        *text = ahead;
        let is_stream = text.eat("&");
        skip_blanks(text);
        match word(walk, text) {
            _ if is_stream => {}
            file if operator == "<" => call.files.push((file, Effect::Read)),
            file => {
                call.output = Some(file.clone()).filter(|_| stream != "2").or(call.output);
                call.files.push((file, Effect::Write));
            }
        }
    }
    if let Some(first) = call.words.first_mut() {
        // A switch needs no space before it, as in `rd/s`.
        let glued = first.text.find('/').filter(|at| *at > 0 && is_switch(&first.text[*at..]));
        let switch = glued.map(|at| Value::of(first.text.split_off(at)));
        if !first.text.contains(['\\', '/']) {
            first.text.make_ascii_lowercase();
        }
        call.words.splice(1..1, switch);
    }
    if let [name, .., last] = &call.words[..]
        && let Some((variable, value)) = last.text.split_once('=').filter(|_| name.text == "set")
    {
        walk.set_windows_variable(variable, Value::of(value));
    }
    call.source = text.since(start).trim().into();
    walk.run(call)
}

fn word(walk: &mut Walk, text: &mut Cursor) -> String {
    let (mut word, mut is_quoted, mut depth) = (String::new(), false, 0_usize);
    while let Some(c) = text.peek() {
        let is_end = c.is_whitespace() || "&|<>".contains(c) || c == ')' && depth == 0;
        if c == '\n' || is_end && !is_quoted {
            break;
        }
        text.take();
        match c {
            '"' => is_quoted = !is_quoted,
            '^' if !is_quoted => word.extend(text.take().filter(|c| *c != '\n')),
            '%' => {
                let value = variable(walk, text);
                if walk.spend(value.len()) {
                    word.push_str(&value);
                }
            }
            _ => {
                depth = (depth + usize::from(c == '(')).saturating_sub((c == ')').into());
                word.push(c);
            }
        }
    }
    word
}

/// Expands what follows a `%`. An unknown variable becomes `$NAME`, as in the other shells.
fn variable(walk: &Walk, text: &mut Cursor) -> String {
    let mut ahead = *text;
    let is_doubled = ahead.eat("%");
    let name = ahead.take_while(|c| c.is_alphanumeric() || c == '_');
    let value = match !is_doubled && !name.is_empty() && ahead.eat("%") {
        true => Some(walk.windows_variable(name).map_or(format!("${name}"), |value| value.text)),
        false => walk.windows_variable(&format!("%{name}")).map(|value| value.text),
    };
    value.inspect(|_| *text = ahead).unwrap_or_else(|| "%".to_owned())
}

fn skip_blanks(text: &mut Cursor) {
    text.take_while(|c| c.is_whitespace() && c != '\n');
}
