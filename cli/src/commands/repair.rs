//! `turnseal repair` and `turnseal backup`

use std::path::PathBuf;

use anyhow::Result;
use turnseal::store::IfAbsent;

use crate::config::keys_folder;
use crate::context::{Context, Status, verdict};
use crate::flags::sign_off::order_by;
use crate::output::{Output, safe, say};
use crate::render::words::count;
use crate::render::{GREEN, PLAIN, RED, YELLOW};
use crate::report::import::WITHHELD;
use crate::report::verification;
use crate::store::agent_folders;

#[derive(clap::Args)]
#[command(
    after_help = "It mends what a CRC or the agent's own file can put right, moves other damaged bytes to the\n\
    store's `torn` folder, records what is lost, imports that again if it can, and rebuilds the index.\n\
    The exit status is 1 if something stays lost, or if the store was rewritten.\n\
    Example: turnseal repair"
)]
pub(crate) struct RepairArgs {
    /// More places to look for the lost sessions' files, beside the usual ones
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
}

#[derive(clap::Args)]
#[command(
    after_help = "Writers can go on meanwhile. The copy is a store: use it with --store DIR.\n\
    Example: turnseal backup /mnt/backups/2026-12-01"
)]
pub(crate) struct BackupArgs {
    /// A new or empty folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub(crate) async fn repair(mut args: RepairArgs, context: &mut Context) -> Result<Status> {
    if let Some(absent) = args.paths.iter().find(|path| !path.exists()) {
        anyhow::bail!(
            "there is no {}; name the agents' files or folders, or none",
            absent.display()
        );
    }
    args.paths.extend(agent_folders().map(|folders| folders.session_folders()).unwrap_or_default());
    context.store.salvage().await?;
    let repair = context.store.open(IfAbsent::Fail)?.repair(&args.paths, &order_by(None)).await?;
    let printed = match context.json {
        true => context.out.json_lines([&repair]),
        false => print(&repair, &mut context.out),
    };
    let is_unhealed = |problem: &turnseal::integrity::Problem| {
        let session = problem.session.as_deref().filter(|name| !name.starts_with('/'));
        session.is_none_or(|name| repair.unhealed.iter().any(|id| id.as_str() == name))
    };
    verdict(printed, repair.verification.ok && !repair.lost.iter().any(is_unhealed))
}

fn print(repair: &turnseal::ingest::Repair, out: &mut Output) -> Result<()> {
    for (style, label, problems) in [(GREEN, "mended", &repair.mended), (RED, "lost", &repair.lost)]
    {
        for problem in problems {
            out.line(style, format_args!("{label}: {}", safe::line(&problem.message)))?;
        }
    }
    if repair.healed_files > 0 {
        out.line(
            GREEN,
            format_args!("healed: {} imported again", count(repair.healed_files, "file")),
        )?;
    }
    for session in &repair.unhealed {
        let text =
            "no file was found to bring back what it lost; `turnseal repair PATH` looks in PATH";
        let text = if repair.withheld.contains(session) { WITHHELD } else { text };
        out.line(YELLOW, format_args!("note: {}: {text}", safe::line(session.as_str())))?;
    }
    out.line(PLAIN, "Rebuilt the index.")?;
    verification::print(&repair.verification, false, out)
}

pub(crate) async fn backup(args: BackupArgs, context: &mut Context) -> Result<Status> {
    let is_on_disk = context.store.database().is_none();
    let verification = context.store.open_untouched()?.backup(&args.folder).await?;
    let out = &mut context.out;
    let mut print = || {
        if context.json {
            return out.json_lines([&verification]);
        }
        say!(out, "Copied the store to {}.", safe::line(&args.folder.to_string_lossy()))?;
        if let Some(keys) = keys_folder().filter(|keys| keys.exists() && is_on_disk) {
            say!(
                out,
                "Its keys are not in the copy; they are in {}.",
                safe::line(&keys.to_string_lossy())
            )?;
        }
        verification::print(&verification, false, out)
    };
    verdict(print(), verification.ok)
}
