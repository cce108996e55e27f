//! `turnseal status`

use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context as _, Result};
use serde::Deserialize;
use turnseal::reports::CurrentUsage;
use turnseal::store::IfAbsent;
use turnseal::{Filter, ImportOptions, Recorder, Timestamp, UsageRow};

use super::usage::dollars;
use crate::context::{Context, Status};
use crate::input::decoded;
use crate::output::{say, warning};
use crate::refresh::{add_sources, import_new, rules_for};
use crate::store::agent_folders;
use crate::{config, dates};

const AGENT: &str = "claude-code";
/// How long the files of other sessions may go without an import.
const STALE_AFTER: Duration = Duration::from_secs(60);
const INPUT_BYTES_MAX: u64 = 1 << 20;

#[derive(clap::Args)]
#[command(
    after_help = r#"For Claude Code's settings.json: "statusLine": {"type": "command", "command": "turnseal status"}
It imports what the session has gained, and once a minute all else that is new.
Example: turnseal status 3f2a"#
)]
pub(crate) struct Args {
    /// An id, a native id, or a unique prefix of either [default: the one in Claude Code's JSON on standard input]
    session: Option<String>,
}

/// What Claude Code gives its status line.
#[derive(Default, Deserialize)]
struct Input {
    session_id: Option<String>,
    transcript_path: Option<PathBuf>,
}

impl Input {
    fn read() -> Result<Self> {
        let mut text = String::new();
        if !std::io::stdin().is_terminal() {
            decoded(std::io::stdin())
                .take(INPUT_BYTES_MAX)
                .read_to_string(&mut text)
                .context("standard input")?;
        }
        match text.trim() {
            "" => Ok(Self::default()),
            text => serde_json::from_str(text)
                .context("standard input is not the JSON of a status line"),
        }
    }
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    let input = if args.session.is_some() { Input::default() } else { Input::read()? };
    let (recorder, now) =
        (context.store.impatient().open(IfAbsent::Create)?, SystemTime::now().into());
    let imported = import(&recorder, input.transcript_path.as_deref(), now, context).await;
    let is_current =
        imported.inspect_err(|error| warning!("cannot import first: {error:#}")).is_ok();
    if let Some(session) = &args.session {
        recorder.resolve(session).await?;
    }
    let mut filter = Filter::from(args.session.or(input.session_id).as_deref());
    filter.agent = Some(AGENT.to_owned());
    let prices = config::prices(std::env::var_os("TURNSEAL_PRICES").map(Into::into))?;
    let current = recorder.current_usage(&filter, now, dates::zone(), &prices).await?;
    match context.json {
        true => context.out.json_lines([&current])?,
        false => say!(
            context.out,
            "{}{}",
            line(&current, filter.session.is_some(), now),
            if is_current { "" } else { " (not up to date)" }
        )?,
    }
    Ok(Status::Success)
}

async fn import(
    recorder: &Recorder,
    transcript: Option<&Path>,
    now: Timestamp,
    context: &Context,
) -> Result<()> {
    let (roots, inbox) = (context.store.sources()?.roots(), context.store.inbox()?);
    if let Some(transcript) = transcript {
        let mut options = ImportOptions::default();
        options.mask = rules_for(transcript, &roots, &inbox)?;
        recorder.import_grown(transcript, options).await?;
    }
    let folders = agent_folders()?;
    let folder = folders.of(AGENT).map(|folder| folder.join("projects"));
    let Some(folder) = folder.filter(|folder| folder.exists()) else { return Ok(()) };
    match roots
        .iter()
        .filter(|root| folder.starts_with(&root.path))
        .map(|root| root.imported_at)
        .max()
    {
        Some(at) if at.after(STALE_AFTER) > now => return Ok(()),
        Some(_) => {}
        // Other commands take a store with no other source for all that this machine has.
        None if roots.is_empty() => add_sources(context, &folders.session_folders(), true)?,
        None => add_sources(context, &[folder], false)?,
    }
    import_new(recorder, context).await.map(drop)
}

fn line(current: &CurrentUsage, has_session: bool, now: Timestamp) -> String {
    let cost = |row: &Option<UsageRow>| match row {
        None => dollars(Some(0.0), 2),
        Some(row) if row.cost.is_some() && row.unpriced.tokens > 0 => dollars(row.cost, 2) + "+",
        Some(row) => dollars(row.cost, 2),
    };
    let session = has_session.then(|| format!("session {} · ", cost(&current.session)));
    let minutes =
        current.window_ends_at.map(|end| end.millis().abs_diff(now.millis()).div_ceil(60_000));
    let left = minutes.map(|minutes| format!(", {}h {:02}m left", minutes / 60, minutes % 60));
    format!(
        "{}today {} · 5h {}{}",
        session.unwrap_or_default(),
        cost(&current.day),
        cost(&current.window),
        left.unwrap_or_default()
    )
}
