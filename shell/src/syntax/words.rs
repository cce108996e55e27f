//! Expands Bash words: it removes quotes, and substitutes whatever the line itself defines.

use tree_sitter::Node;

use super::tree::{children, text};
use crate::Problem;
use crate::paths::is_on_windows;
use crate::value::{UNKNOWN, Value, with_c_escapes};
use crate::walk::Walk;

/// The name that a process substitution gets.
pub(crate) const PIPE: &str = "/dev/fd/63";
const ALTERNATIVES_MAX: usize = 256;
const BRACED_BYTES_MAX: usize = 1024;

impl Walk {
    /// The arguments that one word gives.
    pub(crate) fn words(&mut self, node: Node, line: &str) -> Vec<Value> {
        let node = node.named_child(0).filter(|_| node.kind() == "command_name").unwrap_or(node);
        let value = self.word(node, line);
        let texts = match node.kind() {
            "simple_expansion" | "expansion" | "command_substitution" => {
                value.text.split_whitespace().map(str::to_owned).collect()
            }
            "concatenation" if children(node).iter().any(|part| text(*part, line) == "{") => {
                alternatives(&value.text)
            }
            _ => return vec![value],
        };
        let paid = texts.into_iter().take_while(|text| self.spend(text.len()));
        paid.map(|text| Value { text, from: value.from.clone() }).collect()
    }

    /// One word, unsplit. The commands that it substitutes are walked.
    pub(crate) fn word(&mut self, node: Node, line: &str) -> Value {
        let raw = text(node, line);
        let inside = |open: usize| raw.get(open..raw.len().saturating_sub(1)).unwrap_or_default();
        let value = self.deeper(|walk| match node.kind() {
            "raw_string" => Value::of(inside(1)),
            "ansi_c_string" => Value::of(with_c_escapes(inside(2))),
            "simple_expansion" | "expansion" => walk.expansion(node, line),
            "command_substitution" | "process_substitution" => walk.substitution(node, line),
            "word" => match raw.strip_prefix('~') {
                Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                    Value::of(walk.home.clone() + &unescaped(rest, |_| true))
                }
                // Bash would drop the backslashes of `C:\Users`, but it is clear what was meant.
                _ if is_on_windows(raw) && !raw.contains(r"\\") => Value::of(raw),
                _ => Value::of(unescaped(raw, |_| true)),
            },
            _ => walk.joined(node, line),
        });
        if self.spend(value.text.len()) { value } else { Value::default() }
    }

    /// A node's text, with each part of it expanded.
    fn joined(&mut self, node: Node, line: &str) -> Value {
        let (mut value, mut at) = (Value::default(), node.start_byte());
        let between = |start, end: usize| line.get(start..end.min(line.len())).unwrap_or_default();
        for part in children(node) {
            if part.kind() == "\"" || part.is_named() && !part.kind().ends_with("_content") {
                value.push(&self.literal(node, between(at, part.start_byte())));
                at = part.end_byte();
            }
            if part.kind() == "\"" {
                // The token takes in any blanks before it.
                value.text.push_str(text(part, line).trim_end_matches('"'));
            } else if part.is_named() && !part.kind().ends_with("_content") {
                value.push(&self.word(part, line));
            }
        }
        value.push(&self.literal(node, between(at, node.end_byte())));
        value
    }

    /// Text between expansions. In a here-document, the grammar overlooks some substitutions.
    fn literal(&mut self, within: Node, raw: &str) -> Value {
        if within.kind() == "heredoc_body" {
            let bare = raw.replace("\\\\", "").replace("\\`", "").replace("\\$", "");
            if bare.contains("$(") {
                self.note(Problem::Syntax);
            }
            for script in bare.split('`').skip(1).step_by(2).filter(|script| !script.is_empty()) {
                self.subshell(|walk| walk.line(script, &Value::default()));
            }
        }
        Value::of(unescaped(raw, |c| "$`\\".contains(c) || c == '"' && within.kind() == "string"))
    }

    fn expansion(&mut self, node: Node, line: &str) -> Value {
        let raw = text(node, line);
        let (blanks, raw) = raw.split_at(raw.find('$').unwrap_or(0));
        let name = raw.trim_start_matches(['$', '{']).trim_end_matches('}');
        let mut value = Value::of(blanks);
        match self.variable(name.trim_end_matches(":?")) {
            Some(known) => value.push(&known),
            None => {
                value.text.push_str(raw);
                value.from = self.joined(node, line).from;
            }
        }
        value
    }

    fn substitution(&mut self, node: Node, line: &str) -> Value {
        let raw = text(node, line);
        let (blanks, raw) = raw.split_at(raw.len() - raw.trim_start().len());
        let mut printed = Value::default();
        if raw != UNKNOWN {
            printed = self.subshell(|walk| walk.block(node, line, &Value::default()));
        }
        if node.kind() == "process_substitution" {
            let from = printed.from.clone();
            self.written.insert(PIPE.to_owned(), printed.into());
            return Value { text: PIPE.to_owned(), from };
        }
        let known = Some(printed.text.trim_end_matches('\n')).filter(|text| !text.is_empty());
        Value { text: [blanks, known.unwrap_or(UNKNOWN)].concat(), from: printed.from }
    }
}

/// `raw` without continued lines, and without the backslash before each special character.
fn unescaped(raw: &str, is_special: impl Fn(char) -> bool) -> String {
    let (mut plain, mut chars) = (String::new(), raw.chars().peekable());
    while let Some(c) = chars.next() {
        match chars.next_if(|next| c == '\\' && (*next == '\n' || is_special(*next))) {
            Some('\n') => {}
            escaped => plain.push(escaped.unwrap_or(c)),
        }
    }
    plain
}

/// `a{b,c}` as `ab` and `ac`. A word with too many alternatives stays as it is.
fn alternatives(word: &str) -> Vec<String> {
    let (mut done, mut open) = (Vec::new(), vec![word.to_owned()]);
    while let Some(next) = open.pop() {
        if word.len() > BRACED_BYTES_MAX || done.len() + open.len() > ALTERNATIVES_MAX {
            return vec![word.to_owned()];
        }
        let group = next.split_once('}').and_then(|(head, tail)| {
            let (head, choices) = head.rsplit_once('{')?;
            (choices.contains(',') && !head.ends_with('$')).then_some((head, choices, tail))
        });
        match group {
            Some((head, choices, tail)) => {
                open.extend(choices.rsplit(',').map(|choice| [head, choice, tail].concat()));
            }
            None => done.push(next),
        }
    }
    done
}
