//! Where a session's messages, blobs and snapshots lie, and which messages make up a context.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use turnseal_core::{Entry, Event, Seq, Snapshot};

use crate::{Projection, digest, turn_id_at};

/// The name of a context for which none is given.
pub const MAIN_CONTEXT: &str = "main";

/// The places of a session's messages, blobs and snapshots. It holds none of their content.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    changes: Vec<Change>,
    blobs: HashMap<String, Seq>,
    turn: Option<String>,
    /// The tree of each turn's first snapshot.
    trees: HashMap<String, String>,
    last_snapshot: Option<Snapshot>,
}

/// What bears on a context. Names and ids are digests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Change {
    Message { context: u64, id: Option<u64>, seq: Seq },
    Truncation { context: u64, keep: u64 },
    Start(u64),
    Rewind(u64),
}

impl Contents {
    /// The records of a context's messages: now, or before the turn after `turn`. It is `None` if
    /// there has been no such turn.
    pub fn context(&self, name: &str, turn: Option<&str>) -> Option<Vec<Seq>> {
        let mut changes = &self.changes[..];
        if let Some(start) = turn.map(|turn| Change::Start(digest("", turn))) {
            let start = changes.iter().rposition(|change| *change == start)?;
            changes = &changes[..end_of_turn(changes, start)];
        }
        let (wanted, mut messages) = (digest("", name), Vec::new());
        let mut places = HashMap::new();
        for change in in_effect(changes) {
            match *change {
                Change::Message { context, id, seq } if context == wanted => {
                    let place = id.map(|id| *places.entry(id).or_insert(messages.len()));
                    match place.and_then(|place| messages.get_mut(place)) {
                        Some(known) => *known = (id, seq),
                        None => messages.push((id, seq)),
                    }
                }
                Change::Truncation { context, keep } if context == wanted => {
                    let dropped = messages.drain(keep.min(messages.len() as u64) as usize..);
                    dropped.filter_map(|(id, _)| id).for_each(|id| _ = places.remove(&id));
                }
                _ => {}
            }
        }
        Some(messages.into_iter().map(|(_, seq)| seq).collect())
    }

    /// Whether this turn has started, and has not been undone.
    pub fn has_turn(&self, turn: &str) -> bool {
        in_effect(&self.changes).contains(&&Change::Start(digest("", turn)))
    }

    /// The record of the blob with this digest.
    pub fn blob(&self, digest: &str) -> Option<Seq> {
        self.blobs.get(digest).copied()
    }

    /// The tree that this turn began with.
    pub fn tree_before(&self, turn: &str) -> Option<&str> {
        self.trees.get(turn).map(String::as_str)
    }

    /// The last snapshot, without its changes.
    pub fn last_snapshot(&self) -> Option<&Snapshot> {
        self.last_snapshot.as_ref()
    }

    /// Adds a change after those of `turn`, which may be an earlier one.
    fn add(&mut self, turn: Option<&str>, change: Change) {
        let start = turn.and_then(|turn| {
            self.changes.iter().rposition(|known| *known == Change::Start(digest("", turn)))
        });
        let end = start.map_or(self.changes.len(), |start| end_of_turn(&self.changes, start));
        self.changes.insert(end, change);
    }
}

/// Where the changes end of the turn that begins at `start`.
fn end_of_turn(changes: &[Change], start: usize) -> usize {
    let is_own = |change: &&Change| !matches!(change, Change::Start(_) | Change::Rewind(_));
    start + 1 + changes[start + 1..].iter().take_while(is_own).count()
}

/// The changes that no rewind has undone.
fn in_effect(changes: &[Change]) -> Vec<&Change> {
    let (mut kept, mut starts) = (Vec::new(), HashMap::new());
    for change in changes {
        match *change {
            Change::Rewind(turn) => {
                let start =
                    starts.get(&turn).filter(|at| kept.get(**at) == Some(&&Change::Start(turn)));
                kept.truncate(start.copied().unwrap_or(usize::MAX));
                continue;
            }
            Change::Start(turn) => drop(starts.insert(turn, kept.len())),
            _ => {}
        }
        kept.push(change);
    }
    kept
}

impl Projection for Contents {
    fn apply(&mut self, entry: &Entry) {
        let seq = entry.address.seq;
        let named =
            |context: &Option<String>| digest("", context.as_deref().unwrap_or(MAIN_CONTEXT));
        match &entry.event {
            Event::Message { turn, context, id, .. } => {
                let id = id.as_ref().map(|id| digest("", id));
                self.add(turn.as_deref(), Change::Message { context: named(context), id, seq });
            }
            Event::ContextTruncated { turn, context, keep } => {
                self.add(
                    turn.as_deref(),
                    Change::Truncation { context: named(context), keep: *keep },
                );
            }
            Event::TurnStarted { turn, .. } => {
                let turn = self.turn.insert(turn.clone().unwrap_or_else(|| turn_id_at(seq)));
                self.changes.push(Change::Start(digest("", turn)));
            }
            Event::TurnsUndone { from } => self.changes.push(Change::Rewind(digest("", from))),
            Event::Blob(blob) => drop(self.blobs.insert(blob.digest.clone(), seq)),
            Event::Snapshot(Snapshot { turn, root, head, tree, changes, .. }) => {
                if let Some(turn) = turn.clone().or(self.turn.clone()).filter(|_| changes.is_none())
                {
                    self.trees.entry(turn).or_insert_with(|| tree.clone());
                }
                let (root, head, tree) = (root.clone(), head.clone(), tree.clone());
                self.last_snapshot = Some(Snapshot { root, head, tree, ..Snapshot::default() });
            }
            _ => {}
        }
    }
}
