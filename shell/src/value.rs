//! The text that flows through a command line, and the placeholders for what cannot be known.

use std::ops::Range;

/// The placeholder for unknown output. Parsing it again, as `eval` does, gives the same text.
pub(crate) const UNKNOWN: &str = "$(…)";
/// The placeholder for what `mktemp` prints. Parsing it again, as `eval` does, gives the same text.
pub(crate) const TEMPORARY: &str = "$(mktemp)";
/// The placeholder for a script block among arguments. Its commands are recorded where it occurs.
pub(crate) const BLOCK: &str = "{…}";

/// A word, or what flows through a pipe or into a file.
#[derive(Clone, Default)]
pub(crate) struct Value {
    pub(crate) text: String,
    /// The commands whose output is in it.
    pub(crate) from: Range<usize>,
}

impl Value {
    pub(crate) fn of(text: impl Into<String>) -> Self {
        Self { text: text.into(), from: 0..0 }
    }

    /// An empty value that comes from the same commands.
    pub(crate) fn like(&self) -> Self {
        Self { text: String::new(), from: self.from.clone() }
    }

    pub(crate) fn push(&mut self, other: &Self) {
        self.text.push_str(&other.text);
        self.draw_on(&other.from);
    }

    pub(crate) fn draw_on(&mut self, from: &Range<usize>) {
        if self.from.is_empty() {
            self.from = from.clone();
        } else if !from.is_empty() {
            self.from = self.from.start.min(from.start)..self.from.end.max(from.end);
        }
    }
}

/// `raw` as `$'…'` and `printf` read it.
pub(crate) fn with_c_escapes(raw: &str) -> String {
    let (mut plain, mut chars) = (String::new(), raw.chars().peekable());
    while let Some(c) = chars.next() {
        let escape = chars.next_if(|_| c == '\\');
        let (radix, digits, first) = match escape {
            Some('x') => (16, 2, 0),
            Some('u') => (16, 4, 0),
            Some(digit @ '0'..='7') => (8, 2, digit.to_digit(8).unwrap_or(0)),
            _ => {
                plain.push(match escape {
                    Some('n') => '\n',
                    Some('t') => '\t',
                    Some('r') => '\r',
                    other => other.unwrap_or(c),
                });
                continue;
            }
        };
        let rest = (0..digits).map_while(|_| chars.next_if(|c| c.is_digit(radix))?.to_digit(radix));
        plain.extend(char::from_u32(rest.fold(first, |code, digit| code * radix + digit)));
    }
    plain
}
