//! `turnseal restore`

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use turnseal::AgentFolders;
use turnseal::ingest::{Destination, Omission, Restoration, Restored, Transfer};
use turnseal::store::IfAbsent;

use crate::context::{Context, Status};
use crate::flags::rules::RulesArgs;
use crate::flags::session::SessionArgs;
use crate::output::{note, safe, say, warning};
use crate::render::{GREEN, PLAIN, RED, words};
use crate::store::agent_folders;

#[derive(clap::Args)]
#[command(
    after_help = "Subagents and side files come too. A file that exists is never overwritten.\n\
    Afterwards, `claude --resume ID` or `codex resume ID` takes the session up again.\n\
    With --cwd or --as, it prints what was not carried and the command that resumes the session.\n\
    Example: turnseal restore 3f2a --as codex --cwd ."
)]
pub(crate) struct Args {
    #[command(flatten)]
    session: SessionArgs,
    /// Treat DIR as the home directory, and restore into DIR/.claude, DIR/.codex and so on
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
    /// Let the session go on in DIR, such as a checkout that has moved
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Copy the conversation for claude-code, codex, opencode or pi, with secrets masked
    #[arg(long = "as", value_name = "AGENT", value_parser = agent)]
    agent: Option<String>,
}

fn agent(name: &str) -> Result<String, String> {
    let choices = || format!("choose from {}", Vec::from_iter(Destination::agents()).join(", "));
    Destination::agent_called(name).map(str::to_owned).ok_or_else(choices)
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    let folders =
        args.to.as_deref().map_or_else(agent_folders, |home| Ok(AgentFolders::within(home)))?;
    if args.agent.is_some() || args.cwd.is_some() {
        return transfer(args, &folders, context).await;
    }
    let recorder = context.store.open(IfAbsent::Fail)?;
    let files = recorder.restore(&args.session.session, args.session.view(None), &folders).await?;
    if context.json {
        context.out.json_lines(&files)?;
    } else {
        print_files(&files, context)?;
        context.out.flush()?;
    }
    warn_of_changes(&files);
    Ok(status(&files))
}

async fn transfer(args: Args, folders: &AgentFolders, context: &mut Context) -> Result<Status> {
    // The copy goes to another model, so `--json` does not unmask it.
    if args.agent.is_some() && !context.no_mask {
        context.store.masking = Some(RulesArgs::usual().load()?);
    }
    let mut to = Destination::default();
    (to.agent, to.cwd) = (args.agent, args.cwd.as_deref().map(as_agents_name_it).transpose()?);
    let (recorder, view) = (context.store.open(IfAbsent::Fail)?, args.session.view(None));
    let done = match recorder.transfer(&args.session.session, view, folders, &to).await {
        // Its usual hint is about a session's files, and would mislead.
        Err(error @ turnseal::Error::NoSuchSource { .. }) => bail!("{error}"),
        done => done?,
    };
    if context.json {
        context.out.json(&done)?;
    } else {
        print_transfer(&done, context)?;
    }
    context.out.flush()?;
    if done.session == done.source {
        warn_of_changes(&done.files);
    }
    if !Path::new(&done.cwd).is_dir() {
        warning!("{} is not a folder here; --cwd names another", done.cwd);
    }
    if args.to.is_some() {
        note!("the agent finds it only with that folder as its home");
    }
    Ok(status(&done.files))
}

/// Agents file a session under the real path of its folder.
fn as_agents_name_it(folder: &Path) -> Result<String> {
    ensure!(folder.is_dir() || !folder.exists(), "{} is not a folder", folder.display());
    let path = match folder.canonicalize() {
        Ok(real) if cfg!(unix) => real,
        _ => std::path::absolute(folder)?.components().collect(),
    };
    path.into_os_string().into_string().map_err(|path| anyhow!("{} is not UTF-8", path.display()))
}

fn print_files(files: &[Restoration], context: &mut Context) -> Result<()> {
    for file in files {
        let (style, verdict) = match file.outcome {
            Restored::Written => (GREEN, "restored "),
            Restored::Identical => (PLAIN, "identical"),
            Restored::Continued => (PLAIN, "continued"),
            _ => (RED, "differs  "),
        };
        context.out.text(style, verdict)?;
        say!(context.out, "  {}", safe::line(&file.path.to_string_lossy()))?;
    }
    Ok(())
}

fn print_transfer(done: &Transfer, context: &mut Context) -> Result<()> {
    print_files(&done.files, context)?;
    if done.session != done.source {
        let (fork, source) = (done.session.short(), safe::line(done.source.short()));
        let calls = if done.as_text { ", with tool calls as text" } else { "" };
        let secrets = if done.masked { " and secrets masked" } else { "" };
        say!(context.out, "Session {fork} is a fork of {source}{calls}{secrets}.")?;
    }
    if !done.not_carried.is_empty() {
        let each = done.not_carried.iter().map(|(what, count)| omitted(*what, *count));
        say!(context.out, "Not carried: {}.", Vec::from_iter(each).join(", "))?;
    }
    for way in &done.resume {
        let note = way.note.map(|note| format!(" ({note})")).unwrap_or_default();
        say!(context.out, "\nTo resume it in {}{note}:", way.client)?;
        say!(context.out, "  {}", safe::line(&way.command))?;
    }
    Ok(())
}

fn omitted(what: Omission, count: u64) -> String {
    let (before, noun, after) = match what {
        Omission::OlderMessages => ("the oldest ", "step", " (to fit a model's context)"),
        Omission::CutTexts => ("the middle of ", "long text", ""),
        Omission::Reasoning => ("", "passage", " of reasoning"),
        Omission::Attachments => ("", "attachment", ""),
        Omission::Subagents => ("the steps of ", "subagent", ""),
        Omission::SubagentSteps => ("", "step", " of subagents"),
        Omission::SideFiles => ("", "side file", ""),
        Omission::UndoneTurns => ("", "undone turn", ""),
        Omission::Notices => ("", "notice", ""),
        Omission::DamagedRecords => ("", "damaged record", ""),
        Omission::EarlierSessions => ("", "earlier session", " that the store lacks"),
        _ => ("", "other item", ""),
    };
    format!("{before}{}{after}", words::count(count, noun))
}

fn warn_of_changes(files: &[Restoration]) {
    for file in files.iter().filter(|file| !file.original && file.outcome == Restored::Written) {
        warning!(
            "{} is not the original: text in it is masked, or records are forgotten or lost",
            file.path.display()
        );
    }
}

fn status(files: &[Restoration]) -> Status {
    let differing = files.iter().filter(|file| file.outcome == Restored::Differs).count();
    if differing == 0 {
        return Status::Success;
    }
    let differing = words::count(differing as u64, "file");
    warning!("left {differing} with other content alone; use --to DIR to restore elsewhere");
    Status::Finding
}
