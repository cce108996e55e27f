//! Tracking edits to a file of which only some runs of lines are known.

/// Consecutive known lines. What lies between two islands is unknown, and has not changed.
#[derive(Clone, Debug, Default)]
pub(super) struct Island {
    /// How many lines come before it now.
    pub(super) start: usize,
    pub(super) old: Vec<String>,
    pub(super) new: Vec<String>,
}

impl Island {
    fn end(&self) -> usize {
        self.start + self.new.len()
    }

    /// Grows to `end` with unchanged lines taken from `lines`, which start at line `at`.
    fn learn(&mut self, end: usize, at: usize, lines: &[&str]) {
        let known = (self.end()..end).filter_map(|n| lines.get(n.checked_sub(at)?));
        for line in known {
            self.old.push((*line).to_owned());
            self.new.push((*line).to_owned());
        }
    }
}

/// Replaces `old`, which follows `at` lines, by `new`. It fails if known lines there differ.
pub(super) fn splice(
    islands: &mut Vec<Island>,
    at: usize,
    old: &[&str],
    new: &[&str],
) -> Option<()> {
    let end = at + old.len();
    let first = islands.partition_point(|island| island.end() < at);
    let last = islands.partition_point(|island| island.start <= end);
    let start = islands[first..last].first().map_or(at, |island| island.start.min(at));
    let mut merged = Island { start, ..Island::default() };
    for mut island in islands.drain(first..last) {
        merged.learn(island.start, at, old);
        merged.old.append(&mut island.old);
        merged.new.append(&mut island.new);
    }
    merged.learn(end, at, old);
    let range = at - start..end - start;
    (merged.new.get(range.clone())? == old).then_some(())?;
    merged.new.splice(range, new.iter().map(|line| (*line).to_owned()));
    for later in &mut islands[first..] {
        later.start = later.start + new.len() - old.len();
    }
    islands.insert(first, merged);
    Some(())
}
