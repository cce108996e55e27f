//! Prints a unified diff in colour.

use anyhow::Result;

use super::{BOLD, CYAN, GREEN, PLAIN, RED};
use crate::output::{Output, safe};

/// Prints the `lines` of one file's diff.
pub(crate) fn diff<'a>(out: &mut Output, mut lines: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut is_header = true;
    lines.try_for_each(|line| {
        is_header &= !line.starts_with("@@");
        let style = match line.as_bytes().first() {
            _ if is_header => BOLD,
            Some(b'@') => CYAN,
            Some(b'+') => GREEN,
            Some(b'-') => RED,
            _ => PLAIN,
        };
        out.line(style, safe::line(line))
    })
}
