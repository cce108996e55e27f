//! Matching a passage to a file in which a formatter has since moved the line breaks.

use turnseal_formats::edits::Sign;

use super::align::Today;
use super::passage::Line;

/// How many places are tried for a line, and how many lines one statement or paragraph may have.
/// Both bound the work.
const TRIES_MAX: usize = 1024;
const LINES_MAX: usize = 256;
/// What starts each line of a comment or a quotation.
const MARKERS: &[u8] = b"/#*!>-";

/// Lines of a passage and of the file that differ only in layout.
struct Fit<'a> {
    /// How many lines of the passage it covers.
    taken: usize,
    /// Each line of the file, with the passage's line that it came from.
    lines: Vec<(&'a Line, &'a Line)>,
}

/// `passage`, with the file's own lines in place of those that differ from them only in layout.
pub(super) fn rewrap(passage: &[Line], today: &Today) -> Vec<Line> {
    let (mut lines, mut rest) = (Vec::new(), passage);
    while let Some(first) = rest.first() {
        let Some(fit) = only_fit(rest, today) else {
            lines.push(first.clone());
            rest = &rest[1..];
            continue;
        };
        let mut blanks = first.blanks;
        lines.extend(fit.lines.into_iter().map(|(line, source)| Line {
            sign: source.sign,

            blanks: std::mem::take(&mut blanks),
            ..line.clone()
        }));
        rest = &rest[fit.taken..];
    }
    lines
}

/// The file's layout of the first of `lines`, unless they are unchanged or have several layouts.
fn only_fit<'a>(lines: &'a [Line], today: &'a Today) -> Option<Fit<'a>> {
    let is_lost = |lines: &[Line]| lines.iter().any(|line| !today.has(line.key));
    is_lost(lines.get(..2).unwrap_or(lines)).then_some(())?;
    let places = today.starts.get(&lines.first()?.word?)?.iter().take(TRIES_MAX);
    let fits = places.filter_map(|at| fit(lines, &today.lines[*at..]));
    let mut fits = fits.filter(|fit| is_lost(&lines[..fit.taken]));
    let keys = |fit: &Fit| Vec::from_iter(fit.lines.iter().map(|(line, _)| line.key));
    let first = fits.next()?;
    fits.all(|other| keys(&other) == keys(&first)).then_some(first)
}

/// Reads both until they end a line together.
fn fit<'a>(passage: &'a [Line], file: &'a [Line]) -> Option<Fit<'a>> {
    let (mut old, mut new) = (Reader::new(passage), Reader::new(file));
    let mut lines = Vec::<(&Line, &Line)>::new();
    while old.line.max(new.line) < LINES_MAX {
        let (source, at) = (passage.get(old.line), new.line);
        let is_same = old.peek().is_some() && old.peek() == new.peek();
        if is_same {
            old.advance();
            new.advance();
        } else if lines.is_empty() || !(old.skip_layout() || new.skip_layout()) {
            return None;
        }
        match (source.filter(|_| is_same), lines.get_mut(at)) {
            // A line that is joined from several was changed if any of them was.
            (Some(source), Some((_, held))) if held.sign == Sign::Kept => *held = source,
            (Some(source), None) => lines.push((&file[at], source)),
            (None, None) if new.line > at => lines.push((&file[at], lines.last()?.1)),
            _ => {}
        }
        if old.is_at_rest() && new.is_at_rest() {
            return Some(Fit { taken: old.line, lines });
        }
    }
    None
}

/// A cursor over lines without white space.
struct Reader<'a> {
    lines: &'a [Line],
    line: usize,
    column: usize,
    /// How many brackets it has skipped that are yet to close.
    open: usize,
}

impl<'a> Reader<'a> {
    fn new(lines: &'a [Line]) -> Self {
        Self { lines, line: 0, column: 0, open: 0 }
    }

    fn text(&self) -> &'a [u8] {
        self.lines.get(self.line).map(|line| line.text.as_bytes()).unwrap_or_default()
    }

    fn peek(&self) -> Option<u8> {
        self.text().get(self.column).map(|byte| if *byte == b'\'' { b'"' } else { *byte })
    }

    fn advance(&mut self) {
        self.column += 1;
        if self.column >= self.text().len() {
            (self.line, self.column) = (self.line + 1, 0);
        }
    }

    fn is_at_rest(&self) -> bool {
        self.column == 0 && self.open == 0
    }

    /// Steps over a character that is there only because a line ends or starts, if this is one.
    fn skip_layout(&mut self) -> bool {
        let (before, rest) = self.text().split_at(self.column);
        let marker = self.lines.first().and_then(|first| first.text.bytes().next());
        match rest {
            [b',' | b';' | b'\\'] | [b',', b')' | b']' | b'}', ..] => {}
            [b'(' | b'{'] => self.open += 1,
            [b')' | b'}', ..] if before.is_empty() && self.open > 0 => self.open -= 1,
            [next, ..]
                if self.line > 0
                    && marker.iter().chain(before).chain([next]).all(|b| MARKERS.contains(b)) => {}
            _ => return false,
        }
        self.advance();
        true
    }
}
