//! Search patterns, and the excerpts that show their matches.

use std::ops::Range;

use regex::{Regex, RegexBuilder};
use regex_syntax::hir::literal::{ExtractKind, Extractor};
use turnseal_projections::Needle;

use super::forms;
use crate::{Error, Result};

/// The characters that an excerpt shows on each side of its match, and of the match itself.
const EXCERPT_CHARS: (usize, usize) = (60, 200);

/// A text or a regular expression to search for. Its letters match in any Unicode normal form.
#[derive(Clone, Debug)]
pub struct Pattern {
    regex: Regex,
    /// A plain text as it was typed, if it has other Unicode spellings.
    typed: Option<String>,
    /// Every match holds one of these.
    pub(super) needles: Vec<Needle>,
}

impl Pattern {
    /// A plain substring.
    pub fn text(text: &str, is_caseless: bool) -> Result<Self> {
        let letters = forms::letters(text);
        let regex = compile(&forms::expression(&letters), is_caseless)?;
        let typed = letters.iter().any(|letter| letter.len() > 1).then(|| text.to_owned());
        Ok(Self { regex, typed, needles: vec![Needle::spelled(&letters, is_caseless)] })
    }

    /// An expression in the syntax of the `regex` crate, in which `^` and `$` match at each line.
    pub fn regex(expression: &str, is_caseless: bool) -> Result<Self> {
        let expression = &forms::widened(expression);
        let regex = compile(expression, is_caseless)?;
        // Ignoring case would let a negated class match what it does not as written.
        let tree = regex_syntax::parse(expression)
            .ok()
            .filter(|_| !is_caseless || !expression.contains('['));
        let ends = [ExtractKind::Prefix, ExtractKind::Suffix].into_iter();
        let literals =
            ends.filter_map(|end| Some(Extractor::new().kind(end).extract(tree.as_ref()?)));
        let longest = literals.max_by_key(|literals| literals.min_literal_len());
        let needles = match longest.as_ref().and_then(|literals| literals.literals()) {
            Some(literals) => literals
                .iter()
                .map(|literal| Needle::new(literal.as_bytes(), is_caseless))
                .collect(),
            None => vec![Needle::new(b"", false)],
        };
        Ok(Self { regex, typed: None, needles })
    }

    pub(super) fn matches<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        // When decomposed, one letter can be a prefix of another.
        let is_whole = |found: &Range<usize>| {
            self.typed.as_ref().is_none_or(|typed| {
                text[found.clone()] == *typed || !forms::is_within_letter(text, found.end)
            })
        };
        let all = self.regex.find_iter(text).map(|found| found.range());
        all.filter(move |found| !found.is_empty() && is_whole(found))
    }

    /// The text round a match, on its lines, and where matches lie within that.
    pub(super) fn excerpt(&self, text: &str, found: Range<usize>) -> (String, Vec<Range<usize>>) {
        let before = text[..found.start]
            .char_indices()
            .rev()
            .take(EXCERPT_CHARS.0)
            .take_while(|(_, c)| *c != '\n');
        let start = before.last().map_or(found.start, |(at, _)| at);
        let shown = text[found.clone()].chars().take(EXCERPT_CHARS.1);
        let end = found.start + shown.map(char::len_utf8).sum::<usize>();
        let after =
            text[end..].chars().take(EXCERPT_CHARS.0).take_while(|c| !matches!(c, '\r' | '\n'));
        let end = end + after.map(char::len_utf8).sum::<usize>();
        let lead = if start == 0 || text[..start].ends_with('\n') { "" } else { "…" };
        let trail = if text[end..].chars().next().is_none_or(|c| matches!(c, '\r' | '\n')) {
            ""
        } else {
            "…"
        };
        let within = self.matches(text).take_while(|found| found.start < end);
        let marks = within
            .map(|found| lead.len() + found.start - start..lead.len() + found.end.min(end) - start);
        (format!("{lead}{}{trail}", &text[start..end]), marks.collect())
    }
}

fn compile(expression: &str, is_caseless: bool) -> Result<Regex> {
    if expression.is_empty() {
        return Err(Error::InvalidPattern("it is empty".to_owned()));
    }
    let built = RegexBuilder::new(expression)
        .case_insensitive(is_caseless)
        .multi_line(true)
        .crlf(true)
        .build();
    built.map_err(|error| {
        Error::InvalidPattern(error.to_string().lines().last().unwrap_or("").replace("error: ", ""))
    })
}
