//! Prints what an import took in, and its notes on single files.

use std::time::Duration;

use anyhow::Result;
use turnseal::ingest::FileNote;
use turnseal::read::Tally;
use turnseal::{Finding, ImportReport};

use crate::output::{Output, say, warn, warning};
use crate::render::words::{self, count};

/// Failures and rewrites are always listed; other notes up to this many, unless all are asked for.
const MINOR_NOTES_MAX: usize = 10;
/// Why the file of a damaged session was not imported again.
pub(crate) const WITHHELD: &str = "damage has destroyed a redaction's masks, and the file could bring its text back; `turnseal import --even-redacted` takes it in, to be redacted again";

pub(crate) fn summarise(
    report: &ImportReport,
    took: Option<Duration>,
    out: &mut Output,
) -> Result<()> {
    if report.forgotten > 0 {
        say!(
            out,
            "Left out {} with nothing but what was forgotten.",
            count(report.forgotten, "file")
        )?;
    }
    if report.masked > 0 {
        say!(out, "Masked text in {}.", count(report.masked, "record"))?;
    }
    if report.sessions == 0 {
        return say!(out, "Nothing new in {}.", count(report.unchanged + report.forgotten, "file"));
    }
    let agents: Vec<String> =
        report.agents.iter().map(|(agent, sessions)| format!("{sessions} {agent}")).collect();
    let subagents =
        (report.subagents > 0).then(|| format!("; {} of them by subagents", report.subagents));
    let sessions = count(report.sessions, "session");
    say!(out, "Imported {sessions} ({}{}).", agents.join(", "), subagents.unwrap_or_default())?;
    let (records, files) = (count(report.records, "record"), count(report.files, "file"));
    let took = took
        .map(|took| format!(" in {}", words::duration(took.as_millis() as i64)))
        .unwrap_or_default();
    let unchanged = (report.unchanged > 0)
        .then(|| format!("; {} had nothing new", count(report.unchanged, "file")));
    let size = words::size(report.bytes);
    say!(out, "Took in {size} as {records} from {files}{took}{}.", unchanged.unwrap_or_default())
}

pub(crate) fn print_notes(notes: &[FileNote], verbose: bool) {
    let (mut minor, mut has_failed) = (0, false);
    for FileNote { path, session, finding, .. } in notes {
        let id = session.as_ref().map_or("SESSION", turnseal::SessionId::short);
        let (label, text) = match finding {
            Finding::Failed { cause } => {
                has_failed = true;
                ("error", cause.clone())
            }
            Finding::Rewritten { source, generation } => {
                let read = format!("turnseal export {id} --source {source} --generation N");
                (
                    "rewritten",
                    format!(
                        "differs from what was imported before, and is kept as generation {generation}; `{read}` prints any version"
                    ),
                )
            }
            Finding::Skipped { cause, .. } => ("skipped", format!("not a session: {cause}")),
            Finding::Withheld => ("error", WITHHELD.to_owned()),
            Finding::Healed => (
                "healed",
                "damage had cost the store a part of it, so it was taken in anew".to_owned(),
            ),
            Finding::Unpinned { key } => (
                "warning",
                format!(
                    "the key was only taken from the bundle itself, so anyone could have made it; --key checks who did ({key})"
                ),
            ),
            Finding::Kept => (
                "kept",
                format!(
                    "text of session {id} is erased in it, and stays here; see `turnseal erasures`"
                ),
            ),
            Finding::Flawed(tally) => ("warning", flaws(tally)),
            _ => {
                ("waiting", "its first line is unfinished; a later import will take it".to_owned())
            }
        };
        let is_minor = !matches!(
            finding,
            Finding::Failed { .. }
                | Finding::Rewritten { .. }
                | Finding::Unpinned { .. }
                | Finding::Withheld
                | Finding::Kept
        );
        minor += usize::from(is_minor);
        if !is_minor || verbose || minor <= MINOR_NOTES_MAX {
            warn(label, format_args!("{path}: {text}"));
        }
    }
    if minor > MINOR_NOTES_MAX && !verbose {
        let more = count((minor - MINOR_NOTES_MAX) as u64, "more file");
        warning!("{more} with such notes, which --verbose would list");
    }
    if has_failed {
        warn(
            "hint",
            "name files or folders as the agent wrote them; `turnseal doctor` shows where they lie",
        );
    }
}

fn flaws(tally: &Tally) -> String {
    let types =
        tally.unknown_types.keys().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    let parts = [
        (tally.first_unreadable.as_ref()).map(|(line, cause)| {
            format!(
                "{} (first at line {line}: {cause})",
                count(tally.unreadable, "unreadable line")
            )
        }),
        (tally.unknown > 0)
            .then(|| format!("{} of unknown type ({types})", count(tally.unknown, "line"))),
        (tally.not_utf8 > 0).then(|| format!("{} not in UTF-8", count(tally.not_utf8, "line"))),
        tally.unfinished.then(|| "an unfinished last line".to_owned()),
    ];
    format!("kept whole, with {}", parts.into_iter().flatten().collect::<Vec<_>>().join(" and "))
}
