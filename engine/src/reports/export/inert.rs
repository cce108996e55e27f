//! Escaping untrusted text as Markdown that can hold no HTML, image or link.
//!
//! Renderers disagree on nested structure, so nothing here relies on parsing it as they would. Code
//! blocks get new fences at the margin, code spans never cross a line or a table's cell, and all
//! that could open a tag or a link elsewhere is escaped.

/// Some renderers run a block whose language is, say, `mermaid`, so only these are passed on.
const LANGUAGES: &str = "bash c cpp csharp css diff go html java javascript js json jsx kotlin php \
    py python rb ruby rust sh shell sql swift toml ts tsx typescript xml yaml zsh";

/// Puts text in a code block whose fence the text cannot close.
pub(crate) fn fenced(text: &str, language: &str) -> String {
    let lines: Vec<_> = text.lines().map(visible).collect();
    let runs = lines.iter().flat_map(|line| line.split(|c| c != '`').map(str::len));
    let fence = "`".repeat(runs.fold(2, usize::max) + 1);
    let language = LANGUAGES.split(' ').find(|known| *known == language).unwrap_or("");
    format!("{fence}{language}\n{}\n{fence}", lines.join("\n"))
}

/// A message as a quotation, so that it cannot pass for the document's own structure. It keeps its
/// emphasis, lists, tables and code.
pub(super) fn quoted(text: &str) -> String {
    let (mut blocks, mut lines) = (Vec::new(), text.trim_end().trim_start_matches('\n').lines());
    while let Some(line) = lines.next() {
        let Some((fence, language)) = fence_of(line) else {
            blocks.push(prose(&visible(line)));
            continue;
        };
        let indent = &line[..line.len() - line.trim_start().len()];
        let closes = |line| {
            fence_of(line).is_some_and(|(end, rest)| end.starts_with(fence) && rest.is_empty())
        };
        let code = lines.by_ref().take_while(|line| !closes(*line));
        let code: Vec<_> = code.map(|line| line.strip_prefix(indent).unwrap_or(line)).collect();
        blocks.push(fenced(&code.join("\n"), language));
    }
    let lines = blocks.iter().flat_map(|block| block.split('\n'));
    let lines =
        lines.map(|line| if line.is_empty() { ">".to_owned() } else { format!("> {line}") });
    lines.collect::<Vec<_>>().join("\n")
}

/// Text on one line that reads the same as Markdown and within an HTML element.
pub(crate) fn plain(text: &str) -> String {
    let (line, mut inert) =
        (visible(&text.split_whitespace().collect::<Vec<_>>().join(" ")), String::new());
    for (at, c) in line.char_indices() {
        let is_in_word = line[..at].ends_with(char::is_alphanumeric);
        match c {
            '<' => inert.push_str("&lt;"),
            '>' => inert.push_str("&gt;"),
            '&' => inert.push_str("&amp;"),
            '_' if is_in_word => inert.push(c),
            _ if "[]`\\*_$~".contains(c) || makes_link(&line, at) => {
                inert.push_str(&format!("&#{};", u32::from(c)));
            }
            _ => inert.push(c),
        }
    }
    inert
}

/// If a line is a code fence, the fence and what follows it.
fn fence_of(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let mark = line.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let (fence, rest) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    (fence.len() >= 3 && !rest.contains('`')).then_some((fence, rest.trim()))
}

fn prose(line: &str) -> String {
    let (mut inert, mut rest) = (String::new(), line);
    while let Some((before, after)) = rest.split_once('`') {
        escape(before, &mut inert);
        // Only the plainest code span is kept: one backtick at each end, and no `|` within.
        let code =
            after.split_once('`').filter(|(code, next)| !code.is_empty() && !next.starts_with('`'));
        match code {
            Some((code, next)) if code.contains('|') => {
                escape(&format!("`{code}`"), &mut inert);
                rest = next;
            }
            Some((code, next)) => {
                inert.extend(["`", code, "`"]);
                rest = next;
            }
            None => {
                escape("`", &mut inert);
                rest = after;
            }
        }
    }
    escape(rest, &mut inert);
    inert
}

fn escape(text: &str, inert: &mut String) {
    for (at, c) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
        match c {
            '<' => inert.push_str("&lt;"),
            // As an entity, it cannot end a span that a renderer takes to be open.
            '`' => inert.push_str("&#96;"),
            '&' if after.starts_with(|c: char| c == '#' || c.is_alphanumeric()) => {
                inert.push_str("&amp;")
            }
            '[' | '\\' | '$' => inert.extend(['\\', c]),
            '~' if after.starts_with('~') => inert.extend(['\\', c]),
            '(' if before.ends_with(']') => inert.extend(['\\', c]),
            _ if makes_link(text, at) => inert.extend(['\\', c]),
            _ => inert.push(c),
        }
    }
}

/// Whether this is the colon of `://` or the dot of `www.`. Some renderers link a bare address, and
/// swallow the escape or the backtick that follows it.
fn makes_link(text: &str, at: usize) -> bool {
    let (before, rest) = text.as_bytes().split_at(at);
    let follows_www =
        || before.last_chunk::<3>().is_some_and(|end| end.eq_ignore_ascii_case(b"www"));
    rest.starts_with(b"://") || rest.starts_with(b".") && follows_www()
}

/// One line without colour codes, and with control and bidirectional characters made visible.
fn visible(line: &str) -> String {
    let (mut shown, mut rest) = (String::with_capacity(line.len()), line);
    while let Some(c) = rest.chars().next() {
        let after_colour = rest.strip_prefix("\x1B[").and_then(|code| {
            code.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix('m')
        });
        rest = after_colour.unwrap_or(&rest[c.len_utf8()..]);
        match c {
            _ if after_colour.is_some() => {}
            '\t' => shown.push(c),
            '\0'..='\x1F' => shown.extend(char::from_u32(0x2400 + u32::from(c))),
            '\x7F'..='\u{9F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}' => {
                shown.extend(c.escape_unicode());
            }
            _ => shown.push(c),
        }
    }
    shown
}
