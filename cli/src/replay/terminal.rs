//! Plays a session for a person to read, or as JSON.

use std::collections::HashMap;

use anyhow::Result;
use turnseal::Session;

use super::pace::{Clock, Options};
use crate::context::Status;
use crate::output::{Output, note};
use crate::render::player::Player;
use crate::render::transcript::Printer;
use crate::report::coverage::report_damage;

pub(crate) async fn play(
    session: &Session,
    options: &Options,
    json: bool,
    out: &mut Output,
) -> Result<Status> {
    let outline = session.outline().into_iter().zip(1..);
    let starts: HashMap<_, _> =
        outline.filter_map(|(head, number)| Some((head.started?.0, (number, head)))).collect();
    let mut player = Player::new(Printer::new(out, session.summary(), options.full));
    if !json {
        player.printer.heading(session)?;
    }
    let (mut events, mut clock) = (session.conversation(), Clock::new(options));
    let (mut turn, mut announced) = (None, None);
    while let Some(batch) = events.next().await? {
        for entry in batch.into_iter().map(|event| event.entry) {
            turn = starts.get(&entry.address).or(turn);
            let number = turn.map_or(0, |(number, _)| *number);
            let is_early = options.from.is_some_and(|from| from.compare(&entry, number).is_lt());
            if is_early || options.to.is_some_and(|to| to.compare(&entry, number).is_gt()) {
                player.skip(entry.event);
                continue;
            }
            if !json && !Player::shows(&entry.event) {
                continue;
            }
            let is_new_turn = announced.replace(number) != Some(number);
            if is_new_turn && options.step && clock.latest.is_some() {
                player.end_line()?;
                player.printer.out.flush()?;
                std::io::stdin().read_line(&mut String::new())?;
            }
            clock.wait_for(&entry, player.printer.out).await?;
            if json {
                player.printer.out.json_lines([&entry])?;
                continue;
            }
            if let Some((number, head)) = turn.filter(|_| is_new_turn) {
                player.end_line()?;
                player.printer.turn_rule(*number, head, false)?;
            }
            player.play(entry.event)?;
        }
    }
    player.end_line()?;
    player.printer.out.flush()?;
    if announced.is_none() {
        note!("nothing to play");
    }
    Ok(report_damage(events.lost(), session.summary().damaged))
}
