//! `turnseal tail`

use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use turnseal::live::Tail;
use turnseal::read::TrackEntry;
use turnseal::store::IfAbsent;
use turnseal::{Seq, SessionId};

use crate::context::{Context, Status};
use crate::flags::rules::MaskArgs;
use crate::live::hooks::keep_collecting;
use crate::output::note;
use crate::render::feed::Feed;

/// How often the hooks' inbox is looked at, in case no `watch` empties it.
const INBOX_TICK: Duration = Duration::from_millis(50);

#[derive(clap::Args)]
#[command(
    after_help = "It shows what reaches the store: through `turnseal watch`, `record`, `hook`, `import` or `append`.\n\
    Example: turnseal tail 3f2a"
)]
pub(crate) struct Args {
    /// An id, a native id, or a unique prefix of either [default: every session]
    session: Option<String>,
    /// Start at record SEQ of the session, not at its end
    #[arg(long, value_name = "SEQ", requires = "session")]
    from: Option<Seq>,
    /// Add tool output and reasoning, and cut nothing short
    #[arg(long)]
    full: bool,
}

#[derive(Serialize)]
struct Row<'a> {
    session: &'a SessionId,
    #[serde(flatten)]
    entry: &'a TrackEntry,
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    let (recorder, inbox) = (context.store.open(IfAbsent::Create)?, context.store.inbox()?);
    let (mut tail, mask) = (recorder.tail().await?, MaskArgs::usual().rules()?);
    let following = match &args.session {
        Some(query) => match tail.narrow(query, args.from).await? {
            Some(session) => format!("following session {}", session.short()),
            None => {
                format!("no session matches `{query}` yet; waiting for one with exactly that id")
            }
        },
        None => "following every session".to_owned(),
    };
    note!("{following}; Ctrl-C stops");
    tokio::select! {
        failed = print(tail, Feed::new(args.full), context) => failed,
        never = keep_collecting(&recorder, &inbox, mask.as_ref(), INBOX_TICK) => match never {},
    }
}

async fn print(mut tail: Tail, mut feed: Feed, context: &mut Context) -> Result<Status> {
    loop {
        while let Some((session, entries)) = tail.take().await? {
            if context.json {
                context
                    .out
                    .json_lines(entries.iter().map(|entry| Row { session: &session, entry }))?;
            } else {
                feed.print(&session, entries, &mut context.out)?;
            }
            context.out.flush()?;
        }
        tail.wait().await;
    }
}
