//! Matching a letter in all its equivalent Unicode spellings: composed, decomposed or partly so.
//!
//! The pattern is widened and the text is left alone, so offsets hold and import does no more work.

use std::convert::Infallible;
use std::ops::Range;

use regex_syntax::ast::{self, Ast, LiteralKind};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::canonical_combining_class;

use crate::Result;

/// A letter of more pieces is tried only as typed, composed and decomposed, which bounds the work.
const PIECES_MAX: usize = 4;

/// The spellings of each letter of `text`.
pub(super) fn letters(text: &str) -> Vec<Vec<String>> {
    let (mut letters, mut start) = (Vec::new(), 0);
    for end in text.char_indices().map(|(at, c)| at + c.len_utf8()) {
        if !is_within_letter(text, end) {
            letters.push(spellings(&text[start..end]));
            start = end;
        }
    }
    letters
}

/// Whether the character at `at` belongs to the one before it.
pub(super) fn is_within_letter(text: &str, at: usize) -> bool {
    let Some(next) = text[at..].chars().next().filter(|next| !next.is_ascii()) else {
        return false;
    };
    // Hangul jamo are not combining marks, and the third composes only with the first two.
    let before: Vec<char> = text[..at].chars().rev().take(2).collect();
    let before = || before.iter().rev().copied();
    canonical_combining_class(next) != 0
        || before().chain([next]).nfc().count() == before().nfc().count()
}

fn spellings(letter: &str) -> Vec<String> {
    let (pieces, mut all) = (Vec::from_iter(letter.nfd()), vec![letter.to_owned()]);
    if pieces.len() > 1 {
        all.extend([letter.nfc().collect(), letter.nfd().collect::<String>()]);
    }
    // Vietnamese keyboards compose all but the tone.
    for apart in (1..pieces.len()).filter(|_| pieces.len() <= PIECES_MAX) {
        let rest = pieces[..apart].iter().chain(&pieces[apart + 1..]).copied();
        let spelling: String = rest.nfc().chain([pieces[apart]]).collect();
        all.extend(spelling.nfd().eq(letter.nfd()).then_some(spelling));
    }
    all.sort();
    all.dedup();
    all
}

/// A regular expression for any spelling of these letters.
pub(super) fn expression(letters: &[Vec<String>]) -> String {
    let each = letters.iter().map(|spellings| match &spellings[..] {
        [only] => regex::escape(only),
        all => format!("(?:{})", Vec::from_iter(all.iter().map(|s| regex::escape(s))).join("|")),
    });
    each.collect()
}

/// `pattern` with every spelling of the letters that it has outside classes and escapes.
pub(super) fn widened(pattern: &str) -> String {
    let Ok(tree) = ast::parse::Parser::new().parse(pattern) else { return pattern.to_owned() };
    let Ok(stretches) = ast::visit(&tree, Stretches(Vec::new()));
    let (mut wide, mut done) = (String::new(), 0);
    for stretch in stretches.into_iter().filter(|stretch| !pattern[stretch.clone()].is_ascii()) {
        wide += &pattern[done..stretch.start];
        done = stretch.end;
        wide += &expression(&letters(&pattern[stretch]));
    }
    wide + &pattern[done..]
}

/// Collects the ranges of a pattern that are literal text, in order.
struct Stretches(Vec<Range<usize>>);

impl ast::Visitor for Stretches {
    type Output = Vec<Range<usize>>;
    type Err = Infallible;

    fn finish(self) -> Result<Self::Output, Infallible> {
        Ok(self.0)
    }

    fn visit_pre(&mut self, node: &Ast) -> Result<(), Infallible> {
        if let Ast::Literal(literal) = node
            && literal.kind == LiteralKind::Verbatim
        {
            let (start, end) = (literal.span.start.offset, literal.span.end.offset);
            match self.0.last_mut().filter(|last| last.end == start) {
                Some(last) => last.end = end,
                None => self.0.push(start..end),
            }
        }
        Ok(())
    }
}
