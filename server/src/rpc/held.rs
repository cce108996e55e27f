//! What a connection keeps for each lock that it holds.

use turnseal::runner::Run;
use turnseal::{ActiveTurn, EventParser, Writer};

use super::error::{Kind, Result};

/// A writer of a connection.
pub(super) struct Held {
    pub(super) writer: Writer,
    /// The runner's turn that was planned last, with the id of the turn that it is for.
    pub(super) run: Option<(String, Run)>,
    pub(super) parser: EventParser,
}

impl Held {
    pub(super) fn turn(&mut self) -> Result<ActiveTurn<'_>> {
        self.writer.turn().ok_or_else(|| Kind::Invalid.with("this writer has no running turn"))
    }
}
