//! Prints aligned columns. The last takes the room that is left.

use anyhow::Result;
use unicode_width::UnicodeWidthStr;

use super::{DIM, PLAIN};
use crate::output::{Output, safe};

/// One long cell must not push every other row's last column away.
const CELL_COLUMNS_MAX: usize = 40;
const LAST_COLUMNS_MIN: usize = 20;

/// Prints rows of any text under `headings`. A heading that starts with `>` is aligned to the right.
pub(crate) fn table<const N: usize>(
    out: &mut Output,
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<()> {
    let first = headings.map(|heading| heading.trim_start_matches('>').to_owned());
    let rows: Vec<[String; N]> =
        [first].into_iter().chain(rows).map(|row| row.map(|cell| safe::line(&cell))).collect();
    let widest = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
    let widths: Vec<usize> =
        (0..N - 1).map(|column| widest(column).min(CELL_COLUMNS_MAX)).collect();
    for (index, row) in rows.into_iter().enumerate() {
        let mut line = String::new();
        for ((cell, width), heading) in row.iter().zip(&widths).zip(headings) {
            let padding = " ".repeat(width.saturating_sub(cell.width()));
            line.extend(if heading.starts_with('>') {
                [&padding, cell, "  "]
            } else {
                [cell, &padding, "  "]
            });
        }
        let room = out.width.map(|width| width.saturating_sub(line.width()).max(LAST_COLUMNS_MIN));
        line.extend(row.into_iter().next_back().map(|last| safe::fit(last, room)));
        out.line(if index == 0 { DIM } else { PLAIN }, line.trim_end())?;
    }
    Ok(())
}
