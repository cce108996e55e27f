//! Finds well-known file and process calls in Python, JavaScript, Ruby, Perl or PHP snippets.

use crate::cursor::Cursor;
use crate::options::is_among;

pub(crate) enum SnippetCall {
    /// It removes this folder with all that is in it.
    RemoveTree(String),
    /// It reads this file.
    Read(String),
    /// It runs this command line.
    Run(String),
}

const REMOVERS: &str = "rmtree remove_tree rm_rf rm_r remove_dir rimraf removeSync emptyDirSync";
/// These remove a tree only with the option `recursive`.
const NODE_REMOVERS: &str = "rm rmSync rmdir rmdirSync";
const RUNNERS: &str = "system popen Popen check_call check_output getoutput execSync shell_exec";
const READERS: &str = "readFileSync readFile file_get_contents";
const CALL_BYTES_MAX: usize = 512;
const QUOTES: [char; 3] = ['\'', '"', '`'];

/// The calls in `code` that have literal arguments. Strings and comments are skipped.
pub(crate) fn actions(code: &str) -> Vec<SnippetCall> {
    let (mut text, mut actions) = (Cursor::new(code), Vec::new());
    let is_in_name = |c: char| c.is_alphanumeric() || "_.".contains(c);
    while let Some(c) = text.peek() {
        if QUOTES.contains(&c) {
            string(&mut text);
        } else if text.eat("#") || text.eat("//") {
            text.take_while(|c| c != '\n');
        } else if is_in_name(c) {
            let name = text.take_while(is_in_name);
            actions.extend(text.eat("(").then(|| call(name, text)).flatten());
        } else {
            text.take();
        }
    }
    actions
}

fn call(path: &str, text: Cursor) -> Option<SnippetCall> {
    let name = path.rsplit('.').next()?;
    let runs = is_among(name, RUNNERS) || is_among(path, "subprocess.run subprocess.call");
    let reads = is_among(name, READERS) || is_among(path, "open File.read");
    if !runs && !reads && !is_among(name, REMOVERS) && !is_among(name, NODE_REMOVERS) {
        return None;
    }
    let end = text.rest().char_indices().nth(CALL_BYTES_MAX).map(|(at, _)| at);
    let mut text = Cursor::new(&text.rest()[..end.unwrap_or(text.rest().len())]);
    let (source, strings) = first_argument(&mut text);
    let is_literal = source.trim_start_matches([' ', '\n', '[', 'r', 'f']).starts_with(QUOTES);
    if runs {
        let quoted = strings.iter().map(|word| format!("'{}'", word.replace('\'', r"'\''")));
        let words =
            if source.contains('[') && strings.len() > 1 { quoted.collect() } else { strings };
        return is_literal.then(|| SnippetCall::Run(words.join(" ")));
    }
    let options = text.take_while(|c| c != ')');
    let is_tree = is_among(name, REMOVERS) || options.contains("recursive");
    let target = match source.contains("home()") || source.contains("homedir()") {
        true => format!("~/{}", strings.iter().filter(|s| *s != "os").cloned().collect::<String>()),
        false if is_literal || source.contains("expanduser(") || source.starts_with("Path(") => {
            strings.join("/")
        }
        false => return None,
    };
    if reads {
        let mode = options.trim_start_matches([',', ' ']).trim_start_matches("mode=");
        let writes = mode.strip_prefix(QUOTES).is_some_and(|mode| {
            mode.starts_with(['w', 'x']) || mode.starts_with('a') && name == "open"
        });
        return (!writes && !target.is_empty()).then_some(SnippetCall::Read(target));
    }
    (is_tree && !target.is_empty()).then_some(SnippetCall::RemoveTree(target))
}

/// The text of a call's first argument, and the string literals in it.
fn first_argument<'a>(text: &mut Cursor<'a>) -> (&'a str, Vec<String>) {
    let (start, mut strings, mut depth) = (*text, Vec::new(), 0_usize);
    while let Some(c) = text.peek().filter(|c| depth > 0 || !",)".contains(*c)) {
        if QUOTES.contains(&c) {
            strings.push(string(text));
            continue;
        }
        depth = (depth + usize::from("([".contains(c))).saturating_sub(")]".contains(c).into());
        text.take();
    }
    (text.since(start), strings)
}

fn string(text: &mut Cursor) -> String {
    let start = *text;
    if !text.eat("'''") && !text.eat("\"\"\"") {
        text.take();
    }
    let (quote, mut content) = (text.since(start), String::new());
    while !text.eat(quote) {
        match text.take() {
            Some('\\') if text.rest().starts_with(['\\', '\'', '"', '`']) => {
                content.extend(text.take());
            }
            Some(c) => content.push(c),
            None => break,
        }
    }
    content
}
