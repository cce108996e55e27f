//! Here-documents that a script gives to `cat`, `tee` or `apply_patch`.
//!
//! Only plain forms are read. One whose file depends on a variable or a pattern gives no step.

use turnseal_core::path;

use super::{Request, Step, step};
use crate::codex::patch;

/// The files that `script` writes from here-documents, when it is run in `folder`.
pub fn shell_steps(script: &str, folder: &str) -> Vec<Step> {
    let (mut steps, mut folder) = (Vec::new(), Some(folder.to_owned()));
    let mut lines = script.split_inclusive('\n');
    if !script.contains("<<") {
        return steps;
    }
    while let Some(line) = lines.next() {
        // A quotation that goes on past its line could hold anything.
        let Some(words) = words(line) else { break };
        for command in words.split(|word| word.is("&&") || word.is(";")) {
            if let [program, rest @ ..] = command
                && matches!(&*program.text, "cd" | "pushd" | "popd")
            {
                let to = rest.first().and_then(Word::path);
                folder = to.and_then(|to| resolve(folder.as_deref(), to));
            }
            let Some(at) = command.iter().position(|word| word.is("<<") || word.is("<<-")) else {
                continue;
            };
            let Some(tag) = command.get(at + 1) else { continue };
            let tabs: &[char] = if command[at].is("<<-") { &['\t'] } else { &[] };
            let body = lines.by_ref().map(|line| line.trim_start_matches(tabs));
            let body: String =
                body.take_while(|line| line.trim_end_matches('\n') != tag.text).collect();
            let is_inexact = !tag.is_quoted && body.contains(['$', '`', '\\']);
            let rest: Vec<&Word> = command[..at].iter().chain(&command[at + 2..]).collect();
            let found = written(&rest, body, folder.as_deref()).unwrap_or_default();
            steps.extend(found.into_iter().map(|step| Step { is_inexact, ..step }));
        }
    }
    steps
}

fn written(command: &[&Word], body: String, folder: Option<&str>) -> Option<Vec<Step>> {
    let (program, mut rest) = command.split_first()?;
    if let [others @ .., to, sink] = rest
        && to.is(">")
        && sink.text == "/dev/null"
    {
        rest = others;
    }
    let (file, appends) = match (&*program.text, rest) {
        ("cat", [to, file]) if to.is(">") || to.is(">>") => (file, to.is(">>")),
        ("tee", [file]) => (file, false),
        ("tee", [flag, file]) if flag.text == "-a" => (file, true),
        ("apply_patch" | "applypatch", []) => {
            return Some(patch::asked(&body, folder?).iter().map(|c| step(c, None)).collect());
        }
        _ => return None,
    };
    let path = resolve(folder, file.path()?).filter(|path| !path.starts_with("/dev/"))?;
    let request = if appends { Request::Append(body) } else { Request::Write(body) };
    Some(vec![Step { path, request, ..Step::default() }])
}

fn resolve(folder: Option<&str>, file: &str) -> Option<String> {
    Some(path::resolve(folder.or(path::is_absolute(file).then_some(""))?, file))
}

#[derive(Default)]
struct Word {
    text: String,
    is_quoted: bool,
}

impl Word {
    fn is(&self, operator: &str) -> bool {
        !self.is_quoted && self.text == operator
    }

    fn path(&self) -> Option<&str> {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn writes(script: &str) -> Vec<(String, Request)> {
        shell_steps(script, "/app").into_iter().map(|step| (step.path, step.request)).collect()
    }

    #[test]
    fn the_usual_forms_are_read() {
        let script = "cd src && cat >'a b' <<'EOF'\n$x\nEOF\ncat <<-E >> ../c\n\ty\n\tE\n\
            tee /d <<E >/dev/null\nE";
        let expected = [
            ("/app/src/a b".into(), Request::Write("$x\n".into())),
            ("/app/c".into(), Request::Append("y\n".into())),
            ("/d".into(), Request::Write(String::new())),
        ];
        assert_eq!(writes(script), expected);
        assert!(shell_steps("cat > a <<E\n$x\nE", "")[0].is_inexact);
    }

    #[test]
    fn text_that_only_looks_like_a_write_is_none() {
        for script in [
            "python <<E\ncat > a <<F\nx\nF\nE",
            "echo 'one\ncat > a <<F\nx\nF\n'",
            "echo 'cat > a <<F'\nx\nF",
            "cat > $OUT <<F\nx\nF",
            "cd $DIR; cat > a <<F\nx\nF",
            "cat <<F | sort > a\nx\nF",
        ] {
            assert_eq!(writes(script), [], "{script}");
        }
    }
}
