//! Prints which of the agents' own files hold the text that `redact` masks.

use anyhow::Result;
use turnseal::ingest::{Skipped, SourceFile};

use crate::output::{Output, masked, safe, say};
use crate::render::words::count;
use crate::render::{GREEN, PLAIN, YELLOW};

/// Whether `--sources` could mask any of its text.
pub(crate) fn is_maskable(file: &SourceFile) -> bool {
    matches!(file.skipped, None | Some(Skipped::Signed))
}

pub(crate) fn print(file: &SourceFile, out: &mut Output) -> Result<()> {
    let path = safe::line(&masked(&file.path.to_string_lossy()));
    let cause = file.skipped.as_ref().map(|cause| safe::line(&cause.to_string()));
    match (file.masked, cause) {
        (true, None) => out.line(GREEN, format_args!("  masked   {path}")),
        (true, Some(cause)) => out.line(YELLOW, format_args!("  in part  {path}: {cause}")),
        (false, Some(cause)) => out.line(YELLOW, format_args!("  skipped  {path}: {cause}")),
        (false, None) => say!(out, "  holds it {path}"),
    }
}

pub(crate) fn report(files: &[SourceFile], was_asked: bool, out: &mut Output) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    say!(out, "The agents have the text in {}:", count(files.len() as u64, "file"))?;
    files.iter().try_for_each(|file| print(file, out))?;
    if !was_asked && files.iter().any(is_maskable) {
        out.line(PLAIN, "Run this again with --sources to mask it there too.")?;
    }
    Ok(())
}
