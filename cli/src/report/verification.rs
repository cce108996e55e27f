//! Prints the result of verifying a store or a bundle, with advice if it failed.

use anyhow::Result;
use turnseal::Verification;
use turnseal::integrity::{CheckpointProof, Fate, KeyChange, KeySource, LogProof, Nature, Problem};

use crate::output::{Output, safe, say};
use crate::render::words::{self, count};
use crate::render::{DIM, GREEN, PLAIN, RED, YELLOW};

/// Beyond this many, amendments are summed up.
const AMENDMENTS_SHOWN_MAX: usize = 10;

/// What was checked, which decides the advice after a failure.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Subject {
    Store,
    /// A store that is sound, and that only `--strict` can fail.
    SoundStore,
    /// The agents' files, beside a store that is sound.
    Sources,
    Bundle,
}

pub(crate) fn print(verification: &Verification, roots: bool, out: &mut Output) -> Result<()> {
    report(verification, roots, Subject::Store, out)
}

pub(crate) fn report(
    verification: &Verification,
    roots: bool,
    subject: Subject,
    out: &mut Output,
) -> Result<()> {
    let is_bundle = subject == Subject::Bundle;
    let Verification { problems, logs, checkpoint, .. } = verification;
    for problem in problems {
        let label = match problem.nature {
            _ if problem.cache_only => "cache",
            Nature::Rewrite => "rewrite",
            Nature::Missing => "missing",
            Nature::Erasure => "erased",
            _ => "damage",
        };
        out.line(RED, format_args!("{label}: {}", safe::line(&problem.message)))?;
    }
    for log in logs.iter().filter(|_| roots || is_bundle) {
        out.line(
            DIM,
            format_args!(
                "{}  {}  root {}",
                safe::line(&log.session),
                count(log.records, "record"),
                log.root
            ),
        )?;
    }
    for note in notes(verification, roots) {
        out.line(YELLOW, format_args!("note: {}", safe::line(&note)))?;
    }
    let sessions = logs.iter().filter(|log| !log.session.starts_with('/'));
    let records = count(sessions.clone().map(|log| log.records).sum(), "record");
    let checked = format!("{records} in {}", count(sessions.clone().count() as u64, "session"));
    if verification.ok {
        let is_amended = sessions.clone().any(|log| !log.amendments.is_empty());
        let apart = if is_amended { ", apart from those noted" } else { "" };
        let agree = if records == "1 record" { "matches its hash" } else { "match their hashes" };
        out.line(GREEN, format_args!("OK: {checked} {agree}{apart}."))?;
        let vouched = sessions.clone().map(|log| log.vouched).sum();
        if vouched > 0 {
            let vouched = count(vouched, "record");
            out.line(
                YELLOW,
                format_args!(
                    "Vouched for by the sender, not proved: {vouched} in which it masked secrets."
                ),
            )?;
        }
        if subject == Subject::Sources {
            out.line(GREEN, "The agents' files that still exist say what was recorded.")?;
        }
        let covered = sessions.filter_map(|log| log.covered).sum();
        return checkpoint.as_ref().map_or(Ok(()), |signed| {
            signature(signed, &verification.key_changes, covered, is_bundle, out)
        });
    }
    out.line(
        RED,
        format_args!("FAILED: {} in {checked}.", count(problems.len() as u64, "problem")),
    )?;
    let has =
        |nature| problems.iter().any(|problem| problem.nature == nature && !problem.cache_only);
    out.line(PLAIN, match () {
        () if is_bundle => "Do not rely on this bundle. Ask its maker for another copy, and for their key.",
        () if subject == Subject::Sources => "The store is whole, and has what was written first. `turnseal import` adds the new version.",
        () if subject == Subject::SoundStore => "The store keeps every version, but --strict allows no later one.",
        () if has(Nature::Rewrite) => "No fault of a disk explains this: the store was rewritten, or the checkpoint or key is not its own. Keep it as it is.",
        () if has(Nature::Missing) => "Records are gone, by accident or on purpose. Keep a copy of this store; `turnseal repair` recovers what it can.",
        () if has(Nature::Erasure) && problems.iter().all(|p| verification.erasures.contains(p)) => "The store's key signed each of these. If they were meant, --allow-erasures accepts them.",
        () if has(Nature::Erasure) => "Records were erased without the store's key. Keep a copy of this store; `turnseal erasures` lists them.",
        () if has(Nature::Accident) => "This looks like an accident. `turnseal repair` mends what it can.",
        () => "The logs are whole. `turnseal repair` rebuilds the index.",
    })
}

fn signature(
    signed: &CheckpointProof,
    changes: &[KeyChange],
    covered: u64,
    is_bundle: bool,
    out: &mut Output,
) -> Result<()> {
    if !is_bundle {
        out.line(
            GREEN,
            format_args!(
                "The store extends the checkpoint, which covers {}.",
                count(covered, "record")
            ),
        )?;
    }
    let key = safe::line(signed.key.as_deref().unwrap_or_default());
    match signed.key_source {
        KeySource::Given => out.line(GREEN, format_args!("Signed by the key that you gave: {key}")),
        KeySource::Local if changes.last().is_some_and(|last| last.key != key) => say!(out, "Signed by the key that this machine's own has replaced: {key}"),
        KeySource::Local => say!(out, "Signed by this machine's own key for the store: {key}"),
        KeySource::Store => out.line(YELLOW, format_args!("Signed by the key that the database keeps, which whoever can write there could replace.\nPass one that you kept with --key. The database names {key}")),
        KeySource::Record => out.line(YELLOW, format_args!("Signed by a key that the store names, which whoever can write there could replace.\nPass one that you kept with --key. The store names {key}")),
        KeySource::Bundle => out.line(YELLOW, format_args!("The key was only taken from the bundle itself, so anyone could have made this bundle.\nGet the key from its owner and pass it with --key. The bundle names {key}")),
        _ => out.line(YELLOW, "The checkpoint's signature was not checked, as this machine has no key for it. Pass one with --key."),
    }
}

fn notes(verification: &Verification, is_full: bool) -> Vec<String> {
    let torn = verification
        .torn
        .iter()
        .map(|torn| format!("an interrupted write, never acknowledged: {}", torn.message));
    let mut notes: Vec<String> = torn.collect();
    notes.extend(verification.unscrubbed.then(|| "a redaction is running or was interrupted; `turnseal repair` removes what caches hold of it".to_owned()));
    for KeyChange { key, at, by, reason, .. } in &verification.key_changes {
        let reason = reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        let at = words::minute(*at);
        notes.push(format!("{by} gave the store another key on {at}{reason}: {key}"));
    }
    for LogProof { session, confirmed, records, rewritten, superseded, .. } in &verification.logs {
        notes.extend((confirmed < records).then(|| format!("{session}: its writer is running or did not close, so a cut after record {confirmed} could not be seen")));
        notes.extend(superseded.then(|| format!("{session}: a version of a file from after the checkpoint is shown; --generation reads the covered one")));
        notes.extend(rewritten.then(|| {
            format!("{session}: a file was rewritten after import; every version is kept")
        }));
    }
    let amendments = verification
        .logs
        .iter()
        .filter(|log| !log.session.starts_with("/amendments/"))
        .flat_map(|log| log.amendments.iter().map(move |amended| (log, amended)));
    let amendments =
        amendments.filter(|(_, amended)| is_full || amended.fate != Fate::MaskedInTransit);
    let is_new =
        |log: &LogProof, seq| log.covered.is_some_and(|covered| covered > 0 && seq >= covered);
    let mut amendments: Vec<_> =
        amendments.map(|(log, amended)| (is_new(log, amended.seq), log, amended)).collect();
    amendments.sort_by_key(|(is_new, _, amended)| (!is_new, amended.fate != Fate::Lost));
    let rest = amendments.split_off(if is_full {
        amendments.len()
    } else {
        amendments.len().min(AMENDMENTS_SHOWN_MAX)
    });
    for (is_new, log, amended) in amendments {
        // It was already printed as a problem.
        let is_told = |problem: &Problem| problem.session.as_ref() == Some(&log.session);
        if is_new && !is_full && verification.problems.iter().any(is_told) {
            continue;
        }
        notes.push(format!(
            "{}: {}{}",
            log.session,
            if is_new { "since the checkpoint, " } else { "" },
            words::amended(amended)
        ));
    }
    let more = count(rest.len() as u64, "more amendment");
    notes.extend(
        (!rest.is_empty()).then(|| format!("{more} of this kind, which --roots would list")),
    );
    notes
}
