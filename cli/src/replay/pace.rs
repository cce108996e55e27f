//! The options of a replay, and the clock that keeps its recorded pace.

use std::str::FromStr;
use std::time::Duration;

use anyhow::Result;
use tokio::time::Instant;
use turnseal::{Entry, Event, Seq, Timestamp};

use crate::output::Output;

const WAIT_SECONDS_DEFAULT: f64 = 1.5;
/// A shorter wait is added to the next, as timers are not that precise.
const SLEEP_MIN: Duration = Duration::from_millis(4);

#[derive(clap::Args, Default)]
pub(crate) struct Options {
    /// How many times faster than recorded; 0 does not wait at all
    #[arg(long, value_name = "N", default_value = "1", value_parser = parse_speed)]
    speed: f64,
    /// Start at POINT
    #[arg(long, value_name = "POINT")]
    pub(crate) from: Option<Point>,
    /// Stop after POINT
    #[arg(long, value_name = "POINT")]
    pub(crate) to: Option<Point>,
    /// Cut recorded waits to this many seconds, before --speed applies
    #[arg(long, value_name = "SECONDS", default_value_t = WAIT_SECONDS_DEFAULT, value_parser = parse_amount)]
    max_wait: f64,
    /// Wait for Enter before each turn, not for the clock
    #[arg(long)]
    pub(crate) step: bool,
    /// Add tool output and reasoning, and cut nothing short
    #[arg(long)]
    pub(crate) full: bool,
}

impl Options {
    pub(crate) fn at_speed(speed: f64) -> Self {
        Self { speed, max_wait: WAIT_SECONDS_DEFAULT, ..Self::default() }
    }
}

fn parse_amount(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|amount| *amount >= 0.0).ok_or("give a number that is not negative")
}

pub(crate) fn parse_speed(text: &str) -> Result<f64, &'static str> {
    parse_amount(text.trim_end_matches('x'))
        .map(|speed| if speed == 0.0 { f64::INFINITY } else { speed })
}

#[derive(Clone, Copy)]
pub(crate) enum Point {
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
    /// Whether `entry`, which is in turn number `turn`, comes before, at or after this point.
    pub(crate) fn compare(self, entry: &Entry, turn: usize) -> std::cmp::Ordering {
        match self {
            Self::Record(seq) => entry.address.seq.cmp(&seq),
            Self::Turn(number) => turn.cmp(&number),
            Self::Time(at) => entry.at.cmp(&at),
        }
    }
}

/// Keeps the recorded pace.
pub(crate) struct Clock {
    speed: f64,
    wait_max: f64,
    /// Recorded times can run backwards, so waits count from the latest so far.
    pub(crate) latest: Option<Timestamp>,
    pub(crate) due: Instant,
}

impl Clock {
    pub(crate) fn new(options: &Options) -> Self {
        let speed = if options.step { f64::INFINITY } else { options.speed };
        Self { speed, wait_max: options.max_wait, latest: None, due: Instant::now() }
    }

    pub(crate) async fn wait_for(&mut self, entry: &Entry, out: &mut Output) -> Result<()> {
        // This event carries the time of the import, not of the session.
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
    pub(crate) fn due_after(&mut self, gap_millis: i64) -> Option<Instant> {
        let seconds = (gap_millis as f64 / 1e3).min(self.wait_max) / self.speed;
        let (wait, now) =
            (Duration::try_from_secs_f64(seconds).unwrap_or_default(), Instant::now());
        self.due = self.due.max(now - SLEEP_MIN).checked_add(wait).unwrap_or(now);
        (self.due > now + SLEEP_MIN).then_some(self.due)
    }
}
