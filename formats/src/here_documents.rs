//! Splits a shell script into commands, with the exact text of their here-documents.
//!
//! tree-sitter, which `turnseal-shell` uses, cannot give that text: it drops a document's first
//! indent, and ends the document at any line that begins with the delimiter.

#[derive(Default)]
pub(crate) struct Command {
    /// Its words and redirections, without `<<` and the delimiter.
    pub(crate) words: Vec<Word>,
    pub(crate) document: Option<String>,
    /// Whether the shell expands something in the document.
    pub(crate) is_expanded: bool,
}

/// The commands of `script`. A quotation that goes on past its line could hold anything, so it ends
/// the list with an empty command.
pub(crate) fn commands(script: &str) -> Vec<Command> {
    let (mut commands, mut lines) = (Vec::new(), script.split_inclusive('\n'));
    while let Some(line) = lines.next() {
        let Some(words) = words(line) else {
            commands.push(Command::default());
            break;
        };
        for words in words.split(|word| word.is("&&") || word.is(";")) {
            let mut command = Command { words: words.to_vec(), ..Command::default() };
            if let Some(at) = words.iter().position(|word| word.is("<<") || word.is("<<-"))
                && let Some(tag) = words.get(at + 1)
            {
                let tabs: &[char] = if words[at].is("<<-") { &['\t'] } else { &[] };
                let body = lines.by_ref().map(|line| line.trim_start_matches(tabs));
                let body: String =
                    body.take_while(|line| line.trim_end_matches('\n') != tag.text).collect();
                command.words.drain(at..at + 2);
                command.is_expanded = !tag.is_quoted && body.contains(['$', '`', '\\']);
                command.document = Some(body);
            }
            commands.push(command);
        }
    }
    commands
}

#[derive(Clone, Default)]
pub(crate) struct Word {
    pub(crate) text: String,
    is_quoted: bool,
}

impl Word {
    pub(crate) fn is(&self, operator: &str) -> bool {
        !self.is_quoted && self.text == operator
    }

    /// The word as a path, unless the shell would expand it or it is an option.
    pub(crate) fn path(&self) -> Option<&str> {
        let is_plain = !self.text.contains(['$', '`'])
            && (self.is_quoted || !self.text.contains(['*', '?', '{', '(', '~']))
            && !self.text.starts_with('-');
        is_plain.then_some(&self.text)
    }
}

/// The words and operators of a line, unless it ends within a quotation.
fn words(line: &str) -> Option<Vec<Word>> {
    let is_operator = |c: &char| "<>&|;".contains(*c);
    let (mut words, mut chars) = (Vec::new(), line.chars().peekable());
    while let Some(&first) = chars.peek().filter(|first| **first != '#') {
        let mut word = Word::default();
        if first.is_whitespace() {
            chars.next();
            continue;
        } else if is_operator(&first) {
            word.text.extend(std::iter::from_fn(|| chars.next_if(is_operator)));
            word.text.extend(chars.next_if(|c| *c == '-' && word.text == "<<"));
        } else {
            while let Some(c) = chars.next_if(|c| !c.is_whitespace() && !is_operator(c)) {
                word.is_quoted |= matches!(c, '\'' | '"' | '\\');
                match c {
                    '\\' => word.text.extend(chars.next()),
                    '\'' | '"' => loop {
                        match chars.next()? {
                            end if end == c => break,
                            '\\' if c == '"' => word.text.extend(chars.next()),
                            inner => word.text.push(inner),
                        }
                    },
                    _ => word.text.push(c),
                }
            }
        }
        words.push(word);
    }
    Some(words)
}
