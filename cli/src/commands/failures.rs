//! `turnseal failures`

use anyhow::Result;
use serde_json::json;
use turnseal::{Failure, TurnStatus};

use super::{Context, Status};
use crate::filter::FilterArgs;
use crate::output::warn;
use crate::render::table::table;
use crate::render::words;

pub(super) async fn run(filter: FilterArgs, context: &mut Context) -> Result<Status> {
    let turns = context.store.open_or_empty()?.troubled_turns(&filter.of(None)?).await?;
    if context.json {
        context.out.json_lines(turns.iter().map(|(session, head)| {
            let (at, reason) = (head.started.map(|(_, at)| at), head.failure.as_ref().map(Failure::reason));
            json!({"session": session, "turn": head.id, "seq": head.first.seq, "at": at, "status": head.status,
                "reason": reason, "failure": head.failure})
        }))?;
    } else if turns.is_empty() {
        warn("note", "no turn has failed, been interrupted or held anything odd");
    } else {
        let rows = turns.iter().map(|(session, head)| {
            let cause = match (&head.failure, head.status) {
                (Some(failure), _) => failure.notice().unwrap_or_else(|| failure.reason()),
                (None, TurnStatus::Failed | TurnStatus::Interrupted) => String::new(),
                (None, _) => "an error, an unknown item, or no reply at all".to_owned(),
            };
            let at = head.started.map(|(_, at)| words::second(at)).unwrap_or_default();
            [
                at,
                session.short().to_owned(),
                head.first.seq.to_string(),
                words::name(&head.status),
                cause,
            ]
        });
        table(&mut context.out, ["TIME", "SESSION", ">SEQ", "STATUS", "CAUSE"], rows)?;
    }
    Ok(Status::Success)
}
