//! Turning a step of an edit into passages: runs of lines that it added, removed or kept.

use std::collections::HashSet;
use std::sync::Arc;

use similar::ChangeTag;
use turnseal_formats::edits::{Hunk, Request, Sign, Step};
use xxhash_rust::xxh3::xxh3_64;

use super::patch::compare;
use super::{lines, squeezed};

/// A line with fewer letters and digits, such as `} else {`, could be anyone's.
const TELLING_CHARS_MIN: usize = 7;
const CONTEXT_LINES: usize = 3;

/// A line that is not blank.
#[derive(Clone, Debug)]
pub(super) struct Line {
    /// The text without white space.
    pub(super) text: Arc<str>,
    /// A digest of that text.
    pub(super) key: u64,
    /// A digest of its first word, if it has one.
    pub(super) word: Option<u64>,
    /// Whether it has enough letters and digits to be recognised.
    pub(super) is_telling: bool,
    pub(super) sign: Sign,
    /// How many blank lines were added just before it.
    pub(super) blanks: usize,
}

/// Consecutive lines, before and after a step.
pub(super) struct Passage {
    pub(super) old: Vec<Line>,
    pub(super) new: Vec<Line>,
}

impl Line {
    pub(super) fn new(sign: Sign, text: &str) -> Option<Self> {
        let word = text.split(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty());
        let word = word.map(|word| xxh3_64(word.as_bytes()));
        let text = squeezed(text.trim_start_matches('\u{feff}'));
        let weight: usize = text.chars().filter(|c| c.is_alphanumeric()).map(char::len_utf8).sum();
        let (key, is_telling) = (xxh3_64(text.as_bytes()), weight >= TELLING_CHARS_MIN);
        (!text.is_empty()).then(|| Self {
            text: text.into(),
            key,
            word,
            is_telling,
            sign,
            blanks: 0,
        })
    }
}

/// A step's passages. `texts` is the whole file before and after it, if that is known.
pub(super) fn passages(step: &Step, texts: Option<(&str, &str)>) -> Vec<Passage> {
    let told = match (&step.request, texts) {
        (Request::Delete, _) => return between(step.before.as_deref().unwrap_or(""), ""),
        _ if !step.hunks.is_empty() => &step.hunks,
        (Request::Write(text) | Request::Append(text), _) => return between("", text),
        (Request::Replace(_), Some((before, after))) => return between(before, after),
        (Request::Replace(all), None) => {
            return all.iter().flat_map(|one| between(&one.old, &one.new)).collect();
        }
        (Request::Patch, _) => return Vec::new(),
    };
    // A person can alter an edit while allowing it, so a diff can hold lines that were not
    // requested.
    let (asked, ends): (Vec<&str>, Vec<&str>) = match &step.request {
        Request::Write(text) => (vec![text], Vec::new()),
        Request::Replace(all) => {
            let ends = all.iter().flat_map(|one| {
                let first = one.new.split('\n').next().filter(|_| !one.new.starts_with('\n'));
                [first, one.new.rsplit('\n').next().filter(|_| !one.new.ends_with('\n'))]
            });
            (all.iter().map(|one| &*one.new).collect(), ends.flatten().collect())
        }
        _ => return told.iter().map(|hunk| passage(hunk, |_| true)).collect(),
    };
    let asked: HashSet<String> = asked.into_iter().flat_map(str::lines).map(squeezed).collect();
    let ends: Vec<String> = ends.into_iter().map(squeezed).collect();
    let was_asked = |line: &str| {
        let line = squeezed(line);
        asked.contains(&line) || ends.iter().any(|end| line.contains(end))
    };
    told.iter().map(|hunk| passage(hunk, was_asked)).collect()
}

fn between(old: &str, new: &str) -> Vec<Passage> {
    let (old, new) = (lines(old), lines(new));
    let [old_keys, new_keys] =
        [&old, &new].map(|side| side.iter().copied().map(squeezed).collect::<Vec<_>>());
    let groups = similar::group_diff_ops(compare(&old_keys, &new_keys), CONTEXT_LINES);
    let each = groups.iter().map(|group| {
        let lines = group.iter().flat_map(|op| op.iter_changes(&old, &new)).map(|change| {
            let sign = match change.tag() {
                ChangeTag::Equal => Sign::Kept,
                ChangeTag::Delete => Sign::Removed,
                ChangeTag::Insert => Sign::Added,
            };
            (sign, change.value().to_owned())
        });
        passage(&Hunk { lines: lines.collect(), ..Hunk::default() }, |_| true)
    });
    each.collect()
}

fn passage(hunk: &Hunk, was_asked: impl Fn(&str) -> bool) -> Passage {
    let (mut old, mut new, mut blanks) = (Vec::new(), Vec::new(), 0);
    for (sign, text) in &hunk.lines {
        let Some(line) = Line::new(*sign, text) else {
            blanks += usize::from(*sign == Sign::Added);
            continue;
        };
        if *sign != Sign::Added {
            old.push(line.clone());
        }
        if *sign != Sign::Removed {
            let sign = if *sign == Sign::Added && was_asked(text) { *sign } else { Sign::Kept };
            new.push(Line { sign, blanks: std::mem::take(&mut blanks), ..line });
        }
    }
    Passage { old, new }
}

/// A line that one call both removes and adds was moved or indented, and not written.
pub(super) fn discount_moves(call: &mut [&mut Passage]) {
    let old = call.iter().flat_map(|passage| &passage.old);
    let removed: HashSet<u64> = old.filter(|l| l.sign == Sign::Removed).map(|l| l.key).collect();
    let mut moved = HashSet::new();
    for line in call.iter_mut().flat_map(|p| &mut p.new).filter(|line| line.sign == Sign::Added) {
        if removed.contains(&line.key) {
            moved.insert(line.key);
            line.sign = Sign::Kept;
        }
    }
    for line in call.iter_mut().flat_map(|p| &mut p.old).filter(|line| moved.contains(&line.key)) {
        line.sign = Sign::Kept;
    }
}
