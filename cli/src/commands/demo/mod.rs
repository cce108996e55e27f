//! `turnseal demo`

mod repository;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use turnseal::Recorder;

use crate::context::{Context, Status};
use crate::output::{safe, say, warning};
use crate::render::BOLD;
use crate::replay::pace::{Options, parse_speed};
use crate::replay::terminal;
use crate::report::{import, verification};
use crate::store::data_folder;

/// An invented session, as an agent would have written it.
const SAMPLE: &str = include_str!("../demo.jsonl");
/// The folder that it names.
const PROJECT: &str = "/home/dev/tides";

#[derive(clap::Args)]
#[command(
    after_help = "It keeps its store and a small repository in turnseal-demo in your data directory.\n\
    It does not read your sessions or touch your store.\n\
    Example: turnseal demo"
)]
pub(crate) struct Args {
    /// How many times faster than recorded [default: 1 on a terminal, else no waiting]
    #[arg(long, value_name = "N", value_parser = parse_speed)]
    speed: Option<f64>,
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    let folder = data_folder("turnseal-demo")?;
    let [file, store, project] = ["sample.jsonl", "store", "tides"].map(|name| folder.join(name));
    let recorder = Recorder::open(&store)?;
    let moved = serde_json::to_string(&project).context("the data directory is not UTF-8")?;
    let sample = SAMPLE.replace(PROJECT, &moved[1..moved.len() - 1]);
    std::fs::write(&file, sample).with_context(|| format!("cannot write {}", file.display()))?;
    let has_repository =
        repository::create(&project).inspect_err(|error| warning!("{error:#}")).is_ok();
    let report = recorder.import(&[file], Arc::default()).await?;
    let summary = recorder.list().await?.sessions.pop().context("the sample gave no session")?;
    let verification = recorder.verify().await?;
    let first = match has_repository {
        true => format!("review HEAD~1 -C {}", quoted(&project)),
        false => format!("show {}", summary.id.short()),
    };
    let commands = [&*first, "audit", "serve"]
        .map(|words| format!("turnseal {words} --store {}", quoted(&store)));

    let out = &mut context.out;
    if context.json {
        out.json_lines([
            serde_json::json!({ "import": report, "summary": summary, "verify": verification, "store": store, "commands": commands }),
        ])?;
    } else {
        out.line(BOLD, "% turnseal import sample.jsonl")?;
        import::summarise(&report, None, out)?;
        out.line(BOLD, format_args!("\n% turnseal replay {}", summary.id.short()))?;
        let speed = args.speed.unwrap_or(if out.is_terminal { 1.0 } else { f64::INFINITY });
        let session = recorder.session(summary.id.as_str()).await?;
        terminal::play(&session, &Options::at_speed(speed), false, out).await?;
        out.line(BOLD, "\n% turnseal verify --roots")?;
        verification::print(&verification, true, out)?;
        out.line(BOLD, "\nTry these on the sample:")?;
        commands.iter().try_for_each(|command| say!(out, "  {}", safe::line(command)))?;
        say!(out, "\n`turnseal import` takes in your own sessions.")?;
    }
    Ok(if verification.ok { Status::Success } else { Status::Finding })
}

fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    match shlex::try_quote(&text) {
        Ok(quoted) if !cfg!(windows) => quoted.into_owned(),
        _ => format!("\"{text}\""),
    }
}
