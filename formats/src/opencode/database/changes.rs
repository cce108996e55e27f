//! Compares a session's rows with its row track, and orders the new lines as the conversation went.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;

use turnseal_core::{RECORD_BYTES_MAX, Timestamp};

use super::rows::{Change, Row, Rows};
use crate::database::stamp::{Stamp, digest};
use crate::database::{Changes, RowIndex, Stored};
use crate::header::bare_header;

/// From this length, a row that is still growing is stored again only once it has doubled.
const GROWING_BYTES_MIN: usize = 2 << 10;

/// The last stored version of each row that has not been removed, with its line's length.
#[derive(Default)]
pub(super) struct Latest(HashMap<Row, (Change, usize)>);

impl RowIndex for Latest {
    fn add(&mut self, line: &[u8]) {
        match Change::reader()(line) {
            Some(change) if change.is_removal => drop(self.0.remove(&change.row)),
            Some(change) => drop(self.0.insert(change.row.clone(), (change, line.len()))),
            None => {}
        }
    }
}

/// One session in the database, beside its row track.
pub(super) struct Comparison<'a> {
    pub(super) rows: &'a dyn Rows,
    pub(super) session: &'a str,
    pub(super) stored: &'a Stored<'a>,
    pub(super) latest: &'a Latest,
}

/// The rows, each with its stamp, that the track has once the new lines are stored.
type Checked = Vec<(Row, Stamp)>;

struct Version {
    change: Change,
    line: Vec<u8>,
    stamp: Stamp,
}

pub(super) fn stamp_of(rows: &[(Row, Stamp)]) -> Stamp {
    rows.iter().all(|(_, stamp)| stamp.is_some()).then(|| digest(rows))
}

/// A session's own line without its title or any other text.
fn without_text(line: &[u8]) -> Option<Vec<u8>> {
    let mut bare = bare_header(turnseal_core::json::value(line).ok()?);
    // The time of creation would date the resumed session back to its forgotten turns.
    bare.pointer_mut("/properties/info/time")?.as_object_mut()?.shift_remove("created");
    Some(format!("{bare}\n").into_bytes())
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
        let (listed, mut read) = (self.rows.list(self.session)?, Change::reader());
        let mut changes = Changes { stamp: stamp_of(&listed), ..Changes::default() };
        let known = self.latest.0.get(&Row::Session).map(|(change, _)| change.time);
        let age = read(own).map(|change| change.time).cmp(&known);
        let present: HashSet<&Row> = listed.iter().map(|(row, _)| row).collect();
        let mut gone: HashSet<Row> = self.rows.removed(self.session)?.into_iter().collect();
        gone.retain(|row| {
            !present.contains(row) && !(self.stored.holds)(&row.removal(self.session))
        });
        let removed = if gone.is_empty() {
            Vec::new()
        } else {
            self.rows.last_versions(self.session, &gone)?
        };
        // A missing row counts as removed only in the current database. An older copy lacks rows
        // too, and so does a tree that was copied in part.
        if (age.is_gt() || age.is_eq() && self.stored.is_home) && present.len() > 1 {
            gone.extend(self.missing(&present).cloned());
        }

        let is_stale = |row: &Row| age.is_lt() && self.latest.0.contains_key(row);
        let unread =
            listed.iter().filter(|version| !self.stored.checked.contains(&digest(version)));
        let current = unread
            .filter(|(row, _)| !is_stale(row))
            .map(|(row, stamp)| (row.clone(), self.rows.read(self.session, row), *stamp));
        let removed = removed.into_iter().map(|(row, json)| (row, Ok(json), None));
        let (mut versions, mut checked) = (Vec::new(), Vec::new());
        for (row, json, stamp) in current.chain(removed) {
            match line_of(self.session, &row, json) {
                Ok(line) if (self.stored.holds)(&line) => checked.push((row, stamp)),
                Ok(line) => {
                    // The row can be within the limit of depth, and its line not.
                    let change = read(&line).unwrap_or(Change { row, ..Change::default() });
                    versions.push(Version { change, line, stamp })
                }
                Err(cause) => {
                    changes.faults.push(format!("{}: {cause}", self.rows.place(self.session, &row)))
                }
            }
        }
        self.arrange(versions, gone, &mut changes, &mut checked);
        if let Some(until) = self.stored.forgotten_until {
            self.keep_later(until, own, &mut changes.lines, &mut checked);
        }
        changes.checked = checked.iter().filter(|(_, stamp)| stamp.is_some()).map(digest).collect();
        Ok(changes)
    }

    /// For a forgotten session: keeps only the messages created after `until` and their parts, except
    /// summaries of earlier ones. The session's `own` line goes before them, without its title.
    fn keep_later(
        &self,
        until: Timestamp,
        own: &[u8],
        lines: &mut Vec<Vec<u8>>,
        checked: &mut Checked,
    ) {
        let mut read = Change::reader();
        let new = Vec::from_iter(lines.drain(..).filter_map(|line| Some((read(&line)?, line))));
        let stored = self.latest.0.values().map(|(change, _)| change);
        let later = stored.chain(new.iter().map(|(change, _)| change));
        let later = later.filter(|change| change.time > until.millis() && !change.is_summary);
        let later: HashSet<Row> = later.map(|change| change.row.clone()).collect();
        let is_kept = |row: &Row| match row {
            Row::Session => false,
            Row::Message(id) | Row::Part(id, _) => later.contains(&Row::Message(id.clone())),
            Row::Whole(_) => later.contains(row),
        };
        checked.retain(|(row, _)| is_kept(row));
        lines.extend(
            new.into_iter().filter(|(change, _)| is_kept(&change.row)).map(|(_, line)| line),
        );
        let own = without_text(own).filter(|own| !(self.stored.holds)(own) && !lines.is_empty());
        lines.splice(..0, own);
    }

    /// The track's rows that the database no longer has. A removed message's parts are not listed.
    fn missing<'a>(&'a self, present: &'a HashSet<&Row>) -> impl Iterator<Item = &'a Row> {
        // An id that has been masked names no row.
        let is_whole = |id: &str| !id.contains(['*', '[']);
        self.latest.0.keys().filter(move |row| match row {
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

    /// Sorts the new lines into `changes`. Removals of messages come before the next message that
    /// stays, as they did in a revert.
    fn arrange(
        &self,
        versions: Vec<Version>,
        gone: HashSet<Row>,
        changes: &mut Changes,
        checked: &mut Checked,
    ) {
        let known = self.latest.0.values().map(|(change, _)| change);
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
                checked.push((change.row, stamp));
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

    /// Whether this version of a row can be skipped. While the model works on the message `busy`, a
    /// command's output and a prompt's diffs are rewritten whole again and again. Storing every
    /// version would take space by the square of their length.
    fn can_wait(&self, change: &Change, bytes: usize, busy: Option<&String>) -> bool {
        self.latest.0.get(&change.row).is_some_and(|(before, stored)| {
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
