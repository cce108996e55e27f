//! Orders a session's turns, and pages through them from the newest backwards.

use std::fmt;
use std::str::FromStr;

use turnseal_core::{Address, Seq};

use crate::TurnHead;

/// The size of a page for which none was asked.
pub const PAGE_TURNS_DEFAULT: usize = 30;
/// The largest page.
pub const PAGE_TURNS_MAX: usize = 500;

/// The position from which to read the next older page.
///
/// A queued turn moves to the end when it starts. A cursor keeps the order as it was when the first
/// page was read, so that no turn is repeated or skipped while the session grows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    session: u64,
    log_size: Seq,
    /// The first event of the oldest turn read so far.
    before: Address,
}

impl Cursor {
    /// The first event of the oldest turn read so far.
    pub fn before(self) -> Address {
        self.before
    }
}

/// A cursor that is malformed, of another session, or names no turn.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a cursor of this session")]
pub struct InvalidCursor;

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { session, log_size, before } = self;
        write!(f, "{session:x}-{log_size:x}-{:x}-{:x}", before.seq, before.index)
    }
}

impl FromStr for Cursor {
    type Err = InvalidCursor;

    fn from_str(text: &str) -> Result<Self, InvalidCursor> {
        let numbers: Option<Vec<u64>> =
            text.splitn(4, '-').map(|n| u64::from_str_radix(n, 16).ok()).collect();
        let Some([session, log_size, seq, index]) = numbers.as_deref() else {
            return Err(InvalidCursor);
        };
        let before =
            Address { seq: *seq, index: u32::try_from(*index).map_err(|_| InvalidCursor)? };
        Ok(Self { session: *session, log_size: *log_size, before })
    }
}

/// The turns of one page.
#[derive(Debug, PartialEq, Eq)]
pub struct Selection {
    /// Their positions among the turns given to [`TurnOrder::new`], oldest first.
    pub turns: Vec<usize>,
    /// The cursor of the page before, if there is one.
    pub next: Option<Cursor>,
}

/// A session's turns in the order in which they started; a queued one stands where it was queued.
#[derive(Debug)]
pub struct TurnOrder {
    session: u64,
    log_size: Seq,
    /// Each turn's track rank, first event and starting event.
    turns: Vec<(usize, Address, Option<Address>)>,
}

impl TurnOrder {
    /// The order of `turns`, each given with the rank of its track, in a log of `log_size` records.
    pub fn new<'a>(
        session: &str,
        log_size: Seq,
        turns: impl IntoIterator<Item = (usize, &'a TurnHead)>,
    ) -> Self {
        let place =
            |(rank, head): (_, &TurnHead)| (rank, head.first, head.started.map(|(at, _)| at));
        let session = session_digest(session);
        Self { session, log_size, turns: turns.into_iter().map(place).collect() }
    }

    /// The positions of all turns, oldest first.
    pub fn all(&self) -> Vec<usize> {
        self.as_of(self.log_size)
    }

    /// The last `limit` turns before `cursor`, or of all. The limit is held within 1 to 500.
    pub fn page(&self, cursor: Option<Cursor>, limit: usize) -> Result<Selection, InvalidCursor> {
        let log_size = cursor.map_or(self.log_size, |cursor| cursor.log_size);
        let mut turns = self.as_of(log_size);
        if let Some(cursor) = cursor {
            let end = turns.iter().position(|at| self.turns[*at].1 == cursor.before);
            turns.truncate(end.filter(|_| cursor.session == self.session).ok_or(InvalidCursor)?);
        }
        let page = turns.split_off(turns.len().saturating_sub(limit.clamp(1, PAGE_TURNS_MAX)));
        let oldest = page.first().filter(|_| !turns.is_empty());
        let next =
            oldest.map(|at| Cursor { session: self.session, log_size, before: self.turns[*at].1 });
        Ok(Selection { turns: page, next })
    }

    fn as_of(&self, log_size: Seq) -> Vec<usize> {
        let mut order: Vec<usize> =
            (0..self.turns.len()).filter(|at| self.turns[*at].1.seq < log_size).collect();
        order.sort_by_key(|at| {
            let (rank, first, started) = self.turns[*at];
            (rank, started.filter(|started| started.seq < log_size).unwrap_or(first))
        });
        order
    }
}

fn session_digest(session: &str) -> u64 {
    crate::digest("session", session) >> 40
}
