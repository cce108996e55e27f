//! Rendering a draft in git's patch format.

use std::fmt::Write;
use std::time::{Duration, Instant};

use similar::{Algorithm, ChangeTag, DiffOp};

use super::draft::Draft;
use super::islands::Island;

const CONTEXT_LINES: usize = 3;
/// After this time, a comparison settles for a diff that is correct but not minimal.
const COMPARISON_TIME_MAX: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Patch {
    pub(super) text: String,
    pub(super) added: u64,
    pub(super) removed: u64,
}

pub(super) fn compare<T: Ord + std::hash::Hash>(old: &[T], new: &[T]) -> Vec<DiffOp> {
    let deadline = Instant::now().checked_add(COMPARISON_TIME_MAX);
    similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, deadline)
}

/// The patch of a file that was at `from` and is at `to`, or `None` if it is unchanged.
pub(super) fn render(draft: &Draft, from: &str, to: &str) -> Option<Patch> {
    let mut body = Patch::default();
    let (mut old_lines, mut new_lines) = (0, 0);
    for island in &draft.islands {
        body.island(island, island.start + old_lines - new_lines);
        (old_lines, new_lines) = (old_lines + island.old.len(), new_lines + island.new.len());
    }
    let (from, to) = match (draft.existed, draft.exists) {
        (false, false) => return None,
        (true, true) if from == to && body.text.is_empty() => return None,
        (true, true) => (from, to),
        (true, false) => (from, from),
        (false, true) => (to, to),
    };
    let (a, b) = (quoted(&format!("a/{from}")), quoted(&format!("b/{to}")));
    let mut text = format!("diff --git {a} {b}\n");
    if !draft.existed {
        text.push_str("new file mode 100644\n");
    } else if !draft.exists {
        text.push_str("deleted file mode 100644\n");
    } else if from != to {
        let _ = writeln!(text, "rename from {}\nrename to {}", quoted(from), quoted(to));
    }
    if !body.text.is_empty() {
        let a = if draft.existed { &a } else { "/dev/null" };
        let b = if draft.exists { &b } else { "/dev/null" };
        let _ = write!(text, "--- {a}\n+++ {b}\n{}", body.text);
    }
    Some(Patch { text, ..body })
}

impl Patch {
    fn island(&mut self, Island { start, old, new }: &Island, old_start: usize) {
        // git takes a hunk with no line after its change to be at the end of the file.
        let kept = usize::from(!old.is_empty() && old.last() == new.last());
        let (old_index, new_index) = (old.len() - kept, new.len() - kept);
        let mut ops = compare(&old[..old_index], &new[..new_index]);
        match ops.last_mut() {
            Some(DiffOp::Equal { len, .. }) => *len += kept,
            _ if kept > 0 => ops.push(DiffOp::Equal { old_index, new_index, len: kept }),
            _ => {}
        }
        // Recounted, as an operation's index into the side that it leaves alone can be stale.
        let (mut old_done, mut new_done) = (0, 0);
        for op in &mut ops {
            let (old_len, new_len) = (op.old_range().len(), op.new_range().len());
            if !matches!(op, DiffOp::Equal { .. }) {
                *op =
                    DiffOp::Replace { old_index: old_done, old_len, new_index: new_done, new_len };
            }
            (old_done, new_done) = (old_done + old_len, new_done + new_len);
        }
        for group in similar::group_diff_ops(ops, CONTEXT_LINES) {
            let (Some(first), Some(last)) = (group.first(), group.last()) else { continue };
            let _ = writeln!(
                self.text,
                "@@ -{} +{} @@",
                range(old_start + first.old_range().start, old_start + last.old_range().end),
                range(start + first.new_range().start, start + last.new_range().end),
            );
            for change in group.iter().flat_map(|op| op.iter_changes(old, new)) {
                self.added += u64::from(change.tag() == ChangeTag::Insert);
                self.removed += u64::from(change.tag() == ChangeTag::Delete);
                let _ = write!(self.text, "{}{}", change.tag(), change.value_ref());
                if !self.text.ends_with('\n') {
                    self.text.push_str("\n\\ No newline at end of file\n");
                }
            }
        }
    }
}

fn range(start: usize, end: usize) -> String {
    match end - start {
        0 => format!("{start},0"),
        1 => end.to_string(),
        count => format!("{},{count}", start + 1),
    }
}

/// A path as git reads it, on one line and in ASCII.
fn quoted(path: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"\"\\".contains(&byte);
    if path.bytes().all(is_plain) {
        return path.to_owned();
    }
    let each = path.bytes().map(|byte| match is_plain(byte) || byte == b' ' {
        true => char::from(byte).to_string(),
        false => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", each.collect::<String>())
}
