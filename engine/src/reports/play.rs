//! Turning a session into a script that imitates its agent, to test a host or an editor against.

use std::cmp::Ordering;
use std::collections::HashMap;

use turnseal_core::{Entry, Outcome};
use turnseal_formats::play::{Script, Take};
use turnseal_log::Damage;
use turnseal_projections::TurnStatus;

use crate::Result;
use crate::read::Session;

/// Makes a script for a [`StandIn`](crate::play::StandIn) from the turns that ran and were not
/// undone. Also returns the records that could not be read. Given an event and its turn's number,
/// from 1, `place` says whether the event lies before, within or after the part to play.
pub async fn script(
    session: &Session,
    place: impl Fn(&Entry, usize) -> Ordering,
) -> Result<(Script, Vec<Damage>)> {
    let heads = session.outline();
    let played = heads.iter().enumerate().filter(|(_, head)| !head.undone);
    let runs: HashMap<_, _> = played
        .flat_map(|(turn, head)| {
            head.runs.iter().map(move |run| (*run.start(), (turn, *run.end())))
        })
        .collect();
    let mut takes: Vec<Take> = heads.iter().map(|_| Take::default()).collect();
    let (mut events, mut run) = (session.conversation(), None);
    while let Some(batch) = events.next().await? {
        for entry in batch.into_iter().map(|event| event.entry) {
            let Some((turn, last)) = runs.get(&entry.address).copied().or(run) else {
                continue;
            };
            run = (entry.address < last).then_some((turn, last));
            let place = place(&entry, turn + 1);
            takes[turn].push(entry, place);
        }
    }
    let summary = session.summary();
    // Under the agent's own id, a recording of the replay would join the real session.
    let name = format!("replay-{}", summary.id);
    let model = summary.models.first().map(String::as_str);
    let mut script = Script::new(&name, summary.cwd.as_deref(), model);
    for (take, head) in takes.into_iter().zip(heads) {
        let mut head = head.clone();
        head.settle();
        let outcome = match head.status {
            _ if head.started.is_none() && head.status != TurnStatus::Failed => continue,
            TurnStatus::Completed => Outcome::Completed,
            TurnStatus::Failed => Outcome::Failed,
            TurnStatus::Cancelled => Outcome::Cancelled,
            _ => Outcome::Interrupted,
        };
        script.push(take, outcome, head.failure);
    }
    Ok((script, events.lost().to_vec()))
}
