//! `turnseal verify`

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use turnseal::store::{Error as StoreError, IfAbsent};
use turnseal::{Checkpoint, Verification};

use crate::config::verifying_key;
use crate::context::{Context, Status, verdict};
use crate::input::read_text;
use crate::output::warn;
use crate::report::coverage;
use crate::report::verification::{Subject, report};

#[derive(clap::Args)]
#[command(
    after_help = "It changes no record. The exit status is 1 if anything is damaged or forged, was erased\n\
    without the store's key, or was erased after the checkpoint that covers it.\n\
    Example: turnseal verify --checkpoint 2026-12-01.checkpoint --key laptop.pub"
)]
pub(crate) struct Args {
    /// Check this bundle instead, which needs no store
    #[arg(value_name = "FILE", conflicts_with = "checkpoint")]
    bundle: Option<PathBuf>,
    /// Also prove that the store extends the one that this checkpoint describes
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// The public key to trust, as `turnseal key` prints it, or a file with it
    #[arg(long)]
    key: Option<String>,
    /// Accept that the store's key has redacted or forgotten what the checkpoint covers
    #[arg(long, requires = "checkpoint", conflicts_with = "strict")]
    allow_erasures: bool,
    /// Also fail if a file that the checkpoint covers has been imported in a later version
    #[arg(long, requires = "checkpoint")]
    strict: bool,
    /// Also fail if an agent's own file has shrunk or changed since it was imported
    #[arg(long, conflicts_with = "bundle")]
    sources: bool,
    /// Also print each session's size and Merkle root, and every amendment
    #[arg(long)]
    roots: bool,
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    let key = args.key.as_deref().map(verifying_key).transpose()?;
    let read = |path: &PathBuf| {
        read_text(path)?.parse::<Checkpoint>().with_context(|| path.display().to_string())
    };
    let checkpoint = args.checkpoint.as_ref().map(read).transpose()?;
    let verified = async {
        anyhow::Ok(match (&args.bundle, &checkpoint) {
            (Some(path), _) => turnseal::verify_bundle(path, key.as_ref()).await?,
            (_, Some(signed)) => {
                context.store.open_untouched()?.verify_against(signed, key.as_ref()).await?
            }
            _ => context.store.open_untouched()?.verify_with(key.as_ref()).await?,
        })
    };
    let verification = verified.await.or_else(|error| match error.downcast_ref() {
        Some(turnseal::Error::Store(StoreError::Damaged(damage))) => {
            Ok(Verification::from((**damage).clone()))
        }
        _ => Err(error),
    })?;
    let verification =
        if args.allow_erasures { verification.allowing_erasures() } else { verification };
    let mut subject = match (&args.bundle, verification.ok && args.strict) {
        (Some(_), _) => Subject::Bundle,
        (_, true) => Subject::SoundStore,
        _ => Subject::Store,
    };
    let mut verification = if args.strict { verification.strict() } else { verification };
    if args.sources && verification.ok {
        subject = Subject::Sources;
        verification = context.store.open(IfAbsent::Fail)?.verify_sources(verification).await?;
    }
    if args.bundle.is_none() {
        verification.coverage.unimported_files = coverage::unimported_files(context);
    }
    let out = &mut context.out;
    let printed = match context.json {
        true => out.json_lines([&verification]),
        false => report(&verification, args.roots, subject, out),
    };
    let status = verdict(printed.and_then(|()| out.flush()), verification.ok)?;
    // The notes above cover the other gaps.
    if verification.coverage.unimported_files > 0 {
        warn("coverage", coverage::describe(&verification.coverage));
    }
    Ok(status)
}
