//! Hunks of a unified diff, and those of `apply_patch`, which have no line numbers.

/// What a hunk does with a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sign {
    /// It stays.
    Kept,
    /// It goes.
    Removed,
    /// It is new.
    Added,
}

/// Consecutive lines of a file, before and after a change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Hunk {
    /// How many lines came before it in the file as it was, where recorded.
    pub start: Option<usize>,
    /// If it has no start: lines above it, in order, by which to find it.
    pub anchors: Vec<String>,
    /// Each line with its terminator, which only the file's last can lack.
    pub lines: Vec<(Sign, String)>,
}

impl Hunk {
    /// The lines that do not have this sign. Without `Added`, that is the old text.
    pub fn side(&self, without: Sign) -> impl Iterator<Item = &str> {
        self.lines.iter().filter(move |(sign, _)| *sign != without).map(|(_, line)| line.as_str())
    }
}

pub(super) fn parse(diff: &str) -> Vec<Hunk> {
    let (mut hunks, mut hunk) = (Vec::new(), Hunk::default());
    // The lines that a header with numbers has announced, and that are still to come.
    let mut left: Option<(usize, usize)> = None;
    let mut end = |hunk: &mut Hunk, left: Option<(usize, usize)>| {
        if !hunk.lines.is_empty() {
            hunk.start = hunk.start.filter(|_| left == Some((0, 0)));
            hunks.push(std::mem::take(hunk));
        }
    };
    for line in diff.split_terminator('\n') {
        if let Some(header) = line.strip_prefix("@@") {
            end(&mut hunk, left);
            (hunk.start, left) = numbers(header).unzip();
            if left.is_none() && !header.trim().is_empty() {
                hunk.anchors.push(header.trim().to_owned());
            }
            continue;
        }
        let (sign, text) = match line.split_at_checked(1) {
            Some(("\\", _)) => {
                hunk.lines.last_mut().and_then(|(_, last)| last.pop());
                continue;
            }
            _ if left == Some((0, 0)) => continue,
            Some(("+", text)) => (Sign::Added, text),
            Some(("-", text)) => (Sign::Removed, text),
            Some((" ", text)) => (Sign::Kept, text),
            _ => (Sign::Kept, line),
        };
        if let Some((old, new)) = &mut left {
            *old = old.saturating_sub(usize::from(sign != Sign::Added));
            *new = new.saturating_sub(usize::from(sign != Sign::Removed));
        }
        hunk.lines.push((sign, format!("{text}\n")));
    }
    end(&mut hunk, left);
    hunks
}

/// The start, and the counts of old and new lines, in ` -1,2 +1,3 @@`.
fn numbers(header: &str) -> Option<(usize, (usize, usize))> {
    let mut words = header.split_whitespace();
    let mut range = |sign: char| {
        let range = words.next()?.strip_prefix(sign)?;
        let (first, count) = range.split_once(',').unwrap_or((range, "1"));
        Some((first.parse::<u32>().ok()? as usize, count.parse::<u32>().ok()? as usize))
    };
    let ((first, old), (_, new)) = (range('-')?, range('+')?);
    Some((if old == 0 { first } else { first.saturating_sub(1) }, (old, new)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_says_where_its_hunk_ends() {
        let hunks = parse("@@ -3 +3 @@\n-a\r\n+b\n\\ No newline at end of file\n\nMoved to: c");
        let lines = vec![(Sign::Removed, "a\r\n".into()), (Sign::Added, "b".into())];
        assert_eq!(hunks, [Hunk { start: Some(2), anchors: vec![], lines }]);
    }

    #[test]
    fn a_hunk_that_is_cut_short_has_no_place() {
        assert_eq!(parse("@@ -3,9 +3,9 @@\n-a\n+b\n")[0].start, None);
        assert_eq!(parse("@@ class A\n@@ def f\n-a\n")[0].anchors, ["class A", "def f"]);
    }
}
