//! Finding the lines of an edit's passage in a file as it is today.
//!
//! A *telling* line has enough letters and digits to be recognised. A line is matched in a run with
//! two telling lines, or just beside one. Blocks may have changed places. A line that fits two
//! places equally well is matched in neither.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use turnseal_formats::edits::Sign;

use super::passage::Line;

/// A line that is in the file more often than this starts no run, which bounds the work.
const REPEATS_MAX: usize = 64;
/// How many lines may have been put in or taken out between a lone line and its run.
const DRIFT_LINES_MAX: usize = 3;

/// The lines of a file that are not blank.
pub(super) struct Today {
    pub(super) lines: Vec<Line>,
    /// How many lines of the file, blank or not, come before each.
    pub(super) offsets: Vec<usize>,
    places: HashMap<u64, Vec<usize>>,
    /// The places of the lines that start with each word.
    pub(super) starts: HashMap<u64, Vec<usize>>,
}

/// Equal lines that follow one another in both the passage and the file.
#[derive(Clone, Copy)]
struct Run {
    from: usize,
    to: usize,
    len: usize,
    telling: usize,
}

impl Today {
    pub(super) fn new(text: &str) -> Self {
        let each = text.lines().enumerate();
        let (offsets, lines): (Vec<_>, Vec<_>) =
            each.filter_map(|(at, text)| Some((at, Line::new(Sign::Kept, text)?))).unzip();
        let [mut places, mut starts] = [HashMap::<u64, Vec<usize>>::new(), HashMap::new()];
        for (at, line) in lines.iter().enumerate() {
            places.entry(line.key).or_default().push(at);
            line.word.into_iter().for_each(|word| starts.entry(word).or_default().push(at));
        }
        Self { lines, offsets, places, starts }
    }

    pub(super) fn has(&self, key: u64) -> bool {
        self.places.contains_key(&key)
    }

    /// Maps each line of `passage` that is matched to its index in [`Today::lines`].
    pub(super) fn align(&self, passage: &[Line]) -> BTreeMap<usize, usize> {
        let mut runs = self.runs(passage);
        runs.sort_by_key(|run| Reverse((run.telling, run.len)));
        let telling = passage.iter().filter(|line| line.is_telling).count();
        let mut found = Found::default();
        // A passage with only one telling line matches if it is unique or matches whole.
        let is_alone = |run: &Run| telling == 1 && (runs.len() == 1 || run.len == passage.len());
        for equals in runs.chunk_by(|a, b| (a.telling, a.len) == (b.telling, b.len)) {
            let free = equals.iter().flat_map(|run| found.free_parts(run, passage));
            let free: Vec<Run> = free.filter(|run| run.telling > 1 || is_alone(run)).collect();
            found.take_undisputed(&free);
        }
        // Each matched line can match its neighbours in turn.
        let mut open: Vec<(usize, usize)> = found.pairs.iter().map(|(a, b)| (*a, *b)).collect();
        while let Some((from, to)) = open.pop() {
            for direction in [1, -1] {
                if let Some(pair) = self.beside(passage, &found, (from, to), direction) {
                    found.take(pair);
                    open.push(pair);
                }
            }
        }
        found.pairs
    }

    /// The nearest equal lines past a matched pair, with no other match in between.
    fn beside(
        &self,
        passage: &[Line],
        found: &Found,
        (from, to): (usize, usize),
        direction: isize,
    ) -> Option<(usize, usize)> {
        let onward = |start: usize| {
            (1..=DRIFT_LINES_MAX as isize + 1)
                .map_while(move |n| start.checked_add_signed(n * direction))
        };
        let froms =
            onward(from).take_while(|at| *at < passage.len() && !found.pairs.contains_key(at));
        let tos = || onward(to).take_while(|at| *at < self.lines.len() && !found.used.contains(at));
        let pairs = froms.flat_map(|a| tos().map(move |b| (a, b)));
        let distance = |(a, b): &(usize, usize)| a.abs_diff(from) + b.abs_diff(to);
        pairs
            .filter(|(a, b)| passage[*a].key == self.lines[*b].key)
            .filter(|pair| passage[pair.0].is_telling || distance(pair) == 2)
            .min_by_key(distance)
    }

    fn runs(&self, passage: &[Line]) -> Vec<Run> {
        let (mut runs, mut reached) = (Vec::new(), HashMap::new());
        let is_same = |(a, b): &(&Line, &Line)| a.key == b.key;
        for (from, line) in passage.iter().enumerate().filter(|(_, line)| line.is_telling) {
            let places = self.places.get(&line.key).filter(|places| places.len() <= REPEATS_MAX);
            for &to in places.into_iter().flatten() {
                let end = reached.entry(to.wrapping_sub(from)).or_insert(0);
                if from < *end {
                    continue;
                }
                let above = passage[..from].iter().rev().zip(self.lines[..to].iter().rev());
                let back = above.take_while(is_same).count();
                *end = from
                    + passage[from..].iter().zip(&self.lines[to..]).take_while(is_same).count();
                runs.push(Run::new(passage, from - back, to - back, *end - from + back));
            }
        }
        runs
    }
}

impl Run {
    fn new(passage: &[Line], from: usize, to: usize, len: usize) -> Self {
        let telling = passage[from..from + len].iter().filter(|line| line.is_telling).count();
        Self { from, to, len, telling }
    }

    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        (self.from..self.from + self.len).zip(self.to..)
    }
}

#[derive(Default)]
struct Found {
    pairs: BTreeMap<usize, usize>,
    used: HashSet<usize>,
    /// Lines of the passage that fit several places.
    disputed: HashSet<usize>,
}

impl Found {
    fn take(&mut self, (from, to): (usize, usize)) {
        self.pairs.insert(from, to);
        self.used.insert(to);
    }

    fn is_free(&self, (from, to): &(usize, usize)) -> bool {
        !self.pairs.contains_key(from) && !self.used.contains(to) && !self.disputed.contains(from)
    }

    fn free_parts(&self, run: &Run, passage: &[Line]) -> Vec<Run> {
        let free: Vec<_> = run.pairs().filter(|pair| self.is_free(pair)).collect();
        let parts = free.chunk_by(|a, b| a.0 + 1 == b.0);
        parts.map(|part| Run::new(passage, part[0].0, part[0].1, part.len())).collect()
    }

    fn take_undisputed(&mut self, runs: &[Run]) {
        let mut claimed = HashSet::new();
        for (from, _) in runs.iter().flat_map(Run::pairs) {
            if !claimed.insert(from) {
                self.disputed.insert(from);
            }
        }
        for pair in runs.iter().flat_map(Run::pairs) {
            if self.is_free(&pair) {
                self.take(pair);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter stands for a telling line, and anything else for a trivial one.
    fn found(passage: &str, today: &str) -> String {
        let text = |letters: &str| -> String {
            letters.chars().map(|c| c.to_string().repeat(8) + "\n").collect()
        };
        let pairs = Today::new(&text(today)).align(&Today::new(&text(passage)).lines);
        let is_found = |at: usize| pairs.values().any(|to| *to == at);
        today.chars().enumerate().map(|(at, c)| if is_found(at) { c } else { '.' }).collect()
    }

    #[test]
    fn a_line_is_known_by_its_company() {
        assert_eq!(found("abc}", "bxyzwabc}}"), ".....abc}.");
        assert_eq!(found("abcd", "cdxab"), "cd.ab");
        assert_eq!(found("abcde", "abxdye"), "ab.d.e");
        assert_eq!(found("abc", "xbz"), "...");
        assert_eq!(found("}", "a}b"), "...");
    }

    #[test]
    fn what_fits_twice_is_found_nowhere() {
        assert_eq!(found("ab", "abxab"), ".....");
        assert_eq!(found("a", "axa"), "...");
        assert_eq!(found("a", "xay"), ".a.");
        assert_eq!(found("abxab", "abxab"), "abxab");
    }
}
