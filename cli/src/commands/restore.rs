//! `turnseal restore`

use std::path::PathBuf;

use anyhow::Result;
use turnseal::AgentFolders;
use turnseal::ingest::Restored;
use turnseal::store::IfAbsent;

use crate::context::{Context, Status};
use crate::flags::session::SessionArgs;
use crate::output::{safe, say, warning};
use crate::render::{GREEN, PLAIN, RED, words};
use crate::store::agent_folders;

#[derive(clap::Args)]
#[command(
    after_help = "Subagents and side files come too. A file that exists is never overwritten.\n\
    Afterwards, `claude --resume ID` or `codex resume ID` takes the session up again.\n\
    Example: turnseal restore 3f2a"
)]
pub(crate) struct Args {
    #[command(flatten)]
    session: SessionArgs,
    /// Treat DIR as the home directory, and restore into DIR/.claude, DIR/.codex and so on
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    let folders =
        args.to.as_deref().map_or_else(agent_folders, |home| Ok(AgentFolders::within(home)))?;
    let recorder = context.store.open(IfAbsent::Fail)?;
    let files = recorder.restore(&args.session.session, args.session.view(None), &folders).await?;
    if context.json {
        context.out.json_lines(&files)?;
    } else {
        for file in &files {
            let (style, verdict) = match file.outcome {
                Restored::Written => (GREEN, "restored "),
                Restored::Identical => (PLAIN, "identical"),
                _ => (RED, "differs  "),
            };
            context.out.text(style, verdict)?;
            say!(context.out, "  {}", safe::line(&file.path.to_string_lossy()))?;
        }
        context.out.flush()?;
    }
    for file in files.iter().filter(|file| !file.original && file.outcome == Restored::Written) {
        warning!(
            "{} is not the original: text in it is masked, or records are forgotten or lost",
            file.path.display()
        );
    }
    let differing = files.iter().filter(|file| file.outcome == Restored::Differs).count();
    if differing == 0 {
        return Ok(Status::Success);
    }
    let differing = words::count(differing as u64, "file");
    warning!("left {differing} with other content alone; use --to DIR to restore elsewhere");
    Ok(Status::Finding)
}
