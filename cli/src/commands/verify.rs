//! `turnseal verify`

use anyhow::Result;
use turnseal::Verification;
use turnseal::store::Error as StoreError;

use super::{Context, Status};
use crate::output::{ClosedPipe, Output};
use crate::render::words::count;
use crate::render::{DIM, GREEN, PLAIN, RED, YELLOW, safe};

#[derive(clap::Args)]
#[command(after_help = "It writes nothing. The exit status is 1 if anything is damaged.")]
pub(crate) struct Args {
    /// Also print each session's size and Merkle root
    #[arg(long)]
    roots: bool,
}

pub(super) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    let verified =
        async { Ok::<_, anyhow::Error>(context.store.open_untouched()?.verify().await?) }.await;
    let verification = verified.or_else(|error| match error.downcast_ref() {
        Some(turnseal::Error::Store(StoreError::Damaged(damage))) => {
            Ok(Verification::from((**damage).clone()))
        }
        _ => Err(error),
    })?;
    let out = &mut context.out;
    let printed = if context.json {
        out.json_lines([&verification])
    } else {
        print(&verification, args.roots, out)
    };
    match printed {
        Err(error) if !error.is::<ClosedPipe>() => Err(error),
        _ => Ok(if verification.ok { Status::Success } else { Status::Finding }),
    }
}

pub(super) fn print(verification: &Verification, roots: bool, out: &mut Output) -> Result<()> {
    let Verification { problems, torn, logs, .. } = verification;
    for problem in problems {
        out.line(RED, format_args!("damage: {}", safe::line(&problem.message)))?;
    }
    for torn in torn {
        out.line(
            YELLOW,
            format_args!(
                "note: an interrupted write, never acknowledged: {}",
                safe::line(&torn.message)
            ),
        )?;
    }
    for log in logs {
        let session = safe::line(&log.session);
        if roots {
            out.line(
                DIM,
                format_args!("{session}  {}  root {}", count(log.records, "record"), log.root),
            )?;
        }
        if log.confirmed < log.records {
            let text = "its writer is running or did not close, so a cut after record";
            out.line(
                YELLOW,
                format_args!("note: {session}: {text} {} could not be seen", log.confirmed),
            )?;
        }
        if log.rewritten {
            out.line(
                YELLOW,
                format_args!(
                    "note: {session}: a file was rewritten after import; every version is kept"
                ),
            )?;
        }
    }
    let records = count(logs.iter().map(|log| log.records).sum(), "record");
    let checked = format!(
        "{records} in {}",
        count(logs.iter().filter(|log| !log.session.starts_with('/')).count() as u64, "session")
    );
    if verification.ok {
        return out.line(GREEN, format_args!("OK: {checked} match their hashes."));
    }
    out.line(
        RED,
        format_args!("FAILED: {} in {checked}.", count(problems.len() as u64, "problem")),
    )?;
    out.line(PLAIN, match problems.iter().all(|problem| problem.cache_only) {
        true => "The logs are whole. Delete the store's `index` folder, and it will be rebuilt.",
        false => "Keep this store, as all that is not named above can be read, and restore the files named from a backup.",
    })
}
