//! `turnseal events`

use anyhow::Result;
use turnseal::Seq;
use turnseal::read::TrackEntry;
use turnseal::store::IfAbsent;

use crate::context::{Context, Status};
use crate::output::{Output, note, safe};
use crate::render::{DIM, PLAIN, words};
use crate::report::coverage::report_damage;

#[derive(clap::Args)]
#[command(after_help = "It lists the events of every file and version, in the order of the log.\n\
    Example: turnseal events 3f2a --json")]
pub(crate) struct Args {
    /// An id, a native id, or a unique prefix of either
    session: String,
    /// Start at record SEQ
    #[arg(long, value_name = "SEQ", default_value_t = 0, hide_default_value = true)]
    from: Seq,
    /// Stop after record SEQ
    #[arg(long, value_name = "SEQ")]
    to: Option<Seq>,
}

pub(crate) async fn run(args: Args, context: &mut Context) -> Result<Status> {
    let session = context.store.open(IfAbsent::Fail)?.session(&args.session).await?;
    let (mut events, wanted) = (session.events(), args.from..=args.to.unwrap_or(Seq::MAX));
    if wanted.is_empty() || args.from >= session.summary().records {
        let last = session.summary().records.saturating_sub(1);
        note!("no record is in that range; the session's go from 0 to {last}");
    }
    while let Some(batch) = events.next().await? {
        let mut batch = batch.iter().filter(|event| wanted.contains(&event.entry.address.seq));
        if context.json {
            context.out.json_lines(batch)?;
        } else {
            batch.try_for_each(|event| line(event, &mut context.out))?;
        }
    }
    Ok(report_damage(events.lost(), session.summary().damaged))
}

fn line(TrackEntry { entry, .. }: &TrackEntry, out: &mut Output) -> Result<()> {
    let mut fields = serde_json::to_value(&entry.event)?;
    let kind =
        fields.as_object_mut().and_then(|fields| fields.shift_remove("type")).unwrap_or_default();
    let start = format!("{:>6}  {}  ", entry.address.seq, words::second(entry.at));
    out.text(DIM, &start)?;
    let rest = format!("{:<15}  {fields}", kind.as_str().unwrap_or(""));
    out.line(
        PLAIN,
        safe::fit(safe::line(&rest), out.width.map(|width| width.saturating_sub(start.len()))),
    )
}
