//! `turnseal replay`. It prints what was recorded, and never runs it.

use anyhow::{Result, ensure};
use turnseal::store::IfAbsent;

use crate::context::{Context, Status};
use crate::flags::session::SessionArgs;
use crate::render::words;
use crate::replay::agent;
use crate::replay::pace::{Options, Point};
use crate::replay::terminal::play;

#[derive(clap::Args)]
#[command(
    after_help = "A POINT is a record's sequence number (120), a turn (t3) or an RFC 3339 time.\n\
    Example: turnseal replay 3f2a --from t2 --speed 4"
)]
pub(crate) struct Args {
    #[command(flatten)]
    session: SessionArgs,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    agent: agent::Args,
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    let mut view = args.session.view(None);
    view.prefers_recording = true;
    let session =
        context.store.open(IfAbsent::Fail)?.session_in(&args.session.session, view).await?;
    let (turns, records) = (session.summary().turns, session.summary().records);
    match args.options.from {
        Some(Point::Turn(turn)) => {
            ensure!(turn as u64 <= turns, "--from: the session has {}", words::count(turns, "turn"))
        }
        Some(Point::Record(seq)) => {
            ensure!(seq < records, "--from: the session has {}", words::count(records, "record"))
        }
        _ => {}
    }
    let Args { options, agent, .. } = &args;
    match agent.protocol {
        Some(protocol) => agent::play(session, protocol, agent, options, &mut context.out).await,
        None => play(&session, options, context.json, &mut context.out).await,
    }
}
