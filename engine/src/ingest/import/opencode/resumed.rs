//! The rows that a forgotten session has gained.

use std::collections::HashSet;

use turnseal_core::Timestamp;
use turnseal_formats::bare_session_line;
use turnseal_formats::opencode::{Change, Row};

use super::changes::Changes;
use super::row_log::Lines;

/// Keeps the messages that were created after `until` and their parts, except for summaries of
/// earlier ones. `own` is the session's line, which goes before them without its title.
pub(super) fn keep_later(changes: &mut Changes, row_log: &Lines, own: &[u8], until: Timestamp) {
    let mut read = Change::reader();
    let lines = std::mem::take(&mut changes.lines).into_iter();
    let lines: Vec<_> = lines.filter_map(|line| Some((read(&line)?, line))).collect();
    let stored = row_log.rows.values().map(|(change, _)| change);
    let later = stored.chain(lines.iter().map(|(change, _)| change));
    let later = later.filter(|change| change.time > until.millis() && !change.is_summary);
    let later: HashSet<Row> = later.map(|change| change.row.clone()).collect();
    let is_kept = |row: &Row| match row {
        Row::Session => false,
        Row::Message(id) | Row::Part(id, _) => later.contains(&Row::Message(id.clone())),
        Row::Whole(_) => later.contains(row),
    };
    changes.stamps.retain(|(row, _)| is_kept(row));
    let kept = lines.into_iter().filter(|(change, _)| is_kept(&change.row));
    changes.lines = kept.map(|(_, line)| line).collect();
    let own = bare_session_line(own).filter(|own| !row_log.holds(own) && !changes.lines.is_empty());
    changes.lines.splice(..0, own);
}
