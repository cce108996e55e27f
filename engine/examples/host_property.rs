//! A property test of a host: whatever its model says, and wherever the host gives up, the session
//! is left with nothing open. Run it with `cargo test -p turnseal --example host_property`.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use turnseal::testkit::turn_content;
use turnseal::{Event, Recorder, SessionId, TurnStatus};

/// The host under test: it relays its model's events, and may fall over after any of them.
async fn relay(
    recorder: &Recorder,
    session: &SessionId,
    model: &[Event],
    falls_at: usize,
) -> turnseal::Result<()> {
    let mut writer = recorder.lock(session).await?;
    let mut turn = writer.begin("Go").await?;
    for event in model.iter().take(falls_at) {
        turn.record(event.clone()).await?;
    }
    if falls_at >= model.len() { turn.finish().await } else { Ok(()) }
}

#[cfg_attr(test, test)]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let turns = vec((turn_content(), 0..12_usize), 1..4);
    TestRunner::deterministic().run(&turns, |turns| {
        runtime.block_on(async {
            let (recorder, session) = (Recorder::in_memory()?, "s".parse()?);
            for (model, falls_at) in &turns {
                relay(&recorder, &session, model, *falls_at).await?;
            }
            recorder.lock(&session).await?.unlock().await?;

            let stored = recorder.session("s").await?.page(None, 30).await?.turns;
            prop_assert_eq!(stored.len(), turns.len());
            for (turn, (model, falls_at)) in stored.iter().zip(&turns) {
                prop_assert_eq!(turn.status == TurnStatus::Interrupted, *falls_at < model.len());
                prop_assert!(turn.items.iter().all(|entry| !entry.item.status.is_open()));
            }
            Ok(())
        })
    })?;
    Ok(())
}
