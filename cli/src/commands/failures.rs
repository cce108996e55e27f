//! `turnseal failures`

use anyhow::Result;
use turnseal::TurnStatus;

use crate::context::{Context, Status};
use crate::flags::filter::FilterArgs;
use crate::render::table::table;
use crate::render::words;
use crate::report::coverage::{note_nothing, report_damage};

pub(crate) async fn run(filter: FilterArgs, context: &mut Context) -> Result<Status> {
    let found = context.store.open_or_empty()?.troubled_turns(&filter.of(None)?).await?;
    if context.json {
        context.out.json_lines(&found.rows)?;
    } else if found.rows.is_empty() {
        note_nothing("turn has failed, been interrupted or held anything odd", found.hidden);
    } else {
        let rows = found.rows.iter().map(|turn| {
            let cause = match (&turn.failure, turn.status) {
                (Some(failure), _) => failure.notice().unwrap_or_else(|| failure.reason()),
                (None, TurnStatus::Failed | TurnStatus::Interrupted) => String::new(),
                (None, _) => "an error, an unknown item, or no reply at all".to_owned(),
            };
            let at = turn.at.map(words::second).unwrap_or_default();
            let session = turn.session.short().to_owned();
            [at, session, turn.seq.to_string(), words::name(&turn.status), cause]
        });
        table(&mut context.out, ["TIME", "SESSION", ">SEQ", "STATUS", "CAUSE"], rows)?;
    }
    Ok(report_damage(&[], found.damaged))
}
