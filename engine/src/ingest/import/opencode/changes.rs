//! The lines that a journal lacks, in the order of the conversation.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;

use turnseal_core::RECORD_BYTES_MAX;
use turnseal_formats::opencode::{Change, Row};

use super::row_log::Lines;
use super::view::{Stamp, View};
use crate::Result;

/// From this length, a row that is still growing is stored again only once it has doubled.
const GROWING_BYTES_MIN: usize = 2 << 10;

/// One session in a store, beside its journal.
pub(super) struct Comparison<'a> {
    pub(super) view: &'a dyn View,
    pub(super) session: &'a str,
    pub(super) rows: &'a [(Row, Stamp)],
    pub(super) row_log: &'a Lines,
    /// Whether the journal began with this store, and not with a copy that lies elsewhere.
    pub(super) is_home: bool,
}

#[derive(Default)]
pub(super) struct Changes {
    pub(super) lines: Vec<Vec<u8>>,
    /// The rows that, with those lines, need no other while they keep these stamps.
    pub(super) stamps: Vec<(Row, u64)>,
    /// The place and the cause for each row that cannot be read.
    pub(super) faults: Vec<String>,
    /// Whether the model has more to do.
    pub(super) is_open: bool,
}

struct Version {
    change: Change,
    line: Vec<u8>,
    stamp: Stamp,
}

/// The line for a row's JSON, or why there is none.
pub(super) fn line_of(
    session: &str,
    row: &Row,
    json: io::Result<Vec<u8>>,
) -> Result<Vec<u8>, String> {
    let too_long = || format!("it is longer than the limit of {} MiB", RECORD_BYTES_MAX >> 20);
    let is_short = |bytes: &Vec<u8>| bytes.len() <= RECORD_BYTES_MAX;
    let json = Some(json.map_err(|cause| cause.to_string())?).filter(is_short);
    Some(row.version(session, &json.ok_or_else(too_long)?)?).filter(is_short).ok_or_else(too_long)
}

/// The time and number by which to sort each of version 2's messages. Its numbers give the order, and
/// its times place it among version 1's, so no time may be before that of an earlier message.
fn in_sequence(messages: HashMap<String, (i64, i64, bool)>) -> HashMap<String, (i64, i64)> {
    let mut messages = Vec::from_iter(messages);
    messages.sort_by_key(|(_, place)| *place);
    let mut latest = i64::MIN;
    let place = |(id, (seq, time, _))| {
        latest = latest.max(time);
        (id, (latest, seq))
    };
    messages.into_iter().map(place).collect()
}

impl Comparison<'_> {
    /// `own` is the line for the session's own row.
    pub(super) fn changes(&self, own: &[u8]) -> io::Result<Changes> {
        let (mut changes, mut read) = (Changes::default(), Change::reader());
        let known = self.row_log.rows.get(&Row::Session).map(|(change, _)| change.time);
        let age = read(own).map(|change| change.time).cmp(&known);
        let present: HashSet<&Row> = self.rows.iter().map(|(row, _)| row).collect();
        let mut gone: HashSet<Row> = self.view.removed(self.session)?.into_iter().collect();
        gone.retain(|row| {
            !present.contains(row) && !self.row_log.holds(&row.removal(self.session))
        });
        let remains =
            if gone.is_empty() { Vec::new() } else { self.view.remains(self.session, &gone)? };
        // An older copy of the store lacks rows too, and so does a tree that was copied in part.
        if (age.is_gt() || age.is_eq() && self.is_home) && present.len() > 1 {
            gone.extend(self.missing(&present).cloned());
        }

        let is_stale = |row: &Row| age.is_lt() && self.row_log.rows.contains_key(row);
        let unread = self.rows.iter().filter(|(row, stamp)| {
            stamp.is_none() || *stamp != self.row_log.stamps.get(row).copied()
        });
        let stored = unread
            .filter(|(row, _)| !is_stale(row))
            .map(|(row, stamp)| (row.clone(), self.view.read(self.session, row), *stamp));
        let remains = remains.into_iter().map(|(row, json)| (row, Ok(json), None));
        let mut versions = Vec::new();
        for (row, json, stamp) in stored.chain(remains) {
            match line_of(self.session, &row, json) {
                Ok(line) if self.row_log.holds(&line) => {
                    changes.stamps.extend(stamp.map(|stamp| (row, stamp)))
                }
                Ok(line) => {
                    // The row can be within the limit of depth, and its line not.
                    let change = read(&line).unwrap_or(Change { row, ..Change::default() });
                    versions.push(Version { change, line, stamp })
                }
                Err(cause) => {
                    changes.faults.push(format!("{}: {cause}", self.view.place(self.session, &row)))
                }
            }
        }
        self.arrange(versions, gone, &mut changes);
        Ok(changes)
    }

    /// The journal's rows that the store no longer has. A message's parts go with it.
    fn missing<'a>(&'a self, present: &'a HashSet<&Row>) -> impl Iterator<Item = &'a Row> {
        // An id that has been masked names no row.
        let is_whole = |id: &str| !id.contains(['*', '[']);
        self.row_log.rows.keys().filter(move |row| match row {
            _ if present.contains(row) => false,
            Row::Session => false,
            // A message that has only moved between the tables of two versions is still there.
            Row::Message(id) => is_whole(id) && !present.contains(&Row::Whole(id.clone())),
            Row::Whole(id) => is_whole(id) && !present.contains(&Row::Message(id.clone())),
            Row::Part(message, id) => {
                is_whole(id) && present.contains(&Row::Message(message.clone()))
            }
        })
    }

    /// Removals of messages come before the next message that stays, as they did in a revert.
    fn arrange(&self, versions: Vec<Version>, gone: HashSet<Row>, changes: &mut Changes) {
        let known = self.row_log.rows.values().map(|(change, _)| change);
        let (mut messages, mut wholes) = (BTreeMap::new(), HashMap::new());
        for change in known.chain(versions.iter().map(|version| &version.change)) {
            match &change.row {
                Row::Message(id) => {
                    messages.insert(id.clone(), (change.time, change.is_open));
                }
                Row::Whole(id) => {
                    wholes.insert(id.clone(), (change.seq, change.time, change.is_open));
                }
                _ => {}
            }
        }
        let last_whole = wholes.values().max().copied();
        let places = in_sequence(wholes);
        let last = messages.iter().max_by_key(|(id, (time, _))| (time, *id));
        let busy = last.filter(|(_, (_, is_open))| *is_open).map(|(id, _)| id);
        changes.is_open = last_whole.map_or(busy.is_some(), |(.., is_open)| is_open);
        // Ids rise with time, so a message that cannot be read belongs after the one before it.
        let time = |id: &String| messages.range::<String, _>(..=id).next_back().map(|(_, m)| m.0);
        let rank = |row: &Row, is_removal: bool| match row {
            Row::Session => None,
            Row::Message(id) => Some(((time(id), None), id.clone(), is_removal, None)),
            Row::Whole(id) => Some((places.get(id).copied().unzip(), id.clone(), is_removal, None)),
            Row::Part(message, id) => {
                Some(((time(message), None), message.clone(), is_removal, Some(id.clone())))
            }
        };

        let mut ranked = Vec::new();
        for Version { change, line, stamp } in versions {
            if !self.can_wait(&change, line.len(), busy) {
                ranked.push((rank(&change.row, false), line));
                changes.stamps.extend(stamp.map(|stamp| (change.row, stamp)));
            }
        }
        ranked.extend(gone.iter().map(|row| (rank(row, true), row.removal(self.session))));
        ranked.sort();
        let mut removals = Vec::new();
        for (rank, line) in ranked {
            match rank {
                Some((_, _, true, None)) => removals.push(line),
                Some((_, message, ..))
                    if !gone.contains(&Row::Message(message.clone()))
                        && !gone.contains(&Row::Whole(message.clone())) =>
                {
                    changes.lines.extend(removals.drain(..).chain([line]))
                }
                _ => changes.lines.push(line),
            }
        }
        changes.lines.append(&mut removals);
    }

    /// While the model works on `busy`, a command's output and a prompt's diffs are written whole
    /// again and again. Storing each version would take space by the square of their length.
    fn can_wait(&self, change: &Change, bytes: usize, busy: Option<&String>) -> bool {
        self.row_log.rows.get(&change.row).is_some_and(|(before, stored)| {
            let is_growing = match &change.row {
                Row::Session => false,
                Row::Message(_) => change.is_prompt && busy.is_some(),
                Row::Whole(_) => change.is_open && before.progress == change.progress,
                Row::Part(message, _) => before.is_open && change.is_open && busy == Some(message),
            };
            is_growing && *stored >= GROWING_BYTES_MIN && bytes < stored * 2
        })
    }
}
