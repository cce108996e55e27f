//! `turnseal replay`. It prints what was recorded, and never runs it.

mod agent;

use std::collections::HashMap;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::time::Instant;
use turnseal::store::IfAbsent;
use turnseal::{Entry, Event, Seq, Session, Timestamp};

use super::{Context, SessionArgs, Status, report_damage};
use crate::output::{Output, warn};
use crate::render::player::Player;
use crate::render::transcript::Printer;
use crate::render::words;

const WAIT_SECONDS_DEFAULT: f64 = 1.5;
/// A shorter wait is saved up, as a timer cannot keep it.
const SLEEP_MIN: Duration = Duration::from_millis(4);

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

#[derive(clap::Args, Default)]
pub(super) struct Options {
    /// How many times faster than recorded; 0 does not wait at all
    #[arg(long, value_name = "N", default_value = "1", value_parser = parse_speed)]
    speed: f64,
    /// Start at POINT
    #[arg(long, value_name = "POINT")]
    from: Option<Point>,
    /// Stop after POINT
    #[arg(long, value_name = "POINT")]
    to: Option<Point>,
    /// Cut recorded waits to this many seconds, before --speed applies
    #[arg(long, value_name = "SECONDS", default_value_t = WAIT_SECONDS_DEFAULT, value_parser = parse_amount)]
    max_wait: f64,
    /// Wait for Enter before each turn, not for the clock
    #[arg(long)]
    step: bool,
    /// Add tool output and reasoning, and cut nothing short
    #[arg(long)]
    full: bool,
}

impl Options {
    pub(super) fn at_speed(speed: f64) -> Self {
        Self { speed, max_wait: WAIT_SECONDS_DEFAULT, ..Self::default() }
    }
}

fn parse_amount(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|amount| *amount >= 0.0).ok_or("give a number that is not negative")
}

pub(super) fn parse_speed(text: &str) -> Result<f64, &'static str> {
    parse_amount(text.trim_end_matches('x'))
        .map(|speed| if speed == 0.0 { f64::INFINITY } else { speed })
}

#[derive(Clone, Copy)]
enum Point {
    Record(Seq),
    Turn(usize),
    Time(Timestamp),
}

impl FromStr for Point {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        (text.parse().ok().map(Self::Record))
            .or_else(|| text.strip_prefix('t')?.parse().ok().map(Self::Turn))
            .or_else(|| text.parse().ok().map(Self::Time))
            .ok_or("give a sequence number (120), a turn (t3) or an RFC 3339 time")
    }
}

impl Point {
    /// How an event of turn number `turn` lies to this point.
    fn compare(self, entry: &Entry, turn: usize) -> std::cmp::Ordering {
        match self {
            Self::Record(seq) => entry.address.seq.cmp(&seq),
            Self::Turn(number) => turn.cmp(&number),
            Self::Time(at) => entry.at.cmp(&at),
        }
    }
}

pub(super) async fn run(args: Args, context: &mut Context) -> Result<Status> {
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

pub(super) async fn play(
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
        warn("note", "nothing to play");
    }
    Ok(report_damage(events.lost(), session.summary().damaged))
}

/// Keeps the recorded pace.
struct Clock {
    speed: f64,
    wait_max: f64,
    /// Recorded times can run backwards, so waits count from the latest so far.
    latest: Option<Timestamp>,
    due: Instant,
}

impl Clock {
    fn new(options: &Options) -> Self {
        let speed = if options.step { f64::INFINITY } else { options.speed };
        Self { speed, wait_max: options.max_wait, latest: None, due: Instant::now() }
    }

    async fn wait_for(&mut self, entry: &Entry, out: &mut Output) -> Result<()> {
        // Its time is that of the import.
        if matches!(entry.event, Event::SourceOpened(_)) {
            return Ok(());
        }
        let gap = self.latest.map_or(0, |latest| entry.at.millis() - latest.millis());
        self.latest = self.latest.max(Some(entry.at));
        if let Some(due) = self.due_after(gap) {
            out.flush()?;
            tokio::time::sleep_until(due).await;
        }
        Ok(())
    }

    /// When a recorded wait is over, unless that is too soon to sleep until.
    fn due_after(&mut self, gap_millis: i64) -> Option<Instant> {
        let seconds = (gap_millis as f64 / 1e3).min(self.wait_max) / self.speed;
        let (wait, now) =
            (Duration::try_from_secs_f64(seconds).unwrap_or_default(), Instant::now());
        self.due = self.due.max(now - SLEEP_MIN).checked_add(wait).unwrap_or(now);
        (self.due > now + SLEEP_MIN).then_some(self.due)
    }
}
