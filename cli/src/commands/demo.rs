//! `turnseal demo`

use std::sync::Arc;

use anyhow::{Context as _, Result};
use turnseal::Recorder;

use crate::context::{Context, Status};
use crate::output::say;
use crate::render::BOLD;
use crate::replay::pace::{Options, parse_speed};
use crate::replay::terminal;
use crate::report::{import, verification};

/// An invented session, as an agent would have written it.
const SAMPLE: &[u8] = include_bytes!("demo.jsonl");

#[derive(clap::Args)]
#[command(after_help = "It does not read your sessions or touch your store.\n\
    Example: turnseal demo")]
pub(crate) struct Args {
    /// How many times faster than recorded [default: 1 on a terminal, else no waiting]
    #[arg(long, value_name = "N", value_parser = parse_speed)]
    speed: Option<f64>,
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let file = scratch.path().join("sample.jsonl");
    std::fs::write(&file, SAMPLE).with_context(|| format!("cannot write {}", file.display()))?;
    let recorder = Recorder::open(scratch.path().join("store"))?;
    let report = recorder.import(&[file], Arc::default()).await?;
    let summary = recorder.list().await?.sessions.pop().context("the sample gave no session")?;
    let verification = recorder.verify().await?;

    let out = &mut context.out;
    if context.json {
        out.json_lines([
            serde_json::json!({ "import": report, "summary": summary, "verify": verification }),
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
        say!(
            out,
            "\nThat store was temporary. `turnseal import` does the same for your own sessions."
        )?;
    }
    Ok(if verification.ok { Status::Success } else { Status::Finding })
}
