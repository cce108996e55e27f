//! Undoing turns. It runs as a task, so that a caller who gives up cannot part the files from the
//! conversation.

use std::sync::Arc;

use serde_json::Value;
use turnseal_core::{Event, Snapshot};
use turnseal_projections::Lifecycle;

use super::pipe::Pipe;
use super::snapshots::WorkingTree;
use super::start::interruption;
use crate::Result;

/// `files` is a working tree, with the id of the tree to go back to.
pub(super) async fn rewind(
    pipe: Arc<Pipe>,
    from: String,
    files: Option<(WorkingTree, String)>,
) -> Result<()> {
    let mut events = vec![Event::TurnsUndone { from }];
    if let Some((tree, before)) = files {
        // The files that are about to be replaced can be got back.
        let now = tree.snapshot().await?;
        pipe.push([Event::Snapshot(now.clone())])?;
        pipe.flush().await?;
        tree.restore(&before).await?;
        events.push(Event::Snapshot(Snapshot { tree: before, ..now }));
    }
    let decide = |session: &Lifecycle| {
        let forget =
            |runner: &String| Event::RunnerState { runner: runner.clone(), state: Value::Null };
        let threads = session.runner_states().keys().map(forget).collect();
        [interruption(session), events.clone(), threads].concat()
    };
    pipe.commit(decide, |_| ()).await
}
