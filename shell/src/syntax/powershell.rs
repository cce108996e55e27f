//! Parses PowerShell's statements, words and quotes, in one pass.

use crate::cursor::Cursor;
use crate::options::is_among;
use crate::programs::cmdlets;
use crate::run::Call;
use crate::value::{BLOCK, UNKNOWN, Value};
use crate::walk::Walk;
use crate::{Effect, Problem};

const KEYWORDS: &str = "if elseif else foreach for while do until switch default try catch \
    finally trap function filter param begin process end throw exit break continue";

pub(crate) fn read(walk: &mut Walk, line: &str, input: &Value) -> Value {
    block(walk, &mut Cursor::new(line), None, input)
}

/// Walks the statements up to `close`, and gives what they put out, an item to a line.
fn block(walk: &mut Walk, text: &mut Cursor, close: Option<char>, input: &Value) -> Value {
    walk.deeper(|walk| {
        let mut printed = Value::default();
        while walk.spend(input.text.len()) {
            skip_blanks(text);
            match text.peek() {
                end @ (None | Some(')' | '}')) => {
                    text.take();
                    if end != close {
                        walk.note(Problem::Syntax);
                    }
                    if end == close || end.is_none() {
                        break;
                    }
                }
                _ if text.eat("&&") => {}
                Some(';' | '\n' | '|') => drop(text.take()),
                _ => {
                    let output = statement(walk, text, input);
                    if !printed.text.is_empty() && !output.text.is_empty() {
                        printed.text.push('\n');
                    }
                    printed.push(&output);
                }
            }
        }
        printed
    })
}

fn statement(walk: &mut Walk, text: &mut Cursor, input: &Value) -> Value {
    let target = assigned(text);
    let mut output = stage(walk, text, input.clone());
    loop {
        let mut ahead = *text;
        ahead.take_while(char::is_whitespace);
        if ahead.eat("||") || !ahead.eat("|") || !walk.spend(output.text.len()) {
            break;
        }
        ahead.take_while(char::is_whitespace);
        *text = ahead;
        walk.set_windows_variable("_", known(output.clone()));
        output = stage(walk, text, output);
    }
    let Some((name, adds)) = target else { return output };
    let mut value = known(output);
    if let Some(earlier) = walk.windows_variable(name).filter(|_| adds) {
        value.text = format!("{}\n{}", earlier.text, value.text);
    }
    if walk.spend(value.text.len()) {
        walk.set_windows_variable(name, value);
    }
    Value::default()
}

/// Skips `$name =`, `$name +=` or a loop's `$name in`. Returns the name, and whether it appends.
fn assigned<'a>(text: &mut Cursor<'a>) -> Option<(&'a str, bool)> {
    let mut ahead = *text;
    if ahead.eat("[") {
        ahead.take_while(|c| c.is_alphanumeric() || "[].".contains(c));
    }
    ahead.eat("$").then_some(())?;
    ahead.eat("env:");
    let name = ahead.take_while(|c| c.is_alphanumeric() || "_:.".contains(c));
    skip_blanks(&mut ahead);
    let adds = ahead.eat("+=");
    (adds || ahead.eat("=") || ahead.eat("in ")).then(|| {
        *text = ahead;
        (name, adds)
    })
}

fn stage(walk: &mut Walk, text: &mut Cursor, input: Value) -> Value {
    skip_blanks(text);
    text.eat("return ");
    let start = *text;
    let is_called = text.eat("&") || text.eat(". ");
    skip_blanks(text);
    let name = { *text }.take_while(|c| c.is_alphanumeric() || "-_.\\/".contains(c));
    let is_keyword = !is_called && is_among(&name.to_ascii_lowercase(), KEYWORDS);
    let is_expression = text.rest().starts_with('{')
        || !is_called && text.rest().starts_with(['$', '\'', '"', '(', '[', '@', '!', '-', '+'])
        || !is_called && name.parse::<f64>().is_ok();
    if is_keyword {
        text.eat(name);
    }
    let mut call = Call { input, ..Call::default() };
    while walk.spend(0) {
        skip_blanks(text);
        match text.peek() {
            None | Some(';' | '\n' | '|' | ')' | '}' | '&') => break,
            Some(',') => {
                text.take();
                text.take_while(char::is_whitespace);
            }
            _ if redirect(walk, text, &mut call) => {}
            Some('{') => {
                text.take();
                let from = block(walk, text, Some('}'), &Value::default()).from;
                call.words.push(Value { text: BLOCK.to_owned(), from });
                // The next statement needs no separator after a keyword's block.
                if is_keyword {
                    break;
                }
            }
            Some(first) => {
                let word = word(walk, text);
                let items = match "$(@".contains(first) && !text.since(start).ends_with("\"@") {
                    true if !text.since(start).ends_with("'@") => word.text.lines().collect(),
                    _ => vec![&*word.text],
                };
                let paid = items.into_iter().take_while(|_| walk.spend(0));
                call.words.extend(paid.map(|text| Value { text: text.into(), ..word.like() }));
            }
        }
    }
    let is_entry = call.words.get(1).is_some_and(|word| word.text == "=");
    let mut value = None;
    if is_keyword || is_expression || is_entry || call.words.is_empty() {
        let words = std::mem::take(&mut call.words);
        call.input = if is_keyword { call.input } else { expression(&words) };
        value = Some(call.input.clone());
    }
    if (value.is_none() || !call.files.is_empty()) && walk.spend(text.since(start).len()) {
        call.source = text.since(start).trim().into();
        cmdlets::spell_out(&mut call.words);
        let mut printed = walk.run(call);
        printed.text.truncate(printed.text.trim_end().len());
        return printed;
    }
    value.unwrap_or_default()
}

/// The value of a literal, a list or a sum of texts.
fn expression(words: &[Value]) -> Value {
    let is_sum = words.iter().any(|word| word.text == "+");
    let mut value = Value::default();
    for word in words.iter().filter(|word| word.text != "+") {
        if !is_sum && !value.text.is_empty() {
            value.text.push('\n');
        }
        value.push(word);
    }
    if words.iter().any(|word| is_among(&word.text, "-f -join -replace -split -eq -ne -not")) {
        value.text = UNKNOWN.to_owned();
    }
    value
}

fn redirect(walk: &mut Walk, text: &mut Cursor, call: &mut Call) -> bool {
    let mut ahead = *text;
    let stream = ahead.take_while(|c| c.is_ascii_digit() || c == '*');
    let operator = ahead.take_while(|c| "<>".contains(c));
    if operator.is_empty() {
        return false;
    }
    *text = ahead;
    if text.eat("&") {
        text.take();
        return true;
    }
    skip_blanks(text);
    let file = word(walk, text).text;
    if operator.starts_with('<') {
        walk.note(Problem::Syntax);
    } else {
        call.output = Some(file.clone()).filter(|_| stream != "2").or(call.output.take());
        call.files.push((file, Effect::Write));
    }
    true
}

fn word(walk: &mut Walk, text: &mut Cursor) -> Value {
    let (start, mut value) = (*text, Value::default());
    while let Some(c) =
        text.peek().filter(|c| !c.is_whitespace() && !";|&,(){}".contains(*c) || *c == '(')
    {
        let is_member = text.since(start).starts_with(['$', '(', '[', '\'', '"']);
        let part = match c {
            '>' if is_member && text.since(start).len() > 1 => break,
            '(' if is_member && !value.text.is_empty() => {
                value = method(walk, text, start, &value);
                continue;
            }
            // As in `iex(…)`.
            '(' if !value.text.is_empty() => break,
            '(' | '$' | '@' if text.eat("(") || text.eat("$(") || text.eat("@(") => {
                let mut items = block(walk, text, Some(')'), &Value::default());
                property(text, &mut items);
                known(items)
            }
            '@' if text.eat("@{") => known(block(walk, text, Some('}'), &Value::default()).like()),
            '@' if text.eat("@'\n") || text.eat("@'\r\n") => Value::of(closed(walk, text, "\n'@")),
            '@' if text.eat("@\"\n") || text.eat("@\"\r\n") => expanded(walk, text, "\n\"@"),
            '\'' if text.eat("'") => {
                let mut content = closed(walk, text, "'").to_owned();
                while text.eat("'") {
                    content.extend(["'", closed(walk, text, "'")]);
                }
                Value::of(content)
            }
            '"' if text.eat("\"") => expanded(walk, text, "\""),
            '$' => {
                let mut named = variable(walk, text);
                property(text, &mut named);
                named
            }
            '`' if text.eat("`\n") || text.eat("`\r\n") => break,
            _ => {
                text.eat("`");
                value.text.extend(text.take());
                continue;
            }
        };
        if !walk.spend(part.text.len()) {
            break;
        }
        value.push(&part);
    }
    value
}

/// Skips a property access. A path property keeps the item's value; any other makes it unknown.
fn property(text: &mut Cursor, value: &mut Value) {
    let mut ahead = *text;
    let name = ahead.eat(".").then(|| ahead.take_while(char::is_alphanumeric));
    if let Some(name) = name.filter(|name| !name.is_empty() && ahead.peek() != Some('(')) {
        *text = ahead;
        if !is_among(&name.to_ascii_lowercase(), "fullname path pspath") {
            value.text = UNKNOWN.to_owned();
        }
    }
}

/// A call such as `[IO.File]::Delete(…)` or `$client.DownloadString(…)`, noted as a command that is
/// named `[io.file]::delete` or `.downloadstring`.
fn method(walk: &mut Walk, text: &mut Cursor, start: Cursor, head: &Value) -> Value {
    let name = match head.text.starts_with('[') && head.text.contains("]::") {
        true => head.text.to_ascii_lowercase().replace("[system.", "["),
        false => format!(".{}", head.text.rsplit('.').next().unwrap_or("").to_ascii_lowercase()),
    };
    text.take();
    let arguments = block(walk, text, Some(')'), &Value::default());
    let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || "[].:".contains(c));
    if !is_name || !walk.spend(text.since(start).len()) {
        return known(head.like());
    }
    let items = arguments.text.lines().take_while(|_| walk.spend(0));
    let items = items.map(|text| Value { text: text.into(), ..arguments.like() });
    let words = [Value::of(name)].into_iter().chain(items).collect();
    let source = text.since(start).into();
    known(walk.run(Call { words, input: head.like(), source, ..Call::default() }))
}

fn variable(walk: &Walk, text: &mut Cursor) -> Value {
    let start = *text;
    text.take();
    let is_braced = text.eat("{");
    text.eat("env:");
    let name =
        text.take_while(|c| if is_braced { c != '}' } else { c.is_alphanumeric() || c == '_' });
    if is_braced {
        text.take();
    }
    let name = if name.eq_ignore_ascii_case("psitem") { "_" } else { name };
    walk.windows_variable(name).unwrap_or_else(|| Value::of(text.since(start)))
}

/// Reads up to `end`, expanding variables and `$(…)`.
fn expanded(walk: &mut Walk, text: &mut Cursor, end: &str) -> Value {
    let mut value = Value::default();
    loop {
        if end == "\"" && text.eat("\"\"") {
            value.text.push('"');
        } else if text.eat(end) {
            return value;
        } else if text.rest().starts_with('$') {
            let part = match text.eat("$(") {
                true => known(block(walk, text, Some(')'), &Value::default())),
                false => variable(walk, text),
            };
            if !walk.spend(part.text.len()) {
                return value;
            }
            value.push(&part);
        } else {
            match (text.eat("`"), text.take()) {
                (true, Some('n')) => value.text.push('\n'),
                (true, Some('r' | 't')) => value.text.push(' '),
                (_, Some(c)) => value.text.push(c),
                (_, None) => {
                    walk.note(Problem::Syntax);
                    return value;
                }
            }
        }
    }
}

fn closed<'a>(walk: &mut Walk, text: &mut Cursor<'a>, end: &str) -> &'a str {
    text.until(end).unwrap_or_else(|| {
        walk.note(Problem::Syntax);
        text.take_while(|_| true)
    })
}

fn known(value: Value) -> Value {
    if value.text.is_empty() { Value { text: UNKNOWN.to_owned(), ..value } } else { value }
}

/// Skips blanks, comments and line continuations.
fn skip_blanks(text: &mut Cursor) {
    loop {
        text.take_while(|c| c.is_whitespace() && c != '\n');
        if text.eat("<#") {
            text.until("#>").unwrap_or_else(|| text.take_while(|_| true));
        } else if text.eat("#") {
            text.take_while(|c| c != '\n');
        } else if !text.eat("`\n") && !text.eat("`\r\n") {
            return;
        }
    }
}
